// From keys of any values to labels, on each back end. Keys are numbered in sorted order; a missing one gets
// the label -1.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "onefold/device.hpp"
#include "reduce/lines.hpp"
#include "select/sort_key.hpp"

namespace onefold::detail {

// Labels have 32 bits, and a sign.
inline constexpr int64_t kMostKeys = INT32_MAX;

struct NumberKeys {
  const void* data;
  DType type;
  int64_t count;
  int64_t stride;
  const uint8_t* mask = nullptr;  // on the host only
  int64_t mask_stride = 0;

  ONEFOLD_INLINE uint64_t bits(int64_t k) const { return load_bits(type, data, k * stride); }

  ONEFOLD_INLINE bool is_missing(int64_t k) const {
    return is_nan_bits(type, bits(k)) || (mask != nullptr && mask[k * mask_stride] == 0);
  }

  // -0 and +0 are one key.
  ONEFOLD_INLINE uint64_t canonical(int64_t k) const {
    return is_float(type) && bits(k) == format_of(type).sign() ? 0 : bits(k);
  }

  ONEFOLD_INLINE uint64_t sorted_as(int64_t k) const { return sort_key(type, canonical(k)); }
};

}  // namespace onefold::detail

// Each writes a label for every key, and returns the first place of each distinct one.
namespace onefold::cpu {

std::vector<int64_t> label_numbers(const detail::NumberKeys& keys, int32_t* labels, int threads);
std::vector<int64_t> label_texts(int64_t count, const std::function<std::string_view(int64_t)>& text,
                                 int32_t* labels, int threads);

// The keys are pairs of labels: those that `labels` has, and then `minor`.
std::vector<int64_t> label_pairs(int64_t count, const int32_t* minor, int32_t* labels, int threads);

}  // namespace onefold::cpu

namespace onefold::cuda {

// Waits. The distinct keys go to the memory that `allocate` gives for so many.
void label_numbers(const char* operation, const detail::NumberKeys& keys, int32_t* labels,
                   const std::function<void*(int64_t)>& allocate, Stream stream);

}  // namespace onefold::cuda
