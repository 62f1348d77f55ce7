// Reading ExactPoints.
#pragma once

#include "cuda/pairs/lanes.cuh"
#include "cuda/pairs/product/steps.hpp"
#include "cuda/pairs/tasks.cuh"

namespace onefold::cuda {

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

  // For coordinates that are stored as T.
  template <class T>
  __device__ UnitOf<T> unit() const {
    return is_prepared() ? bit_cast<UnitOf<T>>(*unit_) : UnitOf<T>{};
  }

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
  const UnitOf<double>* unit_;
  int size_;
  bool single_;
};

}  // namespace onefold::cuda
