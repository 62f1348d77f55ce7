#include "files/save_records.hpp"

#include <fcntl.h>

#include <cstring>
#include <filesystem>

#include "base/text.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "files/resumable_file.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using namespace detail;

namespace {

// Recomputed on resuming. The fingerprint cannot see into a functor, nor damage to the partial file's end.
constexpr int64_t kRechecked = 4096;

double file_bytes(const Records& records) {
  return static_cast<double>(records.header.size()) + (static_cast<double>(records.count) * records.size);
}

// Whether `file` has the header, and the records [first, end).
bool matches(const Records& records, const File& file, int64_t first, int64_t end, bool report) {
  struct Differs {};
  if (file.size() < records.offset_of(end) || file.read_text(0, records.header.size()) != records.header)
    return false;
  try {
    records.stream(first, end, report, [&](int64_t at, const void* values, int64_t count) {
      const std::string stored = file.read_text(records.offset_of(at), count * records.size);
      if (std::memcmp(stored.data(), values, stored.size()) != 0) throw Differs{};
    });
  } catch (const Differs&) {
    return false;
  }
  return true;
}

// A run that was killed just after naming its file leaves nothing else to go by, so all is compared.
bool is_finished(const Records& records, const std::string& path, const Ranks& ranks) {
  const auto on_any_rank = [&](bool holds) { return ranks.highest(holds ? 1 : 0) != 0; };
  if (on_any_rank(!std::filesystem::exists(path) || std::filesystem::exists(join(path, kPartialSuffix))))
    return false;
  const File file(path, O_RDONLY);
  const Stretch mine = ranks.share(records.count);
  if (on_any_rank(static_cast<double>(file.size()) != file_bytes(records) ||
                  !matches(records, file, mine.first, mine.end, true)))
    return false;
  if (ranks.rank == 0) std::filesystem::remove(join(path, kRecordSuffix));
  return true;
}

}  // namespace

void save_records(const std::string& path, const Records& records, Fingerprint fingerprint,
                  SaveOptions options, const Ranks& ranks) {
  if (!ranks.all_have(static_cast<int64_t>(fingerprint.inputs ^ fingerprint.options)))
    throw FileError(join(path, ": the ranks have different inputs or options"));
  if (options.resume && is_finished(records, path, ranks)) return;
  if (ranks.rank > 0) return write_together(path, records, nullptr, ranks);
  ResumableFile file(path, file_bytes(records), fingerprint, options);
  if (file.written() == 0) file.append(std::as_bytes(std::span(records.header)));
  const int64_t next = (file.written() - std::ssize(records.header)) / records.size;
  if (next < 0 || records.offset_of(next) != file.written() ||
      !matches(records, file.partial(), greater<int64_t>(next - kRechecked, 0), next, false)) {
    file.refuse_to_resume("what was saved is not what this job gives");
  }
  if (ranks.count > 1) {
    write_together(path, records, &file, ranks);
  } else {
    records.stream(next, records.count, true, [&](int64_t /*first*/, const void* values, int64_t count) {
      file.append({static_cast<const std::byte*>(values), static_cast<size_t>(count * records.size)});
    });
  }
  file.finish();
}

Fingerprint fingerprint_anywhere(const PlannedPairs& pairs, std::initializer_list<uint64_t> output,
                                 const Context& context) {
  const PairPlan& plan = pairs.framed().plan;
  choose_device(plan, context);
  return fingerprint_of(pairs.job(), PlacedPlan(plan, false, context.stream).plan(), output);
}

}  // namespace onefold::io
