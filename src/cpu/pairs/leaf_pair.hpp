// The float64 distances from some rows of one leaf to all the columns of another.
#pragma once

#include "cpu/isa.hpp"
#include "pairs/tasks.hpp"

namespace onefold::cpu {

using LeafDistances = double[detail::kLeaf][detail::kLeaf];

struct LeafPair {
  const detail::PairTasks& tasks;
  std::int64_t first_row;
  std::int64_t first_column;
  LeafDistances& out;
};

// `rows` has a bit for each.
using MeasureRows = void (*)(const LeafPair& pair, std::uint32_t rows);

struct LeafMeasures {
  MeasureRows exact;

  // Exact up to `near_radius`. Any other distance it may give too great.
  MeasureRows near;
  double near_radius;
};

template <Isa kIsa>
LeafMeasures leaf_measures(const detail::PairTasks& tasks);

}  // namespace onefold::cpu
