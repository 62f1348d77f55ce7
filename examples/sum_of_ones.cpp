// Sums 78,400 ones. A hand-written kernel with a race in its last warp gives something else on each run.
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

int main() {
  const std::vector<double> ones(78'400, 1.0);

  if (onefold::has_gpu()) {
    const onefold::DeviceArray on_gpu(ones);  // allocates and copies
    std::cout << onefold::sum(on_gpu) << " on the GPU\n";
  } else {
    std::cout << onefold::sum(ones) << " on the CPU\n";
  }
}
