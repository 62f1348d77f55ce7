// onefold stats and onefold merge
#include <fmt/format.h>

#include "descriptions.hpp"
#include "dispatch/arguments.hpp"
#include "inputs.hpp"
#include "tables/table_grouper.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

struct StatsArguments {
  Words files;
  std::optional<std::int64_t> axis;
  std::vector<double> quantiles;
  std::optional<std::string> state_path;
  std::optional<std::string> weights;
  Words by;
  bool cov = false;
  bool corr = false;
  bool has_ddof = false;
  Options options;
};

void save(const CommonArguments& common, const StatsArguments& arguments, const io::State& state) {
  if (arguments.state_path && common.ranks->rank == 0) io::save_state(state, *arguments.state_path);
}

// `line_at` gives the line at a place in the output.
Quantiles quantiles_of(const io::LineSource& lines, const StatsArguments& arguments,
                       const std::function<std::int64_t(std::int64_t)>& line_at) {
  return {arguments.quantiles,
          [found = io::line_quantiles(lines, arguments.quantiles, arguments.options.skip_nan),
           count = lines.count(),
           line_at](std::size_t k, std::int64_t place) { return found[(k * count) + line_at(place)]; }};
}

// These five return the bytes that they read.
std::int64_t weigh_tables(const CommonArguments& common, const StatsArguments& arguments, DataSet data) {
  data.keep();
  text::TableOptions options = common.table;
  options.weights = arguments.weights;
  const io::Tables tables(std::move(data.sources), options, resources_of(common));
  const io::State& table = tables.state();
  if (const io::TableColumn& weights = table.columns[tables.weights_slot()]; !weights.word.empty())
    throw FileError(fmt::format("{}: the weight {} is not a number", weights.word_place, weights.word));
  if (std::ranges::count(table.columns, "", &io::TableColumn::word) == 1)
    throw FileError(fmt::format("{}: no column of numbers is left beside the weights", table.files[0]));
  std::vector<int> chosen = columns_of(tables, false);
  std::erase(chosen, tables.weights_slot());
  print_weighted(table, io::weigh_columns(tables, chosen, arguments.options.ddof),
                 {arguments.options, common.json, common.csv, {}, chosen});
  return tables.bytes();
}

std::int64_t group_tables(const CommonArguments& common, const StatsArguments& arguments, DataSet data) {
  text::TableOptions options = common.table;
  options.by = arguments.by;
  io::TableGrouper grouper(resources_of(common));
  const io::Tables tables(std::move(data.sources), options, resources_of(common), grouper.listener());
  const std::vector<int> chosen = columns_of(tables, arguments.state_path.has_value());
  const io::State state = grouper.finish(tables);
  save(common, arguments, state);
  if (common.ranks->rank == 0) print_state(state, {arguments.options, common.json, common.csv, {}, chosen});
  return tables.bytes();
}

std::int64_t correlate_tables(const CommonArguments& common, const StatsArguments& arguments, DataSet data) {
  data.keep();
  const io::Tables tables(std::move(data.sources), common.table, resources_of(common));
  const std::vector<int> chosen = columns_of(tables, false);
  std::optional<std::int64_t> ddof;
  if (arguments.cov) ddof = arguments.has_ddof ? arguments.options.ddof : 1;
  print_covariances(tables.state(), io::correlate_columns(tables, chosen, ddof),
                    arguments.cov ? "cov" : "corr", {arguments.options, common.json, common.csv, {}, chosen});
  return tables.bytes();
}

std::int64_t describe_tables(const CommonArguments& common, const StatsArguments& arguments, DataSet data) {
  if (arguments.axis.value_or(0) != 0 && arguments.axis != -2)
    throw UsageError("a table is reduced down its columns, which is axis 0");
  if (arguments.cov || arguments.corr) return correlate_tables(common, arguments, std::move(data));
  if (arguments.weights) return weigh_tables(common, arguments, std::move(data));
  if (!arguments.by.empty()) return group_tables(common, arguments, std::move(data));
  if (!arguments.quantiles.empty()) data.keep();
  const io::Tables tables(std::move(data.sources), common.table, resources_of(common));
  // One of many parts may be empty.
  const std::vector<int> chosen = columns_of(tables, arguments.state_path.has_value());
  const Report report{arguments.options, common.json, common.csv,
                      quantiles_of(tables, arguments, std::identity{}), chosen};
  save(common, arguments, tables.state());
  print_state(tables.state(), report);
  return tables.bytes();
}

std::int64_t describe_arrays(const CommonArguments& common, const StatsArguments& arguments,
                             const DataSet& data) {
  const io::FileLines lines = open_lines(common, data, arguments.axis);
  Report report{arguments.options, common.json, common.csv};
  if (!common.table.columns.empty())
    report.chosen = numbered_columns(data.sources[0].name(), lines.count(), common.table.columns);
  report.quantiles = quantiles_of(lines, arguments, [&](std::int64_t place) { return lines.line_at(place); });
  if (lines.axis() && !arguments.state_path) {
    print_lines(lines, report);
  } else {
    const io::State state = io::state_of(lines);
    save(common, arguments, state);
    print_state(state, report);
  }
  return lines.bytes();
}

