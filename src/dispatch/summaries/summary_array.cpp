#include "dispatch/summaries/summary_array.hpp"

#include <algorithm>

#include "base/host_memory.hpp"
#include "base/promotion.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "bins/bin_table.hpp"
#include "bins/density.hpp"
#include "cpu/bins/histogram.hpp"
#include "cpu/states/add_lines.hpp"
#include "cuda/states/add_lines.hpp"
#include "dispatch/handover.hpp"
#include "dispatch/views.hpp"

namespace onefold::detail {
namespace {

constexpr const char* kName = "Summary";

Shape in_order(const char* operation, Shape axes, size_t rank) {
  const Shape given = axes;
  for (int64_t& axis : axes) axis = static_cast<int64_t>(checked_axis(operation, axis, rank));
  std::ranges::sort(axes);
  if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end())
    throw ArgumentError(join(operation, ": axis ", *twice, " is repeated in ", shape_text(given)));
  return axes;
}

void check_keys(const Chunk& chunk, int64_t length) {
  const auto [data, count, type, on_device] = *chunk.keys;
  if (count != length)
    throw ArgumentError(join(chunk.operation, ": there are ", count, " labels for ", length, " elements"));
  if (!chunk.edges.empty()) return;
  if (is_float(type))
    throw DTypeError(join(chunk.operation, ": the labels are ", name_of(type), ", not integers"));
  for (int64_t k = 0; k < count; ++k) {
    const uint64_t bits = load_bits(type, data, k);
    const int64_t label = integer_of(type, bits);
    if (label >= (is_signed_integer(type) ? -1 : 0) && label < chunk.groups) continue;
    throw ArgumentError(join(chunk.operation, ": the label ",
                             is_signed_integer(type) ? join(label) : join(bits), " is outside [-1, ",
                             chunk.groups, ")"));
  }
}

void fill(StateArray& states, const Chunk& chunk, const std::vector<bool>& is_reduced,
          const Context& context) {
  const char* name = chunk.operation;
  ArrayView input = chunk.operands.input;
  std::optional<ArrayView> second = chunk.operands.second;
  std::optional<ArrayView> mask = chunk.mask;
  if (second) second = broadcast(name, *second, input.shape, "the array of weights");
  if (mask) mask = broadcast_mask(name, *mask, input.shape);
  const bool needs_host = chunk.keys || states.kind().is_formula();
  if (needs_host && input.on_device) throw ArgumentError(join(name, ": the chunks must be on the host"));
  const GpuCopies copies = needs_host ? GpuCopies() : cross_bus(name, input, {if_any(mask)}, context);
  const ArrayView* weights = if_any(second);
  const ArrayView* admitted = if_any(mask);
  deliver(name, input, {{weights, "the weights"}, {admitted, "the mask"}}, {}, {context.stream, true, true},
          [&] {
            const bool in_c_order = chunk.keys || states.kind().has_extremes();
            const Lines lines = plan_lines({name, input, is_reduced, in_c_order, weights, admitted});
            if (input.on_device) return cuda::add_lines(name, lines, states, context.stream);
            const int threads = cpu::thread_count(context.threads);
            if (!chunk.keys) return cpu::add_lines(lines, nullptr, states, threads);
            cpu::StepGroups groups{*chunk.keys, {chunk.groups, {}}};
            std::optional<BinTable<double>> bins;
            if (!chunk.edges.empty()) groups.grouping.binning = bins.emplace(chunk.edges).binning();
            cpu::add_lines(lines, &groups, states, threads);
          });
}

}  // namespace

SummaryArray::SummaryArray(const StateKind& kind, Shape axes) : axes_(std::move(axes)), states_(kind) {}

SummaryArray::SummaryArray(const StateKind& kind, const Chunk& chunk, const Context& context)
    : axes_(in_order(chunk.operation, chunk.axes, chunk.operands.input.shape.size())), shape_(Shape{}) {
  const char* name = chunk.operation;
  const Shape& whole = chunk.operands.input.shape;
  std::vector<bool> is_reduced(whole.size());
  Shape reduced;
  for (const int64_t axis : axes_) is_reduced[axis] = true;
  if (chunk.keys) shape_->push_back(chunk.groups);
  for (size_t axis = 0; axis < whole.size(); ++axis)
    (is_reduced[axis] ? reduced : *shape_).push_back(whole[axis]);
  length_ = end_ = count_of(name, reduced);
  if (length_ >= StateArray::kMostElements)
    throw OverflowError(join(name, ": a line has 2^61 elements or more"));
  if (chunk.keys) check_keys(chunk, length_);
  states_ = StateArray(kind, count_of(name, *shape_));
  run_in(context, [&] {
    fill(states_, chunk, is_reduced, context);
    if (!chunk.nulls) return;
    Chunk flags = chunk;
    flags.operands = {broadcast_mask(name, *chunk.nulls, whole)};
    flags.mask.reset();
    const Query sum = query_for(name, "sum", DType::boolean, std::nullopt, DType::int64);
    StateArray counts({DType::boolean, sum}, states_.size());
    fill(counts, flags, is_reduced, Context::on_host(context.threads));
    nulls_.resize(counts.size());
    Faults faults;
    counts.put_results({sum, DType::boolean, Targets::only(nulls_.data()), &faults},
                       cpu::thread_count(context.threads));
  });
}

void SummaryArray::place_at(int64_t position) {
  if (position < 0)
    throw ArgumentError(join(kName, ": the position is ", position, "; it cannot be negative"));
  if (end_ >= INT64_MAX - position) throw OverflowError(join(kName, ": positions must stay below 2^63 - 1"));
  states_.move_places([&](int64_t place) { return place + position; });
  end_ += position;
  positioned_ = true;
}

