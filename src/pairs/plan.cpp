#include "pairs/plan.hpp"

#include "base/promotion.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"
#include "pairs/embedding.hpp"

namespace onefold::detail {
namespace {

constexpr int64_t kMostRows = int64_t{1} << 32;  // so that a triangle's indices fit 63 bits
constexpr int64_t kMostDimensions = 1 << 24;     // so that float32 counts coordinates exactly

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw ArgumentError(join("pairs: ", parts...));
}

void check_inputs_match(const PairJob& job, const Rows& a, const Rows& b) {
  if (a.type != b.type && !job.promotes)
    refuse("the inputs are of ", name_of(a.type), " and of ", name_of(b.type), "; they need one type");
  if (a.dimensions != b.dimensions) {
    refuse("the first input's points have ", a.dimensions, " dimensions and the second's have ",
           b.dimensions);
  }
  if (job.b && job.a.on_device != job.b->on_device) refuse("one input is on the host and the other on a GPU");
}

void choose_rows(const PairJob& job, PairPlan& plan) {
  const auto [from, to] = job.rows.value_or(Pair{0, plan.a.count});
  if (from < 0 || from > to || to > plan.a.count) {
    refuse("the rows from ", from, " to ", to, " are not a range within the input's ", plan.a.count);
  }
  if (!plan.order.upper && int128{plan.a.count} * plan.b.count > INT64_MAX) {
    refuse(plan.a.count, " by ", plan.b.count, " pairs are more than 2^63");
  }
  plan.row_first = from;
  plan.row_end = to;
}

void choose_function(const PairJob& job, PairPlan& plan) {
  const DType input = plan.input;
  if (const auto* metric = std::get_if<Metric>(&job.function)) {
    if (job.result != DType::float32 && job.result != DType::float64) {
      refuse("distances are float32 or float64, not ", name_of(job.result));
    }
    const bool single = job.result == DType::float32 && default_result(*metric, input) == DType::float32;
    plan.metric = plan_metric(*metric, plan.a.dimensions, single);
    check_embeddable(plan);
    return;
  }
  plan.functor = std::get_if<PairFunctor>(&job.function);
  if (plan.a.dimensions != 1 && (plan.functor == nullptr || !plan.functor->takes_points)) {
    refuse("the operation takes single values, and the input has shape ", shape_text(job.a.shape));
  }
  if (plan.functor != nullptr) return;
  plan.op = std::get<Op>(job.function);
  if (is_float(input) && !is_float(job.result)) {
    refuse("results from ", name_of(input), " cannot be ", name_of(job.result));
  }
}

}  // namespace

DType input_type(const PairJob& job) { return job.b ? promoted(job.a.type, job.b->type) : job.a.type; }

DType default_result(const std::variant<Metric, Op, PairFunctor>& function, DType input) {
  if (!std::holds_alternative<Metric>(function)) return input;
  return is_float(input) && input != DType::float64 ? DType::float32 : DType::float64;
}

DType PairPlan::work_type() const {
  if (op) return is_float(result) ? DType::float64 : DType::int64;
  return metric.single ? DType::float32 : DType::float64;
}

Rows rows_of(const ArrayView& view, std::string_view name) {
  const Shape& shape = view.shape;
  if (shape.empty() || shape.size() > 2 || view.strides.size() != shape.size() || shape.front() < 0) {
    refuse(name, " has shape ", shape_text(shape), "; it needs one axis, or two with a point in each row");
  }
  const int64_t dimensions = shape.size() == 2 ? shape[1] : 1;
  if (dimensions < 1 || dimensions > kMostDimensions) {
    refuse(name, " has points of ", dimensions, " dimensions; they can have from 1 to ", kMostDimensions);
  }
  if (shape[0] > kMostRows) refuse(name, " has ", shape[0], " rows; the limit is ", kMostRows);
  if (shape[0] > 0 &&
      (view.data == nullptr || reinterpret_cast<uintptr_t>(view.data) % size_of(view.type) != 0)) {
    refuse(name, " has a null or misaligned pointer (", view.data, ")");
  }
  return {view.data,          view.type, shape[0], static_cast<int>(dimensions), view.strides.front(),
          view.strides.back()};
}

PairPlan plan_pairs(const PairJob& job) {
  PairPlan plan;
  plan.one_input = !job.b;
  plan.a = rows_of(job.a, plan.input_name(0));
  plan.b = job.b ? rows_of(*job.b, plan.input_name(1)) : plan.a;
  check_inputs_match(job, plan.a, plan.b);
  if (job.boxes) {
    refuse("boxes are for a histogram, g(r) or count of a stack of frames, and the input has shape ",
           shape_text(job.a.shape), "; one frame takes a box");
  }
  if (job.memory < 4096) refuse("the memory limit is ", job.memory, " bytes; it must be at least 4096");
  plan.on_device = job.a.on_device;
  plan.order = {plan.b.count, job.upper || plan.one_input};
  plan.input = input_type(job);
  plan.result = job.result;
  choose_rows(job, plan);
  choose_function(job, plan);
  return plan;
}

Extent extent_of(const Rows& rows) {
  const auto* data = static_cast<const char*>(rows.data);
  if (rows.count == 0) return {data, 0};
  const int64_t down = (rows.count - 1) * rows.row_stride;
  const int64_t across = (rows.dimensions - 1) * rows.coordinate_stride;
  const int64_t lowest = lesser<int64_t>(down, 0) + lesser<int64_t>(across, 0);
  const int64_t highest = greater<int64_t>(down, 0) + greater<int64_t>(across, 0);
  return {data + (lowest * size_of(rows.type)), (highest - lowest + 1) * size_of(rows.type)};
}

PairRun next_run(const PairOrder& order, int64_t first, int64_t end, int64_t most) {
  const int64_t count = lesser(most, end - first);
  const Pair start = order.pair_at(first);
  const Pair last = order.pair_at(first + count - 1);
  if (start.i == last.i || start.j != order.first_column(start.i)) {
    const int64_t in_row = lesser(count, order.columns - start.j);
    return {{order, start.i, start.i + 1, start.j, start.j + in_row, first}, in_row};
  }
  const int64_t row_end = last.j + 1 == order.columns ? last.i + 1 : last.i;
  return {{order, start.i, row_end, 0, order.columns, first}, order.row_start(row_end) - first};
}

}  // namespace onefold::detail
