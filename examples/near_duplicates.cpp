// Finds the rows of a table that are almost copies of an earlier one.
#include <cstdio>
#include <onefold/onefold.hpp>
#include <random>
#include <vector>

int main() {
  constexpr int kRows = 5000;
  constexpr int kColumns = 24;
  std::mt19937 random(1);
  std::vector<float> table(kRows * kColumns);
  for (float& value : table) value = 1e6F + static_cast<float>(random() % 1000);
  for (int k = 0; k < kColumns; ++k) {
    table[(4321 * kColumns) + k] = table[(12 * kColumns) + k];
    table[(2500 * kColumns) + k] = table[(77 * kColumns) + k] + (k == 0 ? 0.25F : 0);
  }

  // Expanding the square into norms and a dot product would lose these in float32, so far from the origin.
  const auto hits = onefold::pairs(onefold::view(table, {kRows, kColumns}))
                        .device(onefold::has_gpu() ? onefold::Device::cuda() : onefold::Device::cpu())
                        .within(1);
  for (std::size_t k = 0; k < hits.i.size(); ++k) {
    std::printf("rows %ld and %ld are %g apart\n", hits.i[k], hits.j[k], hits.distances[k]);
  }
}
