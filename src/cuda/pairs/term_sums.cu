// Estimates the sums of near pairs' terms, rounds them, and redoes those in doubt.
#include <algorithm>

#include "base/paths.hpp"
#include "cuda/backend.hpp"
#include "cuda/pair_backend.hpp"
#include "cuda/pairs/term_table.cuh"
#include "onefold/device_array.hpp"
#include "pairs/digit_sum.hpp"

namespace onefold::cuda {
namespace {

// Enough that threads seldom add to one at the same time.
constexpr int64_t kCellsOfTotal = 1024;

// Estimates at a time, which fit the memory that stays with the library between calls.
constexpr int64_t kMostEstimates = 1 << 22;

// Exact sums at a time, of about 550 bytes each.
constexpr int64_t kMostExactSums = 1 << 18;

struct RoundArguments {
  PointTree rows;
  TermTable table;
  const SumTarget* targets;
  int components;
  DType type;
  int64_t first_row;
  uint32_t* doubts;  // their number, and then their rows

  __device__ void store(int component, int64_t position, uint64_t bits) const {
    const SumTarget& target = targets[component];
    store_bits(size_of(type), target.first, (rows.indices[position] - first_row) * target.stride, bits);
  }
};

__global__ void round_estimates_kernel(const __grid_constant__ RoundArguments arguments) {
  const int64_t position = arguments.table.rows.first + thread_in_grid();
  if (position >= arguments.table.rows.end) return;
  for (int k = 0; k < arguments.components; ++k) {
    if (arguments.targets[k].stride == 0) continue;
    const double* const sum = arguments.table.estimate_at(k, thread_in_grid());
    uint64_t bits = 0;
    if (!round_if_certain(arguments.type, {*sum, sum[arguments.table.cells], sum[2 * arguments.table.cells]},
                          bits)) {
      arguments.doubts[1 + atomicAdd(arguments.doubts, 1)] = arguments.rows.indices[position];
      return;
    }
    arguments.store(k, position, bits);
  }
}

__global__ void round_digits_kernel(const __grid_constant__ RoundArguments arguments) {
  const TermTable& table = arguments.table;
  const int64_t number = thread_in_grid();
  const auto component = static_cast<int>(number / table.cells);
  if (component >= arguments.components || arguments.targets[component].stride == 0) return;
  DigitSum sum{.non_finite = table.planes[number]};
  table.format.add_to(sum.finite, table.digits.words + (number * table.format.words()));
  arguments.store(component, number % table.cells, sum.round(arguments.type));
}

template <class T>
std::vector<T> on_host(const T* values, int64_t count, Stream stream) {
  std::vector<T> copy(count);
  if (count > 0) copy_to_host(copy.data(), values, count * sizeof(T), stream);
  return copy;
}

class SumRun {
 public:
  SumRun(const TermSums& job, const Ranks& ranks, const Share& report, Stream stream)
      : job_(job),
        components_(job.terms.components),
        ranks_(ranks),
        report_(report),
        stream_(stream),
        fault_(Scratch<unsigned long long>::copy_of("pairs", {&TermTable::kNoFault, 1}, stream)),
        targets_(Scratch<SumTarget>::copy_of("pairs", job.targets, stream)) {}

  std::optional<Pair> run(const WithRows& with_rows) {
    const PointTree& rows = job_.near.tasks.rows;
    const auto doubts = Scratch<uint32_t>::zeroed(1 + rows.count, stream_);
    std::vector<DigitSum> totals(components_);
    const int64_t own_fault = estimate(doubts.data(), totals);
    if (const int64_t fault = ranks_.highest(own_fault); fault >= 0)
      return Pair{fault >> 32, fault & UINT32_MAX};
    const bool certain = write_totals(job_, ranks_, [&](int component) { return totals[component]; });

    std::vector<uint32_t> doubtful =
        on_host(doubts.data() + 1, on_host(doubts.data(), 1, stream_)[0], stream_);
    std::ranges::sort(doubtful);
    const int64_t most = greater<int64_t>(kMostExactSums / components_, 1);
    for (int64_t first = 0; first < std::ssize(doubtful); first += most) {
      with_rows(
          {doubtful.begin() + first, doubtful.begin() + lesser<int64_t>(first + most, std::ssize(doubtful))},
          [&](const PointTree& some) { redo_rows(some); });
    }
    if (!certain) redo_totals();
    return std::nullopt;
  }

 private:
  struct HeldTable {
    TermTable table;
    Scratch<double> planes;
    Scratch<uint32_t> digits;
  };

