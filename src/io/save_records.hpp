// A .npy file of results that can be computed from any point on, so that it can be resumed.
#pragma once

#include "io/resume_record.hpp"

namespace onefold::io {

struct Records {
  std::string header;
  int size;  // of one, in bytes
  std::int64_t count;

  // Hands the records [first, end) to `sink` in order. `report` is false for the few that are only compared.
  std::function<void(std::int64_t first, std::int64_t end, bool report, const detail::ChunkSink& sink)>
      stream;
};

// `path` is from resolve_output().
void save_records(const std::string& path, const Records& records, Fingerprint fingerprint,
                  SaveOptions options);

// Of a job whose inputs are on either side. `output` tells its other outputs from its pairs.
Fingerprint fingerprint_anywhere(const detail::PairJob& job, std::initializer_list<std::uint64_t> output);

}  // namespace onefold::io
