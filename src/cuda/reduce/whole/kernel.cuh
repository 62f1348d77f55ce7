// The one reduction kernel: warps walk tiles, blocks add their states together, and the last block rounds.
//
// An Accumulator is a thread's share of the arithmetic. It has
//   kBlockBytes, kWarpBytes   the dynamic shared memory that it needs
//   Accumulator(Sums&)               called by the whole block, before a barrier; the Sums are the block's
//   add(values)               a thread's values of one tile; called by whole warps
//   add_one(value)            an element of the head or the tail
//   finish()                  called by the whole block: moves all that it holds into the Sums
#pragma once

#include "cuda/reduce/whole/job.hpp"
#include "onefold/exact/warp.cuh"
#include "reduce/moments.hpp"

namespace onefold::cuda {

using namespace detail;

// A block has `kWarps` warps, `kBlocks` of them share a multiprocessor, and a thread has `kLoads` 16-byte
// loads in flight while it works on as many. Each kernel's is the best of a sweep on an H100, where 32 KiB
// in flight for each multiprocessor reaches the memory's speed.
template <int kWarps, int kBlocks, int kLoads>
struct Tuning {
  static constexpr int kMostWarps = kWarps;
  static constexpr int kBlocksPerSm = kBlocks;
  static constexpr int kLoadCount = kLoads;
  static constexpr int kTileBytes = kWarp * kLoads * sizeof(uint4);
};

// The most elements of the head and the tail that reach one thread, for the accumulators' carry budgets.
inline constexpr int kMostEdgeElements = 64;

struct NoSums {
  static constexpr int kBlockBytes = 0;
  static constexpr int kWarpBytes = 0;

  __device__ explicit NoSums(Sums& /*sums*/) {}
  template <class Values>
  __device__ void add(const Values& /*values*/) {}
  template <class T>
  __device__ void add_one(T /*value*/) {}
  __device__ void finish() {}
};

template <class T, int kCount>
__device__ void offer_tile(Extremes& extremes, const T (&values)[kCount], int64_t place) {
  KeyOf<T> least = key_of(values[0]);
  KeyOf<T> greatest = least;
#pragma unroll
  for (const T& value : values) {
    least = lesser(least, key_of(value));
    greatest = greater(greatest, key_of(value));
  }
  if constexpr (Floating<T>) {
    if (spans_nan<T>(least, greatest)) {
      extremes.best[kFirstNan].offer({0, place});
      constexpr auto kInfinity = static_cast<KeyOf<T>>(FloatLayout<T>::kInfinity);
      least = kInfinity;
      greatest = ~kInfinity;
      // From a copy on the stack, or the compiler keeps every key in a register for this rare path.
      alignas(16) T copy[kCount];
#pragma unroll
      for (int k = 0; k < kCount; ++k) copy[k] = values[k];
#pragma unroll 4
      for (int k = 0; k < kCount; ++k) {
        if (is_nan(copy[k])) continue;
        least = lesser(least, key_of(copy[k]));
        greatest = greater(greatest, key_of(copy[k]));
      }
      if (least > greatest) return;
    }
  }
  extremes.offer_range(least, greatest, place);
}

// Leaves the best of all the block's threads in `result`, which is shared, and ends with a barrier.
__device__ inline void gather_extremes(const Extremes& mine, Extremes& result) {
  __shared__ Extremes of_warp[kWarp];
#pragma unroll
  for (int search = 0; search < kSearchCount; ++search) {
    const bool any = __any_sync(kAllLanes, mine.best[search].found());
    const Best best = any ? warp_best(mine.best[search]) : Best::none();
    if (lane_id() == 0) of_warp[warp_id()].best[search] = best;
  }
  __syncthreads();
  if (const int search = warp_id(); search < kSearchCount) {
    const Best best =
        warp_best(lane_id() < warps_in_block() ? of_warp[lane_id()].best[search] : Best::none());
    if (lane_id() == 0) result.best[search] = best;
  }
  __syncthreads();
}

// Adds this block's state to the meeting. True in the block that arrives last, which then holds the state
// of them all, and has left the meeting zeroed for the next launch. The first kWords of Sums are in use.
template <int kWords, bool kExtremes>
__device__ bool meet(Meeting& meeting, Totals& totals) {
  auto* shared = reinterpret_cast<int64_t*>(&totals.sums);
  auto* global = reinterpret_cast<int64_t*>(&meeting.sums);
  for (int k = threadIdx.x; k < kWords; k += blockDim.x) add_to_global(global[k], shared[k]);
  if (kExtremes && threadIdx.x == 0) meeting.extremes[blockIdx.x] = totals.extremes;
  if (!arrives_last(meeting.arrived, gridDim.x)) return false;

  for (int k = threadIdx.x; k < kWords; k += blockDim.x) {
    shared[k] = __ldcg(global + k);
    global[k] = 0;
  }
  if constexpr (kExtremes) {
    Extremes mine = Extremes::none();
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) {
#pragma unroll
      for (int search = 0; search < kSearchCount; ++search) {
        const Best& best = meeting.extremes[block].best[search];
        mine.best[search].offer({__ldcg(&best.score), __ldcg(&best.place)});
      }
    }
    gather_extremes(mine, totals.extremes);
  }
  __syncthreads();
  return true;
}

