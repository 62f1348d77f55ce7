// Where the compiled core puts a result, and when.
#pragma once

#include "onefold/core/query.hpp"
#include "onefold/device.hpp"

namespace onefold::detail {

// For data on the host, a result is always written in place before the call returns.
struct Delivery {
  Stream stream = nullptr;
  bool waits = true;
  bool to_host = false;  // the result's memory is the host's, wherever the data is

  static Delivery in_place() { return {}; }
  static Delivery on_host() { return {nullptr, true, true}; }
  static Delivery queued(On where) { return {where.stream, false, false}; }
};

// An array in C order for each statistic that is wanted.
struct Targets {
  void* of[kStatisticCount];
};

}  // namespace onefold::detail
