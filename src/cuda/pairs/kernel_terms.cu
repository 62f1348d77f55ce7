// The terms of any kernel, and of its gradient.
#include "cuda/pairs/term_table.cuh"
#include "pairs/kernels/kernels.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

// A lane holds so many sums in its registers.
constexpr int kFewSums = 1 + kAxes;

struct Arguments {
  NearWalk walk;
  PairTerms terms;
  TermTable table;
  TaskQueue queue;
};

template <class T>
struct InTurn {
  T of[kPairsInTurn];
};

template <class R>
struct Evaluate {
  const InTurn<R>& squares;
  uint32_t vanished;  // a bit for each square of 0 whose points differ
  InTurn<KernelValue<ScalarLanes<R>>>& found;

  template <template <class> class Kernel>
  __device__ void operator()() const {
    using K = Kernel<ScalarLanes<R>>;
    constexpr bool kHasCorner = requires { K::kHasCorner; };
#pragma unroll
    for (int n = 0; n < kPairsInTurn; ++n)
      found.of[n] = K::at(kHasCorner && (vanished >> n & 1) != 0 ? bit_cast<R>(BitsOf<R>{1}) : squares.of[n]);
  }
};

// Out of line, so that the kernels are compiled once for each type.
template <class R>
__device__ __noinline__ InTurn<KernelValue<ScalarLanes<R>>> kernel_at(int kernel, InTurn<R> squares,
                                                                      uint32_t vanished) {
  InTurn<KernelValue<ScalarLanes<R>>> found{};
  Kernels::visit(kernel, Evaluate<R>{squares, vanished, found});
  return found;
}

// For a turn whose terms go to digits, or are not all finite.
template <class R>
__device__ __noinline__ void add_slowly(const TermTable& table, int component, LaneRow row, InTurn<R> terms,
                                        InTurn<uint32_t> columns) {
#pragma unroll
  for (int n = 0; n < kPairsInTurn; ++n) {
    if (!is_finite(terms.of[n])) atomicMin(table.fault, (uint64_t{row.index} << 32) | columns.of[n]);
    if (table.is_exact()) table.deposit(component, row.position, terms.of[n]);
  }
}

// The gradient's coordinates past the third. A lane keeps the factors of some turns, and then goes through
// the axes with them, so that time grows only as the dimensions do.
template <class R>
class FurtherAxes {
  using Terms = KernelTerms<ScalarLanes<R>>;

 public:
  __device__ void keep(const Arguments& arguments, LaneRow row, const Displacements& d,
                       const Terms (&each)[kPairsInTurn]) {
    Turn& turn = turns_[count_++];
    each_in_turn([&](int n) {
      turn.positions[n] = d.counts(n) ? d.positions[n] : Displacements::kOwn;
      turn.factors[n] = d.counts(n) ? each[n].factor : 0;
    });
    turn.image =
        d.vector == nullptr ? 0 : static_cast<int>(d.sign) * static_cast<int>(d.vector - d.near.lattice + 1);
    // The lanes that are here do it together, though not all need to yet.
    if (__any_sync(__activemask(), count_ == kMostTurns)) add_kept(arguments, row);
  }

  __device__ __noinline__ void add_kept(const Arguments& arguments, LaneRow row) {
    const NearPairs& near = arguments.walk.near;
    const TermTable& table = arguments.table;
    const auto inverse_width = static_cast<R>(arguments.terms.inverse_width);
    const int count = count_;
    count_ = 0;
    Displacements d{near, first_coordinate(near.tasks.rows.points, row.position)};
    for (int k = kAxes; k < d.size() && count > 0; ++k) {
      Estimate sum;
      for (int number = 0; number < count; ++number) {
        const Turn turn = turns_[number];
        each_in_turn([&](int n) { d.positions[n] = turn.positions[n]; });
        d.vector = turn.image == 0 ? nullptr : near.lattice + abs(turn.image) - 1;
        d.sign = turn.image < 0 ? -1 : 1;
        InTurn<R> terms;
        d.each_at(k, [&](int n, double coordinate) {
          terms.of[n] = Terms::gradient(turn.factors[n], static_cast<R>(coordinate), inverse_width);
          sum.add(terms.of[n]);
        });
        if (!table.is_exact() && is_finite(sum.lost)) continue;
        InTurn<uint32_t> indices;
        each_in_turn([&](int n) {
          indices.of[n] = turn.positions[n] == Displacements::kOwn
                              ? row.index
                              : near.tasks.columns.indices[turn.positions[n]];
        });
        add_slowly(table, k + 1, row, terms, indices);
      }
      if (!table.is_exact()) table.merge(k + 1, row.position, sum);
    }
  }

