// Sets up the walk over near pairs, for the outputs that need displacements or every image.
#pragma once

#include "dispatch/pairs/search.hpp"
#include "pairs/near_pairs.hpp"

namespace onefold::detail {

// Refuses a metric that has no displacements. `output` names what it is for.
void require_euclidean(const PlannedPairs& pairs, std::string_view output);

// Whether the job counts images besides the nearest, and `radius` may reach one.
bool reaches_images(const PlannedPairs& pairs, double radius);

// For images: a plan that has pairs even where one input has a single point.
FramePlan with_own_images(FramePlan framed);

NearPairs near_pairs(const PairSearch& search, const PointTree& rows, const PointTree& columns,
                     const Route& route, double radius, double most_square);

// The lattice vectors that may take a pair's nearest image to another within `radius`, laid out for the walk.
class ImageLattice {
 public:
  ImageLattice(const PairSearch& search, double radius);

  void lend_to(NearPairs& near, bool own_images) const;

 private:
  std::shared_ptr<double> leaves_;
  int64_t count_;
};

// A value for each index of a tree of one frame, as NearPairs takes them. Null if there are none.
template <class T>
std::shared_ptr<T> for_the_walk(const PairSearch& search, const PointTree& tree,
                                const std::vector<T>& values) {
  if (values.empty()) return nullptr;
  if (search.on_gpu()) return search.put(values);
  const auto placed = search.filled<T>(static_cast<double>(tree.positions()), 0, "pairs: a table");
  for (int64_t position = 0; position < tree.count; ++position)
    placed.get()[position] = values[tree.indices[position]];
  return placed;
}

}  // namespace onefold::detail
