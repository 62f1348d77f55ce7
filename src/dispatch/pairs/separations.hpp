// The vectors between a job's points, and their other periodic images. They are worked out on the host, for
// the pairs that a search has found.
#pragma once

#include <span>
#include <vector>

#include "dispatch/pairs/placed_pairs.hpp"
#include "pairs/displacement.hpp"

namespace onefold::detail {

// The lattice_vectors() of a job that asks for all images, and else none.
std::vector<double> lattice_within(const PlannedPairs& pairs, double farthest);

class Separations {
 public:
  // `farthest` limits the other images, of which there are none unless the job asks for all.
  Separations(const PlannedPairs& pairs, double farthest, Stream stream);

  int dimensions() const { return inputs_.plan().a.dimensions; }
  bool has_other_images() const { return !lattice_.empty(); }

  // From row i to the nearest image of column j.
  void nearest(int64_t i, int64_t j, std::span<double> vector) const;

  // A row's columns lie anywhere in the input, so it pays to ask for them all before the first is needed.
  void prefetch(int64_t j) const {
    const Rows& columns = inputs_.plan().b;
    __builtin_prefetch(static_cast<const char*>(columns.data) +
                       (j * columns.row_stride * size_of(columns.type)));
  }

  // Calls `visit(distance, vector)` for the other images that go with the `nearest` one. Without `both_ways`,
  // only for one of each two opposite lattice vectors.
  template <class Visit>
  void each_other_image(std::span<const double> nearest, bool both_ways, Visit visit) const {
    double moved[kMostBoxDimensions];
    const int size = dimensions();
    for (size_t first = 0; first < lattice_.size(); first += size) {
      for (int sign = 1; sign >= (both_ways ? -1 : 1); sign -= 2) {
        const double distance = image_distance(nearest.data(), sign, &lattice_[first], size);
        if (distance > farthest_) continue;
        for (int k = 0; k < size; ++k) moved[k] = nearest[k] + (sign * lattice_[first + k]);
        visit(distance, std::span<const double>(moved, size));
      }
    }
  }

  // The steps that each_other_image() takes.
  int64_t cost() const { return std::ssize(lattice_) + 1; }

 private:
  PlacedPlan inputs_;
  double farthest_;
  std::vector<double> lattice_;
};

}  // namespace onefold::detail
