// A survey of long points, at the speed of memory: a warp reads each. Only a point that may have a fault is
// read again, by SurveyJob itself.
#include <vector>

#include "cuda/pairs/tasks.cuh"
#include "cuda/runtime/scratch.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

struct LongSurveyJob {
  SurveyJob survey;
  Survey* parts;
};

template <class Stored>
__global__ void __launch_bounds__(kWarps* kWarp, 4) survey_kernel(const __grid_constant__ LongSurveyJob job) {
  using T = Widened<Stored>;
  constexpr int kTogether = 8;
  __shared__ Survey parts[kWarps];
  const Rows& rows = job.survey.frames.rows;
  Survey part = Survey::none();
  for (int64_t row = thread_number() / kWarp; row < rows.count; row += int64_t{gridDim.x} * kWarps) {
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
  part = merge_lanes(part);
  if (lane_id() == 0) parts[warp_id()] = part;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (const Survey& other : parts) part.merge(other);
  job.parts[blockIdx.x] = part;
}

auto kernel_for(DType type) {
  switch (type) {
    case DType::float16: return survey_kernel<Float16>;
    case DType::bfloat16: return survey_kernel<BFloat16>;
    case DType::float32: return survey_kernel<float>;
    default: return survey_kernel<double>;
  }
}

}  // namespace

bool has_long_points(const SurveyJob& job) {
  const Rows& rows = job.frames.rows;
  return job.frames.count == 1 && rows.dimensions >= 2 * kWarp && rows.coordinate_stride == 1 &&
         is_float(rows.type);
}

Survey survey_long_points(const SurveyJob& job, Stream stream) {
  const Kernel<LongSurveyJob> kernel(kernel_for(job.frames.rows.type), kWarps);
  std::vector<Survey> parts(kernel.blocks_for(job.rows(), kWarps));
  const Scratch<Survey> memory(parts.size(), stream);
  kernel.launch(std::ssize(parts), {job, memory.data()}, stream);
  memory.copy_to(parts.data(), "pairs");
  Survey whole = Survey::none();
  for (const Survey& part : parts) whole.merge(part);
  return whole;
}

}  // namespace onefold::cuda
