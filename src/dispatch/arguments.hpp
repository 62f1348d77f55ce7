// Checks that the entry points share.
#pragma once

#include <span>

#include "onefold/core/query.hpp"
#include "onefold/options.hpp"

namespace onefold::detail {

// Throws ArgumentError for an impossible size, a null pointer or a misaligned one.
void check_elements(const char* operation, const Elements& input);

// Throws ArgumentError unless each is in [0, 1].
void check_quantiles(const char* operation, std::span<const double> q);

// `query` with the options that shape an answer.
Query with_options(const char* operation, Query query, DType type, const Options& options);

// Whether the query has no answer for an empty input.
inline bool needs_an_element(const Query& query) {
  return (query.pass() == Pass::extremes || query.pass() == Pass::positions) && !query.has_initial;
}

}  // namespace onefold::detail
