// The names of the quantile methods. Both functions throw ArgumentError.
#pragma once

#include <string_view>

#include "onefold/quantile_method.hpp"

namespace onefold::detail {

QuantileMethod method_named(std::string_view name);
void check_method(const char* operation, QuantileMethod method, bool has_weights);

}  // namespace onefold::detail
