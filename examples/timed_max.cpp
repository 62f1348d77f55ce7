// Finds the one large value among ten million, and times it. A kernel that reads only one block's part misses
// it.
#include <chrono>
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

void report(int top, std::int64_t index, double seconds, std::size_t bytes) {
  std::cout << top << " at " << index << " in " << seconds * 1e6 << " microseconds, "
            << static_cast<double>(bytes) / seconds / 1e9 << " GB/s\n";
}

int main() {
  std::vector<int> x(10'211'201, 63);
  x[8'472'677] = 136;

  if (onefold::has_gpu()) {
    const onefold::DeviceArray on_gpu(x);
    const std::int64_t index = onefold::argmax(on_gpu);  // a first call also loads the kernel: do not time it

    // A launch returns at once, so a host clock would time nothing. This timer runs on the GPU.
    const onefold::StreamTimer timer;
    const auto top = onefold::max(onefold::on(nullptr), on_gpu);
    const double seconds = timer.seconds();
    report(top.value(), index, seconds, x.size() * sizeof(int));
  } else {
    const std::int64_t index = onefold::argmax(x);

    const auto start = std::chrono::steady_clock::now();
    const int top = onefold::max(x);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report(top, index, elapsed.count(), x.size() * sizeof(int));
  }
}
