#include "datasets/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <mutex>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using detail::join, std::int64_t;

// Keeps what was read from a pipe until it is released, so that threads can read it by offset.
class Pipe {
 public:
  static constexpr int64_t kBlockBytes = 256 << 10;

  explicit Pipe(File file) : file_(std::move(file)) { ::fcntl(file_.descriptor(), F_SETPIPE_SZ, 1 << 20); }

  int64_t read(int64_t offset, std::span<char> bytes) {
    const std::scoped_lock lock(mutex_);
    while (!ended_ && size_ < offset + std::ssize(bytes)) fetch();
    const int64_t end = std::min(offset + std::ssize(bytes), size_);
    for (int64_t at = offset; at < end;) {
      const int64_t count = std::min(end - at, kBlockBytes - (at % kBlockBytes));
      std::copy_n(&blocks_.at((at / kBlockBytes) - first_block_)[at % kBlockBytes], count,
                  &bytes[at - offset]);
      at += count;
    }
    return std::max<int64_t>(end - offset, 0);
  }

  void release(int64_t offset) {
    const std::scoped_lock lock(mutex_);
    for (; first_block_ < std::min(offset, size_) / kBlockBytes; ++first_block_) {
      spares_.push_back(std::move(blocks_.front()));
      blocks_.pop_front();
    }
  }

 private:
  void fetch() {
    if (size_ == (first_block_ + std::ssize(blocks_)) * kBlockBytes) {
      if (spares_.empty()) spares_.push_back(std::make_unique_for_overwrite<char[]>(kBlockBytes));
      blocks_.push_back(std::move(spares_.back()));
      spares_.pop_back();
    }
    const int64_t used = size_ % kBlockBytes;
    const ssize_t got = ::read(file_.descriptor(), &blocks_.back()[used], kBlockBytes - used);
    if (got < 0 && errno != EINTR) file_.fail_with_errno("read it");
    size_ += std::max<ssize_t>(got, 0);
    ended_ = got == 0;
  }

  File file_;
  std::mutex mutex_;
  std::deque<std::unique_ptr<char[]>> blocks_;
  std::vector<std::unique_ptr<char[]>> spares_;
  int64_t first_block_ = 0;
  int64_t size_ = 0;
  bool ended_ = false;
};

int64_t SourceReader::read(int64_t offset, std::span<char> bytes) const {
  if (pipe_) return pipe_->read(offset, bytes);
  bytes = bytes.first(std::clamp<int64_t>(size_ - offset, 0, std::ssize(bytes)));
  file_->read(offset, std::as_writable_bytes(bytes));
  return std::ssize(bytes);
}

std::string SourceReader::read_text(int64_t offset, int64_t most) const {
  std::string text(pipe_ ? most : std::clamp<int64_t>(size_ - offset, 0, most), '\0');
  text.resize(read(offset, text));
  return text;
}

void SourceReader::release(int64_t offset) const {
  if (pipe_) pipe_->release(offset);
}

Source::Source(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  const bool standard = path == "-";
  File file = File::adopt(name_, standard ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0) file.fail_with_errno("open it");
  if (S_ISDIR(status.st_mode)) fail("it is a directory");
  if (!S_ISREG(status.st_mode) || ::lseek(file.descriptor(), 0, SEEK_CUR) != 0) {
    if (!standard && !S_ISFIFO(status.st_mode)) fail("it is a device, and only a file or a pipe will do");
    pipe_ = std::make_shared<Pipe>(std::move(file));
    return;
  }
  size_ = status.st_size;
  if (standard) held_ = std::make_shared<File>(std::move(file));
}

void Source::spool() {
  if (!pipe_) return;
  const char* setting = std::getenv("TMPDIR");
  const std::string folder = setting != nullptr && *setting != '\0' ? setting : "/tmp";
  std::string path = folder + "/onefold-XXXXXX";
  const std::string name = join(name_, ", as copied into ", folder, " (TMPDIR chooses the folder)");
  File copy = File::adopt(name, ::mkostemp(path.data(), O_CLOEXEC));
  ::unlink(path.c_str());
  std::vector<char> block(Pipe::kBlockBytes);
  while (const int64_t count = pipe_->read(size_, block)) {
    copy.write(size_, std::as_bytes(std::span(block).first(count)));
    pipe_->release(size_ += count);
  }
  held_ = std::make_shared<File>(std::move(copy));
  pipe_ = nullptr;
}

SourceReader Source::open() const {
  SourceReader reader;
  reader.pipe_ = pipe_;
  reader.size_ = size_;
  if (!pipe_) reader.file_.emplace(file());
  return reader;
}

File Source::file() const {
  File file = held_ ? File::adopt(name_, ::dup(held_->descriptor())) : File(name_, O_RDONLY);
  // Doubles the kernel's reading ahead, which is what overlaps a cold disk with the work.
  ::posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
  return file;
}

void Source::fail(std::string_view cause) const { throw FileError(join(name_, ": ", cause)); }

}  // namespace onefold::io
