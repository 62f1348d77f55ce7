// The variogram of a random walk with steps of 1. Its semivariance grows by about a half for each unit of
// lag.
#include <cstdio>
#include <onefold/onefold.hpp>
#include <random>
#include <vector>

int main() {
  std::mt19937 random(1);
  std::vector<double> places(100'000);
  std::vector<double> heights(places.size());
  for (std::size_t k = 1; k < places.size(); ++k) {
    places[k] = static_cast<double>(k);
    heights[k] = heights[k - 1] + (random() % 2 == 0 ? 1 : -1);
  }

  // Of the 5 billion pairs, only those near each other are looked at.
  const onefold::Variogram found =
      onefold::pairs(places)
          .device(onefold::has_gpu() ? onefold::Device::cuda() : onefold::Device::cpu())
          .variogram(heights, onefold::even_edges(4, 0.5, 4.5));
  for (std::size_t bin = 0; bin < found.counts.size(); ++bin) {
    std::printf("lag %zu: %.1f from %ld pairs\n", bin + 1, found.semivariance[bin], found.counts[bin]);
  }
}
