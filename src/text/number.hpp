// What the text of a cell means.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/letters.hpp"

namespace onefold::text {

// What holds a number, or all those of a column, exactly. Part of the saved state's format.
enum class NumberKind : std::uint8_t { int64, uint64, long_integer, decimal };

struct CellNumber {
  double value = 0;  // the nearest; infinite if it overflows
  NumberKind kind = NumberKind::decimal;
  std::uint64_t bits = 0;  // of an int64 or a uint64
  bool overflows = false;
};

// `mark` is the decimal mark. With `grouped` the other one may separate thousands; spaces and apostrophes
// always may.
std::optional<CellNumber> read_number(std::string_view text, char mark, bool grouped);

constexpr char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// Empty, one of the usual spellings in any letter case, or one of `others`.
bool is_missing(std::string_view text, std::span<const std::string> others);

// A cell such as -$3.25, 12 % or TRUE.
struct Notated {
  std::string_view notation;  // its currency sign, "%" or "TRUE or FALSE"; empty for any other cell
  std::string plain;          // the rest, for read_number()
};

Notated split_notation(std::string_view text);

}  // namespace onefold::text
