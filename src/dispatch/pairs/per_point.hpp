// Weights, values and labels, checked and mostly on the host.
#pragma once

#include <array>
#include <memory>

#include "onefold/pair_results.hpp"
#include "pairs/plan.hpp"

namespace onefold::detail {

// For the rows and for the columns; of one input, the same twice. Both are empty where none were given.
template <class T>
using BothSides = std::array<std::vector<T>, 2>;

inline constexpr int kMostLabels = 256;

// `name` is singular: "weight".
BothSides<double> finite_values(const PerPoint& given, const PairPlan& plan, std::string_view name,
                                Stream stream);

class PairSearch;

struct ValuesOnGpu {
  std::shared_ptr<double> values[2];
  std::array<double, 2> largest;  // magnitude
};

// The same for arrays that are on the search's GPU, and stay there.
ValuesOnGpu finite_values_on_gpu(const PerPoint& given, const PairSearch& search, std::string_view name);

// As finite_values(), but for NaNs.
BothSides<double> values_with_gaps(const PerPoint& given, const PairPlan& plan, Stream stream);

// The molecules, numbered from 0 for both inputs together. kNoIndex is none.
BothSides<uint32_t> molecules_of(const PerPoint& given, const PairPlan& plan, Stream stream);

// For each label up to the greatest of its input, the indices that have it.
BothSides<std::vector<uint32_t>> indices_by_label(const PerPoint& given, const PairPlan& plan, Stream stream);

}  // namespace onefold::detail
