// The plain and the split look at a block. A chain of its lines is packed as doubles, and multiplied by
// register tiles: a few rows, which stay in the L1 cache, against all columns in turn.
#include "base/stop.hpp"
#include "cpu/simd/matmul/packed_lines.hpp"
#include "cpu/simd/matmul/rounded_ends.hpp"
#include "cpu/simd/multiply_add.hpp"
#include "cpu/simd/tile_step.hpp"

namespace onefold::cpu {
namespace {

struct ChainTile {
  Real of[kRows * kVectors];

  ONEFOLD_INLINE explicit ChainTile(double start) {
#pragma GCC unroll 24
    for (Real& sum : of) sum = all(start);
  }

  ONEFOLD_INLINE void add(const double* rows, const double* columns, int steps) {
#pragma GCC unroll 2
    for (const double* end = rows + (steps * kRows); rows != end; rows += kRows, columns += kColumns) {
      step_tile<kRows, kVectors>([&](int row) { return rows[row]; }, columns,
                                 [&](int n, Real a, Real b) { of[n] = multiply_add(a, b, of[n]); });
    }
  }
};

__attribute__((noinline)) void settle(const BlockLook& look, const Entry& entry, const Partial& found) {
  look.settle(entry, found);
}

__attribute__((noinline)) Quotient<Real> finish_centred_run(const Panel& panel, const Entry& first,
                                                            const Estimated<Real>& products) {
  return finish_centred(panel.finish, products,
                        in_lanes(panel.spreads + panel.line_number(false, 0, first.row), 0),
                        in_lanes(panel.spreads + panel.line_number(true, 0, first.column), 1));
}

template <Look kLook>
class BlockTiles {
  static constexpr bool kSplit = kLook == Look::split;
  static constexpr int kPlanes = kSplit ? 2 : 1;
  static constexpr int kTile = kRows * kColumns;
  static constexpr uint32_t kAllLanes = (1U << kWidth) - 1;

 public:
  BlockTiles(const BlockLook& look, const EntryBlock& block, double* room)
      : look_(look),
        panel_(look.panel),
        block_(block),
        rows_(panel_, block.batch, block.rows, room),
        columns_(panel_, block.batch, block.columns, rows_.end()),
        totals_(columns_.end()) {}

  void run(Interval steps, Partial* partials) {
    const double marks = look_.chains.marks_of(steps.size());
    for (int64_t first = steps.first; first < steps.end; first += kChain) {
      poll_stop();
      const auto count = static_cast<int>(lesser<int64_t>(steps.end - first, kChain));
      const auto next = static_cast<int>(lesser<int64_t>(steps.end - first - kChain, kChain));
      rows_.pack(first, count);
      columns_.pack(first, count);
      for (int i = 0; i < rows_.tiles(); ++i) {
        const int64_t below = panel_.is_triangle ? block_.rows.first + (i * kRows) - block_.columns.first : 0;
        const auto first_tile = static_cast<int>(greater<int64_t>(below, 0) / kColumns);
        for (int j = first_tile; j < columns_.tiles(); ++j) {
          if (next > 0) {
            const int part = (i * columns_.tiles()) + j;
            rows_.prefetch(first + kChain, next, part, rows_.tiles() * columns_.tiles());
            columns_.prefetch(first + kChain, next, part, rows_.tiles() * columns_.tiles());
          }
          add_chain(i, j, count, first == steps.first);
        }
        if (first + count == steps.end) finish_band(i, first_tile, marks, partials);
      }
    }
  }

 private:
  // A tile's totals, and then its high parts, are in C order.
  double* totals_of(int i, int j) const { return totals_ + (((i * columns_.tiles()) + j) * kTile * kPlanes); }

  __attribute__((noinline)) void add_chain(int i, int j, int steps, bool is_first) const {
    double* totals = totals_of(i, j);
    prefetch_ahead<kTile * 8 * kPlanes>(totals, 0);
    alignas(64) double exact[2][kTile];
    for (int s = 0; kSplit && s < 2; ++s) {
      ChainTile tile(0);
      tile.add(rows_.slice(i, s), columns_.slice(j, 0), steps);
#pragma GCC unroll 24
      for (int n = 0; n < kRows * kVectors; ++n) store(exact[s] + (n * kWidth), tile.of[n]);
    }
    ChainTile tile(kMark);
    for (int s = 0; s < kPlanes; ++s)
      tile.add(rows_.slice(i, kSplit ? 2 + s : 0), columns_.slice(j, s), steps);
#pragma GCC unroll 24
    for (int n = 0; n < kRows * kVectors; ++n) {
      const int at = n * kWidth;
      Real chain = tile.of[n];
      if constexpr (kSplit) {
        Real high = is_first ? Real{} : load<Real>(totals + kTile + at);
        chain = fold_exact_chains(high, load<Real>(exact[0] + at), load<Real>(exact[1] + at), chain);
        store(totals + kTile + at, high);
      }
      store(totals + at, is_first ? chain : load<Real>(totals + at) + chain);
    }
  }

  // Neighbouring entries of a row, from the block's corner.
  struct Run {
    int row;
    int column;
    const double* totals;
  };

