// Random questions, and random segments and groups against the oracle.
#pragma once

#include "support/arrays.hpp"

namespace onefold::testing {

template <class T>
T pick(const std::vector<T>& choices, Random& random) {
  return choices[random() % choices.size()];
}

inline Ask any_ask(Random& random) {
  return {random() % 2 == 0, static_cast<std::int64_t>(random() % 3), pick<int>({0, 0, 4, 8}, random)};
}

inline ::testing::AssertionResult agrees_by_segment(const Located& data, const ArrayView& view,
                                                    const std::vector<std::int64_t>& offsets, Ask ask = {}) {
  const std::vector<std::uint64_t> elements = data.read(view);
  std::vector<Members> members(offsets.size() - 1);
  for (std::size_t k = 0; k < members.size(); ++k) {
    for (std::int64_t at = offsets[k]; at < offsets[k + 1]; ++at) members[k].add(elements[at], at);
  }
  const Data<std::int64_t> placed(view.on_device, offsets);
  return agrees(view, segments(placed()), members, ask, 3);
}

template <class Label>
::testing::AssertionResult agrees_by_group(const Located& data, int count, Random& random, Ask ask = {}) {
  std::vector<Label> labels(data.sample().size());
  std::vector<Members> members(count);
  for (std::size_t k = 0; k < labels.size(); ++k) {
    labels[k] = static_cast<Label>(random() % count);
    members[labels[k]].add(data.sample().bits(k), static_cast<std::int64_t>(k));
  }
  const Data<Label> placed(data.all().on_device, labels);
  return agrees(data.all(), groups(placed(), count), members, ask, 3);
}

inline std::vector<std::int64_t> random_offsets(std::int64_t size,
                                                const std::function<std::int64_t()>& length) {
  std::vector<std::int64_t> offsets{0};
  while (offsets.back() < size) offsets.push_back(std::min(size, offsets.back() + length()));
  return offsets;
}

}  // namespace onefold::testing
