// A reduction's arguments on their way from Python, and its statistics on their way back.
#pragma once

#include "call.hpp"
#include "onefold/core/reduce_plan.hpp"

namespace onefold::python {

Over over_axes(const Call& call, std::optional<Shape> list, bool keepdims, MaybeArray mask);
Over over_keys(const Call& call, MaybeArray mask, const Array& keys, bool are_labels, MaybeNumber groups,
               std::optional<std::int64_t> axis);

detail::Operands operands_of(const Call& call, const Array& x, MaybeArray second, const char* role);
detail::Query query_from(const char* operation, std::string_view name, DType input, MaybeArray second,
                         MaybeText dtype);
Options options_from(bool skip_nan, nb::handle ddof, MaybeNumber initial);

// Python's int of an Int128.
nb::object python_int(const void* bytes);

// Adds an array of that shape to the call's results for each statistic, in the order of onefold.Description.
// A wide sum becomes an int in finish().
class Results {
 public:
  Results(Call& call, const detail::Query& query, DType input, const Shape& shape, bool from_host);

  const detail::Targets& targets() const { return targets_; }
  bool are_on_host() const { return are_on_host_; }
  nb::list finish();

 private:
  Call& call_;
  bool are_on_host_;
  detail::Targets targets_{};
  alignas(16) char wide_sum_[16] = {};
  int wide_place_ = -1;
};

}  // namespace onefold::python
