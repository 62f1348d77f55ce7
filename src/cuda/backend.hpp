// What the rest of the library asks of CUDA. A build without it gets no_cuda/ instead.
#pragma once

#include <functional>
#include <memory>

#include "onefold/core/query.hpp"
#include "onefold/core/reduce_plan.hpp"
#include "onefold/device.hpp"
#include "onefold/exact/totals.hpp"

namespace onefold::cuda {

// Each waits for the stream.
void reduce_to_host(const detail::WholeReduction& reduction, void* result, Stream stream);
detail::Totals totals_of(const char* operation, const detail::Elements& input, Stream stream);

// Neither waits.
std::shared_ptr<void> reduce_to_scalar(const detail::WholeReduction& reduction, Stream stream);
void reduce_into(const detail::WholeReduction& reduction, void* result, Stream stream);

// Throws DeviceError unless `device` is usable. Runs `work` with it as the current device.
void with_device(Device device, const std::function<void()>& work);

}  // namespace onefold::cuda