  void finish_band(int i, int first_tile, double marks, Partial* partials) const {
    if (partials != nullptr || panel_.out.query.integer_sum)
      return for_each_run(i, first_tile, marks, partials, [](const Run& /*run*/) { return kAllLanes; });
    panel_.out.query.rounded_type == DType::float32 ? finish_floats<float>(i, first_tile, marks)
                                                    : finish_floats<double>(i, first_tile, marks);
  }

  // `attempt(run)` writes a whole run, and returns a bit for each lane that it leaves to settle().
  template <class Attempt>
  ONEFOLD_INLINE void for_each_run(int i, int first_tile, double marks, Partial* partials,
                                   Attempt attempt) const {
    const int width = block_.columns.size();
    for (int row = i * kRows; row < lesser((i + 1) * kRows, block_.rows.size()); ++row) {
      const double* totals = totals_of(i, first_tile) + (row % kRows * kColumns);
      for (int first = first_tile * kColumns; first < width; first += kColumns, totals += kPlanes * kTile) {
        for (int column = first; column < lesser(first + kColumns, width); column += kWidth) {
          const Run run{row, column, totals + (column - first)};
          const uint32_t left = column + kWidth <= width ? attempt(run) : (1U << (width - column)) - 1;
          if (left != 0) finish_lanes(run, left, marks, partials);
        }
      }
    }
  }

  __attribute__((noinline)) void finish_lanes(Run run, uint32_t lanes, double marks,
                                              Partial* partials) const {
    each_bit(lanes, [&](int lane) {
      const Partial found = Chains::partial(kSplit ? run.totals[kTile + lane] : 0, run.totals[lane], marks);
      if (partials == nullptr) return settle(look_, entry_of(run, lane), found);
      partials[(run.row * block_.columns.size()) + run.column + lane] = found;
    });
  }

  Entry entry_of(const Run& run, int lane = 0) const {
    return {block_.batch, block_.rows.first + run.row, block_.columns.first + run.column + lane};
  }

  // As Panel::settle(), a vector at a time, for the entries whose rounding the bound decides.
  template <class T>
  void finish_floats(int i, int first_tile, double marks) const {
    const Chains chains = look_.chains;
    const int64_t row_stride = panel_.row_stride;
    const int64_t column_stride = panel_.column_stride;
    T* const results = static_cast<T*>(panel_.out.targets.of[kFormula]);
    T* const corner = results + panel_.place(entry_of({})).result;
    const LineBounds* rows = panel_.bounds + panel_.line_number(false, block_.batch, block_.rows.first);
    const auto put = [](T* to, int64_t stride, Vector<T, kWidth> values) {
      if (stride == 1) return store(to, values);
      for (int n = 0; n < kWidth; ++n) to[n * stride] = values[n];
    };
    const auto to_of = [=](const Run& run) {
      return corner + (run.row * row_stride) + (run.column * column_stride);
    };
    if (panel_.rounds_totals(kLook)) {
      return for_each_run(i, first_tile, marks, nullptr, [&](const Run& run) {
        const Real total = load<Real>(run.totals);
        const Real margin =
            chains.plain_margin(rows[run.row].norm * columns_.norms(run.column),
                                rows[run.row].grain * columns_.grains(run.column), total == marks);
        const RoundedEnds<T> ends(total - margin, total + margin);
        put(to_of(run), column_stride, ends.above);
        return ends.differing() | lane_bits(~(margin < kSafeGreatest));
      });
    }
    for_each_run(i, first_tile, marks, nullptr, [&](const Run& run) {
      const Entry first = entry_of(run);
      const Real norms = columns_.norms(run.column);
      const Real size = kSplit
                            ? chains.split_size(rows[run.row], norms, columns_.tops(run.column), panel_.depth)
                            : rows[run.row].norm * norms;
      Estimated<Real> value = normalized(Estimated<Real>{kSplit ? load<Real>(run.totals + kTile) : Real{},
                                                         load<Real>(run.totals), chains.loss(size)});
      uint32_t left = 0;
      if (panel_.is_centred()) {
        const Quotient<Real> quotient = finish_centred_run(panel_, first, value);
        value = quotient.value;
        left = lane_bits(quotient.undefined);
      }
      const Real margin = margin_of(value);
      const RoundedEnds<T> ends(rounding_alike(dtype_of<T>, value.high, value.low - margin),
                                rounding_alike(dtype_of<T>, value.high, value.low + margin));
      left |= ends.differing() | lane_bits(~is_in_range(value));
      // A doubt must not overwrite what the first look has settled, nor what lies across the diagonal.
      if ((look_.is_second && left != 0) || !panel_.has(first)) return kAllLanes;
      put(to_of(run), column_stride, ends.above);
      if (panel_.is_centred()) put(results + panel_.mirror_image(first), row_stride, ends.above);
      if (look_.is_second)
        panel_.flags[panel_.word_of(first)] &= ~(kAllLanes << (first.column % Panel::kStrip));
      return left;
    });
  }

  const BlockLook& look_;
  const Panel& panel_;
  EntryBlock block_;
  PackedLines<kLook, false> rows_;
  PackedLines<kLook, true> columns_;
  double* totals_;
};

}  // namespace

template <>
void look_at_block<kThisIsa>(const BlockLook& look, const EntryBlock& block, Interval steps, double* room,
                             Partial* partials) {
  if (look.chains.look == Look::split) return BlockTiles<Look::split>(look, block, room).run(steps, partials);
  BlockTiles<Look::plain>(look, block, room).run(steps, partials);
}

}  // namespace onefold::cpu
