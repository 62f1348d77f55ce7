// Built with -ffast-math, which also makes the process flush subnormals to zero.
#include <bit>
#include <cstdint>
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

int main() {
  std::vector<float> values(5000, std::bit_cast<float>(std::uint32_t{3}));
  values[10] = 1e30F;
  values[4000] = -1e30F;
  const auto bits = std::bit_cast<std::uint32_t>(onefold::sum(values));
  std::cout << bits << " times the least subnormal; " << onefold::gpus().size() << " GPUs\n";
  return bits == 3 * 4998 ? 0 : 1;
}
