// Each thread parses a chunk from its first line on, guessing that this starts a row. The chunks are then
// accepted in order, which numbers their rows and shows a wrong guess: only a newline in quotes makes one,
// and that chunk is parsed again.
#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <mutex>

#include "base/threads.hpp"
#include "tables/table_file.hpp"

namespace onefold::io {

using detail::Stretch, std::int64_t;

namespace {

// A chunk and its numbers stay in the second-level cache, unless a column's run would be too short.
constexpr int64_t kCpuChunkBytes = 256 << 10;
constexpr int64_t kLeastRows = 256;
constexpr int64_t kMostChunkBytes = 4 << 20;

// A cell of one digit and its delimiter become 8 bytes.
constexpr int64_t kMemoryForByte = 8;

int64_t chunk_bytes(const text::Layout& layout, const Resources& resources) {
  const int64_t wanted =
      resources.device.is_gpu() ? kMostChunkBytes : std::max(kCpuChunkBytes, kLeastRows * layout.row_bytes);
  const int64_t cells_for_byte =
      detail::divide_up<int64_t>(std::ssize(layout.columns), layout.least_row_bytes());
  const int64_t most = resources.memory / kMemoryForByte / resources.threads / cells_for_byte;
  return std::min({wanted, kMostChunkBytes, std::max<int64_t>(most, 1)});
}

}  // namespace

class TableFile::Scanner {
 public:
  Scanner(const TableFile& file, Stretch bytes, bool at_row, const Resources& resources, const Use& use,
          const UseKeys& use_keys)
      : file_(file),
        bytes_(bytes),
        at_row_(at_row),
        chunk_(std::clamp<int64_t>(bytes.size(), 1, chunk_bytes(file.layout_, resources))),
        slack_(std::min(chunk_, std::max<int64_t>(4096, 2 * file.layout_.row_bytes))),
        use_(use),
        use_keys_(use_keys),
        has_word_(file.layout_.columns.size()) {
    result.bytes = {bytes.first, bytes.first};
  }

  int64_t chunks() const { return detail::divide_up(bytes_.size(), chunk_); }

