#include "files/resumable_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "files/replace.hpp"
#include "onefold/error.hpp"

namespace onefold::io {
namespace {

namespace fs = std::filesystem;
using detail::join, detail::size_text;
using Kind = FileError::Kind;
using Clock = std::chrono::steady_clock;

// The most work that a crash can lose.
constexpr std::chrono::milliseconds kRecordInterval{500};

// The most that waits in the page cache. It keeps the disk busy, and a sync, which nothing can interrupt,
// short.
constexpr std::int64_t kUnwrittenBytes = 32 << 20;

std::string folder_of(const std::string& path) { return fs::absolute(path).parent_path(); }

bool is_there(const std::string& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

}  // namespace

std::string resolve_output(const std::string& path) {
  std::error_code error;
  if (path.empty()) throw FileError("the output's name is empty");
  if (!fs::is_directory(folder_of(path), error))
    throw FileError(join(path, ": its folder does not exist"), Kind::other, ENOENT);
  if (!is_there(path)) return path;
  if (!fs::is_regular_file(path, error)) throw FileError(join(path, ": it exists and is not a regular file"));
  return fs::is_symlink(path) ? fs::canonical(path).string() : path;
}

void refuse_existing(const std::string& path, SaveOptions options) {
  if (!options.force && is_there(path)) throw FileError(join(path, ": it exists"), Kind::exists, EEXIST);
}

ResumableFile::ResumableFile(std::string path, double total_bytes, Fingerprint fingerprint,
                             SaveOptions options)
    : path_(std::move(path)),
      partial_path_(join(path_, kPartialSuffix)),
      record_path_(join(path_, kRecordSuffix)),
      fingerprint_(fingerprint),
      options_(options) {
  refuse_existing(path_, options_);
  check_room(total_bytes);
  const bool locked = try_to_lock_partial();
  if (partial_->size() > 0) {
    if (!options.resume && !options.force) {
      throw FileError(join(path_, ": an unfinished run left ", partial_path_), Kind::unfinished, EEXIST);
    }
    if (options.resume) written_ = recorded_progress();
    if (static_cast<double>(written_) > total_bytes) refuse_to_resume("its record is damaged");
  }
  if (locked) {
    // The record first: it must never claim more than the partial file holds.
    record_.emplace(record_path_, O_RDWR | O_CREAT | O_NOFOLLOW);
    record_progress();
    record_->resize(ResumeRecord::kBytes);
    partial_->resize(written_);
  } else {
    take_over();
  }
  sync_folder();
}

void ResumableFile::check_room(double total_bytes) const {
  const auto reused = static_cast<double>(is_there(partial_path_) ? File(partial_path_, O_RDONLY).size() : 0);
  const auto available = static_cast<double>(fs::space(folder_of(path_)).available);
  if (total_bytes - reused > available) {
    throw FileError(join(path_, ": it needs ", size_text(total_bytes - reused), reused > 0 ? " more" : "",
                         ", and its disk has ", size_text(available), " free"),
                    Kind::other, ENOSPC);
  }
}

// False where the file system has no locks, which each reports with an error of its own choice.
bool ResumableFile::try_to_lock_partial() {
  partial_.emplace(open_replacement(partial_path_, path_, 0));
  const bool locked = ::flock(partial_->descriptor(), LOCK_EX | LOCK_NB) == 0;
  // The run that held the lock may have just given this very file its final name.
  if ((!locked && errno == EWOULDBLOCK) || !partial_->has_name(partial_path_))
    throw FileError(join(path_, ": another run is writing it"), Kind::other, EBUSY);
  return locked;
}

// An earlier run may go on writing for a while. If its job is ours, it writes our bytes, so the file is
// shared and never cut short. Otherwise it is left with a file that has no name.
void ResumableFile::take_over() {
  record_.emplace(replace_file(record_path_, ResumeRecord{fingerprint_, written_}.to_bytes()));
  if (written_ > 0) return;
  ::unlink(partial_path_.c_str());
  partial_.emplace(open_replacement(partial_path_, path_, O_EXCL));
}

void ResumableFile::require_ownership() const {
  if (!record_->has_name(record_path_) || !partial_->has_name(partial_path_))
    throw FileError(join(path_, ": another run has taken it over, or its work files were removed"));
}

void ResumableFile::refuse_to_resume(std::string_view cause) const {
  throw FileError(join(path_, ": cannot resume: ", cause), Kind::not_resumable);
}

std::int64_t ResumableFile::recorded_progress() const {
  if (!is_there(record_path_)) refuse_to_resume(join(record_path_, " is missing"));
  const File file(record_path_, O_RDONLY);
  const std::string bytes = file.read_text(0, std::min<std::int64_t>(file.size(), 4096));
  ResumeRecord record;
  try {
    record = ResumeRecord::from_bytes(std::as_bytes(std::span(bytes)));
  } catch (const FileError& error) {
    refuse_to_resume(join(record_path_, ": ", error.what()));
  }
  if (record.fingerprint.inputs != fingerprint_.inputs) refuse_to_resume("the inputs have changed");
  if (record.fingerprint.options != fingerprint_.options) refuse_to_resume("the options have changed");
  if (record.synced_bytes < 0 || record.synced_bytes > partial_->size()) {
    refuse_to_resume(join(partial_path_, " is shorter than its record says"));
  }
  return record.synced_bytes;
}

// The record is one write within one sector, so a crash leaves the old one or the new.
void ResumableFile::record_progress() {
  partial_->sync();
  require_ownership();
  record_->write(0, ResumeRecord{fingerprint_, written_}.to_bytes());
  record_->sync();
  recorded_at_ = Clock::now();
}

void ResumableFile::append(std::span<const std::byte> bytes) {
  try {
    partial_->write(written_, bytes);
  } catch (const FileError& error) {
    try {
      record_progress();
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the last record still holds
    }
    throw FileError(error.what(), Kind::write_failed, error.error_number());
  }
  const auto write_back = [&](std::int64_t first, std::int64_t count, unsigned flags) {
    // Waiting here takes the error that a later sync would have reported.
    if (count > 0 && ::sync_file_range(partial_->descriptor(), first, count, flags) != 0 && errno != ENOSYS) {
      partial_->fail_with_errno("write it");
    }
  };
  write_back(written_, std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
  written_ += std::ssize(bytes);
  write_back(0, written_ - kUnwrittenBytes, SYNC_FILE_RANGE_WAIT_BEFORE);
  if (Clock::now() - recorded_at_ > kRecordInterval) record_progress();
}

void ResumableFile::record_up_to(std::int64_t written) {
  written_ = written;
  record_progress();
}

void ResumableFile::sync_folder() const {
  const int folder = ::open(folder_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;  // one may write to a folder that one cannot read
  const bool failed = ::fsync(folder) != 0 && errno != EINVAL;
  ::close(folder);
  if (failed) partial_->fail_with_errno("sync its folder");
}

void ResumableFile::finish() {
  if (partial_->size() > written_) partial_->resize(written_);
  record_progress();
  refuse_existing(path_, options_);
  take_place(*partial_, path_);
  ::unlink(record_path_.c_str());
  sync_folder();
}

}  // namespace onefold::io
