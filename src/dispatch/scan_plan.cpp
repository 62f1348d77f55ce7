// Checks a prefix sum or a rolling statistic, and runs it where the data is.
#include "onefold/core/scan_plan.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/scan/scan.hpp"
#include "cuda/scan/scan.hpp"
#include "dispatch/groups/keys.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"
#include "reduce/finish.hpp"

namespace onefold::detail {
namespace {

DType checked_type(const char* name, Yields yields, DType input, std::optional<DType> chosen) {
  const DType usual = result_type(yields, true, input, DType::boolean);
  if (chosen && *chosen != usual && *chosen != DType::float64) {
    throw DTypeError(join(name, ": the result cannot be of ", name_of(*chosen), "; for ", name_of(input),
                          " it is ", name_of(usual), usual == DType::float64 ? "" : " or float64"));
  }
  return chosen.value_or(usual);
}

}  // namespace

ScanPlan::ScanPlan(const char* name, ArrayView input, Over over, DType type, const Options& options)
    : name_(name),
      input_(std::move(input)),
      over_(std::move(over)),
      is_scanned_(input_.shape.size(), over_.kind == Over::Kind::all_axes),
      shape_(input_.shape),
      type_(type),
      options_(options) {
  const int64_t count = count_of(name, input_.shape);
  if (over_.keeps_dims) throw ArgumentError(join(name, ": no axis is reduced, so it takes no keepdims"));
  if (options.initial) throw ArgumentError(join(name, ": it takes no initial value"));
  if (over_.mask) over_.mask = broadcast_mask(name, *over_.mask, shape_);
  if (over_.kind == Over::Kind::groups)
    throw ArgumentError(join(name, ": it goes along an axis or within segments, not by group"));
  if (over_.kind == Over::Kind::all_axes) {
    shape_ = {count};
  } else if (over_.kind == Over::Kind::segments) {
    check_keys(name, input_, over_);
    is_scanned_[*keyed_axis(name, input_, over_)] = true;
  } else if (over_.axes.size() == 1) {
    is_scanned_[checked_axis(name, over_.axes[0], shape_.size())] = true;
  } else {
    throw ArgumentError(join(name, ": the axes are ", shape_text(over_.axes), "; it goes along just one"));
  }
}

ScanPlan ScanPlan::cumsum(ArrayView input, Over over, bool exclusive, std::optional<DType> type,
                          const Options& options) {
  const DType result = checked_type("cumsum", Yields::total, input.type, type);
  ScanPlan plan("cumsum", std::move(input), std::move(over), result, options);
  plan.exclusive_ = exclusive;
  return plan;
}

ScanPlan ScanPlan::rolling(std::string_view name, ArrayView input, const Rolling& window,
                           std::optional<DType> type, const Options& options) {
  constexpr std::array<std::string_view, 6> kNames{"sum", "mean", "var", "std", "min", "max"};
  constexpr std::array kStatistics{kSum, kMean, kVar, kStd, kMin, kMax};
  const Statistic statistic = kStatistics.at(choose_by_name(name, kNames, "rolling statistic"));
  if (window.length < 1)
    throw ArgumentError(join("rolling: the window is ", window.length, "; it must be at least 1"));
  if (const int64_t least = window.min_count.value_or(0); least < 0 || least > window.length) {
    throw ArgumentError(
        join("rolling: min_count is ", least, "; it must be from 0 to the window, ", window.length));
  }
  if (!fits_estimates(0, options.ddof))
    throw ArgumentError(join("rolling: ddof is ", options.ddof, "; it must be below 2^52 in size"));
  const DType result = checked_type("rolling", Yields::rounded, input.type, type);
  Over over = axes(window.axis);
  over.mask = window.mask;
  ScanPlan plan("rolling", std::move(input), std::move(over), result, options);
  plan.statistic_ = statistic;
  plan.window_ = window;
  return plan;
}

class ScanRun {
 public:
  ScanRun(ScanPlan plan, const Context& context)
      : plan_(std::move(plan)),
        name_(plan_.name_),
        context_(context),
        count_(count_of(name_, plan_.shape_)) {}

  void run(void* result) {
    refuse_overlap(result);
    Over& over = plan_.over_;
    const GpuCopies copies =
        cross_bus(name_, plan_.input_, {if_any(over.mask), has_keys(over) ? &over.keys : nullptr}, context_);
    cuda::Output output{result, size_of(plan_.type_), count_};
    deliver(name_, plan_.input_, {{mask(), "the mask"}, {offsets(), "the offsets"}}, {&output, 1}, context_,
            [&] {
              ScanJob job = job_for(output.data);
              plan_.input_.on_device ? run_on_gpu(job) : cpu::scan(job, cpu::thread_count(context_.threads));
              throw_faults(job);  // before a result is copied over the caller's input
            });
  }

