// What the typed all-pairs API asks of the compiled core.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>

#include "onefold/detail/pair_block.hpp"
#include "onefold/metric.hpp"
#include "onefold/view.hpp"

namespace onefold {

/// Counts pairs. It is called on the caller's thread, several times a second; throw from it to stop.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

struct SaveOptions {
  bool force = false;   ///< replace an existing file, or discard an unfinished one
  bool resume = false;  ///< finish an unfinished file, if there is one
};

namespace detail {

// A caller's functor, compiled in the caller's own file.
struct PairFunctor {
  std::function<void(const Rows& a, const Rows& b, const PairBlock& block, void* out)> on_host;
  std::function<void(const Rows& a, const Rows& b, const PairBlock& block, void* out, Stream stream)>
      on_device;
  bool takes_points = false;
};

struct PairJob {
  ArrayView a;
  std::optional<ArrayView> b;
  std::variant<Metric, Op, PairFunctor> function;
  DType result = DType::float64;
  bool upper = false;
  std::optional<Pair> rows = std::nullopt;  // [i, j)
  std::optional<Device> device = std::nullopt;
  int threads = 0;
  int64_t memory = int64_t{96} << 20;
  Progress progress = nullptr;
  std::optional<std::vector<Box>> boxes = std::nullopt;  // one for each frame, in place of the metric's
  std::optional<Images> images = std::nullopt;
};

// `first` counts from the start of the whole order, whichever rows were chosen.
using ChunkSink = std::function<void(int64_t first, const void* values, int64_t count)>;

DType default_result(const std::variant<Metric, Op, PairFunctor>& function, DType input);

// Each checks the job first.
Shape pairs_shape(const PairJob& job);
int64_t pairs_size(const PairJob& job);
void check_pairs_fit_host(const PairJob& job);
void pairs_into(const PairJob& job, const Elements& out);
void pairs_into(const PairJob& job, const Elements& out, Stream stream);
void pairs_in_chunks(const PairJob& job, const ChunkSink& sink);
void save_pairs(const PairJob& job, const std::string& path, SaveOptions options);

}  // namespace detail
}  // namespace onefold
