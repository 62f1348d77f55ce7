// What a file in reductions/ needs. A reduction is a struct derived from Reduction, with
//
//   kName                   in messages and in Python; the same with and without weights
//   Terms                   the TermList that is summed, or Ends
//   finish(given, sums...)  the result, from the count, ddof and freedom in `given` and each term's sum
//
// A finish is written with +, -, *, `positive` and, last, `ratio`, `root` and `with_sign_of`. It is run on
// Estimates; on Exact numbers where those leave the rounding in doubt; and on doubles where a sum is not
// finite.
//
// ONEFOLD_REDUCTION(name, Struct) then gives it these forms, all of which take Options last:
//
//   name(x)                                     runs where x lives, waits, and returns the value
//   name(on(stream), x)                         does not wait, and returns a DeviceScalar
//   name(on(stream), x, into(pointer))          does not wait, and writes to your device memory
//   name([on(stream),] x, over)                 an Array where x lives, along axes, by segment or by group
//   name([on(stream),] x, over, into(pointer))  the same into your memory
//
// `name<double>(x)` chooses the type that a result is rounded to; with `into`, the pointer's type does.
#pragma once

#include "onefold/core/reduce_plan.hpp"
#include "onefold/description.hpp"
#include "onefold/exact/exact.hpp"
#include "onefold/exact/terms.hpp"

namespace onefold {

/// Values with their weights; made by `weighted`.
template <Element T, Element Weight>
struct Weighted {
  detail::Operands operands;
};

/// For sum, mean, var, std, quantiles and densities. Weights of one dimension lie along the reduced axis, if
/// there is just one; otherwise they are broadcast to the values' shape.
template <Strided Values, Strided Weights>
Weighted<ValueOf<Values>, ValueOf<Weights>> weighted(const Values& values, const Weights& weights) {
  return {{detail::untyped(values), detail::untyped(weights)}};
}

namespace detail {

// The kind of a result, which with the inputs' types gives its type.
enum class Yields : uint8_t {
  rounded,  // a float
  total,    // a float, or of integers an integer
  count,
  is_zero,  // whether the finish gave 0
  is_nonzero,
  element,
};

// In place of Terms: the finish gets the least and the greatest element.
struct Ends {
  static constexpr int kOperands = 1;
};

struct Reduction {
  static constexpr Yields kYields = Yields::rounded;
  static constexpr Statistic kStatistic = kFormula;  // any other has tuned kernels
  static constexpr bool kWeighs = true;  // a second operand is weights, not a factor like the first
  static constexpr bool kTakesNegativeWeights = true;
  static constexpr bool kStartsFromZero = false;  // 0 is one more candidate for the Ends
};

// The type of a result in an array, unless the caller chooses one. For one input, `second` is bool.
constexpr DType result_type(Yields yields, bool weighs, DType input, DType second) {
  if (yields == Yields::element) return input;
  if (yields == Yields::count) return DType::int64;
  if (yields == Yields::is_zero || yields == Yields::is_nonzero) return DType::boolean;
  if (!is_float(input) && !is_float(second)) {
    if (yields == Yields::rounded) return DType::float64;
    const bool is_signed = is_signed_integer(input) || is_signed_integer(second);
    return is_signed || (input == DType::boolean && second == DType::boolean) ? DType::int64 : DType::uint64;
  }
  const auto fits_float32 = [](DType type) { return size_of(type) < 4 || type == DType::float32; };
  const bool is_single =
      weighs ? is_float(input) && fits_float32(input) : fits_float32(input) && fits_float32(second);
  return is_single ? DType::float32 : DType::float64;
}

template <class Values>
struct OperandsOf {};

template <Strided Values>
struct OperandsOf<Values> {
  using First = ValueOf<Values>;
  using Second = bool;
  static constexpr int kCount = 1;
  static Operands of(const Values& values) { return {untyped(values)}; }
};

template <class T, class Weight>
struct OperandsOf<Weighted<T, Weight>> {
  using First = T;
  using Second = Weight;
  static constexpr int kCount = 2;
  static Operands of(const Weighted<T, Weight>& values) { return values.operands; }
};

template <class Values>
concept MaybeWeighted = OperandsOf<Values>::kCount > 0;

template <class Values, class Op>
concept Feeds = OperandsOf<Values>::kCount == Op::Terms::kOperands;

// A range on the host is known not to be for a stream.
template <class Values, class Op>
concept FeedsOnStream = Feeds<Values, Op> && (OnDevice<Values> || !Input<Values>);

template <class Op>
inline constexpr bool kRounds = Op::kYields == Yields::rounded || Op::kYields == Yields::total;

template <class Op, class Target>
using RoundedFor = std::conditional_t<kRounds<Op> && OneOf<Target, float, double>, Target, void>;

// The results of Op for elements T, and Second beside them.
template <class Op, class Rounded, class T, class Second = bool>
struct Results {
  static_assert(kRounds<Op> || std::is_void_v<Rounded>, "this result is never rounded");
  static_assert(OneOf<Rounded, void, float, double>, "a result is rounded to float or to double");

