// Quantiles of lines whose keys fit in shared memory, so that each is read once.
#include <algorithm>
#include <bit>

#include "cuda/select/quantile_job.cuh"

namespace onefold::cuda {
namespace {

constexpr int kTinyLength = 16;

// A thread for each very short line. With the registers for 8 blocks at once, it would spill.
__global__ void __launch_bounds__(4 * kWarp, 7) tiny_kernel(const __grid_constant__ QuantileJob job) {
  __shared__ Sums sums[4];
  __shared__ uint64_t keys[kTinyLength][4 * kWarp];
  const DType type = job.lines.type;
  for (int64_t number = thread_in_grid(); number - lane_id() < job.lines.count; number += threads_in_grid()) {
    const Line line = number < job.lines.count ? line_of(job.lines, number) : Line{};
    FewKeys<4 * kWarp> few{keys};
    for (int first = 0; first < line.end; first += kBatch<void>) {
      const Batch<void> batch(job.lines, line, first, 1);
      batch.for_each([&](int k) { few.add(type, batch[k]); });
    }
    for (int k = 0; k < job.count; ++k) {
      Bracket bracket;
      if (job.is_defined(few.numbers, few.nans)) bracket = few.bracket(job.position(k, few.numbers));
      put_quantile(job, number < job.lines.count, bracket, k, line, sums[warp_id()]);
    }
  }
}

// The keys of a short line in the registers of a whole warp. An absent key is all ones, and so never below a
// limit.
template <class Key, int kRounds>
struct ShortLine {
  Key keys[kRounds];

  __device__ ShortLine(const Key* staged, int length) {
#pragma unroll
    for (int k = 0; k < kRounds; ++k)
      keys[k] = (k * kWarp) + lane_id() < length ? staged[(k * kWarp) + lane_id()] : ~Key{};
  }

  __device__ int count_below(Key limit) const {
    int count = 0;
#pragma unroll
    for (const Key key : keys) count += key < limit ? 1 : 0;
    return warp_sum(count);
  }

  __device__ Key least_from(Key limit) const {
    Key least = ~Key{};
#pragma unroll
    for (const Key key : keys) least = key >= limit ? lesser(least, key) : least;
    return warp_least(least);
  }

