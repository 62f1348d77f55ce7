// Reading ExactPoints.
#pragma once

#include "cuda/pairs/product/steps.hpp"
#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {

// A number that many are divided by.
struct Divisor {
  double value = 1;
  double inverse = 1;

  __device__ static Divisor of(double value) { return {value, 1 / value}; }

  // What comes of float32 points is far from underflow and overflow. One correction then brings the quotient
  // within an ulp, and by Markstein's theorem a second rounds it correctly.
  template <class T>
  __device__ double quotient(double dividend) const {
    if constexpr (sizeof(T) == sizeof(double)) {
      return dividend / value;
    } else {
      const double rough = dividend * inverse;
      const double near = fma(fma(-rough, value, dividend), inverse, rough);
      return fma(fma(-near, value, dividend), inverse, near);
    }
  }
};

// What PointInPlace does to a point for `cosine` or `correlation`, to the bit, for one coordinate at a time.
struct UnitLength {
  double scale = 1;
  double origin = 0;
  double mean = 0;
  Divisor most;
  Divisor norm;

  __device__ double centred(double value) const { return (value * scale) - origin - mean; }

  template <class T>
  __device__ double operator()(T value) const {
    return norm.quotient<T>(most.quotient<T>(centred(value)));
  }
};

// Some neighbouring coordinates, as they are stored.
template <class T, int kSize>
struct alignas(16) Coordinates {
  T of[kSize];
};

class ExactPoint {
 public:
  __device__ ExactPoint(const ExactPoints& points, uint32_t index)
      : data_(points.data + ((index - points.first) * points.stride)),
        unit_(points.units == nullptr ? nullptr : points.units + (index - points.first)),
        size_(points.dimensions),
        single_(points.single) {}

  __device__ int size() const { return size_; }
  __device__ bool is_prepared() const { return unit_ != nullptr; }
  __device__ UnitLength unit() const { return is_prepared() ? *unit_ : UnitLength{}; }

  __device__ double stored(int k) const {
    return single_ ? __ldg(reinterpret_cast<const float*>(data_) + k)
                   : __ldg(reinterpret_cast<const double*>(data_) + k);
  }

  // As the metric takes it.
  __device__ double operator[](int k) const { return is_prepared() ? (*unit_)(stored(k)) : stored(k); }

  // Zeros past the last.
  template <class T, int kSize>
  __device__ Coordinates<T, kSize> load(int first) const {
    constexpr int kInPacket = 16 / sizeof(T);
    Coordinates<uint4, kSize / kInPacket> packets;
#pragma unroll
    for (int n = 0; n < kSize / kInPacket; ++n) {
      const auto* packet = reinterpret_cast<const uint4*>(data_) + (first / kInPacket) + n;
      packets.of[n] = first + (n * kInPacket) < size_ ? __ldg(packet) : uint4{};
    }
    return bit_cast<Coordinates<T, kSize>>(packets);
  }

  // Calls `use(stored coordinate)` for each, in order.
  template <class T, class Use>
  __device__ void each_stored(Use use) const {
    constexpr int kSize = 64 / sizeof(T);
    auto next = load<T, kSize>(0);
    for (int first = 0; first < size_; first += kSize) {
      const auto some = next;
      next = load<T, kSize>(first + kSize);
#pragma unroll
      for (int n = 0; n < kSize; ++n) {
        if (first + n < size_) use(some.of[n]);
      }
    }
  }

 private:
  const char* data_;
  const UnitLength* unit_;
  int size_;
  bool single_;
};

__device__ inline int64_t warp_number() { return thread_number() / kWarp; }

__device__ inline unsigned lanes_below() { return (1U << lane_id()) - 1; }

// The indices of the columns that a row may not take: `count` from `first` on, and kNoIndex.
struct BarredColumns {
  uint32_t first;
  uint32_t count;

  __device__ BarredColumns(Pairing pairing, uint32_t row)
      : first(pairing == Pairing::others ? row : 0), count(pairing == Pairing::all ? 0 : row + 1 - first) {}

  __device__ bool has(uint32_t column) const { return column - first < count || column == kNoIndex; }
};

}  // namespace onefold::cuda
