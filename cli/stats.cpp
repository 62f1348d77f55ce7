// onefold stats
#include <fmt/format.h>

#include "commands.hpp"
#include "io/summarize.hpp"
#include "print.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

struct StatsArguments {
  Words files;
  bool skip_nan = false;
  std::int64_t ddof = 0;
};

// Room for a Description of any element type.
using AnyDescription = Description<std::int64_t>;

Record describe_state(const std::string& name, const detail::SummaryState& state, const Options& options) {
  detail::Query query = detail::description_query<std::int64_t, void>();
  query.integer_sum = !is_float(state.type);
  AnyDescription found{};
  state.result(query, options, &found);
  return {{"name", text_value(name)},
          {"count", integer_value(found.count)},
          {"missing", integer_value(found.missing)},
          {"sum", query.integer_sum ? integer_value(found.sum) : element_value(DType::float64, &found.sum)},
          {"mean", real_value(found.mean)},
          {"var", real_value(found.var)},
          {"std", real_value(found.std)},
          {"min", element_value(state.type, &found.min)},
          {"max", element_value(state.type, &found.max)},
          {"argmin", integer_value(found.argmin)},
          {"argmax", integer_value(found.argmax)}};
}

// Checks every file before any is read. One is open at a time, so there may be any number.
DType common_type(const CommonArguments& common, const std::vector<std::string>& paths) {
  const DType type = io::ArrayFile(paths.front(), common.raw).layout().type;
  for (const std::string& path : paths) {
    const DType other = io::ArrayFile(path, common.raw).layout().type;
    if (other != type) {
      throw FileError(
          fmt::format("{} holds {} and {} holds {}; files that count as one data set need one type",
                      paths.front(), name_of(type), path, name_of(other)));
    }
  }
  return type;
}

void run_stats(const CommonArguments& common, const StatsArguments& arguments) {
  const Stopwatch stopwatch;
  // "auto" is the CPU, whose threads outrun a copy to the GPU.
  io::Resources resources{common.device.value_or(Device::cpu()), common.threads};
  resources.memory = common.memory.value_or(resources.memory);

  detail::SummaryState state{common_type(common, arguments.files)};
  std::int64_t bytes = 0;
  for (const std::string& path : arguments.files) {
    const io::ArrayFile file(path, common.raw);
    if (const std::int64_t extra = file.trailing_bytes(); extra > 0) {
      print_message(fmt::format("note: {}: the {} bytes after the array are ignored", path, extra));
    }
    state.merge(io::summarize(file, resources));
    bytes += file.bytes();
  }
  const Record record = describe_state(fmt::format("{}", fmt::join(arguments.files, ", ")), state,
                                       {.skip_nan = arguments.skip_nan, .ddof = arguments.ddof});
  if (common.json) {
    print_json({record});
  } else {
    for (const auto& [name, value] : record) fmt::print("{:<8} {}\n", name, value.text);
  }
  if (const std::int64_t nans = state.totals.sums.nans; nans > 0 && !arguments.skip_nan) {
    print_message(fmt::format("note: {} of the values {} NaN; --skip-nan leaves them out", nans,
                              nans == 1 ? "is" : "are"));
  }
  if (common.time) stopwatch.report(bytes, resources.device);
}

}  // namespace

Command stats_command() {
  const auto given = std::make_shared<StatsArguments>();
  return {"stats",
          "Exact count, sum, mean, var, std, min, max, argmin and argmax",
          {{"FILE", "", ".npy or raw files; several count as one data set",
            [=](const Words& words) { given->files = words; }},
           {"--skip-nan", "", "Leave NaNs out, and count them as missing",
            [=](const Words&) { given->skip_nan = true; }},
           {"--ddof", "N", "var and std divide by the count less N (default: 0)",
            [=](const Words& words) { given->ddof = parse_integer(words[0], INT64_MIN, INT64_MAX); }}},
          [=](const CommonArguments& common) { run_stats(common, *given); }};
}

}  // namespace onefold::cli
