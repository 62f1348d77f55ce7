#include "cpu/states/planes.hpp"

#include "cpu/simd/lanes.hpp"
#include "onefold/exact/magnitudes.hpp"

namespace onefold::cpu {
namespace {

using L = SimdLanes<double>;
using Doubles = Vector<double>;
using Integers = Vector<int64_t>;  // also masks, which are 0 or -1
using Words = Vector<uint32_t>;

constexpr int kStep = kLanes<double>;

// The last bit of a fourth power is then at least 2^-1008.
ONEFOLD_INLINE Integers is_ordinary(Doubles x) {
  const Doubles size = L::abs(x);
  return (size <= 0x1p200) & ((size >= 0x1p-200) | (size == 0));
}

ONEFOLD_INLINE Integers is_nan_lane(Doubles x) { return x != x; }  // NOLINT(misc-redundant-expression)

ONEFOLD_INLINE Doubles only(Integers mask, Doubles x) {
  return bit_cast<Doubles>(bit_cast<Integers>(x) & mask);
}

struct FloatColumns {
  alignas(64) uint32_t largest[TermTile::kCells];
  alignas(64) uint32_t smallest[TermTile::kCells];
  alignas(64) int32_t nans[TermTile::kCells];
};

template <bool kFirst>
ONEFOLD_INLINE void add_band(const float* const* starts, int rows, int columns, FloatColumns& seen,
                             double* sums) {
  for (int column = 0; column < columns; column += kLanes<float>) {
    Magnitudes<Words> range;
    Vector<int32_t> nans = {};
    Doubles halves[2] = {};
    if constexpr (!kFirst) {
      range = {load<Words>(seen.largest + column), load<Words>(seen.smallest + column)};
      nans = load<Vector<int32_t>>(seen.nans + column);
      for (int k = 0; k < 2; ++k) halves[k] = load_doubles(sums + column + (k * kStep));
    }
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) {
      prefetch_ahead<1>(starts[row + FloatRows::kBand], column * int{sizeof(float)});
      const auto given = load<Vector<float>>(starts[row] + column);
      const Vector<int32_t> missing = given != given;  // NOLINT(misc-redundant-expression)
      const Vector<int32_t> bits = bit_cast<Vector<int32_t>>(given) & ~missing;
      nans -= missing;
      range.include_bits(bit_cast<Words>(bits));
      for (int k = 0; k < 2; ++k) halves[k] += to_doubles(half_of<float>(bit_cast<Vector<float>>(bits), k));
    }
    store(seen.largest + column, range.largest);
    store(seen.smallest + column, range.smallest);
    store(seen.nans + column, nans);
    for (int k = 0; k < 2; ++k) store(sums + column + (k * kStep), halves[k]);
  }
}

}  // namespace

template <>
int screen<kThisIsa>(TermTile& tile, Patch patch, Screening rules, int64_t* counts, int64_t* nans,
                     int16_t* odd) {
  const int64_t counts_nans = rules.nans == Screening::Nans::counted ? -1 : 0;
  const int64_t takes_nans = rules.nans != Screening::Nans::odd ? -1 : 0;
  const double least_y = rules.negative_y_is_odd ? 0 : -0x1p200;
  int odd_count = 0;
  for (int column = 0; column < patch.width; column += kStep) {
    auto count = load<Integers>(counts + column);
    auto nan_count = load<Integers>(nans + column);
    for (int cell = column; cell < patch.cells(); cell += patch.width) {
      const Integers present = load_doubles(tile.present + cell) != 0;
      const Doubles x = load_doubles(tile.x + cell);
      Integers ordinary = present & is_ordinary(x);
      Integers nan = is_nan_lane(x);
      if (rules.has_y) {
        const Doubles y = load_doubles(tile.y + cell);
        ordinary &= is_ordinary(y) & (y >= least_y);
        nan |= is_nan_lane(y);
        store(tile.y + cell, only(ordinary, y));
      }
      const Integers counted = nan & present & counts_nans;
      store(tile.x + cell, only(ordinary, x));
      store(tile.present + cell, bit_cast<Integers>(only(ordinary, L::all(1))) | counted);
      count -= ordinary | counted;
      nan_count -= counted;
      each_bit(lane_bits(present & ~ordinary & ~(nan & takes_nans)),
               [&](int lane) { odd[odd_count++] = static_cast<int16_t>(cell + lane); });
    }
    store(counts + column, count);
    store(nans + column, nan_count);
  }
  return odd_count;
}

