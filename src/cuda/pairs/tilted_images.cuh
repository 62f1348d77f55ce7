// A tilted box in the float32 filter. The range is at most half the shortest lattice vector, so an image that
// is surely in range is the nearest. Each image of a column that may be in range of a tile is therefore
// measured as in open space.
#pragma once

#include "cuda/pairs/tasks.cuh"
#include "pairs/displacement.hpp"

namespace onefold::cuda {

// One warp's, in shared memory.
class TiltedTile {
  using Tilted = Triclinic<ScalarLanes<double>>;

 public:
  struct Image {
    Tilted::State offset;
    bool has_more;
  };

  // The whole warp calls it.
  __device__ void prepare(const PairTasks& tasks, const Task& task, const BinFinder& find) {
    const MetricParameters<double>& box = tasks.metric.in_double;
    __syncwarp();
    if (lane_id() == 0) origin_ = tasks.rows.coordinates(tasks.rows.first_position(task.frame, task.leaf));
    __syncwarp();
    // The filter's own test keeps float64's errors far below this part of a bin.
    const double range = find.high + (0x1p-5 / find.inverse_step);
#pragma unroll 1
    for (int k = 0; k < kAxes; ++k) {
      double low = 0;
      double high = 0;
#pragma unroll 1
      for (int r = 0; r < kRowsInLane; ++r) {
        const LaneRow row(tasks.rows, task, r);
        const double along =
            row.real() ? Tilted::dot(wrapped(tasks, tasks.rows, row.position), box.reciprocal[k]) : 0;
        low = lesser(low, along);
        high = greater(high, along);
      }
      low = warp_least(low);
      high = warp_greatest(high);
      const double* const normal = box.reciprocal[k];
      const double reach =
          k < tasks.rows.points.dimensions ? range * norm3d(normal[0], normal[1], normal[2]) : 0;
      if (lane_id() == 0) {
        low_[k] = low - reach;
        high_[k] = high + reach;
      }
    }
    __syncwarp();
  }

  // Of a row, from the origin.
  __device__ __noinline__ double offset(const PairTasks& tasks, int64_t position, int axis) const {
    const Tilted::State d = wrapped(tasks, tasks.rows, position);
    return axis == 0 ? d.x : (axis == 1 ? d.y : d.z);
  }

  // Of a column. Past its last image it is at infinity.
  __device__ Image image(const PairTasks& tasks, int64_t position, int number) const {
    const MetricParameters<double>& box = tasks.metric.in_double;
    const Tilted::State nearest = wrapped(tasks, tasks.columns, position);
    Tilted::State d = nearest;
    int images = 1;
    int rest = number;
#pragma unroll 1
    for (int k = 0; k < tasks.columns.points.dimensions; ++k) {
      const double along = Tilted::dot(nearest, box.reciprocal[k]);
      const double from = ceil(low_[k] - along);
      const auto count = static_cast<int>(floor(high_[k] - along) - from) + 1;
      images *= count;
      d = Tilted::moved(d, -(from + (count > 1 ? rest % count : 0)), box.basis[k]);
      if (count > 1) rest /= count;
    }
    return {{number < images ? d.x : infinity<double>(), d.y, d.z}, number + 1 < images};
  }

  // The cell of a pair that was in doubt at the column's image of that number, or with -1 at all of them.
  // Only the nearest image counts, and any other is at least twice the range from it.
  __device__ int settle(const BinFilter& filter, const PairTasks& tasks, int64_t row, int64_t column,
                        int number) const {
    const BinFinder& find = filter.exact.find;
    const Place own = tasks.rows.coordinates(row);
    const Place other = tasks.columns.coordinates(column);
    if (number >= 0) {
      double d[kAxes] = {own.at[0] - other.at[0], own.at[1] - other.at[1], own.at[2] - other.at[2]};
      to_nearest_image(tasks.metric, kAxes, d);
      const Tilted::State from = wrapped(tasks, tasks.rows, row);
      const Tilted::State to = image(tasks, column, number).offset;
      if (norm3d(from.x - to.x - d[0], from.y - to.y - d[1], from.z - to.z - d[2]) > find.high)
        return filter.cells() - 1;
    }
    const int bin =
        find(distance<Triclinic, double>(tasks.metric.in_double, {own.at, 1, kAxes}, {other.at, 1, kAxes}));
    return bin < 0 ? filter.cells() - 1 : filter.first_cell + bin;
  }

 private:
  __device__ Tilted::State wrapped(const PairTasks& tasks, const PointTree& tree, int64_t position) const {
    const Place point = tree.coordinates(position);
    return Tilted::wrap(tasks.metric.in_double, {point.at[0] - origin_.at[0], point.at[1] - origin_.at[1],
                                                 point.at[2] - origin_.at[2]});
  }

  Place origin_;

  // The fractional coordinates, from the origin, of all that may be in range of a row.
  double low_[kAxes];
  double high_[kAxes];
};

}  // namespace onefold::cuda
