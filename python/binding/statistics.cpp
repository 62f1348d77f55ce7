#include "statistics.hpp"

#include <cstring>

#include "onefold/int128.hpp"

namespace onefold::python {

using namespace detail;

namespace {

Number number_from(nb::handle number) {
  if (PyFloat_Check(number.ptr())) return nb::cast<double>(number);
  if (uint64_t whole = 0; nb::try_cast(number, whole)) return whole;
  return integer_from(number, "initial");
}

}  // namespace

nb::object python_int(const void* bytes) {
  Int128 total = 0;
  std::memcpy(&total, bytes, sizeof total);
  if (total.fits<int64_t>()) return nb::int_(total.to<int64_t>());
  return nb::steal(PyLong_FromString(total.to_string().c_str(), nullptr, 10));
}

Over over_axes(const Call& call, std::optional<Shape> list, bool keepdims, MaybeArray mask) {
  Over over = list ? axes(std::move(*list)) : all_axes();
  over.keeps_dims = keepdims;
  if (mask) over.mask = call.read(**mask, "where");
  return over;
}

Over over_keys(const Call& call, MaybeArray mask, const Array& keys, bool are_labels, MaybeNumber groups,
               std::optional<int64_t> axis) {
  Over over = over_axes(call, std::nullopt, false, mask);
  over.kind = are_labels ? Over::Kind::groups : Over::Kind::segments;
  over.keys = call.read(keys, are_labels ? "the labels" : "the offsets");
  if (axis) over.axes = {*axis};
  if (groups) over.group_count = integer_from(*groups, "groups");
  if (are_labels && !groups)
    call.without_gil([&](const Context& context) { over = with_group_count(call.name(), over, context); });
  return over;
}

Operands operands_of(const Call& call, const Array& x, MaybeArray second, const char* role) {
  Operands operands{call.read(x, "the input")};
  if (second) operands.second = call.read(**second, role);
  return operands;
}

Query query_from(const char* operation, std::string_view name, DType input, MaybeArray second,
                 MaybeText dtype) {
  return query_for(operation, name, input, second ? std::optional((*second)->view.type) : std::nullopt,
                   dtype ? std::optional(parse_dtype(*dtype)) : std::nullopt);
}

Options options_from(bool skip_nan, nb::handle ddof, MaybeNumber initial) {
  Options options{.skip_nan = skip_nan, .ddof = integer_from(ddof, "ddof")};
  if (initial) options.initial = number_from(*initial);
  return options;
}

// An int is the host's, so whatever is found with it goes that way too.
Results::Results(Call& call, const Query& query, DType input, const Shape& shape, bool from_host)
    : call_(call),
      are_on_host_(from_host || (query.integer_sum && query.wide_sum) || !call.results_on_gpu()) {
  int place = 0;
  for (const Statistic each :
       {kCount, kMissing, kSum, kMean, kVar, kStd, kMin, kMax, kArgmin, kArgmax, kNorm, kFormula}) {
    if (!query.wants(each)) continue;
    const DType type = query.type_of(each, input);
    if (query.is_wide(each)) {
      targets_.of[each] = wide_sum_;
      wide_place_ = place;
    } else {
      targets_.of[each] = are_on_host_ ? call.host_result(shape, type) : call.result(shape, type);
    }
    ++place;
  }
}

nb::list Results::finish() {
  nb::list all = call_.finish();
  if (wide_place_ >= 0) all.insert(wide_place_, python_int(wide_sum_));
  return all;
}

}  // namespace onefold::python
