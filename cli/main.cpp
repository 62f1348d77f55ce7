// The command line's arguments and exit status: 0 for success, 1 for a failed run, 2 for a wrong call.
#include <CLI/CLI.hpp>

#include <charconv>
#include <cstdio>
#include <cstring>

#include "base/text.hpp"
#include "commands.hpp"
#include "cpu/threads.hpp"
#include "onefold/error.hpp"
#include "print.hpp"

namespace onefold::cli {
namespace {

using detail::join;

// Decimal only: CLI11 would read 010 as 8.
std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || value < least || value > most) {
    throw ArgumentError(join("'", text, "' is not a whole number from ", least, " to ", most));
  }
  return value;
}

std::optional<Device> parse_device(const std::string& given) {
  const std::string text = CLI::detail::to_lower(given);
  if (text == "auto") return std::nullopt;
  if (text == "cpu") return Device::cpu();
  if (text == "cuda") return Device::cuda();
  if (text.starts_with("cuda:")) return Device::cuda(static_cast<int>(parse_integer(text.substr(5), 0, 1023)));
  throw ArgumentError(join("'", given, "' is not auto, cpu, cuda or cuda:N"));
}

// K, KB and KiB all mean 1024, and so on.
std::int64_t parse_size(const std::string& text) {
  double bytes = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), bytes).ptr;
  std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
  if (const std::size_t power = std::string_view("kmgt").find(unit[0]); power != std::string_view::npos) {
    bytes *= static_cast<double>(std::int64_t{1024} << (10 * power));
    unit.erase(0, unit[1] == 'i' ? 2 : 1);
  }
  if ((!unit.empty() && unit != "b") || !(bytes >= 4096 && bytes < 0x1p62)) {
    throw ArgumentError(join("'", text, "' is not a size of at least 4K, such as 512M or 2G"));
  }
  return static_cast<std::int64_t>(bytes);
}

// An option whose value `parse` reads, or refuses with an ArgumentError.
template <class Target, class Parse>
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const std::string& value_name, Target& target,
                        Parse parse, const std::string& help) {
  const auto store = [&target, parse, name](const std::string& text) {
    try {
      target = parse(text);
    } catch (const ArgumentError& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  return command.add_option_function<std::string>(name, store, help)->type_name(value_name);
}

template <class Integer>
auto integer_in(Integer least, Integer most) {
  return [=](const std::string& text) { return static_cast<Integer>(parse_integer(text, least, most)); };
}

void add_common_options(CLI::App& command, CommonArguments& common) {
  add_parsed(command, "--device", "DEVICE", common.device, parse_device, "auto (the default), cpu, cuda or cuda:N");
  add_parsed(command, "--threads", "N", common.threads, integer_in(1, cpu::kMaxThreads),
             "CPU threads (default: all that the process may use)");
  add_parsed(command, "--memory", "SIZE", common.memory, parse_size, "Limit on buffers, such as 64M or 2G");
  add_parsed(command, "--raw", "TYPE", common.raw, parse_dtype,
             "Read files as raw binary of this type, such as int16 or float32");
  command.add_flag("--json", common.json, "Print JSON");
  command.add_flag("--time", common.time, "Report seconds, GB/s and the device on standard error");
}

CLI::App* add_stats(CLI::App& app, StatsArguments& stats) {
  CLI::App* command = app.add_subcommand("stats", "Exact count, sum, mean, var, std, min, max, argmin and argmax");
  command->add_option("FILE", stats.files, ".npy or raw files; several count as one data set")
      ->required()
      ->type_name("");
  command->add_flag("--skip-nan", stats.skip_nan, "Leave NaNs out, and count them as missing");
  add_parsed(*command, "--ddof", "N", stats.ddof, integer_in(INT64_MIN, INT64_MAX),
             "var and std divide by the count less N (default: 0)");
  return command;
}

int run(int argc, char** argv) {
  CLI::App app("Exact reductions and all-pairs work, with the same bits on the CPU and the GPU.", "onefold");
  app.set_version_flag("--version", "onefold " ONEFOLD_VERSION);
  app.require_subcommand(0, 1);
  CommonArguments common;
  StatsArguments stats;
  const CLI::App* stats_command = add_stats(app, stats);
  app.add_subcommand("devices", "List the CPU and the GPUs");
  add_common_options(app, common);
  for (CLI::App* command : app.get_subcommands({})) add_common_options(*command, common);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    print_message(join(error.what(), " (see onefold --help)"));
    return 2;
  }

  if (stats_command->parsed()) {
    run_stats(common, stats);
  } else {
    run_devices(common);
  }
  if (std::fflush(stdout) != 0) throw FileError(join("cannot write the result: ", std::strerror(errno)));
  return 0;
}

}  // namespace
}  // namespace onefold::cli

int main(int argc, char** argv) {
  try {
    return onefold::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    onefold::cli::print_message("out of memory; a smaller --memory may help");
  } catch (const std::exception& error) {
    onefold::cli::print_message(error.what());
  }
  return 1;
}
