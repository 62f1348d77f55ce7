// Your own functions and operators, with no temporary array. For data on a GPU, compile with nvcc and give a
// functor that the device can call. It is called from many threads at once, in any order.
//
// Each call without a stream waits and returns the value; with `on(stream)` it returns a DeviceScalar.
#pragma once

#include <iterator>
#include <optional>

#include "onefold/detail/device_lambda.hpp"
#include "onefold/detail/functor_core.hpp"
#ifdef __CUDACC__
#include "onefold/detail/functor_kernels.cuh"
#endif

namespace onefold {
namespace detail {

struct Identity {
  template <class T>
  ONEFOLD_HD T operator()(T value) const {
    return value;
  }
};

// What `function` returns. Host code cannot ask that of a __device__ lambda that does not declare it, so its
// sum is given as a double; nor of one that is const.
template <class Function, class Argument>
using Returned = std::remove_cvref_t<typename std::conditional_t<
    kHidesItsResult<Function>, std::type_identity<double>,
    std::invoke_result<std::conditional_t<kIsDeviceLambda<Function>, Function, const Function>&,
                       Argument>>::type>;

// A term is a function of the index. For data, it is this; kOnDevice keeps nvcc from mixing the two sides.
template <class Iterator, class Function, bool kOnDevice>
struct OfElement {
  static_assert(!kIsDeviceLambda<Function>, "a __device__ lambda needs data on a GPU");

  Iterator first;
  Function function;

  auto operator()(int64_t index) const {
    const std::iter_value_t<Iterator>& element = first[index];
    return function(element);
  }
};

#ifdef __CUDACC__
template <class Iterator, class Function>
struct OfElement<Iterator, Function, true> {
  Iterator first;
  Function function;

