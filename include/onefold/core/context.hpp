// Where work runs, and what it may use. Every call into the compiled core takes one.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "onefold/device.hpp"

namespace onefold::detail {

class Ranks;

// GPU memory that is safe to use on the stream, and is let go of in stream order.
using ScratchAllocator = std::function<std::shared_ptr<void>(std::size_t bytes, Stream stream)>;

struct Context {
  Stream stream = nullptr;
  bool waits = true;     // for the stream. Work on the CPU has always ended when the call returns
  bool to_host = false;  // the results' memory is the host's, wherever the data is
  int threads = 0;       // as Options::threads

  // A GPU for data that is on the host. By default the work runs where the data is.
  std::optional<Device> device = std::nullopt;

  // What a kernel finds wrong with the data is left for check_faults(), so nothing waits. A capture implies
  // it.
  bool defers_faults = false;

  // All three may be null.
  const ScratchAllocator* scratch = nullptr;
  const Ranks* ranks = nullptr;                 // the processes that share the job
  const std::function<void()>* stop = nullptr;  // called now and then; what it throws ends the work

  static Context in_place(int threads = 0) { return {nullptr, true, false, threads}; }
  static Context on_host(int threads = 0, Stream stream = nullptr) { return {stream, true, true, threads}; }
  static Context queued(On where, int threads = 0) { return {where.stream, false, false, threads}; }
};

// Runs `work` with the context's device current, and its scratch allocator and its `stop` in force.
void run_in(const Context& context, const std::function<void()>& work);

}  // namespace onefold::detail
