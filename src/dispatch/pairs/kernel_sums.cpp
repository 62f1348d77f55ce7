// Sums of a kernel or of a caller's functor over the pairs within a cutoff.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/pairs/term_sums.hpp"
#include "cuda/pair_backend.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/pairs/near.hpp"
#include "dispatch/pairs/per_point.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/device_array.hpp"
#include "onefold/error.hpp"
#include "pairs/kernels/kernels.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

struct SumRequest {
  PairTerms terms;
  std::optional<Radius> cutoff;
  double reach = INFINITY;  // every term past it is 0
  PerPoint weights = {};
  std::vector<SumTarget> targets = {};  // of each component
};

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
  cpu::most_square_within(stated, "the cutoff");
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

[[noreturn]] void refuse_pair(const PairSearch& search, const SumRequest& request, Pair pair) {
  const PlacedPlan on_host(search.plan(), false, search.stream());
  const PairPlan& plan = on_host.plan();
  if (plan.one_input && pair.j < pair.i) std::swap(pair.i, pair.j);
  std::vector<double> points[2];
  for (int k = 0; k < plan.a.dimensions; ++k) {
    points[0].push_back(element_as<double>(plan.a, pair.i, k));
    points[1].push_back(element_as<double>(plan.b, pair.j, k));
  }
  const Point<double> a(points[0].data(), 1, plan.a.dimensions);
  const Point<double> b(points[1].data(), 1, plan.a.dimensions);
  const MetricParameters<double>& parameters = plan.metric.in_double;
  const double apart = plan.metric.formula == FormulaId::triclinic ? distance<Triclinic>(parameters, a, b)
                       : plan.metric.formula == FormulaId::orthorhombic
                           ? distance<Orthorhombic>(parameters, a, b)
                           : distance<Euclidean>(parameters, a, b);
  const std::string rows =
      plan.one_input ? join("pairs: rows ", pair.i, " and ", pair.j)
                     : join("pairs: row ", pair.i, " of the first input and row ", pair.j, " of the second");
  const char* kernel = Kernels::kNames[request.terms.kernel];
  if (apart == 0) throw ArgumentError(join(rows, " are at the same place, where ", kernel, " is infinite"));
  throw OverflowError(join(rows, " are ", number_text(apart), " apart, where their term of ", kernel,
                           " is out of the range of ", request.terms.single ? "float32" : "float64",
                           "; rescale the width or the weights"));
}

bool is_normal_as(bool single, double value) {
  return single ? std::isnormal(static_cast<float>(value)) : std::isnormal(value);
}

void check_width(double width, bool single) {
  const std::string stated = join("pairs: the width is ", number_text(width));
  if (!(width > 0) || !is_finite(width)) throw ArgumentError(stated + "; it must be positive and finite");
  if (!is_normal_as(single, 1 / width))
    throw ArgumentError(
        join(stated, ", whose inverse is out of the range of ", single ? "float32" : "float64"));
}

void check_weights(std::array<double, 2> largest, bool single) {
  if (largest[0] > 0 && largest[1] > 0 && !is_normal_as(single, largest[0] * largest[1])) {
    throw OverflowError(join("pairs: the product of the largest weights is out of the range of ",
                             single ? "float32" : "float64"));
  }
}

BothSides<double> weights_on_host(const SumRequest& request, const PairPlan& plan, Stream stream) {
  BothSides<double> weights = finite_values(request.weights, plan, "weight", stream);
  std::array<double, 2> largest = {};
  for (int side = 0; side < 2; ++side) {
    for (const double weight : weights[side]) largest[side] = greater(largest[side], std::abs(weight));
  }
  check_weights(largest, request.terms.single);
  return weights;
}

class SumPasses {
 public:
  SumPasses(PairSearch& search, const PlannedPairs& pairs, const SumRequest& request, DType type,
            double cutoff, const Context& context)
      : search_(search),
        request_(request),
        type_(type),
        context_(context),
        radius_(lesser(cutoff, request.reach)) {
    const bool has_images = reaches_images(pairs, radius_);
    if (has_images) lattice_.emplace(search, radius_);
    // Terms that are 0 need not be left out one by one, unless they are most of all.
    const bool trims = radius_ > 1e-140 && radius_ < 1e150 &&
                       (has_images || search.may_skip((search.on_gpu() ? 2 : 8) * radius_));
    most_square_ = cpu::most_square_within(trims ? radius_ : cutoff, "the cutoff");
    prunes_ = search.may_skip(cutoff) || search.may_skip(2 * radius_);
    const Ranks& ranks = ranks_of(context);
    is_whole_ = search.is_whole();
    if (search.on_gpu() && ranks.count > 1) {
      std::vector<uint32_t> own;
      for (int64_t row = search.plan().row_first + ranks.rank; row < search.plan().row_end;
           row += ranks.count)
        own.push_back(row);
      rows_ = tree_of(own);
      columns_ = search.tree(search.columns(), prunes_);
      is_whole_ = false;
    } else {
      std::tie(rows_, columns_) = search.trees(prunes_);
    }
    place_weights();
    const BothSides<uint32_t> molecules = molecules_of(pairs.job().exclude, search.plan(), context.stream);
    molecules_[0] = for_the_walk(search, rows_.tree, molecules[0]);
    molecules_[1] = is_whole_ ? molecules_[0] : for_the_walk(search, columns_.tree, molecules[1]);
  }