 private:
  // A kernel whose stack passes a kilobyte makes the driver reserve more for every thread.
  static constexpr int kMostTurns = sizeof(R) == 4 ? 16 : 11;

  struct Turn {
    R factors[kPairsInTurn];
    uint32_t positions[kPairsInTurn];
    int image;  // one more than its vector's place in the lattice, with its sign; 0 for the nearest
  };

  Turn turns_[kMostTurns];
  int count_ = 0;
};

template <class R, bool kHasFurtherAxes>
__device__ __forceinline__ void add_terms(const Arguments& arguments, const NearRows<>& rows) {
  using Terms = KernelTerms<ScalarLanes<R>>;
  const NearPairs& near = arguments.walk.near;
  const TermTable& table = arguments.table;
  const LaneRow& row = rows.row();
  const int count = arguments.terms.components;
  const auto inverse_width = static_cast<R>(arguments.terms.inverse_width);
  Estimate sums[kFewSums];
  FurtherAxes<R> further;
  rows.each_pair([&](const Displacements& d) {
    InTurn<R> squares{};
    d.each([&](int n, int, double coordinate) {
      const R scaled = Terms::in_widths(static_cast<R>(coordinate), inverse_width);
      squares.of[n] = ScalarLanes<R>::fma(scaled, scaled, squares.of[n]);
    });
    uint32_t vanished = 0;
    each_in_turn([&](int n) { vanished |= squares.of[n] == 0 ? 1U << n : 0; });
    if (vanished != 0) {
      uint32_t apart = 0;
      d.each([&](int n, int, double coordinate) { apart |= coordinate != 0 ? 1U << n : 0; });
      vanished &= apart;
    }
    const auto found = kernel_at<R>(arguments.terms.kernel, squares, vanished);
    R weights[kPairsInTurn];
    each_in_turn([&](int n) { weights[n] = 1; });
    if (near.weights[0] != nullptr) {
      const double own = __ldg(near.weights[0] + row.index);
      each_in_turn([&](int n) { weights[n] = static_cast<R>(own * __ldg(near.weights[1] + d.indices[n])); });
    }
    Terms each[kPairsInTurn];
    each_in_turn([&](int n) { each[n] = Terms::of(found.of[n], weights[n], inverse_width); });
#pragma unroll
    for (int k = 0; k < kFewSums; ++k) {
      if (k >= count) break;
      InTurn<R> terms;
      if (k == 0) {
        each_in_turn([&](int n) { terms.of[n] = each[n].value; });
      } else {
        d.each_at(k - 1, [&](int n, double coordinate) {
          terms.of[n] = Terms::gradient(each[n].factor, static_cast<R>(coordinate), inverse_width);
        });
      }
      each_in_turn([&](int n) {
        terms.of[n] = d.counts(n) ? terms.of[n] : 0;
        sums[k].add(terms.of[n]);
      });
      if (table.is_exact() || !is_finite(sums[k].lost))
        add_slowly(table, k, row, terms, bit_cast<InTurn<uint32_t>>(d.indices));
    }
    if constexpr (kHasFurtherAxes) further.keep(arguments, row, d, each);
  });
  if constexpr (kHasFurtherAxes) further.add_kept(arguments, row);
#pragma unroll
  for (int k = 0; k < kFewSums; ++k) {
    if (k < count && !table.is_exact()) table.merge(k, row.position, sums[k]);
  }
}

