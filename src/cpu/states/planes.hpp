// The SIMD steps from staged elements to the words of states. Each column of a patch has a state of its own,
// whose words lie in planes: an array for each word, with an entry for each column.
#pragma once

#include "cpu/reduce/terms.hpp"

namespace onefold::cpu {

// The used part of a TermTile, or of any array like its x.
struct Patch {
  int rows;
  int width;

  ONEFOLD_INLINE int cells() const { return rows * width; }
};

struct Screening {
  enum class Nans : std::uint8_t { counted, skipped, odd };

  Nans nans;
  bool has_y;
  bool negative_y_is_odd;
};

// An element is ordinary if it is 0, or so near 1 that doubles hold the parts of any term of it. Counts
// those, and the NaNs that are counted. Lists the cells that are left for the caller, and returns their
// number. Afterwards x and y are 0 but where they are ordinary; `present` is 1 there, and NaN for a counted
// NaN.
template <Isa kIsa>
int screen(TermTile& tile, Patch patch, Screening rules, std::int64_t* counts, std::int64_t* nans,
           std::int16_t* odd);

// For a screened tile whose row k has the place `steps[k]`, which is past all earlier ones. `bests` are the
// planes of the extremes, with the scores of doubles.
template <Isa kIsa>
void search(const TermTile& tile, Patch patch, const std::int64_t* steps, std::int64_t* const* bests);

template <Isa kIsa>
double largest_magnitude(const double* values, int cells);

// high + low = a * b, exactly.
template <Isa kIsa>
void multiply(const double* a, const double* b, int cells, double* high, double* low);

// Adds the nearest multiple of `unit` to each value's column, in units, and leaves what remains in `rest`,
// which may be `values`. They are at most 2^32 units. False if nothing remains.
template <Isa kIsa>
bool take_digit(const double* values, Patch patch, double unit, std::int64_t* plane, double* rest);

// A shortcut for plain sums of float32 columns.
struct FloatRows {
  static constexpr int kLogMost = 6;
  static constexpr int kMost = 1 << kLogMost;
  static constexpr int kBand = 8;
  static constexpr int kLeastColumns = 16;  // the widest vector; the columns are a multiple

  const float* starts[kMost + kBand];  // and a band more, of what will be read next
  int rows;
  int columns;
};

// Where one double is sure to hold a column's sum without its NaNs, writes that and adds to its counts. Lists
// the other columns, whose sums are 0, and returns their number.
template <Isa kIsa>
int sum_floats(const FloatRows& block, double* sums, std::int64_t* counts, std::int64_t* nans,
               std::int16_t* odd);

}  // namespace onefold::cpu
