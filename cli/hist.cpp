// onefold hist
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "bins/edges.hpp"
#include "inputs.hpp"
#include "print.hpp"
#include "tables/table_histograms.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

struct HistArguments {
  Words files;
  std::optional<std::int64_t> bins;
  std::optional<std::pair<double, double>> range;
  std::optional<std::vector<double>> edges;
  bool skip_nan = false;
};

BinRule rule_of(const HistArguments& arguments) {
  if (arguments.edges && (arguments.bins || arguments.range))
    throw UsageError("--edges excludes --bins and --range");
  BinRule rule = arguments.edges ? BinRule(*arguments.edges) : BinRule(arguments.bins.value_or(10));
  rule.range = arguments.range;
  try {
    detail::edges_for(rule);
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
  return rule;
}

int line_width() {
  winsize terminal{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0 ? terminal.ws_col : 80;
}

void draw(const Histogram& found) {
  int edge_width = 0;
  const auto edge = [&](std::size_t k) { return edge_value(found.edges, k, false).text; };
  for (std::size_t k = 0; k < found.edges.size(); ++k)
    edge_width = std::max(edge_width, static_cast<int>(edge(k).size()));
  const std::int64_t tallest = std::max<std::int64_t>(std::ranges::max(found.counts), 1);
  const auto count_width = static_cast<int>(fmt::formatted_size("{}", tallest));
  const int room = std::max(line_width() - ((2 * edge_width) + count_width + 8), 10);
  for (std::size_t bin = 0; bin < found.counts.size(); ++bin) {
    // Rounded up, so that only an empty bin has no bar.
    const auto length = static_cast<std::size_t>(
        detail::divide_up<detail::int128>(detail::int128{found.counts[bin]} * room, tallest));
    fmt::print("[{:>{}}, {:>{}}{}  {:>{}}{}{}\n", edge(bin), edge_width, edge(bin + 1), edge_width,
               bin + 1 < found.counts.size() ? ')' : ']', found.counts[bin], count_width,
               length > 0 ? " " : "", std::string(length, '#'));
  }
}

void print_fields(const Histogram& found) {
  fmt::print("\"edges\": [");
  for (std::size_t k = 0; k < found.edges.size(); ++k)
    fmt::print("{}{}", k > 0 ? ", " : "", real_value(found.edges[k]).json);
  fmt::print("], \"counts\": [{}]", fmt::join(found.counts, ", "));
}

// They all have the same number of bins.
void print_rows(const std::vector<Histogram>& found, const Words& names) {
  const std::int64_t bins = found.empty() ? 0 : std::ssize(found[0].counts);
  print_csv(std::ssize(found) * bins, [&](std::int64_t row) {
    const auto [k, bin] = std::div(row, bins);
    return Record{{"name", text_value(names[k])},
                  {"low", real_value(found[k].edges[bin])},
                  {"high", real_value(found[k].edges[bin + 1])},
                  {"count", integer_value(found[k].counts[bin])}};
  });
}

// One for each of `names`.
void print(const CommonArguments& common, const std::vector<Histogram>& found, const Words& names) {
  if (common.csv) return print_rows(found, names);
  const bool several = found.size() > 1;
  if (common.json && several) fmt::print("[\n");
  for (std::size_t k = 0; k < found.size(); ++k) {
    const Value name = text_value(names[k]);
    if (common.json) {
      fmt::print("{}", several ? fmt::format("  {{\"name\": {}, ", name.json) : "{");
      print_fields(found[k]);
      fmt::print("}}{}\n", k + 1 < found.size() ? "," : "");
    } else {
      if (several) fmt::print("{}{}\n", k > 0 ? "\n" : "", name.text);
      draw(found[k]);
    }
  }
  if (common.json && several) fmt::print("]\n");
}

void add_note(Words& notes, const std::string& name, std::int64_t count, std::string_view what) {
  if (count == 0) return;
  notes.push_back(fmt::format("{} of the values{} {} {}", count,
                              name.empty() ? "" : " in column " + text::excerpt(name),
                              count == 1 ? "is" : "are", what));
}

std::int64_t counted(const Histogram& found) { return std::reduce(found.counts.begin(), found.counts.end()); }

// Both return the bytes that they read.
std::int64_t count_tables(const CommonArguments& common, const BinRule& rule, DataSet data) {
  io::TableHistograms histograms(rule, resources_of(common));
  if (histograms.needs_second_pass()) data.keep();
  const io::Tables tables(std::move(data.sources), common.table, resources_of(common), histograms.listener());
  const std::vector<int> chosen = columns_of(tables, false);
  const std::vector<Histogram> found = histograms.finish(tables, chosen);
  Words names;
  Words notes;
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    const std::int64_t present = tables.state().columns[chosen[k]].reals.count;
    names.push_back(io::column_name(tables.state(), chosen[k]));
    add_note(notes, names[k], tables.length() - present, "missing");
    add_note(notes, names[k], present - counted(found[k]), "outside the bins");
  }
  print(common, found, names);
  print_notes(notes);
  return tables.bytes();
}

std::int64_t count_arrays(const CommonArguments& common, const BinRule& rule, const DataSet& data,
                          bool skip_nan) {
  const io::FileLines lines = open_lines(common, data, std::nullopt);
  const std::vector<int> chosen =
      numbered_columns(data.sources[0].name(), lines.count(), common.table.columns);
  const std::vector<Histogram> found = io::array_histograms(lines, chosen, rule, skip_nan);
  Words names;
  Words notes;
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    names.push_back(lines.axis() ? std::to_string(chosen[k]) : "");
    add_note(notes, names[k], lines.length() - counted(found[k]), "NaN or outside the bins");
  }
  print(common, found, names);
  print_notes(notes);
  return lines.bytes();
}

void run_hist(const CommonArguments& common, const HistArguments& arguments) {
  const Stopwatch stopwatch;
  const BinRule rule = rule_of(arguments);
  DataSet data(common, arguments.files);
  const std::int64_t bytes = data.are_tables ? count_tables(common, rule, std::move(data))
                                             : count_arrays(common, rule, data, arguments.skip_nan);
  if (common.time) stopwatch.report(bytes, resources_of(common).device);
}

}  // namespace

Command hist_command() {
  const auto given = std::make_shared<HistArguments>();
  return {
      "hist",
      "A histogram, drawn with bars",
      {{"FILE", "", "Text tables, .npy or raw files, or - for standard input; several count as one data set",
        [=](const Words& words) { given->files = words; }},
       {"--bins", "N", "The number of even bins (default: 10)",
        [=](const Words& words) { given->bins = parse_integer(words[0], 1, detail::kMostBins); }},
       {"--range", "LO HI", "What the bins cover (default: from the least to the greatest value)",
        [=](const Words& words) { given->range = {parse_real(words[0]), parse_real(words[1])}; }},
       {"--edges", "A,B,...", "The edges of uneven bins",
        [=](const Words& words) { given->edges = parse_reals(words[0]); }},
       {"--skip-nan", "", "Leave NaNs out when finding the range",
        [=](const Words&) { given->skip_nan = true; }}},
      [=](const CommonArguments& common) { run_hist(common, *given); },
      true};
}

}  // namespace onefold::cli
