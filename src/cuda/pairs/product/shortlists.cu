// The rows' limits, and how each shortlist's k-th high measure tightens its own.
#include "cuda/pairs/product/half_filter.cuh"
#include "cuda/pairs/product/points.cuh"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kDigitBits = 8;
constexpr int kDigits = 1 << kDigitBits;

__global__ void limits_kernel(const __grid_constant__ Product product) {
  const int64_t position = thread_in_grid();
  if (position >= product.rounded_rows.count) {
    product.limits[position] = {0, -infinity<float>(), 0, kNoIndex};
    return;
  }
  const uint32_t index = product.rounded_rows.indices[position];
  const double radius = product.has_radii ? product.radii[index - product.rows.first] : product.radius;
  if (product.radii != nullptr) product.radii[index - product.rows.first] = radius;
  product.limits[position] = RowScale(product, position).limits(radius, index);
}

// A float's key, without a sign so that its digits are in order too.
__device__ uint32_t unsigned_key(float value) { return key_of(value) ^ INT32_MIN; }
__device__ float value_of(uint32_t key) {
  return bit_cast<float>(flip_negative<int32_t>(static_cast<int32_t>(key) ^ INT32_MIN));
}

// A digit at a time. The list has at least k.
__device__ float kth_high(const Listed* entries, int size, int k, const RowMeasures& measures) {
  constexpr int kInLane = kDigits / kWarp;
  __shared__ Coordinates<int, kInLane> all_counts[kWarps][kWarp];
  auto& counts = all_counts[warp_id()];
  uint32_t prefix = 0;
  for (int shift = 32 - kDigitBits; shift >= 0; shift -= kDigitBits) {
    counts[lane_id()] = {};
    __syncwarp();
    for (int n = lane_id(); n < size; n += kWarp) {
      const Listed entry = entries[n];
      const float high = fminf(measures.high(entry.length, entry.product), infinity<float>());  // never NaN
      const uint32_t digit = (unsigned_key(high) ^ prefix) >> shift;
      if (digit < kDigits) atomicAdd(&counts[digit / kInLane].of[digit % kInLane], 1);
    }
    __syncwarp();
    const auto own = counts[lane_id()];
    int through = 0;  // the entries up to a digit
    for (const int count : own.of) through += count;
    through = sum_through_lane(through);
    const int lane = __popc(__ballot_sync(kAllLanes, through < k));
    uint32_t digit = (lane + 1) * kInLane;
#pragma unroll
    for (int n = kInLane - 1; n >= 0; --n) {
      if (through < k) break;
      through -= own.of[n];
      --digit;
    }
    prefix |= __shfl_sync(kAllLanes, digit, lane) << shift;
    k -= __shfl_sync(kAllLanes, through, lane);
  }
  return value_of(prefix);
}

struct ShortenJob {
  Product product;
  Shortlists lists;
  int64_t met;
};

// A warp for each row.
//
// A list that has lost entries still bounds the radius. Ties among the first few columns say little of where
// it will end, so a crowded row goes on with just its k best, and takes only columns that are below all its
// ties. It stops if those cannot be told from the row itself.
__global__ void shorten_kernel(const __grid_constant__ ShortenJob job) {
  const auto& [product, lists, met] = job;
  const int64_t position = warp_in_grid();
  if (position >= product.rounded_rows.count) return;
  RowLimits limits = product.limits[position];
  if (limits.index == kNoIndex) return;
  const uint32_t offered = lists.sizes[position];
  const bool was_crowded = lists.is_crowded[position] != 0;
  const bool crowded = was_crowded || offered > static_cast<uint32_t>(lists.most);
  const auto size = static_cast<int>(lesser<uint32_t>(offered, lists.capacity));
  Listed* const entries = lists.entries + (position * lists.capacity);
  const RowMeasures measures(limits.weight, product.rows.dimensions);
  const RowScale scale(product, position);
  const float kth = size < lists.k ? infinity<float>() : kth_high(entries, size, lists.k, measures);
  if (size >= lists.k) {
    double& held = product.radii[limits.index - product.rows.first];
    const double radius = lesser(held, scale.radius_above(kth));
    limits = scale.limits(radius, limits.index);
    __syncwarp();
    if (lane_id() == 0) held = radius;
  }

  int doubts = 0;
  int equals = 0;  // of the k-th
  int kept = 0;
  uint32_t pivot = kNoIndex;
  float lowest_tie = limits.outer;
  for (int first = 0; first < size; first += kWarp) {
    const Listed entry = entries[lesser(first + lane_id(), size - 1)];
    const float low = measures.low(entry.length, entry.product);
    bool keeps = first + lane_id() < size && !(low > limits.outer);
    __syncwarp();
    if (crowded) {
      const float high = measures.high(entry.length, entry.product);
      doubts += __popc(__ballot_sync(kAllLanes, keeps));
      pivot = keeps ? lesser(pivot, entry.position) : pivot;
      lowest_tie = high >= kth ? fminf(lowest_tie, low) : lowest_tie;
      const unsigned equal = __ballot_sync(kAllLanes, keeps && high == kth);
      keeps = keeps && (high < kth || (high == kth && equals + lanes_below(equal) < lists.k));
      equals += __popc(equal);
    }
    const unsigned keepers = __ballot_sync(kAllLanes, keeps);
    if (keeps) entries[kept + lanes_below(keepers)] = entry;
    kept += __popc(keepers);
  }
  pivot = warp_least(pivot);
  lowest_tie = warp_least(lowest_tie);
  if (lane_id() != 0) return;
  if (crowded && !was_crowded) {
    const float share =
        static_cast<float>(offered) * static_cast<float>(doubts) / static_cast<float>(size * met);
    lists.crowded[atomicAdd(lists.crowded_count, 1)] = {limits.index, doubts == 0 ? 0 : pivot, share};
    lists.is_crowded[position] = 1;
  }
  if (crowded) {
    limits.outer = nextafterf(lowest_tie, -infinity<float>());
    if (!is_finite(kth) || scale.may_be_the_row(lowest_tie)) limits = {0, -infinity<float>(), 0, kNoIndex};
  }
  lists.sizes[position] = kept;
  product.limits[position] = limits;
}

}  // namespace

void set_limits(const Product& product, cudaStream_t stream) {
  Kernel(limits_kernel, kPanel / kWarp).launch(product.rounded_rows.panels(), product, stream);
}

void shorten_lists(const Product& product, const Shortlists& lists, int64_t met, cudaStream_t stream) {
  Kernel(shorten_kernel, kWarps).launch_warps(product.rounded_rows.count, {product, lists, met}, stream);
}

}  // namespace onefold::cuda
