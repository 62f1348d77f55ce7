// onefold pairs
#include <fmt/format.h>

#include <filesystem>

#include "base/text.hpp"
#include "files/resumable_file.hpp"
#include "pair_output.hpp"
#include "progress.hpp"

namespace onefold::cli {
namespace {

constexpr std::int64_t kMostPrinted = 100'000;

void refuse_output_over_input(const std::string& out, const Words& inputs) {
  const std::string target = io::resolve_output(out);
  for (const std::string_view suffix : {std::string_view(), io::kPartialSuffix, io::kRecordSuffix}) {
    for (const std::string& input : inputs) {
      std::error_code absent;
      if (std::filesystem::equivalent(detail::join(target, suffix), input == "-" ? "/dev/stdin" : input,
                                      absent)) {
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
  print_message(fmt::format("{}, to {} on {}", size_of_result(loaded.plan()), *output.out,
                            loaded.context.device->name()));
  detail::save_pairs(*loaded.planned, *output.out, output.save, loaded.context);
  if (common.json) print_json_result(loaded.plan(), "file", text_value(*output.out).json);
}

void print(const CommonArguments& common, const LoadedJob& loaded) {
  const detail::PairPlan& plan = loaded.plan();
  if (plan.size() > kMostPrinted) {
    throw UsageError(fmt::format("the result is {}, and at most {} are printed; give --out FILE.npy",
                                 size_of_result(plan), kMostPrinted));
  }
  Words printed;
  const auto add = [&](std::int64_t first, const void* values, std::int64_t count) {
    for (std::int64_t k = 0; k < count; ++k) {
      const Value value =
          result_value(plan.result, static_cast<const char*>(values) + (k * size_of(plan.result)));
      const auto [i, j] = plan.order.pair_at(first + k);
      printed.push_back(common.json ? value.json
                                    : fmt::format("{1}{0}{2}{0}{3}\n", separator(common), loaded.row_i(i),
                                                  loaded.row_j(j), value.text));
    }
  };
  detail::pairs_in_chunks(*loaded.planned, add, loaded.context);
  if (common.json) return print_json_result(plan, "values", fmt::format("[{}]", fmt::join(printed, ", ")));
  print_header(common, plan.op ? "i,j,value" : "i,j,distance");
  fmt::print("{}", fmt::join(printed, ""));
}

// Null for the pairs themselves.
const PairForm* chosen_form(const std::vector<PairForm>& forms, const OutputArguments& output) {
  const PairForm* chosen = nullptr;
  Words names;
  for (const PairForm& form : forms) {
    for (const std::string& name : form.chosen_by()) {
      names.push_back(name);
      chosen = &form;
    }
  }
  if (names.size() > 1) throw UsageError(fmt::format("{} and {} do not go together", names[0], names[1]));
  if (chosen != nullptr && output.out && !chosen->saves()) {
    throw UsageError(fmt::format("{} prints its result, and takes no --out", names[0]));
  }
  return chosen;
}

void run_pairs(const CommonArguments& common, const PairArguments& arguments, const OutputArguments& output,
               const PairForm* form) {
  const Stopwatch stopwatch;
  if (!output.out && (output.save.resume || output.save.force))
    throw UsageError("--resume and --force need --out");
  const std::vector<Words> per_point = form != nullptr ? form->per_point() : std::vector<Words>{};
  if (output.out) {
    for (const Words& inputs : per_point) refuse_output_over_input(*output.out, inputs);
    if (arguments.boxes) refuse_output_over_input(*output.out, {*arguments.boxes});
    refuse_output_over_input(*output.out, arguments.exclude);
    refuse_output_over_input(*output.out, arguments.files);
  }
  Places places = Places::none;
  if ((output.out || common.json) && (form == nullptr || form->is_per_row()))
    places = form == nullptr ? Places::pairs : Places::rows;
  LoadedJob loaded = load_job(common, arguments, form != nullptr && form->takes_frames(), places, per_point);
  // The library looks before it computes, and so must what saves in its place.
  if (output.out && (loaded.has_gaps() || (form != nullptr && form->saves_itself())) && !output.save.resume)
    io::refuse_existing(io::resolve_output(*output.out), output.save);
  // A file survives any end, so a signal needs no cleaning up.
  if (common.ranks->rank == 0)
    on_interrupt_say(output.out ? "onefold: interrupted; the same command with --resume finishes it\n"
                                : "onefold: interrupted\n");
  if (form != nullptr) {
    form->run(common, loaded, output);
    if (output.out && common.json) print_json_object({{"file", text_value(*output.out).json}});
  } else if (output.out) {
    save(common, loaded, output);
  } else {
    print(common, loaded);
  }
  // The bytes are those that the pairs would take if they were stored.
  if (common.time)
    stopwatch.report(loaded.planned->size() * size_of(loaded.plan().result), *loaded.context.device);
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
  const auto weighing = std::make_shared<WeightArguments>();
  const std::vector<PairForm> forms = {histogram_form(weighing), search_form(), sum_form(weighing)};
  for (const PairForm& form : forms) options.insert(options.end(), form.options.begin(), form.options.end());
  return {
      "pairs", "All pairs: stored, counted in bins, searched or summed", options,
      [=](const CommonArguments& common) { run_pairs(common, *given, *output, chosen_form(forms, *output)); },
      true};
}

}  // namespace onefold::cli