  __device__ auto operator()(int64_t index) const {
    const std::iter_value_t<Iterator>& element = first[index];
    return function(element);
  }
};
#endif

template <class Range, class Function>
OfElement<const ElementOf<Range>*, Function, OnDevice<Range>> terms_of(const Range& values,
                                                                       const Function& function) {
  return {data_of(values), function};
}

template <class Range>
FunctorCall call_on(const char* name, const Range& values, Context context) {
  return {name, static_cast<int64_t>(std::size(values)), data_of(values), sizeof(ElementOf<Range>), context};
}

template <bool kOnDevice, class Value, class Term, class Result>
void sum_terms(const FunctorCall& call, const Term& term, const Options& options, Result* result) {
  static_assert(Element<Value>, "the function must return bool, an integer or a float");
  Query query;
  set_rounding<Result>(query);
  if constexpr (kOnDevice) {
#ifdef __CUDACC__
    sum_on_gpu(call, query, options, result, [&](unsigned blocks, Sums* sums) {
      sum_terms_kernel<std::is_same_v<Result, Int128>>
          <<<blocks, kFunctorThreads, 0, call.context.stream>>>(term, call.count, sums);
      check_launch();
    });
#else
    static_assert(!kOnDevice, "a functor that runs on a GPU needs nvcc");
#endif
  } else {
    sum_on_cpu(call, dtype_of<Value>, query, options, result, [&](int64_t first, int count, void* block) {
      for (int k = 0; k < count; ++k) static_cast<Value*>(block)[k] = term(first + k);
    });
  }
}

template <bool kOnDevice, class Value, class Rounded, class Term>
auto waited_sum(const FunctorCall& call, const Term& term, const Options& options) {
  SumOf<Value, Rounded> result{};
  sum_terms<kOnDevice, Value>(call, term, options, &result);
  return result;
}

template <class Value, class Rounded, class Term>
auto queued_sum(const FunctorCall& call, const Term& term, const Options& options) {
  DeviceScalar<SumOf<Value, Rounded>> result(allocate_scalar(call), call.context.stream);
  sum_terms<true, Value>(call, term, options, result.data());
  return result;
}

template <bool kOnDevice, class Value, class Term, class Operator>
void fold_terms(const FunctorCall& call, const Term& term, const Value& initial, const Operator& combine,
                const Options& options, Value* result) {
  if constexpr (kOnDevice) {
#ifdef __CUDACC__
    static_assert(
        std::is_trivially_copyable_v<Value> && sizeof(Value) <= kResultBytes && alignof(Value) <= 16,
        "on a GPU the value must be trivially copyable, and at most 128 bytes");
    fold_on_gpu(call, sizeof(Value), result, [&](unsigned blocks, void* partials, void* to) {
      launch_fold(term, call.count, initial, combine, blocks, static_cast<Value*>(partials),
                  static_cast<Value*>(to), call.context.stream);
    });
#else
    static_assert(!kOnDevice, "a functor that runs on a GPU needs nvcc");
#endif
  } else {
    std::vector<std::optional<Value>> parts(functor_threads(call, options));
    for_each_part(call, options, [&](int worker, int64_t first, int64_t end) {
      Value part = term(first);
      for (int64_t k = first + 1; k < end; ++k) part = combine(part, Value(term(k)));
      parts[worker] = parts[worker] ? Value(combine(*parts[worker], part)) : part;
    });
    *result = initial;
    for (const std::optional<Value>& part : parts) {
      if (part) *result = combine(*result, *part);
    }
  }
}

}  // namespace detail

/// The exact sum of `function(element)`, typed and rounded as `sum` would be for what it returns.
template <class Rounded = void, Input Range, class Function>
auto transform_sum(const Range& values, const Function& function, const Options& options = {}) {
  using Value = detail::Returned<Function, const ElementOf<Range>&>;
  return detail::waited_sum<OnDevice<Range>, Value, Rounded>(
      detail::call_on("transform_sum", values, detail::Context::on_host()),
      detail::terms_of(values, function), options);
}

template <class Rounded = void, OnDevice Range, class Function>
auto transform_sum(On where, const Range& values, const Function& function, const Options& options = {}) {
  using Value = detail::Returned<Function, const ElementOf<Range>&>;
  return detail::queued_sum<Value, Rounded>(
      detail::call_on("transform_sum", values, detail::Context::queued(where)),
      detail::terms_of(values, function), options);
}

/// The exact sum of `function(i)` for each int64 i in [0, count): on the CPU, or for a __device__ lambda on
/// the current GPU.
template <class Rounded = void, class Function>
auto index_sum(std::int64_t count, const Function& function, const Options& options = {}) {
  using Value = detail::Returned<Function, std::int64_t>;
  return detail::waited_sum<detail::kIsDeviceLambda<Function>, Value, Rounded>(
      {"index_sum", count, nullptr, 0, detail::Context::on_host()}, function, options);
}

/// The same on the current GPU.
template <class Rounded = void, class Function>
auto index_sum(On where, std::int64_t count, const Function& function, const Options& options = {}) {
  using Value = detail::Returned<Function, std::int64_t>;
  return detail::queued_sum<Value, Rounded>({"index_sum", count, nullptr, 0, detail::Context::queued(where)},
                                            function, options);
}

/// Combines `initial` and each `function(element)`, once each. For one answer on every device, `combine` must
/// be exactly associative and commutative, which the addition of floats is not.
template <Input Range, class Value, class Operator, class Function>
Value transform_fold(const Range& values, Value initial, const Operator& combine, const Function& function,
                     const Options& options = {}) {
  Value result = initial;
  detail::fold_terms<OnDevice<Range>>(detail::call_on("fold", values, detail::Context::on_host()),
                                      detail::terms_of(values, function), initial, combine, options, &result);
  return result;
}

template <OnDevice Range, class Value, class Operator, class Function>
DeviceScalar<Value> transform_fold(On where, const Range& values, Value initial, const Operator& combine,
                                   const Function& function) {
  const auto call = detail::call_on("fold", values, detail::Context::queued(where));
  DeviceScalar<Value> result(detail::allocate_scalar(call), where.stream);
  detail::fold_terms<true>(call, detail::terms_of(values, function), initial, combine, {}, result.data());
  return result;
}

/// The same for the elements themselves.
template <Input Range, class Value, class Operator>
Value fold(const Range& values, Value initial, const Operator& combine, const Options& options = {}) {
  return transform_fold(values, initial, combine, detail::Identity{}, options);
}

template <OnDevice Range, class Value, class Operator>
DeviceScalar<Value> fold(On where, const Range& values, Value initial, const Operator& combine) {
  return transform_fold(where, values, initial, combine, detail::Identity{});
}

}  // namespace onefold
