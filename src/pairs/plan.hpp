// A checked all-pairs job, and how it is cut into blocks. Looks at shapes and options, never at data.
#pragma once

#include "onefold/core/pair_job.hpp"
#include "pairs/metric_plan.hpp"

namespace onefold::detail {

struct PairPlan {
  Rows a;
  Rows b;  // `a` again for one input
  bool one_input = false;
  bool on_device = false;  // where the inputs are
  PairOrder order;
  int64_t row_first = 0;
  int64_t row_end = 0;
  DType input = DType::float64;  // holds both inputs, each of which is read in its own type
  DType result = DType::float64;

  // The function is the functor if there is one, else the operation, else the metric.
  const PairFunctor* functor = nullptr;
  std::optional<Op> op;
  MetricPlan metric;

  int64_t first() const { return order.row_start(row_first); }
  int64_t end() const { return order.row_start(row_end); }
  int64_t size() const { return end() - first(); }
  double bytes() const { return static_cast<double>(size()) * size_of(result); }
  Shape shape() const { return order.upper ? Shape{size()} : Shape{row_end - row_first, order.columns}; }

  // Of `a` or of `b`, for messages.
  const char* input_name(int side) const {
    return one_input ? "the input" : (side == 0 ? "the first input" : "the second input");
  }

  // The type that the inputs are packed to: float32, float64 or int64.
  DType work_type() const;

  // What value_ops.hpp compares integers with.
  int64_t flip() const { return input == DType::uint64 ? INT64_MIN : 0; }

  // A pair's cost, roughly, in coordinates of a Euclidean distance.
  int64_t cost() const { return (int64_t{a.dimensions} * (functor != nullptr ? 32 : metric.cost)) + 4; }
};

PairPlan plan_pairs(const PairJob& job);

// An array of one or two axes. `name` is for messages.
Rows rows_of(const ArrayView& view, std::string_view name);

// The bytes that `rows` spans, from its lowest address.
struct Extent {
  const char* first;
  int64_t bytes;
};
Extent extent_of(const Rows& rows);

// Consecutive pairs: whole rows, or part of one.
struct PairRun {
  PairBlock block;
  int64_t count;
};

// From the pair at `first`: at most `most` pairs, none from `end` on.
PairRun next_run(const PairOrder& order, int64_t first, int64_t end, int64_t most);

}  // namespace onefold::detail
