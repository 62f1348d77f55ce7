// Arrays and single values in GPU memory.
#pragma once

#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "onefold/detail/needs_cxx20.hpp"
#include "onefold/device.hpp"

namespace onefold {

namespace detail {

struct FreeOnDevice {
  void operator()(void* pointer) const noexcept;
};

void* allocate_on_device(std::size_t count, std::size_t element_bytes);

// Both wait for the stream.
void copy_to_device(void* to, const void* from, std::size_t bytes, Stream stream);
void copy_to_host(void* to, const void* from, std::size_t bytes, Stream stream);

// thrust::host_vector is contiguous, though its iterators do not say so.
template <class Range>
concept OnHost = std::ranges::contiguous_range<const Range&> || requires(const Range& range) {
  typename Range::allocator_type;
  { range.data() } -> std::same_as<const typename Range::value_type*>;
  range.size();
};

template <OnHost Range>
using HostValue = std::remove_cvref_t<decltype(*std::ranges::data(std::declval<const Range&>()))>;

}  // namespace detail

/// `size()` elements of GPU memory that someone else owns.
template <class T>
class DeviceView {
 public:
  DeviceView(T* data, std::size_t size) : data_(data), size_(size) {}

  T* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  T* data_;
  std::size_t size_;
};

/// Device, managed or pinned memory. A plain host pointer is refused when the view is used.
template <class T>
DeviceView<T> device_view(T* pointer, std::size_t size) {
  return {pointer, size};
}

/// Owns an array on the current GPU. Its destructor waits for the work that may still use it.
template <class T>
  requires std::is_trivially_copyable_v<T>
class DeviceArray {
 public:
  DeviceArray() = default;

  /// Not initialised.
  explicit DeviceArray(std::size_t size)
      : memory_(detail::allocate_on_device(size, sizeof(T))), size_(size) {}

  /// A copy of host values.
  template <detail::OnHost Range>
    requires std::same_as<detail::HostValue<Range>, T>
  explicit DeviceArray(const Range& values) : DeviceArray(std::ranges::size(values)) {
    detail::copy_to_device(data(), std::ranges::data(values), size_ * sizeof(T), nullptr);
  }

  T* data() { return static_cast<T*>(memory_.get()); }
  const T* data() const { return static_cast<const T*>(memory_.get()); }
  std::size_t size() const { return memory_ ? size_ : 0; }

 private:
  std::unique_ptr<void, detail::FreeOnDevice> memory_;
  std::size_t size_ = 0;
};

template <detail::OnHost Range>
DeviceArray(const Range&) -> DeviceArray<detail::HostValue<Range>>;

/// A result that stays on the GPU. It may go out of scope while later work on its stream, or a graph that
/// captured its call, still reads it. Copies share the value.
template <class T>
class DeviceScalar {
 public:
  DeviceScalar(std::shared_ptr<void> memory, Stream stream) : memory_(std::move(memory)), stream_(stream) {}

  /// For the next kernel on the stream.
  T* data() const { return static_cast<T*>(memory_.get()); }

  /// Waits for the stream, which must still exist.
  T value() const {
    T result;
    detail::copy_to_host(&result, data(), sizeof result, stream_);
    return result;
  }

 private:
  std::shared_ptr<void> memory_;
  Stream stream_;
};

namespace detail {

template <class T>
DeviceView<const T> view_on_device(const DeviceView<T>& view) {
  return {view.data(), view.size()};
}

template <class T>
DeviceView<const T> view_on_device(const DeviceArray<T>& array) {
  return {array.data(), array.size()};
}

// thrust::device_vector, known by its pointer type so that no Thrust header is needed.
template <class Vector>
  requires requires(const Vector& vector) {
    { vector.data().get() } -> std::convertible_to<const typename Vector::value_type*>;
  }
DeviceView<const typename Vector::value_type> view_on_device(const Vector& vector) {
  return {vector.data().get(), vector.size()};
}

}  // namespace detail

/// A DeviceArray, a DeviceView or a thrust::device_vector.
template <class Array>
concept OnDevice = requires(const Array& array) { detail::view_on_device(array); };

/// Waits for `stream`, and copies.
template <OnDevice Array>
auto to_host(const Array& array, Stream stream = nullptr) {
  const auto view = detail::view_on_device(array);
  using T = std::remove_cvref_t<decltype(*view.data())>;
  std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(view.size());
  detail::copy_to_host(values.data(), view.data(), view.size() * sizeof(T), stream);
  return values;
}

template <class T>
T to_host(const DeviceScalar<T>& scalar) {
  return scalar.value();
}

}  // namespace onefold
