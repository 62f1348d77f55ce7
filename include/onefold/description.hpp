// The types of results.
#pragma once

#include <cstddef>

#include "onefold/core/query.hpp"
#include "onefold/int128.hpp"

namespace onefold {

/// The type of a mean, var or std of T: `Rounded` if given, else double for integers and doubles, else float.
template <class T, class Rounded = void>
using RoundedOf =
    std::conditional_t<!std::is_void_v<Rounded>, Rounded,
                       std::conditional_t<std::is_integral_v<T> || sizeof(T) == 8, double, float>>;

/// The type of a sum of T: the same, but Int128 for integers unless `Rounded` is given.
template <class T, class Rounded = void>
using SumOf =
    std::conditional_t<std::is_integral_v<T> && std::is_void_v<Rounded>, Int128, RoundedOf<T, Rounded>>;

/// What `describe` finds in one pass over elements of type T.
template <class T, class Rounded = void>
struct Description {
  std::int64_t count;    ///< elements used
  std::int64_t missing;  ///< NaNs left out by `skip_nan`
  SumOf<T, Rounded> sum;
  RoundedOf<T, Rounded> mean;
  RoundedOf<T, Rounded> var;
  RoundedOf<T, Rounded> std;
  T min;
  T max;
  std::int64_t argmin;  ///< -1 when `count` is 0
  std::int64_t argmax;
};

namespace detail {

template <class Result>
void set_rounding(Query& query) {
  static_assert(OneOf<Result, float, double, Int128>, "a result is rounded to float or to double");
  if constexpr (std::is_same_v<Result, Int128>) {
    query.integer_sum = query.wide_sum = true;
  } else {
    query.rounded_type = dtype_of<Result>;
  }
}

template <class T, class Rounded>
Query description_query() {
  using D = Description<T, Rounded>;
  static_assert(sizeof(D) <= kResultBytes);
  Query query;
  set_rounding<SumOf<T, Rounded>>(query);
  set_rounding<RoundedOf<T, Rounded>>(query);
  query.want(kCount, offsetof(D, count));
  query.want(kMissing, offsetof(D, missing));
  query.want(kSum, offsetof(D, sum));
  query.want(kMean, offsetof(D, mean));
  query.want(kVar, offsetof(D, var));
  query.want(kStd, offsetof(D, std));
  query.want(kMin, offsetof(D, min));
  query.want(kMax, offsetof(D, max));
  query.want(kArgmin, offsetof(D, argmin));
  query.want(kArgmax, offsetof(D, argmax));
  return query;
}

}  // namespace detail
}  // namespace onefold
