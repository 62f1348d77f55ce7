// onefold hist
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "files.hpp"
#include "io/line_statistics.hpp"
#include "plan/edges.hpp"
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
    detail::edges_for({.shape = {0}, .strides = {1}}, rule, {}, nullptr);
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
  for (const double edge : found.edges)
    edge_width = std::max(edge_width, static_cast<int>(real_value(edge).text.size()));
  const std::int64_t tallest = std::max<std::int64_t>(std::ranges::max(found.counts), 1);
  const auto count_width = static_cast<int>(fmt::formatted_size("{}", tallest));
  const int room = std::max(line_width() - ((2 * edge_width) + count_width + 8), 10);
  for (std::size_t bin = 0; bin < found.counts.size(); ++bin) {
    // Rounded up, so that only an empty bin has no bar.
    const auto length = static_cast<std::size_t>(
        detail::divide_up<detail::int128>(detail::int128{found.counts[bin]} * room, tallest));
    fmt::print("[{:>{}}, {:>{}}{}  {:>{}}{}{}\n", real_value(found.edges[bin]).text, edge_width,
               real_value(found.edges[bin + 1]).text, edge_width, bin + 1 < found.counts.size() ? ')' : ']',
               found.counts[bin], count_width, length > 0 ? " " : "", std::string(length, '#'));
  }
}

void run_hist(const CommonArguments& common, const HistArguments& arguments) {
  const Stopwatch stopwatch;
  const BinRule rule = rule_of(arguments);
  const io::FileLines lines = open_lines(common, arguments.files, std::nullopt);
  const Histogram found = io::file_histogram(lines, rule, arguments.skip_nan);
  if (common.json) {
    fmt::print("{{\"edges\": [");
    for (std::size_t k = 0; k < found.edges.size(); ++k)
      fmt::print("{}{}", k > 0 ? ", " : "", real_value(found.edges[k]).json);
    fmt::print("], \"counts\": [{}]}}\n", fmt::join(found.counts, ", "));
  } else {
    draw(found);
  }
  if (const std::int64_t left = lines.length() - std::reduce(found.counts.begin(), found.counts.end());
      left > 0) {
    print_message(
        fmt::format("note: {} of the values {} NaN or outside the bins", left, left == 1 ? "is" : "are"));
  }
  if (common.time) stopwatch.report(lines.bytes(), lines.resources().device);
}

}  // namespace

Command hist_command() {
  const auto given = std::make_shared<HistArguments>();
  return {"hist",
          "A histogram, drawn with bars",
          {{"FILE", "", ".npy or raw files; several count as one data set",
            [=](const Words& words) { given->files = words; }},
           {"--bins", "N", "The number of even bins (default: 10)",
            [=](const Words& words) { given->bins = parse_integer(words[0], 1, detail::kMostBins); }},
           {"--range", "LO HI", "What the bins cover (default: from the least to the greatest value)",
            [=](const Words& words) { given->range = {parse_real(words[0]), parse_real(words[1])}; }},
           {"--edges", "A,B,...", "The edges of uneven bins",
            [=](const Words& words) { given->edges = parse_reals(words[0]); }},
           {"--skip-nan", "", "Leave NaNs out when finding the range",
            [=](const Words&) { given->skip_nan = true; }}},
          [=](const CommonArguments& common) { run_hist(common, *given); }};
}

}  // namespace onefold::cli
