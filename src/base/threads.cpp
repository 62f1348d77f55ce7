#include "base/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "base/control_group.hpp"
#include "base/float_mode.hpp"
#include "base/stop.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::cpu {
namespace {

struct Job {
  const std::function<void(int, std::int64_t)>& task;
  std::int64_t tasks;
  int threads;
  StopScope* scope = StopScope::current();
  std::atomic<std::int64_t> next = 0;
  std::atomic_flag failed = {};
  std::exception_ptr failure = nullptr;
  int joined = 1;   // guarded by the pool's mutex
  int helping = 0;  // likewise

  void work(int worker) {
    const detail::DefaultFloatMode mode;
    attempt([&] {
      for (std::int64_t index = next++; index < tasks; index = next++) {
        if (scope != nullptr) scope->poll();
        task(worker, index);
      }
    });
  }

  template <class Step>
  void attempt(Step step) {
    try {
      step();
    } catch (...) {
      next = tasks;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
};

// A caller can always finish its job alone, so busy helpers never make it wait and jobs may nest.
class Pool {
 public:
  void run(Job& job) {
    std::unique_lock lock(mutex_);
    while (std::ssize(helpers_) < job.threads - 1) helpers_.emplace_back([this] { help(); });
    open_.push_back(&job);
    lock.unlock();
    opened_.notify_all();
    job.work(0);
    lock.lock();
    std::erase(open_, &job);
    // Only this thread can run its scope's check, and a helper's last task may hold long nested jobs.
    while (!left_.wait_for(lock, std::chrono::milliseconds(20), [&] { return job.helping == 0; })) {
      lock.unlock();
      job.attempt(poll_stop);
      lock.lock();
    }
  }

 private:
  void help() {
    std::unique_lock lock(mutex_);
    while (true) {
      opened_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      const int worker = job.joined++;
      if (job.joined == job.threads) open_.erase(open_.begin());
      ++job.helping;
      lock.unlock();
      StopScope::current() = job.scope;
      job.work(worker);
      lock.lock();
      if (--job.helping == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  std::vector<std::jthread> helpers_;
};

// Never destroyed: a forked child has none of the threads to join, and may inherit the mutex locked.
Pool& pool() {
  static Pool* current = [] {
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
    return new Pool;
  }();
  return *current;
}

int default_thread_count() {
  const char* setting = std::getenv("ONEFOLD_THREADS");
  if (setting != nullptr && *setting != '\0') {
    const std::string_view text = setting;
    int count = 0;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
    if (*end != '\0' || count < 1 || count > kMaxThreads) {
      throw ArgumentError(
          detail::join("ONEFOLD_THREADS is '", text, "'; it must be from 1 to ", kMaxThreads));
    }
    return count;
  }
  // Containers and mpirun narrow the mask, which hardware_concurrency() may not see.
  cpu_set_t allowed[kMaxThreads / CPU_SETSIZE];
  const int cpus =
      sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed) : 1;
  // Threads beyond a quota use it up early in each period, and then all are stopped.
  return static_cast<int>(std::clamp<double>(std::ceil(detail::cpu_quota()), 1, cpus));
}

}  // namespace

int thread_count(int requested) {
  if (requested < 0 || requested > kMaxThreads) {
    throw ArgumentError(detail::join("threads is ", requested, "; it must be from 0 to ", kMaxThreads));
  }
  if (requested > 0) return requested;
  static const int by_default = default_thread_count();
  return by_default;
}

void parallel_for(std::int64_t tasks, int threads, const std::function<void(int, std::int64_t)>& task) {
  Job job{task, tasks, static_cast<int>(std::min<std::int64_t>(tasks, threads))};
  if (job.threads > 1) {
    pool().run(job);
  } else {
    job.work(0);
  }
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace onefold::cpu
