// Searches through a ProductFilter.
#pragma once

#include <memory>

#include "cpu/isa.hpp"
#include "pairs/sinks.hpp"
#include "pairs/steps.hpp"

namespace onefold::cpu {

// Points in float64, one after another. Their positions are in the order of a projection onto one line, where
// a tight cluster lies together and copies of a point are neighbours.
struct ProjectedPoints {
  struct Entry {
    std::uint32_t slot;  // in `coordinates`
    std::uint32_t index;
    std::uint32_t earlier_copies;  // some or all of the equal points that have lower indices
  };

  std::int64_t count = 0;
  int dimensions = 0;
  const double* coordinates = nullptr;
  const Entry* entries = nullptr;
  double scale = 1;  // a power of two that makes most points about 1 from the filter's centre

  ONEFOLD_INLINE const double* at(std::int64_t position) const {
    return coordinates + (std::int64_t{entries[position].slot} * dimensions);
  }
};

struct HeldProjection {
  ProjectedPoints points;
  std::shared_ptr<void> memory;
};

// Of one frame. The selection is not empty.
HeldProjection project(const detail::ChosenRows& selection, const detail::MetricPlan& metric, int threads);

struct ProductSearch {
  ProjectedPoints rows;
  ProjectedPoints columns;
  detail::MetricPlan metric;
  detail::Pairing pairing;

  // The rows are the columns. Each pair is met once, and goes to whichever of its points the pairing allows.
  bool mirrored = false;
};

void nearest_by_product(const ProductSearch& search, int k, const detail::NearestOutput& out, int threads,
                        const detail::Share& report);
void hits_by_product(const ProductSearch& search, const detail::HitSink& sink, int threads,
                     const detail::Share& report);

// A block of rows, against the groups of columns number `turn * stride`, modulo their count, for some turns.
struct ProductTask {
  static constexpr int kMostRows = 256;
  static constexpr int kGroup = 8;

  std::int64_t first_row;
  int rows;
  std::int64_t first_turn;
  std::int64_t end_turn;
  std::int64_t stride;
  std::int64_t round;  // as in a Task
  int shortlist;       // the columns that a row may put off measuring: 0, or a multiple of 16 above 2k

  // The floats of a point's room.
  ONEFOLD_INLINE static std::int64_t padded(int dimensions) { return detail::divide_up(dimensions, 16) * 16; }

  // Of a task's room, which holds the centre, the rows in both types, a group of columns and the shortlists.
  ONEFOLD_INLINE static std::int64_t bytes(int leaves, int dimensions, int shortlist) {
    return padded(dimensions) * (8 + (12 * leaves * detail::kLeaf) + (4 * kGroup)) +
           (std::int64_t{12} * leaves * detail::kLeaf * shortlist);
  }
};

using SignedNearestSink = detail::NearestHeaps<detail::SignedCandidate>;

template <Isa kIsa, class Sink>
void run_product_task(const ProductSearch& search, const ProductTask& task, const Sink& sink, void* room);

}  // namespace onefold::cpu
