// A float sum or mean of up to 2^20 values. For so few, setting up and rounding the exact state would take
// much of the time, so they add as Estimates. If that proves no rounding, one block adds them all again
// exactly: only after an overflow, or where values of very different sizes cancel or tie.
#include <algorithm>

#include "cuda/reduce/whole/job.hpp"
#include "cuda/reduce/whole/non_finite.cuh"
#include "cuda/runtime/runtime.hpp"
#include "onefold/exact/lane_digits.cuh"
#include "onefold/exact/plain_sum.hpp"
#include "reduce/moments.hpp"

namespace onefold::cuda {
namespace {

constexpr int kMostWarps = 16;
constexpr int kLogMostCount = 20;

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

  // Counts what is not finite in `sums`.
  __device__ Estimate estimate(Sums& sums) {
    if constexpr (sizeof(T) < 8) {
      if (const PlainSum plain = plain_sum(); plain.is_exact(kBatch<T>)) return {plain.sum};
    }
    MagnitudeRange range;
#pragma unroll
    for (const auto value : values) range.include(value);
    if (!range.is_finite<Widened<T>>()) take_non_finite<kBatch<T>>(values, sums);
    Estimate sum{values[0]};
#pragma unroll
    for (int k = 1; k < kBatch<T>; ++k) sum.add(values[k]);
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
  static constexpr int kCountBits = kLogMostCount + 1;

  Estimate sum;
  uint64_t non_finite = 0;  // the three counts of a Sums

  __device__ static void send(const Estimate& sum, const Sums& sums, volatile uint64_t* words) {
    const Estimate sent = is_in_range(sum) ? sum : Estimate{0, 0, INFINITY};  // a NaN might be all ones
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

// Called by the whole block. Adds all the finite values to `sum`, which is shared.
template <class T>
__device__ __noinline__ void add_exactly(const ReduceJob& job, ValueSum& sum) {
  using Digits = LaneDigitsOf<Widened<T>>;
  static_assert((1 << kLogMostCount) <= kWarp * Digits::kCapacity);
  __shared__ uint4 cells[Digits::kBytes / sizeof(uint4)];
  const Digits digits(cells);
  digits.clear();
  __syncthreads();
  for (int share = warp_id(); share * kWarp * kBatch<T> < job.count; share += warps_in_block()) {
    const Batch<T> batch(job, share);
#pragma unroll
    for (const auto value : batch.values) digits.add_finite(is_finite(value) ? value : 0);
  }
  __syncthreads();
  digits.drain(sum, threadIdx.x, blockDim.x);
  __syncthreads();
}

// There are no more blocks than a block has threads.
template <class T, bool kAlone>
__global__ void __launch_bounds__(kWarp* kMostWarps, 2)
    small_sum_kernel(const __grid_constant__ ReduceJob job) {
  const int warps = gridDim.x * warps_in_block();
  const int first_share = (blockIdx.x * warps_in_block()) + warp_id();
  Batch<T> batch(job, first_share);
  // The last block to start collects the posts, so it waits for none that is itself waiting for room.
  unsigned started = 0;
  if (!kAlone && threadIdx.x == 0) started = atomicInc(&job.meeting->arrived, gridDim.x - 1);  // wraps to 0
  __shared__ Totals totals;
  ONEFOLD_ROLLED
  for (int k = threadIdx.x; k < offsetof(Sums, squares) / 8; k += blockDim.x)
    reinterpret_cast<int64_t*>(&totals.sums)[k] = 0;
  __syncthreads();

  if constexpr (kAlone && sizeof(T) < 8) {
    // A third of a microsecond faster, and nearly always enough. A term passes through under 32 additions.
    const PlainSum plain = merge_threads(batch.plain_sum(), blockDim.x);
    const auto count = static_cast<int>(job.count);
    const Estimate rough{
        plain.sum, 0,
        plain.is_exact(count) ? 0 : 0x1p-48 * count * bit_cast<float>(plain.range.largest_bits())};
    if (__syncthreads_or(threadIdx.x == 0 && write_if_certain(job, rough, totals)) != 0) return;
  }
  Estimate sum = batch.estimate(totals.sums);
  ONEFOLD_ROLLED
  for (int share = first_share + warps; !kAlone && share * kWarp * kBatch<T> < job.count; share += warps)
    sum.merge(Batch<T>(job, share).estimate(totals.sums));
  __syncwarp();
  sum = merge_threads(sum, blockDim.x);
  if constexpr (!kAlone) {
    if (threadIdx.x == 0) Post::send(sum, totals.sums, job.meeting->posts[blockIdx.x]);
    if (__syncthreads_or(started == gridDim.x - 1) == 0) return;
    const Post post =
        Post::receive(threadIdx.x < gridDim.x, job.meeting->posts[threadIdx.x % Meeting::kMostPosts]);
    if (post.non_finite != 0 && threadIdx.x != blockIdx.x) post.add_counts(totals.sums);
    __syncwarp();
    sum = merge_threads(post.sum, gridDim.x);
  }
  if (__syncthreads_or(threadIdx.x == 0 && write_if_certain(job, sum, totals)) != 0) return;
  note(job.outputs.paths, Path::exact);
  add_exactly<T>(job, totals.sums.values);
  if (threadIdx.x == 0) write_exactly(job, totals);
}

// Consumer cards have a 32nd of the rate or less, and the exact kernel has few doubles.
bool has_fast_doubles() { return attribute_of(cudaDevAttrSingleToDoublePrecisionPerfRatio) <= 4; }

template <class T>
bool try_launch(ReduceJob job, cudaStream_t stream) {
  const auto shares = static_cast<int>(divide_up<int64_t>(job.count, kWarp * kBatch<T>));
  if (shares > 2 && !has_fast_doubles()) return false;
  if (shares <= kMostWarps) {
    launch(reinterpret_cast<const void*>(&small_sum_kernel<T, true>), 1, shares, {kMostWarps}, &job, stream);
    return true;
  }
  // More than 8 warps spend longer merging than they save.
  const int warps = std::clamp(divide_up(shares, Meeting::kMostPosts), Meeting::kMostPosts / kWarp, 8);
  const int blocks = lesser(divide_up(shares, warps), Meeting::kMostPosts);
  const Workspace workspace(stream);
  job.meeting = static_cast<Meeting*>(workspace.data());
  launch(reinterpret_cast<const void*>(&small_sum_kernel<T, false>), blocks, warps, {kMostWarps}, &job,
         stream);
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
