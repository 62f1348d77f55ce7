#pragma once

#include "onefold/exact/portable.hpp"

namespace onefold {

/// One row of a two-dimensional input, as a functor over pairs receives it.
template <class T>
class Point {
 public:
  ONEFOLD_INLINE Point(const T* first, std::int64_t stride, int size)
      : first_(first), stride_(stride), size_(size) {}

  ONEFOLD_INLINE T operator[](int coordinate) const { return first_[coordinate * stride_]; }
  ONEFOLD_INLINE int size() const { return size_; }

 private:
  const T* first_;
  std::int64_t stride_;
  int size_;
};

}  // namespace onefold
