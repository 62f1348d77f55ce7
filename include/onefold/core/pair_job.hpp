// What the typed all-pairs API asks of the compiled core.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "onefold/core/context.hpp"
#include "onefold/detail/pair_block.hpp"
#include "onefold/metric.hpp"
#include "onefold/pair_results.hpp"
#include "onefold/view.hpp"

namespace onefold {

/// Counts pairs. It is called on the caller's thread, several times a second; throw from it to stop.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

struct SaveOptions {
  bool force = false;   ///< replace an existing file, or discard an unfinished one
  bool resume = false;  ///< finish an unfinished file, if there is one
};

namespace detail {

// A caller's functor, compiled in the caller's own file.
struct PairFunctor {
  std::function<void(const Rows& a, const Rows& b, const PairBlock& block, void* out)> on_host;
  std::function<void(const Rows& a, const Rows& b, const PairBlock& block, void* out, Stream stream)>
      on_device;
  bool takes_points = false;
};

struct PointIndex;

// Which pairs, and what of each. A Context says where they are worked on.
struct PairJob {
  ArrayView a;
  std::optional<ArrayView> b;
  std::variant<Metric, Op, PairFunctor> function;
  DType result = DType::float64;
  bool upper = false;
  std::optional<Pair> rows = std::nullopt;  // [i, j)
  int64_t memory = int64_t{96} << 20;
  Progress progress = nullptr;
  std::shared_ptr<const std::vector<Box>> boxes = nullptr;  // one for each frame, in place of the metric's
  std::optional<Images> images = std::nullopt;
  bool promotes = false;  // inputs of two types, which are otherwise refused
  PerPoint exclude = {};  // each point's molecule
  bool per_frame = false;
  std::shared_ptr<const PointIndex> index = nullptr;  // of `b`; see set_index()
};

struct FramePlan;

// A job that is checked but for its data, which it does not read. Every output takes one, and a Context.
class PlannedPairs {
 public:
  explicit PlannedPairs(PairJob job) : PlannedPairs(std::move(job), false) {}

  // The inputs may be stacks of frames. Only for a histogram, g(r), a count or a kernel's sum, which
  // are also the outputs that take `exclude`.
  static PlannedPairs of_frames(PairJob job) { return {std::move(job), true}; }

  const PairJob& job() const { return *job_; }
  const FramePlan& framed() const { return *framed_; }

  // Of the stored pairs.
  Shape shape() const;
  int64_t size() const;

 private:
  PlannedPairs(PairJob job, bool takes_frames);

  std::shared_ptr<const PairJob> job_;
  std::shared_ptr<const FramePlan> framed_;  // points into the job
};

// `first` counts from the start of the whole order, whichever rows were chosen.
using ChunkSink = std::function<void(int64_t first, const void* values, int64_t count)>;

// That of both inputs: NumPy's promotion of the two.
DType input_type(const PairJob& job);
DType default_result(const std::variant<Metric, Op, PairFunctor>& function, DType input);

void check_pairs_fit_host(const PlannedPairs& pairs);

// With a context that does not wait, all is on the GPU and no progress is reported.
void pairs_into(const PlannedPairs& pairs, const Elements& out, const Context& context);

// These always wait.
void pairs_in_chunks(const PlannedPairs& pairs, const ChunkSink& sink, const Context& context);
void save_pairs(const PlannedPairs& pairs, const std::string& path, SaveOptions options,
                const Context& context);

}  // namespace detail
}  // namespace onefold
