#include "onefold/dtype.hpp"

#include <array>
#include <string>

#include "base/text.hpp"

namespace onefold {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",   "int8",   "int16",   "int32",    "int64",   "uint8",  "uint16",
    "uint32", "uint64", "float16", "bfloat16", "float32", "float64"};

}  // namespace

std::string_view name_of(DType type) { return kNames.at(static_cast<std::size_t>(type)); }

DType parse_dtype(std::string_view name) {
  return static_cast<DType>(detail::choose_by_name(name, kNames, "element type"));
}

}  // namespace onefold
