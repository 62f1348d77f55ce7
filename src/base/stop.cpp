#include "base/stop.hpp"

#include <utility>

namespace onefold::cpu {

StopScope::StopScope(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(current(), this)) {}

StopScope::~StopScope() { current() = outer_; }

StopScope*& StopScope::current() {
  thread_local StopScope* scope = nullptr;
  return scope;
}

void StopScope::poll() {
  if (stopped_) std::rethrow_exception(reason_);
  if (std::this_thread::get_id() != owner_) return;
  try {
    check_();
  } catch (...) {
    reason_ = std::current_exception();
    stopped_ = true;
    throw;
  }
}

void poll_stop() {
  if (StopScope* scope = StopScope::current()) scope->poll();
}

}  // namespace onefold::cpu
