#include "dispatch/pairs/separations.hpp"

#include "dispatch/pairs/near.hpp"
#include "pairs/lattice.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {

std::vector<double> lattice_within(const PlannedPairs& pairs, double farthest) {
  if (!reaches_images(pairs, farthest)) return {};
  most_square_within(farthest, "the radius");  // refuses one whose square is out of range
  return lattice_vectors(pairs.framed().plan.metric, pairs.framed().plan.a.dimensions, farthest);
}

Separations::Separations(const PlannedPairs& pairs, double farthest, Stream stream)
    : inputs_(pairs.framed().plan, false, stream),
      farthest_(farthest),
      lattice_(lattice_within(pairs, farthest)) {}

void Separations::nearest(int64_t i, int64_t j, std::span<double> vector) const {
  const PairPlan& plan = inputs_.plan();
  for (int k = 0; k < dimensions(); ++k)
    vector[k] = element_as<double>(plan.b, j, k) - element_as<double>(plan.a, i, k);
  to_nearest_image(plan.metric, dimensions(), vector.data());
}

}  // namespace onefold::detail
