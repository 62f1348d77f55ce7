// The Accumulator for the sum of floats: each thread has its own ExponentBins in shared memory, laid out
// [warp][bin][lane]. No atomics and no bank conflicts, whatever the data.
#pragma once

#include "cuda/reduce/whole/kernel.cuh"
#include "cuda/reduce/whole/non_finite.cuh"
#include "onefold/exact/exponent_bins.hpp"
#include "onefold/exact/window.hpp"

namespace onefold::cuda {

// The bins of float32 values as integers, for a card with slow doubles.
struct IntegerBins : ExponentBins<float> {
  using Cell = int64_t;

  __device__ static BinParts<Cell, kParts> split(float value) {
    const Decoded<float> decoded(value);
    const auto position = static_cast<uint32_t>(decoded.exponent - exponent(0));
    const int scale = (decoded.negative ? -1 : 1) * (1 << (position % 16));
    return {position / 16, {int64_t{static_cast<int>(decoded.magnitude)} * scale}};
  }

  __device__ static int64_t units(Cell cell, int /*bin*/) { return cell; }
};

template <class T, class Bins = ExponentBins<Widened<T>>>
class BinAccumulator {
  using Wide = Widened<T>;
  using Cell = typename Bins::Cell;

 public:
  static constexpr int kBlockBytes = 0;
  static constexpr int kWarpBytes = Bins::kCount * kWarp * sizeof(Cell);

  __device__ explicit BinAccumulator(Sums& sums)
      : sums_(sums), mine_(dynamic_shared<Cell>() + (warp_id() * Bins::kCount * kWarp) + lane_id()) {
    clear();
  }

  template <int kCount>
  __device__ void add(const T (&values)[kCount]) {
    add_values(values);
    added_ += kCount;
    if (added_ + kCount > Bins::kCapacity - kMostEdgeElements) {
      finish();
      clear();
    }
  }

  __device__ void add_one(T value) { add_values<1>({value}); }

  // A lane sums one bin over the warp's columns, each lane starting at another so that banks differ.
  __device__ void finish() {
    __syncwarp();
    const Cell* table = mine_ - lane_id();
    for (int bin = lane_id(); bin < Bins::kCount; bin += kWarp) {
      int128 total = 0;
#pragma unroll 8
      for (int k = 0; k < kWarp; ++k) total += Bins::units(table[(bin * kWarp) + ((bin + k) % kWarp)], bin);
      if (total == 0) continue;
      sums_.values.add(static_cast<uint32_t>(total), Bins::exponent(bin), SharedAdd{});
      sums_.values.add(static_cast<int64_t>(total >> 32), Bins::exponent(bin) + 32, SharedAdd{});
    }
    __syncwarp();
  }

 private:
  __device__ void clear() {
#pragma unroll
    for (int bin = 0; bin < Bins::kCount; ++bin) mine_[bin * kWarp] = 0;
    added_ = 0;
  }

  template <int kCount>
  __device__ void add_values(const T (&elements)[kCount]) {
    Wide values[kCount];
    MagnitudeRange range;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      values[k] = elements[k];
      range.include(values[k]);
    }
    if (!range.is_finite<Wide>()) take_non_finite<kCount>(values, sums_);
#pragma unroll
    for (const Wide& value : values) {
      const auto split = Bins::split(value);
#pragma unroll
      for (int part = 0; part < Bins::kParts; ++part) mine_[(split.bin + part) * kWarp] += split.parts[part];
    }
  }

  Sums& sums_;
  Cell* mine_;
  int added_ = 0;
};

}  // namespace onefold::cuda
