// A team is the lanes of a warp that share one line. Every lane of the warp calls these functions; one with
// nothing to do has an empty line. A team's result is in its lane of rank 0.
#pragma once

#include "cuda/arrays/batch.cuh"
#include "cuda/arrays/line_job.hpp"
#include "fold/line_state.hpp"

namespace onefold::cuda {

struct Team {
  int size = 1;
  int rank = 0;
  int spacing = 1;  // in lanes

  __device__ static Team warp() { return {kWarp, lane_id()}; }
};

template <class State>
__device__ State merge_team(State state, Team team) {
  struct Words {
    unsigned of[sizeof(State) / 4];
  };
#pragma unroll 1
  for (int step = 1; step < team.size; step *= 2) {
    auto words = bit_cast<Words>(state);
#pragma unroll
    for (unsigned& word : words.of) word = __shfl_down_sync(kAllLanes, word, step * team.spacing);
    if (team.rank + step < team.size) state.merge(bit_cast<State>(words));
  }
  return state;
}

template <class State, class T>
inline constexpr bool kIsFloatSum = std::is_same_v<State, SumState> && std::is_same_v<T, float>;

// Fewer elements at once where each needs more registers.
template <class State, class T>
inline constexpr int kFoldBatch = kIsFloatSum<State, T> ? kBatch<T> : lesser(kBatch<T>, 8);

// The state of every `pieces`-th span of the line, from span `piece` on. A span is a batch for each lane.
template <class State, class T>
__device__ __forceinline__ State fold_line(const Lines& lines, Line line, Team team, int piece = 0,
                                           int pieces = 1) {
  constexpr int kCount = kFoldBatch<State, T>;
  const int span = team.size * kCount;
  const DType type = type_of<T>(lines.type);
  State state;
#pragma unroll 1
  for (int64_t first = line.first + (int64_t{piece} * span) + team.rank; first < line.end;
       first += int64_t{pieces} * span) {
    const Batch<T, kCount> batch(lines, line, first, team.size);
    if constexpr (kIsFloatSum<State, T>) {
      PlainSum plain;
#pragma unroll
      for (int k = 0; k < kCount; ++k) plain.add(batch[k]);
      if (plain.is_exact(kCount)) {
        state.values.add(plain.sum);
        state.tally.count +=
            batch.is_full() ? kCount : divide_up(static_cast<int>(line.end - first), team.size);
        continue;
      }
      // Read again from the cache: unrolled, this path made the fast one spill its registers.
      const uint32_t* from =
          static_cast<const uint32_t*>(lines.data) + line.start.input + (first * lines.stride());
#pragma unroll 2
      for (int k = 0; k < kCount && batch.has(k); ++k, from += team.size * lines.stride())
        state.add(type, __ldg(from), 0);
    } else {
      batch.for_each([&](int k) { state.add(type, batch[k], first + (k * team.size)); });
    }
  }
  return merge_team(state, team);
}

__device__ __noinline__ inline void mark_doubt(const Doubts& doubts, int64_t number, Line line) {
  if (line.length() > doubts.long_length) {
    LongDoubt& slot = doubts.long_ones[atomicAdd(doubts.counts, 1)];
    slot.line = line;
    slot.steps_done = 0;
#pragma unroll 1
    for (unsigned k = 0; k < sizeof(Totals) / 8; ++k) reinterpret_cast<int64_t*>(&slot.totals)[k] = 0;
  } else {
    atomicOr(doubts.marks + (number / 32), 1U << (number % 32));
    doubts.counts[1] = 1;
  }
}

// One lane writes the results of line `number`.
template <class State>
__device__ __noinline__ void put_line(const LineJob& job, State state, int64_t number, Line line) {
  if (!state.put(job.outputs, line.start.result)) mark_doubt(job.doubts, number, line);
}

// For kernels that need it in several places, or seldom.
template <class State, class T>
__device__ __noinline__ State fold_apart(const Lines& lines, Line line, Team team) {
  return fold_line<State, T>(lines, line, team);
}

// Longer lines too often span more binades than a PlainSum holds.
inline constexpr int kPlainLength = 2048;

// The sum of `count` Words, each one float32 or four, that are `stride` apart.
template <int kLoads, class Word>
__device__ PlainSum sum_plainly(const Word* start, int64_t stride, int count, Team team) {
  const Word* from = start + (team.rank * stride);
  const int64_t apart = team.size * stride;
  PlainSum plain;
#pragma unroll 1
  for (int left = count - team.rank; left > 0; left -= kLoads * team.size) {
    Word words[kLoads];
#pragma unroll
    for (int k = 0; k < kLoads; ++k, from += apart) words[k] = k * team.size < left ? __ldg(from) : Word{};
#pragma unroll
    for (const Word& word : words) {
      if constexpr (std::is_same_v<Word, uint4>) {
        plain.add(word.x);
        plain.add(word.y);
        plain.add(word.z);
        plain.add(word.w);
      } else {
        plain.add(word);
      }
    }
  }
  return merge_team(plain, team);
}

// Calls `function.operator()<State, T>()` for the kernels that serve `job`.
template <class Function>
void visit_kernels(const LineJob& job, Function function) {
  const Pass pass = pass_for(job.outputs.query);
  visit_reader(job.lines, [&]<class T>() {
    if (pass == Pass::sum) return function.template operator()<SumState, T>();
    if (pass == Pass::everything) return function.template operator()<FullState, T>();
    function.template operator()<ExtremeState, T>();
  });
}

// Blocks that share a multiprocessor, which sets the registers that a thread may have.
template <class State>
inline constexpr int kLineBlocks = std::is_same_v<State, FullState> ? 2 : 4;

}  // namespace onefold::cuda
