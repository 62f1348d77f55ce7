#include "cpu/pairs/near_pairs.hpp"

#include <algorithm>

#include "base/host_memory.hpp"

namespace onefold::cpu {

using namespace detail;

// A batch stays in the first-level cache for as long as one leaf does.
BatchRoom::BatchRoom(int dimensions) : full(dimensions <= 8 ? kMostPairs - (2 * kLeaf) : kLeaf) {
  const int stride = full + (2 * kLeaf);
  const int64_t axes = greater(dimensions, kAxes);
  const int64_t doubles = ((axes + 4) * stride) + (2 * axes * kLeaf);
  memory = allocate_on_host(static_cast<double>(doubles) * sizeof(double), "pairs: a batch of displacements");
  auto* const first = static_cast<double*>(memory.get());
  std::fill_n(first, doubles, 1.0);
  double* const rest = first + (axes * stride);
  batch = {dimensions,
           stride,
           first,
           rest,
           rest + stride,
           rest + (2 * stride),
           reinterpret_cast<uint32_t*>(rest + (3 * stride))};
  staged = rest + (4 * stride);
}

RowSlices::RowSlices(const PointTree& rows, int threads) : rows_(rows) {
  while (threads > 1 && log_slices_ < kLogLeaf && count() < 4 * int64_t{threads}) ++log_slices_;
}

// Leaves alternate between the two ends, so that a triangle's progress is even.
Task RowSlices::task(int64_t number) const {
  const int64_t turn = (number >> log_slices_) % rows_.leaves;
  const int64_t run = turn / 64;  // neighbouring leaves share their columns in the cache
  const int64_t in_turn = (run / 2 * 64) + (turn % 64);
  return {(number >> log_slices_) / rows_.leaves, run % 2 == 0 ? in_turn : rows_.leaves - 1 - in_turn, 0, 0};
}

uint32_t RowSlices::rows(int64_t number) const {
  const int64_t real = lesser<int64_t>(rows_.count - (task(number).leaf << kLogLeaf), kLeaf);
  uint32_t rows = 0;
  for (int64_t lane = number % (1 << log_slices_); lane < real; lane += 1 << log_slices_) rows |= 1U << lane;
  return rows;
}

}  // namespace onefold::cpu
