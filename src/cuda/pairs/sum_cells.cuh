// A block's table for a filtered histogram with sums.
#pragma once

#include "cuda/pairs/block_tasks.cuh"

namespace onefold::cuda {

inline constexpr int kSummingWarps = 16;

// In shared memory, where a block's table comes first.
__device__ inline uint32_t table_address() {
  return static_cast<uint32_t>(__cvta_generic_to_shared(dynamic_shared<int>()));
}

// The cells of a TermWindow, with a plane for each word. A word carries into the next by what its atomic
// returned. Whoever finds a last word half full empties it before adding more, so it cannot overflow.
template <int kWords>
class SumCells {
 public:
  static constexpr int kLast = kWords - 1;
  static constexpr int kCountBits = 12;
  static constexpr int kSumBits = 32 - kCountBits;
  static_assert(kSumBits == TermWindow::kTopBits + 1 + kCountBits);
  static_assert(kSummingWarps * kWarp * kRowsInLane <= 1 << (kCountBits - 1));

  struct Words {
    uint32_t of[kWords];
  };

  // `given` is the kernel's parameter, whose fields need no registers.
  __device__ SumCells(const BlockTasks<BinFilter>& arguments, const BlockTasks<BinFilter>& given)
      : arguments_(arguments), plane_bytes_(4 * given.sink.cells() << given.log_copies) {
#pragma unroll
    for (int k = 0; k < kLast; ++k)
      biases_[k] = 1.5 * power_of_two<double>(given.sink.window.lowest + (32 * k) + 52);
  }

  // False if the term has bits below the window. Adding a bias leaves a word in the last bits, and rounding
  // down leaves a rest that is not negative.
  __device__ bool split(double term, Words& words) const {
    double whole = 0;
#pragma unroll
    for (int k = kLast - 1; k >= 0; --k) {
      const bool is_first = k == kLast - 1;
      const double biased = __dadd_rd(is_first ? term : __dsub_rd(term, whole), biases_[k]);
      words.of[k] = __double2loint(biased);
      if (is_first) words.of[kLast] = __double2hiint(biased) - __double2hiint(biases_[k]) + (1U << kSumBits);
      whole = is_first ? biased - biases_[k] : whole + (biased - biases_[k]);
    }
    return whole == term;
  }

  // Each address is that of a first word, in shared memory.
  template <int kCount>
  __device__ void add(const uint32_t (&addresses)[kCount], Words (&words)[kCount]) const {
    uint32_t before[kCount];
#pragma unroll
    for (int k = 0; k < kWords; ++k) {
#pragma unroll
      for (int n = 0; n < kCount; ++n) {
        asm volatile("atom.shared.add.u32 %0, [%1], %2;"
                     : "=r"(before[n])
                     : "r"(addresses[n] + (k * plane_bytes_)), "r"(words[n].of[k]));
      }
#pragma unroll
      for (int n = 0; n < kCount; ++n) carry(before[n], words[n], k);
    }
    uint32_t fullest = 0;
#pragma unroll
    for (int n = 0; n < kCount; ++n) fullest = max(fullest, before[n]);
    if (fullest < kHalfFull) return;
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      if (before[n] >= kHalfFull) empty_last_word(arguments_, addresses[n]);
    }
  }

  // At the end. Each thread takes whole bins.
  __device__ void drain() const {
    const BinFilter& filter = arguments_.sink;
    const int copies = 1 << arguments_.log_copies;
    for (int bin = threadIdx.x; bin < filter.exact.find.bins; bin += blockDim.x) {
#pragma unroll 1
      for (int k = 0; k < kWords; ++k) {
        int64_t sum = 0;
        int64_t count = 0;
        for (int copy = 0; copy < copies; ++copy) {
          const uint32_t found =
              *word(k, ((filter.first_cell + bin) * copies) + ((copy + bin) & (copies - 1)));
          sum += k == kLast ? int64_t{sum_in(found)} : int64_t{found};
          count += k == kLast ? count_in(found) : 0;
        }
        add_to_tally(filter, bin, k, sum, count);
      }
    }
  }

 private:
  // A count of 2^11 - 1 is at least this, whatever its sum has borrowed.
  static constexpr uint32_t kHalfFull = (1U << 31) - (2U << kSumBits);

  // Gives the words above `k` the carry of adding that one to `before`.
  __device__ static void carry(uint32_t before, Words& words, int k) {
    if (k == kLast) return;
    uint32_t* const of = words.of;
    if (k + 1 == kLast) {
      asm("add.cc.u32 %0, %0, %2; addc.u32 %1, %1, 0;" : "+r"(before), "+r"(of[kLast]) : "r"(of[k]));
    } else if (k + 2 == kLast) {
      asm("add.cc.u32 %0, %0, %3; addc.cc.u32 %1, %1, 0; addc.u32 %2, %2, 0;"
          : "+r"(before), "+r"(of[k + 1]), "+r"(of[kLast])
          : "r"(of[k]));
    } else {
      asm("add.cc.u32 %0, %0, %4; addc.cc.u32 %1, %1, 0; addc.cc.u32 %2, %2, 0; addc.u32 %3, %3, 0;"
          : "+r"(before), "+r"(of[k + 1]), "+r"(of[k + 2]), "+r"(of[kLast])
          : "r"(of[k]));
    }
  }

  __device__ static int sum_in(uint32_t last) { return static_cast<int>(last << kCountBits) >> kCountBits; }
  __device__ static uint32_t count_in(uint32_t last) { return (last - sum_in(last)) >> kSumBits; }

  __device__ uint32_t* word(int k, uint32_t slot) const {
    return dynamic_shared<uint32_t>() + (k * plane_bytes_ / 4) + slot;
  }

  __device__ static void add_to_tally(const BinFilter& filter, int bin, int k, int64_t sum, int64_t count) {
    const HistogramSink& sink = filter.exact;
    const int64_t first = int64_t{bin} * sink.bin_words();
    sink.tally.add(first, count);
    sink.sum.add(sink.tally, first + kCountWords, sum < 0 ? -sum : sum, filter.window.lowest + (32 * k),
                 sum < 0);
  }

  __device__ __noinline__ static void empty_last_word(const BlockTasks<BinFilter>& arguments,
                                                      uint32_t address) {
    const uint32_t slot = (address - table_address()) / 4;
    const BinFilter& filter = arguments.sink;
    const uint32_t found =
        atomicExch(dynamic_shared<uint32_t>() + (kLast * (filter.cells() << arguments.log_copies)) + slot, 0);
    const int bin = static_cast<int>(slot >> arguments.log_copies) - filter.first_cell;
    if (bin >= 0 && bin < filter.exact.find.bins)
      add_to_tally(filter, bin, kLast, sum_in(found), count_in(found));
  }

  const BlockTasks<BinFilter>& arguments_;
  uint32_t plane_bytes_;
  double biases_[greater(kLast, 1)];
};

}  // namespace onefold::cuda
