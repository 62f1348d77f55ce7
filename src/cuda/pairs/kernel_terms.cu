// The terms of any kernel, and of its gradient.
#include "cuda/pairs/term_table.cuh"
#include "pairs/kernels/kernels.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;

// A lane holds so many sums. Any more take further walks.
constexpr int kFewSums = 1 + kAxes;
constexpr int kManySums = 10;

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

// The components from `first` on.
template <class R, int kSums>
__device__ __forceinline__ void add_terms(const Arguments& arguments, const NearRows<>& rows, int first) {
  using Terms = KernelTerms<ScalarLanes<R>>;
  const NearPairs& near = arguments.walk.near;
  const TermTable& table = arguments.table;
  const LaneRow& row = rows.row();
  const int count = arguments.terms.components - first;
  const auto inverse_width = static_cast<R>(arguments.terms.inverse_width);
  Estimate sums[kSums];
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
    for (int k = 0; k < kSums; ++k) {
      if (k >= count) break;
      InTurn<R> terms;
      if (k == 0 && first == 0) {
        each_in_turn([&](int n) { terms.of[n] = each[n].value; });
      } else {
        d.each_at(first + k - 1, [&](int n, double coordinate) {
          terms.of[n] = Terms::gradient(each[n].factor, static_cast<R>(coordinate), inverse_width);
        });
      }
      each_in_turn([&](int n) {
        terms.of[n] = d.counts(n) ? terms.of[n] : 0;
        sums[k].add(terms.of[n]);
      });
      if (table.is_exact() || !is_finite(sums[k].lost))
        add_slowly(table, first + k, row, terms, bit_cast<InTurn<uint32_t>>(d.indices));
    }
  });
#pragma unroll
  for (int k = 0; k < kSums; ++k) {
    if (k < count && !table.is_exact()) table.merge(first + k, row.position, sums[k]);
  }
}

template <class R, int kSums>
__global__ void __launch_bounds__(kWarps* kWarp, kSums == kFewSums ? 2 : 1)
    terms_kernel(const __grid_constant__ Arguments arguments) {
  for (int64_t number; (number = next_number(arguments.queue)) >= 0;) {
    const NearTask part = arguments.walk.task(number);
    const NearRows<> rows(arguments.walk, part);
    if constexpr (kSums == kFewSums) {
      add_terms<R, kSums>(arguments, rows, 0);
    } else {
      for (int first = 0; first < arguments.terms.components; first += kSums)
        add_terms<R, kSums>(arguments, rows, first);
    }
  }
}

}  // namespace

void add_kernel_terms(const NearPairs& near, const PairTerms& terms, const TermTable& table,
                      const Share& report, Stream stream) {
  const NearWalk walk(near, table.rows);
  const auto kernel = terms.components <= kFewSums
                          ? (terms.single ? terms_kernel<float, kFewSums> : terms_kernel<double, kFewSums>)
                          : (terms.single ? terms_kernel<float, kManySums> : terms_kernel<double, kManySums>);
  StepSizes steps = walk.steps();
  steps.first /= divide_up(terms.components, kManySums) * (table.is_exact() ? 16 : 1);
  in_queued_steps(walk.count(), steps, report, stream, [&](const TaskQueue& queue) {
    launch_walk(kernel, {kWarps}, {walk, terms, table, queue}, stream);
  });
}

}  // namespace onefold::cuda