// One warp reads a winning place again to find the index. Tracking indices all along would cost each
// element several instructions.
template <class T, int kTileElements>
__device__ void locate(const ReduceJob& job, int search, Best& shared_best) {
  const Best best = shared_best;
  if (!best.found()) return;
  const int64_t first = best.place == 0 ? 0 : job.head + ((best.place - 1) * kTileElements);
  const auto count = static_cast<int>(lesser<int64_t>(kTileElements, job.count - first));
  const T* values = static_cast<const T*>(job.data) + first;
  Best mine = Best::none();
#pragma unroll 8
  for (int k = lane_id(); k < kTileElements; k += kWarp) {
    if (has_score(values[lesser(k, count - 1)], search, best.score)) mine.offer({best.score, first + k});
  }
  mine = warp_best(mine);
  __syncwarp();
  if (lane_id() == 0) shared_best = mine;
}

template <class T, class Accumulator, Pass kPass, class Tune>
__global__ void __launch_bounds__(kWarp* Tune::kMostWarps, Tune::kBlocksPerSm)
    reduce_kernel(const __grid_constant__ ReduceJob job) {
  constexpr bool kExtremes = kPass != Pass::sum;
  constexpr int kTileElements = Tune::kTileBytes / sizeof(T);
  constexpr int kWords =
      kPass == Pass::extremes ? 0 : (kExtremes ? sizeof(Sums) : offsetof(Sums, squares)) / 8;
  struct Loads {
    uint4 words[Tune::kLoadCount];
  };
  struct Values {
    T values[kTileElements / kWarp];
  };

  const T* data = static_cast<const T*>(job.data);
  const auto load = [&](int64_t tile, Loads& loads) {
    if (tile >= job.tiles) return;
    const auto* from = reinterpret_cast<const uint4*>(data + job.head + (tile * kTileElements)) + lane_id();
#pragma unroll
    for (int k = 0; k < Tune::kLoadCount; ++k) loads.words[k] = __ldcs(from + (k * kWarp));
  };
  const int stride = gridDim.x * warps_in_block();
  int64_t tile = (blockIdx.x * warps_in_block()) + warp_id();
  Loads next{};
  load(tile, next);

  __shared__ Totals totals;
  clear_words(reinterpret_cast<int64_t*>(&totals.sums), kWords);
  if (threadIdx.x == 0) totals.count = job.count;
  Accumulator accumulator(totals.sums);
  Extremes extremes = Extremes::none();
  __syncthreads();

  const int64_t tail = job.head + (job.tiles * kTileElements);
  const auto edge_count = static_cast<int>(job.head + (job.count - tail));
  for (int k = (blockIdx.x * blockDim.x) + threadIdx.x; k < edge_count; k += stride * kWarp) {
    const T value = data[k < job.head ? k : tail + (k - job.head)];
    accumulator.add_one(value);
    if constexpr (kExtremes) extremes.offer(value, k < job.head ? 0 : job.tiles + 1);
  }

  for (; tile < job.tiles; tile += stride) {
    const auto now = bit_cast<Values>(next);
    load(tile + stride, next);
    accumulator.add(now.values);
    if constexpr (kExtremes) offer_tile(extremes, now.values, tile + 1);
  }

  accumulator.finish();
  if constexpr (kExtremes) gather_extremes(extremes, totals.extremes);
  __syncthreads();
  if (job.meeting != nullptr && !meet<kWords, kExtremes>(*job.meeting, totals)) return;

  if (kExtremes && job.locate) {
    if (warp_id() < kSearchCount) locate<T, kTileElements>(job, warp_id(), totals.extremes.best[warp_id()]);
    __syncthreads();
  }
  if (kPass == Pass::everything && job.raw != nullptr) {
    for (int k = threadIdx.x; k < sizeof(Totals) / 8; k += blockDim.x) {
      reinterpret_cast<int64_t*>(job.raw)[k] = reinterpret_cast<const int64_t*>(&totals)[k];
    }
  } else if (warp_id() == 0) {
    const DigitSpan used = kWords > 0 ? warp_used_digits(totals.sums.values) : DigitSpan{};
    __syncwarp();
    if (lane_id() != 0) return;
    if constexpr (kExtremes) put_extremes(job.outputs, 0, totals.extremes);
    if constexpr (kPass != Pass::extremes) {
      __shared__ MomentRoom<kPass == Pass::everything> room;
      put_exact_moments(job.outputs, 0, totals, used, room);
    }
  }
}

template <class T, class Accumulator, Pass kPass, class Tune>
ReduceKernel kernel_of() {
  static_assert((Tune::kTileBytes + 128) / (4 * kWarp) <= kMostEdgeElements);
  return {reinterpret_cast<const void*>(&reduce_kernel<T, Accumulator, kPass, Tune>),
          {Tune::kMostWarps, Accumulator::kBlockBytes, Accumulator::kWarpBytes},
          Tune::kTileBytes};
}

}  // namespace onefold::cuda
