// onefold pairs
#include <fmt/format.h>

#include <csignal>
#include <filesystem>

#include "base/text.hpp"
#include "io/resumable_file.hpp"
#include "pair_job.hpp"
#include "print.hpp"
#include "progress.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

constexpr std::int64_t kMostPrinted = 100'000;

struct OutputArguments {
  std::optional<std::string> out;
  SaveOptions save;
};

void refuse_output_over_input(const std::string& out, const Words& inputs) {
  const std::string target = io::resolve_output(out);
  for (const std::string_view suffix : {std::string_view(), io::kPartialSuffix, io::kRecordSuffix}) {
    for (const std::string& input : inputs) {
      std::error_code absent;
      if (std::filesystem::equivalent(detail::join(target, suffix), input, absent)) {
        throw FileError(fmt::format("{}: writing it would overwrite the input {}", out, input));
      }
    }
  }
}

std::string size_of_result(const detail::PairPlan& plan) {
  return fmt::format("{} pair{}, {} of {}", plan.size(), plan.size() == 1 ? "" : "s",
                     detail::size_text(plan.bytes()), name_of(plan.result));
}

void print_json_result(const detail::PairPlan& plan, std::string_view name, std::string_view json) {
  fmt::print("{{\"dtype\": \"{}\", \"shape\": [{}], \"{}\": {}}}\n", name_of(plan.result),
             fmt::join(plan.shape(), ", "), name, json);
}

void save(const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output) {
  print_message(
      fmt::format("{}, to {} on {}", size_of_result(loaded.plan), *output.out, loaded.job.device->name()));
  // The file survives any end, so a signal needs no cleaning up.
  on_interrupt_say("onefold: interrupted; the same command with --resume finishes it\n");
  std::signal(SIGXFSZ, SIG_IGN);  // past `ulimit -f`, a write then fails with a cause
  detail::save_pairs(loaded.job, *output.out, output.save);
  if (common.json) print_json_result(loaded.plan, "file", text_value(*output.out).json);
}

// A float32 gets the fewest digits that read back as that float32.
Value result_value(DType type, const void* element) {
  if (type != DType::float32) return element_value(type, element);
  return real_value(parse_real(fmt::format("{}", *static_cast<const float*>(element))));
}

void print(const CommonArguments& common, const LoadedJob& loaded) {
  const detail::PairPlan& plan = loaded.plan;
  if (plan.size() > kMostPrinted) {
    throw UsageError(fmt::format("the result is {}, and at most {} are printed; give --out FILE.npy",
                                 size_of_result(plan), kMostPrinted));
  }
  Words printed;
  detail::pairs_in_chunks(loaded.job, [&](std::int64_t first, const void* values, std::int64_t count) {
    for (std::int64_t k = 0; k < count; ++k) {
      const Value value =
          result_value(plan.result, static_cast<const char*>(values) + (k * size_of(plan.result)));
      const auto [i, j] = plan.order.pair_at(first + k);
      printed.push_back(common.json ? value.json : fmt::format("{} {} {}\n", i, j, value.text));
    }
  });
  if (common.json) return print_json_result(plan, "values", fmt::format("[{}]", fmt::join(printed, ", ")));
  fmt::print("{}", fmt::join(printed, ""));
}

void run_pairs(const CommonArguments& common, const PairArguments& arguments, const OutputArguments& output) {
  const Stopwatch stopwatch;
  if (!output.out && (output.save.resume || output.save.force))
    throw UsageError("--resume and --force need --out");
  if (output.out) refuse_output_over_input(*output.out, arguments.files);
  const LoadedJob loaded = load_job(common, arguments);
  if (output.out) {
    save(common, loaded, output);
  } else {
    print(common, loaded);
  }
  if (common.time) stopwatch.report(static_cast<std::int64_t>(loaded.plan.bytes()), *loaded.job.device);
}

}  // namespace

Command pairs_command() {
  const auto given = std::make_shared<PairArguments>();
  const auto output = std::make_shared<OutputArguments>();
  std::vector<Option> options = pair_options(given);
  options.insert(options.end(), {{"--out", "FILE", "Write a .npy file; without it, a small result is printed",
                                  [=](const Words& words) { output->out = words[0]; }},
                                 {"--resume", "", "Finish the file that an earlier run left unfinished",
                                  [=](const Words&) { output->save.resume = true; }},
                                 {"--force", "", "Replace an existing file",
                                  [=](const Words&) { output->save.force = true; }}});
  return {"pairs", "A distance or an operation for every pair", options,
          [=](const CommonArguments& common) { run_pairs(common, *given, *output); }};
}

}  // namespace onefold::cli