  template <DType kType>
  using TypeOf =
      std::conditional_t<is_float(kType), std::conditional_t<kType == DType::float32, float, double>,
                         std::conditional_t<kType == DType::boolean, bool,
                                            std::conditional_t<kType == DType::int64, int64_t, uint64_t>>>;
  using Default = TypeOf<result_type(Op::kYields, Op::kWeighs, dtype_of<T>, dtype_of<Second>)>;

  using Many = std::conditional_t<Op::kYields == Yields::element, T,
                                  std::conditional_t<std::is_void_v<Rounded>, Default, Rounded>>;
  using One = std::conditional_t<Op::kYields == Yields::total && std::is_integral_v<Many>, Int128, Many>;

  template <class Result>
  static Query query(const char* name) {
    std::optional<DType> type;
    if constexpr (kRounds<Op> && Element<Result>) type = dtype_of<Result>;
    const auto second = Op::Terms::kOperands == 2 ? std::optional(dtype_of<Second>) : std::nullopt;
    return query_for(name, Op::kName, dtype_of<T>, second, type);
  }
};

template <class Op, class Rounded, class Values>
class Call {
  using Given = OperandsOf<Values>;
  using Types = Results<Op, Rounded, typename Given::First, typename Given::Second>;
  using One = typename Types::One;
  using Many = typename Types::Many;
  static constexpr bool kNeedsNoPlan = Input<Values> && Op::kStatistic != kFormula;

 public:
  Call(const char* name, const Values& values, const Options& options)
      : name_(name), values_(values), options_(options) {}

  One value() const {
    One result{};
    whole(&result, Context::on_host(options_.threads));
    return result;
  }

  DeviceScalar<One> scalar(On where) const {
    if constexpr (kNeedsNoPlan) {
      return {reduce_to_scalar(unplanned(), options_, where.stream), where.stream};
    } else {
      DeviceScalar<One> result(allocate_scalar(name_, Given::of(values_).input, where.stream), where.stream);
      whole(result.data(), Context::queued(where));
      return result;
    }
  }

  template <class Target>
  void value_into(On where, Target* target) const {
    if constexpr (std::is_same_v<One, Int128> && std::is_integral_v<Target>) {
      // Only the host can throw for an overflow, so this form waits.
      Int128 total = 0;
      whole(&total, Context::on_host(options_.threads, where.stream));
      const auto narrowed = total.to<Target>();
      copy_into(name_, Given::of(values_).input, target, &narrowed, sizeof narrowed, where.stream);
    } else {
      require_target<Target, One>();
      whole(target, Context::queued(where));
    }
  }

  Array<Many> array(const Over& over, const Context& context) const {
    const ReducePlan made = plan<Many>(over, context);
    Array<Many> result = made.allocate<Many>(context.stream);
    made.run(Targets::only(result.data()), context);
    return result;
  }

