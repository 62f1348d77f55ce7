// What the pair summaries share: the checked points on the device that does the work, and the tasks that pair
// them.
#pragma once

#include <vector>

#include "pairs/backend.hpp"
#include "pairs/frame_plan.hpp"

namespace onefold::detail {

// Turns the shares of several runs into one job's progress.
class ProgressMeter {
 public:
  ProgressMeter(Progress report, int64_t total) : report_(std::move(report)), total_(total) {}

  // For the next run, which is `weight` of the whole.
  Share next(double weight);
  void finish();

 private:
  Progress report_;
  int64_t total_;
  double started_ = 0;
  int64_t reported_ = 0;
};

inline double rounded_to(DType result, double distance) {
  return result == DType::float32 ? static_cast<float>(distance) : distance;
}

struct HeldTree {
  PointTree tree;
  std::shared_ptr<void> memory;
};

// How the tasks go through the columns; see PairTasks.
struct Route {
  Pairing pairing = Pairing::all;
  bool prune = false;
  bool sorted = false;
  int tile_leaves = 1;
};

// Refuses a job that has no metric, or too many points. `output` names what it is for, in messages.
void check_search(const PlannedPairs& pairs, std::string_view output);

class PairSearch {
 public:
  // Refuses points that have no distances. Runs `work` with the job's device current; it has some pairs.
  static void run(const PairJob& job, const FramePlan& framed, const Elements& output, const Context& context,
                  const std::function<void(PairSearch&)>& work);

  const PairPlan& plan() const { return plan_; }  // its inputs are where the work runs
  bool on_gpu() const { return plan_.on_device; }
  Stream stream() const { return stream_; }
  PairBackend& pair_backend() const { return *backend_; }
  ProgressMeter& progress() { return progress_; }
  double magnitude() const { return survey_.magnitude; }
  int threads() const { return threads_; }
  const Space& space() const { return space_; }
  bool searchable() const { return space_.searchable; }
  bool may_skip(double radius) const { return detail::may_skip(space_, survey_.extent, radius); }

  // The job's, unless it has no points.
  const PointIndex* index() const { return index_; }

  // Saves what the checks found of one input, so that a search of the index need not repeat them.
  void record_columns(PointIndex& index) const;

  // Whether the rows are the columns, all of them.
  bool is_whole() const { return plan_.one_input && plan_.row_end - plan_.row_first == plan_.a.count; }

  // A search of only these frames, in their box, whose points need no second check. It reports no progress
  // of its own, and any thread may make one.
  PairSearch part(const BoxRun& frames, int threads) const { return {*this, frames, threads}; }

  ChosenRows rows(int64_t first, int64_t end) const { return {inputs_[0], first, end - first}; }
  ChosenRows rows() const { return rows(plan_.row_first, plan_.row_end); }
  ChosenRows columns() const { return {inputs_[1], 0, plan_.b.count}; }

  // The selection is not empty.
  HeldTree tree(const ChosenRows& selection, bool sorted) const;

  // Of rows() and columns(), which may be one tree.
  std::pair<HeldTree, HeldTree> trees(bool sorted) const;

  PairTasks tasks(const PointTree& rows, const PointTree& columns, const Route& route) const;
  void run(const PairTasks& tasks, const AnySink& sink, const Share& report,
           int64_t most_in_step = INT64_MAX / 16) const;

  // Memory where the work runs.
  template <class T>
  std::shared_ptr<T> filled(double count, int byte, std::string_view what) const {
    auto memory = std::static_pointer_cast<T>(backend_->allocate(count * sizeof(T), what));
    if (count > 0) backend_->fill(memory.get(), byte, static_cast<int64_t>(count) * sizeof(T));
    return memory;
  }

  template <class T>
  std::shared_ptr<T> put(const std::vector<T>& values) const {
    auto memory =
        std::static_pointer_cast<T>(backend_->allocate(values.size() * sizeof(T), "pairs: a table"));
    backend_->copy(memory.get(), values.data(), values.size() * sizeof(T));
    return memory;
  }

  template <class T>
  std::vector<T> get(const T* memory, int64_t count) const {
    std::vector<T> values(count);
    backend_->copy(values.data(), memory, count * sizeof(T));
    return values;
  }

 private:
  PairSearch(const PairJob& job, const FramePlan& framed, Device device, const Context& context);
  PairSearch(const PairSearch& whole, const BoxRun& frames, int threads);
  void survey(double coordinate_limit);

  PairPlan plan_;
  Stream stream_;
  int threads_;
  const PointIndex* index_;
  Frames inputs_[2];
  std::shared_ptr<void> copies_[2];
  std::shared_ptr<PairBackend> backend_;
  ProgressMeter progress_;
  Survey survey_ = Survey::none();
  Space space_;
};

}  // namespace onefold::detail
