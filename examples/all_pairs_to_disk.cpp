// Saves a[i] + b[j] for all i < j, and checks the file. Usage: all_pairs_to_disk [N [FILE]]
// At N = 50,000 the number of pairs overflows an int, and the file has 5 GB.
#include <fstream>
#include <iostream>
#include <numeric>
#include <onefold/onefold.hpp>
#include <vector>

// With a[i] = i and b = 0, the value k must occur n - 1 - k times.
bool counts_are_right(const std::string& path, int n) {
  std::ifstream file(path, std::ios::binary);
  file.ignore(128);  // the .npy header
  std::vector<std::int64_t> counts(n);
  std::vector<int> chunk(1 << 20);
  std::int64_t values = 0;
  std::int64_t sum = 0;
  while (file.read(reinterpret_cast<char*>(chunk.data()), 4 << 20).gcount() > 0) {
    for (const int value : std::span(chunk).first(file.gcount() / 4)) {
      ++counts.at(value);
      ++values;
      sum += value;
    }
  }
  std::cout << "N = " << n << ": " << values << " values, sum " << sum << '\n';
  for (int k = 0; k < n; ++k) {
    if (counts[k] != n - 1 - k) return false;
  }
  return true;
}

int main(int argc, char** argv) try {
  const int n = argc > 1 ? std::stoi(argv[1]) : 10;
  const std::string path = argc > 2 ? argv[2] : "c.npy";
  std::vector<int> a(n);
  std::iota(a.begin(), a.end(), 0);
  const std::vector<int> b(n, 0);

  // Chunks are computed, copied and written in turn, so the result need not fit in any memory.
  const auto device = onefold::has_gpu() ? onefold::Device::cuda() : onefold::Device::cpu();
  onefold::pairs(a, b, onefold::op::add).upper().device(device).save(path, {.force = true});

  const bool right = counts_are_right(path, n);
  std::cout << (right ? "every count is right\n" : "A COUNT IS WRONG\n");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
