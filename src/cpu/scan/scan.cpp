#include "cpu/scan/scan.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/threads.hpp"
#include "scan/remainder_arithmetic.hpp"
#include "scan/scanners.hpp"

template class onefold::detail::Remainder<false, false>;
template class onefold::detail::Remainder<false, true>;
template class onefold::detail::Remainder<true, false>;
template class onefold::detail::Remainder<true, true>;

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskElements = 1 << 16;

void run_stage(ScanJob& job, ScanStage stage, int lanes, int threads) {
  job.stage = stage;
  const int64_t runs = divide_up(kTaskElements, lanes * job.run_length) * lanes;
  parallel_for(divide_up(job.run_count(), runs), threads, [&](int /*worker*/, int64_t task) {
    const int64_t end = std::min((task + 1) * runs, job.run_count());
    dispatch([&]<Isa kIsa>() { scan_runs<kIsa>(job, task * runs, end); });
  });
}

}  // namespace

void scan(ScanJob job, int threads) {
  for (int64_t k = 0; k < job.bound_count; ++k) {
    if (job.is_bad_bound(k)) return job.faults->key.report(k);
  }
  const Lines& lines = job.lines;
  if (lines.count == 0 || lines.length == 0) return;
  const int lanes = dispatch([]<Isa kIsa>() { return scan_lanes<kIsa>(); });
  const int64_t tasks = std::clamp<int64_t>(lines.count * lines.length / kTaskElements, 1, threads);
  plan_runs(job, lanes * tasks, 128);

  std::vector<uint64_t> words;
  visit_scan(job, [&]<class Scan>() {
    words.resize(word_count(job, Scan::kWords));
    job.words = words.data();
    run_stage(job, ScanStage::totals, lanes, threads);
    std::exclusive_scan(words.begin(), words.begin() + word_count(job, Scan::kSummedWords), words.begin(),
                        uint64_t{0});
  });
  if (job.kind == ScanKind::integer_sums && lines.data == lines.second) {
    run_stage(job, ScanStage::overflows, lanes, threads);
    if (job.faults->overflow.found()) return;
  }
  run_stage(job, ScanStage::results, lanes, threads);
}

}  // namespace onefold::cpu
