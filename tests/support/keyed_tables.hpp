// Random tables whose rows have labels or offsets, with what goes into each of their results.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/partitions.hpp"

namespace onefold::testing {

enum class Spread : std::uint8_t { uniform, zipf, giant, sorted, sparse };

inline Spread any_spread(Random& random) { return static_cast<Spread>(random() % 5); }

// With `gaps`, some labels are -1.
inline std::vector<std::int64_t> random_labels(std::int64_t rows, std::int64_t groups, Spread spread,
                                               bool gaps, Random& random) {
  std::vector<std::int64_t> labels(rows);
  for (std::int64_t& label : labels) {
    label = static_cast<std::int64_t>(random() % groups);
    if (spread == Spread::zipf)
      label = std::llround(std::pow(groups, std::uniform_real_distribution()(random))) * 7919 % groups;
    if (spread == Spread::giant && random() % 64 != 0) label = groups / 2;
    if (spread == Spread::sparse) label -= label % 16;
    if (gaps && random() % 8 == 0) label = -1;
  }
  if (spread == Spread::sorted) std::ranges::sort(labels);
  return labels;
}

// For each result in C order, the places of its elements in C order, and their rows. `mask` may be empty.
inline std::vector<Members> places_by_label(const Shape& shape, std::int64_t axis,
                                            const std::vector<std::int64_t>& labels, std::int64_t groups,
                                            const std::vector<std::uint8_t>& mask = {}) {
  const auto product = [](auto first, auto end) {
    return std::accumulate(first, end, std::int64_t{1}, std::multiplies());
  };
  const std::int64_t outer = product(shape.begin(), shape.begin() + axis);
  const std::int64_t inner = product(shape.begin() + axis + 1, shape.end());
  std::vector<Members> members(outer * groups * inner);
  for (std::int64_t k = 0; k < outer * shape[axis] * inner; ++k) {
    const std::int64_t row = k / inner % shape[axis];
    if (labels[row] >= 0 && (mask.empty() || mask[k] != 0))
      members[(((k / inner / shape[axis] * groups) + labels[row]) * inner) + (k % inner)].add(k, row);
  }
  return members;
}

// The same with the elements in place of their places.
inline std::vector<Members> elements_of(std::vector<Members> places,
                                        const std::vector<std::uint64_t>& elements) {
  for (Members& each : places) {
    for (std::uint64_t& place : each.bits) place = elements[place];
  }
  return places;
}

// Of all the sample: in C order, in Fortran order, or backwards.
inline ArrayView any_view(const Located& data, const Shape& shape, Random& random) {
  ArrayView plain = data.shaped(shape);
  const auto size = static_cast<std::int64_t>(data.sample().size());
  Shape backwards = plain.strides;
  for (std::int64_t& stride : backwards) stride = -stride;
  switch (size == 0 ? 2 : random() % 5) {
    case 0: return detail::transposed(data.shaped({shape.rbegin(), shape.rend()}), {});
    case 1: return data.strided(shape, backwards, size - 1);
    default: return plain;
  }
}

inline std::size_t elements_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

}  // namespace onefold::testing
