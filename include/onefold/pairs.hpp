// All pairs of one input (i < j) or of two. `pairs(...)` describes the job; a method then runs it:
//
//   onefold::pairs(points, onefold::metric::euclidean).to_vector();
//   onefold::pairs(a, b, onefold::op::add).upper().save("c.npy");
//
// The inputs must outlive that call. See docs/pairs.md.
#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <vector>

#include "onefold/description.hpp"
#include "onefold/detail/pair_functor.hpp"

namespace onefold {

/// Consecutive results in host memory, valid until the callback returns.
template <class R>
struct Chunk {
  std::int64_t first;  ///< the index of values[0] in the whole order
  std::span<const R> values;
};

/// A job whose results have type R. Each setting returns a changed copy.
template <Element R>
class Pairs {
 public:
  explicit Pairs(detail::PairJob job) : job_(std::move(job)) { job_.result = dtype_of<R>; }

  /// Of two inputs, only the pairs with i < j.
  [[nodiscard]] Pairs upper() const { return with(&detail::PairJob::upper, true); }

  /// Only the pairs with `from` <= i < `to`: one shard of the result.
  [[nodiscard]] Pairs rows(std::int64_t from, std::int64_t to) const {
    return with(&detail::PairJob::rows, Pair{from, to});
  }

  /// Where the work runs. By default on the GPU if an input or the output lives there, else on the CPU.
  [[nodiscard]] Pairs device(Device where) const { return with(&detail::PairJob::device, where); }

  [[nodiscard]] Pairs threads(int count) const { return with(&detail::PairJob::threads, count); }

  /// The limit on the buffers that results pass through.
  [[nodiscard]] Pairs memory(std::int64_t bytes) const { return with(&detail::PairJob::memory, bytes); }

  [[nodiscard]] Pairs progress(Progress report) const {
    return with(&detail::PairJob::progress, std::move(report));
  }

  /// Results of another type.
  template <Element Other>
  [[nodiscard]] Pairs<Other> as() const {
    if (std::holds_alternative<detail::PairFunctor>(job_.function) && dtype_of<Other> != dtype_of<R>) {
      throw ArgumentError("pairs: a functor's results have the type that it returns");
    }
    return Pairs<Other>(job_);
  }

  std::int64_t size() const { return detail::pairs_size(job_); }

  /// {size()} for a triangle, {rows, columns} for a rectangle.
  Shape shape() const { return detail::pairs_shape(job_); }

  auto to_vector() const {
    detail::check_pairs_fit_host(job_);
    std::vector<std::conditional_t<std::is_same_v<R, bool>, std::uint8_t, R>> values(size());
    detail::pairs_into(job_, {values.data(), size(), dtype_of<R>, false});
    return values;
  }

  DeviceArray<R> to_device() const {
    DeviceArray<R> values(size());
    into(values);
    return values;
  }

  /// Into size() elements on the host or on the GPU. Waits.
  template <class Array>
    requires Input<std::remove_cvref_t<Array>>
  void into(Array&& out) const {
    detail::pairs_into(job_, writable(out));
  }

  /// From the GPU's memory into the GPU's memory, on a stream. Waits only to check integers.
  template <class Array>
    requires OnDevice<std::remove_cvref_t<Array>>
  void into(On where, Array&& out) const {
    detail::pairs_into(job_, writable(out), where.stream);
  }

  /// Calls `callback(Chunk<R>)` in order, on this thread, while the next chunks are computed.
  template <class Callback>
  void for_each_chunk(Callback&& callback) const {
    detail::pairs_in_chunks(job_, [&](std::int64_t first, const void* values, std::int64_t count) {
      callback(Chunk<R>{first, {static_cast<const R*>(values), static_cast<std::size_t>(count)}});
    });
  }

  /// Writes a .npy file, which takes its name only when it is whole and synced.
  void save(const std::filesystem::path& path, SaveOptions options = {}) const {
    detail::save_pairs(job_, path.string(), options);
  }

 private:
  template <class Field, class Value>
  Pairs with(Field detail::PairJob::* field, Value value) const {
    Pairs changed = *this;
    changed.job_.*field = std::move(value);
    return changed;
  }

  template <class Array>
  static detail::Elements writable(Array& out) {
    static_assert(dtype_of<ElementOf<Array>> == dtype_of<R>, "the output has another type; see as<T>()");
    if constexpr (requires { *out.data(); }) {
      static_assert(!std::is_const_v<std::remove_reference_t<decltype(*out.data())>>, "the output is const");
    }
    return detail::elements_of(out);
  }

  detail::PairJob job_;
};

namespace detail {

template <class T>
View<T> pair_input(const View<T>& rows) {
  return rows;
}

template <Input Array>
  requires Element<ElementOf<Array>>
auto pair_input(const Array& values) {
  return view(values, {-1});
}

// A range of std::array<T, D>.
template <Input Array, class T = typename ElementOf<Array>::value_type>
  requires std::is_same_v<ElementOf<Array>, std::array<T, sizeof(ElementOf<Array>) / sizeof(T)>>
View<T> pair_input(const Array& points) {
  constexpr auto kDimensions = static_cast<int64_t>(sizeof(ElementOf<Array>) / sizeof(T));
  const Elements elements{data_of(points), static_cast<int64_t>(std::size(points)) * kDimensions, dtype_of<T>,
                          OnDevice<Array>};
  return View<T>(reshape(elements, {-1, kDimensions}));
}

template <class Array>
concept PairInput = requires(const Array& array) { pair_input(array); };

template <PairInput Array>
using PairElement = std::remove_cvref_t<decltype(*pair_input(std::declval<const Array&>()).data())>;

inline namespace ONEFOLD_COMPILER {

template <class T, class Function>
auto make_pairs(const ArrayView& a, const std::optional<ArrayView>& b, const Function& function) {
  if constexpr (std::is_convertible_v<Function, Metric>) {
    return Pairs<RoundedOf<T>>({a, b, Metric(function)});
  } else if constexpr (std::is_same_v<Function, Op>) {
    return Pairs<T>({a, b, function});
  } else {
    static_assert(PairFunctorOf<Function, T>,
                  "pairs takes a metric, an op, or a functor of two values or two Points");
    return Pairs<typename OverRows<Function, T>::Result>({a, b, erase_functor<T>(function)});
  }
}

}  // namespace ONEFOLD_COMPILER
}  // namespace detail

inline namespace ONEFOLD_COMPILER {

/// An input is an array of values, a two-dimensional View with a point in each row, or a range of std::array.
/// `function` is a metric, an op, or your own functor.
template <detail::PairInput A, class Function = Metric>
  requires(!detail::PairInput<Function>)
auto pairs(const A& a, const Function& function = {}) {
  return detail::make_pairs<detail::PairElement<A>>(detail::pair_input(a).untyped(), std::nullopt, function);
}

template <detail::PairInput A, detail::PairInput B, class Function = Metric>
auto pairs(const A& a, const B& b, const Function& function = {}) {
  return detail::make_pairs<detail::PairElement<A>>(detail::pair_input(a).untyped(),
                                                    detail::pair_input(b).untyped(), function);
}

}  // namespace ONEFOLD_COMPILER
}  // namespace onefold
