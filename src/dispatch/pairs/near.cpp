#include "dispatch/pairs/near.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "pairs/lattice.hpp"

namespace onefold::detail {

void require_euclidean(const PlannedPairs& pairs, std::string_view output) {
  check_search(pairs, output);
  const MetricKind kind = std::get<Metric>(pairs.job().function).kind;
  if (kind != MetricKind::euclidean)
    throw ArgumentError(join("pairs: ", output, " needs the euclidean metric, not ", name_of(kind)));
}

// At exactly half the width two images tie, and the margin allows for a rounded width.
bool reaches_images(const PlannedPairs& pairs, double radius) {
  return pairs.job().images == Images::all && radius > 0.499 * least_width(pairs.framed());
}

FramePlan with_own_images(FramePlan framed) {
  if (framed.plan.one_input) framed.plan.order.upper = false;
  return framed;
}

NearPairs near_pairs(const PairSearch& search, const PointTree& rows, const PointTree& columns,
                     const Route& route, double radius, double most_square) {
  NearPairs near{search.tasks(rows, columns, route), radius, most_square};
  near.tasks.part_level = columns.height;
  near.is_sparse = route.prune && search.may_skip(16 * radius);
  return near;
}

ImageLattice::ImageLattice(const PairSearch& search, double radius) {
  const PairPlan& plan = search.plan();
  const int64_t dimensions = plan.a.dimensions;
  const std::vector<double> vectors = lattice_vectors(plan.metric, plan.a.dimensions, radius);
  count_ = std::ssize(vectors) / dimensions;
  std::vector<double> leaves(divide_up<int64_t>(count_, kLeaf) * kLeaf * dimensions);
  const Packed packed{leaves.data(), count_, plan.a.dimensions, kLogLeaf};
  for (int64_t n = 0; n < std::ssize(vectors); ++n)
    packed.at<double>(n / dimensions)[n % dimensions * kLeaf] = vectors[n];
  if (count_ > 0) leaves_ = search.put(leaves);
}

void ImageLattice::lend_to(NearPairs& near, bool own_images) const {
  near.lattice = leaves_.get();
  near.lattice_count = count_;
  near.own_images = own_images;
}

}  // namespace onefold::detail
