#include "io/save_records.hpp"

#include <fcntl.h>

#include <cstring>
#include <filesystem>

#include "api/placed_pairs.hpp"
#include "base/text.hpp"
#include "io/resumable_file.hpp"

namespace onefold::io {

using namespace detail;

namespace {

// Recomputed on resuming. The fingerprint cannot see into a functor, nor damage to the partial file's end.
constexpr int64_t kRechecked = 4096;

double file_bytes(const Records& records) {
  return static_cast<double>(records.header.size()) + (static_cast<double>(records.count) * records.size);
}

int64_t offset_of(const Records& records, int64_t record) {
  return std::ssize(records.header) + (record * records.size);
}

// Whether `file` has the header, and the records [first, end).
bool matches(const Records& records, const File& file, int64_t first, int64_t end, bool report) {
  struct Differs {};
  if (file.size() < offset_of(records, end) || file.read_text(0, records.header.size()) != records.header)
    return false;
  try {
    records.stream(first, end, report, [&](int64_t at, const void* values, int64_t count) {
      const std::string stored = file.read_text(offset_of(records, at), count * records.size);
      if (std::memcmp(stored.data(), values, stored.size()) != 0) throw Differs{};
    });
  } catch (const Differs&) {
    return false;
  }
  return true;
}

// A run that was killed just after naming its file leaves nothing else to go by, so all is compared.
bool is_finished(const Records& records, const std::string& path) {
  if (!std::filesystem::exists(path) || std::filesystem::exists(join(path, kPartialSuffix))) return false;
  const File file(path, O_RDONLY);
  if (static_cast<double>(file.size()) != file_bytes(records) ||
      !matches(records, file, 0, records.count, true))
    return false;
  std::filesystem::remove(join(path, kRecordSuffix));
  return true;
}

}  // namespace

void save_records(const std::string& path, const Records& records, Fingerprint fingerprint,
                  SaveOptions options) {
  if (options.resume && is_finished(records, path)) return;
  ResumableFile file(path, file_bytes(records), fingerprint, options);
  if (file.written() == 0) file.append(std::as_bytes(std::span(records.header)));
  const int64_t next = (file.written() - std::ssize(records.header)) / records.size;
  if (next < 0 || offset_of(records, next) != file.written() ||
      !matches(records, file.partial(), greater<int64_t>(next - kRechecked, 0), next, false)) {
    file.refuse_to_resume("what was saved is not what this job gives");
  }
  records.stream(next, records.count, true, [&](int64_t /*first*/, const void* values, int64_t count) {
    file.append({static_cast<const std::byte*>(values), static_cast<size_t>(count * records.size)});
  });
  file.finish();
}

Fingerprint fingerprint_anywhere(const PairJob& job, std::initializer_list<uint64_t> output) {
  const PairPlan plan = plan_pairs(job);
  choose_device(job, plan);
  return fingerprint_of(job, PlacedPlan(plan, false).plan(), output);
}

}  // namespace onefold::io
