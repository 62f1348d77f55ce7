// Sets up the CPU's walk over near pairs, for the outputs that need displacements or every image.
#pragma once

#include "cpu/pairs/near_pairs.hpp"
#include "pairs/outputs/search.hpp"

namespace onefold::detail {

// Refuses a metric that has no displacements. `output` names what it is for.
void require_euclidean(const PlannedPairs& pairs, std::string_view output);

// Whether the job counts images besides the nearest, and `radius` may reach one.
bool reaches_images(const PlannedPairs& pairs, double radius);

// For images: a plan that has pairs even where one input has a single point.
FramePlan with_own_images(FramePlan framed);

cpu::NearPairs near_pairs(const PairSearch& search, const PointTree& rows, const PointTree& columns,
                          const Route& route, double radius, double most_square);

// The lattice vectors that may take a pair's nearest image to another within `radius`, laid out for the walk.
class ImageLattice {
 public:
  ImageLattice(const PairPlan& plan, double radius);

  void lend_to(cpu::NearPairs& near, bool own_images) const;

 private:
  std::vector<double> leaves_;
  int64_t count_;
};

// From a value for each index to one for each position of a tree of one frame.
template <class T>
std::vector<T> by_position(const PointTree& tree, const std::vector<T>& values) {
  std::vector<T> placed(values.empty() ? 0 : tree.positions());
  for (int64_t position = 0; position < tree.count && !values.empty(); ++position)
    placed[position] = values[tree.indices[position]];
  return placed;
}

}  // namespace onefold::detail
