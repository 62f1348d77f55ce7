// Streams a file through a Summary in bounded memory.
#pragma once

#include "io/array_file.hpp"
#include "onefold/summary.hpp"

namespace onefold::io {

struct Resources {
  Device device;
  int threads = 0;
  std::int64_t memory = std::int64_t{128} << 20;  // for buffers
};

detail::SummaryState summarize(const ArrayFile& file, const Resources& resources);

}  // namespace onefold::io
