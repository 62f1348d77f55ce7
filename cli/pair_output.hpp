// What the forms of `onefold pairs` share: where a result goes, and how it is printed.
#pragma once

#include "pair_job.hpp"
#include "print.hpp"

namespace onefold::cli {

struct OutputArguments {
  std::optional<std::string> out;
  SaveOptions save;
};

// A form of the command, chosen by options of its own.
struct PairForm {
  std::vector<Option> options;

  // The options that chose it; none if it is not wanted. Throws UsageError for ones that do not go together.
  std::function<Words()> chosen_by;

  // Whether it takes inputs of three axes, and whether it can write a file.
  std::function<bool()> takes_frames;
  std::function<bool()> saves;

  std::function<void(const CommonArguments&, const LoadedJob&, const OutputArguments&)> run;

  // The words of each option that gives a value for each point.
  std::function<std::vector<Words>()> per_point = [] { return std::vector<Words>{}; };

  // Whether its result has a value for each row, which may be an integer.
  std::function<bool()> is_per_row = [] { return false; };

  // Whether it writes its file itself, in place of the library.
  std::function<bool()> saves_itself = [] { return false; };
};

// --weights serves a histogram or a kernel.
struct WeightArguments {
  Words weights;
  std::optional<std::string> kernel;
};

PairForm histogram_form(const std::shared_ptr<WeightArguments>& weighing);
PairForm search_form();
PairForm sum_form(const std::shared_ptr<WeightArguments>& weighing);

// A job knows only a table's complete rows, while its results go by all of them.
// `values` has `length` for each of the job's points, and the result as many for each wanted row.
template <class T>
std::vector<T> spread_over_rows(const LoadedJob& loaded, std::vector<T> values, std::int64_t length,
                                T filler) {
  if (!loaded.has_gaps()) return values;
  std::vector<T> spread((loaded.rows.j - loaded.rows.i) * length, filler);
  for (std::int64_t k = 0; k < std::ssize(values); ++k) {
    const std::int64_t row = loaded.row_i(loaded.plan().row_first + (k / length)) - loaded.rows.i;
    spread[(row * length) + (k % length)] = values[k];
  }
  return spread;
}

// A float32 gets the fewest digits that read back as that float32.
Value result_value(DType type, const void* element);

// `value(k)` for all the elements in C order, as JSON lists within lists.
std::string json_array(std::span<const std::int64_t> shape, const std::function<Value(std::int64_t)>& value);

// Lines of numbers have spaces between them, or commas and a header.
inline char separator(const CommonArguments& common) { return common.csv ? ',' : ' '; }
void print_header(const CommonArguments& common, std::string_view names);

// The fields' values are JSON already.
void print_json_object(const std::vector<std::pair<std::string_view, std::string>>& fields);

}  // namespace onefold::cli
