#include "dispatch/views.hpp"

#include <algorithm>

#include "base/float_mode.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "dispatch/arguments.hpp"
#include "onefold/array.hpp"

namespace onefold::detail {
namespace {

// The offsets of a view's first and last element in memory.
struct Reach {
  int64_t least = 0;
  int64_t greatest = 0;
};

// Of a view that has elements.
Reach reach_of(const char* operation, const ArrayView& array) {
  int128 least = 0;
  int128 greatest = 0;
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    const int128 span = int128{array.shape[axis] - 1} * array.strides[axis];
    (span < 0 ? least : greatest) += span;
    if (greatest - least >= PTRDIFF_MAX / 16) {
      throw ArgumentError(join(operation, ": no memory has shape ", shape_text(array.shape), " with strides ",
                               shape_text(array.strides)));
    }
  }
  return {static_cast<int64_t>(least), static_cast<int64_t>(greatest)};
}

int64_t count_of(const char* operation, const ArrayView& array) {
  if (array.shape.size() != array.strides.size()) {
    throw ArgumentError(join(operation, ": shape ", shape_text(array.shape), " and strides ",
                             shape_text(array.strides), " differ in length"));
  }
  return detail::count_of(operation, array.shape);
}

const void* moved(const ArrayView& array, int64_t elements) {
  return static_cast<const char*>(array.data) + (elements * size_of(array.type));
}

const char* place_of(const ArrayView& array) { return array.on_device ? "on a GPU" : "on the host"; }

}  // namespace

int64_t count_of(const char* operation, const Shape& shape) {
  // An axis of length 0 does not excuse the others: reducing it leaves a result of their size.
  int64_t count = 1;
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, greater<int64_t>(length, 1), &count) ||
        count > PTRDIFF_MAX / 16) {
      throw ArgumentError(join(operation, ": no array has shape ", shape_text(shape)));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

cuda::Extent extent_of(const char* operation, const ArrayView& array, const char* role) {
  const int64_t count = count_of(operation, array);
  if (count == 0) return {nullptr, 0, role};
  if (array.data == nullptr)
    throw ArgumentError(join(operation, ": ", role, " has ", count, " elements and a null pointer"));
  if (reinterpret_cast<std::uintptr_t>(array.data) % size_of(array.type) != 0) {
    throw ArgumentError(
        join(operation, ": ", role, " (", array.data, ") is misaligned for ", name_of(array.type)));
  }
  const auto [least, greatest] = reach_of(operation, array);
  return {moved(array, least), static_cast<size_t>((greatest - least + 1) * size_of(array.type)), role};
}

size_t checked_axis(const char* operation, int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    throw ArgumentError(join(operation, ": axis ", axis, " is out of range for an array of ", count,
                             count == 1 ? " dimension" : " dimensions"));
  }
  return axis < 0 ? axis + count : axis;
}

Shape index_at(const Shape& shape, int64_t place) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; place /= shape[axis]) index[axis] = place % shape[axis];
  return index;
}

bool is_c_contiguous(const ArrayView& array) {
  int64_t expected = 1;
  for (size_t axis = array.shape.size(); axis-- > 0;) {
    if (array.shape[axis] > 1 && array.strides[axis] != expected) return false;
    expected *= array.shape[axis];
  }
  return true;
}

ArrayView broadcast(const char* operation, const ArrayView& other, const Shape& shape, const char* role) {
  count_of(operation, other);
  ArrayView result{other.data, other.type, shape, Shape(shape.size(), 0), other.on_device};
  for (size_t back = 1; back <= other.shape.size(); ++back) {
    const int64_t length = other.shape[other.shape.size() - back];
    if (back > shape.size() || (length != 1 && length != shape[shape.size() - back])) {
      throw ArgumentError(join(operation, ": ", role, " has shape ", shape_text(other.shape),
                               ", which does not broadcast to the input's ", shape_text(shape)));
    }
    if (length != 1) result.strides[shape.size() - back] = other.strides[other.shape.size() - back];
  }
  return result;
}

ArrayView broadcast_mask(const char* operation, const ArrayView& mask, const Shape& shape) {
  if (size_of(mask.type) != 1)
    throw ArgumentError(join(operation, ": the mask is ", name_of(mask.type), "; it must be bool or bytes"));
  return broadcast(operation, mask, shape, "the mask");
}

bool overlaps(const char* operation, Beside read, const void* first, size_t bytes) {
  if (read.array == nullptr) return false;
  const cuda::Extent extent = extent_of(operation, *read.array, read.role);
  const auto a = reinterpret_cast<std::uintptr_t>(extent.first);
  const auto b = reinterpret_cast<std::uintptr_t>(first);
  return std::max(a, b) < std::min(a + extent.bytes, b + bytes);
}

