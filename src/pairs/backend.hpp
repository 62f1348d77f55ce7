// What a back end offers the pair summaries. Its pointers are to its own memory, and its work runs in order.
#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "pairs/bin_filter.hpp"
#include "pairs/steps.hpp"
#include "pairs/survey.hpp"
#include "pairs/wide_tree.hpp"

namespace onefold::detail {

// Exact sums of float32 Euclidean distances in up to three dimensions: row r adds to sum r % count.
struct DistanceSums {
  static constexpr double kMostMagnitude = 0x1p60;  // of a coordinate, so that no square overflows

  WordTable tally;
  FixedPoint sum;
  int64_t first_index;
  int64_t count;
};

using AnySink = std::variant<HistogramSink, BinFilter, HitSink, NearestSink, DistanceSums>;

class PairBackend {
 public:
  struct Traits {
    int64_t least_tasks;  // that keep the device busy
    int64_t task_cost;    // in units of PairPlan::cost(): a few milliseconds of one task
    int64_t step_cost;    // likewise: a few hundredths of a second of all
    int filter_leaves;    // in a tile of rows, for BinFilter and DistanceSums
    int filter_cells;     // the most that a BinFilter may have
    int log_heap_width;
    int log_fan;  // of a WideTree
  };

  PairBackend() = default;
  PairBackend(const PairBackend&) = delete;
  PairBackend& operator=(const PairBackend&) = delete;
  virtual ~PairBackend() = default;

  virtual Traits traits() const = 0;

  // Not initialised. `what` is for the message.
  virtual std::shared_ptr<void> allocate(double bytes, std::string_view what) = 0;
  virtual void fill(void* memory, int byte, int64_t bytes) = 0;

  // Either side may be on the host. Waits.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;

  virtual void wait() const {}

  // Waits.
  virtual Survey survey(const SurveyJob& job) = 0;

  // Fills in a tree whose memory is there, sorting it if it has nodes.
  virtual void arrange(const ChosenRows& selection, const Space& space, const PointTree& tree) = 0;

  // The indices of one frame's rows, in the order of a k-d tree's leaves. For more than kAxes dimensions,
  // where a PointTree does not sort itself.
  virtual void tree_order(const ChosenRows& selection, Preparation preparation, uint32_t* order) = 0;

  // Fills in a tree whose memory is there. The points are sorted, or were taken in tree_order().
  virtual void widen(const PointTree& points, const WideTree& tree) = 0;

  // Both wait.
  virtual void walk(const Walks& walks, const HitSink& sink, const Share& report) = 0;
  virtual void walk(const Walks& walks, int k, const NearestOutput& out, const Share& report) = 0;

  // Waits.
  virtual void run(const PairTasks& tasks, const AnySink& sink, TaskRange range) = 0;

  virtual void finish_nearest(const PointTree& rows, const NearestSink& sink, const NearestOutput& out) = 0;
};

}  // namespace onefold::detail
