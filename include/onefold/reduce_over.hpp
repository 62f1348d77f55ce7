// Reductions with many results: along axes, by segment and by group. Each has these forms:
//
//   sum(x, axes(0))                              runs where x lives, waits, and returns an Array there
//   sum(on(stream), x, axes(0))                  queues the work on a stream
//   sum([on(stream),] x, axes(0), into(pointer)) writes to your memory, which is where x lives
//   sum(view)                                    all of a strided view: the same value as for a range
//
// All take Options last, and round as the whole-array reductions do.
#pragma once

#include "onefold/core/delivery.hpp"
#include "onefold/over.hpp"
#include "onefold/reduce.hpp"

namespace onefold {

/// Like SumOf, but the sums of integers are int64, or uint64 for unsigned input. An overflow is an error.
template <class T, class Rounded = void>
using SumsOf = std::conditional_t<
    std::is_same_v<SumOf<T, Rounded>, Int128>,
    std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>, std::uint64_t, std::int64_t>,
    SumOf<T, Rounded>>;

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

// A checked call, whose result's shape is known. Counting the groups may wait for the stream.
class ArrayReduction {
 public:
  ArrayReduction(const char* name, ArrayView input, Over over, const Options& options, Delivery delivery);

  const Shape& shape() const { return shape_; }

  // With `wide_sum`, the sums of integers are Int128s.
  void run(const Query& query, const Targets& targets, bool wide_sum = false) const;

  // The quantiles q[k] start at element k * (the size of shape()) of `result`.
  void select(const std::vector<double>& q, DType rounded_type, void* result) const;

  // With room for `layers` results, along a new first axis, if that is given.
  template <class T>
  Array<T> allocate(std::optional<int64_t> layers = std::nullopt) const {
    Shape shape = shape_;
    if (layers) shape.insert(shape.begin(), *layers);
    return {allocate_array(name_, input_, dtype_of<T>, std::move(shape), delivery_.stream), delivery_.stream};
  }

 private:
  const char* name_;
  ArrayView input_;
  Over over_;
  Options options_;
  Delivery delivery_;
  std::vector<bool> is_reduced_;
  Shape shape_;
};

// All of a view, to the fields of one `result` that the query's offsets name.
void reduce_view(const char* name, const ArrayView& input, const Query& query, size_t result_bytes,
                 const Options& options, void* result, Delivery delivery);

template <class Operation, class Rounded, class T>
auto reduce_view(const char* name, const View<T>& input, const Options& options) {
  typename Operation::template Result<T, Rounded> result{};
  reduce_view(name, input.untyped(), Operation::template query<T, Rounded>(), sizeof result, options, &result,
              Delivery::on_host());
  return result;
}

template <Statistic kStatistic, class T, class Rounded>
struct Many {
  using Result = std::conditional_t<kStatistic == kSum, SumsOf<T, Rounded>,
                                    typename Single<kStatistic>::template Result<T, Rounded>>;

  template <class Target>
  static void into(const ArrayReduction& call, Target* target) {
    static_assert(dtype_of<Target> == dtype_of<Result>, "into() needs a pointer to the result's type");
    Targets targets{};
    targets.of[kStatistic] = target;
    call.run(Single<kStatistic>::template query<T, Rounded>(), targets);
  }