template <class R, bool kHasFurtherAxes>
__global__ void __launch_bounds__(kWarps* kWarp, 2)
    terms_kernel(const __grid_constant__ Arguments arguments) {
  for (int64_t number; (number = next_number(arguments.queue)) >= 0;) {
    const NearTask part = arguments.walk.task(number);
    add_terms<R, kHasFurtherAxes>(arguments, NearRows<>(arguments.walk, part));
  }
}

// Where every column counts, in open space or an upright box, the lanes take the same ones and need no notes.
template <class R, int kSums>
class DenseRows {
  using Terms = KernelTerms<ScalarLanes<R>>;

 public:
  __device__ DenseRows(const Arguments& arguments, const Task& task)
      : arguments_(arguments),
        tasks_(arguments.walk.near.tasks),
        weights_(arguments.walk.near.weights),
        task_(task),
        row_(tasks_.rows, task, 0),
        inverse_width_(static_cast<R>(arguments.terms.inverse_width)),
        weight_(weights_[0] != nullptr && row_.real() ? weights_[0][row_.index] : 1) {}

  __device__ __forceinline__ void add_leaf(int64_t leaf) {
    const auto first = static_cast<uint32_t>(tasks_.columns.first_position(task_.frame, leaf));
    const uint32_t index = tasks_.columns.indices[first + lane_id()];
    const double weight = weights_[0] != nullptr && index != kNoIndex ? weights_[1][index] : 1;
    uint32_t counted = __ballot_sync(kAllLanes, index != kNoIndex) &
                       allowed_columns(tasks_, task_, leaf, tasks_.key(row_.position, row_.index),
                                       tasks_.key(first + lane_id(), index));
    if (!row_.real()) counted = 0;
    const double* const row = first_coordinate(tasks_.rows.points, row_.position);
    const double* const columns = first_coordinate(tasks_.columns.points, first);
#pragma unroll 1
    for (int from = 0; from < kLeaf; from += kPairsInTurn, counted >>= kPairsInTurn) {
      R weights[kPairsInTurn];
      each_in_turn([&](int n) { weights[n] = 1; });
      if (weights_[0] != nullptr)
        each_in_turn(
            [&](int n) { weights[n] = static_cast<R>(weight_ * __shfl_sync(kAllLanes, weight, from + n)); });
      add_turn(row, columns + from, first + from, counted, weights);
    }
  }

  __device__ __forceinline__ void close() const {
#pragma unroll
    for (int k = 0; k < kSums; ++k) {
      if (k < arguments_.terms.components) arguments_.table.merge(k, row_.position, sums_[k]);
    }
  }

 private:
  __device__ __forceinline__ InTurn<double> differences(const double* row, const double* columns,
                                                        int k) const {
    const double own = __ldg(row + (k * kLeaf));
    InTurn<double> d;
#pragma unroll
    for (int n = 0; n < kPairsInTurn; n += 2) {
      const double2 two = __ldg(reinterpret_cast<const double2*>(columns + (k * kLeaf) + n));
      d.of[n] = own - two.x;
      d.of[n + 1] = own - two.y;
    }
    if (tasks_.metric.formula == FormulaId::orthorhombic)
      each_in_turn([&](int n) {
        d.of[n] = Orthorhombic<ScalarLanes<double>>::wrap(tasks_.metric.in_double, k, d.of[n]);
      });
    return d;
  }

