#include "dispatch/pairs/sum_passes.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cpu/pairs/term_sums.hpp"
#include "cuda/pair_backend.hpp"
#include "dispatch/pairs/near.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "onefold/error.hpp"
#include "pairs/kernels/kernels.hpp"
#include "pairs/radius.hpp"

namespace onefold::detail {
namespace {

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

void check_weights(std::array<double, 2> largest, bool single) {
  if (largest[0] > 0 && largest[1] > 0 && !is_normal_as(single, largest[0] * largest[1])) {
    throw OverflowError(join("pairs: the product of the largest weights is out of the range of ",
                             single ? "float32" : "float64"));
  }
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
    most_square_ = most_square_within(trims ? radius_ : cutoff, "the cutoff");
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

}  // namespace

BothSides<double> weights_on_host(const SumRequest& request, const PairPlan& plan, Stream stream) {
  BothSides<double> weights = finite_values(request.weights, plan, "weight", stream);
  std::array<double, 2> largest = {};
  for (int side = 0; side < 2; ++side) {
    for (const double weight : weights[side]) largest[side] = greater(largest[side], std::abs(weight));
  }
  check_weights(largest, request.terms.single);
  return weights;
}

void run_sum_passes(PairSearch& search, const PlannedPairs& pairs, const SumRequest& request, DType type,
                    double cutoff, const Context& context) {
  SumPasses(search, pairs, request, type, cutoff, context).run();
}

}  // namespace onefold::detail
