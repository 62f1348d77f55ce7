// The header of a .npy file: a Python dict of 'descr', 'fortran_order' and 'shape'.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "onefold/dtype.hpp"

namespace onefold::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct ArrayLayout {
  DType type = DType::float64;
  std::vector<std::int64_t> shape;
  bool fortran_order = false;
  bool swap_bytes = false;  // the file's byte order is not this machine's
};

// Throws FileError with the cause, but not the file's name.
ArrayLayout parse_npy_dict(std::string_view text);

// All that comes before the elements of an array in C order. Throws ArgumentError for bfloat16.
std::string npy_header(DType type, const std::vector<std::int64_t>& shape);

// The same for records of named fields, with no padding between them.
std::string npy_header(const std::vector<std::pair<std::string_view, DType>>& fields,
                       const std::vector<std::int64_t>& shape);

}  // namespace onefold::io
