// Results that have a shape, and views with any strides.
#pragma once

#include <array>
#include <memory>

#include "onefold/error.hpp"
#include "onefold/view.hpp"

namespace onefold {
namespace detail {

// Each throws ArgumentError, naming the bad value.
ArrayView strided(const Elements& elements, Shape shape, Shape strides, int64_t first);
ArrayView transposed(const ArrayView& array, const Shape& order);
ArrayView sliced(const ArrayView& array, int64_t axis, int64_t first, int64_t end, int64_t step);

struct OwnedArray {
  ArrayView view;
  std::shared_ptr<void> memory;
  size_t count;
};

// In C order, not initialised, and in the memory where `beside` is. Refused during graph capture.
OwnedArray allocate_array(const char* operation, const ArrayView& beside, DType type, Shape shape,
                          Stream stream);

// One result of at most kResultBytes for a DeviceScalar, on the GPU that holds `beside`.
std::shared_ptr<void> allocate_scalar(const char* operation, const ArrayView& beside, Stream stream);

// Copies a result from the host to the caller's memory on that GPU. Waits.
void copy_into(const char* operation, const ArrayView& beside, void* target, const void* value, size_t bytes,
               Stream stream);

[[noreturn]] void refuse_host_access();

template <class T>
ArrayView untyped(const View<T>& view) {
  return view.untyped();
}

template <Input Range>
ArrayView untyped(const Range& range) {
  const Elements elements = elements_of(range);
  return {elements.data, elements.type, {elements.count}, {1}, elements.on_device};
}

template <class T>
T element_in(const View<T>&);

template <Input Range>
ElementOf<Range> element_in(const Range&);

// A std::array, or a struct like CUDA's float3, whose members x, y and so on are all that it has.
template <class Point>
struct CoordinateIn {};

template <Element T, size_t kCount>
struct CoordinateIn<std::array<T, kCount>> {
  using Type = T;
};

template <class Point>
concept HasZ = std::same_as<decltype(Point::x), decltype(Point::z)>;

template <class Point>
concept HasW = std::same_as<decltype(Point::x), decltype(Point::w)>;

template <class Point>
  requires Element<decltype(Point::x)> && std::same_as<decltype(Point::x), decltype(Point::y)> &&
           (sizeof(Point) == (HasZ<Point> ? (HasW<Point> ? 4 : 3) : 2) * sizeof(Point::x))
struct CoordinateIn<Point> {
  using Type = decltype(Point::x);
};

template <class Range>
concept OfPoints = Input<Range> && requires { typename CoordinateIn<ElementOf<Range>>::Type; };

}  // namespace detail

/// An Input, a View or an Array.
template <class Values>
concept Strided = requires(const Values& values) { detail::element_in(values); };

template <Strided Values>
using ValueOf = decltype(detail::element_in(std::declval<const Values&>()));

/// A result in C order, in the memory where its input was. Copies share the elements. It is also a View, so
/// it can be reduced again. On a GPU, the last copy's destructor waits for the work that may still use it.
template <Element T>
class Array : public View<T> {
 public:
  Array(detail::OwnedArray owned, Stream stream)
      : View<T>(std::move(owned.view)),
        memory_(std::move(owned.memory)),
        size_(owned.count),
        stream_(stream) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }
  bool on_device() const { return this->untyped().on_device; }
  Stream stream() const { return stream_; }

  /// Throws ArgumentError for an array on a GPU: use `to_host`.
  T operator[](std::size_t index) const {
    if (on_device()) detail::refuse_host_access();
    return data()[index];
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_;
  Stream stream_;
};

/// A copy of the elements. For an array on a GPU it waits for the array's stream, which must still exist.
template <class T>
auto to_host(const Array<T>& array) {
  if (array.on_device()) return to_host(device_view(array.data(), array.size()), array.stream());
  return decltype(to_host(device_view(array.data(), 0)))(array.data(), array.data() + array.size());
}

/// Element (i, j, ...) is `values[first + i * strides[0] + j * strides[1] + ...]`. A stride of 0 broadcasts,
/// and a negative one reverses. Throws ArgumentError if any element would lie outside `values`.
template <Input Range>
View<ElementOf<Range>> view(const Range& values, Shape shape, Shape strides, std::int64_t first = 0) {
  return View<ElementOf<Range>>(
      detail::strided(detail::elements_of(values), std::move(shape), std::move(strides), first));
}

/// A range of std::array, float3, double2 or the like, with a point in each row. With `dimensions`, only so
/// many of each one's coordinates: `view_points(atoms, 3)` leaves out the w of a float4.
template <detail::OfPoints Range, class T = typename detail::CoordinateIn<ElementOf<Range>>::Type>
View<T> view_points(const Range& points, std::int64_t dimensions = sizeof(ElementOf<Range>) / sizeof(T)) {
  constexpr std::int64_t kAll = sizeof(ElementOf<Range>) / sizeof(T);
  const auto count = static_cast<std::int64_t>(std::size(points));
  if (dimensions < 1 || dimensions > kAll) {
    throw ArgumentError("view_points: a point has " + std::to_string(kAll) + " coordinates, not " +
                        std::to_string(dimensions));
  }
  return View<T>({detail::data_of(points), dtype_of<T>, {count, dimensions}, {kAll, 1}, OnDevice<Range>});
}

/// Axis k of the result is axis `order[k]`. With no order, the axes are reversed.
template <Strided Values>
View<ValueOf<Values>> transpose(const Values& values, const Shape& order = {}) {
  return View<ValueOf<Values>>(detail::transposed(detail::untyped(values), order));
}

/// The indices first, first + step, ... that come before `end`. `slice(x, 0, n - 1, -1, -1)` reverses axis 0.
template <Strided Values>
View<ValueOf<Values>> slice(const Values& values, std::int64_t axis, std::int64_t first, std::int64_t end,
                            std::int64_t step = 1) {
  return View<ValueOf<Values>>(detail::sliced(detail::untyped(values), axis, first, end, step));
}

}  // namespace onefold
