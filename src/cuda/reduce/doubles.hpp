#pragma once

namespace onefold::cuda {

// Of the current device. Consumer cards have a 32nd of their float32 rate or less, and get kernels that add
// float32 values without doubles. ONEFOLD_SLOW_DOUBLES=1 lets the tests take those on any card.
bool has_fast_doubles();

}  // namespace onefold::cuda
