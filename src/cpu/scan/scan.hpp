// Prefix sums and rolling statistics on the CPU.
#pragma once

#include "cpu/isa.hpp"
#include "scan/job.hpp"

namespace onefold::cpu {

void scan(detail::ScanJob job, int threads);

// How many runs go side by side.
template <Isa>
int scan_lanes();

// The job's stage, for the runs from `first` to before `end`.
template <Isa>
void scan_runs(const detail::ScanJob& job, std::int64_t first, std::int64_t end);

}  // namespace onefold::cpu
