// Sums any terms of a screened patch exactly, into planes of digits. A term is a few arrays of doubles, whose
// cells add up to it; each array is then cut at the digits' boundaries.
#pragma once

#include <memory>
#include <vector>

#include "cpu/states/planes.hpp"
#include "states/state_array.hpp"

namespace onefold::cpu {

class PlaneSums {
 public:
  static constexpr int kColumns = TermTile::kCells;

  explicit PlaneSums(const detail::StateArray& states) : kind_(states.kind()), planes_(states.words()) {}

  // A word of each column's state.
  std::int64_t* plane(int word);

  // The patch's first column is column `first` of the planes.
  void add_terms(const TermTile& tile, Patch patch, int first);

  // Adds finite values to the sum whose digit k, of the weight 2^(32 k), is word `origin + k`.
  void add_values(const double* values, double largest, Patch patch, int first, int origin);

  // Those that have been asked for, in order.
  std::span<const detail::StateArray::Plane> used() const { return used_; }

  void clear(int columns);

 private:
  template <int kFactors>
  struct Parts;

  struct alignas(64) Cells {
    double of[TermTile::kCells];
  };

  // Until the next term.
  double* spare_cells();

  const detail::StateKind& kind_;
  std::vector<std::vector<std::int64_t>> planes_;
  std::vector<detail::StateArray::Plane> used_;
  std::vector<std::unique_ptr<Cells>> spare_;
  std::size_t taken_ = 0;
  Cells rest_;
};

}  // namespace onefold::cpu
