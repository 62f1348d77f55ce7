// The two passes of a scan, and their memory.
#pragma once

#include <bit>

#include "cuda/runtime/scratch.hpp"
#include "cuda/scan/team.cuh"
#include "scan/remainder_arithmetic.hpp"
#include "scan/scanners.hpp"

namespace onefold::cuda {

// Makes each word the sum of those before it.
void sum_words(uint64_t* words, int64_t count, cudaStream_t stream);

void scan_singles(const ScanJob& job, cudaStream_t stream);
void scan_doubles(const ScanJob& job, cudaStream_t stream);

template <class Scan, bool kTotals>
__global__ void __launch_bounds__(kScanWarps* kWarp, Scan::kSingle ? 8 : 5)
    scan_kernel(const __grid_constant__ GpuScanJob job) {
  using Team = WarpTeam<Scan>;
  const bool keeps_input = job.stage == ScanStage::results && job.lines.data == job.lines.second;
  if (job.faults != nullptr && (job.faults->key.found() || (keeps_input && job.faults->overflow.found())))
    return;
  auto& shared = dynamic_shared<typename Team::Shared>()[warp_id()];
#pragma unroll 1
  for (int64_t first = thread_in_grid() - lane_id(); first < job.run_count(); first += threads_in_grid()) {
    Team team(job, shared, first);
    typename Scan::template Scanner<Team> scanner(job, team);
    if constexpr (kTotals) {
      scanner.total();
    } else {
      scanner.scan();
    }
  }
}

template <class Scan, bool kTotals>
Kernel<GpuScanJob> scan_kernel_for() {
  return {scan_kernel<Scan, kTotals>, kScanWarps, kScanWarps * sizeof(typename WarpTeam<Scan>::Shared)};
}

template <class Scan>
void launch_scan(const ScanJob& common, cudaStream_t stream) {
  constexpr int kThreads = kScanWarps * kWarp;
  constexpr int kRestBytes = RestSizes<typename Scan::Rest>::kFarBytes;
  constexpr int kRoomBytes = RestSizes<typename Scan::Rest>::kRoomBytes;
  const Kernel<GpuScanJob> results = scan_kernel_for<Scan, false>();
  GpuScanJob job{common, std::countr_zero<unsigned>(size_of(common.lines.type)), false, nullptr, nullptr};
  const Lines& lines = job.lines;

  // Prefix sums of doubles are bound by memory, which serves fewer and longer runs faster.
  int64_t wave = results.resident_blocks();
  if (job.kind == ScanKind::sums && !Scan::kSingle)
    wave = lesser<int64_t>(wave, 4 * results.multiprocessors());

  // To cut a line is to read it twice. With about four warps of lines for each multiprocessor, that costs
  // more than the idle warps do, if the next tile is copied while this one is summed.
  const bool keeps_lines_whole = job.window == 0 && lines.is_regular() && lines.type == lines.second_type &&
                                 lines.count >= 120 * int64_t{results.multiprocessors()};

  // One wave of threads. A window shorter than a run needs no totals, and a lag can double their number.
  constexpr int kBlockBytes = (kRestBytes * kThreads) + (kRoomBytes * kScanWarps);
  int64_t most_blocks = 0;
  for (const int totals : {0, job.lag > 0 ? 2 : 1}) {
    const int bytes = kBlockBytes + (totals * Scan::kWords * int{sizeof(uint64_t)} * kThreads);
    most_blocks = lesser<int64_t>(wave, scan_budget(lines) / greater(bytes, 1));
    plan_runs(job, keeps_lines_whole ? lines.count : most_blocks * kThreads, 2 * kWarp);
    if (job.pieces == 0) break;
  }
  job.transposes = !job.across && job.run_length > 8;

  const int64_t blocks =
      lesser(most_blocks, divide_up<int64_t>(lines.count * greater(job.runs, job.pieces), kThreads));
  const int64_t word_total = word_count(job, Scan::kWords);
  const Scratch<uint64_t> memory(word_total + (blocks * kBlockBytes / 8), stream);
  job.words = memory.data();
  job.remainders = reinterpret_cast<char*>(job.words + word_total);
  job.rooms = job.remainders + (blocks * kThreads * kRestBytes);

  const auto launch = [&](const Kernel<GpuScanJob>& kernel, ScanStage stage) {
    job.stage = stage;
    kernel.launch(lesser(blocks, divide_up<int64_t>(job.run_count(), kThreads)), job, stream);
  };
  if (job.pieces > 0) {
    launch(scan_kernel_for<Scan, true>(), ScanStage::totals);
    sum_words(job.words, word_count(job, Scan::kSummedWords), stream);
  }
  if (job.kind == ScanKind::integer_sums && lines.data == lines.second) launch(results, ScanStage::overflows);
  launch(results, ScanStage::results);
}

}  // namespace onefold::cuda
