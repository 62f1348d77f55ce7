// Finds the slots of a batch of values with SIMD; only the increments are left to scalar code.
#include "cpu/bins/histogram.hpp"

#include "cpu/simd/vector.hpp"

namespace onefold::cpu {
namespace {

constexpr int kBatch = 256;

template <class Real>
void count_batch(const Real* values, int count, const Binning<Real> binning, int copies, int64_t* table) {
  int slots[kBatch];
  if (binning.even) {
    // Looking up the edges takes longer than all the rest, and few batches need it.
    int blurred = 0;
    for (int k = 0; k < count; ++k) {
      const int edge = binning.nearest_edge(values[k]);
      const Real beyond = binning.beyond(edge, values[k]);
      slots[k] = edge + (beyond > 0 ? 1 : 0);
      blurred += ScalarLanes<Real>::abs(beyond) <= binning.blur ? 1 : 0;
    }
    if (blurred != 0) {
      int edges[kBatch];
      for (int k = 0; k < count; ++k) edges[k] = binning.nearest_edge(values[k]);
      for (int k = 0; k < count; ++k) slots[k] = binning.slot_beside(edges[k], values[k]);
    }
  } else {
    for (int k = 0; k < count; ++k) slots[k] = binning.slot_by_search(values[k]);
  }
  for (int k = 0; k < count; ++k) slots[k] = (slots[k] * copies) + (k & (copies - 1));
#pragma GCC unroll 4
  for (int k = 0; k < count; ++k) ++table[slots[k]];
}

template <class Real>
void count_reals(const Elements& run, const Binning<Real>& binning, int copies, int64_t* table) {
  for (int64_t first = 0; first < run.count; first += kBatch) {
    const Real* values = static_cast<const Real*>(run.data) + first;
    prefetch_ahead<kBatch * sizeof(Real)>(values);
    count_batch(values, static_cast<int>(lesser<int64_t>(kBatch, run.count - first)), binning, copies, table);
  }
}

}  // namespace

template <>
void count_slots<kThisIsa>(const Elements& run, const Binning<float>& binning, int copies, int64_t* table) {
  count_reals(run, binning, copies, table);
}

template <>
void count_slots<kThisIsa>(const Elements& run, const Binning<double>& binning, int copies, int64_t* table) {
  if (run.type == DType::float64) return count_reals(run, binning, copies, table);
  for (int64_t first = 0; first < run.count; first += kBatch) {
    const auto count = static_cast<int>(lesser<int64_t>(kBatch, run.count - first));
    double values[kBatch];
    visit(run.type, [&]<class T>() {
      const T* elements = static_cast<const T*>(run.data) + first;
      prefetch_ahead<kBatch * sizeof(T)>(elements);
      int64_t rounded = 0;
      for (int k = 0; k < count; ++k) {
        values[k] = static_cast<double>(static_cast<Widened<T>>(elements[k]));
        if constexpr (OneOf<T, int64_t, uint64_t>) rounded += absolute(values[k]) < 0x1p53 ? 0 : 1;
      }
      for (int k = 0; rounded != 0 && k < count; ++k)
        values[k] = binning.stand_in(type_of<T>(), bit_cast<BitsOf<T>>(elements[k]));
    });
    count_batch(values, count, binning, copies, table);
  }
}

}  // namespace onefold::cpu