template <>
void search<kThisIsa>(const TermTile& tile, Patch patch, const int64_t* steps, int64_t* const* bests) {
  for (int column = 0; column < patch.width; column += kStep) {
    Integers words[2 * kSearchCount];
    for (int k = 0; k < 2 * kSearchCount; ++k) words[k] = load<Integers>(bests[k] + column);
    // No finite double has the least score.
    for (const int k : {2 * kLeast, 2 * kGreatest}) words[k] = words[k + 1] == 0 ? INT64_MIN : words[k];
    for (int row = 0, cell = column; row < patch.rows; ++row, cell += patch.width) {
      const Doubles present = load_doubles(tile.present + cell);
      const Integers key = flip_negative<int64_t>(load<Integers>(tile.x + cell));
      const Integers place = Integers{} + (steps[row] + 1);
      const auto offer = [&](int k, Integers score) {
        const Integers wins = (present == 1) & (score > words[k]);
        words[k] = wins ? score : words[k];
        words[k + 1] = wins ? place : words[k + 1];
      };
      offer(2 * kLeast, ~key);
      offer(2 * kGreatest, key);
      Integers& first_nan = words[(2 * kFirstNan) + 1];
      first_nan |= is_nan_lane(present) & (first_nan == 0) & place;
    }
    for (int k = 0; k < 2 * kSearchCount; ++k) store(bests[k] + column, words[k]);
  }
}

template <>
double largest_magnitude<kThisIsa>(const double* values, int cells) {
  Doubles largest[4] = {};
  int cell = 0;
  for (; cell + (4 * kStep) <= cells; cell += 4 * kStep) {
    for (int k = 0; k < 4; ++k)
      largest[k] = lane_max(largest[k], L::abs(load_doubles(values + cell + (k * kStep))));
  }
  for (; cell < cells; cell += kStep) largest[0] = lane_max(largest[0], L::abs(load_doubles(values + cell)));
  return greatest_lane<double>(lane_max(lane_max(largest[0], largest[1]), lane_max(largest[2], largest[3])));
}

template <>
void multiply<kThisIsa>(const double* a, const double* b, int cells, double* high, double* low) {
  for (int cell = 0; cell < cells; cell += kStep) {
    const Doubles first = load_doubles(a + cell);
    const Doubles second = load_doubles(b + cell);
    const Doubles product = first * second;
    store(high + cell, product);
    store(low + cell, L::fma(first, second, -product));
  }
}

template <>
bool take_digit<kThisIsa>(const double* values, Patch patch, double unit, int64_t* plane, double* rest) {
  // A sum with this has `unit` as its last place, so its bits count the units.
  const double anchor = unit * 0x1.8p52;
  Vector<uint64_t> remains = {};
  for (int column = 0; column < patch.width; column += kStep) {
    auto sum = load<Vector<uint64_t>>(plane + column) - (bit_cast<uint64_t>(anchor) * patch.rows);
#pragma GCC unroll 4
    for (int row = 0; row < patch.rows; ++row) {
      const int cell = (row * patch.width) + column;
      const Doubles value = load_doubles(values + cell);
      const Doubles anchored = value + anchor;
      const Doubles left = value - (anchored - anchor);
      sum += bit_cast<Vector<uint64_t>>(anchored);
      remains |= bit_cast<Vector<uint64_t>>(left);
      store(rest + cell, left);
    }
    store(plane + column, sum);
  }
  return any_lane((remains << 1) != 0);
}

template <>
int sum_floats<kThisIsa>(const FloatRows& block, double* sums, int64_t* counts, int64_t* nans, int16_t* odd) {
  constexpr int kBand = FloatRows::kBand;
  const int rows = block.rows;
  const int columns = block.columns;
  FloatColumns seen;
  int row = rows % kBand;
  add_band<true>(block.starts, row, columns, seen, sums);
  for (; row < rows; row += kBand) add_band<false>(block.starts + row, kBand, columns, seen, sums);
  int odd_count = 0;
  for (int column = 0; column < columns; column += kLanes<float>) {
    const Magnitudes<Words> range{load<Words>(seen.largest + column), load<Words>(seen.smallest + column)};
    each_bit(lane_bits(~range.is_exact(FloatRows::kLogMost) | (range.largest >= 0xff000000)), [&](int lane) {
      odd[odd_count++] = static_cast<int16_t>(column + lane);
      sums[column + lane] = 0;
      seen.nans[column + lane] = 0;
      counts[column + lane] -= rows;
    });
  }
  for (int column = 0; column < columns; ++column) counts[column] += rows;
  for (int column = 0; column < columns; ++column) nans[column] += seen.nans[column];
  return odd_count;
}

}  // namespace onefold::cpu
