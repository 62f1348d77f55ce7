// A pool of worker threads, shared by all callers and rebuilt after a fork.
#pragma once

#include <cstdint>
#include <functional>

namespace onefold::cpu {

inline constexpr int kMaxThreads = 4096;

// `requested`, or for 0 ONEFOLD_THREADS, or the number of CPUs that this process's mask and quota allow.
int thread_count(int requested);

// Calls `task(worker, index)` once for each index in [0, tasks), started in increasing order, on at most
// `threads` threads of which the caller is worker 0. Each runs in the default floating-point mode. The first
// exception stops the rest and is rethrown here.
void parallel_for(std::int64_t tasks, int threads, const std::function<void(int, std::int64_t)>& task);

}  // namespace onefold::cpu
