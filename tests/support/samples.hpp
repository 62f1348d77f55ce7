// Seeded test data of any element type.
#pragma once

#include <cstdint>
#include <cstring>
#include <onefold/dtype.hpp>
#include <random>
#include <vector>

namespace onefold::testing {

using Random = std::mt19937_64;

std::vector<DType> all_types();

// Calls `function.operator()<T>()` with the public C++ type of `type`.
template <class Function>
auto with_type(DType type, Function function) {
  switch (type) {
    case DType::boolean: return function.template operator()<bool>();
    case DType::int8: return function.template operator()<std::int8_t>();
    case DType::int16: return function.template operator()<std::int16_t>();
    case DType::int32: return function.template operator()<std::int32_t>();
    case DType::int64: return function.template operator()<std::int64_t>();
    case DType::uint8: return function.template operator()<std::uint8_t>();
    case DType::uint16: return function.template operator()<std::uint16_t>();
    case DType::uint32: return function.template operator()<std::uint32_t>();
    case DType::uint64: return function.template operator()<std::uint64_t>();
    case DType::float16: return function.template operator()<Float16>();
    case DType::bfloat16: return function.template operator()<BFloat16>();
    case DType::float32: return function.template operator()<float>();
    default: return function.template operator()<double>();
  }
}

struct Sample {
  DType type;
  std::vector<char> bytes;

  template <class T>
  static Sample of(const std::vector<T>& values) {
    const auto* first = reinterpret_cast<const char*>(values.data());
    return {dtype_of<T>, {first, first + (values.size() * sizeof(T))}};
  }

  std::size_t size() const { return bytes.size() / size_of(type); }

  std::uint64_t bits(std::size_t index) const {
    std::uint64_t value = 0;
    std::memcpy(&value, &bytes[index * size_of(type)], size_of(type));
    return value;
  }

  void push(std::uint64_t bits) {
    bytes.insert(bytes.end(), reinterpret_cast<char*>(&bits), reinterpret_cast<char*>(&bits) + size_of(type));
  }
};

// For integers most of these are just bit patterns.
enum class Kind : std::uint8_t {
  narrow,      // a few binades, anywhere in the type's range
  positive,    // the same, near 1 and all of one sign
  wide,        // any finite value
  band,        // a band about as wide as the kernels' windows, crowded at its two ends
  drifting,    // magnitudes that fall and rise along the array
  outliers,    // narrow, with a rare value of any size
  tiny,        // zeros, subnormals and the smallest normals
  huge,        // the largest values
  cancelling,  // wide values and their negatives, and a little that is left
  repeated,    // a few values, both zeros among them, so extremes tie
  sparse_nan,  // narrow, with rare NaNs of either sign
  specials,    // NaNs and infinities everywhere
};
std::vector<Kind> all_kinds();

Sample make_sample(DType type, Kind kind, std::size_t size, Random& random);

}  // namespace onefold::testing
