#include "inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "datasets/filters.hpp"
#include "print.hpp"
#include "text/columns.hpp"
#include "text/number.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

using detail::join;

char parse_delimiter(const std::string& given) {
  constexpr std::pair<std::string_view, char> kNames[] = {
      {"comma", ','},           {"semicolon", ';'},        {"tab", '\t'},        {"\\t", '\t'}, {"pipe", '|'},
      {"space", text::kSpaces}, {"spaces", text::kSpaces}, {"none", text::kNone}};
  for (const auto& [name, delimiter] : kNames) {
    if (text::lower_case(given) == name) return delimiter;
  }
  if (given.size() == 1 && text::can_delimit(given[0])) return given[0];
  throw ArgumentError(join("'", given, "' is not comma, semicolon, tab, space, none or a sign such as |"));
}

char parse_decimal(const std::string& given) {
  const std::string name = text::lower_case(given);
  if (name == "." || name == "point" || name == "dot") return '.';
  if (name == "," || name == "comma") return ',';
  throw ArgumentError(join("'", given, "' is not . or ,"));
}

char parse_comment(const std::string& given) {
  if (text::lower_case(given) == "none") return text::kNone;
  if (given.size() == 1 && given[0] > ' ' && text::can_delimit(given[0])) return given[0];
  throw ArgumentError(join("'", given, "' is not none or a single sign such as %"));
}

// A list with commas. Only the table can tell whether 98,99 or -99,9 is one, so it gets those whole.
void add_missing(const std::string& list, Words& missing) {
  missing.push_back(list);
  if (text::read_number(list, ',', true) || text::read_number(list, '.', true)) return;
  for (const std::string_view item : text::split_list(list)) missing.emplace_back(item);
}

std::string parse_encoding(const std::string& given) {
  if (io::is_encoding(given)) return given;
  throw ArgumentError(
      join("'", given, "' is not an encoding such as cp1252, latin1 or shift_jis; iconv -l lists them"));
}

text::TotalRows parse_totals(const std::string& given) {
  const std::string name = text::lower_case(given);
  if (name == "drop") return text::TotalRows::drop;
  if (name == "keep") return text::TotalRows::keep;
  throw ArgumentError(join("'", given, "' is not drop or keep"));
}

// Stores --NAME or --no-NAME.
std::function<void(const Words&)> set_switch(std::optional<bool>& setting, std::string_view name,
                                             bool value) {
  return [&setting, name, value](const Words&) {
    if (setting == !value) throw ArgumentError(join("--", name, " and --no-", name, " do not go together"));
    setting = value;
  };
}

}  // namespace

std::vector<Option> table_options(CommonArguments& common) {
  text::TableOptions& table = common.table;
  std::vector<Option> options = {
      {"--delimiter", "SIGN", "Of a table: comma, semicolon, tab, space, none or a sign (default: detected)",
       [&](const Words& words) { table.delimiter = parse_delimiter(words[0]); }},
      {"--decimal", "MARK", "Its decimal mark, . or , (default: detected); the other may separate thousands",
       [&](const Words& words) { table.decimal = parse_decimal(words[0]); }},
      {"--missing", "TEXT", "More spellings of a missing value, such as -999 or '***'",
       [&](const Words& words) {
         for (const std::string& list : words) add_missing(list, table.missing);
       },
       true},
      {"--skip-rows", "N", "Leave out its first N lines",
       [&](const Words& words) { table.skip_rows = parse_integer(words[0], 0, INT64_MAX - 1); }},
      {"--skip-footer", "N", "Leave out its last N lines that are not empty",
       [&](const Words& words) { table.skip_footer = parse_integer(words[0], 0, INT64_MAX); }},
      {"--header", "", "Its first row names the columns", set_switch(table.header, "header", true)},
      {"--no-header", "", "Its first row is data", set_switch(table.header, "header", false)},
      {"--comment", "SIGN", "What starts a comment line, or none (default: #)",
       [&](const Words& words) { table.comment = parse_comment(words[0]); }},
      {"--totals", "WHAT", "drop or keep a first or last row that sums up the others (default: refuse it)",
       [&](const Words& words) { table.totals = parse_totals(words[0]); }},
      {"--quotes", "", "Quotes enclose a cell, even one whose lines look like rows",
       set_switch(table.quotes, "quotes", true)},
      {"--no-quotes", "", "Quotes are plain text", set_switch(table.quotes, "quotes", false)},
      {"--backslashes", "", "A backslash makes the next quote or delimiter plain text",
       [&](const Words&) { table.backslashes = true; }},
      {"--short-rows", "", "The cells that a row's end lacks are missing values",
       [&](const Words&) { table.short_rows = true; }},
      {"--encoding", "NAME", "Of text without a byte-order mark, such as cp1252 (default: UTF-8)",
       [&](const Words& words) { table.encoding = parse_encoding(words[0]); }}};
  for (Option& option : options) {
    option.store = [&common, name = option.name, store = option.store](const Words& words) {
      common.table_option = name;
      store(words);
    };
  }
  options.insert(options.begin(),
                 {"--columns", "A,B,...", "Only these columns: names, numbers from 0, or ranges such as 2-5",
                  [&](const Words& words) { table.columns = words; }, true});
  return options;
}

