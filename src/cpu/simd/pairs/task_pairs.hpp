// Which columns a ProductTask meets, and which of its rows pair with each.
#pragma once

#include "cpu/pairs/product_search.hpp"
#include "cpu/simd/pairs/rounded_block.hpp"

namespace onefold::cpu {
namespace {

// Columns to be met together.
struct Batch {
  uint32_t positions[kGroup];
  int count;
};

// Of a strip's rows, those that take a column, and those that the column takes.
struct Takers {
  uint32_t rows;
  uint32_t column;
};

class TaskPairs {
 public:
  // `k` is 0 for hits. `indices` are the rows'.
  ONEFOLD_INLINE TaskPairs(const ProductSearch& search, const ProductTask& task, int k,
                           const uint32_t* indices)
      : search_(search),
        task_(task),
        k_(k),
        most_copies_(k > 0 && search.pairing != Pairing::later_index ? k : UINT32_MAX),
        indices_(indices),
        groups_(divide_up<int64_t>(search.columns.count, kGroup)),
        turn_(task.first_turn),
        next_column_(task.first_turn * task.stride % groups_ * kGroup) {}

  ONEFOLD_INLINE Batch next_batch() {
    Batch batch{};
    while (batch.count < kGroup && turn_ < task_.end_turn) {
      const int64_t position = next_column_++;
      if (position < search_.columns.count &&
          search_.columns.entries[position].earlier_copies <= most_copies_)
        batch.positions[batch.count++] = static_cast<uint32_t>(position);
      if (next_column_ % kGroup != 0) continue;
      ++turn_;
      next_column_ += (task_.stride - 1) * kGroup;
      if (next_column_ >= groups_ * kGroup) next_column_ -= groups_ * kGroup;
    }
    return batch;
  }

  ONEFOLD_INLINE Takers takers(uint32_t position, int first_row) const {
    const uint32_t index = search_.columns.entries[position].index;
    uint32_t lower = 0;
    uint32_t higher = 0;
    for (int lane = 0; lane < kStrip; lane += kLanes<uint32_t>) {
      const auto indices = load<Vector<uint32_t>>(indices_ + first_row + lane);
      lower |= lane_bits(indices < index) << lane;
      higher |= lane_bits(indices > index) << lane;
    }
    const Pairing pairing = search_.pairing;
    if (k_ > 0 && pairing == Pairing::later_index) lower &= short_of_copies(position, first_row);
    const uint32_t rows = pairing == Pairing::all           ? UINT32_MAX
                          : pairing == Pairing::later_index ? lower
                                                            : lower | higher;
    if (!search_.mirrored) return {rows, 0};
    const int64_t before = greater<int64_t>(position - task_.first_row - first_row, 0);
    const uint32_t met = before >= 32 ? UINT32_MAX : (1U << before) - 1;
    return {rows & met,
            met & (pairing == Pairing::others ? rows : (pairing == Pairing::later_index ? higher : 0))};
  }

 private:
  // Where a row takes only later indices: those that do not find k earlier copies of a column among them.
  ONEFOLD_INLINE uint32_t short_of_copies(uint32_t position, int first_row) const {
    const ProjectedPoints::Entry* entries = search_.columns.entries;
    if (entries[position].earlier_copies < static_cast<uint32_t>(k_)) return UINT32_MAX;
    uint32_t rows = 0;
    for (int lane = 0; lane < kStrip; lane += kLanes<uint32_t>) {
      rows |= lane_bits(load<Vector<uint32_t>>(indices_ + first_row + lane) >= entries[position - k_].index)
              << lane;
    }
    return rows;
  }

  const ProductSearch& search_;
  const ProductTask& task_;
  int k_;
  // Copies of a point tie, so no row has a use for more than the first k beside itself.
  uint32_t most_copies_;
  const uint32_t* indices_;
  int64_t groups_;
  int64_t turn_;
  int64_t next_column_;
};

}  // namespace
}  // namespace onefold::cpu