  void work(int worker) {
    try {
      std::optional<Chunk> chunk;
      for (int64_t number = next_++; number < chunks() && !stopped_; number = next_++) {
        if (!chunk) chunk.emplace(Chunk{text::RowParser(file_.layout_, chunk_)});
        chunk->wanted = {bytes_.first + (number * chunk_),
                         std::min(bytes_.first + ((number + 1) * chunk_), bytes_.end)};
        // The first chunk's guess is final here.
        const bool sure = number == 0;
        parse(*chunk, sure && at_row_ ? bytes_.first : first_line(*chunk, sure), sure);
        const std::optional<int64_t> first_row = accept(number, *chunk);
        if (!first_row) return;
        if (use_keys_) use_keys_(worker, chunk->rows.keys);
        chunk->rows.for_each_column([&](const text::ColumnRun& run) { use_(worker, run, *first_row); });
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
      turn_changed_.notify_all();
      throw;
    }
  }

  TableScan result;

 private:
  struct Chunk {
    text::RowParser rows;
    Stretch wanted = {};  // where its rows start
    Stretch parsed = {};
    bool is_complete = false;
    bool ends_input = false;

    std::vector<char> text = {};
    Stretch loaded = {};
    bool is_all = false;  // the input ends with what is loaded

    const char* at(int64_t offset) const { return text.data() + (offset - loaded.first); }
  };

  void load(Chunk& chunk, int64_t first, int64_t count) const {
    chunk.text.resize(std::max<std::size_t>(chunk.text.size(), count + 1 + text::kPadding));
    int64_t got = file_.read(first, std::span(chunk.text).first(count));
    chunk.is_all = got < count;
    if (chunk.is_all && got > 0 && chunk.text[got - 1] != '\n') chunk.text[got++] = '\n';
    chunk.loaded = {first, first + got};
  }

  // Where the first line starts, from the chunk's start on. A guess does not look past the chunk.
  int64_t first_line(Chunk& chunk, bool sure) const {
    for (int64_t from = chunk.wanted.first - 1;; from = chunk.loaded.end) {
      load(chunk, from, chunk_ + slack_);
      if (const void* newline = std::memchr(chunk.text.data(), '\n', chunk.loaded.size()))
        return from + (static_cast<const char*>(newline) - chunk.text.data()) + 1;
      if (!sure || chunk.is_all || from - chunk.wanted.first > text::kMostRowBytes) return chunk.loaded.end;
    }
  }

  void parse(Chunk& chunk, int64_t first, bool sure) const {
    chunk.rows.clear();
    chunk.parsed = {first, first};
    chunk.is_complete = true;
    int64_t& at = chunk.parsed.end;
    if (at < chunk.wanted.end && (at < chunk.loaded.first || at >= chunk.loaded.end))
      load(chunk, at, chunk_ + slack_);
    while (at < std::min(chunk.wanted.end, chunk.loaded.end)) {
      const void* newline = memrchr(chunk.at(at), '\n', chunk.loaded.end - at);
      if (newline != nullptr) {
        const char* limit = static_cast<const char*>(newline) + 1;
        const char* stop = std::min(limit, chunk.at(std::min(chunk.wanted.end, chunk.loaded.end)));
        at += chunk.rows.parse(chunk.at(at), stop, limit, chunk.is_all, at) - chunk.at(at);
      }
      if (chunk.rows.fault || at >= chunk.wanted.end || chunk.is_all) break;
      // The row at `at` goes on past what is loaded.
      const int64_t held = chunk.loaded.end - at;
      chunk.is_complete = sure || held < chunk_;
      if (!chunk.is_complete) break;
      if (held >= text::kMostRowBytes) {
        chunk.rows.fault = {chunk.rows.lines, text::too_long_a_row()};
        break;
      }
      load(chunk, at, std::min(std::max(4 * held, chunk_ + slack_), text::kMostRowBytes));
    }
    chunk.ends_input = chunk.is_all && at >= chunk.loaded.end;
  }

  // Waits for the chunk's turn. Returns the number of rows before it, or nothing if the scan is over.
  std::optional<int64_t> accept(int64_t number, Chunk& chunk) {
    std::unique_lock lock(mutex_);
    turn_changed_.wait(lock, [&] { return turn_ == number || stopped_; });
    if (stopped_) return std::nullopt;
    if (number == 0) {
      result.bytes = {chunk.parsed.first, chunk.parsed.first};
    } else if (chunk.parsed.first != result.bytes.end || !chunk.is_complete) {
      parse(chunk, result.bytes.end, true);
    }
    const int64_t first_row = result.rows;
    record(chunk);
    file_.reader_.release(chunk.wanted.end - 1);
    stopped_ = result.fault || chunk.ends_input;
    ++turn_;
    lock.unlock();
    turn_changed_.notify_all();
    return chunk.rows.fault ? std::nullopt : std::optional(first_row);
  }

  void record(const Chunk& chunk) {
    const text::RowParser& rows = chunk.rows;
    const auto placed = [&](auto remark) {
      remark.line += result.lines;
      return remark;
    };
    if (rows.fault) result.fault = placed(*rows.fault);
    if (rows.first_row && !result.first_row) result.first_row = placed(*rows.first_row);
    if (rows.last_row) result.last_row = placed(*rows.last_row);
    for (const auto& [column, word] : rows.words) {
      if (!has_word_[column]) result.words.emplace_back(column, placed(word));
      has_word_[column] = true;
    }
    result.bytes.end = chunk.parsed.end;
    result.rows += rows.rows;
    result.lines += rows.lines;
    result.delimiter_rows += rows.delimiter_rows;
    result.commented_rows += rows.commented_rows;
  }

  const TableFile& file_;
  Stretch bytes_;
  bool at_row_;
  int64_t chunk_;
  int64_t slack_;  // read past a chunk, for the end of its last row
  const Use& use_;
  const UseKeys& use_keys_;

  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  int64_t turn_ = 0;
  std::vector<bool> has_word_;
};

TableScan TableFile::scan(Stretch bytes, bool at_row, const Resources& resources, const Use& use,
                          const UseKeys& use_keys) const {
  bytes.end = std::max(bytes.first, bytes.end);
  Scanner scanner(*this, bytes, at_row, resources, use, use_keys);
  const auto workers = static_cast<int>(std::min<int64_t>(scanner.chunks(), resources.threads));
  cpu::parallel_for(workers, workers,
                    [&](int worker, int64_t /*task*/) { resources.run([&] { scanner.work(worker); }); });
  return std::move(scanner.result);
}

}  // namespace onefold::io
