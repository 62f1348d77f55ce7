// onefold stats
#include <fmt/format.h>

#include <algorithm>

#include "api/arguments.hpp"
#include "files.hpp"
#include "io/line_statistics.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

using detail::Statistic;

struct StatsArguments {
  Words files;
  std::optional<std::int64_t> axis;
  std::vector<double> quantiles;
  Options options;
};

// Makes the record of each line. `find(statistic)` points to its value; all that is rounded is a float64.
class Recorder {
 public:
  Recorder(const io::FileLines& lines, const StatsArguments& arguments, bool json)
      : lines_(lines),
        json_(json),
        quantiles_(io::line_quantiles(lines, arguments.quantiles, arguments.options.skip_nan)) {
    for (const double q : arguments.quantiles) names_.push_back(fmt::format("q{}", q));
  }

  Record record(const std::string& name, std::int64_t line,
                const std::function<const void*(Statistic)>& find) const {
    const DType type = lines_.type();
    const auto value = [&](Statistic statistic, DType as) { return element_value(as, find(statistic)); };
    Record record{{"name", text_value(name)},
                  {"count", value(detail::kCount, DType::int64)},
                  {"missing", value(detail::kMissing, DType::int64)},
                  {"sum", is_float(type) ? value(detail::kSum, DType::float64)
                                         : integer_value(*static_cast<const Int128*>(find(detail::kSum)))},
                  {"mean", value(detail::kMean, DType::float64)},
                  {"var", value(detail::kVar, DType::float64)},
                  {"std", value(detail::kStd, DType::float64)},
                  {"min", value(detail::kMin, type)},
                  {"max", value(detail::kMax, type)},
                  {"argmin", value(detail::kArgmin, DType::int64)},
                  {"argmax", value(detail::kArgmax, DType::int64)}};
    Words listed;
    for (std::size_t k = 0; k < names_.size(); ++k) {
      const Value quantile = real_value(quantiles_[(k * lines_.count()) + line]);
      listed.push_back(quantile.json);
      if (!json_) record.emplace_back(names_[k], quantile);
    }
    if (json_ && !listed.empty())
      record.push_back({"quantiles", {"", fmt::format("[{}]", fmt::join(listed, ", "))}});
    return record;
  }

 private:
  const io::FileLines& lines_;
  bool json_;
  std::vector<double> quantiles_;
  Words names_;
};

void describe_whole(const CommonArguments& common, const StatsArguments& arguments,
                    const io::FileLines& lines) {
  io::Resources resources = lines.resources();
  resources.threads = common.threads;
  detail::SummaryState state{lines.type()};
  for (const std::string& path : arguments.files)
    state.merge(io::summarize(io::ArrayFile(path, common.raw), resources));
  // It has room for the Description of any element type.
  Description<std::int64_t> found{};
  detail::Query query = detail::description_query<std::int64_t, void>();
  query.integer_sum = !is_float(state.type);
  state.result(query, arguments.options, &found);

  const Recorder recorder(lines, arguments, common.json);
  const Record record = recorder.record(
      fmt::format("{}", fmt::join(arguments.files, ", ")), 0,
      [&](Statistic statistic) { return reinterpret_cast<const char*>(&found) + query.offsets[statistic]; });
  if (common.json) {
    print_json({record});
  } else {
    for (const auto& [name, value] : record) fmt::print("{:<8} {}\n", name, value.text);
  }
  if (const std::int64_t nans = state.totals.sums.nans; nans > 0 && !arguments.options.skip_nan) {
    print_message(fmt::format("note: {} of the values {} NaN; --skip-nan leaves them out", nans,
                              nans == 1 ? "is" : "are"));
  }
}

// A row for each record. The first rows set the columns' widths, so that the table is never held whole.
void print_table(std::int64_t count, const std::function<Record(std::int64_t)>& record_at) {
  if (count == 0) return;
  Record header = record_at(0);
  std::vector<std::size_t> widths;
  for (auto& [name, value] : header) {
    value.text = name;
    widths.push_back(name.size());
  }
  for (std::int64_t k = 0; k < std::min<std::int64_t>(count, 1000); ++k) {
    const Record record = record_at(k);
    for (std::size_t field = 0; field < widths.size(); ++field)
      widths[field] = std::max(widths[field], record[field].second.text.size());
  }
  for (std::int64_t k = -1; k < count; ++k) {
    const Record record = k < 0 ? header : record_at(k);
    std::string row = fmt::format("{:<{}}", record[0].second.text, widths[0]);
    for (std::size_t field = 1; field < widths.size(); ++field)
      row += fmt::format("  {:>{}}", record[field].second.text, widths[field]);
    fmt::print("{}\n", row);
  }
}

void describe_along_axis(const CommonArguments& common, const StatsArguments& arguments,
                         const io::FileLines& lines) {
  const io::LineDescriptions found(lines, arguments.options);
  const Recorder recorder(lines, arguments, common.json);
  const auto record_at = [&](std::int64_t number) {
    Shape index = lines.shape();
    for (std::size_t axis = index.size(); axis-- > 0; number /= lines.shape()[axis])
      index[axis] = number % lines.shape()[axis];
    const std::int64_t line = lines.line_at(index);
    const std::string name = index.empty() ? "0" : fmt::format("{}", fmt::join(index, ","));
    return recorder.record(name, line, [&](Statistic statistic) { return found.find(statistic, line); });
  };
  common.json ? print_json(lines.count(), record_at) : print_table(lines.count(), record_at);

  std::int64_t spoilt = 0;
  for (std::int64_t line = 0; line < lines.count() && lines.length() > 0 && !arguments.options.skip_nan;
       ++line) {
    spoilt +=
        detail::is_nan_bits(lines.type(), detail::load_bits(lines.type(), found.find(detail::kMin, line), 0))
            ? 1
            : 0;
  }
  if (spoilt > 0)
    print_message(fmt::format("note: NaNs went into {} of the results; --skip-nan leaves them out", spoilt));
}

void run_stats(const CommonArguments& common, const StatsArguments& arguments) {
  const Stopwatch stopwatch;
  const io::FileLines lines = open_lines(common, arguments.files, arguments.axis);
  arguments.axis ? describe_along_axis(common, arguments, lines) : describe_whole(common, arguments, lines);
  if (common.time) stopwatch.report(lines.bytes(), lines.resources().device);
}

}  // namespace

Command stats_command() {
  const auto given = std::make_shared<StatsArguments>();
  return {
      "stats",
      "Exact count, sum, mean, var, std, min, max, argmin and argmax",
      {{"FILE", "", ".npy or raw files; several count as one data set",
        [=](const Words& words) { given->files = words; }},
       {"--axis", "K", "Reduce only this axis: 0 gives a result for each column",
        [=](const Words& words) { given->axis = parse_integer(words[0], INT64_MIN, INT64_MAX); }},
       {"--quantiles", "Q,...", "Also these quantiles, such as 0.5,0.99",
        [=](const Words& words) {
          given->quantiles = parse_reals(words[0]);
          detail::check_quantiles("stats", given->quantiles);
        }},
       {"--skip-nan", "", "Leave NaNs out, and count them as missing",
        [=](const Words&) { given->options.skip_nan = true; }},
       {"--ddof", "N", "var and std divide by the count less N (default: 0)",
        [=](const Words& words) { given->options.ddof = parse_integer(words[0], INT64_MIN, INT64_MAX); }}},
      [=](const CommonArguments& common) { run_stats(common, *given); }};
}

}  // namespace onefold::cli
