// The saved form of a State; docs/formats.md has the layout.
#include <fcntl.h>

#include <filesystem>

#include "base/bytes.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "datasets/source.hpp"
#include "datasets/state.hpp"
#include "dispatch/summaries/summary_array.hpp"
#include "dispatch/summaries/summary_bytes.hpp"
#include "files/replace.hpp"
#include "files/resumable_file.hpp"
#include "onefold/error.hpp"
#include "onefold/summary.hpp"

namespace onefold::io {

using namespace detail;
using text::NumberKind;

namespace {

constexpr std::string_view kMagic = "1FOLDSTA";
constexpr uint32_t kGroupedVersion = 2;  // version 1 is the same, without groups
constexpr size_t kPrefixBytes = 12;

void require(bool consistent) {
  if (!consistent) throw FileError("the state is damaged: its fields contradict each other");
}

struct Writer : ByteWriter {
  void put_string(std::string_view text) {
    put(std::ssize(text));
    put_text(text);
  }

  void put_summary(DType type, int64_t length, const Totals& totals) {
    const std::vector<std::byte> summary = SummaryState{type, false, length, totals}.to_bytes();
    bytes.insert(bytes.end(), summary.begin(), summary.end());
  }
};

class Reader {
 public:
  explicit Reader(ByteReader& in) : in_(in) {}

  ByteReader& bytes() { return in_; }

  int64_t take(int64_t most = INT64_MAX - 1) {
    require(in_.rest.size() >= 8);
    const auto value = in_.take<int64_t>();
    require(value >= 0 && value <= most);
    return value;
  }

  // Of items of at least `item_bytes`, so that a claim cannot outgrow the file.
  int64_t take_count(int64_t item_bytes, int64_t most = INT64_MAX - 1) {
    const int64_t count = take(most);
    require(count <= std::ssize(in_.rest) / item_bytes);
    return count;
  }

  std::string take_string(int64_t most = INT64_MAX - 1) {
    return std::string(in_.take_text(take_count(1, most)));
  }

  Totals take_summary(DType type, int64_t length) {
    require(in_.rest.size() >= kSummaryBytes);
    const SummaryState state = SummaryState::from_bytes(in_.rest.first(kSummaryBytes), type);
    in_.rest = in_.rest.subspan(kSummaryBytes);
    require(state.end == length && state.totals.count <= length);
    return state.totals;
  }

