// A chain of lines as doubles, in the order in which the register tiles read them.
#pragma once

#include "cpu/simd/matmul/runs.hpp"

namespace onefold::cpu {
namespace {

// A register tile has kRows rows of kVectors vectors.
constexpr int kRows = kThisIsa == Isa::avx512 ? 8 : 4;
constexpr int kVectors = 3;
constexpr int kColumns = kVectors * kWidth;
constexpr int kChain = EntryBlock::kChain;
static_assert(kChain <= kSplitChain && EntryBlock::kUnit % kColumns == 0 &&
              EntryBlock::kUnit % Panel::kStrip == 0);

// By perfect shuffles.
ONEFOLD_INLINE void transpose(Real (&square)[kWidth]) {
#pragma GCC unroll 3
  for (int round = 1; round < kWidth; round *= 2) {
    Real next[kWidth];
#pragma GCC unroll 4
    for (int n = 0; n < kWidth / 2; ++n) {
      const Real a = square[n];
      const Real b = square[n + (kWidth / 2)];
      next[2 * n] = shuffled<kWidth>(a, b, [](int lane) { return (lane % 2 * kWidth) + (lane / 2); });
      next[(2 * n) + 1] =
          shuffled<kWidth>(a, b, [](int lane) { return (lane % 2 * kWidth) + ((kWidth + lane) / 2); });
    }
#pragma GCC unroll 8
    for (int n = 0; n < kWidth; ++n) square[n] = next[n];
  }
}

// A chain of a block's rows or columns, as [tile][slice][step][line]. Lines past the last hold anything.
template <Look kLook, bool kOfColumns>
class PackedLines {
 public:
  static constexpr int kLines = kOfColumns ? kColumns : kRows;
  static constexpr int kSlices = kLook == Look::plain ? 1 : Slices<Real, kOfColumns>::kCount;

  PackedLines(const Panel& panel, int64_t batch, Interval lines, double* room)
      : panel_(panel),
        side_(panel.side(kOfColumns)),
        count_(lines.size()),
        offset_(panel.line_offset(kOfColumns, batch, lines.first)),
        packed_(room) {
    const int64_t number = panel.line_number(kOfColumns, batch, lines.first);
    for (int line = 0; line < tiles() * kLines; ++line) {
      centres_[line] = line < count_ && panel.is_centred() ? panel.centres[number + line] : 0;
      const LineBounds bounds = line < count_ ? panel.bounds[number + line] : LineBounds{};
      norms_[line] = bounds.norm;
      tops_[line] = bounds.top;
      grains_[line] = bounds.grain;
    }
  }

  int tiles() const { return divide_up(count_, kLines); }
  double* end() const { return slice(tiles(), 0); }
  double* slice(int tile, int number) const {
    return packed_ + (((tile * kSlices) + number) * kChain * kLines);
  }

  // Of neighbouring lines.
  ONEFOLD_INLINE Real norms(int line) const { return load<Real>(norms_ + line); }
  ONEFOLD_INLINE Real tops(int line) const { return load<Real>(tops_ + line); }
  ONEFOLD_INLINE Real grains(int line) const { return load<Real>(grains_ + line); }

  void pack(int64_t first, int steps) {
    if (kOfColumns) weights_.read(panel_, first, steps);
    const int64_t offset = offset_ + (first * side_.step);
    if (panel_.is_centred()) return pack<true>(offset, steps);
    pack<false>(offset, steps);
  }

  // Asks for one of so many parts of the chain that will be packed next.
  ONEFOLD_INLINE void prefetch(int64_t first, int steps, int part, int parts) const {
    const bool along = side_.lies_along_lines;
    const int runs = along ? count_ : steps;
    for (int run = runs * part / parts; run < runs * (part + 1) / parts; ++run) {
      prefetch_run<2>(side_, offset_ + (first * side_.step) + (run * (along ? side_.stride : side_.step)),
                      along ? side_.step : side_.stride, along ? steps : count_);
    }
  }

 private:
  static constexpr int kMostLines = 1024 + EntryBlock::kUnit;

  template <bool kCentred>
  void pack(int64_t offset, int steps) {
    const int padded = tiles() * kLines;
    if (!side_.lies_along_lines) {
      alignas(64) double run[1][kMostLines];
      for (int k = 0; k < steps; ++k) {
        prefetch_run(side_, offset + ((k + 4) * side_.step), side_.stride, count_);
        with_runs(side_, {offset + (k * side_.step), side_.stride, count_}, run, 0,
                  [&](const auto* from, int64_t /*apart*/) {
                    for (int line = 0; line < padded; line += kWidth)
                      put<kCentred>(line, k, line < count_ ? load_doubles(from + line) : Real{});
                  });
      }
      return;
    }
    alignas(64) double runs[kWidth][kChain];
    for (int line = 0; line < padded; line += kWidth) {
      const int first = lesser(line, count_ - 1);
      const Runs some{offset + (first * side_.stride), side_.step, steps, lesser(count_ - first, kWidth),
                      side_.stride};
      for (int n = 0; n < kWidth; ++n)
        prefetch_run(side_, some.offset + ((kWidth + n) * side_.stride), side_.step, steps);
      with_runs(side_, some, runs, 0, [&](const auto* from, int64_t apart) {
        for (int k = 0; k < steps; k += kWidth) {
          Real square[kWidth];
#pragma GCC unroll 8
          for (int n = 0; n < kWidth; ++n)
            square[n] = load_doubles(from + (lesser(n, some.runs - 1) * apart) + k);
          transpose(square);
#pragma GCC unroll 8
          for (int n = 0; n < kWidth; ++n) put<kCentred>(line, k + n, square[n]);
        }
      });
    }
  }

  template <bool kCentred>
  ONEFOLD_INLINE void put(int line, int k, Real values) const {
    Estimated<Real> element{values};
    if constexpr (kCentred) {
      element = centred(values, load<Real>(centres_ + line));
      if (kOfColumns && panel_.is_weighted()) element = weigh(element, k);
    }
    double* to = slice(line / kLines, 0) + (k * kLines) + (line % kLines);
    if constexpr (kLook == Look::plain) {
      store(to, element.high);
    } else {
      const Slices<Real, kOfColumns> slices(element.high, element.low, load<Real>(tops_ + line));
      for (int s = 0; s < kSlices; ++s) store(to + (s * kChain * kLines), slices.of[s]);
    }
  }

  __attribute__((noinline)) Estimated<Real> weigh(Estimated<Real> element, int k) const {
    return weighed(element, all(weights_.frequencies[k]), all(weights_.reliabilities[k]));
  }

  const Panel& panel_;
  const Side& side_;
  int count_;
  int64_t offset_;
  double* packed_;
  double centres_[kMostLines];
  double norms_[kMostLines];
  double tops_[kMostLines];
  double grains_[kMostLines];
  WeightRuns<kChain> weights_;
};

}  // namespace
}  // namespace onefold::cpu
