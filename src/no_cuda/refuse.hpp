// This folder stands in for cuda/ in a build without CUDA: there is no GPU, and asking for one is an error.
#pragma once

#include "onefold/device.hpp"
#include "onefold/error.hpp"

namespace onefold {

[[noreturn]] inline void refuse_gpu() { throw DeviceError("no usable GPU: " + why_no_gpu()); }

}  // namespace onefold
