// A .npy file of results that can be computed from any point on, so that it can be resumed.
#pragma once

#include "base/ranks.hpp"
#include "files/resume_record.hpp"

namespace onefold::io {

struct Records {
  std::string header;
  int size;  // of one, in bytes
  std::int64_t count;

  // Hands the records [first, end) to `sink` in order. `report` is false for the few that are only compared.
  std::function<void(std::int64_t first, std::int64_t end, bool report, const detail::ChunkSink& sink)>
      stream;

  std::int64_t offset_of(std::int64_t record) const { return std::ssize(header) + (record * size); }
};

// `path` is from resolve_output().
void save_records(const std::string& path, const Records& records, Fingerprint fingerprint,
                  SaveOptions options, const detail::Ranks& ranks);

class ResumableFile;

// The rest of the records. Rank 0 alone has the `leader`, which holds the header.
void write_together(const std::string& path, const Records& records, ResumableFile* leader,
                    const detail::Ranks& ranks);

// Of a job whose inputs are on either side. `output` tells its other outputs from its pairs.
Fingerprint fingerprint_anywhere(const detail::PlannedPairs& pairs,
                                 std::initializer_list<std::uint64_t> output, const detail::Context& context);

}  // namespace onefold::io
