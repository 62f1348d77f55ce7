// Indices count in C order, whatever the order in the file.
#pragma once

#include <vector>

#include "onefold/core/query.hpp"
#include "onefold/exact/order.hpp"

namespace onefold::io {

class FortranOrder {
 public:
  explicit FortranOrder(std::vector<std::int64_t> shape);

  // False where the two orders are the same: with at most one axis longer than 1.
  bool differs_from_c() const { return shape_.size() > 1; }

  // `chunk` lies at `position` in the file, and has the scores in `found`. Improves `best`, whose places are
  // indices in C order. Among equal elements the first in C order may be anywhere in the chunk.
  void offer(const detail::Elements& chunk, std::int64_t position, const detail::Extremes& found,
             detail::Extremes& best) const;

 private:
  template <class T>
  void search_chunk(const T* values, std::int64_t count, std::int64_t position, int search,
                    std::int64_t score, detail::Best& best) const;
  std::int64_t c_index(std::int64_t position) const;

  std::vector<std::int64_t> shape_;
  std::int64_t first_stride_ = 1;  // in C order
};

}  // namespace onefold::io
