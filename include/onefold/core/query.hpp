// What the typed API asks of the compiled core.
#pragma once

#include "onefold/dtype.hpp"

namespace onefold::detail {

// Contiguous elements, on the host or on a GPU.
struct Elements {
  const void* data = nullptr;
  int64_t count = 0;
  DType type = DType::float64;
  bool on_device = false;
};

enum Statistic : uint8_t {
  kCount,
  kMissing,
  kSum,
  kMean,
  kVar,
  kStd,
  kNorm,
  kMin,
  kMax,
  kArgmin,
  kArgmax,
  kStatisticCount
};

// Which statistics are wanted, in which types, and where each goes in the result.
struct Query {
  uint16_t wanted = 0;  // a bit for each Statistic
  uint8_t offsets[kStatisticCount] = {};
  DType rounded_type = DType::float64;
  bool integer_sum = false;  // the sum is an Int128
  bool skip_nan = false;
  bool has_initial = false;
  int64_t ddof = 0;
  uint64_t initial = 0;  // an element's bits

  ONEFOLD_INLINE bool wants(Statistic statistic) const { return ((wanted >> statistic) & 1) != 0; }

  void want(Statistic statistic, size_t offset = 0) {
    wanted |= 1U << statistic;
    offsets[statistic] = static_cast<uint8_t>(offset);
  }
};

// No result is larger.
inline constexpr size_t kResultBytes = 128;

}  // namespace onefold::detail