 private:
  ByteReader& in_;
};

void take_lines(Reader& in, State& state) {
  state.type = static_cast<DType>(in.take(kDTypeCount - 1));
  state.axis = in.take();
  state.shape.resize(in.take_count(8));
  int128 lines = 1;
  for (int64_t& length : state.shape) lines = lesser<int128>(lines * (length = in.take()), INT64_MAX);
  require(in.take_count(kSummaryBytes) == lines && state.axis <= std::ssize(state.shape));
  require(state.form == State::Form::lines || state.shape.empty());
  while (std::ssize(state.lines) < lines) state.lines.push_back(in.take_summary(state.type, state.length));
}

void take_columns(Reader& in, State& state) {
  state.columns.resize(in.take_count(kSummaryBytes));
  require(!state.columns.empty());
  for (TableColumn& column : state.columns) {
    state.names.push_back(in.take_string());
    state.numbers.push_back(static_cast<int>(in.take(INT32_MAX)));
    column.word = in.take_string();
    column.word_place = in.take_string();
    column.kind = static_cast<NumberKind>(in.take(static_cast<int64_t>(NumberKind::decimal)));
    column.reals = in.take_summary(DType::float64, state.length);
    require(column.reals.sums.nans == 0);
    if (column.kind > NumberKind::uint64) continue;
    column.integers = in.take_summary(column.integer_type(), state.length);
    require(column.integers.count == column.reals.count);
  }
}

void take_groups(Reader& in, State& state) {
  for (int64_t count = in.take_count(16); count > 0; --count) {
    state.groups.names.push_back(in.take_string());
    state.groups.numbers.push_back(static_cast<int>(in.take(INT32_MAX)));
  }
  require(state.form == State::Form::table && state.is_grouped());
  state.groups = state.read_groups(in.bytes());
}

[[noreturn]] void refuse_positions() {
  throw FileError("it is a Summary that was filled with positions; merge those in the library");
}

State from_summary_array(const SummaryArray& summary) {
  if (summary.is_positioned()) refuse_positions();
  if (summary.axes().size() != 1 || !summary.shape())
    throw FileError(
        "it is a Summary along several axes or none, or one without a chunk; merge those in the library");
  const StateArray& states = summary.states();
  State state{.form = State::Form::lines,
              .length = summary.length(),
              .type = states.kind().type,
              .axis = summary.axes()[0],
              .shape = *summary.shape()};
  require_host_memory(sizeof(Totals) * static_cast<double>(states.size()), "the states of the lines");
  state.lines.reserve(states.size());
  for (int64_t line = 0; line < states.size(); ++line) {
    // Through the bytes, so that a line is checked as any other that can be saved again.
    const SummaryState whole{state.type, false, state.length, states.totals(line)};
    state.lines.push_back(SummaryState::from_bytes(whole.to_bytes(), state.type).totals);
  }
  return state;
}

State from_summary(std::span<const std::byte> bytes) {
  if (summary_version(bytes) == kSummaryAlongAxes)
    return from_summary_array(SummaryArray::from_bytes(bytes, {}));
  const SummaryState summary = whole_summary_from(bytes);
  if (summary.positioned) refuse_positions();
  require(summary.totals.count <= summary.end);
  return {.length = summary.end, .type = summary.type, .lines = {summary.totals}};
}

bool is_state(std::string_view start) {
  return start.starts_with(kMagic) || start.starts_with(kSummaryMagic);
}

}  // namespace

void TableGroups::write(ByteWriter& out) const {
  std::vector<int64_t> targets(size());
  int64_t place = 0;
  out.put(size());
  for (const int64_t key : keys.sorted()) {
    targets[key] = place++;
    out.put(rows[key]);
    for (std::string_view rest = keys[key]; !rest.empty();) {
      const std::string_view part = take_part(rest);
      out.put(std::ssize(part));
      out.put_text(part);
    }
  }
  for (const GroupedColumn& column : columns) {
    for (const StateArray* states : {&column.reals, &column.integers}) {
      StateArray in_order(states->kind(), size());
      in_order.merge(*states, targets);
      in_order.write(out);
    }
  }
}

TableGroups State::read_groups(ByteReader& bytes) const {
  Reader in(bytes);
  TableGroups found{groups.names, groups.numbers};
  int64_t left = length;
  for (int64_t count = in.take(length); count > 0; --count) {
    left -= found.rows.emplace_back(in.take(left));
    std::string key;
    for (size_t column = 0; column < found.names.size(); ++column)
      append_part(key, in.take_string(UINT32_MAX));
    require(found.keys.number_of(key) + 1 == std::ssize(found.rows));
  }
  const auto take_states = [&](DType type) {
    return StateArray::read(bytes, {type}, found.size(), length, length);
  };
  for (const TableColumn& column : columns)
    found.columns.push_back({take_states(DType::float64), take_states(column.integer_type())});
  return found;
}

std::vector<std::byte> State::to_bytes() const {
  Writer out;
  out.put_text(kMagic);
  out.put(is_grouped() ? kGroupedVersion : uint32_t{1});
  out.put(static_cast<int64_t>(form));
  out.put(length);
  out.put(std::ssize(files));
  for (const std::string& file : files) out.put_string(file);
  if (form == Form::table) {
    out.put(std::ssize(columns));
    for (size_t k = 0; k < columns.size(); ++k) {
      const TableColumn& column = columns[k];
      out.put_string(names[k]);
      out.put(int64_t{numbers[k]});
      out.put_string(column.word);
      out.put_string(column.word_place);
      out.put(static_cast<int64_t>(column.kind));
      out.put_summary(DType::float64, length, column.reals);
      if (column.kind <= NumberKind::uint64) out.put_summary(column.integer_type(), length, column.integers);
    }
  } else {
    for (const int64_t field : {static_cast<int64_t>(type), axis, std::ssize(shape)}) out.put(field);
    for (const int64_t field : shape) out.put(field);
    out.put(std::ssize(lines));
    for (const Totals& line : lines) out.put_summary(type, length, line);
  }
  if (is_grouped()) {
    out.put(std::ssize(groups.names));
    for (size_t k = 0; k < groups.names.size(); ++k) {
      out.put_string(groups.names[k]);
      out.put(int64_t{groups.numbers[k]});
    }
    groups.write(out);
  }
  out.put(checksum(out.bytes));
  return std::move(out.bytes);
}

State State::from_bytes(std::span<const std::byte> bytes) {
  ByteReader prefix{bytes};
  const std::string_view magic = prefix.take_text(lesser(bytes.size(), kMagic.size()));
  if (magic == kSummaryMagic) return from_summary(bytes);
  if (magic != kMagic) throw FileError("it is not a saved state; onefold stats --save-state writes one");
  if (bytes.size() < kPrefixBytes + 8) throw FileError("the state is damaged: it is cut short");
  const auto version = prefix.take<uint32_t>();
  if (version < 1 || version > kGroupedVersion)
    throw FileError(join("the state has format version ", version, "; this release reads versions 1 and 2"));
  if (!ends_in_checksum(bytes))
    throw FileError("the state is damaged or cut short: its checksum does not match");

  ByteReader fields{prefix.rest.first(prefix.rest.size() - 8)};
  Reader in(fields);
  State state{.form = static_cast<Form>(in.take(static_cast<int64_t>(Form::table))), .length = in.take()};
  state.files.resize(in.take_count(8));
  for (std::string& file : state.files) file = in.take_string();
  state.form == Form::table ? take_columns(in, state) : take_lines(in, state);
  if (version == kGroupedVersion) take_groups(in, state);
  require(fields.rest.empty());
  return state;
}

void check_state_path(const std::string& given) {
  const std::string path = resolve_output(given);
  if (!std::filesystem::exists(path)) return;
  const File file(path, O_RDONLY);
  if (file.size() > 0 && !is_state(file.read_text(0, lesser<size_t>(file.size(), kMagic.size()))))
    file.fail("it exists and is not a saved state, so --save-state does not replace it");
}

void save_state(const State& state, const std::string& given) {
  check_state_path(given);
  replace_file(resolve_output(given), state.to_bytes());
}

State load_state(const std::string& path) {
  Source source(path);
  std::string bytes = source.open().read_text(0, kMagic.size());
  if (is_state(bytes)) {
    source.spool();
    require_host_memory(5 * static_cast<double>(source.size()), source.name());
    bytes = source.open().read_text(0, source.size());
  }
  try {
    State state = State::from_bytes(std::as_bytes(std::span(bytes)));
    if (state.files.empty()) state.files = {source.name()};
    return state;
  } catch (const FileError& error) {
    source.fail(error.what());
  }
}

}  // namespace onefold::io
