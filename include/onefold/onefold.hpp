// Exact reductions and all-pairs work on the CPU and the GPU. See docs/cpp.md.
#pragma once

#include "onefold/detail/needs_cxx20.hpp"  // before any other, whose errors would come first

#include "onefold/accumulator.hpp"
#include "onefold/device.hpp"
#include "onefold/device_array.hpp"
#include "onefold/dtype.hpp"
#include "onefold/error.hpp"
#include "onefold/functors.hpp"
#include "onefold/groups.hpp"
#include "onefold/histogram.hpp"
#include "onefold/index.hpp"
#include "onefold/int128.hpp"
#include "onefold/iterators.hpp"
#include "onefold/math.hpp"
#include "onefold/matmul.hpp"
#include "onefold/pairs.hpp"
#include "onefold/quantile.hpp"
#include "onefold/reduce.hpp"
#include "onefold/scan.hpp"
#include "onefold/summaries.hpp"
#include "onefold/summary.hpp"
#include "onefold/view.hpp"
