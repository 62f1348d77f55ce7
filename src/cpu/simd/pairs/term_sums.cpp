// A batch's terms, and their sums as estimates: one in each lane, until a row is done.
#include "cpu/pairs/term_sums.hpp"

#include "cpu/simd/pairs/kernel_lanes.hpp"
#include "pairs/kernels/kernels.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;
using LaneSums = Estimated<Doubles>;

// Of (from[k] - less) * times.
template <class R>
ONEFOLD_INLINE Vector<R> load_rounded(const double* from, double less = 0, double times = 1) {
  const Doubles first = (load<Doubles>(from) - less) * times;
  if constexpr (sizeof(R) == 8) {
    return first;
  } else {
    return narrowed(first, (load<Doubles>(from + kLanes<double>) - less) * times);
  }
}

template <class R>
ONEFOLD_INLINE Doubles widened(Vector<R> terms, [[maybe_unused]] int half) {
  if constexpr (sizeof(R) == 4) {
    return to_doubles(half_of<float>(terms, half));
  } else {
    return terms;
  }
}

// Zeros in the lanes from `count` on.
template <class R>
ONEFOLD_INLINE Vector<R> first_lanes(Vector<R> values, int count) {
  if (count >= kLanes<R>) return values;
  Vector<R> lanes;
  for (int lane = 0; lane < kLanes<R>; ++lane) lanes[lane] = lane;
  return lanes < static_cast<R>(count) ? values : Vector<R>{};
}

// Takes the terms into `sum`, and keeps them at `to` unless that is null.
template <class R>
ONEFOLD_INLINE void add_lanes(LaneSums& sum, Vector<R> terms, double* to, int at) {
  for (int half = 0; half < kLanes<R> / kLanes<double>; ++half) {
    const Doubles wide = widened<R>(terms, half);
    sum.add(wide);
    if (to != nullptr) store(to + at + (half * kLanes<double>), wide);
  }
}

// Adds a batch's terms to `sums`; or keeps them, if there are `values`, and needs only one sum to spoil.
using AddBatch = void (*)(const PairTerms& terms, const PairBatch& batch, LaneSums* sums, double* values);

template <class R>
void add_gradient(const PairBatch& batch, Vector<R> inverse_width, const R* factors, LaneSums* sums,
                  double* values) {
  for (int64_t k = 0; k < batch.dimensions; ++k) {
    const double* const coordinates = batch.displacements + (k * batch.stride);
    double* const to = values != nullptr ? values + ((k + 1) * batch.stride) : nullptr;
    LaneSums sum = sums[values != nullptr ? 0 : k + 1];
    for (int at = 0, count = batch.count; at < count; at += kLanes<R>) {
      const auto terms = KernelTerms<KernelLanes<R>>::gradient(
          load<Vector<R>>(factors + at), load_rounded<R>(coordinates + at), inverse_width);
      add_lanes<R>(sum, first_lanes<R>(terms, count - at), to, at);
    }
    sums[values != nullptr ? 0 : k + 1] = sum;
  }
}

// In passes of their own, the loops are short enough for the processor to overlap many turns.
template <class R>
void find_squares(const PairBatch& batch, Vector<R> inverse_width, R* squares) {
  using L = KernelLanes<R>;
  for (int64_t k = 0; k < batch.dimensions; ++k) {
    const double* const coordinates = batch.displacements + (k * batch.stride);
    for (int at = 0, count = batch.count; at < count; at += kLanes<R>) {
      const auto scaled = KernelTerms<L>::in_widths(load_rounded<R>(coordinates + at), inverse_width);
      store(squares + at, L::fma(scaled, scaled, k == 0 ? Vector<R>{} : load<Vector<R>>(squares + at)));
    }
  }
}

// A square that vanished, though its points differ, becomes the least subnormal.
template <class R>
void mark_underflows(const PairBatch& batch, R* squares) {
  for (int at = 0; at < batch.count; at += kLanes<R>) {
    each_bit(lane_bits(load<Vector<R>>(squares + at) == 0), [&](int lane) {
      for (int64_t k = 0; k < batch.dimensions; ++k) {
        if (batch.displacements[(k * batch.stride) + at + lane] != 0)
          squares[at + lane] = bit_cast<R>(BitsOf<R>{1});
      }
    });
  }
}

