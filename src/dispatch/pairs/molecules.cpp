#include "dispatch/pairs/molecules.hpp"

#include <algorithm>
#include <numeric>

namespace onefold::detail {

Molecules::Molecules(const BinJob& bins) : molecules_(bins.molecules) {
  for (int side = 0; side < 2 && !molecules_[0].empty(); ++side) {
    if (bins.labels) {
      indices_[side] = (*bins.labels)[side];
    } else {
      std::vector<uint32_t>& all = indices_[side].emplace_back(molecules_[side].size());
      std::iota(all.begin(), all.end(), 0);
    }
    const auto molecule = [&](uint32_t index) { return molecules_[side][index]; };
    for (std::vector<uint32_t>& indices : indices_[side]) {
      std::erase_if(indices, [&](uint32_t index) { return molecule(index) == kNoIndex; });
      std::ranges::stable_sort(indices, {}, molecule);
    }
  }
}

std::vector<Molecules::Members> Molecules::shared_by(size_t s, size_t t) const {
  std::vector<Members> shared;
  std::span<const uint32_t> left[] = {indices_[0][s], indices_[1][t]};
  while (!left[0].empty() && !left[1].empty()) {
    const uint32_t molecule = lesser(molecules_[0][left[0][0]], molecules_[1][left[1][0]]);
    const auto take = [&](int side) {
      size_t count = 0;
      while (count < left[side].size() && molecules_[side][left[side][count]] == molecule) ++count;
      return std::exchange(left[side], left[side].subspan(count)).first(count);
    };
    const Members members{take(0), take(1)};
    if (!members.rows.empty() && !members.columns.empty()) shared.push_back(members);
  }
  return shared;
}

}  // namespace onefold::detail
