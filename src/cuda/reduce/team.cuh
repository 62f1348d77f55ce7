// A team is the lanes of a warp that share one line. Every lane of the warp calls these functions; one with
// nothing to do has an empty line. A team's result is in its lane of rank 0.
#pragma once

#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/line_job.hpp"
#include "reduce/line_state.hpp"
#include "reduce/term_state.hpp"

namespace onefold::cuda {

struct Team {
  int size = 1;
  int rank = 0;

  __device__ static Team warp() { return {kWarp, lane_id()}; }
};

template <class State>
__device__ State merge_team(State state, Team team) {
#pragma unroll 1
  for (int step = 1; step < team.size; step *= 2) {
    const State other = from_lane_above(state, step);
    if (team.rank + step < team.size) state.merge(other);
  }
  return state;
}

template <class State, class T>
inline constexpr bool kIsFloatSum = std::is_same_v<State, SumState> && kReadsFloat32<T>;

// Fewer elements at once where each needs more registers.
template <class State, class T>
inline constexpr int kStateBatch = kIsFloatSum<State, T> ? kBatch<T> : lesser(kBatch<T>, 8);

// Adds a batch with no test of each element. False, having added nothing, where they need one.
template <int kCount, class T>
__device__ bool add_at_once(Estimate& sum, DType type, const Batch<T, kCount>& batch) {
  if constexpr (kReadsFloat32<T>) {
    PlainSum plain;
#pragma unroll
    for (int k = 0; k < kCount; ++k) plain.add(batch[k]);
    if (plain.is_exact(kCount)) sum.add(plain.sum);
    return plain.is_exact(kCount);
  } else if constexpr (std::is_same_v<T, double>) {
    Estimate tried = sum;
#pragma unroll
    for (int k = 0; k < kCount; ++k) tried.add(bit_cast<double>(batch[k]));
    if (is_finite(tried.lost)) sum = tried;
    return is_finite(tried.lost);
  } else {
    Halves total{0};
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const Halves value = value_of(type, batch[k]);
      total = {total.high + value.high, total.low + value.low};
    }
    sum.add(total.high);
    sum.add(total.low);
    return true;
  }
}

template <class Terms, class T, int kCount>
__device__ void add_terms(TermState<Terms>& state, const LineJob& job, const Batch<T, kCount>& batch,
                          const Line& line, int64_t first, int step) {
  const Lines& lines = job.lines;
  const DType type = read_type<T>(lines);
  const bool skip_nan = job.outputs.query.skip_nan;
  if constexpr (Terms::kOperands == 2) {
    const Batch<T, kCount, Role::second> seconds(lines, line, first, step);
    const DType second_type = std::is_void_v<T> ? lines.second_type : type;
    batch.for_each([&](int k) {
      state.add(as_double(type, batch[k]), as_double(second_type, seconds[k]), true, skip_nan);
    });
  } else {
    batch.for_each([&](int k) { state.add(as_double(type, batch[k]), 0, true, skip_nan); });
  }
}

// The state of this thread's share of the line.
template <class State, class T>
__device__ __forceinline__ State reduce_share(const LineJob& job, Line line, Team team) {
  constexpr int kCount = kStateBatch<State, T>;
  const Lines& lines = job.lines;
  const int span = team.size * kCount;
  const DType type = read_type<T>(lines);
  State state;
#pragma unroll 1
  for (int64_t first = line.first + team.rank; first < line.end; first += span) {
    const Batch<T, kCount> batch(lines, line, first, team.size);
    if constexpr (std::is_same_v<State, SumState> && !std::is_void_v<T>) {
      if (add_at_once<kCount>(state.values, type, batch)) {
        state.tally.count +=
            batch.is_full() ? kCount : divide_up(static_cast<int>(line.end - first), team.size);
        continue;
      }
      // Read again from the cache: unrolled, this path made the fast one spill its registers.
      const auto* from =
          static_cast<const StoredFor<T>*>(lines.data) + line.start.input + (first * lines.stride());
#pragma unroll 2
      for (int k = 0; k < kCount && batch.has(k); ++k, from += team.size * lines.stride())
        state.add(type, widened<T>(lines.type, __ldg(from)), 0);
    } else if constexpr (kIsTermState<State>) {
      add_terms(state, job, batch, line, first, team.size);
    } else {
      batch.for_each([&](int k) { state.add(type, batch[k], first + (k * team.size)); });
    }
  }
  return state;
}

__device__ inline void mark_doubt(const Doubts& doubts, int64_t number, Line line) {
  if (line.length() > doubts.long_length) {
    const unsigned slot = atomicAdd(doubts.counts, 1);
    doubts.long_ones[slot] = {line, 0};
#pragma unroll 1
    for (int k = 0; k < doubts.state_words; ++k) doubts.long_state(slot)[k] = 0;
  } else {
    atomicOr(doubts.marks + (number / 32), 1U << (number % 32));
    doubts.counts[1] = 1;
  }
}

// One lane writes the results of line `number`.
template <class State>
__device__ __noinline__ void put_line(const LineJob& job, State state, int64_t number, Line line) {
  if (!put_if_certain(state, job.lines, line, job.outputs)) mark_doubt(job.doubts, number, line);
}

// For kernels that need it in several places, or seldom.
template <class State, class T>
__device__ __noinline__ State reduce_out_of_line(const LineJob& job, Line line, Team team) {
  return merge_team(reduce_share<State, T>(job, line, team), team);
}

// Calls `function.operator()<State, T>()` for a job that needs more than a SumState.
template <class Function>
void visit_other_states(const LineJob& job, Function function) {
  const Pass pass = job.outputs.query.pass();
  visit_reader(job.lines, [&]<class T>() {
    if (pass == Pass::everything) return function.template operator()<FullState, T>();
    function.template operator()<ExtremeState, T>();
  });
}

// Blocks that share a multiprocessor, which sets the registers that a thread may have.
template <class State>
inline constexpr int kLineBlocks = std::is_same_v<State, FullState> || kIsTermState<State> ? 2 : 4;

}  // namespace onefold::cuda
