#include "files/resumed_radius.hpp"

#include <fcntl.h>

#include "base/text.hpp"
#include "dispatch/pairs/hits.hpp"
#include "files/resumable_file.hpp"
#include "files/save_records.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using namespace detail;

double farthest_in_file(const PlannedPairs& pairs, Radius radius, const std::string& path,
                        SaveOptions options, uint64_t output, const Context& context) {
  const double farthest = checked_farthest(pairs, radius);
  if (!options.resume || farthest == radius.value) return farthest;
  try {
    const std::string bytes = File(join(path, kRecordSuffix), O_RDONLY).read_text(0, ResumeRecord::kBytes);
    const Fingerprint begun = ResumeRecord::from_bytes(std::as_bytes(std::span(bytes))).fingerprint;
    const Fingerprint bare = fingerprint_anywhere(pairs, {output, bit_cast<uint64_t>(radius.value)}, context);
    return begun.options == bare.options ? radius.value : farthest;
  } catch (const FileError&) {
    return farthest;  // there is no record, or the writer will say what is wrong with it
  }
}

}  // namespace onefold::io