  // Writes the rows that are certain. Returns the fault, or -1.
  int64_t estimate(uint32_t* doubts, std::vector<DigitSum>& totals) const {
    constexpr int64_t kTile = int64_t{kRowsInLane} * kLeaf;
    const PointTree& tree = job_.near.tasks.rows;
    const int64_t most = divide_up(divide_up<int64_t>(kMostEstimates, components_), kTile) * kTile;
    // One table serves all the parts: memory that is given back between them would be slow to get again.
    HeldTable held = make_table({}, lesser(most, tree.positions()), false);
    for (int64_t first = 0; first < tree.count; first += most) {
      const Stretch rows{first, lesser(first + most, tree.count)};
      held.table.rows = rows;
      if (first > 0)
        check(cudaMemsetAsync(held.planes.data(), 0, 3 * most * components_ * sizeof(double), stream_),
              "pairs");
      const Share report = [&](double share) { report_((first + (share * rows.size())) / tree.count); };
      if (!add_whole_leaves(job_, held.table, report, stream_)) add_terms(job_.near, held.table, report);
      if (const auto fault = static_cast<int64_t>(on_host(fault_.data(), 1, stream_)[0]); fault >= 0)
        return fault;
      launch_for_each(round_estimates_kernel, rows.size(), rounding(tree, held.table, doubts), stream_);
      for (int k = 0; k < components_; ++k) {
        if (job_.targets[k].is_total()) totals[k].merge(estimated_total(held.table, k));
      }
    }
    return -1;
  }

  HeldTable make_table(Stretch rows, int64_t cells, bool exact) const {
    HeldTable held{{}, Scratch<double>::zeroed((exact ? 1 : 3) * cells * components_, stream_), {0, stream_}};
    held.table = {rows, cells, held.planes.data(), fault_.data()};
    if (!exact) return held;
    note(watched_paths(), Path::exact);
    held.table.format = FixedPoint::covering(0, std::numeric_limits<double>::max(), true);
    held.digits = Scratch<uint32_t>::zeroed(cells * components_ * held.table.format.words(), stream_);
    held.table.digits = {held.digits.data()};
    return held;
  }

  void add_terms(const NearPairs& near, const TermTable& table, const Share& report) const {
    (job_.terms.functor != nullptr ? add_functor_terms : add_kernel_terms)(near, job_.terms, table, report,
                                                                           stream_);
  }

  RoundArguments rounding(const PointTree& rows, const TermTable& table, uint32_t* doubts) const {
    return {rows, table, targets_.data(), components_, job_.type, job_.first_row, doubts};
  }

  // An estimate that is not finite has lost all.
  DigitSum estimated_total(const TermTable& table, int component) const {
    const auto sum_of = [&](int plane, int planes) {
      const double* first = table.estimate_at(component, plane * table.cells);
      return totals_of("pairs", {first, planes * table.cells, DType::float64, true}, stream_).sums;
    };
    const Sums lost = sum_of(2, 1);
    if (lost.nans + lost.infinities[0] > 0) return {.lost = INFINITY};
    return {sum_of(0, 2).values, 0, bit_cast<double>(DigitSum{lost.values}.round(DType::float64))};
  }

  void redo_rows(const PointTree& rows) const {
    NearPairs near = job_.near;
    near.tasks.rows = rows;
    const HeldTable exact = make_table({0, rows.count}, rows.count, true);
    add_terms(near, exact.table, [&](double) { report_(1); });
    Kernel(round_digits_kernel, 2)
        .launch_warps(divide_up<int64_t>(rows.count * components_, kWarp),
                      rounding(rows, exact.table, nullptr), stream_);
    check(cudaStreamSynchronize(stream_), "pairs");
  }

  void redo_totals() const {
    const int64_t cells = std::clamp<int64_t>(kMostExactSums / components_, 1, kCellsOfTotal);
    const HeldTable exact = make_table({0, job_.near.tasks.rows.count}, cells, true);
    add_terms(job_.near, exact.table, [&](double) { report_(1); });
    const int words = exact.table.format.words();
    write_totals(job_, ranks_, [&](int component) {
      const std::vector<uint32_t> digits =
          on_host(exact.digits.data() + (component * cells * words), cells * words, stream_);
      DigitSum total;
      for (int64_t cell = 0; cell < cells; ++cell)
        exact.table.format.add_to(total.finite, &digits[cell * words]);
      for (const double sum : on_host(exact.planes.data() + (component * cells), cells, stream_))
        total.add(sum);
      return total;
    });
  }

  const TermSums& job_;
  int components_;
  const Ranks& ranks_;
  const Share& report_;
  Stream stream_;
  Scratch<unsigned long long> fault_;
  Scratch<SumTarget> targets_;
};

}  // namespace

std::optional<Pair> sum_terms(const TermSums& job, const WithRows& with_rows, const Ranks& ranks,
                              const Share& report, Stream stream) {
  if (job.near.tasks.prune) note(watched_paths(), Path::tree);
  return SumRun(job, ranks, report, stream).run(with_rows);
}

}  // namespace onefold::cuda
