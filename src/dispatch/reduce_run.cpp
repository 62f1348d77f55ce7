// Runs a ReducePlan: brings the arrays to the device, picks the kernels, and throws for what they found
// wrong.
#include <bit>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/lines.hpp"
#include "cpu/reduce/products.hpp"
#include "cpu/reduce/whole.hpp"
#include "cpu/select/select.hpp"
#include "cuda/backend.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/groups/keyed.hpp"
#include "dispatch/groups/keys.hpp"
#include "dispatch/groups/large_groups.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/summaries/view_summary.hpp"
#include "dispatch/views.hpp"
#include "reduce/total.hpp"
#include "select/method_names.hpp"

namespace onefold::detail {

class ReduceRun {
 public:
  ReduceRun(const ReducePlan& plan, const Context& context)
      : plan_(plan),
        name_(plan.name_),
        context_(context),
        threads_(cpu::thread_count(context.threads)),
        count_(count_of(name_, plan.shape_)) {}

  void reduce(const Targets& targets) {
    outputs_ = {plan_.query_, input().type, targets, &faults_, watched_paths()};
    prefer_tuned_kernels();
    const bool is_one_state =
        over().kind == Over::Kind::all_axes && outputs_.query.pass() != Pass::terms && !is_dot_;
    if (is_one_state && crosses_bus(input(), context_) && count_of(name_, input().shape) > 0) {
      stream_through_gpu();
    } else if (is_one_state && is_contiguous() && input().on_device && context_.to_host) {
      reduce_to_host();
    } else {
      move_to_gpu();
      deliver_results(is_one_state && is_contiguous());
    }
    throw_faults();
  }

  void select(const std::vector<double>& q, QuantileMethod method, void* result) {
    check_quantiles(name_, q);
    check_method(name_, method, second() != nullptr);
    move_to_gpu();
    const Query& query = plan_.query_;
    cuda::Output array{result, size_of(query.rounded_type), count_of(name_, {std::ssize(q), count_})};
    deliver_to({&array, 1}, [&] {
      if (array.count == 0 && !has_keys(over())) return;
      const QuantileOutputs outputs{q.data(),       std::ssize(q),      method,
                                    query.skip_nan, query.rounded_type, array.data};
      if (second() != nullptr || has_keys(over())) return select_with_checks(outputs);
      input().on_device ? cuda::quantiles(lines(false), outputs, context_.stream)
                        : cpu::quantiles(lines(false), outputs, threads_);
    });
    throw_key_fault();
    if (faults_.weight.found())
      throw ArgumentError(join(name_, negative_weight(), "; a quantile takes none"));
  }

 private:
  // The arrays, on the GPU once they have crossed the bus.
  const ArrayView& input() const { return (moved_ ? moved_->operands_ : plan_.operands_).input; }
  const Over& over() const { return moved_ ? moved_->over_ : plan_.over_; }
  const ArrayView* second() const { return if_any((moved_ ? moved_->operands_ : plan_.operands_).second); }
  const ArrayView* mask() const { return if_any(over().mask); }

  bool is_contiguous() const { return mask() == nullptr && is_c_contiguous(input()); }

  Elements elements() const {
    const Elements all{input().data, count_of(name_, input().shape), input().type, input().on_device};
    check_elements(name_, all);
    return all;
  }

  // Some formulas are, for some inputs, what a tuned kernel gives.
  void prefer_tuned_kernels() {
    Query& query = outputs_.query;
    const auto is = [&](int formula) { return query.wants(kFormula) && query.formula == formula; };
    const auto ask_for = [&](Statistic statistic) {
      query.wanted = 1U << statistic;
      outputs_.targets.of[statistic] = outputs_.targets.of[kFormula];
    };
    if (is(kFormulaOf<Dot>) || is(kFormulaOf<WeightedSum>)) {
      is_dot_ = count_ == 1 && !has_keys(over()) && second()->type == input().type;
      if (is_dot_) ask_for(kSum);
    } else if (input().type == DType::boolean && is(kFormulaOf<CountNonzero>)) {
      ask_for(kSum);
      query.integer_sum = true;
      query.wide_sum = false;
    } else if (input().type == DType::boolean && (is(kFormulaOf<Any>) || is(kFormulaOf<All>))) {
      query.has_initial = true;
      query.initial = is(kFormulaOf<All>) ? 1 : 0;
      ask_for(query.initial == 1 ? kMin : kMax);
    }
  }

  // In bounded memory.
  void stream_through_gpu() {
    SummaryState state = summarize_view(
        {name_, input(), over().mask, *context_.device, outputs_.query.wants_any(kOfPositions), threads_});
    if (state.totals.count == 0 && needs_an_unmasked_element(input().type, outputs_.query))
      refuse_all_masked(name_, input().type);
    const DefaultFloatMode mode;
    put_totals(outputs_, 0, state.totals);
  }