  // Settles one bit after another, until one key is left.
  __device__ Bracket bracket(int key_bits, int numbers, Position position) const {
    const auto rank = static_cast<int>(position.rank);
    Key low = 0;
    int below = 0;
    int through = numbers;
    for (Key bit = Key{1} << (key_bits - 1); bit != 0 && through - below > 1; bit /= 2) {
      const int count = count_below(low | bit);
      below = count <= rank ? count : below;
      through = count <= rank ? through : count;
      low |= count <= rank ? bit : 0;
    }
    const Key key = least_from(low);
    const bool is_next_greater = position.fraction != 0 && rank + 1 == through;
    return {key, is_next_greater ? least_from(key + 1) : key, position.fraction, true};
  }
};

constexpr int kShortWarps = 4;
constexpr int kShortThreads = kShortWarps * kWarp;

struct ShortJob : QuantileJob {
  int side;   // lines in a block, a power of two up to kWarp
  int pitch;  // from one line's keys to the next; odd, so that they start in different banks
  bool across;
};

// What a block knows of one of its lines.
struct Staged {
  int numbers;
  int nans;
  Position positions[kMostQuantiles];
  Bracket brackets[kMostQuantiles];
};

// Copies the keys of the lines from `first` on, with the threads laid out as the memory is.
template <class T, class Key>
__device__ void stage_keys(const ShortJob& job, int64_t first, Key* keys, Staged* staged) {
  const Lines& lines = job.lines;
  const SortKeys<Key> rule(lines.type);
  const int team = kShortThreads / job.side;
  const int slot = static_cast<int>(job.across ? threadIdx.x % job.side : threadIdx.x / team);
  const int rank = static_cast<int>(job.across ? threadIdx.x / job.side : threadIdx.x % team);
  if (first + slot >= lines.count) return;
  const Line line = line_of(lines, first + slot);
  const auto length = static_cast<int>(lines.length);
  int numbers = 0;
  int nans = 0;
#pragma unroll 1
  for (int step = rank; step < length; step += kBatch<T> * team) {
    const Batch<T> batch(lines, line, step, team);
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) {
      const bool nan = rule.is_nan(batch[k]);
      const bool counts = batch.has(k) && !nan;
      numbers += counts ? 1 : 0;
      nans += nan ? 1 : 0;
      if (step + (k * team) < length)
        keys[(slot * job.pitch) + step + (k * team)] = counts ? rule.key(batch[k]) : ~Key{};
    }
  }
  atomicAdd(&staged[slot].numbers, numbers);
  if (nans != 0) atomicAdd(&staged[slot].nans, nans);
}

// A warp searches each line. The first warp does what needs one thread for each.
template <class T, int kRounds>
__global__ void __launch_bounds__(kShortThreads) short_kernel(const __grid_constant__ ShortJob job) {
  using Key = BitsFor<T>;
  __shared__ Sums sums;
  __shared__ WordsOf<Staged> room[kWarp];
  auto* staged = reinterpret_cast<Staged*>(room);
  Key* keys = dynamic_shared<Key>();
  const Lines& lines = job.lines;
  for (int64_t first = int64_t{blockIdx.x} * job.side; first < lines.count;
       first += int64_t{gridDim.x} * job.side) {
    const auto taken = static_cast<int>(lesser<int64_t>(job.side, lines.count - first));
    Staged& mine = staged[lane_id()];
    if (warp_id() == 0) mine = {};
    __syncthreads();
    stage_keys<T>(job, first, keys, staged);
    __syncthreads();
    if (warp_id() < job.count && job.is_defined(mine.numbers, mine.nans))
      mine.positions[warp_id()] = job.position(warp_id(), mine.numbers);
    __syncthreads();
    for (int slot = warp_id(); slot < taken; slot += kShortWarps) {
      Staged& line = staged[slot];
      if (!job.is_defined(line.numbers, line.nans)) continue;
      const ShortLine<Key, kRounds> searched(keys + (slot * job.pitch), static_cast<int>(lines.length));
#pragma unroll 1
      for (int k = 0; k < job.count; ++k) {
        const Bracket found = searched.bracket(8 * size_of(lines.type), line.numbers, line.positions[k]);
        if (lane_id() == 0) line.brackets[k] = found;
      }
    }
    __syncthreads();
    if (warp_id() != 0) continue;
    const Line line = lane_id() < taken ? line_of(lines, first + lane_id()) : Line{};
#pragma unroll 1
    for (int k = 0; k < job.count; ++k) put_quantile(job, lane_id() < taken, mine.brackets[k], k, line, sums);
  }
}

template <class T>
void launch_searches(const QuantileJob& job, cudaStream_t stream) {
  constexpr int kKeyBytes = 24 << 10;  // so that several blocks share a multiprocessor
  const Lines& lines = job.lines;
  const auto length = static_cast<int>(lines.length);
  auto* function = &short_kernel<T, kShortSelection / kWarp>;
  if (length <= 12 * kWarp) function = &short_kernel<T, 12>;
  if (length <= 4 * kWarp) function = &short_kernel<T, 4>;
  const int pitch = length | 1;
  const int line_bytes = pitch * sizeof(BitsFor<T>);
  // Few lines are spread over the GPU.
  const int64_t most = std::min<int64_t>(kKeyBytes / line_bytes, lines.count / 512);
  const auto side = static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(most, kShortWarps, kWarp)));
  Kernel<ShortJob>(function, kShortWarps, side * line_bytes)
      .launch(divide_up<int64_t>(lines.count, side), {job, side, pitch, runs_across(lines)}, stream);
}

}  // namespace

void launch_short_selection(const QuantileJob& job, cudaStream_t stream) {
  const Lines& lines = job.lines;
  if (lines.length <= kTinyLength)
    return Kernel<QuantileJob>(tiny_kernel, 4)
        .launch_warps(divide_up<int64_t>(lines.count, kWarp), job, stream);
  if (!lines.is_regular() || size_of(lines.type) < 2) return launch_searches<void>(job, stream);
  if (size_of(lines.type) == 2) return launch_searches<Sized<uint16_t>>(job, stream);
  if (size_of(lines.type) == 4) return launch_searches<Sized<uint32_t>>(job, stream);
  launch_searches<Sized<uint64_t>>(job, stream);
}

}  // namespace onefold::cuda
