// A walk that hands over each row's pairs within a radius, with their displacements, a batch at a time.
#pragma once

#include <memory>

#include "cpu/isa.hpp"
#include "onefold/pair_sums.hpp"
#include "pairs/near_pairs.hpp"

namespace onefold::cpu {

using detail::NearPairs;

// One thread's memory for the walk. Whole vectors may be read and written past a batch's count.
struct BatchRoom {
  static constexpr int kMostPairs = 10 * detail::kLeaf;

  explicit BatchRoom(int dimensions);

  detail::PairBatch batch;
  int full;        // a batch is handed over once it has so many
  double* staged;  // a leaf's displacements, twice
  std::shared_ptr<void> memory;
};

// Leaves of columns in open space that all pair with one row: a multiple of kTogether.
struct WholeLeaves {
  static constexpr int kTogether = 4;
  static constexpr int kMost = 64;

  int lane;           // the row's place in its leaf
  const double* own;  // its first coordinate
  double own_weight;
  const double* columns;
  const double* weights;
  int64_t dimensions;
  int count;
  const int64_t* firsts;  // their positions
};

// One that needs no displacements may also take whole leaves, which are then in no batch.
struct BatchSink {
  void (*take)(void* self, const detail::PairBatch& batch);
  void* self;
  void (*take_leaves)(void* self, const WholeLeaves& leaves) = nullptr;
};

// For the rows of the task's leaf that have a bit in `rows`.
template <Isa kIsa>
void each_batch(const NearPairs& near, const detail::Task& task, uint32_t rows, BatchRoom& room,
                BatchSink sink);

// Leaves of rows, cut into slices where they are too few for the threads.
class RowSlices {
 public:
  RowSlices(const detail::PointTree& rows, int threads);

  int64_t count() const { return (rows_.frames * rows_.leaves) << log_slices_; }
  detail::Task task(int64_t number) const;
  uint32_t rows(int64_t number) const;  // without the padding

 private:
  const detail::PointTree& rows_;
  int log_slices_ = 0;
};

}  // namespace onefold::cpu
