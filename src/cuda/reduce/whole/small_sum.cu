// A float sum or mean of up to 2^23 values. For so few, setting up and rounding the exact state would take
// much of the time, so they add as Estimates. If that proves no rounding, the blocks whose Estimates lost
// something add their values again exactly: only after an overflow, or where values of very different sizes
// cancel or tie.
#include <algorithm>

#include "cuda/reduce/doubles.hpp"
#include "cuda/reduce/rough_adder.cuh"
#include "cuda/reduce/whole/job.hpp"
#include "cuda/reduce/whole/non_finite.cuh"
#include "cuda/runtime/runtime.hpp"
#include "onefold/exact/lane_digits.cuh"
#include "onefold/exact/plain_sum.hpp"
#include "onefold/exact/spilling_sum.hpp"
#include "reduce/moments.hpp"

namespace onefold::cuda {
namespace {

constexpr int kMostWarpsAlone = 16;
constexpr int kMostWarps = 32;
constexpr int kLogMostCount = 23;
constexpr int kLogMostInBlock = 20;

template <class T>
constexpr int kBatch = 64 / sizeof(Widened<T>);

// A thread's values of a warp's share. Those past the end are 0.
template <class T>
struct Batch {
  Widened<T> values[kBatch<T>];

  __device__ Batch(const ReduceJob& job, int share) {
    const int first = (share * kWarp * kBatch<T>)+lane_id();
    const T* from = static_cast<const T*>(job.data) + first;
    const int left = static_cast<int>(job.count) - first;
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) values[k] = k * kWarp < left ? from[k * kWarp] : T{};
  }

  __device__ PlainSum plain_sum() const {
    PlainSum chains[2];
#pragma unroll
    for (int k = 0; k < kBatch<T>; ++k) chains[k % 2].add(bit_cast<uint32_t>(values[k]));
    chains[0].merge(chains[1]);
    return chains[0];
  }

  // Counts what is not finite in `sums`. After a wide batch, the next is taken to be wide too.
  __device__ Estimate estimate(Sums& sums, bool& is_wide) {
    if constexpr (sizeof(T) < 8) {
      if (!is_wide) {
        if (const PlainSum plain = plain_sum(); plain.is_exact(kBatch<T>)) return {plain.sum};
      }
      is_wide = true;
    }
    MagnitudeRange range;
#pragma unroll
    for (const auto value : values) range.include(value);
    if (!range.is_finite<Widened<T>>()) take_non_finite<kBatch<T>>(values, sums);
    Estimate sum{values[0]};
    if constexpr (sizeof(T) < 8) {
      RoughAdder adder(sum);
#pragma unroll
      for (int k = 1; k < kBatch<T>; ++k) adder.add(values[k]);
    } else {
#pragma unroll
      for (int k = 1; k < kBatch<T>; ++k) sum.add(values[k]);
    }
    return sum;
  }
};

// As merge_lanes(), for the threads of a block, after a barrier. Two calls need another between them.
template <class State>
__device__ State merge_threads(State mine, int threads) {
  __shared__ WordsOf<State> of_warp[kMostWarps];
  const int warps = divide_up(threads, kWarp);
  if (warp_id() < warps) mine = merge_lanes(mine, threads);
  if (lane_id() == 0) of_warp[warp_id()] = bit_cast<WordsOf<State>>(mine);
  __syncthreads();
  if (warp_id() != 0) return mine;
  return merge_lanes(lane_id() < warps ? bit_cast<State>(of_warp[lane_id()]) : State{}, warps);
}

// What a block hands in. In the Meeting its bits are inverted: no word is then 0, so each is its own flag,
// and needs no fence.
struct Post {
  static constexpr int kCountBits = kLogMostInBlock + 1;

  Estimate sum;
  uint64_t non_finite = 0;  // the three counts of a Sums

