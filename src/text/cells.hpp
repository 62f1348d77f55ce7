// Cuts rows into cells. Every text here ends in a newline at `limit` - 1, and is padded.
#pragma once

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <string>
#include <string_view>
#include <vector>

#include "text/quick_number.hpp"

namespace onefold::text {

inline constexpr char kSpaces = ' ';  // as a delimiter: any run of spaces and tabs
inline constexpr char kNone = '\n';   // as a delimiter or a comment's mark

// Whether it can be a delimiter or a comment's mark, which no number holds.
constexpr bool can_delimit(char letter) {
  return std::string_view(",;:|\t !#$%&*/=?@\\^_`~<>\x01\x1f").find(letter) != std::string_view::npos;
}

struct Dialect {
  char delimiter = ',';
  char comment = '#';
  bool quotes = true;
  bool backslashes = false;  // one makes the next character plain text

  // DOS ends a file with 0x1a.
  bool is_blank(char letter) const {
    return letter == ' ' || letter == '\r' || letter == 0x1a || (letter == '\t' && delimiter != '\t');
  }

  bool is_escape(const char* at) const {
    return backslashes && *at == '\\' && at[1] != '\n' && at[1] != '\r';
  }

  // Where spaces separate the cells, a comment may follow a row.
  bool starts_trailing_comment(const char* at) const { return delimiter == kSpaces && *at == comment; }

  const char* skip_blanks(const char* at) const {
    while (is_blank(*at)) ++at;
    return at;
  }
};

enum class Flaw : std::uint8_t { none, open_quote, after_quote };

struct Cell {
  std::string_view text;  // without its quotes and the blanks around it
  const char* end;        // at the row's newline, or just before the next cell
  bool quoted = false;
  Flaw flaw = Flaw::none;
  int newlines = 0;
};

// The first `delimiter` or newline.
ONEFOLD_INLINE const char* find_end(const char* at, char delimiter) {
#ifdef __x86_64__
  // Most words end within 16 bytes, and not within 8, which would be a branch to mispredict.
  for (;; at += 16) {
    const __m128i text = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const unsigned found = _mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_set1_epi8(delimiter)) |
                                             _mm_cmpeq_epi8(text, _mm_set1_epi8('\n')));
    if (found != 0) return at + std::countr_zero(found);
  }
#else
  const auto zeros = [](std::uint64_t word) { return (word - kEachByte) & ~word; };
  for (;; at += 8) {
    const std::uint64_t word = load_word(at);
    const std::uint64_t found =
        zeros(word ^ (kEachByte * static_cast<unsigned char>(delimiter))) | zeros(word ^ (kEachByte * '\n'));
    if ((found & (kEachByte * 0x80)) != 0) return at + (std::countr_zero(found & (kEachByte * 0x80)) / 8);
  }
#endif
}

// A quote counts only at the start of a cell, so 5" and O"Neil are plain text.
Cell take_cell(const char* at, const char* limit, const Dialect& dialect);

// Up to the row's end or its first flaw, and no more than `most`.
std::vector<Cell> split_row(const char* at, const char* limit, const Dialect& dialect, std::size_t most);

// With its doubled quotes made single, and without its escapes.
std::string name_in(const Cell& cell, const Dialect& dialect);

enum class LineKind : std::uint8_t { row, blank, delimiters, comment };

// A spreadsheet's #N/A or #DIV/0! starts a row, not a comment.
LineKind kind_of_line(const char* at, const Dialect& dialect);

// For a message: "commas", "spaces".
std::string delimiter_name(char delimiter);

}  // namespace onefold::text
