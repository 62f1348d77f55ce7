// The library's answers for untyped test data, through its typed public API.
#pragma once

#include <gtest/gtest.h>

#include <onefold/onefold.hpp>

#include "support/oracle.hpp"
#include "support/samples.hpp"

namespace onefold::testing {

struct Slice {
  DType type;
  const char* data;
  std::size_t size;
  bool on_gpu;

  Slice sub(std::size_t first, std::size_t count) const {
    return {type, data + (first * size_of(type)), count, on_gpu};
  }

  // Calls `function` with a span or a DeviceView of T.
  template <class T, class Function>
  auto as(Function function) const {
    const auto* values = reinterpret_cast<const T*>(data);
    return on_gpu ? function(device_view(values, size)) : function(std::span(values, size));
  }
};

// A sample where a back end can read it.
class Placed {
 public:
  Placed(const Sample& sample, bool on_gpu);
  const Slice& all() const { return all_; }

 private:
  DeviceArray<char> copy_;
  Slice all_;
};

template <class T>
std::uint64_t bits_of(const T& value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

inline std::string sum_text(Int128 sum) { return sum.to_string(); }
inline std::string sum_text(float sum) { return std::to_string(bits_of(sum)); }
inline std::string sum_text(double sum) { return std::to_string(bits_of(sum)); }

template <class T, class Rounded>
Answers answers_of(const Description<T, Rounded>& d) {
  return {d.count,        d.missing,      sum_text(d.sum), bits_of(d.mean), bits_of(d.var),
          bits_of(d.std), bits_of(d.min), bits_of(d.max),  d.argmin,        d.argmax};
}

Oracle oracle_of(const Sample& sample, std::size_t first = 0, std::size_t count = SIZE_MAX);

// Compares `describe` and each of the eight single calls with `expected`.
::testing::AssertionResult agrees(const Slice& slice, Ask ask, const Answers& expected, int threads = 0);

}  // namespace onefold::testing