// The option that asks for another job on tables than describing each column, if any. It takes no other.
const char* table_job(const StatsArguments& arguments) {
  const char* job = nullptr;
  for (const auto& [is_given, option] : {std::pair{arguments.cov, "--cov"},
                                         {arguments.corr, "--corr"},
                                         {!arguments.by.empty(), "--by"},
                                         {arguments.weights.has_value(), "--weights"}}) {
    if (is_given && job != nullptr) throw UsageError(fmt::format("{} does not go with {}", option, job));
    if (is_given) job = option;
  }
  if (job != nullptr && !arguments.quantiles.empty())
    throw UsageError(fmt::format("--quantiles does not go with {}", job));
  if (job != nullptr && arguments.state_path && arguments.by.empty())
    throw UsageError(fmt::format("--save-state does not go with {}: a state holds none", job));
  return job;
}

void run_stats(const CommonArguments& common, const StatsArguments& arguments) {
  const Stopwatch stopwatch;
  const char* job = table_job(arguments);
  if (job != nullptr && resources_of(common).device.is_gpu())
    throw UsageError(fmt::format("{} runs on the CPU; leave out --device", job));
  if (arguments.state_path && common.ranks->rank == 0) io::check_state_path(*arguments.state_path);
  DataSet data(common, arguments.files);
  if (job != nullptr && !data.are_tables)
    throw UsageError(fmt::format("{} is for text tables, and no input is one", job));
  const std::int64_t bytes = data.are_tables ? describe_tables(common, arguments, std::move(data))
                                             : describe_arrays(common, arguments, data);
  if (common.time) stopwatch.report(bytes, resources_of(common).device);
}

void run_merge(const CommonArguments& common, const StatsArguments& arguments) {
  if (common.ranks->rank > 0) return;
  const Stopwatch stopwatch;
  io::State state = io::load_state(arguments.files[0]);
  for (const std::string& path : std::span(arguments.files).subspan(1)) {
    io::State next = io::load_state(path);
    try {
      state.merge(std::move(next));
    } catch (const FileError& error) {
      throw FileError(fmt::format("{}: {}", path, error.what()));
    }
  }
  Report report{arguments.options, common.json, common.csv};
  if (state.form == io::State::Form::table) {
    Words notes;
    report.chosen = io::numeric_columns(state, notes);
    print_notes(notes);
  }
  save(common, arguments, state);
  print_state(state, report);
  if (common.time)
    stopwatch.report(std::ssize(state.to_bytes()) * std::ssize(arguments.files), Device::cpu());
}

std::vector<Option> with_result_options(std::vector<Option> options,
                                        const std::shared_ptr<StatsArguments>& given) {
  options.insert(options.end(), {{"--skip-nan", "", "Leave an array's NaNs out, and count them as missing",
                                  [=](const Words&) { given->options.skip_nan = true; }},
                                 {"--ddof", "N", "var and std divide by the count less N (default: 0)",
                                  [=](const Words& words) {
                                    given->options.ddof = parse_integer(words[0], INT64_MIN, INT64_MAX);
                                    given->has_ddof = true;
                                  }},
                                 {"--save-state", "FILE", "Also write the exact state, for onefold merge",
                                  [=](const Words& words) { given->state_path = words[0]; }}});
  return options;
}

}  // namespace

Command stats_command() {
  const auto given = std::make_shared<StatsArguments>();
  return {"stats", "Exact count, sum, mean, var, std, min, max, argmin and argmax",
          with_result_options(
              {{"FILE", "",
                "Text tables, .npy or raw files, or - for standard input; several count as one data set",
                [=](const Words& words) { given->files = words; }},
               {"--axis", "K", "Reduce only this axis of an array: 0 gives a result for each column",
                [=](const Words& words) { given->axis = parse_integer(words[0], INT64_MIN, INT64_MAX); }},
               {"--by", "A,B,...", "Group a table's rows by the text in these columns",
                [=](const Words& words) { given->by = words; }, true},
               {"--weights", "COLUMN", "Weigh a table's rows by this column, for the sum, mean, var and std",
                [=](const Words& words) { given->weights = words[0]; }},
               {"--cov", "", "Instead, the covariances of a table's columns; --ddof is then 1 by default",
                [=](const Words&) { given->cov = true; }},
               {"--corr", "", "Instead, their correlations", [=](const Words&) { given->corr = true; }},
               {"--quantiles", "Q,...", "Also these quantiles, such as 0.5,0.99",
                [=](const Words& words) {
                  given->quantiles = parse_reals(words[0]);
                  detail::check_quantiles("stats", given->quantiles);
                }}},
              given),
          [=](const CommonArguments& common) { run_stats(common, *given); }, true};
}

Command merge_command() {
  const auto given = std::make_shared<StatsArguments>();
  return {"merge", "Combine the states of separate runs of stats into the result of one",
          with_result_options({{"STATE", "", "Files from --save-state, in the order of their data",
                                [=](const Words& words) { given->files = words; }}},
                              given),
          [=](const CommonArguments& common) { run_merge(common, *given); }};
}

}  // namespace onefold::cli
