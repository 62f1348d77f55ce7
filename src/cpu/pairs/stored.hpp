// All pairs on the CPU.
#pragma once

#include <memory>

#include "cpu/isa.hpp"
#include "pairs/chunk_source.hpp"

namespace onefold::cpu {

// A group of packed points is a whole number of register tiles on every target.
inline constexpr int kLogPackWidth = 5;

// Packs the inputs, which are on the host, once.
class PairEngine {
 public:
  PairEngine(const detail::PairPlan& plan, int threads);

  void fill(const detail::PairRun& run, void* out) const;

  // On this thread, which is in the default floating-point mode.
  void fill_alone(const detail::PairBlock& block, void* out) const;

  // About a tenth of a second's work: the step between reports of progress.
  static std::int64_t pairs_in_a_step(const detail::PairPlan& plan, int threads);

 private:
  detail::Packed pack(const detail::Rows& rows, std::shared_ptr<void>& memory) const;

  detail::PairPlan plan_;
  int threads_;
  std::shared_ptr<void> memory_[2];
  detail::Packed a_;
  detail::Packed b_;
};

// Call it before packing elements of `size` bytes into new memory. Otherwise the first point of a group would
// fault in the pages of all of them, and could not be stopped meanwhile.
void map_pages(const detail::Packed& packed, int size, int threads);

std::unique_ptr<detail::ChunkSource> chunk_source(const detail::PairPlan& plan, int threads,
                                                  std::int64_t chunk_pairs);

// One thread's part, for one instruction set. With `narrow`, float64 distances are stored as float32.
template <Isa kIsa>
void fill_distances(const detail::MetricPlan& metric, const detail::Packed& a, const detail::Packed& b,
                    const detail::PairBlock& block, bool narrow, void* out);

template <Isa kIsa>
void fill_values(Op op, std::int64_t flip, DType result, const detail::Packed& a, const detail::Packed& b,
                 const detail::PairBlock& block, void* out);

}  // namespace onefold::cpu
