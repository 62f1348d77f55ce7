// Whole-array reductions. Each has three forms:
//
//   max(x)                              runs where x lives, waits, and returns the value
//   max(on(stream), x)                  does not wait, and returns a DeviceScalar
//   max(on(stream), x, into(pointer))   does not wait, and writes to your device memory
//
// All take Options last. `mean<double>(x)` chooses the type that a result is rounded to; with `into`, the
// pointer's type does.
#pragma once

#include "onefold/description.hpp"
#include "onefold/input.hpp"
#include "onefold/options.hpp"

namespace onefold {
namespace detail {

struct Reduction {
  const char* name;
  Elements input;
  Query query;
  size_t result_bytes;
};

void reduce_to_host(const Reduction& reduction, const Options& options, void* result,
                    Stream stream = nullptr);
std::shared_ptr<void> reduce_to_scalar(const Reduction& reduction, const Options& options, Stream stream);
void reduce_into(const Reduction& reduction, const Options& options, void* result, Stream stream);
void copy_into(const Reduction& reduction, void* result, const void* value, size_t bytes, Stream stream);

// One statistic of elements T: its result type, and how to ask for it.
template <Statistic kStatistic>
struct Single {
  static constexpr bool kRounds = kStatistic <= kNorm;

  template <class T, class Rounded>
  using Result = std::conditional_t<
      kStatistic == kSum, SumOf<T, Rounded>,
      std::conditional_t<kRounds, RoundedOf<T, Rounded>, std::conditional_t<kStatistic <= kMax, T, int64_t>>>;

  template <class Target>
  using RoundedFor = std::conditional_t<kRounds && OneOf<Target, float, double>, Target, void>;

  template <class T, class Rounded>
  static Query query() {
    static_assert(kRounds || std::is_void_v<Rounded>, "min, max and their indices are never rounded");
    static_assert(OneOf<Rounded, void, float, double>, "a result is rounded to float or to double");
    Query query;
    if constexpr (kRounds) set_rounding<Result<T, Rounded>>(query);
    query.want(kStatistic);
    return query;
  }
};

template <class T, class Rounded>
Rounded rounded_of(Description<T, Rounded>*);

struct Everything {
  template <class T, class Rounded>
  using Result = Description<T, Rounded>;

  template <class Target>
  using RoundedFor = decltype(rounded_of(std::declval<Target*>()));

  template <class T, class Rounded>
  static Query query() {
    return description_query<T, Rounded>();
  }
};

template <class Operation, class Rounded, class Array>
struct Call {
  using Result = typename Operation::template Result<ElementOf<Array>, Rounded>;

  Reduction reduction;

  Call(const char* name, const Array& array)
      : reduction{name, elements_of(array), Operation::template query<ElementOf<Array>, Rounded>(),
                  sizeof(Result)} {}

  Result to_host(const Options& options, Stream stream = nullptr) const {
    Result result{};
    reduce_to_host(reduction, options, &result, stream);
    return result;
  }

  DeviceScalar<Result> to_scalar(Stream stream, const Options& options) const {
    return {reduce_to_scalar(reduction, options, stream), stream};
  }

  template <class Target>
  void into(Stream stream, Target* target, const Options& options) const {
    if constexpr (std::is_same_v<Result, Int128> && std::is_integral_v<Target>) {
      // Only the host can throw for an overflow, so this form waits.
      const auto narrowed = to_host(options, stream).template to<Target>();
      copy_into(reduction, target, &narrowed, sizeof narrowed, stream);
    } else {
      if constexpr (Element<Result> && Element<Target>) {
        static_assert(dtype_of<Target> == dtype_of<Result>, "into() needs a pointer to the result's type");
      } else {
        static_assert(std::is_same_v<Target, Result>, "into() needs a pointer to the result's type");
      }
      reduce_into(reduction, options, target, stream);
    }
  }
};

}  // namespace detail

// A macro, because forwarding templates could not take `{.skip_nan = true}`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_REDUCTION(name, Operation)                                                          \
  template <class Rounded = void, Input Array>                                                      \
  auto name(const Array& values, const Options& options = {}) {                                     \
    return detail::Call<Operation, Rounded, Array>(#name, values).to_host(options);                 \
  }                                                                                                 \
  template <class Rounded = void, OnDevice Array>                                                   \
  auto name(On where, const Array& values, const Options& options = {}) {                           \
    return detail::Call<Operation, Rounded, Array>(#name, values).to_scalar(where.stream, options); \
  }                                                                                                 \
  template <OnDevice Array, class Target>                                                           \
  void name(On where, const Array& values, Into<Target> target, const Options& options = {}) {      \
    detail::Call<Operation, Operation::RoundedFor<Target>, Array>(#name, values)                    \
        .into(where.stream, target.pointer, options);                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// The exact value, rounded once. The sum of integers is an Int128.
ONEFOLD_REDUCTION(sum, detail::Single<detail::kSum>)
ONEFOLD_REDUCTION(mean, detail::Single<detail::kMean>)
ONEFOLD_REDUCTION(var, detail::Single<detail::kVar>)
ONEFOLD_REDUCTION(std, detail::Single<detail::kStd>)

/// The root of the sum of squares. No square overflows or underflows.
ONEFOLD_REDUCTION(norm, detail::Single<detail::kNorm>)

/// NaN wins unless skipped, and -0 is below +0. An empty input throws ArgumentError, unless `initial` is set.
ONEFOLD_REDUCTION(min, detail::Single<detail::kMin>)
ONEFOLD_REDUCTION(max, detail::Single<detail::kMax>)

/// The index of the first such element, or -1 if `skip_nan` leaves none. An empty input throws ArgumentError.
ONEFOLD_REDUCTION(argmin, detail::Single<detail::kArgmin>)
ONEFOLD_REDUCTION(argmax, detail::Single<detail::kArgmax>)

/// All of the above but the norm in one pass, as a Description. An empty input is no error.
ONEFOLD_REDUCTION(describe, detail::Everything)

#undef ONEFOLD_REDUCTION

}  // namespace onefold
