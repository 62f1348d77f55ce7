// Which elements go into each result: axes, segments or groups.
#pragma once

#include <optional>

#include "onefold/array.hpp"

namespace onefold {

/// Made by `axes`, `all_axes`, `segments` or `groups`. It refers to the arrays that it was given.
struct Over {
  enum class Kind : std::uint8_t { axes, all_axes, segments, groups };

  Kind kind = Kind::all_axes;
  Shape axes = {};
  bool keeps_dims = false;
  std::optional<ArrayView> mask = std::nullopt;
  ArrayView keys = {};  ///< the offsets or the labels
  std::optional<std::int64_t> group_count = std::nullopt;

  /// The reduced axes stay in the result's shape, with length 1.
  [[nodiscard]] Over keepdims(bool keep = true) const {
    Over changed = *this;
    changed.keeps_dims = keep;
    return changed;
  }

  /// The offsets or the labels are a vector along this axis, whose place in the result the groups take.
  [[nodiscard]] Over along(std::int64_t axis) const {
    Over changed = *this;
    changed.axes = {axis};
    return changed;
  }

  /// Only elements whose byte in `admitted` is not 0 count. It is broadcast to the input's shape.
  template <Strided Mask>
  [[nodiscard]] Over where(const Mask& admitted) const {
    Over changed = *this;
    changed.mask = detail::untyped(admitted);
    return changed;
  }
};

/// A negative axis counts from the last.
inline Over axes(Shape list) { return {.kind = Over::Kind::axes, .axes = std::move(list)}; }

template <std::integral... Axes>
Over axes(Axes... list) {
  return axes(Shape{static_cast<std::int64_t>(list)...});
}

inline Over all_axes() { return {}; }

/// Segment k is the rows [offsets[k], offsets[k + 1]) along an axis, by default the first.
template <Strided Offsets>
Over segments(const Offsets& offsets) {
  return {.kind = Over::Kind::segments, .keys = detail::untyped(offsets)};
}

/// Group k is the elements whose label is k, for k in [0, count). By default, count is the largest label + 1.
/// The label -1 is no group.
template <Strided Labels>
Over groups(const Labels& labels, std::optional<std::int64_t> count = std::nullopt) {
  return {.kind = Over::Kind::groups, .keys = detail::untyped(labels), .group_count = count};
}

}  // namespace onefold