 private:
  const ArrayView* mask() const { return if_any(plan_.over_.mask); }
  const ArrayView* offsets() const { return has_keys(plan_.over_) ? &plan_.over_.keys : nullptr; }

  void refuse_overlap(const void* result) const {
    const ArrayView& input = plan_.input_;
    const auto refuse_if_overlaps = [&](const ArrayView* array, const char* role, const char* advice) {
      if (overlaps(name_, {array, role}, result, count_ * size_of(plan_.type_)))
        throw ArgumentError(join(name_, ": the result's memory overlaps ", role, advice));
    };
    refuse_if_overlaps(mask(), "the mask", "");
    refuse_if_overlaps(offsets(), "the offsets", "");
    if (plan_.window_) return refuse_if_overlaps(&input, "the input", ", which later windows still need");
    if (result != input.data || input.type != plan_.type_ || !is_c_contiguous(input))
      refuse_if_overlaps(&input, "the input", "; in place, it must be the same elements, type and order");
  }

  ScanJob job_for(void* result) {
    const ArrayView& input = plan_.input_;
    const ArrayView target = reshape({result, count_, plan_.type_, input.on_device}, input.shape);
    ScanJob job{.lines = plan_lines({name_, input, plan_.is_scanned_, true, &target, mask()}),
                .kind = is_float(plan_.type_) ? ScanKind::sums : ScanKind::integer_sums,
                .statistic = plan_.statistic_,
                .skip_nan = plan_.options_.skip_nan,
                .exclusive = plan_.exclusive_,
                .ddof = plan_.options_.ddof,
                .faults = &faults_,
                .paths = watched_paths()};
    if (const ArrayView* bounds = offsets()) {
      job.bound_count = bounds->shape[0];
      job.lines.bounds = bounds->data;
      job.lines.bound_type = bounds->type;
      job.lines.bound_stride = bounds->strides[0];
    }
    if (plan_.window_) add_window(job, *plan_.window_);
    return job;
  }

  static void add_window(ScanJob& job, const Rolling& window) {
    int64_t least =
        std::max<int64_t>(window.min_count.value_or(window.length), job.statistic == kSum ? 0 : 1);
    job.kind = ScanKind::rolling_sums;
    if (job.statistic == kMin || job.statistic == kMax) job.kind = ScanKind::rolling_extremes;
    if (job.statistic == kVar || job.statistic == kStd) {
      job.kind = ScanKind::rolling_spreads;
      least = std::max(least, job.ddof + 1);
    }
    job.least_count = static_cast<double>(least);
    // Reaching further than the line is long would change nothing but the time.
    const int64_t lag = window.center ? (window.length - 1) / 2 : 0;
    job.lag = std::min(lag, job.lines.length);
    job.window = job.lag + 1 + std::min(window.length - 1 - lag, job.lines.length);
  }

  // A call looks for faults, and so waits, only if there can be any.
  void run_on_gpu(ScanJob job) {
    const auto launch = [&](Faults* faults) {
      job.faults = faults;
      cuda::scan(job, context_.stream);
    };
    const Lines& lines = job.lines;
    const auto carries = static_cast<int>(std::bit_width(std::max<uint64_t>(lines.length, 1) - 1));
    const bool may_overflow = job.kind == ScanKind::integer_sums && (8 * size_of(lines.type)) + carries > 64;
    if (!may_overflow && job.bound_count == 0) return launch(nullptr);
    // To what spoils the results after a deferred fault, they are as good as formulas. The input is spared.
    Outputs outputs{
        {.formula_type = plan_.type_}, lines.type, Targets::only(const_cast<void*>(lines.second)), &faults_};
    outputs.query.want(kFormula);
    cuda::catch_faults(name_, outputs, lines.data == lines.second ? 0 : count_, context_,
                       [&](const Outputs& out) { launch(out.faults); });
  }

  void throw_faults(const ScanJob& job) const {
    if (faults_.key.found())
      refuse_key(name_, plan_.over_, faults_.key.place(), job.lines.length, context_.stream);
    if (!faults_.overflow.found()) return;
    const Shape index = index_at(plan_.shape_, faults_.overflow.place());
    throw OverflowError(join(name_, ": the sum at index ",
                             index.size() == 1 ? join(index[0]) : shape_text(index), " does not fit in ",
                             name_of(plan_.type_), "; ask for a float64 result instead"));
  }

  ScanPlan plan_;  // its arrays are on the GPU once they have crossed the bus
  const char* name_;
  const Context& context_;
  int64_t count_;
  Faults faults_;
};

void ScanPlan::run(void* result, const Context& context) const {
  run_in(context, [&] { ScanRun(*this, context).run(result); });
}

}  // namespace onefold::detail
