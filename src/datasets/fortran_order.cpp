#include "datasets/fortran_order.hpp"

#include <algorithm>

namespace onefold::io {

using detail::Best, std::int64_t;

FortranOrder::FortranOrder(std::vector<int64_t> shape) : shape_(std::move(shape)) {
  std::erase(shape_, 1);
  if (std::ranges::count(shape_, 0) > 0) shape_.clear();
  for (std::size_t axis = 1; axis < shape_.size(); ++axis) first_stride_ *= shape_[axis];
}

int64_t FortranOrder::c_index(int64_t position) const {
  int64_t index = 0;
  for (const int64_t length : shape_) {
    index = (index * length) + (position % length);
    position /= length;
  }
  return index;
}

// Down a column the C index only grows, so a column is left at its first match, or at the row of the best.
template <class T>
void FortranOrder::search_chunk(const T* values, int64_t count, int64_t position, int search, int64_t score,
                                Best& best) const {
  const int64_t rows = shape_[0];
  int64_t useful_rows = best.found() && best.score == score ? (best.place / first_stride_) + 1 : rows;
  for (int64_t top = -(position % rows); top < count; top += rows) {
    const int64_t end = std::min(top + useful_rows, count);
    for (int64_t k = std::max<int64_t>(top, 0); k < end; ++k) {
      if (!detail::has_score(values[k], search, score)) continue;
      best.offer({score, c_index(position + k)});
      useful_rows = k - top + 1;
      break;
    }
  }
}

void FortranOrder::offer(const detail::Elements& chunk, int64_t position, const detail::Extremes& found,
                         detail::Extremes& best) const {
  for (int search = 0; search < detail::kSearchCount; ++search) {
    const Best& candidate = found.best[search];
    if (!candidate.found() || candidate.score < best.best[search].score) continue;
    detail::visit(chunk.type, [&]<class T>() {
      search_chunk(static_cast<const T*>(chunk.data), chunk.count, position, search, candidate.score,
                   best.best[search]);
    });
  }
}

}  // namespace onefold::io
