// Reads evenly spaced elements of any type as doubles, so that all after it is compiled once.
#pragma once

#include "cpu/matmul/multiply.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

using Real = Vector<double>;
constexpr int kWidth = kLanes<double>;

ONEFOLD_INLINE Real all(double value) { return SimdLanes<double>::all(value); }

template <class T>
ONEFOLD_INLINE void convert_run(const T* from, int64_t step, int count, double* to) {
  int k = 0;
  for (; step == 1 && k + kWidth <= count; k += kWidth) store(to + k, load_doubles(from + k));
  for (; k < count; ++k) to[k] = from[k * step];
}

// Whole vectors are written, the last one filled up with `filler`.
__attribute__((noinline)) inline void read_run(const Side& side, int64_t offset, int64_t step, int count,
                                               double* to, double filler = 0) {
  if (count % kWidth != 0) store(to + (count / kWidth * kWidth), all(filler));
  if (side.type == DType::float32)
    return convert_run(static_cast<const float*>(side.data) + offset, step, count, to);
  if (side.type == DType::float64)
    return convert_run(static_cast<const double*>(side.data) + offset, step, count, to);
  visit(side.type, [&]<class T>() {
    for (int k = 0; k < count; ++k)
      to[k] = as_double(type_of<T>(), load_bits(type_of<T>(), side.data, offset + (k * step)));
  });
}

// Some runs of `count` elements each, as read_run() takes them.
struct Runs {
  int64_t offset;
  int64_t step;
  int count;
  int runs = 1;
  int64_t apart = 0;
};

// Calls `use(first, apart)` for elements that load_doubles() reads. Whole vectors of float32 are used where
// they lie, and all else passes through `buffer`.
template <int kRuns, int kLength, class Use>
ONEFOLD_INLINE void with_runs(const Side& side, const Runs& some, double (&buffer)[kRuns][kLength],
                              double filler, Use use) {
  if (side.type == DType::float32 && some.step == 1 && some.count % kWidth == 0)
    return use(static_cast<const float*>(side.data) + some.offset, some.apart);
  for (int n = 0; n < some.runs; ++n)
    read_run(side, some.offset + (n * some.apart), some.step, some.count, buffer[n], filler);
  use(static_cast<const double*>(buffer[0]), int64_t{kLength});
}

// The weights of some steps, filled up with zeros.
template <int kMost>
struct WeightRuns {
  alignas(64) double frequencies[kMost];
  alignas(64) double reliabilities[kMost];

  ONEFOLD_INLINE void read(const ProductJob& job, int64_t first, int count) {
    if (!job.is_weighted()) return;
    for (int k = 0; k < divide_up(count, kWidth) * kWidth; ++k) {
      frequencies[k] = k < count ? job.frequencies.weight(first + k) : 0;
      reliabilities[k] = k < count ? job.reliabilities.weight(first + k) : 0;
    }
  }
};

// Asks for a run that will be read soon. Runs lie too far apart for the hardware to see that.
template <int kLocality = 3>
ONEFOLD_INLINE void prefetch_run(const Side& side, int64_t offset, int64_t step, int count) {
  const int size = size_of(side.type);
  const auto first = reinterpret_cast<std::uintptr_t>(side.data) + (offset * size);
  for (int byte = 0; step == 1 && byte < count * size; byte += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(first + byte), 0, kLocality);
  }
}

// One lane of a state that is made of nothing but vectors.
template <template <class> class State>
ONEFOLD_INLINE State<double> lane_of(const State<Real>& state, int lane) {
  struct {
    double of[sizeof(State<double>) / sizeof(double)];
  } fields;
  for (size_t k = 0; k < sizeof fields / sizeof(double); ++k)
    fields.of[k] =
        load<double>(reinterpret_cast<const char*>(&state) + (((k * kWidth) + lane) * sizeof(double)));
  return bit_cast<State<double>>(fields);
}

// The reverse, of states that lie `apart`.
template <template <class> class State>
ONEFOLD_INLINE State<Real> in_lanes(const State<double>* states, int apart) {
  struct {
    Real of[sizeof(State<double>) / sizeof(double)];
  } fields;
#pragma GCC unroll 16
  for (size_t k = 0; k < sizeof fields / sizeof(Real); ++k) {
    Real field = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < kWidth; ++lane)
      field[lane] =
          load<double>(reinterpret_cast<const char*>(states + (lane * apart)) + (k * sizeof(double)));
    fields.of[k] = field;
  }
  return bit_cast<State<Real>>(fields);
}

template <template <class> class State>
ONEFOLD_INLINE State<double> merged_lanes(const State<Real>& state) {
  State<double> total = lane_of(state, 0);
#pragma GCC unroll 1
  for (int lane = 1; lane < kWidth; ++lane) total.merge(lane_of(state, lane));
  return total;
}

}  // namespace
}  // namespace onefold::cpu
