// Numbers and users' text, for a terminal, JSON and CSV.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onefold/device.hpp"
#include "onefold/dtype.hpp"
#include "onefold/int128.hpp"

namespace onefold::cli {

struct Value {
  std::string text;  // safe for a terminal
  std::string json;
  std::string quoted = {};  // of users' text

  const std::string& csv() const { return quoted.empty() ? text : quoted; }
};

using Record = std::vector<std::pair<std::string_view, Value>>;

// The shortest digits that read back as the same double, always with a point or an exponent.
Value real_value(double number);
Value integer_value(Int128 number);
Value text_value(std::string_view text);
Value element_value(DType type, const void* element);

// Edge k of a histogram. Unless `exact`, its text has six digits, or as many as place it within a thousandth
// of the bins beside it.
Value edge_value(const std::vector<double>& edges, std::size_t k, bool exact);

// Control characters and bytes that are no UTF-8 become \xNN or \u00NN, so that a name cannot move the
// cursor.
std::string printable(std::string_view text);

void print_json(const std::vector<Record>& records);

// For lists too long to hold.
void print_json(std::int64_t count, const std::function<Record(std::int64_t)>& record_at);

// The first record's names are the header.
void print_csv(std::int64_t count, const std::function<Record(std::int64_t)>& record_at);

// Records may differ in their fields; one that lacks a field has an empty cell.
void print_csv(const std::vector<Record>& records);

// To standard error.
void print_message(std::string_view text);
void print_notes(const std::vector<std::string>& notes);

// For all ranks but the first: from here on, only print_failure() is heard.
void fall_silent();
void print_failure(std::string_view text);

// Times a command for --time.
class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  void report(std::int64_t bytes, Device device) const;

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace onefold::cli
