// Results of 16 bits on a GPU, like those of cpu/reduce/narrow.hpp. For the `work` of deliver().
#pragma once

#include "onefold/device.hpp"
#include "reduce/lines.hpp"
#include "reduce/outputs.hpp"

namespace onefold::cuda {

void narrow_lines(const detail::Lines& lines, const float* wide, const detail::Outputs& outputs,
                  Stream stream);

}  // namespace onefold::cuda
