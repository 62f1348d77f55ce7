// Checks of strided arrays, and the step from a call to the back end where its data lives.
#pragma once

#include "cuda/arrays.hpp"
#include "onefold/view.hpp"

namespace onefold::detail {

// The number of elements. Throws ArgumentError for an impossible shape.
int64_t count_of(const char* operation, const Shape& shape);

// The memory that a view spans. Throws ArgumentError for impossible strides, or a null or misaligned pointer.
cuda::Extent extent_of(const char* operation, const ArrayView& array, const char* role);

// In [0, rank). A negative axis counts from the last.
size_t checked_axis(const char* operation, int64_t axis, size_t rank);

// The index of the element at `place` in C order.
Shape index_at(const Shape& shape, int64_t place);

bool is_c_contiguous(const ArrayView& array);

// `other` with strides for `shape`, by NumPy's rules.
ArrayView broadcast(const char* operation, const ArrayView& other, const Shape& shape, const char* role);
ArrayView broadcast_mask(const char* operation, const ArrayView& mask, const Shape& shape);

// An array that a call reads beside its input, or null.
struct Beside {
  const ArrayView* array = nullptr;
  const char* role = "";
};

// The array in an optional, or null.
auto* if_any(auto& array) { return array ? &*array : nullptr; }

// Whether the memory that the array spans has any of those bytes.
bool overlaps(const char* operation, Beside read, const void* first, size_t bytes);

// Checks the arrays and the outputs. On a GPU it runs `work` as cuda::deliver() does; else just runs it.
void deliver(const char* operation, const ArrayView& input, std::initializer_list<Beside> others,
             std::span<cuda::Output> outputs, const Context& context, const std::function<void()>& work);

}  // namespace onefold::detail
