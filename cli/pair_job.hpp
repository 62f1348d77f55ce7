// From the options that say which pairs, and what of each, to a job.
#pragma once

#include "commands.hpp"
#include "pair_input.hpp"
#include "pairs/frame_plan.hpp"

namespace onefold::cli {

struct PairArguments {
  Words files;
  std::optional<MetricKind> metric;
  std::optional<Op> op;
  std::optional<double> p;
  std::vector<double> box;
  std::optional<std::string> boxes;
  std::optional<Images> images;
  Words exclude;
  bool per_frame = false;
  bool upper = false;
  std::optional<DType> dtype;
  std::optional<Pair> rows;
  std::optional<std::int64_t> dimensions;
};

// They store into `given`.
std::vector<Option> pair_options(const std::shared_ptr<PairArguments>& given);

// A checked job, with its device chosen and its progress meter set, and the inputs that it points to.
struct LoadedJob {
  std::vector<PairInput> inputs;
  PerPointFiles molecules;
  std::optional<detail::PlannedPairs> planned;
  detail::Context context;
  Pair rows;  // those of the first input that are wanted, with its gaps

  const detail::PairJob& job() const { return planned->job(); }
  const detail::PairPlan& plan() const { return planned->framed().plan; }  // of one frame

  // From the points' numbers to their rows in the inputs.
  std::int64_t row_i(std::int64_t point) const { return inputs.front().rows().row_of(point); }
  std::int64_t row_j(std::int64_t point) const { return inputs.back().rows().row_of(point); }

  bool has_gaps() const { return inputs.front().rows().gaps + inputs.back().rows().gaps > 0; }
};

// What a result has a place for, so that an incomplete row of a table needs a NaN.
enum class Places : std::uint8_t { none, rows, pairs };

// Each of `per_point` has a word for each input: a file, or a column of that input.
LoadedJob load_job(const CommonArguments& common, const PairArguments& arguments, bool takes_frames,
                   Places places, std::vector<Words> per_point);

}  // namespace onefold::cli