void deliver(const char* operation, const ArrayView& input, std::initializer_list<Beside> others,
             std::span<cuda::Output> outputs, const Context& context, const std::function<void()>& work) {
  std::vector<cuda::Extent> inputs;  // on a GPU
  const auto check = [&](const ArrayView& array, const char* role) {
    const cuda::Extent extent = extent_of(operation, array, role);
    if (input.on_device) inputs.push_back(extent);
  };
  check(input, "the input");
  for (const Beside& other : others) {
    if (other.array == nullptr) continue;
    check(*other.array, other.role);
    if (other.array->on_device != input.on_device) {
      throw ArgumentError(join(operation, ": the input is ", place_of(input), " and ", other.role, " ",
                               place_of(*other.array)));
    }
  }
  for (const cuda::Output& output : outputs) {
    if (output.count > 0 && output.data == nullptr)
      throw ArgumentError(join(operation, ": the target of into() is null"));
  }
  if (input.on_device) return cuda::deliver(operation, inputs, outputs, context, work);
  if (!context.waits)
    throw ArgumentError(join(operation, ": on(stream) is for data on a GPU, and the input is on the host"));
  const DefaultFloatMode mode;
  work();
}

ArrayView strided(const Elements& elements, Shape shape, Shape strides, int64_t first) {
  check_elements("view", elements);
  ArrayView array{elements.data, elements.type, std::move(shape), std::move(strides), elements.on_device};
  if (count_of("view", array) == 0) return array;
  const auto [least, greatest] = reach_of("view", array);
  if (first < -least || first >= elements.count - greatest) {
    throw ArgumentError(join("view: shape ", shape_text(array.shape), " with strides ",
                             shape_text(array.strides), " from element ", first, " reaches outside the ",
                             elements.count, " elements"));
  }
  array.data = moved(array, first);
  return array;
}

ArrayView transposed(const ArrayView& array, const Shape& order) {
  count_of("transpose", array);
  const size_t rank = array.shape.size();
  ArrayView result = array;
  std::vector<bool> taken(rank);
  for (size_t k = 0; k < std::max(rank, order.size()); ++k) {
    const bool fits = order.empty() || order.size() == rank;
    const size_t axis = order.empty() || !fits ? rank - 1 - k : checked_axis("transpose", order[k], rank);
    if (!fits || taken[axis]) {
      throw ArgumentError(join("transpose: ", shape_text(order), " is no order of ", rank, " axes"));
    }
    taken[axis] = true;
    result.shape[k] = array.shape[axis];
    result.strides[k] = array.strides[axis];
  }
  return result;
}

ArrayView sliced(const ArrayView& array, int64_t axis, int64_t first, int64_t end, int64_t step) {
  const bool has_elements = extent_of("slice", array, "the input").bytes > 0;
  const size_t at = checked_axis("slice", axis, array.shape.size());
  const int64_t length = array.shape[at];
  const bool inside =
      step > 0 ? 0 <= first && first <= end && end <= length : -1 <= end && end <= first && first < length;
  if (step == 0 || !inside) {
    throw ArgumentError(
        join("slice: an axis of length ", length, " has no slice from ", first, " to ", end, " by ", step));
  }
  ArrayView result = array;
  result.shape[at] = first == end ? 0 : ((end - first - (step > 0 ? 1 : -1)) / step) + 1;
  if (has_elements && result.shape[at] > 0) result.data = moved(array, first * array.strides[at]);
  if (has_elements && result.shape[at] > 1) result.strides[at] *= step;
  return result;
}

OwnedArray allocate_array(const char* operation, const ArrayView& beside, DType type, Shape shape,
                          Stream stream) {
  const int64_t count = count_of(operation, shape);
  std::shared_ptr<void> memory;
  if (beside.on_device) {
    memory = cuda::allocate_array(operation, extent_of(operation, beside, "the input"), count * size_of(type),
                                  stream);
  } else {
    memory = allocate_on_host(static_cast<double>(count) * size_of(type), join("the result of ", operation));
  }
  return {reshape({memory.get(), count, type, beside.on_device}, std::move(shape)), memory,
          static_cast<size_t>(count)};
}

std::shared_ptr<void> allocate_scalar(const char* operation, const ArrayView& beside, Stream stream) {
  std::shared_ptr<void> slot;
  deliver(operation, beside, {}, {}, Context::queued({stream}),
          [&] { slot = cuda::allocate_scalar(stream); });
  return slot;
}

void copy_into(const char* operation, const ArrayView& beside, void* target, const void* value, size_t bytes,
               Stream stream) {
  cuda::copy_into(operation, extent_of(operation, beside, "the input"), target, value, bytes, stream);
}

void refuse_host_access() { throw ArgumentError("this Array is on a GPU; to_host() copies its elements"); }

}  // namespace onefold::detail
