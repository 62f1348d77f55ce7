// RoundedPoints with their memory.
#pragma once

#include "cuda/pairs/product/steps.hpp"

namespace onefold::cuda {

class Rounding {
 public:
  // Of the first `count` positions. Points that are not `kept` are rounded a part at a time, whenever they
  // are used, if that saves memory.
  Rounding(const ExactPoints& exact, const PointOrder& order, int64_t count, const double* centre, bool kept,
           cudaStream_t stream)
      : exact_(exact), order_(order) {
    constexpr int64_t kPartBytes = 128 << 20;
    points_.count = count;
    points_.depth = depth_of(exact.dimensions);
    points_.scale = centre;
    const int64_t panel_packets = int64_t{points_.depth} * kPanel;
    held_ = kept ? points_.panels() : lesser(points_.panels(), divide_up(kPartBytes / 16, panel_packets));
    const int64_t positions = points_.panels() * kPanel;
    memory_ = allocate_in_stream(((held_ * panel_packets) + (positions * 3 / 2)) * sizeof(uint4), stream);
    points_.bases = static_cast<RowBase*>(memory_.get());
    points_.lengths = reinterpret_cast<float*>(points_.bases + positions);
    points_.indices = reinterpret_cast<uint32_t*>(points_.lengths + positions);
    points_.packets = reinterpret_cast<uint4*>(points_.indices + positions);
    if (held_ == points_.panels()) round_points(exact_, order_, points_, held_, stream);
  }

  // A position's index and length are there once it has been in a part.
  const RoundedPoints& points() const { return points_; }
  int64_t step() const { return order_.step; }
  bool estimates_units() const { return exact_.estimates_units; }

  // Calls `use(points, first panel, end panel)` for each part of those panels.
  template <class Use>
  void each_part(int64_t first, int64_t end, cudaStream_t stream, Use use) const {
    if (held_ == points_.panels()) return use(points_, first, end);
    RoundedPoints part = points_;
    for (part.first_held = first; part.first_held < end; part.first_held += held_) {
      const int64_t part_end = lesser(part.first_held + held_, end);
      round_points(exact_, order_, part, part_end, stream);
      use(part, part.first_held, part_end);
    }
  }

 private:
  ExactPoints exact_;
  PointOrder order_;
  RoundedPoints points_;
  int64_t held_;  // panels
  std::shared_ptr<void> memory_;
};

}  // namespace onefold::cuda
