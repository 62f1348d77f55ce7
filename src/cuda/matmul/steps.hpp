// The steps of a Panel on a GPU. Each only queues its kernels, which find out for themselves what is left.
#pragma once

#include "cuda/runtime/scratch.hpp"
#include "matmul/panel.hpp"

namespace onefold::cuda {

using namespace detail;

// What the first look notes about its doubts, beside their flags. All of it starts as zeros.
struct LookDoubts {
  // In each of the split look's tiles; and those tiles where a second look is quicker than rechecks.
  static constexpr int kRows = 32;
  static constexpr int kColumns = 64;
  static constexpr unsigned kCrowd = 128;
  unsigned* in_tile;
  unsigned* crowd_count;
  unsigned* crowded;

  // The numbers of the first few flags, where the depth is so long that many blocks should share an entry.
  static constexpr unsigned kMostListed = 1024;
  unsigned* listed;  // or null; it may count past the list's end
  unsigned* list;

  static int64_t tiles_of(const ProductJob& job) {
    return job.batches * divide_up<int64_t>(job.rows.count, kRows) *
           divide_up<int64_t>(job.columns.count, kColumns);
  }
};

// Zeroed counters, for the blocks that share a team's work. Each is 0 again after its last arrival.
inline constexpr int kArrivalCounters = 4096;

// Replaces the panel's rows or columns by an aligned float32 copy, where that pays. Returns its memory.
Scratch<float> repack(Panel& panel, bool columns, cudaStream_t stream);

void survey(const Panel& panel, bool with_columns, unsigned* arrivals, cudaStream_t stream);

// An estimate of its time, in cycles of one multiprocessor for each step of the depth.
double cost_of_tiles(const Panel& panel);

// The survey and both looks.
void look_at_tiles(const Panel& panel, const LookDoubts& doubts, unsigned* arrivals, cudaStream_t stream);

// The whole GPU shares the depth of a few entries: those in the first look's list, or without one all.
void recheck_listed(const Panel& panel, const LookDoubts& doubts, unsigned* arrivals, cudaStream_t stream);

// Sets the zeroed word `any_left` if a flag stays. With `all`, every entry is flagged.
void recheck(const Panel& panel, bool all, unsigned* any_left, cudaStream_t stream);
void redo_exactly(const Panel& panel, const unsigned* any_left, cudaStream_t stream);

}  // namespace onefold::cuda
