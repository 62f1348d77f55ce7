// DLPack's two managed tensors, and its names for our element types.
#pragma once

#include <nanobind/ndarray.h>

#include "onefold/dtype.hpp"

namespace onefold::python::dlpack {

using nanobind::dlpack::dltensor, nanobind::dlpack::dtype, nanobind::dlpack::dtype_code;

// In a capsule named "dltensor".
struct Managed {
  dltensor tensor;
  void* context;
  void (*deleter)(Managed*);
};

// In a capsule named "dltensor_versioned".
struct Versioned {
  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  dltensor tensor;
};

inline constexpr std::uint64_t kReadOnlyOrCopied = 3;

enum DeviceType : std::uint8_t { kHost = 1, kCuda = 2, kPinned = 3, kManaged = 13 };

constexpr dtype dtype_for(DType type) {
  dtype_code code = is_signed_integer(type) ? dtype_code::Int : dtype_code::UInt;
  if (is_float(type)) code = type == DType::bfloat16 ? dtype_code::Bfloat : dtype_code::Float;
  if (type == DType::boolean) code = dtype_code::Bool;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(type)), 1};
}

}  // namespace onefold::python::dlpack
