// Opens a table: the lines above and below it, and its layout. table_scan.cpp reads the rows.
#include "tables/table_file.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using detail::join, std::int64_t;

namespace {

constexpr int64_t kStepBytes = 64 << 10;

// The layout is found from this many lines that hold a number, or from a few where they are long. Lines
// without one may be a title, and have a higher limit.
constexpr int64_t kHeadRows = 1000;
constexpr int64_t kHeadLines = 50'000;
constexpr int64_t kLongHeadBytes = 1 << 20;
constexpr int64_t kLongHeadRows = 8;
constexpr int64_t kMostHeadBytes = (2 * text::kMostRowBytes) + kLongHeadBytes;

// Excel's "sep=;".
std::optional<char> announced_delimiter(std::string_view line) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || text::lower_case(line.substr(0, 4)) != "sep=" || line[4] == '\r')
    return std::nullopt;
  const char allowed[] = {line[4], '"', '\r', ' '};
  if (line.find_first_not_of(allowed, 4, std::size(allowed)) != std::string_view::npos) return std::nullopt;
  return text::can_delimit(line[4]) ? std::optional(line[4]) : std::nullopt;
}

// Such a file may still have a few newlines: in a cell, or added at its end.
bool do_returns_end_lines(std::string_view start) {
  int64_t returns = 0;
  for (std::size_t k = 0; k + 1 < start.size(); ++k)
    returns += start[k] == '\r' && std::string_view("\r\n,;| \t").find(start[k + 1]) == std::string_view::npos
                   ? 1
                   : 0;
  const int64_t newlines = std::ranges::count(start, '\n');
  return newlines == 0 ? start.find('\r') != std::string_view::npos : returns > newlines;
}

// Whether it has a decimal point, or a cell of more digits than letters. "Note 17" has neither.
bool may_hold_number(std::string_view line) {
  const auto is_digit = [](char sign) { return sign >= '0' && sign <= '9'; };
  const auto is_letter = [](char sign) { return (sign | 0x20) >= 'a' && (sign | 0x20) <= 'z'; };
  for (std::size_t first = 0, end = 0; first < line.size(); first = end + 1) {
    end = std::min(line.find_first_of(",;|\t", first), line.size());
    const std::string_view cell = line.substr(first, end - first);
    if (std::ranges::count_if(cell, is_digit) > std::ranges::count_if(cell, is_letter)) return true;
  }
  return std::ranges::adjacent_find(line, [&](char a, char b) { return a == '.' && is_digit(b); }) !=
         line.end();
}

}  // namespace

TableFile::TableFile(const Source& source, const text::TableOptions& given, const text::ChooseColumns& choose,
                     const text::ChooseColumns& choose_keys)
    : reader_(source.open()), body_{0, source.is_stream() ? INT64_MAX / 2 : source.size()} {
  text::TableOptions options = given;
  int64_t line = 1;
  body_.first = skip_preamble(options, line);
  drop_footer(options.skip_footer.value_or(0));
  try {
    layout_ = text::find_layout(read_head(body_.first, line, options.comment.value_or('#')), options, choose,
                                choose_keys);
  } catch (const FileError& error) {
    source.fail(error.what());
  }
  body_.first = std::min(body_.first + layout_.first_byte, body_.end);
}

int64_t TableFile::read(int64_t offset, std::span<char> bytes) const {
  bytes = bytes.first(std::clamp<int64_t>(body_.end - offset, 0, std::ssize(bytes)));
  const int64_t count = reader_.read(offset, bytes);
  if (returns_end_lines_) std::ranges::replace(bytes.first(count), '\r', '\n');
  return count;
}

int64_t TableFile::skip_preamble(text::TableOptions& options, int64_t& line) {
  std::string start;
  for (int64_t most = kStepBytes; most <= 2 * text::kMostRowBytes; most *= 4) {
    start = reader_.read_text(0, most);
    if (std::ssize(start) < most || start.find_first_of("\r\n") < start.size() - 2) break;
  }
  returns_end_lines_ = do_returns_end_lines(start);
  int64_t offset = start.starts_with("\xef\xbb\xbf") ? 3 : 0;
  int64_t skipped = options.skip_rows;
  const std::string_view first = std::string_view(start).substr(offset);
  if (const auto delimiter = announced_delimiter(first.substr(0, first.find_first_of("\r\n")))) {
    if (!options.delimiter) options.delimiter = delimiter;
    skipped = std::max<int64_t>(skipped, 1);
  }
  std::string block(skipped > 0 ? kStepBytes : 0, '\0');
  while (line <= skipped) {
    const std::string_view text(block.data(), read(offset, block));
    if (text.empty()) break;
    std::size_t used = 0;
    while (line <= skipped && used < text.size()) {
      const std::size_t end = text.find('\n', used);
      line += end == std::string_view::npos ? 0 : 1;
      used = std::min(end, text.size() - 1) + 1;
    }
    reader_.release(offset += static_cast<int64_t>(used));
  }
  return offset;
}

// Empty lines do not count.
void TableFile::drop_footer(int64_t lines) {
  bool has_text = false;
  std::string block;
  while (lines > 0 && body_.size() > 0) {
    block.resize(std::min(body_.size(), kStepBytes));
    read(body_.end - std::ssize(block), block);
    for (; !block.empty(); block.pop_back(), --body_.end) {
      if (block.back() == '\n' && std::exchange(has_text, false) && --lines == 0) return;
      has_text |= std::string_view("\n\r\t ,;\x1a").find(block.back()) == std::string_view::npos;
    }
  }
}

text::Head TableFile::read_head(int64_t offset, int64_t line, char comment) const {
  text::Head head{{}, line};
  std::string& text = head.text;
  int64_t rows = 0;
  int64_t rows_of_numbers = 0;
  int64_t used = 0;
  int64_t searched = 0;
  bool ended = false;
  while (rows_of_numbers < kHeadRows && rows < (used < kLongHeadBytes ? kHeadLines : kLongHeadRows) &&
         !(ended && used == std::ssize(text))) {
    const std::size_t end = text.find('\n', searched);
    searched = end == std::string::npos ? std::ssize(text) : static_cast<int64_t>(end) + 1;
    if (searched - used > text::kMostRowBytes)
      throw FileError(join("line ", line, ", ", text::too_long_a_row()));
    if (end != std::string::npos) {
      const char first = text[text.find_first_not_of(" \t\r,;", used)];
      if (first != '\n' && first != comment) {
        ++rows;
        rows_of_numbers += may_hold_number(std::string_view(text).substr(used, searched - used)) ? 1 : 0;
      }
      used = searched;
      ++line;
      if (used > text::kMostRowBytes && rows >= 2) break;
      if (used <= kMostHeadBytes) continue;
      throw FileError(join("its first ", detail::size_text(kMostHeadBytes),
                           " hold no table; --skip-rows leaves out any number of lines"));
    }
    text.resize(searched + kStepBytes);
    text.resize(searched + read(offset + searched, std::span(text).subspan(searched)));
    ended = std::ssize(text) < searched + kStepBytes;
    if (ended && !text.empty() && !text.ends_with('\n')) text += '\n';
  }
  text.resize(used);
  text.append(text::kPadding, '\0');
  return head;
}

}  // namespace onefold::io