template <template <class> class Kernel, class R, bool kGradient>
void add_kernel(const PairTerms& terms, const PairBatch& batch, LaneSums* sums, double* values) {
  using L = KernelLanes<R>;
  const auto inverse_width = L::all(static_cast<R>(terms.inverse_width));
  alignas(64) R squares[BatchRoom::kMostPairs];  // then the gradient's factors
  find_squares<R>(batch, inverse_width, squares);
  if constexpr (requires { Kernel<L>::kHasCorner; }) mark_underflows<R>(batch, squares);
  const double* const weights = batch.weights;
  LaneSums sum = sums[0];
  for (int at = 0, count = batch.count; at < count; at += kLanes<R>) {
    const auto found = KernelTerms<L>::of(Kernel<L>::at(load<Vector<R>>(squares + at)),
                                          load_rounded<R>(weights + at), inverse_width);
    add_lanes<R>(sum, first_lanes<R>(found.value, count - at), values, at);
    if constexpr (kGradient) store(squares + at, found.factor);
  }
  sums[0] = sum;
  if constexpr (kGradient) add_gradient<R>(batch, inverse_width, squares, sums, values);
}

// The sum alone, straight from the leaves.
template <template <class> class Kernel, class R, bool kWeighted>
void add_leaves(const PairTerms& terms, const WholeLeaves& leaves, LaneSums& total) {
  using L = KernelLanes<R>;
  using S = SteppedLanes<R>;
  const auto inverse_width = L::all(static_cast<R>(terms.inverse_width));
  LaneSums sum;
  // Terms are added a turn late, so that the adders work while the multipliers do.
  typename S::Real late = {};
  const auto add_late = [&]() __attribute__((always_inline)) {
    constexpr int kHalves = kLanes<R> / kLanes<double>;
#pragma GCC unroll 16
    for (int n = 0; n < S::kVectors * kHalves; ++n) {
      const Doubles term = widened<R>(late.parts[n / kHalves], n % kHalves);
      kWeighted ? sum.add(term) : void(sum.low += add_with_error(sum.high, term));
    }
  };
  for (int turn = 0; turn < leaves.count * kLeaf; turn += S::kVectors * kLanes<R>) {
    const auto position = [&](int n, int64_t step) {
      const unsigned at = turn + (n * kLanes<R>);
      return (leaves.firsts[at / kLeaf] * step) + (at % kLeaf);
    };
    typename S::Real squares = {};
    for (int64_t k = 0; k < leaves.dimensions; ++k) {
      squares = S::each([&](int n) {
        const double* others = leaves.columns + position(n, leaves.dimensions) + (k * kLeaf);
        const auto scaled =
            KernelTerms<L>::in_widths(load_rounded<R>(others, leaves.own[k * kLeaf]), inverse_width);
        return L::fma(scaled, scaled, squares.parts[n]);
      });
    }
    add_late();
    late = Kernel<S>::at(squares).value;
    if constexpr (kWeighted)
      late = S::each([&](int n) {
        return load_rounded<R>(leaves.weights + position(n, 1), 0, leaves.own_weight) * late.parts[n];
      });
  }
  add_late();
  // With n terms that are not negative, `low` stays below n 2^-53 of the sum, and each addition to it loses
  // 2^-53 of that.
  constexpr int kMostTerms = WholeLeaves::kMost * kLeaf / kLanes<double>;
  if constexpr (!kWeighted) sum.lost = sum.high * (kMostTerms * kMostTerms * 0x1p-106);
  total.merge(sum);
}

using AddLeaves = void (*)(const PairTerms& terms, const WholeLeaves& leaves, LaneSums& total);

