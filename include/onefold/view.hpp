// Arrays of any shape and strides, on the host or on a GPU. A view owns nothing.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "onefold/input.hpp"

namespace onefold {

using Shape = std::vector<std::int64_t>;

/// An array whose element type is known at run time. Strides count elements, and may be 0 or negative.
struct ArrayView {
  const void* data = nullptr;
  DType type = DType::float64;
  Shape shape;
  Shape strides;
  bool on_device = false;
};

template <Element T>
class View {
 public:
  explicit View(ArrayView untyped) : untyped_(std::move(untyped)) {}

  const T* data() const { return static_cast<const T*>(untyped_.data); }
  const Shape& shape() const { return untyped_.shape; }
  const Shape& strides() const { return untyped_.strides; }
  const ArrayView& untyped() const { return untyped_; }

 private:
  ArrayView untyped_;
};

namespace detail {

// Throws ArgumentError unless `shape` has exactly as many elements. One length may be -1: whatever is left.
ArrayView reshape(const Elements& elements, Shape shape);

}  // namespace detail

/// The elements of `array` in C order: `view(coordinates, {n, 3})`, or `view(coordinates, {-1, 3})`.
template <Input Array>
View<ElementOf<Array>> view(const Array& array, Shape shape) {
  return View<ElementOf<Array>>(detail::reshape(detail::elements_of(array), std::move(shape)));
}

}  // namespace onefold
