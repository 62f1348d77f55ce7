// A build without CUDA gets no_cuda/states.cpp instead.
#pragma once

#include "onefold/device.hpp"
#include "reduce/plan_lines.hpp"
#include "states/state_array.hpp"

namespace onefold::cuda {

// As cpu::add_lines(), without groups and for states of Totals, which stay on the host. For the `work` of
// deliver(). Waits.
void add_lines(const char* operation, const detail::Lines& lines, detail::StateArray& states, Stream stream);

}  // namespace onefold::cuda