  __device__ __forceinline__ void add_turn(const double* row, const double* columns, uint32_t first,
                                           uint32_t counted, const R (&weights)[kPairsInTurn]) {
    const int dimensions = tasks_.rows.points.dimensions;
    InTurn<R> squares{};
    InTurn<R> kept[kSums] = {};  // the coordinates, from 1 on
    const auto add_axis = [&](int k, InTurn<R>& rounded) {
      const InTurn<double> d = differences(row, columns, k);
      each_in_turn([&](int n) {
        rounded.of[n] = static_cast<R>(d.of[n]);
        const R scaled = Terms::in_widths(rounded.of[n], inverse_width_);
        squares.of[n] = ScalarLanes<R>::fma(scaled, scaled, squares.of[n]);
      });
    };
    if constexpr (kSums == 1) {
#pragma unroll kAxes
      for (int k = 0; k < dimensions; ++k) add_axis(k, kept[0]);
    } else {
#pragma unroll
      for (int k = 0; k < kAxes; ++k) {
        if (k < dimensions) add_axis(k, kept[k + 1]);
      }
    }
    uint32_t vanished = 0;
    if (fmin(fmin(squares.of[0], squares.of[1]), fmin(squares.of[2], squares.of[3])) == 0) {
#pragma unroll 1
      for (int k = 0; k < dimensions; ++k) {
        const InTurn<double> d = differences(row, columns, k);
        each_in_turn([&](int n) { vanished |= squares.of[n] == 0 && d.of[n] != 0 ? 1U << n : 0; });
      }
    }
    const auto found = kernel_at<R>(arguments_.terms.kernel, squares, vanished);
    InTurn<R> terms[kSums];
    double lost = 0;
#pragma unroll
    for (int k = 0; k < kSums; ++k) {
      each_in_turn([&](int n) {
        const Terms each = Terms::of(found.of[n], weights[n], inverse_width_);
        const R term = k == 0 ? each.value : Terms::gradient(each.factor, kept[k].of[n], inverse_width_);
        terms[k].of[n] = (counted >> n & 1) != 0 ? term : 0;
        sums_[k].add(terms[k].of[n]);
      });
      lost += sums_[k].lost;
    }
    if (is_finite(lost)) return;
    InTurn<uint32_t> indices;
    each_in_turn([&](int n) { indices.of[n] = tasks_.columns.indices[first + n]; });
#pragma unroll
    for (int k = 0; k < kSums; ++k) add_slowly(arguments_.table, k, row_, terms[k], indices);
  }

  const Arguments& arguments_;
  const PairTasks& tasks_;
  const double* const (&weights_)[2];
  const Task& task_;
  LaneRow row_;
  R inverse_width_;
  double weight_;
  Estimate sums_[kSums];
};

template <class R, int kSums>
__global__ void __launch_bounds__(kWarps* kWarp, kSums == 1 ? 3 : 2)
    dense_kernel(const __grid_constant__ Arguments arguments) {
  for (int64_t number; (number = next_number(arguments.queue)) >= 0;) {
    const Task task = arguments.walk.task(number).task;
    DenseRows<R, kSums> rows(arguments, task);
    arguments.walk.near.tasks.each_leaf(
        task, [](const Bounds&) { return true; }, [&](int64_t leaf) { rows.add_leaf(leaf); });
    rows.close();
  }
}

template <class R>
auto kernel_for(const NearPairs& near, const PairTerms& terms, const TermTable& table) {
  if (terms.components > kFewSums) return terms_kernel<R, true>;
  const bool dense = !near.tasks.prune && near.most_square == infinity<double>() &&
                     near.molecules[0] == nullptr && near.lattice_count == 0 &&
                     near.tasks.metric.formula != FormulaId::triclinic && !table.is_exact();
  if (!dense) return terms_kernel<R, false>;
  return terms.components == 1 ? dense_kernel<R, 1> : dense_kernel<R, kFewSums>;
}

}  // namespace

void add_kernel_terms(const NearPairs& near, const PairTerms& terms, const TermTable& table,
                      const Share& report, Stream stream) {
  const NearWalk walk(near, table.rows);
  const auto kernel =
      terms.single ? kernel_for<float>(near, terms, table) : kernel_for<double>(near, terms, table);
  StepSizes steps = walk.steps();
  steps.first /= table.is_exact() ? 16 : 1;
  in_queued_steps(walk.count(), steps, report, stream, [&](const TaskQueue& queue) {
    launch_for_queue(kernel, {kWarps}, {walk, terms, table, queue}, stream);
  });
}

}  // namespace onefold::cuda