void SummaryArray::place_block(const Shape& block, const Shape& origin, const Shape& whole) {
  bool inside =
      origin.size() == block.size() && whole.size() == block.size() && count_of(kName, block) == end_;
  for (size_t axis = 0; inside && axis < block.size(); ++axis)
    inside = origin[axis] >= 0 && whole[axis] >= 0 && block[axis] <= whole[axis] - origin[axis];
  if (!inside) {
    throw ArgumentError(join(kName, ": a block of shape ", shape_text(block), " at ", shape_text(origin),
                             " is not inside an array of shape ", shape_text(whole)));
  }
  count_of(kName, whole);
  // It keeps the order of indices, so the block's first extreme stays its first.
  const auto in_whole = [&](int64_t index) {
    int64_t place = 0;
    int64_t stride = 1;
    for (size_t axis = block.size(); axis-- > 0; index /= block[axis], stride *= whole[axis])
      place += (origin[axis] + (index % block[axis])) * stride;
    return place;
  };
  states_.move_places(in_whole);
  if (end_ > 0) end_ = in_whole(end_ - 1) + 1;
  positioned_ = true;
}

void SummaryArray::require_match(const SummaryArray& other) const {
  const auto axes_like = [](const SummaryArray& one, const SummaryArray& shaped) {
    if (one.shape_ || !shaped.shape_) return one.axes_;
    return in_order(kName, one.axes_, shaped.axes_.size() + shaped.shape_->size());
  };
  if (shape_ && other.shape_ && shape_ != other.shape_) {
    throw ArgumentError(join(kName, ": the axes that are not reduced have the shape ",
                             shape_text(*other.shape_), ", and so far had ", shape_text(*shape_)));
  }
  if (axes_.size() != other.axes_.size() || axes_like(*this, other) != axes_like(other, *this))
    throw ArgumentError(join(kName, ": one is along the axes ", shape_text(axes_), " and the other along ",
                             shape_text(other.axes_)));
  if (!kind().merges_with(other.kind())) throw DTypeError(join(kName, ": the chunks differ in their types"));
  if (other.length_ >= StateArray::kMostElements - length_ ||
      (!other.positioned_ && other.end_ >= INT64_MAX - end_))
    throw OverflowError(join(kName, ": counts must stay below 2^61, and positions below 2^63 - 1"));
}

void SummaryArray::merge(const SummaryArray& other) {
  require_match(other);
  if (const DType type = promoted(kind().type, other.kind().type); kind().type != other.kind().type) {
    SummaryArray both[] = {*this, other};
    for (SummaryArray& each : both) each.states_.promote(type);
    both[0].merge(both[1]);
    *this = std::move(both[0]);
    return;
  }
  if (!other.shape_) return;
  if (!shape_ || this == &other) return merge(SummaryArray(other));
  const int64_t offset = other.positioned_ ? 0 : end_;
  if (!other.nulls_.empty()) nulls_.resize(other.nulls_.size());
  states_.merge(other.states_, offset);
  for (size_t k = 0; k < other.nulls_.size(); ++k) nulls_[k] += other.nulls_[k];
  length_ += other.length_;
  end_ = greater(end_, offset + other.end_);
  positioned_ |= other.positioned_;
}

void SummaryArray::merge(SummaryArray&& other) {
  if (shape_ || !other.shape_ || kind().type != other.kind().type) return merge(std::as_const(other));
  require_match(other);
  *this = std::move(other);
}

const Shape& SummaryArray::result_shape(const char* operation) const {
  if (!shape_)
    throw ArgumentError(join(operation, ": the results have no shape until a chunk has been added"));
  return *shape_;
}

void SummaryArray::put(const char* operation, const Query& query, const Targets& targets, int threads) const {
  Faults faults;
  states_.put_results({query, kind().type, targets, &faults}, cpu::thread_count(threads));
  if (faults.weight.found())
    throw ArgumentError(join(operation, ": a weight is negative; a variance takes none"));
  if (faults.overflow.found()) {
    const DType type = query.type_of(query.wants(kSum) ? kSum : kFormula, kind().type);
    throw OverflowError(join(operation, query.pass() == Pass::extremes ? ": a range" : ": a sum",
                             " does not fit in ", query.wide_sum ? "128 bits" : name_of(type),
                             "; ask for a float64 result instead"));
  }
  for (size_t k = 0; k < nulls_.size() && query.wants(kMissing); ++k)
    static_cast<int64_t*>(targets.of[kMissing])[k] += nulls_[k];
}

void SummaryArray::put_densities(std::span<const double> edges, bool skip_nan, double* result,
                                 int threads) const {
  constexpr int kDigits = ValueSum::kDigitCount - 2;  // the last two are for the carries of the bins' total
  constexpr int kWords = GroupSums::kCounters + kDigits;
  const int64_t bins = states_.size();
  if (kind().is_formula() || std::ssize(edges) != bins + 1)
    throw ArgumentError("these are not the bins' states");
  require_host_memory(8.0 * kWords * bins, "the sums of the bins");
  std::vector<int64_t> words(bins * kWords);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const Sums sums = states_.totals(bin).sums;
    int64_t* row = &words[bin * kWords];
    std::ranges::copy(std::array{sums.nans, sums.infinities[0], sums.infinities[1]}, row);
    std::copy_n(sums.values.digits, kDigits, row + GroupSums::kCounters);
    carry_digits(row + GroupSums::kCounters, kDigits);
  }
  cpu::densities({words.data(), bins, kWords, 1, GroupSums::kCounters, kDigits}, edges, skip_nan, result,
                 cpu::thread_count(threads));
}

}  // namespace onefold::detail
