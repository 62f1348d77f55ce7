// A histogram's points by label and molecule, for leaving out the pairs within one.
#pragma once

#include <span>

#include "dispatch/pairs/bins.hpp"

namespace onefold::detail {

class Molecules {
 public:
  // A molecule's indices in each input, in increasing order.
  struct Members {
    std::span<const uint32_t> rows;
    std::span<const uint32_t> columns;
  };

  // `bins` outlives it.
  explicit Molecules(const BinJob& bins);

  // The molecules that have a row of label s and a column of label t. Without labels, both are 0.
  std::vector<Members> shared_by(size_t s, size_t t) const;

 private:
  const BothSides<uint32_t>& molecules_;
  BothSides<std::vector<uint32_t>> indices_;  // of each label, sorted by molecule
};

}  // namespace onefold::detail
