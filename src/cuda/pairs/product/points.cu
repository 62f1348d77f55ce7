// Makes points fit for the filter: readable in packets, and then centred, scaled and rounded.
#include "cuda/pairs/product/points.cuh"

#include <cuda_fp16.h>

#include "cuda/pairs/product/half_filter.cuh"

namespace onefold::cuda {
namespace {

struct CopyJob {
  Rows rows;
  ExactPoints to;
};

// A warp for each point.
__global__ void copy_kernel(const CopyJob job) {
  const int64_t row = warp_in_grid();
  if (row >= job.to.count) return;
  char* const to = const_cast<char*>(job.to.data) + (row * job.to.stride);
  for (int k = lane_id(); k < job.to.stride / (job.to.single ? 4 : 8); k += kWarp) {
    const double value = k < job.rows.dimensions ? element_as<double>(job.rows, job.to.first + row, k) : 0;
    if (job.to.single) {
      reinterpret_cast<float*>(to)[k] = static_cast<float>(value);
    } else {
      reinterpret_cast<double*>(to)[k] = value;
    }
  }
}

struct UnitJob {
  ExactPoints points;
  Preparation preparation;
  int64_t count;  // of the points, or of the lists' slots
  Shortlists lists = {};
  const uint32_t* indices = nullptr;  // by position
};

// A thread for each point, since its sums are taken in order. One that is in several lists gets the same bits
// from each.
template <class T>
__global__ void unit_kernel(const __grid_constant__ UnitJob job) {
  int64_t number = thread_in_grid();
  if (number >= job.count) return;
  if (const Shortlists& lists = job.lists; lists.entries != nullptr) {
    const int64_t row = number / lists.capacity;
    if (lists.is_crowded[row] != 0 || number % lists.capacity >= lists.sizes[row]) return;
    number = job.indices[lists.entries[number].position] - job.points.first;
  }
  const ExactPoint point(job.points, job.points.first + number);
  job.points.units[number] = bit_cast<UnitOf<double>>(UnitOf<T>::of(
      point.stored(0), point.size(), job.preparation, [&](auto use) { point.each_stored<T>(use); }));
}

void launch_units(const UnitJob& job, cudaStream_t stream) {
  Kernel(job.points.single ? unit_kernel<float> : unit_kernel<double>, 4)
      .launch_warps(divide_up<int64_t>(job.count, kWarp), job, stream);
}

__device__ int place_in_centre(int k, int dimensions) {
  return 1 + (k % kPacketHalves * depth_of(dimensions)) + (k / kPacketHalves);
}

// Scaled. Its product with a coordinate that has underflowed is still below the filter's floor.
constexpr double kFarthestCentre = 0x1p800;

struct CentreJob {
  ExactPoints points;
  uint32_t index;
  double* scale;
};

// One block, in which each lane has a sample of the points. Any centre and scale are right; medians are
// moved by no outlier.
__global__ void __launch_bounds__(1024) centre_kernel(const CentreJob job) {
  __shared__ unsigned long long offsets[kWarp];  // each sample's largest, halved
  __shared__ double factors[kWarp];              // that bring each to about unit length, if that is wanted
  const auto sample_of = [&](int lane) {
    return ExactPoint(job.points, job.points.first + (job.points.count * lane / kWarp));
  };
  double squares = 0;
  for (int k = lane_id(); job.points.estimates_units && k < job.points.dimensions; k += kWarp)
    squares += sample_of(warp_id())[k] * sample_of(warp_id())[k];
  squares = warp_sum(squares);
  if (lane_id() == 0) factors[warp_id()] = squares > 0 ? rsqrt(squares) : 1;
  if (warp_id() == 0) offsets[lane_id()] = 0;
  __syncthreads();
  const ExactPoint sample = sample_of(lane_id());
  const auto centre = [&](int k) -> double& { return job.scale[place_in_centre(k, sample.size())]; };
  for (int k = warp_id(); k < sample.size(); k += warps_in_block()) {
    const double value = sample[k] * factors[lane_id()];
    double middle = 0;
    if (job.index != kNoIndex) {
      middle = ExactPoint(job.points, job.index)[k];
    } else {
      // A centre that is small beside the spread gains nothing, and would blur the points near the origin.
      middle = warp_ranked(value, kWarp / 2);
      const unsigned farther = __ballot_sync(kAllLanes, fabs(value - middle) > 4 * fabs(middle));
      if (__popc(farther) > kWarp / 4) middle = 0;
    }
    if (lane_id() == 0) centre(k) = middle;
    atomicMax(offsets + lane_id(), bit_cast<unsigned long long>(fabs((value / 2) - (middle / 2))));
  }
  __syncthreads();
  const auto offset = bit_cast<double>(offsets[lane_id()]);
  const int zeros = __popc(__ballot_sync(kAllLanes, offset == 0));
  const double typical = warp_ranked(offset, (kWarp + zeros) / 2);
  const double scale = typical == 0 ? 1 : ldexp(1.0, greater(lesser(-ilogb(typical), 1000), -1000));
  if (threadIdx.x == 0) *job.scale = scale;
  for (int k = static_cast<int>(threadIdx.x); k < sample.size(); k += static_cast<int>(blockDim.x))
    centre(k) = fabs(centre(k) * scale) < kFarthestCentre ? centre(k) * scale : 0;
}

constexpr int kRoundWarps = 8;

enum class Units : uint8_t { none, found, estimated };

struct RoundJob {
  ExactPoints points;
  PointOrder order;
  RoundedPoints to;
};

// A warp's. Infinite if it overflows.
__device__ RowBase base_by_dot(const ExactPoint& point, const double* scale) {
  double sum = 0;
  double sizes = 0;
  for (int k = lane_id(); k < point.size(); k += kWarp) {
    const double term = point.stored(k) * *scale * scale[place_in_centre(k, point.size())];
    sum -= term;
    sizes += fabs(term);
  }
  sum = warp_sum(sum);
  const double doubt = looseness_of(point.size()) * warp_sum(sizes);
  if (!is_finite(doubt) || !is_finite(sum)) return {-infinity<double>(), infinity<double>()};
  return {sum - doubt, sum + doubt};
}

// A square of 0 does not show this, since it may have underflowed.
__device__ bool is_centre(const ExactPoint& point, const double* scale) {
  const double inverse = 1 / *scale;
  bool same = true;
  for (int k = lane_id(); k < point.size(); k += kWarp)
    same &= point[k] == scale[place_in_centre(k, point.size())] * inverse;
  return __all_sync(kAllLanes, same) != 0;
}

// A warp for each position. The start of a point waits in registers for its length, and any more is read
// twice.
template <class T, Units kUnits>
__global__ void __launch_bounds__(kRoundWarps* kWarp, kUnits == Units::none ? 4 : 3)
    round_kernel(const RoundJob job) {
  constexpr int kHeld = sizeof(T) == 4 ? 3 : 2;  // packets of a lane
  using Stored = Coordinates<T, kPacketHalves>;
  using Offsets = Coordinates<float, kPacketHalves>;
  const int64_t position = (job.to.first_held * kPanel) + warp_in_grid();
  const bool real = position < job.to.count;
  uint32_t index = job.points.first;
  if (real)
    index = job.order.list != nullptr ? job.order.list[position]
                                      : index + (position * job.order.step % job.points.count);
  const ExactPoint point(job.points, index);
  const int depth = job.to.depth;
  double scale = *job.to.scale;  // of a coordinate
  const auto load = [&](int packet) { return point.load<T, kPacketHalves>(packet * kPacketHalves); };
  double square = 0;
  const auto offsets_of = [&](int packet, const Stored& stored) {
    double values[kPacketHalves];
#pragma unroll
    for (int n = 0; n < kPacketHalves; ++n) values[n] = stored.of[n];
    if constexpr (kUnits == Units::found) {
      const UnitOf<T> unit = point.unit<T>();
#pragma unroll
      for (int n = 0; n < kPacketHalves; ++n)
        values[n] = (packet * kPacketHalves) + n < point.size() ? unit(stored.of[n]) : 0;
    }
    Offsets offsets;
#pragma unroll
    for (int n = 0; n < kPacketHalves; ++n) {
      const double centre = job.order.keeps_origin ? 0 : __ldg(job.to.scale + 1 + (n * depth) + packet);
      const double offset = fma(values[n], scale, -centre);
      square = fma(offset, offset, square);
      offsets.of[n] = static_cast<float>(offset);
    }
    return offsets;
  };

  Stored stored[kHeld];
  Offsets held[kHeld];
#pragma unroll
  for (int n = 0; n < kHeld; ++n) stored[n] = load((n * kWarp) + lane_id());
  double own_squares = 0;
  if constexpr (kUnits == Units::estimated) {
    const auto add_squares = [&](const Stored& some) {
      for (const double value : some.of) own_squares = fma(value, value, own_squares);
    };
    for (const Stored& some : stored) add_squares(some);
    for (int packet = (kHeld * kWarp) + lane_id(); packet < depth; packet += kWarp) add_squares(load(packet));
    own_squares = warp_sum(own_squares);
    scale *= rsqrt(own_squares);
  }
#pragma unroll
  for (int n = 0; n < kHeld; ++n) {
    if (const int packet = (n * kWarp) + lane_id(); packet < depth) held[n] = offsets_of(packet, stored[n]);
  }
  for (int packet = (kHeld * kWarp) + lane_id(); packet < depth; packet += kWarp)
    offsets_of(packet, load(packet));
  const double whole_square = warp_sum(square);
  const float length = length_above(whole_square);

  const float factor = real ? kDirectionScale / length : 0;
  const auto rounded = [&](const Offsets& offsets) {
    const auto scaled = [&](int n) {
      return fabsf(offsets.of[n] * factor) >= 0x1p-14F ? offsets.of[n] * factor : 0;
    };
    const auto two = [&](int n) {
      const __half2_raw halves = __floats2half2_rn(scaled(n), scaled(n + 1));
      return bit_cast<unsigned>(halves);
    };
    return uint4{two(0), two(2), two(4), two(6)};
  };
  uint4* const packets = job.to.panel(position / kPanel) + (position % kPanel);
  for (int packet = (kHeld * kWarp) + lane_id(); packet < depth; packet += kWarp)
    packets[int64_t{packet} * kPanel] = rounded(offsets_of(packet, load(packet)));

  // The block's points are neighbours in each packet's row, so it writes them together.
  __shared__ uint4 turned[kHeld * kWarp][kRoundWarps + 1];
#pragma unroll
  for (int n = 0; n < kHeld; ++n) {
    if (const int packet = (n * kWarp) + lane_id(); packet < depth)
      turned[packet][warp_id()] = rounded(held[n]);
  }
  __syncthreads();
  const int neighbour = lane_id() % kRoundWarps;
  for (int packet = static_cast<int>(threadIdx.x) / kRoundWarps; packet < lesser(depth, kHeld * kWarp);
       packet += kWarp)
    packets[(packet * kPanel) + neighbour - warp_id()] = turned[packet][neighbour];

  const double doubt = looseness_of(point.size()) * whole_square;
  const RowBase base = job.order.keeps_origin ? base_by_dot(point, job.to.scale)
                                              : RowBase{whole_square - doubt, whole_square + doubt};
  const bool at_centre = whole_square == 0 && is_centre(point, job.to.scale);
  if (lane_id() != 0) return;
  job.to.bases[position] = base;
  job.to.lengths[position] = kUnits == Units::estimated
                                 ? length_if_estimated(length, own_squares, *job.to.scale, point.size())
                                 : (at_centre ? 0 : length);
  job.to.indices[position] = real ? index : kNoIndex;
}

template <class T>
auto round_kernel_for(const ExactPoints& points) {
  if (points.estimates_units) return round_kernel<T, Units::estimated>;
  return points.units == nullptr ? round_kernel<T, Units::none> : round_kernel<T, Units::found>;
}

}  // namespace

HeldPoints exact_points(const Rows& rows, int64_t first, int64_t count, cudaStream_t stream) {
  const int64_t size = size_of(rows.type);
  HeldPoints held;
  ExactPoints& points = held.points;
  points = {static_cast<const char*>(rows.data) + (first * rows.row_stride * size),
            rows.row_stride * size,
            first,
            count,
            rows.dimensions,
            size <= 2 || rows.type == DType::float32};
  const bool in_packets =
      rows.coordinate_stride == 1 &&
      (reinterpret_cast<intptr_t>(points.data) | points.stride | (rows.dimensions * size)) % 16 == 0;
  if (!in_packets || (rows.type != DType::float32 && rows.type != DType::float64)) {
    points.stride = divide_up<int64_t>(int64_t{rows.dimensions} * (points.single ? 4 : 8), 16) * 16;
    held.copy = allocate_in_stream(count * points.stride, stream);
    points.data = static_cast<const char*>(held.copy.get());
    launch_for_each(copy_kernel, count * kWarp, {rows, points}, stream);
  }
  return held;
}

HeldPoints with_units(HeldPoints held, Preparation preparation, cudaStream_t stream) {
  if (preparation == Preparation::none) return held;
  held.points.estimates_units = false;
  held.units = allocate_in_stream(held.points.count * sizeof(UnitOf<double>), stream);
  held.points.units = static_cast<UnitOf<double>*>(held.units.get());
  launch_units({held.points, preparation, held.points.count}, stream);
  return held;
}

void find_units(const Product& product, const Shortlists& lists, cudaStream_t stream) {
  launch_units({product.columns, product.metric.preparation, product.rounded_rows.count * lists.capacity,
                lists, product.rounded_columns.indices},
               stream);
}

Scratch<double> choose_centre(const ExactPoints& points, uint32_t index, cudaStream_t stream) {
  auto centre = Scratch<double>::zeroed((depth_of(points.dimensions) * kPacketHalves) + size_t{1}, stream);
  Kernel(centre_kernel, kWarp).launch(1, {points, index, centre.data()}, stream);
  return centre;
}

void round_points(const ExactPoints& points, const PointOrder& order, const RoundedPoints& to,
                  int64_t end_panel, cudaStream_t stream) {
  Kernel(points.single ? round_kernel_for<float>(points) : round_kernel_for<double>(points), kRoundWarps)
      .launch_warps((end_panel - to.first_held) * kPanel, {points, order, to}, stream);
}

}  // namespace onefold::cuda
