// Sums of a kernel or of a caller's functor over the pairs within a cutoff: checks the call, and places its
// outputs.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/pairs/near.hpp"
#include "dispatch/pairs/placed_output.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "dispatch/pairs/sum_passes.hpp"
#include "onefold/error.hpp"
#include "pairs/kernels/kernels.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

void check_sum(const PlannedPairs& pairs, std::string_view name, DType type) {
  require_euclidean(pairs, name);
  const PairJob& job = pairs.job();
  if (job.a.shape.size() > 2 || job.per_frame)
    throw ArgumentError(
        join("pairs: ", name, " takes one frame, and the input has shape ", shape_text(job.a.shape)));
  if (type != DType::float32 && type != DType::float64)
    throw ArgumentError(join("pairs: ", name, " is float32 or float64, not ", name_of(type)));
}

// The greatest distance that counts.
double checked_cutoff(const PlannedPairs& pairs, const SumRequest& request) {
  const double stated = request.cutoff ? request.cutoff->value : INFINITY;
  most_square_within(stated, "the cutoff");
  const double radius = lesser(stated, request.reach);
  const auto past = past_half_box(pairs.framed(), radius);
  if (past && !pairs.job().images) {
    throw ArgumentError(join(
        "pairs: ", request.cutoff ? "the cutoff is " + number_text(stated) : "with no cutoff the sum goes",
        request.cutoff ? ", " : " ", *past,
        ", so it may reach several images of a point; set images to 'nearest' or 'all'"));
  }
  if (past && pairs.job().images == Images::all && radius == INFINITY)
    throw ArgumentError("pairs: a sum over all images needs a cutoff");
  return request.cutoff ? farthest_within(*request.cutoff, pairs.job().result) : INFINITY;
}

void check_width(double width, bool single) {
  const std::string stated = join("pairs: the width is ", number_text(width));
  if (!(width > 0) || !is_finite(width)) throw ArgumentError(stated + "; it must be positive and finite");
  if (!is_normal_as(single, 1 / width))
    throw ArgumentError(
        join(stated, ", whose inverse is out of the range of ", single ? "float32" : "float64"));
}

// GPUs share out the rows by index, and CPUs by their tree, so all the ranks must do the same.
Device device_of_sums(const PairPlan& plan, const PairTerms& terms, std::span<const Elements> outputs,
                      const Context& context) {
  Device device = choose_device(plan, context);
  for (const Elements& out : outputs) {
    if (out.count > 0) device = choose_device(plan, context, out);
  }
  if (device.is_gpu() && terms.functor != nullptr && !terms.functor->fill_on_device)
    throw ArgumentError("pairs: a functor runs on a GPU only from a file that nvcc compiles");
  const Ranks& ranks = ranks_of(context);
  if (ranks.count == 1) return device;
  const bool agree = ranks.all_have(device.is_gpu() ? 1 : 0);
  return agree && plan.row_end - plan.row_first >= ranks.count ? device : Device::cpu();
}

// `components` is of the sums alone, without a gradient.
void run_sums(const PlannedPairs& pairs, SumRequest request, int components, const PairSumOutputs& out,
              Context context) {
  const double cutoff = checked_cutoff(pairs, request);
  const PairPlan& plan = pairs.framed().plan;
  const int64_t rows = plan.row_end - plan.row_first;
  const int64_t size = size_of(out.type);
  const int gradients = request.terms.components - components;
  const Elements outputs[] = {{out.sums, out.per_row ? rows * components : 0, out.type, out.on_device},
                              {out.gradient, rows * gradients, out.type, out.on_device}};
  context.device = device_of_sums(plan, request.terms, outputs, context);
  if (!out.per_row) std::memset(out.sums, 0, components * size);
  const bool fills_square =
      out.per_row || gradients > 0 || reaches_images(pairs, lesser(cutoff, request.reach));
  const FramePlan framed = fills_square ? with_own_images(pairs.framed()) : pairs.framed();
  if (framed.size() == 0) weights_on_host(request, plan, context.stream);  // for its checks
  PairSearch::run(pairs.job(), framed, {}, context, [&](PairSearch& search) {
    const PlacedOutput sums(outputs[0], search, "pairs: the sums");
    const PlacedOutput gradient(outputs[1], search, "pairs: the gradient");
    sums.clear_for_ranks();
    gradient.clear_for_ranks();
    std::byte* const first_sum = out.per_row ? sums.data() : static_cast<std::byte*>(out.sums);
    for (int k = 0; k < components; ++k)
      request.targets.push_back({first_sum + (k * size), out.per_row ? components : 0});
    for (int k = 0; k < gradients; ++k) request.targets.push_back({gradient.data() + (k * size), gradients});
    run_sum_passes(search, pairs, request, out.type, cutoff, context);
    sums.deliver();
    gradient.deliver();
  });
  for (const Elements& each : outputs) {
    if (framed.size() == 0) clear(each, context.stream);
    if (!each.on_device) ranks_of(context).overlay(bytes_of(each));
  }
}

}  // namespace

int64_t gradient_size(const PlannedPairs& pairs) {
  const PairPlan& plan = pairs.framed().plan;
  const int64_t size = (plan.row_end - plan.row_first) * plan.a.dimensions;
  require_host_memory(static_cast<double>(size) * 8, "pairs: the gradient");
  return size;
}

void check_gradient(const PlannedPairs& pairs, const Elements& gradient) {
  check_elements("pairs", gradient);
  const PairPlan& plan = pairs.framed().plan;
  if (const int64_t rows = plan.row_end - plan.row_first; gradient.count != rows * plan.a.dimensions) {
    throw ArgumentError(join("pairs: the gradient has ", gradient.count, " elements, and there are ", rows,
                             " rows of ", plan.a.dimensions));
  }
}

void kernel_sums(const PlannedPairs& pairs, std::string_view kernel, const KernelOptions& options,
                 const PairSumOutputs& out, const Context& context) {
  const DefaultFloatMode mode;
  const std::vector<std::string_view> names(std::begin(Kernels::kNames), std::end(Kernels::kNames));
  const auto number = static_cast<int>(choose_by_name(kernel, names, "kernel"));
  check_sum(pairs, "a kernel's sum", out.type);
  const PairPlan& plan = pairs.framed().plan;
  const bool single = plan.metric.single;
  check_width(options.width, single);
  run_waiting(pairs, context, [&] {
    SumRequest request{
        .terms = {options.gradient ? 1 + plan.a.dimensions : 1, nullptr, number, single, 1 / options.width},
        .cutoff = options.cutoff,
        .reach = options.width * (single ? Kernels::kReaches<float> : Kernels::kReaches<double>)[number],
        .weights = options.weights};
    run_sums(pairs, std::move(request), 1, out, context);
  });
}

void functor_sums(const PlannedPairs& pairs, const SeparationFunctor& functor, std::optional<Radius> cutoff,
                  const PairSumOutputs& out, const Context& context) {
  const DefaultFloatMode mode;
  check_sum(pairs, "a sum over displacements", out.type);
  run_waiting(pairs, context, [&] {
    run_sums(pairs, {.terms = {functor.components, &functor}, .cutoff = cutoff}, functor.components, out,
             context);
  });
}

}  // namespace onefold::detail
