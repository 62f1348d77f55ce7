#include "files/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "base/text.hpp"

namespace onefold::io {

// Delegates, so that the destructor runs if this throws.
File::File(std::string path, int flags, unsigned mode) : File(std::move(path)) {
  // O_NONBLOCK, or opening a pipe would wait for its other end.
  descriptor_ = ::open(path_.c_str(), flags | O_CLOEXEC | O_NONBLOCK, mode);
  struct stat status{};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) fail_with_errno("open it");
  if (S_ISDIR(status.st_mode)) fail("it is a directory", FileError::Kind::other, EISDIR);
  if (!S_ISREG(status.st_mode)) fail("it is a pipe or a device, and only a regular file will do");
}

File File::adopt(std::string name, int descriptor) {
  File file(std::move(name));
  file.descriptor_ = descriptor;
  if (descriptor < 0) file.fail_with_errno("open it");
  return file;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::int64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_with_errno("read its size");
  return status.st_size;
}

bool File::has_name(const std::string& path) const {
  struct stat opened{};
  struct stat named{};
  return ::fstat(descriptor_, &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

void File::read(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) fail_with_errno("read it");
    if (got == 0) fail("it became shorter while it was being read");
    offset += got;
    bytes = bytes.subspan(got);
  }
}

std::string File::read_text(std::int64_t offset, std::size_t length) const {
  std::string text(length, '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

void File::write(std::int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) fail_with_errno("write it");
    offset += put;
    bytes = bytes.subspan(put);
  }
}

void File::resize(std::int64_t size) const {
  if (::ftruncate(descriptor_, size) != 0) fail_with_errno("resize it");
}

void File::sync() const {
  if (::fdatasync(descriptor_) != 0) fail_with_errno("sync it");
}

void File::fail(std::string_view cause, FileError::Kind kind, int error_number) const {
  throw FileError(detail::join(path_, ": ", cause), kind, error_number);
}

void File::fail_with_errno(std::string_view action) const {
  const int number = errno;
  fail(detail::join("cannot ", action, ": ", std::generic_category().message(number)), FileError::Kind::other,
       number);
}

}  // namespace onefold::io
