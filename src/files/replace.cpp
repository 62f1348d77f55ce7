#include "files/replace.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <random>

#include "base/text.hpp"

namespace onefold::io {
namespace {

void copy_permissions(const std::string& old_path, const File& file, mode_t more) {
  struct stat old{};
  if (::stat(old_path.c_str(), &old) != 0) return;
  const int to = file.descriptor();
  // Only root can keep another's ownership. What one group was allowed must not pass to another.
  const bool same_group = ::fchown(to, old.st_uid, old.st_gid) == 0 || ::fchown(to, -1, old.st_gid) == 0;
  // With an access list, the group's bits are only a bound on its entries.
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(64 << 10, '\0');
  const ssize_t length = ::getxattr(old_path.c_str(), kAccessList, list.data(), list.size());
  ::fremovexattr(to, kAccessList);
  const bool same_list =
      length <= 0 || (same_group && ::fsetxattr(to, kAccessList, list.data(), length, 0) == 0);
  // Where a file system has no modes this fails, and all its files are alike.
  ::fchmod(to, (old.st_mode & (same_group && same_list ? 0777 : 0707)) | more);
}

}  // namespace

File open_replacement(std::string path, const std::string& old_path, int flags) {
  File file(std::move(path), flags | O_RDWR | O_CREAT | O_NOFOLLOW,
            ::access(old_path.c_str(), F_OK) == 0 ? 0600 : 0666);
  copy_permissions(old_path, file, 0600);  // a later run may have to open it again
  return file;
}

void take_place(const File& file, const std::string& path) {
  copy_permissions(path, file, 0);
  if (::rename(file.path().c_str(), path.c_str()) != 0) file.fail_with_errno("rename it");
}

File replace_file(const std::string& path, std::span<const std::byte> bytes) {
  const File draft =
      open_replacement(detail::join(path, ".", std::random_device{}(), ".partial"), path, O_EXCL);
  try {
    File file = File::adopt(path, ::fcntl(draft.descriptor(), F_DUPFD_CLOEXEC, 0));
    file.write(0, bytes);
    file.sync();
    take_place(draft, path);
    return file;
  } catch (...) {
    ::unlink(draft.path().c_str());
    throw;
  }
}

}  // namespace onefold::io
