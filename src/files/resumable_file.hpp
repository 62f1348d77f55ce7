// A file that is written in order, survives a crash, and takes its name only when it is whole.
//
// The bytes go to NAME.partial, which is locked. NAME.resume says how many of them are on the disk, and is
// written only after they are.
//
// Some cluster file systems have no locks, and a run there cannot tell whether another is alive. So the later
// run takes over: it puts a record of its own in place, and the earlier one stops when it sees that.
#pragma once

#include <chrono>
#include <optional>

#include "files/file.hpp"
#include "files/resume_record.hpp"

namespace onefold::io {

inline constexpr std::string_view kPartialSuffix = ".partial";
inline constexpr std::string_view kRecordSuffix = ".resume";

// The file that `path` names, through any links.
std::string resolve_output(const std::string& path);

// Throws FileError if the file is there and `options` do not replace it.
void refuse_existing(const std::string& path, SaveOptions options);

class ResumableFile {
 public:
  // Refuses, changing nothing, if `options` do not allow what it finds or if the disk lacks room.
  ResumableFile(std::string path, double total_bytes, Fingerprint fingerprint, SaveOptions options);

  std::int64_t written() const { return written_; }
  const File& partial() const { return *partial_; }

  void append(std::span<const std::byte> bytes);

  // For bytes that other processes have written and synced.
  void record_up_to(std::int64_t written);

  // Syncs, and gives the file its name.
  void finish();

  [[noreturn]] void refuse_to_resume(std::string_view cause) const;

 private:
  void check_room(double total_bytes) const;
  bool try_to_lock_partial();
  void take_over();
  void require_ownership() const;
  std::int64_t recorded_progress() const;
  void record_progress();
  void sync_folder() const;

  std::string path_;
  std::string partial_path_;
  std::string record_path_;
  Fingerprint fingerprint_;
  SaveOptions options_;
  std::optional<File> partial_;
  std::optional<File> record_;
  std::int64_t written_ = 0;
  std::chrono::steady_clock::time_point recorded_at_;
};

}  // namespace onefold::io
