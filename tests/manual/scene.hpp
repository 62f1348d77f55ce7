// The variables that the manual's C++ examples take for granted.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>

#include "support/backends.hpp"
#include "support/files.hpp"
#ifdef __CUDACC__
#include <thrust/device_vector.h>

#include "support/streams.cuh"
#endif

namespace onefold::testing {

template <class T>
std::vector<T> ramp(std::size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{1});
  return values;
}

struct CpuScene {
  const std::int64_t n = 48;
  const std::int64_t rows = n / 4;
  const std::int64_t position = 100;
  const std::vector<double> values = ramp<double>(n);
  const std::vector<float> x = ramp<float>(n);
  const std::vector<float>&y = x, &a = x, &b = x, &weights = x, &coordinates = x;
  const std::vector<float>&chunk = x, &first_chunk = x, &second_chunk = x, &third_chunk = x;
  const std::vector<int> integers = ramp<int>(n);
  const std::vector<int>&labels = integers, &offsets = integers;
  const std::vector<std::uint8_t> mask = {1, 0, 1, 1};
  const View<double> m = view(values, {rows, 4});
  const View<double> odd = slice(m, 0, 1, rows, 2);
  const View<float> points = view(coordinates, {-1, 3});
  const View<float> others = points;
  std::vector<float> out = std::vector<float>(n * n / 9);
  Summary<float> part;
};

#ifdef __CUDACC__
static __global__ void scale(float* values, const float* peak) { values[threadIdx.x] /= *peak; }

struct GpuScene {
  const int grid = 1;
  const int block = 48;
  DeviceArray<float> a{ramp<float>(block)};
  const DeviceArray<float>& x = a;
  DeviceArray<float> result{1};
  float* pointer = result.data();
  DeviceArray<std::int64_t> bins{256};
  std::int64_t* counts = bins.data();
  const OwnStream stream;
};
#endif

// In a folder of its own, since some examples save files.
template <class Example>
void try_example() {
  if (!std::is_base_of_v<CpuScene, Example> && !has_gpu()) GTEST_SKIP() << why_no_gpu();
  const std::filesystem::path home = std::filesystem::current_path();
  const TempDir folder;
  std::filesystem::current_path(folder.path(""));
  EXPECT_NO_THROW(Example().run());
  std::filesystem::current_path(home);
}

}  // namespace onefold::testing
