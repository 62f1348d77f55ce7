// Several ranks write one file, in rounds. In each they share the next stretch of records evenly, write their
// parts in place and sync them, and then rank 0 records the stretch's end. So what is on record is the start
// of the file, as with one process, and any number of ranks can resume it.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "files/resumable_file.hpp"
#include "files/save_records.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using namespace detail;

namespace {

// A round starts a rank's engine again, which takes tens of milliseconds on a GPU; a crash loses one.
constexpr std::chrono::microseconds kRoundTime = std::chrono::seconds(2);

// No two ranks write to one page in a round, which a network file system would not keep apart.
constexpr int64_t kPageBytes = 64 << 10;

// This rank's part of the `bytes` of the file.
void write_part(const Records& records, const File& file, Stretch bytes, const Ranks& ranks) {
  const int64_t first_page = bytes.first / kPageBytes;
  const Stretch pages = ranks.share(divide_up(bytes.end, kPageBytes) - first_page);
  const Stretch mine{greater((first_page + pages.first) * kPageBytes, bytes.first),
                     lesser((first_page + pages.end) * kPageBytes, bytes.end)};
  if (mine.size() <= 0) return;
  const int64_t header = std::ssize(records.header);
  records.stream((mine.first - header) / records.size, divide_up<int64_t>(mine.end - header, records.size),
                 false, [&](int64_t first, const void* values, int64_t count) {
                   const int64_t start = records.offset_of(first);
                   const Stretch piece{greater(start, mine.first),
                                       lesser(records.offset_of(first + count), mine.end)};
                   file.write(piece.first, {static_cast<const std::byte*>(values) + (piece.first - start),
                                            static_cast<size_t>(piece.size())});
                   // Only a head start: the sync reports any failure.
                   ::sync_file_range(file.descriptor(), piece.first, piece.size(), SYNC_FILE_RANGE_WRITE);
                 });
  file.sync();
}

}  // namespace

void write_together(const std::string& path, const Records& records, ResumableFile* leader,
                    const Ranks& ranks) {
  if (leader != nullptr) leader->record_up_to(leader->written());
  int64_t written = ranks.highest(leader != nullptr ? leader->written() : 0);
  const int64_t size = ranks.highest(leader != nullptr ? leader->partial().size() : 0);
  const std::string partial = join(path, kPartialSuffix);
  if (::access(partial.c_str(), F_OK) != 0 || File(partial, O_RDONLY).size() != size)
    throw FileError(join(path, ": the ranks do not all see the same file; they need a shared folder"));
  const File file(partial, O_WRONLY | O_NOFOLLOW);
  ranks.wait_for_all();
  int64_t step = divide_up<int64_t>(kPageBytes * ranks.count, records.size);
  while (written < records.offset_of(records.count)) {
    const auto start = std::chrono::steady_clock::now();
    const int64_t end = lesser(written + (step * records.size), records.offset_of(records.count));
    try {
      write_part(records, file, {written, end}, ranks);
    } catch (const FileError& error) {
      throw FileError(error.what(), FileError::Kind::write_failed, error.error_number());
    }
    const int64_t taken =
        ranks.highest((std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1));
    if (leader != nullptr) leader->record_up_to(end);
    written = end;
    const int128 wanted = int128{step} * kRoundTime.count() / greater(taken, kRoundTime.count() / 16);
    step = static_cast<int64_t>(
        lesser<int128>(greater<int128>(wanted, kPageBytes * ranks.count / records.size), records.count));
  }
}

}  // namespace onefold::io
