// The reductions of two iterators, or of an iterator or a pointer and a length. See docs/thrust.md.
//
// A call runs where Thrust would run it; for a plain pointer, where its memory is; and with `on(stream)`
// first, on the GPU. `sum` and the calls with a functor read any iterator in place. The others first copy
// elements that are not contiguous.
#pragma once

#include "onefold/detail/sequence.hpp"
#include "onefold/reduce.hpp"

namespace onefold {
inline namespace ONEFOLD_COMPILER {

// NOLINTBEGIN(performance-unnecessary-value-param): by value, so that an array becomes a pointer

template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End, class Function>
auto transform_sum(It first, End end, const Function& function, const Options& options = {}) {
  using Value = detail::Returned<Function, const std::iter_value_t<It>&>;
  constexpr bool kOnDevice = detail::Waited<It>::template kRunsOnDevice<Function>;
  const detail::Waited<It> input("transform_sum", first, end);
  return detail::waited_sum<kOnDevice, Value, Rounded>(input.call(),
                                                       input.template terms<kOnDevice>(function), options);
}

template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End, class Function>
auto transform_sum(On where, It first, End end, const Function& function, const Options& options = {}) {
  using Value = detail::Returned<Function, const std::iter_value_t<It>&>;
  const detail::Queued<It> input("transform_sum", first, end, where.stream);
  return detail::queued_sum<Value, Rounded>(input.call(), input.template terms<true>(function), options);
}

template <detail::Iterator It, class Value, class Operator, class Function>
Value transform_fold(It first, It last, Value initial, const Operator& combine, const Function& function,
                     const Options& options = {}) {
  constexpr bool kOnDevice = detail::Waited<It>::template kRunsOnDevice<Function> ||
                             detail::Waited<It>::template kRunsOnDevice<Operator>;
  const detail::Waited<It> input("fold", first, last);
  Value result = initial;
  detail::fold_terms<kOnDevice>(input.call(), input.template terms<kOnDevice>(function), initial, combine,
                                options, &result);
  return result;
}

template <detail::Iterator It, class Value, class Operator, class Function>
DeviceScalar<Value> transform_fold(On where, It first, It last, Value initial, const Operator& combine,
                                   const Function& function) {
  const detail::Queued<It> input("fold", first, last, where.stream);
  DeviceScalar<Value> result(detail::allocate_scalar(input.call()), where.stream);
  detail::fold_terms<true>(input.call(), input.template terms<true>(function), initial, combine, {},
                           result.data());
  return result;
}

template <detail::Iterator It, class Value, class Operator>
Value fold(It first, It last, Value initial, const Operator& combine, const Options& options = {}) {
  return onefold::transform_fold(first, last, initial, combine, detail::Identity{}, options);
}

template <detail::Iterator It, class Value, class Operator>
DeviceScalar<Value> fold(On where, It first, It last, Value initial, const Operator& combine) {
  return onefold::transform_fold(where, first, last, initial, combine, detail::Identity{});
}

template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End>
auto sum(It first, End end, const Options& options = {}) {
  using Given = detail::Waited<It>;
  const Given input("sum", first, end);
  if constexpr (Given::kIsContiguous || !detail::Indexed<It>) {
    return input.with_array([&](const auto& x) { return onefold::sum<Rounded>(x, options); });
  } else {
    return detail::waited_sum<Given::kOnDevice, typename Given::T, Rounded>(
        input.call(), input.template terms<Given::kOnDevice>(detail::Identity{}), options);
  }
}

template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End>
auto sum(On where, It first, End end, const Options& options = {}) {
  using Given = detail::Queued<It>;
  const Given input("sum", first, end, where.stream);
  if constexpr (Given::kIsContiguous) {
    return input.with_array([&](const auto& x) { return onefold::sum<Rounded>(where, x, options); });
  } else {
    return detail::queued_sum<typename Given::T, Rounded>(
        input.call(), input.template terms<true>(detail::Identity{}), options);
  }
}

template <detail::Iterator It, detail::EndOf<It> End, class Target>
void sum(On where, It first, End end, Into<Target> target, const Options& options = {}) {
  using Given = detail::Queued<It>;
  const Given input("sum", first, end, where.stream);
  if constexpr (Given::kIsContiguous) {
    input.with_array([&](const auto& x) { onefold::sum(where, x, target, options); });
  } else if constexpr (std::is_integral_v<Target>) {
    // Only the host can throw for an overflow, so this form waits.
    detail::FunctorCall call = input.call();
    call.context = detail::Context::on_host(0, where.stream);
    static_assert(std::is_integral_v<typename Given::T>, "into() needs a pointer to the result's type");
    const Target total = detail::waited_sum<true, typename Given::T, void>(
                             call, input.template terms<true>(detail::Identity{}), options)
                             .template to<Target>();
    detail::copy_into("sum", {nullptr, dtype_of<Target>, {0}, {1}, true}, target.pointer, &total,
                      sizeof total, where.stream);
  } else {
    detail::sum_terms<true, typename Given::T>(input.call(), input.template terms<true>(detail::Identity{}),
                                               options, target.pointer);
  }
}

/// As `inner_product`: the second range is as long as the first.
template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End, detail::Iterator Second>
auto dot(It first, End end, Second second, const Options& options = {}) {
  const detail::Waited<It> input("dot", first, end);
  return input.with_array([&](const auto& x) {
    return detail::Waited<Second>("dot", second, x.size()).with_array([&](const auto& y) {
      return onefold::dot<Rounded>(x, y, options);
    });
  });
}

template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End, detail::Iterator Second>
auto dot(On where, It first, End end, Second second, const Options& options = {}) {
  const detail::Queued<It> input("dot", first, end, where.stream);
  return input.with_array([&](const auto& x) {
    return detail::Queued<Second>("dot", second, x.size(), where.stream).with_array([&](const auto& y) {
      return onefold::dot<Rounded>(where, x, y, options);
    });
  });
}

#define ONEFOLD_TAKES_ITERATORS(name)                                                          \
  template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End>                  \
  auto name(It first, End end, const Options& options = {}) {                                  \
    return detail::Waited<It>(#name, first, end).with_array([&](const auto& x) {               \
      return ::onefold::name<Rounded>(x, options);                                             \
    });                                                                                        \
  }                                                                                            \
  template <class Rounded = void, detail::Iterator It, detail::EndOf<It> End>                  \
  auto name(On where, It first, End end, const Options& options = {}) {                        \
    return detail::Queued<It>(#name, first, end, where.stream).with_array([&](const auto& x) { \
      return ::onefold::name<Rounded>(where, x, options);                                      \
    });                                                                                        \
  }                                                                                            \
  template <detail::Iterator It, detail::EndOf<It> End, class Target>                          \
  void name(On where, It first, End end, Into<Target> target, const Options& options = {}) {   \
    detail::Queued<It>(#name, first, end, where.stream).with_array([&](const auto& x) {        \
      ::onefold::name(where, x, target, options);                                              \
    });                                                                                        \
  }

ONEFOLD_TAKES_ITERATORS(mean)
ONEFOLD_TAKES_ITERATORS(var)
ONEFOLD_TAKES_ITERATORS(std)
ONEFOLD_TAKES_ITERATORS(skew)
ONEFOLD_TAKES_ITERATORS(kurtosis)
ONEFOLD_TAKES_ITERATORS(describe)
ONEFOLD_TAKES_ITERATORS(min)
ONEFOLD_TAKES_ITERATORS(max)
ONEFOLD_TAKES_ITERATORS(argmin)
ONEFOLD_TAKES_ITERATORS(argmax)
ONEFOLD_TAKES_ITERATORS(ptp)
ONEFOLD_TAKES_ITERATORS(count_nonzero)
ONEFOLD_TAKES_ITERATORS(any)
ONEFOLD_TAKES_ITERATORS(all)
ONEFOLD_TAKES_ITERATORS(norm)
ONEFOLD_TAKES_ITERATORS(norm1)
ONEFOLD_TAKES_ITERATORS(norm_inf)

#undef ONEFOLD_TAKES_ITERATORS
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace ONEFOLD_COMPILER
}  // namespace onefold
