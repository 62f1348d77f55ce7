// onefold pairs --sum, --mean and --kernel
#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "files/save_pairs.hpp"
#include "onefold/core/pair_calls.hpp"
#include "onefold/int128.hpp"
#include "onefold/pair_sums.hpp"
#include "pair_output.hpp"
#include "values.hpp"

namespace onefold::cli {
namespace {

constexpr auto kNanBits = std::bit_cast<std::uint64_t>(std::numeric_limits<double>::quiet_NaN());

struct SumArguments {
  bool sum = false;
  bool mean = false;
  bool per_row = false;
  std::shared_ptr<WeightArguments> weighing;
  std::optional<double> width;
  std::optional<double> cutoff;
  bool gradient = false;

  bool has_rows() const { return per_row || gradient; }
};

Words chosen_by(const SumArguments& given) {
  Words names;
  if (given.weighing->kernel) {
    names.emplace_back("--kernel");
  } else if (given.width || given.cutoff || given.gradient) {
    throw UsageError("--width, --cutoff and --gradient need --kernel");
  } else if (given.sum) {
    names.emplace_back("--sum");
  }
  if (given.mean) names.emplace_back("--mean");
  if (given.per_row && names.empty()) throw UsageError("--per-row needs --sum or --mean, or --kernel");
  return names;
}

void print_total(const CommonArguments& common, double total) {
  print_header(common, "sum");
  if (common.json) return print_json_object({{"sum", real_value(total).json}});
  fmt::print("{}\n", real_value(total).text);
}

// A row has its sum with --per-row, and then its gradient with --gradient.
void run_kernel(const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output,
                const SumArguments& given) {
  const PerPointFiles weights(common, given.weighing->weights, "--weights", loaded.inputs);
  const KernelOptions options{given.width.value_or(1), weights, given.cutoff, given.gradient};
  const std::int64_t rows = detail::pairs_row_count(*loaded.planned);
  const std::int64_t dimensions = given.gradient ? loaded.plan().a.dimensions : 0;
  std::vector<double> sums(given.per_row ? rows : 1);
  std::vector<double> gradient(given.gradient ? detail::gradient_size(*loaded.planned) : 0);
  detail::kernel_sums(*loaded.planned, *given.weighing->kernel, options,
                      {DType::float64, given.per_row, sums.data(), gradient.data()}, loaded.context);
  if (!given.has_rows()) return print_total(common, sums[0]);
  if (common.json && !output.out) {
    const auto array = [&](const std::vector<double>& values, Shape shape) {
      const auto spread = spread_over_rows(loaded, values, shape.empty() ? 1 : shape[0], double{NAN});
      shape.insert(shape.begin(), loaded.rows.j - loaded.rows.i);
      return json_array(shape, [&](std::int64_t k) { return real_value(spread[k]); });
    };
    std::vector<std::pair<std::string_view, std::string>> fields = {
        {given.per_row ? "sums" : "sum", given.per_row ? array(sums, {}) : real_value(sums[0]).json}};
    if (given.gradient) fields.emplace_back("gradient", array(gradient, {dimensions}));
    return print_json_object(fields);
  }
  if (!given.per_row) print_message(fmt::format("the sum is {}", real_value(sums[0]).text));
  const std::int64_t columns = dimensions + (given.per_row ? 1 : 0);
  std::vector<std::uint64_t> table;
  for (std::int64_t row = 0; row < rows; ++row) {
    if (given.per_row) table.push_back(std::bit_cast<std::uint64_t>(sums[row]));
    for (std::int64_t k = 0; k < dimensions; ++k)
      table.push_back(std::bit_cast<std::uint64_t>(gradient[(row * dimensions) + k]));
  }
  if (output.out) {
    table = spread_over_rows(loaded, std::move(table), columns, kNanBits);
    Shape shape = {std::ssize(table) / columns};
    if (given.gradient) shape.push_back(columns);
    return io::save_float64s(table, shape, *output.out, output.save, loaded.context);
  }
  std::string header = given.per_row ? "i,sum" : "i";
  for (std::int64_t k = 0; k < dimensions; ++k) header += fmt::format(",gradient_{}", k);
  print_header(common, header);
  for (std::int64_t row = 0; row < rows; ++row) {
    fmt::print("{}", loaded.row_i(loaded.plan().row_first + row));
    for (std::int64_t k = 0; k < columns; ++k)
      fmt::print("{}{}", separator(common), element_value(DType::float64, &table[(row * columns) + k]).text);
    fmt::print("\n");
  }
}

void run(const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output,
         const SumArguments& given) {
  if (given.weighing->kernel) return run_kernel(common, loaded, output, given);
  const detail::PairJob& job = loaded.job();
  detail::Query query;
  query.want(given.sum ? detail::kSum : detail::kMean);
  query.integer_sum = query.wide_sum = given.sum && !is_float(job.result);
  if (!given.per_row) {
    Int128 result = 0;
    detail::pairs_statistic(*loaded.planned, query, &result, loaded.context);
    const Value value = query.integer_sum ? integer_value(result) : element_value(DType::float64, &result);
    print_header(common, given.sum ? "sum" : "mean");
    if (!common.json) return fmt::print("{}\n", value.text);
    return print_json_object(
        {{"count", integer_value(loaded.planned->size()).json}, {given.sum ? "sum" : "mean", value.json}});
  }
  const DType whole =
      is_signed_integer(job.result) || job.result == DType::boolean ? DType::int64 : DType::uint64;
  const DType type = query.integer_sum ? whole : DType::float64;
  if (output.out && !loaded.has_gaps())
    return io::save_row_statistics(*loaded.planned, query, type, *output.out, output.save, loaded.context);
  std::vector<std::uint64_t> results(detail::pairs_row_count(*loaded.planned));
  detail::row_statistics(*loaded.planned, query, {results.data(), std::ssize(results), type}, loaded.context);
  if (output.out || common.json) results = spread_over_rows(loaded, std::move(results), 1, kNanBits);
  if (output.out)
    return io::save_float64s(results, {std::ssize(results)}, *output.out, output.save, loaded.context);
  const auto value = [&](std::int64_t row) { return element_value(type, &results[row]); };
  if (common.json)
    return print_json_object({{given.sum ? "sums" : "means", json_array(Shape{std::ssize(results)}, value)}});
  print_header(common, given.sum ? "i,sum" : "i,mean");
  for (std::int64_t k = 0; k < std::ssize(results); ++k)
    fmt::print("{}{}{}\n", loaded.row_i(loaded.plan().row_first + k), separator(common), value(k).text);
}

}  // namespace

PairForm sum_form(const std::shared_ptr<WeightArguments>& weighing) {
  const auto given = std::make_shared<SumArguments>();
  given->weighing = weighing;
  const auto has_kernel = [=] { return weighing->kernel.has_value(); };
  return {{{"--sum", "", "The exact sum over the pairs", [=](const Words&) { given->sum = true; }},
           {"--mean", "", "Their exact mean", [=](const Words&) { given->mean = true; }},
           {"--kernel", "NAME",
            "The exact sum of a function of the distance: gaussian, exponential, coulomb, lennard_jones, "
            "sinc or distance",
            [=](const Words& words) { weighing->kernel = words[0]; }},
           {"--width", "W", "The kernel's unit of distance (default: 1)",
            [=](const Words& words) { given->width = parse_real(words[0]); }},
           {"--cutoff", "R", "With --kernel, only the pairs within R",
            [=](const Words& words) { given->cutoff = parse_real(words[0]); }},
           {"--gradient", "", "With --kernel, also the gradient for each row",
            [=](const Words&) { given->gradient = true; }},
           {"--per-row", "", "With --sum, --mean or --kernel, one for each row",
            [=](const Words&) { given->per_row = true; }}},
          [=] { return chosen_by(*given); },
          has_kernel,
          [=] { return given->has_rows(); },
          [=](const CommonArguments& common, const LoadedJob& loaded, const OutputArguments& output) {
            run(common, loaded, output, *given);
          },
          [=] { return std::vector<Words>{weighing->weights}; },
          [=] { return given->has_rows(); },
          has_kernel};
}

}  // namespace onefold::cli
