// Sums a block's terms along rows. A row fills all the lanes, and several rows are then folded into one
// vector.
#include "cpu/simd/reduce/step_sums.hpp"

namespace onefold::cpu {
namespace {

constexpr int kSide = kLanes<double>;

// Lane k of `all` gets those lanes of rows[k % kCount] that are in its own run of kCount.
template <int kCount, class Lanes>
ONEFOLD_INLINE void fold(const Lanes* rows, Lanes& all) {
  if constexpr (kCount == 1) {
    all.copy(*rows);
  } else {
    constexpr int kApart = kCount / 2;
    Lanes first;
    Lanes second;
    fold<kApart>(rows, first);
    fold<kApart>(rows + kApart, second);
    Lanes upper;
    all.set([&](int k) {
      return shuffled<kSide>(first.of[k], second.of[k],
                             [](int lane) { return (lane & kApart) == 0 ? lane : lane - kApart + kSide; });
    });
    upper.set([&](int k) {
      return shuffled<kSide>(first.of[k], second.of[k],
                             [](int lane) { return (lane & kApart) == 0 ? lane + kApart : lane + kSide; });
    });
    all.merge(upper);
  }
}

template <class State>
__attribute__((flatten)) void add_rows(const LineJob& job, const Block& given, TileSums sums) {
  const Block block = given;
  const StepReader<State> reader(job, block);
  const SumSize size(block.runs * block.length, (block.runs * divide_up(block.length, kStep)) + 4);
  using Lanes = typename State::Lanes;
  Lanes rows[kSide];
  for (int first = 0; first < block.lines; first += kSide) {
    const int used = lesser(kSide, block.lines - first);
#pragma GCC unroll 1
    for (int row = 0; row < used; ++row) {
      State state;
      state.halves[0].clear();
      state.halves[1].clear();
      const int line = first + row;
      const bool is_segment = block.bounds != nullptr;
      const int length = is_segment ? block.bounds[line + 1] - block.bounds[line] : block.length;
      const int whole = length & -kStep;
      Offsets at =
          is_segment ? reader.along(block.start, block.bounds[line]) : block.start.moved(line, block.apart);
      for (int run = 0; run < block.runs; ++run, at = at.moved(1, block.run_stride)) {
        for (int k = 0; k < whole; k += kStep) {
          reader.template prefetch<3>(reader.along(at, k), block.ahead);
          reader.template add<true>(state, reader.along(at, k), kStep);
        }
        if (whole == length) continue;
        reader.template prefetch<3>(reader.along(at, whole), block.ahead);
        reader.template add<false>(state, reader.along(at, whole), length - whole);
      }
      state.join();
      rows[row].copy(state.halves[0]);
    }
#pragma GCC unroll 8
    for (int row = 1; row < kSide; ++row) {
      if (row >= used) rows[row].clear();
    }
    Lanes all;
    fold<kSide>(+rows, all);
    add_to_tile<State>(all, size, block.is_first, sums, first);
  }
}

}  // namespace

template <>
AddBlock row_kernel<kThisIsa>(const LineJob& job) {
  return kernel_for(job, []<class State>() { return &add_rows<State>; });
}

}  // namespace onefold::cpu
