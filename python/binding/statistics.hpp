// Which statistics a call wants, by name, and their way back to Python.
#pragma once

#include <span>

#include "call.hpp"
#include "onefold/options.hpp"

namespace onefold::python {

// One value of each statistic, where the query's offsets say.
struct Fields {
  alignas(16) char bytes[detail::kResultBytes] = {};
};

struct Wanted {
  // `statistic` is a name such as "mean", or "describe".
  Wanted(const char* operation, std::string_view statistic, DType input_type, MaybeText dtype);

  // In an array. One sum of integers is an Int128 instead, unless the caller named its type.
  DType type_of(detail::Statistic statistic) const;
  bool has_int128() const { return query.integer_sum && !narrows; }

  // For one statistic: NumPy's scalar, made by `scalar_types[name of the type]`, or an int.
  nb::object scalar(const Fields& fields, const nb::dict& scalar_types) const;

  void add_results(Call& call, const Fields& fields) const;

  DType input;
  std::span<const detail::Statistic> statistics;
  detail::Query query;
  size_t result_bytes = 0;
  bool narrows = false;
};

Options options_from(const Call& call, bool skip_nan, nb::handle ddof, MaybeNumber initial);

}  // namespace onefold::python
