// What the operations take as an array.
#pragma once

#include <ranges>

#include "onefold/core/query.hpp"
#include "onefold/device_array.hpp"

namespace onefold {

/// Any contiguous range in host memory, or an array on a GPU.
template <class Array>
concept Input = OnDevice<Array> || detail::OnHost<Array>;

namespace detail {

template <Input Array>
auto data_of(const Array& array) {
  if constexpr (OnDevice<Array>) {
    return view_on_device(array).data();
  } else {
    return std::ranges::data(array);
  }
}

}  // namespace detail

template <Input Array>
using ElementOf = std::remove_cvref_t<decltype(*detail::data_of(std::declval<const Array&>()))>;

namespace detail {

template <Input Array>
Elements elements_of(const Array& array) {
  static_assert(Element<ElementOf<Array>>,
                "onefold takes bool, 8- to 64-bit integers, float16, bfloat16, float and double");
  return {data_of(array), static_cast<int64_t>(std::size(array)), dtype_of<ElementOf<Array>>,
          OnDevice<Array>};
}

}  // namespace detail
}  // namespace onefold
