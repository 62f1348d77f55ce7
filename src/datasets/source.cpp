#include "datasets/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <mutex>

#include "base/text.hpp"
#include "datasets/filters.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using detail::join, std::int64_t;

namespace {

class PipeStream final : public ByteStream {
 public:
  explicit PipeStream(File file) : file_(std::move(file)) {
    ::fcntl(file_.descriptor(), F_SETPIPE_SZ, 1 << 20);
  }

  int64_t next(std::span<char> bytes) override {
    while (true) {
      if (const ssize_t got = ::read(file_.descriptor(), bytes.data(), bytes.size()); got >= 0) return got;
      if (errno != EINTR) file_.fail_with_errno("read it");
    }
  }

 private:
  File file_;
};

}  // namespace

// Keeps what was read from a stream until it is released, so that threads can read it by offset.
class Pipe {
 public:
  static constexpr int64_t kBlockBytes = 256 << 10;

  explicit Pipe(std::unique_ptr<ByteStream> stream) : stream_(std::move(stream)) {}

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
    stream_->release();
  }

 private:
  void fetch() {
    if (size_ == (first_block_ + std::ssize(blocks_)) * kBlockBytes) {
      if (spares_.empty()) spares_.push_back(std::make_unique_for_overwrite<char[]>(kBlockBytes));
      blocks_.push_back(std::move(spares_.back()));
      spares_.pop_back();
    }
    const int64_t used = size_ % kBlockBytes;
    const int64_t got = stream_->next(std::span(blocks_.back().get(), kBlockBytes).subspan(used));
    size_ += got;
    ended_ = got == 0;
  }

  std::unique_ptr<ByteStream> stream_;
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
    pipe_ = std::make_shared<Pipe>(std::make_unique<PipeStream>(std::move(file)));
    return;
  }
  size_ = status.st_size;
  if (standard) held_ = std::make_shared<File>(std::move(file));
}

void Source::keep() {
  if (is_pipe()) hold_copy(open_stored(), INT64_MAX);
}

bool Source::spool(int64_t longest_line) {
  if (is_stream() && !hold_copy(open(), longest_line)) return false;
  compression_ = Compression::none;
  encoding_.clear();
  return true;
}

bool Source::hold_copy(const SourceReader& reader, int64_t longest_line) {
  const char* setting = std::getenv("TMPDIR");
  const std::string folder = setting != nullptr && *setting != '\0' ? setting : "/tmp";
  std::string path = folder + "/onefold-XXXXXX";
  const std::string name = join(name_, ", as copied into ", folder, " (TMPDIR chooses the folder)");
  File copy = File::adopt(name, ::mkostemp(path.data(), O_CLOEXEC));
  ::unlink(path.c_str());
  std::vector<char> block(Pipe::kBlockBytes);
  int64_t size = 0;
  int64_t line_start = 0;
  while (const int64_t count = reader.read(size, block)) {
    const std::size_t line_end = std::string_view(block.data(), count).find_last_of("\r\n");
    if (line_end != std::string_view::npos) line_start = size + static_cast<int64_t>(line_end) + 1;
    copy.write(size, std::as_bytes(std::span(block).first(count)));
    reader.release(size += count);
    if (size - line_start > longest_line) return false;
  }
  held_ = std::make_shared<File>(std::move(copy));
  pipe_ = nullptr;
  size_ = size;
  return true;
}

// Each reader has filters of its own, which start from the first byte.
SourceReader Source::open() const {
  const auto reader_of = [](std::unique_ptr<ByteStream> stream) {
    SourceReader reader;
    reader.pipe_ = std::make_shared<Pipe>(std::move(stream));
    return reader;
  };
  SourceReader bytes = compression_ == Compression::none
                           ? open_stored()
                           : reader_of(decompressed(open_stored(), name_, compression_));
  if (encoding_.empty()) return bytes;
  return reader_of(decoded(std::move(bytes), name_, encoding_));
}

SourceReader Source::open_stored() const {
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
