// One look at every point before a pair summary: is each fit to be measured, and how far do they spread?
#pragma once

#include "pairs/point_tree.hpp"

namespace onefold::detail {

// Of several faults in one point, the earliest here is reported.
enum class PointFault : uint8_t { nan, infinite, too_far, no_direction, none };

struct Survey {
  Bounds extent;     // of the first three coordinates
  double magnitude;  // the largest of any coordinate
  int64_t row;       // the first that has a fault, counted through all frames
  PointFault fault;

  ONEFOLD_INLINE static Survey none() { return {Bounds::none(), 0, INT64_MAX, PointFault::none}; }

  ONEFOLD_INLINE void merge(const Survey& other) {
    extent.merge(other.extent);
    magnitude = greater(magnitude, other.magnitude);
    if (other.row >= row) return;
    row = other.row;
    fault = other.fault;
  }
};

struct SurveyJob {
  Frames frames;
  Preparation preparation;
  double limit;  // of a coordinate's magnitude

  ONEFOLD_INLINE int64_t rows() const { return frames.count * frames.rows.count; }

  ONEFOLD_HD Survey of(int64_t row) const {
    const int64_t frame = frames.count == 1 ? 0 : row / frames.rows.count;
    const Rows rows = frames[frame];
    Survey found = Survey::none();
    Place place{};
    bool varies = false;
    for (int k = 0; k < rows.dimensions; ++k) {
      const auto value = element_as<double>(rows, row - (frame * rows.count), k);
      if (k < kAxes) place.at[k] = value;
      varies |= value != (preparation == Preparation::centred_unit_length ? place.at[0] : 0);
      found.magnitude = greater(found.magnitude, __builtin_fabs(value));
      if (!is_finite(value))
        found.fault = lesser(found.fault, is_nan(value) ? PointFault::nan : PointFault::infinite);
    }
    if (found.magnitude > limit) found.fault = lesser(found.fault, PointFault::too_far);
    if (!varies && preparation >= Preparation::unit_length)
      found.fault = lesser(found.fault, PointFault::no_direction);
    if (found.fault != PointFault::none) found.row = row;
    found.extent = Bounds::of(place);
    return found;
  }
};

}  // namespace onefold::detail
