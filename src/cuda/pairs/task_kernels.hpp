// The launchers of the pair summaries' kernels.
#pragma once

#include "cuda/runtime/scratch.hpp"
#include "onefold/device.hpp"
#include "pairs/backend.hpp"

namespace onefold::cuda {

// Rows that a lane holds in the float32 kernels: a column read from shared memory serves this many pairs.
inline constexpr int kRowsInLane = 4;

// Warps take tasks by adding to `taken`, which starts at zero.
struct TaskQueue {
  detail::TaskRange range;
  unsigned long long* taken;
};

// Serves one queue at a time.
class TaskCounter {
 public:
  explicit TaskCounter(Stream stream) : taken_(1, stream), stream_(stream) {}

  TaskQueue start(detail::TaskRange range) const {
    check(cudaMemsetAsync(taken_.data(), 0, sizeof(unsigned long long), stream_), "pairs");
    return {range, taken_.data()};
  }

 private:
  Scratch<unsigned long long> taken_;
  Stream stream_;
};

// Waits.
detail::Survey survey_points(const detail::SurveyJob& job, Stream stream);

void arrange_tree(const detail::ChosenRows& selection, const detail::Space& space,
                  const detail::PointTree& tree, Stream stream);
void tree_order(const detail::ChosenRows& selection, detail::Preparation preparation, std::uint32_t* order,
                Stream stream);

// Puts the numbers of `shape`'s points, through all frames, in the order of a k-d tree's leaves. `places` has
// `axes` coordinates for each. Equal places keep their order.
void order_places(const double* places, int axes, const detail::PointTree& shape, std::uint32_t* items,
                  Stream stream);

// A lane for each child of a WideTree's node. The walks wait.
inline constexpr int kLogFan = 5;
void widen_tree(const detail::PointTree& points, const detail::WideTree& tree, Stream stream);
void walk_rows(const detail::Walks& walks, const detail::HitSink& sink, const detail::Share& report,
               Stream stream);
void walk_rows(const detail::Walks& walks, int k, const detail::NearestOutput& out,
               const detail::Share& report, Stream stream);

void launch_tasks(const detail::PairTasks& tasks, const detail::HistogramSink& sink, TaskQueue queue,
                  Stream stream);
void launch_tasks(const detail::PairTasks& tasks, const detail::HitSink& sink, TaskQueue queue,
                  Stream stream);
void launch_tasks(const detail::PairTasks& tasks, const detail::NearestSink& sink, TaskQueue queue,
                  Stream stream);
void launch_tasks(const detail::PairTasks& tasks, const detail::BinFilter& filter, TaskQueue queue,
                  Stream stream);
void launch_tasks(const detail::PairTasks& tasks, const detail::DistanceSums& sums, TaskQueue queue,
                  Stream stream);

void launch_finish_nearest(const detail::PointTree& rows, const detail::NearestSink& sink,
                           const detail::NearestOutput& out, Stream stream);

// The most that a block of the BinFilter kernel can count in.
int most_filter_cells();

}  // namespace onefold::cuda
