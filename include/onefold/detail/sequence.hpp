// What the calls that take iterators know of them: how many elements there are, and where.
#pragma once

#include <iterator>
#include <span>

#include "onefold/array.hpp"
#include "onefold/detail/compiler.hpp"
#include "onefold/functors.hpp"
#ifdef __CUDACC__
#include <thrust/iterator/iterator_traits.h>
#include <thrust/type_traits/is_contiguous_iterator.h>
#endif

namespace onefold::detail {

// Thrust's iterators give proxies, so the standard's concepts do not always accept them.
template <class It>
concept Indexed = requires(const It& first) {
  typename std::iter_value_t<It>;
  first[first - first];
};

template <class It>
concept Iterator = Indexed<It> || std::forward_iterator<It>;

// The iterator past the last element, or a length.
template <class End, class It>
concept EndOf = std::same_as<End, It> || std::integral<End>;

inline namespace ONEFOLD_COMPILER {

#ifdef __CUDACC__
template <class It>
concept ThrustsContiguous = !std::is_pointer_v<It> && thrust::is_contiguous_iterator<It>::value;

// As in Thrust, an iterator that reads no memory is the GPU's.
template <class It>
concept ThrustsForGpu = Indexed<It> && requires {
  typename It::iterator_category;
} && std::is_convertible_v<typename thrust::iterator_system<It>::type, thrust::device_system_tag>;
#else
template <class It>
concept ThrustsContiguous = false;

template <class It>
concept ThrustsForGpu = false;
#endif

template <class It>
concept HasPointer = ThrustsContiguous<It> && requires(const It& first) { first.get(); };

template <class It>
concept Wrapper = requires(const It& first) { first.base(); };

// A plain pointer, if the elements are contiguous.
template <class It>
auto unwrapped(const It& first) {
  using Pointer = const std::iter_value_t<It>*;
  if constexpr (HasPointer<It>) {
    return Pointer{first.get()};
  } else if constexpr (ThrustsContiguous<It> && Wrapper<It>) {
    return unwrapped(first.base());
  } else if constexpr (std::contiguous_iterator<It>) {
    return Pointer{std::to_address(first)};
  } else {
    return first;
  }
}

// The elements of a call, which is queued on a stream if `kQueued`.
template <class It, bool kQueued>
class Sequence {
  using Unwrapped = decltype(unwrapped(std::declval<const It&>()));

 public:
  using T = std::iter_value_t<It>;
  static constexpr bool kIsContiguous = std::is_pointer_v<Unwrapped>;
  static constexpr bool kOnDevice = kQueued || ThrustsForGpu<It>;

  template <class End>
  Sequence(const char* name, const It& first, const End& end, Stream stream = nullptr)
      : first_(unwrapped(first)), call_{name, count_of(first, end)} {
    if (call_.count < 0)
      throw ArgumentError(std::string(name) + ": the range has " + std::to_string(call_.count) + " elements");
    call_.context = kQueued ? Context::queued(on(stream)) : Context::on_host();
    if constexpr (kIsContiguous) {
      call_.data = first_;
      call_.element_bytes = sizeof(T);
    }
  }

  const FunctorCall& call() const { return call_; }

  template <class Function>
  static constexpr bool kRunsOnDevice = kOnDevice || (std::is_pointer_v<It> && kIsDeviceLambda<Function>);

  // A functor is compiled for one side, so a pointer cannot choose the side at run time.
  template <bool kForDevice, class Function>
  OfElement<Unwrapped, Function, kForDevice> terms(const Function& function) const {
    static_assert(Indexed<It>, "a call with a functor needs iterators with random access");
    if constexpr (std::is_pointer_v<It> && !kForDevice) {
      if (call_.count > 0 && memory_of(first_) == Memory::device) {
        throw ArgumentError(std::string(call_.name) +
                            ": the pointer is to GPU memory; with a functor, pass device_view(pointer, n)");
      }
    }
    return {first_, function};
  }

  // Calls `use` with the elements as an Input. Those that are not contiguous are copied first.
  template <class Use>
  auto with_array(Use use) const {
    const auto count = static_cast<size_t>(call_.count);
    if constexpr (kIsContiguous && kOnDevice) {
      return use(device_view(first_, count));
    } else if constexpr (kIsContiguous) {
      if constexpr (std::is_pointer_v<It>) {
        if (count > 0 && memory_of(first_) != Memory::host) return use(device_view(first_, count));
      }
      return use(std::span(first_, count));
    } else if constexpr (kOnDevice) {
#ifdef __CUDACC__
      const std::shared_ptr<void> copy = allocate_terms(call_, sizeof(T));
      launch_store(terms<true>(Identity{}), call_.count, static_cast<T*>(copy.get()), call_.context.stream);
      return use(device_view(static_cast<const T*>(copy.get()), count));
#else
      static_assert(!kOnDevice, "an iterator that runs on a GPU needs nvcc");
#endif
    } else {
      const OwnedArray copy = allocate_array(call_.name, {}, dtype_of<T>, {call_.count}, nullptr);
      auto* const values = static_cast<T*>(copy.memory.get());
      It next = first_;
      for (size_t k = 0; k < count; ++k, ++next) values[k] = *next;
      return use(std::span<const T>(values, count));
    }
  }

 private:
  template <class End>
  static int64_t count_of(const It& first, const End& end) {
    if constexpr (std::integral<End>) {
      return static_cast<int64_t>(end);
    } else if constexpr (Indexed<It>) {
      return static_cast<int64_t>(end - first);
    } else {
      return std::ranges::distance(first, end);
    }
  }

  Unwrapped first_;
  FunctorCall call_;
};

template <class It>
using Waited = Sequence<It, false>;

template <class It>
using Queued = Sequence<It, true>;

}  // namespace ONEFOLD_COMPILER
}  // namespace onefold::detail