  // No part is a NaN, which might be all ones.
  __device__ static void send(const Estimate& sent, const Sums& sums, volatile uint64_t* words) {
    words[0] = ~bit_cast<uint64_t>(sent.high);
    words[1] = ~bit_cast<uint64_t>(sent.low);
    words[2] = ~bit_cast<uint64_t>(sent.lost);
    words[3] = ~(sums.nans | (sums.infinities[0] << kCountBits) | (sums.infinities[1] << 2 * kCountBits));
  }

  // Called by a whole warp, which must stay together: its shuffles took 3 us longer when it did not. Leaves
  // the words 0 for the next launch.
  __device__ static Post receive(bool present, volatile uint64_t* words) {
    uint64_t got[4] = {};
    do {
#pragma unroll
      for (int k = 0; k < 4; ++k) got[k] = present ? words[k] : UINT64_MAX;
    } while (__any_sync(kAllLanes, got[0] == 0 || got[1] == 0 || got[2] == 0 || got[3] == 0));
    for (int k = 0; k < 4 && present; ++k) words[k] = 0;
    return {{bit_cast<double>(~got[0]), bit_cast<double>(~got[1]), bit_cast<double>(~got[2])}, ~got[3]};
  }

  __device__ void add_counts(Sums& sums) const {
    constexpr int64_t kMask = (1 << kCountBits) - 1;
    SharedAdd{}(sums.nans, non_finite & kMask);
    SharedAdd{}(sums.infinities[0], (non_finite >> kCountBits) & kMask);
    SharedAdd{}(sums.infinities[1], non_finite >> 2 * kCountBits);
  }
};

__device__ __noinline__ void write_exactly(const ReduceJob& job, Totals& totals) {
  MomentRoom<false> room;
  totals.count = job.count;
  put_exact_moments(job.outputs, 0, totals, totals.sums.values.used(), room);
}

// `totals` have counted what is not finite, and have no digits yet.
__device__ bool write_if_certain(const ReduceJob& job, const Estimate& sum, Totals& totals) {
  const Outputs& out = job.outputs;
  const Tally tally = Tally::of(job.count, totals.sums);
  if (!tally.is_finite(out.query)) {
    write_exactly(job, totals);
    return true;
  }
  const auto given = given_estimates<double>(static_cast<int>(tally.used(out.query)), 0);
  return out.query.wants(kMean) ? put_estimate<Mean>({out, 0}, Mean::finish(given, sum))
                                : put_estimate<Sum>({out, 0}, Sum::finish(given, sum));
}

// Calls `use(share)` for each of this warp's shares, after the first `skipped`.
template <class T, class Use>
__device__ void for_each_share(const ReduceJob& job, int skipped, Use use) {
  const int warps = gridDim.x * warps_in_block();
  ONEFOLD_ROLLED
  for (int share = (skipped * warps) + (blockIdx.x * warps_in_block()) + warp_id();
       share * kWarp * kBatch<T> < job.count; share += warps) {
    use(share);
  }
}

// Called by the whole block. Adds its finite values to `sum`, which is shared.
template <class T>
__device__ __noinline__ void add_exactly(const ReduceJob& job, ValueSum& sum) {
  using Digits = LaneDigitsOf<Widened<T>>;
  static_assert((1 << kLogMostInBlock) <= kWarp * Digits::kCapacity);
  __shared__ uint4 cells[Digits::kBytes / sizeof(uint4)];
  const Digits digits(cells);
  note(job.outputs.paths, Path::exact);
  digits.clear();
  __syncthreads();
  for_each_share<T>(job, 0, [&](int share) {
    const Batch<T> batch(job, share);
#pragma unroll
    for (const auto value : batch.values) digits.add_finite(is_finite(value) ? value : 0);
  });
  __syncthreads();
  digits.drain(sum, threadIdx.x, blockDim.x);
  __syncthreads();
}

__device__ void clear_sum(Totals& totals) {
  ONEFOLD_ROLLED
  for (int k = threadIdx.x; k < offsetof(Sums, squares) / 8; k += blockDim.x)
    reinterpret_cast<int64_t*>(&totals.sums)[k] = 0;
  __syncthreads();
}

// For one block, with a share for each warp.
template <class T>
__global__ void __launch_bounds__(kWarp* kMostWarpsAlone, 2)
    alone_kernel(const __grid_constant__ ReduceJob job) {
  __shared__ Totals totals;
  Batch<T> batch(job, warp_id());
  clear_sum(totals);
  if constexpr (sizeof(T) < 8) {
    // A third of a microsecond faster, and nearly always enough. A term passes through under 32 additions.
    const PlainSum plain = merge_threads(batch.plain_sum(), blockDim.x);
    const auto count = static_cast<int>(job.count);
    const Estimate rough{
        plain.sum, 0,
        plain.is_exact(count) ? 0 : 0x1p-48 * count * bit_cast<float>(plain.range.largest_bits())};
    if (__syncthreads_or(threadIdx.x == 0 && write_if_certain(job, rough, totals)) != 0) return;
  }
  bool is_wide = false;
  Estimate sum = batch.estimate(totals.sums, is_wide);
  __syncwarp();
  sum = merge_threads(sum, blockDim.x);
  if (__syncthreads_or(threadIdx.x == 0 && write_if_certain(job, sum, totals)) != 0) return;
  add_exactly<T>(job, totals.sums.values);
  if (threadIdx.x == 0) write_exactly(job, totals);
}

// The collector's verdict is a word that it changes, and whose last bit says that the sum is in doubt.
__device__ void give_verdict(Meeting& meeting, unsigned before, bool in_doubt) {
  *static_cast<volatile unsigned*>(&meeting.verdict) = (before | 1) + (in_doubt ? 2 : 1);
}

__device__ bool await_doubt(Meeting& meeting, unsigned before) {
  unsigned verdict = before;
  while (verdict == before) verdict = *static_cast<volatile unsigned*>(&meeting.verdict);
  return (verdict & 1) != 0;
}

// By a block whose post lost something, when the sum is in doubt.
template <class T>
__device__ __noinline__ void hand_in_exactly(const ReduceJob& job, ValueSum& sum) {
  add_exactly<T>(job, sum);
  if (threadIdx.x < ValueSum::kDigitCount)
    add_to_global(job.meeting->sums.values.digits[threadIdx.x], sum.digits[threadIdx.x]);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(&job.meeting->redone, 1);
}

// By the collector, each of whose threads has one block's post, or none.
template <class T>
__device__ __noinline__ void collect_exactly(const ReduceJob& job, Estimate post, Totals& totals) {
  Meeting& meeting = *job.meeting;
  ValueSum& sum = totals.sums.values;
  const bool is_own = threadIdx.x == blockIdx.x;
  if (post.lost == 0) {
    deposit(sum, post.high, SharedAdd{});
    deposit(sum, post.low, SharedAdd{});
  }
  if (__syncthreads_or(post.lost != 0 && is_own) != 0) add_exactly<T>(job, sum);
  const unsigned others = __syncthreads_count(post.lost != 0 && !is_own);
  if (threadIdx.x == 0) {
    while (*static_cast<volatile unsigned*>(&meeting.redone) != others) {
    }
    meeting.redone = 0;
    __threadfence();
  }
  __syncthreads();
  if (threadIdx.x < ValueSum::kDigitCount) {
    int64_t& digit = meeting.sums.values.digits[threadIdx.x];
    sum.digits[threadIdx.x] += __ldcg(&digit);
    digit = 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) write_exactly(job, totals);
}

// There are no more blocks than a block has threads. No block waits for one that may have no room to run: the
// last to start collects the posts, and another awaits its verdict only if it has seen that all have started.
template <class T>
__global__ void __launch_bounds__(kWarp* kMostWarps, 1)
    posting_kernel(const __grid_constant__ ReduceJob job) {
  __shared__ Totals totals;
  __shared__ unsigned old_verdict;
  Meeting& meeting = *job.meeting;
  Batch<T> batch(job, (blockIdx.x * warps_in_block()) + warp_id());
  unsigned started = 0;
  unsigned verdict = 0;
  if (threadIdx.x == 0) {
    verdict = *static_cast<volatile unsigned*>(&meeting.verdict);
    started = atomicInc(&meeting.arrived, gridDim.x - 1);  // wraps to 0
  }
  clear_sum(totals);
  bool is_wide = false;
  Estimate sum = batch.estimate(totals.sums, is_wide);
  for_each_share<T>(job, 1,
                    [&](int share) { sum.merge(Batch<T>(job, share).estimate(totals.sums, is_wide)); });
  unsigned arrived = 0;
  if (threadIdx.x == 0) {
    old_verdict = verdict;
    arrived = *static_cast<volatile unsigned*>(&meeting.arrived);
  }
  __syncwarp();
  sum = merge_threads(sum, blockDim.x);

  // A post that has lost everything leaves the sum in doubt, so its block need not wait.
  if (!is_in_range(sum) || (sum.lost != 0 && arrived != 0)) sum = {0, 0, INFINITY};
  if (threadIdx.x == 0) Post::send(sum, totals.sums, meeting.posts[blockIdx.x]);
  if (__syncthreads_or(started == gridDim.x - 1) == 0) {
    const bool redoes =
        threadIdx.x == 0 && sum.lost != 0 && (!is_finite(sum.lost) || await_doubt(meeting, old_verdict));
    if (__syncthreads_or(redoes) != 0) hand_in_exactly<T>(job, totals.sums.values);
    return;
  }
  const Post post = Post::receive(threadIdx.x < gridDim.x, meeting.posts[threadIdx.x % Meeting::kMostPosts]);
  if (post.non_finite != 0 && threadIdx.x != blockIdx.x) post.add_counts(totals.sums);
  __syncwarp();
  sum = merge_threads(post.sum, gridDim.x);
  const bool in_doubt = threadIdx.x == 0 && !(is_finite(sum.lost) && write_if_certain(job, sum, totals));
  if (threadIdx.x == 0) give_verdict(meeting, old_verdict, in_doubt);
  if (__syncthreads_or(in_doubt) != 0) collect_exactly<T>(job, post.sum, totals);
}

template <class T>
bool try_launch(ReduceJob job, cudaStream_t stream) {
  const auto shares = static_cast<int>(divide_up<int64_t>(job.count, kWarp * kBatch<T>));
  if (shares > 2 && !has_fast_doubles()) return false;
  if (shares <= kMostWarpsAlone) {
    launch(reinterpret_cast<const void*>(&alone_kernel<T>), 1, shares, {kMostWarpsAlone}, &job, stream);
    return true;
  }
  // More than 8 warps spend longer merging than they save, unless each has a few shares.
  const int in_block = divide_up(shares, Meeting::kMostPosts);
  const int warps =
      std::clamp(in_block, Meeting::kMostPosts / kWarp, std::clamp(in_block / 2, 8, kMostWarps));
  const int blocks = lesser(divide_up(shares, warps), Meeting::kMostPosts);
  const Workspace workspace(stream);
  job.meeting = static_cast<Meeting*>(workspace.data());
  launch(reinterpret_cast<const void*>(&posting_kernel<T>), blocks, warps, {kMostWarps}, &job, stream);
  return true;
}

}  // namespace

bool try_small_sum(const ReduceJob& job, cudaStream_t stream) {
  const unsigned wanted = job.outputs.query.wanted;
  if (job.count == 0 || job.count > 1 << kLogMostCount || (wanted != 1U << kSum && wanted != 1U << kMean))
    return false;
  return visit(job.outputs.type, [&]<class T>() {
    if constexpr (Floating<T>) {
      return try_launch<T>(job, stream);
    } else {
      return false;
    }
  });
}

}  // namespace onefold::cuda
