// The direct look: a vector of columns against each row in turn, in the lanes that `vecdot` has. They bound
// their error by the products themselves.
#include "cpu/simd/matmul/rounded_ends.hpp"
#include "cpu/simd/reduce/step_sums.hpp"

namespace onefold::cpu {
namespace {

ONEFOLD_INLINE Real widened(Real doubles) { return doubles; }
ONEFOLD_INLINE Real widened(Vector<float, kWidth> floats) { return to_doubles(floats); }

template <class T>
class DirectLook {
  using Lanes = typename TermSums<T, Dot::Terms>::Lanes;

 public:
  ONEFOLD_INLINE explicit DirectLook(const Panel& panel)
      : panel_(panel),
        rows_(panel.rows),
        columns_(panel.columns),
        depth_(static_cast<int>(panel.depth)),
        row_stride_(panel.row_stride),
        results_(static_cast<T*>(panel.out.targets.of[kFormula])) {}

  // The rows up to `end` by `width` columns, from the entry `first` on.
  ONEFOLD_INLINE void run(Entry first, int64_t end, int width) const {
    const Offsets at = panel_.place(first);
    Real columns[kMostDirectDepth];
    read_columns(static_cast<const T*>(columns_.data) + at.second, width, columns);
    const T* row = static_cast<const T*>(rows_.data) + at.input;
    T* to = results_ + at.result;
    const auto take = [&]<int kRows>() {
      for (; first.row + kRows <= end;
           first.row += kRows, row += kRows * rows_.stride, to += kRows * row_stride_)
        multiply<kRows>(first, row, columns, width, to);
    };
    // Several rows hide the latency of each other's additions.
    take.template operator()<sizeof(T) == 4 ? 4 : 2>();
    take.template operator()<1>();
  }

 private:
  // The lanes from `width` on hold anything.
  ONEFOLD_INLINE void read_columns(const T* from, int width, Real* to) const {
    if (columns_.stride == 1) {
      for (int k = 0; k < depth_; ++k, from += columns_.step) {
        const Vector<T> few = load_first<T>(from, width);
        to[k] = widened(load<Vector<T, kWidth>>(&few));
      }
      return;
    }
    for (int k = 0; k < depth_; ++k, from += columns_.step) {
      to[k] = [&]<int... kLane>(std::integer_sequence<int, kLane...> /*each*/) {
        return widened(Vector<T, kWidth>{from[lesser(kLane, width - 1) * columns_.stride]...});
      }(std::make_integer_sequence<int, kWidth>{});
    }
  }

  template <int kRows>
  ONEFOLD_INLINE void multiply(const Entry& first, const T* row, const Real* columns, int width,
                               T* to) const {
    Lanes sums[kRows];
    for (Lanes& sum : sums) sum.clear();
#pragma GCC unroll 1
    for (int k = 0; k < depth_; ++k, row += rows_.step) {
#pragma GCC unroll 4
      for (int n = 0; n < kRows; ++n)
        sums[n].add_product(widened(row[n * rows_.stride] - Vector<T, kWidth>{}), columns[k]);
    }
#pragma GCC unroll 4
    for (int n = 0; n < kRows; ++n) {
      const Estimated<Real> sum = sums[n].estimate(0, SumSize(depth_, depth_));
      // A plain sum has no low part, and its bound has room for the roundings of the ends.
      constexpr bool kPlain = sizeof(T) == 4;
      const Real margin = kPlain ? 2 * sum.lost : margin_of(sum);
      const RoundedEnds<T> ends(sum.high - (kPlain ? margin : margin - sum.low),
                                sum.high + (kPlain ? margin : margin + sum.low));
      put(ends.above, width, to + (n * row_stride_));
      const uint32_t doubts =
          (ends.differing() | ~lane_bits(kPlain ? margin < kSafeGreatest : is_in_range(sum))) &
          ((1U << width) - 1);
      if (doubts != 0) [[unlikely]]
        panel_.flags[panel_.word_of({first.batch, first.row + n, first.column})] |=
            doubts << (first.column % Panel::kStrip);
    }
  }

  ONEFOLD_INLINE static void put(Vector<T, kWidth> values, int width, T* to) {
    if (width == kWidth) return store(to, values);
#pragma GCC unroll 8
    for (int lane = 0; lane < kWidth - 1; ++lane) {
      to[lane] = values[lane];
      if (lane + 1 == width) break;
    }
  }

  const Panel& panel_;
  Side rows_;
  Side columns_;
  int depth_;
  int64_t row_stride_;
  T* results_;
};

template <class T>
__attribute__((flatten)) void look_at_batches(const Panel& panel, const EntryBlock block, int64_t batches) {
  constexpr int kBand = 64;  // rows that stay in the cache for all the columns
  const DirectLook<T> look(panel);
  for (int64_t batch = block.batch; batch < block.batch + batches; ++batch) {
    for (int64_t row = block.rows.first; row < block.rows.end; row += kBand) {
      for (int64_t column = block.columns.first; column < block.columns.end; column += kWidth) {
        look.run({batch, row, column}, lesser(row + kBand, block.rows.end),
                 static_cast<int>(lesser<int64_t>(kWidth, block.columns.end - column)));
      }
    }
  }
}

}  // namespace

template <>
void look_directly<kThisIsa>(const Panel& panel, const EntryBlock& block, int64_t batches) {
  (panel.rows.type == DType::float32 ? look_at_batches<float> : look_at_batches<double>)(panel, block,
                                                                                         batches);
}

}  // namespace onefold::cpu
