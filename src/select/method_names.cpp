#include "select/method_names.hpp"

#include <array>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::detail {
namespace {

// In the order of QuantileMethod.
constexpr auto kNames = std::to_array<std::string_view>(
    {"linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf",
     "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased",
     "normal_unbiased"});

}  // namespace

QuantileMethod method_named(std::string_view name) {
  return static_cast<QuantileMethod>(choose_by_name(name, kNames, "quantile method"));
}

void check_method(const char* operation, QuantileMethod method, bool has_weights) {
  const auto place = static_cast<std::size_t>(method);
  if (place >= kNames.size()) throw ArgumentError(join(operation, ": unknown quantile method ", place));
  if (has_weights && method != QuantileMethod::inverted_cdf)
    throw ArgumentError(
        join(operation, ": the method is ", kNames[place], "; only inverted_cdf takes weights"));
}

}  // namespace onefold::detail
