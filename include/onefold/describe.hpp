// The count, sum, mean, var, std, min, max, argmin and argmax in one pass. An empty input is no error.
#pragma once

#include "onefold/reductions/sum.hpp"

namespace onefold {

/// Like SumOf, but the sums of integers are int64, or uint64 for unsigned input. An overflow is an error.
template <class T, class Rounded = void>
using SumsOf = typename detail::Results<detail::Sum, Rounded, T>::Many;

/// The fields of Description, each an array of the result's shape.
template <class T, class Rounded = void>
struct Descriptions {
  Array<std::int64_t> count;
  Array<std::int64_t> missing;
  Array<SumsOf<T, Rounded>> sum;
  Array<RoundedOf<T, Rounded>> mean;
  Array<RoundedOf<T, Rounded>> var;
  Array<RoundedOf<T, Rounded>> std;
  Array<T> min;
  Array<T> max;
  Array<std::int64_t> argmin;
  Array<std::int64_t> argmax;
};

namespace detail {

template <class Rounded, class Values>
WholeReduction whole_description(const Values& values) {
  using T = ElementOf<Values>;
  return {"describe", elements_of(values), description_query<T, Rounded>(), sizeof(Description<T, Rounded>)};
}

template <class Rounded, class Values>
auto describe_many(const Values& values, const Over& over, const Options& options, const Context& context) {
  using T = ValueOf<Values>;
  Query query = description_query<T, Rounded>();
  query.wide_sum = false;
  const ReducePlan plan("describe", {untyped(values)}, with_group_count("describe", over, context), query,
                        options);
  Targets targets{};
  const auto field = [&]<class Field>(Statistic statistic, Field) {
    Array<Field> array = plan.allocate<Field>(context.stream);
    targets.of[statistic] = array.data();
    return array;
  };
  const RoundedOf<T, Rounded> real{};
  Descriptions<T, Rounded> found{
      field(kCount, int64_t{}), field(kMissing, int64_t{}), field(kSum, SumsOf<T, Rounded>{}),
      field(kMean, real),       field(kVar, real),          field(kStd, real),
      field(kMin, T{}),         field(kMax, T{}),           field(kArgmin, int64_t{}),
      field(kArgmax, int64_t{})};
  plan.run(targets, context);
  return found;
}

}  // namespace detail

template <class Rounded = void, Strided Values>
auto describe(const Values& values, const Options& options = {}) {
  Description<ValueOf<Values>, Rounded> result{};
  const auto context = detail::Context::on_host(options.threads);
  if constexpr (Input<Values>) {
    detail::reduce_whole(detail::whole_description<Rounded>(values), options, &result, context);
  } else {
    const detail::Query query = detail::description_query<ValueOf<Values>, Rounded>();
    detail::ReducePlan("describe", {detail::untyped(values)}, all_axes(), query, options)
        .run(detail::Targets::in_struct(query, &result), context);
  }
  return result;
}

template <class Rounded = void, OnDevice Values>
DeviceScalar<Description<ElementOf<Values>, Rounded>> describe(On where, const Values& values,
                                                               const Options& options = {}) {
  return {detail::reduce_to_scalar(detail::whole_description<Rounded>(values), options, where.stream),
          where.stream};
}

template <OnDevice Values, class Rounded>
void describe(On where, const Values& values, Into<Description<ElementOf<Values>, Rounded>> target,
              const Options& options = {}) {
  detail::reduce_whole(detail::whole_description<Rounded>(values), options, target.pointer,
                       detail::Context::queued(where));
}

template <class Rounded = void, Strided Values, std::same_as<Over> By>
auto describe(const Values& values, const By& over, const Options& options = {}) {
  return detail::describe_many<Rounded>(values, over, options, detail::Context::in_place(options.threads));
}

template <class Rounded = void, Strided Values, std::same_as<Over> By>
auto describe(On where, const Values& values, const By& over, const Options& options = {}) {
  return detail::describe_many<Rounded>(values, over, options,
                                        detail::Context::queued(where, options.threads));
}

}  // namespace onefold
