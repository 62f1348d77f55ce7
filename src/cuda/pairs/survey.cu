// The survey of the points: a thread reads a short one, and a warp a long one.
#include <vector>

#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

struct Arguments {
  SurveyJob survey;
  Survey* parts;  // one for each block
};

// Called by the whole block.
__device__ void put_part(const Arguments& job, Survey part) {
  __shared__ Survey parts[kWarps];
  part = merge_lanes(part);
  if (lane_id() == 0) parts[warp_id()] = part;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (const Survey& other : parts) part.merge(other);
  job.parts[blockIdx.x] = part;
}

__global__ void short_survey_kernel(const __grid_constant__ Arguments job) {
  Survey part = Survey::none();
  for (int64_t row = thread_in_grid(); row < job.survey.rows(); row += threads_in_grid())
    part.merge(job.survey.of(row));
  put_part(job, part);
}

// Only a point that may have a fault is read again, by SurveyJob itself.
template <class Stored>
__global__ void __launch_bounds__(kWarps* kWarp, 4)
    long_survey_kernel(const __grid_constant__ Arguments job) {
  using T = Widened<Stored>;
  constexpr int kTogether = 8;
  const Rows& rows = job.survey.frames.rows;
  Survey part = Survey::none();
  for (int64_t row = warp_in_grid(); row < rows.count; row += warps_in_grid()) {
    const Stored* stored = static_cast<const Stored*>(rows.data) + (row * rows.row_stride);
    const auto point = [&](int k) { return static_cast<T>(stored[k]); };
    const T plain = job.survey.preparation == Preparation::centred_unit_length ? point(0) : 0;
    const Place place{{point(0), point(1), point(2)}};
    T most = 0;
    bool varies = false;
    bool finite = true;
    for (int first = lane_id(); first < rows.dimensions; first += kTogether * kWarp) {
      T values[kTogether];
#pragma unroll
      for (int n = 0; n < kTogether; ++n) values[n] = point(lesser(first + (n * kWarp), rows.dimensions - 1));
      for (const T value : values) {
        most = fmax(most, fabs(value));
        varies |= value != plain;
        finite &= is_finite(value);
      }
    }
    part.merge({Bounds::of(place), most, INT64_MAX, PointFault::none});
    const bool suspect =
        (job.survey.preparation != Preparation::none && __any_sync(kAllLanes, varies) == 0) || !finite ||
        most > job.survey.limit;
    if (suspect && part.fault == PointFault::none) part.merge(job.survey.of(row));
  }
  put_part(job, part);
}

auto long_kernel_for(DType type) {
  switch (type) {
    case DType::float16: return long_survey_kernel<Float16>;
    case DType::bfloat16: return long_survey_kernel<BFloat16>;
    case DType::float32: return long_survey_kernel<float>;
    default: return long_survey_kernel<double>;
  }
}

}  // namespace

Survey survey_points(const SurveyJob& job, Stream stream) {
  const Rows& rows = job.frames.rows;
  const bool are_long = job.frames.count == 1 && rows.dimensions >= 2 * kWarp &&
                        rows.coordinate_stride == 1 && is_float(rows.type);
  const Kernel<Arguments> kernel(are_long ? long_kernel_for(rows.type) : short_survey_kernel, kWarps);
  std::vector<Survey> parts(kernel.blocks_for(job.rows(), are_long ? kWarps : kWarps * kWarp));
  const Scratch<Survey> memory(parts.size(), stream);
  kernel.launch(std::ssize(parts), {job, memory.data()}, stream);
  memory.copy_to(parts.data(), "pairs");
  Survey whole = Survey::none();
  for (const Survey& part : parts) whole.merge(part);
  return whole;
}

}  // namespace onefold::cuda
