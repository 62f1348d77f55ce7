// A sum or a mean for each row of pairs.
#pragma once

#include "pairs/plan.hpp"
#include "reduce/moments.hpp"

namespace onefold::detail {

struct RowSums {
  PairPlan plan;       // a rectangle, or of two inputs a triangle
  bool skip_diagonal;  // of the rectangle
  Query query;         // for one statistic
  Int128* results;     // on the host, with room for any result type
};

}  // namespace onefold::detail
