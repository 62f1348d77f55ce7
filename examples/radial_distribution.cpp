// g(r) of a jittered cubic crystal in a periodic box. Its peaks are the shells of neighbours, at 1 and 1.41.
#include <array>
#include <cstdio>
#include <onefold/onefold.hpp>
#include <random>
#include <vector>

int main() {
  constexpr int kSide = 16;
  std::mt19937 random(1);
  std::vector<std::array<float, 3>> atoms(kSide * kSide * kSide);
  for (std::size_t k = 0; k < atoms.size(); ++k) {
    std::size_t site = k;
    for (float& coordinate : atoms[k]) {
      coordinate = static_cast<float>(site % kSide) + (static_cast<float>(random() % 1024) / 16384);
      site /= kSide;
    }
  }

  const onefold::Rdf rdf = onefold::pairs(atoms, onefold::metric::periodic({kSide, kSide, kSide}))
                               .device(onefold::has_gpu() ? onefold::Device::cuda() : onefold::Device::cpu())
                               .rdf(onefold::even_edges(6, 0.125, 1.625));
  for (std::size_t bin = 0; bin < rdf.g.size(); ++bin) {
    std::printf("r from %.3f to %.3f: g = %.2f, %ld pairs\n", rdf.edges[bin], rdf.edges[bin + 1], rdf.g[bin],
                rdf.counts[bin]);
  }
}