  // Through one pinned struct, which spares a copy for each statistic.
  void reduce_to_host() {
    Query query = outputs_.query;
    query.wide_sum = true;
    for (int k = 0; k < kStatisticCount; ++k) query.offsets[k] = k * sizeof(Int128);
    Int128 fields[kStatisticCount];
    cuda::reduce_to_host({name_, elements(), query, sizeof fields}, fields, context_.stream);
    for (int k = 0; k < kStatisticCount; ++k) {
      const auto statistic = static_cast<Statistic>(k);
      if (!query.wants(statistic)) continue;
      if (query.is_wide(statistic)) {
        outputs_.put_integer_sum(0, fields[k].native(), statistic);
      } else {
        std::memcpy(outputs_.targets.of[k], fields + k, outputs_.size(statistic));
      }
    }
  }

  void move_to_gpu() {
    if (!crosses_bus(input(), context_)) return;
    auto& [moved_input, moved_second] = moved_.emplace(plan_).operands_;
    Over& over = moved_->over_;
    copies_ =
        cross_bus(name_, moved_input,
                  {if_any(moved_second), if_any(over.mask), has_keys(over) ? &over.keys : nullptr}, context_);
  }

  void deliver_to(std::span<cuda::Output> arrays, const std::function<void()>& work) const {
    const char* second_role = plan_.query_.formula == kFormulaOf<Dot> ? "the second input" : "the weights";
    deliver(name_, input(),
            {{second(), second_role},
             {mask(), "the mask"},
             {has_keys(over()) ? &over().keys : nullptr, keys_role(over())}},
            arrays, context_, work);
  }

  void deliver_results(bool is_whole) {
    cuda::Output arrays[kStatisticCount];
    for (int k = 0; k < kStatisticCount; ++k) {
      const auto statistic = static_cast<Statistic>(k);
      arrays[k] = {outputs_.targets.of[k], outputs_.size(statistic),
                   outputs_.query.wants(statistic) ? count_ : 0};
    }
    deliver_to(arrays, [&] {
      for (int k = 0; k < kStatisticCount; ++k) outputs_.targets.of[k] = arrays[k].data;
      if (count_ == 0 && !has_keys(over())) return;
      if (over().kind == Over::Kind::all_axes && mask() != nullptr &&
          needs_an_unmasked_element(input().type, outputs_.query) && !admits_any())
        refuse_all_masked(name_, input().type);
      if (is_dot_) note(outputs_.paths, Path::dot);
      if (!input().on_device) return run_on_cpu(is_whole);
      if (has_keys(over()) || results_may_fault())
        return cuda::catch_faults(name_, outputs_, count_, context_,
                                  [&](const Outputs& out) { run_on_gpu(is_whole, out); });
      Outputs faultless = outputs_;
      faultless.faults = nullptr;
      run_on_gpu(is_whole, faultless);
    });
  }

  void run_on_cpu(bool is_whole) const {
    if (has_keys(over())) return run_by_keys(outputs_);
    if (is_whole) {
      note(outputs_.paths, Path::whole);
      Totals totals = cpu::reduce(elements(), outputs_.query.pass(), threads_);
      return put_totals(outputs_, 0, totals);
    }
    const Lines all = lines(outputs_.query.wants_any(kOfPositions));
    if (is_dot_) {
      Sums sums = cpu::dot(all, threads_);
      return put_total(outputs_, sums);
    }
    cpu::reduce_lines(all, outputs_, threads_);
  }

  void run_on_gpu(bool is_whole, const Outputs& outputs) const {
    if (has_keys(over())) return run_by_keys(outputs);
    if (is_whole) return cuda::reduce_whole(elements(), outputs, context_.stream);
    const Lines all = lines(outputs.query.wants_any(kOfPositions));
    if (is_dot_) return cuda::dot(all, outputs, context_.stream);
    cuda::reduce_lines(all, outputs, context_.stream);
  }

  void run_by_keys(const Outputs& outputs) const {
    // Plain sums have a kernel that takes rows in any order. An index or a fault would count within its
    // group.
    const bool is_plain_sum = SumOutput::serves(outputs.query) && is_float(input().type) && mask() == nullptr;
    if (!is_plain_sum && !outputs.query.wants_any(kOfPositions) && !results_may_fault() &&
        reduce_large_groups(keyed_request(), outputs, context_))
      return;
    reduce_keyed(name_, keyed_lines(), {outputs}, input().on_device, context_);
  }

