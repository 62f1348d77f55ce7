// Lets a caller end long work early, as Ctrl-C must in an interpreter.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

namespace onefold::cpu {

// While it lives, the work that its thread starts calls `check` every few milliseconds, always on that
// thread. What `check` throws ends the work on every thread, and comes out of the call.
class StopScope {
 public:
  explicit StopScope(std::function<void()> check);
  ~StopScope();
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

  // The scope that this thread works for, or null. The pool's helpers take that of their job.
  static StopScope*& current();

  void poll();

 private:
  std::function<void()> check_;
  StopScope* outer_;
  std::thread::id owner_ = std::this_thread::get_id();
  std::exception_ptr reason_;
  std::atomic<bool> stopped_ = false;  // set after `reason_`
};

// Throws if this thread's work is to end.
void poll_stop();

}  // namespace onefold::cpu
