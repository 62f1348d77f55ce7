// Random data on the GPU, and timing with events.
#pragma once

#include <cub/version.cuh>
#include <onefold/onefold.hpp>

#include "table.hpp"

namespace onefold::bench {

inline double gpu_seconds(const Contender& run) {
  const StreamTimer timer;
  run();
  const double seconds = timer.seconds();
  check_launch();
  return seconds;
}

inline std::string gpu_caption() {
  return join(gpus().at(0).name, ", CUDA ", CUDART_VERSION / 1000, ".", CUDART_VERSION % 1000 / 10);
}

inline std::string cub_caption() {
  return join(gpu_caption(), ", CCCL ", CUB_MAJOR_VERSION, ".", CUB_MINOR_VERSION, ".");
}

// SplitMix64.
__device__ inline std::uint64_t random_bits(std::uint64_t index) {
  std::uint64_t x = (index + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Narrow is uniform in (-1, 1). Wide spreads that over 200 binades, or for float64 over 1900. Cancelling is
// wide, with each value followed by its negative.
enum class Data : std::uint8_t { narrow, wide, normal, cancelling };

inline const char* name_of(Data data) {
  constexpr const char* kNames[] = {"narrow", "wide", "normal", "cancelling"};
  return kNames[static_cast<int>(data)];
}

template <class T>
__global__ void fill_kernel(T* values, std::size_t count, Data data) {
  for (std::size_t k = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; k < count;
       k += std::size_t{gridDim.x} * blockDim.x) {
    const std::size_t draw = data == Data::cancelling ? k / 2 : k;
    const std::uint64_t bits = random_bits(draw);
    if constexpr (std::is_integral_v<T>) {
      values[k] = static_cast<T>(bits);
    } else {
      double value = static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
      const int binades = sizeof(T) == 8 ? 1900 : 200;
      if (data == Data::wide || data == Data::cancelling)
        value = ldexp(value, static_cast<int>(random_bits(~draw) % binades) - (binades / 2));
      if (data == Data::cancelling && k % 2 != 0) value = -value;
      if (data == Data::normal) value = normcdfinv((static_cast<double>(bits >> 12) + 0.5) * 0x1p-52);
      if constexpr (std::is_same_v<T, BFloat16>) {
        values[k] = {static_cast<std::uint16_t>(__float_as_uint(static_cast<float>(value)) >> 16)};
      } else {
        values[k] = static_cast<T>(value);
      }
    }
  }
}

template <class T>
DeviceView<const T> fill(void* memory, std::size_t bytes, Data data) {
  fill_kernel<<<2048, 256>>>(static_cast<T*>(memory), bytes / sizeof(T), data);
  check_launch();
  return {static_cast<const T*>(memory), bytes / sizeof(T)};
}

}  // namespace onefold::bench
