// Sums a block's terms down columns, with a lane for each.
#include "cpu/simd/reduce/step_sums.hpp"

namespace onefold::cpu {
namespace {

template <class State>
__attribute__((flatten)) void add_columns(const LineJob& job, const Block& given, TileSums sums) {
  const Block block = given;
  const StepReader<State> reader(job, block);
  const SumSize size(block.runs, block.runs);
  State states[TileSums::kMostLines / kStep];
  for (int top = 0; top < block.runs; top += block.band) {
    const int rows = lesser(block.band, block.runs - top);
    const bool is_last = top + rows == block.runs;
    const Offsets ahead = is_last ? block.beyond : block.ahead;
    for (int column = 0; column < block.lines; column += kStep) {
      State state;
      State& kept = states[column / kStep];
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half)
        top == 0 ? state.halves[half].clear() : state.halves[half].copy(kept.halves[half]);
      Offsets at = reader.along(block.start.moved(top, block.run_stride), column);
      const auto add_band = [&]<bool kWhole>() {
#pragma GCC unroll 1
        for (int row = 0; row < rows; ++row, at = at.moved(1, block.run_stride)) {
          reader.template prefetch<2>(at, ahead);
          reader.template add<kWhole>(state, at, block.lines - column);
        }
      };
      column + kStep <= block.lines ? add_band.template operator()<true>()
                                    : add_band.template operator()<false>();
      if (is_last) state.part();
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        is_last ? add_to_tile<State>(state.halves[half], size, block.is_first, sums,
                                     column + (half * kLanes<double>))
                : kept.halves[half].copy(state.halves[half]);
      }
    }
  }
}

}  // namespace

template <>
AddBlock column_kernel<kThisIsa>(const LineJob& job) {
  if (is_float(job.lines.type)) return kernel_for(job, []<class State>() { return &add_columns<State>; });
  const unsigned wanted = job.outputs.query.wanted;
  if (has_gaps(job) || (wanted != 1U << kSum && wanted != 1U << kMean)) return nullptr;
  return visit(job.lines.type, []<class T>() -> AddBlock {
    if constexpr (!Floating<T>) return &add_columns<WholeSums<T>>;
    return nullptr;
  });
}

}  // namespace onefold::cpu
