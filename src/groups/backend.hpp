// What reductions by segment and by group ask of a back end.
#pragma once

#include <memory>
#include <span>

#include "groups/sum_output.hpp"
#include "onefold/core/context.hpp"
#include "select/quantile.hpp"

namespace onefold::detail {

// A bad label or offset is reported to the faults, and then nothing is read through it.
struct GroupBackend {
  // By label, with a SumTable. False, having written nothing, if the data's exponents are too far apart.
  bool (*sum_in_table)(const KeyedLines&, const SumOutput&, const Context&);

  // One column by label, with a state for each group whose digits cover all the data's exponents. False,
  // having written nothing, if the states would take more memory than sorting.
  bool (*reduce_in_states)(const char* operation, const KeyedLines&, const Outputs&, const Context&);

  // Sorts labelled rows, and keeps their order within a group; or checks the offsets of segments. Returns the
  // memory of the order and the bounds.
  std::shared_ptr<void> (*sort_rows)(KeyedLines&, Fault&, const Context&);

  // These three need that to have been done.
  void (*sum_rows)(const KeyedLines&, const SumOutput&, const Context&);
  void (*reduce_in_stages)(const KeyedLines&, const Outputs&, const Context&);
  void (*select)(const KeyedLines&, const QuantileOutputs&, Faults&, const Context&);
};

struct ByteCopy {
  const char* from;
  int64_t to;
  int64_t bytes;
};

}  // namespace onefold::detail

namespace onefold::cpu {
const detail::GroupBackend& group_backend();
}

namespace onefold::cuda {

const detail::GroupBackend& group_backend();

// New memory of that size with those parts filled, in stream order.
std::shared_ptr<void> gather_bytes(int64_t bytes, std::span<const detail::ByteCopy> copies, Stream stream);

}  // namespace onefold::cuda
