// Parses the command line and sets the exit status: 0 for success, 1 for a failed run, 2 for a wrong call.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "mpi/world.hpp"
#include "print.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

using detail::join;

std::vector<Option> common_options(CommonArguments& common) {
  return {{"--device", "DEVICE", "auto (the default), cpu, cuda or cuda:N",
           [&](const Words& words) { common.device = parse_device(words[0], *common.ranks); }},
          {"--threads", "N", "CPU threads (default: all that the process may use)",
           [&](const Words& words) {
             common.threads = static_cast<int>(parse_integer(words[0], 1, cpu::kMaxThreads));
           }},
          {"--memory", "SIZE", "Limit on buffers, such as 64M or 2G",
           [&](const Words& words) { common.memory = parse_size(words[0]); }},
          {"--raw", "TYPE", "Read files as raw binary of this type, such as int16 or float32",
           [&](const Words& words) { common.raw = parse_dtype(words[0]); }},
          {"--json", "", "Print JSON", [&](const Words&) { common.json = true; }},
          {"--csv", "", "Print CSV", [&](const Words&) { common.csv = true; }},
          {"--time", "", "Report seconds, GB/s and the device on standard error",
           [&](const Words&) { common.time = true; }}};
}

void add_options(CLI::App& app, const std::vector<Option>& options) {
  for (const Option& option : options) {
    const auto store = [option](const Words& words) {
      try {
        option.store(words);
      } catch (const ArgumentError& error) {
        throw CLI::ValidationError(option.name, error.what());
      }
    };
    if (!option.name.starts_with("--")) {
      app.add_option_function<Words>(option.name, store, option.help)->type_name("")->required();
    } else if (option.values.empty()) {
      app.add_flag_callback(option.name, [store] { store({}); }, option.help);
    } else {
      const auto count = static_cast<int>(std::ranges::count(option.values, ' ')) + 1;
      app.add_option(
             option.name, [store](const Words& words) { return store(words), true; }, option.help)
          ->type_size(count)
          ->type_name(option.values)
          ->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll
                                               : CLI::MultiOptionPolicy::Throw);
    }
  }
}

void run(int argc, char** argv, const detail::Ranks& ranks) {
  CLI::App app("Exact reductions and all-pairs work, with the same bits on the CPU and the GPU.", "onefold");
  app.set_version_flag("--version", "onefold " ONEFOLD_VERSION);
  app.require_subcommand(0, 1);
  CommonArguments common;
  common.ranks = &ranks;
  add_options(app, common_options(common));
  const std::vector<Command> commands = {stats_command(), merge_command(), hist_command(), pairs_command(),
                                         devices_command()};
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.help);
    add_options(parser, command.options);
    if (command.reads_tables) add_options(parser, table_options(common));
    add_options(parser, common_options(common));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  const auto chosen =
      std::ranges::find_if(commands, [&](const Command& each) { return app.got_subcommand(each.name); });
  if (chosen == commands.end()) throw UsageError("a command is required");
  if (common.json && common.csv) throw UsageError("--json and --csv do not go together");
  if (common.threads == 0 && ranks.cpu_sharers > 1 && std::getenv("ONEFOLD_THREADS") == nullptr)
    common.threads = std::max(cpu::thread_count(0) / ranks.cpu_sharers, 1);
  chosen->run(common);
  if (std::fflush(stdout) != 0) throw FileError(join("cannot write the result: ", std::strerror(errno)));
}

std::string_view advice_for(FileError::Kind kind) {
  using enum FileError::Kind;
  switch (kind) {
    case exists: return "; --force replaces it";
    case unfinished: return "; --resume finishes it, --force starts again";
    case not_resumable: return "; --force without --resume starts again";
    case write_failed: return "; when that is mended, --resume finishes it";
    case not_npy: return "; for raw binary, give --raw TYPE";
    case not_raw: return "; leave out --raw";
    case opaque_type: return "; use tofile() and --raw bfloat16";
    case other: break;
  }
  return "";
}

mpi::Ending attempt(int argc, char** argv, const detail::Ranks& ranks) {
  try {
    if (ranks.rank > 0) fall_silent();
    run(argc, argv, ranks);
    return {};
  } catch (const UsageError& error) {
    return {2, join(error.what(), " (see onefold --help)")};
  } catch (const FileError& error) {
    return {1, join(error.what(), advice_for(error.kind()))};
  } catch (const std::bad_alloc&) {
    return {1, "out of memory; a smaller --memory may help"};
  } catch (const std::exception& error) {
    return {1, error.what()};
  }
}

}  // namespace
}  // namespace onefold::cli

int main(int argc, char** argv) {
  using namespace onefold;
  std::signal(SIGXFSZ, SIG_IGN);  // past `ulimit -f`, a write then fails with a cause
  const auto work = [&](const detail::Ranks& ranks) { return cli::attempt(argc, argv, ranks); };
  if (mpi::is_launched()) return mpi::run_on_ranks(work, cli::print_failure);
  const mpi::Ending ending = work(detail::Ranks::alone());
  if (ending.status != 0) cli::print_failure(ending.message);
  return ending.status;
}