  template <class Target>
  void array_into(const Over& over, Target* target, const Context& context) const {
    require_target<Target, Many>();
    plan<Many>(over, context).run(Targets::only(target), context);
  }

 private:
  template <class Target, class Result>
  static void require_target() {
    if constexpr (Element<Result> && Element<Target>) {
      static_assert(dtype_of<Target> == dtype_of<Result>, "into() needs a pointer to the result's type");
    } else {
      static_assert(std::is_same_v<Target, Result>, "into() needs a pointer to the result's type");
    }
  }

  template <class Result>
  ReducePlan plan(const Over& over, const Context& context) const {
    return {name_, Given::of(values_), with_group_count(name_, over, context),
            Types::template query<Result>(name_), options_};
  }

  WholeReduction unplanned() const {
    return {name_, elements_of(values_), Types::template query<One>(name_), sizeof(One)};
  }

  void whole(void* result, const Context& context) const {
    if constexpr (kNeedsNoPlan) {
      reduce_whole(unplanned(), options_, result, context);
    } else {
      plan<One>(all_axes(), context).run(Targets::only(result), context);
    }
  }

  const char* name_;
  const Values& values_;
  const Options& options_;
};

}  // namespace detail
}  // namespace onefold

// A macro, because forwarding templates could not take `{.skip_nan = true}`.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONEFOLD_REDUCTION(name, Op)                                                                     \
  template <class Rounded = void, detail::Feeds<Op> Values>                                             \
  auto name(const Values& values, const Options& options = {}) {                                        \
    return detail::Call<Op, Rounded, Values>(#name, values, options).value();                           \
  }                                                                                                     \
  template <class Rounded = void, detail::FeedsOnStream<Op> Values>                                     \
  auto name(On where, const Values& values, const Options& options = {}) {                              \
    return detail::Call<Op, Rounded, Values>(#name, values, options).scalar(where);                     \
  }                                                                                                     \
  template <detail::FeedsOnStream<Op> Values, class Target>                                             \
  void name(On where, const Values& values, Into<Target> target, const Options& options = {}) {         \
    detail::Call<Op, detail::RoundedFor<Op, Target>, Values>(#name, values, options)                    \
        .value_into(where, target.pointer);                                                             \
  }                                                                                                     \
  template <class Rounded = void, detail::Feeds<Op> Values, std::same_as<Over> By>                      \
  auto name(const Values& values, const By& over, const Options& options = {}) {                        \
    return detail::Call<Op, Rounded, Values>(#name, values, options)                                    \
        .array(over, detail::Context::in_place(options.threads));                                       \
  }                                                                                                     \
  template <class Rounded = void, detail::Feeds<Op> Values, std::same_as<Over> By>                      \
  auto name(On where, const Values& values, const By& over, const Options& options = {}) {              \
    return detail::Call<Op, Rounded, Values>(#name, values, options)                                    \
        .array(over, detail::Context::queued(where, options.threads));                                  \
  }                                                                                                     \
  template <detail::Feeds<Op> Values, class Target>                                                     \
  void name(const Values& values, const Over& over, Into<Target> target, const Options& options = {}) { \
    detail::Call<Op, detail::RoundedFor<Op, Target>, Values>(#name, values, options)                    \
        .array_into(over, target.pointer, detail::Context::in_place(options.threads));                  \
  }                                                                                                     \
  template <detail::Feeds<Op> Values, class Target>                                                     \
  void name(On where, const Values& values, const Over& over, Into<Target> target,                      \
            const Options& options = {}) {                                                              \
    detail::Call<Op, detail::RoundedFor<Op, Target>, Values>(#name, values, options)                    \
        .array_into(over, target.pointer, detail::Context::queued(where, options.threads));             \
  }
// NOLINTEND(bugprone-macro-parentheses)
