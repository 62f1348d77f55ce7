// One thread's pass over a run of elements, in blocks that stay in the first-level cache.
#include "cpu/reduce/whole.hpp"

#include "cpu/simd/reduce/extremes.hpp"
#include "cpu/simd/reduce/float_sums.hpp"
#include "cpu/simd/reduce/short_float_sums.hpp"
#include "onefold/exact/integer_sums.hpp"

namespace onefold::cpu {
namespace {

template <class Function>
void for_each_block(int64_t count, int block, Function function) {
  for (int64_t first = 0; first < count; first += block) {
    function(first, static_cast<int>(lesser<int64_t>(block, count - first)));
  }
}

template <class T>
constexpr int kBlockElements = 8192 / sizeof(T);

// With kEverything, also the squares and the extremes.
template <bool kEverything, class T>
void add_integers(const T* run, int64_t count, Sums& sums, RunExtremes<T>& extremes) {
  static_assert(kBlockElements<T> <= IntegerSums<T, kEverything>::kCapacity);
  for_each_block(count, kBlockElements<T>, [&](int64_t first, int size) {
    IntegerSums<T, kEverything> block;
    for (int k = 0; k < size; ++k) block.add(run[first + k]);
    block.drain([&](int64_t value, int exponent) { sums.values.add(value, exponent); },
                [&](int64_t value, int exponent) { sums.squares.add(value, exponent); });
    if constexpr (kEverything) extremes.add_block(first, size);
  });
}

template <bool kEverything, class T>
void add_floats(const T* run, int64_t count, Sums& sums, RunExtremes<T>& extremes) {
  using Blocks = FloatSums<Widened<T>, kEverything>;
  Blocks blocks(sums);
  for_each_block(count, Blocks::kBlock, [&](int64_t first, int size) {
    if constexpr (sizeof(T) == 2) {
      if (!kEverything && size == Blocks::kBlock && try_plain_sum<Blocks::kBlock>(run + first, sums.values))
        return;
      alignas(64) float widened[Blocks::kBlock];
      widen_to_floats(run + first, size, widened);
      blocks.add_block(widened, size);
    } else {
      const auto bounds = blocks.add_block(run + first, size);
      if (bounds.least != 0 && bounds.greatest != 0)
        return extremes.add_range(bounds.least, bounds.greatest, first);
    }
    if constexpr (kEverything) extremes.add_block(first, size);
  });
  blocks.finish();
}

template <bool kEverything, class T>
void add_sums(const T* run, int64_t count, Sums& sums, RunExtremes<T>& extremes) {
  if constexpr (Floating<T>) {
    add_floats<kEverything>(run, count, sums, extremes);
  } else {
    add_integers<kEverything>(run, count, sums, extremes);
  }
}

}  // namespace

template <>
void accumulate_with<kThisIsa>(const Elements& run, int64_t position, Pass pass, Totals& totals) {
  totals.count += run.count;
  visit(run.type, [&]<class T>() {
    const T* values = static_cast<const T*>(run.data);
    RunExtremes<T> extremes(values);
    if (pass == Pass::sum) {
      add_sums<false>(values, run.count, totals.sums, extremes);
    } else if (pass == Pass::everything) {
      add_sums<true>(values, run.count, totals.sums, extremes);
    } else {
      for_each_block(run.count, kBlockElements<T>,
                     [&](int64_t first, int size) { extremes.add_block(first, size); });
    }
    extremes.finish(position, pass != Pass::extremes, totals.extremes);
  });
}

}  // namespace onefold::cpu
