// The energy distance between two samples, 2 E|X - Y| - E|X - X'| - E|Y - Y'|, with no distance stored. It is
// a small difference of large means, so it needs them exact. For uniform samples half their width apart it is
// 5/12.
#include <cstdio>
#include <onefold/onefold.hpp>
#include <random>
#include <vector>

int main() {
  std::mt19937 random(1);
  std::vector<float> x(10'000);
  std::vector<float> y(10'000);
  for (float& value : x) value = static_cast<float>(random()) * 0x1p-32F;
  for (float& value : y) value = 0.5F + (static_cast<float>(random()) * 0x1p-32F);

  const auto device = onefold::has_gpu() ? onefold::Device::cuda() : onefold::Device::cpu();
  const double between = onefold::pairs(x, y).device(device).mean<double>();
  const double within_x = onefold::pairs(x).device(device).mean<double>();
  const double within_y = onefold::pairs(y).device(device).mean<double>();
  std::printf("energy distance %.1f\n", (2 * between) - within_x - within_y);
}
