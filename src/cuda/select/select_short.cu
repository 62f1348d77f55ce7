// Quantiles of lines whose keys fit in shared memory, so that each is read once.
#include <algorithm>

#include "cuda/select/quantile_job.cuh"

namespace onefold::cuda {
namespace {

constexpr int kTinyLength = 16;

// A thread for each very short line: it keeps the few keys in order as it reads them. With the
// registers for 8 blocks at once, it would spill.
__global__ void __launch_bounds__(4 * kWarp, 7) tiny_kernel(const __grid_constant__ QuantileJob job) {
  __shared__ Sums sums[4];
  __shared__ uint64_t keys[kTinyLength][4 * kWarp];
  const DType type = job.lines.type;
  for (int64_t number = thread_in_grid(); number - lane_id() < job.lines.count; number += threads_in_grid()) {
    const Line line = number < job.lines.count ? line_of(job.lines, number) : Line{};
    int numbers = 0;
    int nans = 0;
    for (int first = 0; first < line.end; first += kBatch<void>) {
      const Batch<void> batch(job.lines, line, first, 1);
      batch.for_each([&](int k) {
        if (is_nan_bits(type, batch[k])) {
          ++nans;
          return;
        }
        const uint64_t key = sort_key(type, batch[k]);
        int at = numbers++;
        for (; at > 0 && keys[at - 1][threadIdx.x] > key; --at)
          keys[at][threadIdx.x] = keys[at - 1][threadIdx.x];
        keys[at][threadIdx.x] = key;
      });
    }
    for (int k = 0; k < job.count; ++k) {
      Bracket bracket;
      if (job.is_defined(numbers, nans)) {
        const auto [rank, fraction] = job.position(k, numbers);
        bracket = {keys[rank][threadIdx.x], keys[fraction != 0 ? rank + 1 : rank][threadIdx.x], fraction,
                   true};
      }
      put_quantile(job, number < job.lines.count, bracket, k, line, sums[warp_id()]);
    }
  }
}

__device__ uint64_t warp_least(uint64_t value) {
  for (int step = kWarp / 2; step > 0; step /= 2)
    value = lesser(value, __shfl_xor_sync(kAllLanes, value, step));
  return value;
}

// The keys of a short line in shared memory, for a whole warp. An absent key is all ones, and so never below
// a limit.
struct ShortLine {
  uint64_t* keys;
  int rounds;  // of a key for each lane

  __device__ int count_below(uint64_t limit) const {
    int count = 0;
    for (int k = 0; k < rounds; ++k)
      count += __popc(__ballot_sync(kAllLanes, keys[(k * kWarp) + lane_id()] < limit));
    return count;
  }

  __device__ uint64_t least_from(uint64_t limit) const {
    uint64_t least = UINT64_MAX;
    for (int k = 0; k < rounds; ++k) {
      const uint64_t key = keys[(k * kWarp) + lane_id()];
      least = key >= limit ? lesser(least, key) : least;
    }
    return warp_least(least);
  }

  // Settles one bit after another, until one key is left.
  __device__ Bracket bracket(int key_bits, int numbers, Position position) const {
    uint64_t low = 0;
    int below = 0;
    int through = numbers;
    for (uint64_t bit = uint64_t{1} << (key_bits - 1); bit != 0 && through - below > 1; bit /= 2) {
      const int count = count_below(low | bit);
      (count <= position.rank ? below : through) = count;
      low |= count <= position.rank ? bit : 0;
    }
    const uint64_t key = least_from(low);
    const bool is_next_greater = position.fraction != 0 && position.rank + 1 == through;
    return {key, is_next_greater ? least_from(key + 1) : key, position.fraction, true};
  }
};

struct ShortJob : QuantileJob {
  int turns;
};

// A warp takes `turns` short lines, one after another, and then a lane rounds the results of each.
__global__ void __launch_bounds__(4 * kWarp) short_kernel(const __grid_constant__ ShortJob job) {
  __shared__ Sums sums[4];
  const Lines& lines = job.lines;
  const int rounds = divide_up(static_cast<int>(lines.length), kWarp);
  const ShortLine staged{dynamic_shared<uint64_t>() + (warp_id() * rounds * kWarp), rounds};
  for (int64_t first = warp_in_grid() * job.turns; first < lines.count;
       first += warps_in_grid() * job.turns) {
    const auto taken = static_cast<int>(lesser<int64_t>(job.turns, lines.count - first));
    Bracket mine[kMostQuantiles];
    for (int turn = 0; turn < taken; ++turn) {
      const Line line = line_of(lines, first + turn);
      int numbers = 0;
      int nans = 0;
      for (int round = 0; round < rounds; round += kBatch<void>) {
        const Batch<void> batch(lines, line, (round * kWarp) + lane_id(), kWarp);
#pragma unroll
        for (int k = 0; k < kBatch<void>; ++k) {
          if (round + k >= rounds) break;
          const bool nan = is_nan_bits(lines.type, batch[k]);
          const bool counts = batch.has(k) && !nan;
          staged.keys[((round + k) * kWarp) + lane_id()] =
              counts ? sort_key(lines.type, batch[k]) : UINT64_MAX;
          numbers += __popc(__ballot_sync(kAllLanes, counts));
          nans |= __any_sync(kAllLanes, nan);
        }
      }
      for (int k = 0; k < job.count && job.is_defined(numbers, nans); ++k) {
        const Bracket found = staged.bracket(8 * size_of(lines.type), numbers, job.position(k, numbers));
        if (lane_id() == turn) mine[k] = found;
      }
    }
    const Line line = lane_id() < taken ? line_of(lines, first + lane_id()) : Line{};
    for (int k = 0; k < job.count; ++k)
      put_quantile(job, lane_id() < taken, mine[k], k, line, sums[warp_id()]);
  }
}

}  // namespace

void launch_short_selection(const QuantileJob& job, cudaStream_t stream) {
  const Lines& lines = job.lines;
  if (lines.length <= kTinyLength)
    return Kernel<QuantileJob>(tiny_kernel, 4)
        .launch_warps(divide_up<int64_t>(lines.count, kWarp), job, stream);
  const Kernel<ShortJob> kernel(short_kernel, 4,
                                4 * 8 * kWarp * divide_up(static_cast<int>(lines.length), kWarp));
  const auto turns =
      static_cast<int>(std::clamp<int64_t>(lines.count / (8 * kernel.resident_warps()), 1, kWarp));
  kernel.launch_warps(divide_up<int64_t>(lines.count, turns), {job, turns}, stream);
}

}  // namespace onefold::cuda
