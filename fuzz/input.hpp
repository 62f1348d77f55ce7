// What the fuzz targets share.
#pragma once

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "datasets/source.hpp"
#include "onefold/error.hpp"

namespace onefold::fuzz {

// A file in memory that holds `bytes` until the next call.
inline io::Source source_of(std::span<const std::uint8_t> bytes) {
  static const io::File file = io::File::adopt("input", memfd_create("input", 0));
  file.resize(0);
  file.write(0, std::as_bytes(bytes));
  return io::Source("/proc/self/fd/" + std::to_string(file.descriptor()));
}

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", what);
  std::abort();
}

}  // namespace onefold::fuzz
