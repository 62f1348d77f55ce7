// The prefix sums of a stretch of 32-bit values. Where they are exact, the sum of any part is the difference
// of two, so its cost does not depend on how the stretch is cut into segments.
#pragma once

#include "cuda/reduce/team.cuh"

namespace onefold::cuda {

// A SumState in fewer registers, without the count.
struct PartSum {
  Estimate values;
  int nans = 0;
  int infinities = 0;

  __device__ void add(float value) {
    if (is_finite(value)) return values.add(value);
    Tally tally;
    tally.add_non_finite(value);
    nans += static_cast<int>(tally.nans);
    infinities |= static_cast<int>(tally.infinities);
  }

  __device__ void merge(const PartSum& other) {
    values.merge(other.values);
    nans += other.nans;
    infinities |= other.infinities;
  }
};

// A warp's, in shared memory. Each lane has a run of consecutive values. Nothing here is a call, since one
// would push the next tile, which waits in registers, out to local memory.
class PrefixTile {
 public:
  static constexpr int kRun = 16;
  static constexpr int kLogSize = 9;
  static constexpr int kSize = kWarp * kRun;
  static_assert(kSize == 1 << kLogSize);

  // Called by the whole warp. Returns whether the prefix sums are exact; if not, it keeps the values instead.
  template <class T>
  __device__ bool take(DType type, const uint32_t (&run)[kRun]) {
    __syncwarp();
    if (scan<T>(type, run)) return true;
    Values& row = rows_[lane_id()].values;
#pragma unroll
    for (int k = 0; k < kRun; ++k) row.each[k] = bit_cast<float>(run[k]);
    PartSum whole;
#pragma unroll 4
    for (const float value : row.each) whole.add(value);
    row.whole = whole;
    __syncwarp();
    return false;
  }

  // Called by the whole warp. Each lane adds the values [low, high), if there are any. `exact` is from
  // take().
  __device__ void add_part(bool exact, int low, int high, PartSum& sum) {
    if (exact) {
      if (low < high) sum.values.add(sum_before(high) - sum_before(low));
      return;
    }
    if (__any_sync(kAllLanes, high - low == kSize)) {
      const PartSum all = merge_team(rows_[lane_id()].values.whole, Team::warp());
      if (lane_id() == 0) rows_[kWarp].values.whole = all;
      __syncwarp();
      if (low < high) sum.merge(rows_[kWarp].values.whole);
      return;
    }
    const auto add_each = [&](int end) {
#pragma unroll 1
      for (; low < end; ++low) sum.add(row_of(low).values.each[low & (kRun - 1)]);
    };
    add_each(high - low < kRun ? high : divide_up(low, kRun) * kRun);
#pragma unroll 1
    for (; low + kRun <= high; low += kRun) sum.merge(row_of(low).values.whole);
    add_each(high);
  }

 private:
  struct Values {
    PartSum whole;
    float each[kRun];
  };

  union Row {
    // The sum of all earlier runs, then the sums within this one. The odd pitch spares the banks.
    double sums[kRun + 1];
    Values values;

    __device__ Row() {}
  };

  template <class T>
  __device__ bool scan(DType type, const uint32_t (&run)[kRun]) {
    double* sums = rows_[lane_id()].sums;
    PlainSum mine;
#pragma unroll
    for (int k = 0; k < kRun; ++k) {
      if constexpr (kReadsFloat32<T>) {
        mine.add(run[k]);
      } else {
        // A 32-bit integer, as the fraction of 2^52.
        const auto bias = static_cast<int>(bias_of<uint32_t>(type));
        mine.sum += __hiloint2double(0x43300000, run[k] ^ bias) - __hiloint2double(0x43300000, bias);
      }
      if (k < kRun - 1) sums[k + 1] = mine.sum;
    }
    mine.sum = sum_through_lane(mine.sum);
    mine.range.largest = warp_greatest(mine.range.largest);
    rows_[lane_id() + 1].sums[0] = mine.sum;
    if (lane_id() == 0) rows_[0].sums[0] = 0;
    __syncwarp();
    return !kReadsFloat32<T> || __all_sync(kAllLanes, mine.range.is_exact(kLogSize) && is_finite(mine.sum));
  }

  __device__ const Row& row_of(unsigned place) const { return rows_[place / kRun]; }

  __device__ double sum_before(unsigned count) const {
    const double* sums = row_of(count).sums;
    return sums[0] + (count % kRun != 0 ? sums[count % kRun] : 0);
  }

  Row rows_[kWarp + 1];
};

// This lane's run of the tile at `start`. Steps outside [first, end) are not read, and count as 0. If
// `values` is contiguous and has 32 bits, it is aligned to 16 bytes.
template <class T>
__device__ void load_run(const Lines& lines, const StoredFor<T>* values, int start, int first, int end,
                         uint32_t (&run)[PrefixTile::kRun]) {
  const int mine = start + (lane_id() * PrefixTile::kRun);
  if (sizeof *values == 4 && lines.stride() == 1 && start >= first && start + PrefixTile::kSize <= end) {
#pragma unroll
    for (int k = 0; k < PrefixTile::kRun; k += 4) {
      const uint4 word = __ldg(reinterpret_cast<const uint4*>(values + mine + k));
      run[k] = word.x;
      run[k + 1] = word.y;
      run[k + 2] = word.z;
      run[k + 3] = word.w;
    }
    return;
  }
  const auto* from = values + (mine * lines.stride());
#pragma unroll
  for (int k = 0; k < PrefixTile::kRun; ++k, from += lines.stride())
    run[k] = mine + k >= first && mine + k < end ? __ldg(from) : 0;
#pragma unroll
  for (uint32_t& bits : run) bits = widened<T>(lines.type, static_cast<StoredFor<T>>(bits));
}

}  // namespace onefold::cuda