std::vector<Input> open_inputs(const CommonArguments& common, const Words& paths) {
  if (std::ranges::count(paths, "-") > 1) throw UsageError("standard input can be read only once");
  std::vector<Input> inputs;
  std::vector<std::int64_t> sizes;
  for (const std::string& path : paths) {
    const auto refuse_pipe = [&] {
      if (common.ranks->count > 1)
        throw FileError(join(path, ": the ranks cannot share a pipe or standard input; name a file"));
    };
    if (path == "-") refuse_pipe();
    if (std::error_code absent; std::filesystem::is_fifo(path, absent)) refuse_pipe();
    io::Source source(path);
    const bool is_table = !common.raw && io::recognize_table(source, common.table.encoding);
    sizes.push_back(source.size());
    if (!is_table) source.spool();
    inputs.push_back({std::move(source), is_table});
  }
  if (!common.ranks->all_have(static_cast<std::int64_t>(detail::checksum(std::as_bytes(std::span(sizes))))))
    throw FileError(
        "the ranks see files of different sizes; they all need the same files under the same names");
  return inputs;
}

void refuse_table_options(const CommonArguments& common) {
  if (!common.table_option.empty())
    throw UsageError(common.table_option + " is for text tables, and no input is one");
}

DataSet::DataSet(const CommonArguments& common, const Words& paths) {
  for (Input& input : open_inputs(common, paths)) {
    if (!sources.empty() && input.is_table != are_tables) {
      throw FileError(join(sources[0].name(), are_tables ? " is a table and " : " is an array and ",
                           input.source.name(), " is not; files that count as one data set need one kind"));
    }
    are_tables = input.is_table;
    sources.push_back(std::move(input.source));
  }
  if (!are_tables) refuse_table_options(common);
}

void DataSet::keep() {
  for (io::Source& source : sources) source.keep();
}

io::Resources resources_of(const CommonArguments& common) {
  io::Resources resources{
      .device = common.device.value_or(Device::cpu()), .threads = common.threads, .ranks = common.ranks};
  resources.memory = common.memory.value_or(resources.memory);
  return resources;
}

io::FileLines open_lines(const CommonArguments& common, const DataSet& data,
                         std::optional<std::int64_t> axis) {
  const bool by_column = !common.table.columns.empty();
  io::FileLines lines(data.sources, common.raw, by_column ? axis.value_or(0) : axis, resources_of(common));
  if (by_column && (lines.axis() != 0 || lines.shape().size() != 1))
    throw UsageError("--columns needs a table, or an array of two axes that is reduced along axis 0");
  print_notes(lines.notes());
  return lines;
}

std::vector<int> columns_of(const io::Tables& tables, bool may_be_empty) {
  Words notes = tables.notes();
  std::vector<int> columns = io::numeric_columns(tables.state(), notes);
  if (tables.length() == 0 && !may_be_empty)
    throw FileError(join(tables.state().files[0], ": it has a header and no rows of numbers"));
  print_notes(notes);
  return columns;
}

std::vector<int> numbered_columns(const std::string& file, std::int64_t count, const Words& wanted) {
  if (std::cmp_greater(count, text::kMostColumns))
    throw UsageError(join("--columns chooses among at most ", text::kMostColumns, " columns"));
  try {
    return text::choose_columns(text::Names(count), wanted);
  } catch (const FileError& error) {
    throw FileError(join(file, ": ", error.what()));
  }
}

}  // namespace onefold::cli