  // With weights or keys, which may be bad.
  void select_with_checks(const QuantileOutputs& quantiles) {
    const auto select = [&](Faults& faults) {
      if (has_keys(over()))
        return select_keyed(name_, keyed_lines(), quantiles, faults, input().on_device, context_);
      input().on_device ? cuda::weighted_quantiles(lines(false), quantiles, &faults.weight, context_.stream)
                        : cpu::weighted_quantiles(lines(false), quantiles, faults.weight, threads_);
    };
    if (!input().on_device) return select(faults_);
    // To what spoils the results after a deferred fault, they are as good as means.
    Outputs floats{
        {.rounded_type = quantiles.rounded_type}, input().type, Targets::only(quantiles.result), &faults_};
    floats.query.want(kMean);
    cuda::catch_faults(name_, floats, quantiles.q_count * count_, context_,
                       [&](const Outputs& out) { select(*out.faults); });
  }

  Lines lines(bool in_c_order) const {
    return plan_lines({name_, input(), plan_.is_reduced_, in_c_order, second(), mask()});
  }

  KeyedRequest keyed_request() const {
    const std::optional<size_t> axis = keyed_axis(name_, input(), over());
    const bool are_labels = over().kind == Over::Kind::groups;
    return {name_, input(), over().keys, are_labels, plan_.shape_[axis.value_or(0)], axis, second(), mask()};
  }

  KeyedLines keyed_lines() const { return plan_keyed_lines(keyed_request()); }

  // Waits for the stream.
  bool admits_any() const {
    ArrayView admitted = *mask();
    admitted.type = DType::boolean;
    for (size_t axis = 0; axis < admitted.shape.size(); ++axis) {
      if (admitted.strides[axis] == 0) admitted.shape[axis] = 1;  // what is broadcast is read once
    }
    bool any = false;
    ReducePlan(name_, {admitted}, all_axes(), query_for(name_, Any::kName, admitted.type), {})
        .run(Targets::only(&any), Context::on_host(threads_, context_.stream));
    return any;
  }

  // Whether a weight could be wrong, or an integer result too large.
  bool results_may_fault() const {
    const Query& query = outputs_.query;
    bool checks_weights = false;
    if (query.pass() == Pass::terms)
      visit_terms(query, [&]<class Terms>() { checks_weights = kChecksWeights<Terms>; });
    if (checks_weights) return true;
    if (!query.integer_sum || !(query.wants(kSum) || query.wants(kFormula))) return false;
    const uint64_t elements = count_of(name_, input().shape) / (has_keys(over()) ? 1 : count_);
    const uint64_t terms = query.pass() == Pass::extremes ? 2 : elements;
    const auto carries = static_cast<int>(std::bit_width(greater<uint64_t>(terms, 1) - 1));
    const int bits =
        (8 * size_of(input().type)) + (second() != nullptr ? 8 * size_of(second()->type) : 0) + carries;
    return bits > (query.wide_sum ? 127 : 64);
  }

  std::string place_of(const Fault& fault) const {
    return plan_.shape_.empty() ? "" : join(" at index ", fault.place());
  }

  std::string negative_weight() const {
    return join(": a weight is negative", plan_.shape_.empty() ? "" : " for the result",
                place_of(faults_.weight));
  }

  void throw_key_fault() const {
    if (faults_.key.found())
      refuse_key(name_, over(), faults_.key.place(), keyed_lines().rows(), context_.stream);
  }

  void throw_faults() const {
    throw_key_fault();
    if (faults_.weight.found())
      throw ArgumentError(join(name_, negative_weight(), "; a variance takes none"));
    if (!faults_.overflow.found()) return;
    const Query& query = outputs_.query;
    const std::string_view type =
        query.wide_sum ? "128 bits"
                       : name_of(query.type_of(query.wants(kSum) ? kSum : kFormula, outputs_.type));
    throw OverflowError(join(name_, query.pass() == Pass::extremes ? ": the range" : ": the sum",
                             place_of(faults_.overflow), " does not fit in ", type,
                             "; ask for a float64 result instead"));
  }

  const ReducePlan& plan_;
  const char* name_;
  const Context& context_;
  int threads_;
  int64_t count_;  // of results
  Outputs outputs_;
  Faults faults_;
  bool is_dot_ = false;
  std::optional<ReducePlan> moved_;
  GpuCopies copies_;
};

void ReducePlan::run(const Targets& targets, const Context& context) const {
  run_in(context, [&] { ReduceRun(*this, context).reduce(targets); });
}

void ReducePlan::select(const std::vector<double>& q, void* result, const Context& context,
                        QuantileMethod method) const {
  run_in(context, [&] { ReduceRun(*this, context).select(q, method, result); });
}

}  // namespace onefold::detail
