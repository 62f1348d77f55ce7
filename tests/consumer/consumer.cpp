// Built with -ffast-math, which also makes the process flush subnormals to zero.
#include <bit>
#include <cstdint>
#include <iostream>
#include <onefold/onefold.hpp>
#include <vector>

namespace {

// Subnormals count in units of the least.
float units(std::uint32_t count) { return std::bit_cast<float>(count); }

int mistakes = 0;

void expect(const char* what, std::int64_t found, std::int64_t expected) {
  std::cout << what << ": " << found << (found == expected ? "\n" : ", which is wrong\n");
  mistakes += found == expected ? 0 : 1;
}

void expect_units(const char* what, float found, std::int64_t expected) {
  expect(what, std::bit_cast<std::uint32_t>(found), expected);
}

}  // namespace

int main() {
  std::vector<float> values(5000, units(3));
  values[10] = 1e30F;
  values[4000] = -1e30F;
  expect_units("sum", onefold::sum(values), 3 * 4998);
  expect_units("median", onefold::median(values), 3);

  const std::vector<float> points = {0, 0, units(3), units(4), units(6), units(8)};
  const auto job = onefold::pairs(onefold::view(points, {-1, 2}));
  expect_units("greatest", onefold::describe(points).max, 8);
  expect_units("distance", job.to_vector()[1], 10);
  expect_units("nearest", job.nearest().distances[2], 5);
  expect_units("closest", job.closest().distance, 5);
  expect_units("within", job.within(0x1p-146).distances.at(1), 5);
  expect_units("sum of distances", job.sum(), 20);
  expect("bin", job.histogram(onefold::even_edges(2, 0, 0x1p-145)).counts[0], 2);
  std::cout << onefold::gpus().size() << " GPUs\n";
  return mistakes;
}
