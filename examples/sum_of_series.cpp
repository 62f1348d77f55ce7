// Sums a[i] = 2i + i^2. One block stops at 1024 elements, and an int32 total wraps soon after.
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

template <class T>
void print_sum(int n) {
  std::vector<T> a(n);
  for (T i = 0; i < n; ++i) a[i] = (2 * i) + (i * i);

  // The work runs where the data lives. The total of integers has 128 bits, so it never wraps.
  const onefold::Int128 total = onefold::has_gpu() ? onefold::sum(onefold::DeviceArray(a)) : onefold::sum(a);
  std::cout << "N = " << n << ": " << total << '\n';
}

int main() {
  print_sum<std::int32_t>(1024);
  print_sum<std::int32_t>(1025);
  print_sum<std::int32_t>(2000);
  print_sum<std::int64_t>(5'000'000);
}