  // Of one input, a row has all the others, while a total has the pairs i < j.
  void run() {
    const PairPlan& plan = search_.plan();
    std::vector<SumTarget> totals = request_.targets;
    std::vector<SumTarget> of_rows = request_.targets;
    bool wants[2] = {};
    for (size_t k = 0; k < totals.size(); ++k) {
      wants[totals[k].stride == 0 ? 0 : 1] = true;
      (totals[k].stride == 0 ? of_rows : totals)[k] = {};
    }
    const bool symmetric = search_.is_whole() && request_.terms.functor == nullptr;
    if (!plan.one_input)
      return pass(plan.order.upper ? Pairing::later_index : Pairing::all, request_.targets, 1);
    if (!wants[1])
      return pass(symmetric && is_whole_ ? Pairing::later_position : Pairing::later_index, totals, 1);
    if (!wants[0] || symmetric) return pass(Pairing::others, request_.targets, 1);
    pass(Pairing::others, of_rows, 0.5);
    pass(Pairing::later_index, totals, 0.5);
  }

 private:
  void place_weights() {
    const PerPoint& given = request_.weights;
    if (search_.on_gpu() && given.first && given.first->on_device &&
        (!given.second || given.second->on_device)) {
      const ValuesOnGpu found = finite_values_on_gpu(given, search_, "weight");
      check_weights(found.largest, request_.terms.single);
      std::ranges::copy(found.values, weights_);
      return;
    }
    const BothSides<double> weights = weights_on_host(request_, search_.plan(), context_.stream);
    weights_[0] = for_the_walk(search_, rows_.tree, weights[0]);
    weights_[1] = is_whole_ ? weights_[0] : for_the_walk(search_, columns_.tree, weights[1]);
  }

  HeldTree tree_of(const std::vector<uint32_t>& rows) const {
    return search_.tree({search_.rows().frames, 0, std::ssize(rows), search_.put(rows).get()}, prunes_);
  }

  void pass(Pairing pairing, const std::vector<SumTarget>& targets, double share) {
    const Route route{.pairing = pairing, .prune = prunes_, .sorted = prunes_};
    NearPairs near = near_pairs(search_, rows_.tree, columns_.tree, route, radius_, most_square_);
    for (int side = 0; side < 2; ++side) {
      near.weights[side] = weights_[side].get();
      near.molecules[side] = molecules_[side].get();
    }
    if (lattice_) lattice_->lend_to(near, search_.plan().one_input);
    near.lists_columns = near.measures = request_.terms.functor != nullptr;
    const TermSums job{near,
                       request_.terms,
                       type_,
                       targets,
                       search_.plan().row_first,
                       pairing == Pairing::others,
                       request_.cutoff.has_value()};
    const Share report = search_.progress().next(share);
    const auto with_rows = [&](const std::vector<uint32_t>& rows, const auto& use) {
      use(tree_of(rows).tree);
    };
    const std::optional<Pair> fault =
        search_.on_gpu() ? cuda::sum_terms(job, with_rows, ranks_of(context_), report, search_.stream())
                         : cpu::sum_terms(job, context_.threads, ranks_of(context_), report);
    if (fault) refuse_pair(search_, request_, *fault);
  }

  PairSearch& search_;
  const SumRequest& request_;
  DType type_;
  const Context& context_;
  double radius_;
  double most_square_;
  bool prunes_;
  bool is_whole_;  // the two trees are one
  std::optional<ImageLattice> lattice_;
  HeldTree rows_;
  HeldTree columns_;
  std::shared_ptr<double> weights_[2];
  std::shared_ptr<uint32_t> molecules_[2];
};

// Results with a row for each point, on either side of the bus.
class RowResults {
 public:
  RowResults(const Elements& out, Stream stream) : out_(out), stream_(stream) {}

  // Where the search writes them.
  std::byte* room(const PairSearch& search) {
    if (out_.on_device == search.on_gpu() || out_.count == 0) {
      if (!out_.on_device) std::ranges::fill(bytes(), std::byte{});  // the other ranks' rows
      return bytes().data();
    }
    staged_ = search.filled<std::byte>(static_cast<double>(bytes().size()), 0, "pairs: the sums");
    return staged_.get();
  }

  void deliver() const {
    if (staged_)
      (out_.on_device ? copy_to_device : copy_to_host)(bytes().data(), staged_.get(), bytes().size(),
                                                       stream_);
  }

  // For a job with no pairs.
  void clear() const {
    if (!out_.on_device || out_.count == 0) return void(std::ranges::fill(bytes(), std::byte{}));
    copy_to_device(bytes().data(), std::vector<std::byte>(bytes().size()).data(), bytes().size(), stream_);
  }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(const_cast<void*>(out_.data)),
            static_cast<size_t>(out_.count * size_of(out_.type))};
  }

 private:
  Elements out_;
  Stream stream_;
  std::shared_ptr<std::byte> staged_;
};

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
    RowResults sums(outputs[0], context.stream);
    RowResults gradient(outputs[1], context.stream);
    std::byte* const first_sum = out.per_row ? sums.room(search) : static_cast<std::byte*>(out.sums);
    std::byte* const first_gradient = gradient.room(search);
    for (int k = 0; k < components; ++k)
      request.targets.push_back({first_sum + (k * size), out.per_row ? components : 0});
    for (int k = 0; k < gradients; ++k) request.targets.push_back({first_gradient + (k * size), gradients});
    SumPasses(search, pairs, request, out.type, cutoff, context).run();
    sums.deliver();
    gradient.deliver();
  });
  for (const Elements& each : outputs) {
    const RowResults results(each, context.stream);
    if (framed.size() == 0) results.clear();
    if (!each.on_device) ranks_of(context).overlay(results.bytes());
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