// Null where the batches serve.
AddLeaves leaves_kernel_of(const PairTerms& terms, bool weighted) {
  AddLeaves add = nullptr;
  if (terms.functor != nullptr || terms.components > 1) return add;
  Kernels::visit(terms.kernel, [&]<template <class> class Kernel>() {
    if constexpr (requires { Kernel<ScalarLanes<double>>::kInStep; } && kThisIsa != Isa::scalar) {
      if (weighted) add = terms.single ? add_leaves<Kernel, float, true> : add_leaves<Kernel, double, true>;
      if (!weighted)
        add = terms.single ? add_leaves<Kernel, float, false> : add_leaves<Kernel, double, false>;
    }
  });
  return add;
}

AddBatch kernel_of(const PairTerms& terms) {
  AddBatch add = nullptr;
  Kernels::visit(terms.kernel, [&]<template <class> class Kernel>() {
    if (terms.components > 1) {
      add = terms.single ? add_kernel<Kernel, float, true> : add_kernel<Kernel, double, true>;
    } else {
      add = terms.single ? add_kernel<Kernel, float, false> : add_kernel<Kernel, double, false>;
    }
  });
  return add;
}

template <int kApart = kLanes<double> / 2>
ONEFOLD_INLINE Estimate merged_lanes(LaneSums sums) {
  if constexpr (kApart == 0) {
    return {sums.high[0], sums.low[0], sums.lost[0]};
  } else {
    const auto swapped = [](Doubles lanes) {
      return shuffled<kLanes<double>>(lanes, lanes, [](int lane) { return lane ^ kApart; });
    };
    sums.merge({swapped(sums.high), swapped(sums.low), swapped(sums.lost)});
    return merged_lanes<kApart / 2>(sums);
  }
}

struct RowEstimates {
  const PairTerms& terms;
  AddBatch add;
  AddLeaves add_whole;
  LaneSums* sums;
  double* values;

  static void take_leaves(void* self, const WholeLeaves& leaves) {
    const auto& sink = *static_cast<const RowEstimates*>(self);
    sink.add_whole(sink.terms, leaves, sink.sums[leaves.lane]);
  }

  static void take(void* self, const PairBatch& batch) {
    const auto& [terms, add, add_whole, all, values] = *static_cast<const RowEstimates*>(self);
    LaneSums* const sums = all + (int64_t{batch.lane} * terms.components);
    if (terms.functor == nullptr) return add(terms, batch, sums, nullptr);
    fill_functor_terms(terms, batch, values);
    for (int64_t k = 0; k < terms.components; ++k) {
      LaneSums sum = sums[k];
      for (int at = 0; at < batch.count; at += kLanes<double>)
        sum.add(first_lanes<double>(load<Doubles>(values + (k * batch.stride) + at), batch.count - at));
      sums[k] = sum;
    }
  }
};

}  // namespace

template <>
void fill_terms<kThisIsa>(const PairTerms& terms, const PairBatch& batch, double* values) {
  if (terms.functor != nullptr) return fill_functor_terms(terms, batch, values);
  LaneSums unused;
  kernel_of(terms)(terms, batch, &unused, values);
}

template <>
void estimate_rows<kThisIsa>(const NearPairs& near, const PairTerms& terms, const Task& task, uint32_t rows,
                             TermRoom& room, Estimate* estimates) {
  RowEstimates sink{terms, kernel_of(terms), leaves_kernel_of(terms, near.weights[0] != nullptr),
                    static_cast<LaneSums*>(room.lanes), room.values};
  const auto each_sum = [&](auto use) {
    each_bit(rows, [&](int64_t row) {
      for (int64_t at = row * terms.components; at < (row + 1) * terms.components; ++at) use(at);
    });
  };
  each_sum([&](int64_t at) { sink.sums[at] = {}; });
  each_batch<kThisIsa>(
      near, task, rows, room.batches,
      {RowEstimates::take, &sink, sink.add_whole != nullptr ? RowEstimates::take_leaves : nullptr});
  each_sum([&](int64_t at) { estimates[at] = merged_lanes(sink.sums[at]); });
}

}  // namespace onefold::cpu