  static Array<Result> array(const ArrayReduction& call) {
    Array<Result> result = call.allocate<Result>();
    into(call, result.data());
    return result;
  }
};

template <class T, class Rounded>
Descriptions<T, Rounded> describe_many(const ArrayReduction& call) {
  Targets targets{};
  const auto field = [&]<class Field>(Statistic statistic, Field) {
    Array<Field> array = call.allocate<Field>();
    targets.of[statistic] = array.data();
    return array;
  };
  const RoundedOf<T, Rounded> real{};
  Descriptions<T, Rounded> found{
      field(kCount, int64_t{}), field(kMissing, int64_t{}), field(kSum, SumsOf<T, Rounded>{}),
      field(kMean, real),       field(kVar, real),          field(kStd, real),
      field(kMin, T{}),         field(kMax, T{}),           field(kArgmin, int64_t{}),
      field(kArgmax, int64_t{})};
  call.run(description_query<T, Rounded>(), targets);
  return found;
}

}  // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_REDUCTION(name, kStatistic)                                                                \
  template <class Rounded = void, class T>                                                                 \
  auto name(const View<T>& values, const Options& options = {}) {                                          \
    return detail::reduce_view<detail::Single<kStatistic>, Rounded>(#name, values, options);               \
  }                                                                                                        \
  template <class Rounded = void, Strided Values, std::same_as<Over> By>                                   \
  auto name(const Values& values, const By& over, const Options& options = {}) {                           \
    return detail::Many<kStatistic, ValueOf<Values>, Rounded>::array(                                      \
        {#name, detail::untyped(values), over, options, detail::Delivery::in_place()});                    \
  }                                                                                                        \
  template <class Rounded = void, Strided Values, std::same_as<Over> By>                                   \
  auto name(On where, const Values& values, const By& over, const Options& options = {}) {                 \
    return detail::Many<kStatistic, ValueOf<Values>, Rounded>::array(                                      \
        {#name, detail::untyped(values), over, options, detail::Delivery::queued(where)});                 \
  }                                                                                                        \
  template <Strided Values, class Target>                                                                  \
  void name(const Values& values, const Over& over, Into<Target> target, const Options& options = {}) {    \
    detail::Many<kStatistic, ValueOf<Values>, detail::Single<kStatistic>::RoundedFor<Target>>::into(       \
        {#name, detail::untyped(values), over, options, detail::Delivery::in_place()}, target.pointer);    \
  }                                                                                                        \
  template <Strided Values, class Target>                                                                  \
  void name(On where, const Values& values, const Over& over, Into<Target> target,                         \
            const Options& options = {}) {                                                                 \
    detail::Many<kStatistic, ValueOf<Values>, detail::Single<kStatistic>::RoundedFor<Target>>::into(       \
        {#name, detail::untyped(values), over, options, detail::Delivery::queued(where)}, target.pointer); \
  }
// NOLINTEND(bugprone-macro-parentheses)

ONEFOLD_REDUCTION(sum, detail::kSum)
ONEFOLD_REDUCTION(mean, detail::kMean)
ONEFOLD_REDUCTION(var, detail::kVar)
ONEFOLD_REDUCTION(std, detail::kStd)
ONEFOLD_REDUCTION(norm, detail::kNorm)

/// Where a mask, a segment or a group has nothing: `initial` if given, else NaN or the far end of the type.
ONEFOLD_REDUCTION(min, detail::kMin)
ONEFOLD_REDUCTION(max, detail::kMax)

/// Along axes, the index counts the reduced axes in C order. For segments and groups it is the index in the
/// whole input. It is -1 where there is nothing.
ONEFOLD_REDUCTION(argmin, detail::kArgmin)
ONEFOLD_REDUCTION(argmax, detail::kArgmax)

#undef ONEFOLD_REDUCTION

template <class Rounded = void, class T>
Description<T, Rounded> describe(const View<T>& values, const Options& options = {}) {
  return detail::reduce_view<detail::Everything, Rounded>("describe", values, options);
}

template <class Rounded = void, Strided Values, std::same_as<Over> By>
auto describe(const Values& values, const By& over, const Options& options = {}) {
  return detail::describe_many<ValueOf<Values>, Rounded>(
      {"describe", detail::untyped(values), over, options, detail::Delivery::in_place()});
}

template <class Rounded = void, Strided Values, std::same_as<Over> By>
auto describe(On where, const Values& values, const By& over, const Options& options = {}) {
  return detail::describe_many<ValueOf<Values>, Rounded>(
      {"describe", detail::untyped(values), over, options, detail::Delivery::queued(where)});
}

}  // namespace onefold
