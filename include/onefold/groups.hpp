// Counts, adding by index, and the groups of keys that are not labels.
#pragma once

#include <ranges>
#include <string>
#include <tuple>

#include "onefold/core/group_calls.hpp"
#include "onefold/core/reduction.hpp"

namespace onefold {
namespace detail {

struct Count : Reduction {
  static constexpr std::string_view kName = "count";
  static constexpr Yields kYields = Yields::count;
  static constexpr Statistic kStatistic = kCount;
  using Terms = TermList<Power<1>>;
};

template <class T>
Array<T> array_beside(const char* name, const ArrayView& beside, Shape shape, Stream stream = nullptr) {
  return {allocate_array(name, beside, dtype_of<T>, std::move(shape), stream), stream};
}

template <class T>
Array<T> count_bins(const ArrayView& labels, const std::optional<ArrayView>& weights, int64_t least,
                    const Options& options) {
  const Context context = Context::in_place(options.threads);
  const int64_t count = bin_count(labels, least, context);
  const Array<T> result = array_beside<T>("bincount", labels, {count});
  bincount(labels, weights, count, result.data(), context);
  return result;
}

template <class Range>
concept Texts = std::ranges::random_access_range<Range> && std::ranges::sized_range<Range> &&
                std::convertible_to<std::ranges::range_reference_t<const Range>, std::string_view> &&
                (std::is_reference_v<std::ranges::range_reference_t<const Range>> ||
                 std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>);

}  // namespace detail

/// How many elements are neither masked nor skipped.
ONEFOLD_REDUCTION(count, detail::Count)

/// `target`, with row k of `source` along `axis` added to its row index[k]. Each element is the exact total,
/// rounded once to the target's type. Waits.
template <Strided Target, Strided Index, Strided Source>
Array<ValueOf<Target>> index_add(const Target& target, const Index& index, const Source& source,
                                 std::int64_t axis = 0, const Options& options = {}) {
  const ArrayView before = detail::untyped(target);
  const auto result = detail::array_beside<ValueOf<Target>>("index_add", before, before.shape);
  detail::index_add(before, detail::untyped(index), detail::untyped(source), axis, result.data(),
                    detail::Context::in_place(options.threads));
  return result;
}

/// The same into your memory, in C order, which may be the target's own.
template <Strided Target, Strided Index, Strided Source>
void index_add(const Target& target, const Index& index, const Source& source, std::int64_t axis,
               Into<ValueOf<Target>> result, const Options& options = {}) {
  detail::index_add(detail::untyped(target), detail::untyped(index), detail::untyped(source), axis,
                    result.pointer, detail::Context::in_place(options.threads));
}

template <Strided Target, Strided Index, Strided Source>
void index_add(On where, const Target& target, const Index& index, const Source& source, std::int64_t axis,
               Into<ValueOf<Target>> result) {
  detail::index_add(detail::untyped(target), detail::untyped(index), detail::untyped(source), axis,
                    result.pointer, detail::Context::queued(where));
}

/// How often each label occurs, from 0 to the largest, in at least `minlength` counts. Waits.
template <Strided Labels>
Array<std::int64_t> bincount(const Labels& labels, std::int64_t minlength = 0, const Options& options = {}) {
  return detail::count_bins<std::int64_t>(detail::untyped(labels), std::nullopt, minlength, options);
}

/// The exact sum of each label's weights, rounded once.
template <Strided Labels, Strided Weights>
Array<double> bincount(const Labels& labels, const Weights& weights, std::int64_t minlength = 0,
                       const Options& options = {}) {
  return detail::count_bins<double>(detail::untyped(labels), detail::untyped(weights), minlength, options);
}

/// Just `length` results, into your memory on the GPU. A larger label is an error.
template <Strided Labels>
void bincount(On where, const Labels& labels, std::int64_t length, Into<std::int64_t> counts) {
  detail::bincount(detail::untyped(labels), std::nullopt, length, counts.pointer,
                   detail::Context::queued(where));
}

template <Strided Labels, Strided Weights>
void bincount(On where, const Labels& labels, const Weights& weights, std::int64_t length,
              Into<double> sums) {
  detail::bincount(detail::untyped(labels), detail::untyped(weights), length, sums.pointer,
                   detail::Context::queued(where));
}

/// Made by `group_by`. Group k has the k-th of the keys that occur, in sorted order.
template <class Keys>
struct GroupBy {
  Keys keys;
  Array<std::int32_t> labels;  ///< of each row; -1 where a key is NaN
  std::int64_t count;

  /// For any reduction or quantile, of an input that has a row for each key along `axis`.
  Over along(std::int64_t axis = 0) const { return groups(labels, count).along(axis); }
};

/// Keys of any element type, on either device. -0 and +0 are one key. Waits.
template <Strided Keys>
GroupBy<Array<ValueOf<Keys>>> group_by(On where, const Keys& keys) {
  const ArrayView given = detail::untyped(keys);
  const auto labels = detail::array_beside<std::int32_t>("group_by", given, given.shape, where.stream);
  std::optional<Array<ValueOf<Keys>>> distinct;
  const auto allocate = [&](std::int64_t count) -> void* {
    return distinct.emplace(detail::array_beside<ValueOf<Keys>>("group_by", given, {count}, where.stream))
        .data();
  };
  detail::label_keys(given, std::nullopt, labels.data(), allocate, {.stream = where.stream});
  return {distinct.value(), labels, distinct.value().shape()[0]};
}

template <Strided Keys>
  requires(!detail::Texts<Keys>)
auto group_by(const Keys& keys) {
  return group_by(On{}, keys);
}

/// Strings, on the host. They sort by their bytes, which for UTF-8 is by code point.
template <detail::Texts Keys>
GroupBy<std::vector<std::string>> group_by(const Keys& keys) {
  const auto text = [&](std::int64_t k) { return std::string_view(std::ranges::begin(keys)[k]); };
  const auto labels = detail::array_beside<std::int32_t>("group_by", {}, {std::ranges::ssize(keys)});
  std::vector<std::string> distinct;
  for (const std::int64_t place : detail::label_texts(std::ranges::ssize(keys), text, labels.data(), {}))
    distinct.emplace_back(text(place));
  const auto count = static_cast<std::int64_t>(distinct.size());
  return {std::move(distinct), labels, count};
}

/// Several keys for each row, on the host. `keys` is a tuple with a vector for each, and the first sorts
/// first.
template <class First, class... Rest>
  requires(sizeof...(Rest) > 0 && !std::same_as<First, On>)
auto group_by(const First& first, const Rest&... rest) {
  const auto combine = [](const auto& major, const auto&... minors) {
    const auto labels = detail::array_beside<std::int32_t>("group_by", {}, major.labels.shape());
    ArrayView so_far = major.labels.untyped();
    std::vector<std::int64_t> places;
    for (const ArrayView& minor : {minors.labels.untyped()...}) {
      places = detail::label_together(so_far, minor, labels.data(), {});
      so_far = labels.untyped();
    }
    const auto keys_of = [&](const auto& one) {
      std::vector<std::remove_cvref_t<decltype(one.keys[0])>> keys;
      keys.reserve(places.size());
      for (const std::int64_t place : places) keys.push_back(one.keys[one.labels[place]]);
      return keys;
    };
    auto keys = std::make_tuple(keys_of(major), keys_of(minors)...);
    return GroupBy<decltype(keys)>{std::move(keys), labels, static_cast<std::int64_t>(places.size())};
  };
  return combine(group_by(first), group_by(rest)...);
}

}  // namespace onefold
