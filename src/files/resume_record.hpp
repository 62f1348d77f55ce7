// How far an unfinished pair file has come; docs/formats.md has the layout.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pairs/plan.hpp"

namespace onefold::io {

// What a file's bytes depend on. The device, the threads and the memory limit are not among it.
struct Fingerprint {
  std::uint64_t inputs = 0;
  std::uint64_t options = 0;
};

// The plan's inputs are on the host. `output` is empty for stored pairs.
Fingerprint fingerprint_of(const detail::PairJob& job, const detail::PairPlan& plan,
                           std::initializer_list<std::uint64_t> output = {});

struct ResumeRecord {
  static constexpr std::size_t kBytes = 44;

  Fingerprint fingerprint;
  std::int64_t synced_bytes = 0;  // of the partial file, its header included

  std::vector<std::byte> to_bytes() const;

  // Throws FileError with the cause.
  static ResumeRecord from_bytes(std::span<const std::byte> bytes);
};

}  // namespace onefold::io
