// The terms of a caller's functor, whose kernel knows nothing of trees or boxes. The pairs are counted, and
// then a window of them at a time is listed, given to the functor and summed.
//
// A task has a number of turns, in each of which a lane lists one pair of its row, or none.
#include <algorithm>
#include <bit>
#include <numeric>

#include "cuda/pairs/term_table.cuh"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 8;
constexpr int64_t kWindowBytes = 160 << 20;
constexpr int64_t kMostTasksInStep = 1 << 17;

// So that a window has enough tasks to fill a GPU.
constexpr int64_t kTurnsInTask = 48;

struct Arguments {
  NearWalk walk;
  TaskQueue queue;
  int64_t first_task;  // of the step
  int64_t* starts;     // the first turn of each of its tasks; while counting, their numbers of turns
  int64_t first_turn;  // of the window
  ListedPairs listed;  // empty while counting
  int components;
  TermTable table;
};

__global__ void __launch_bounds__(kWarps* kWarp, 2) list_kernel(const __grid_constant__ Arguments arguments) {
  const ListedPairs& listed = arguments.listed;
  for (int64_t number; (number = next_number(arguments.queue)) >= 0;) {
    int64_t* const start = arguments.starts + (number - arguments.first_task);
    const bool counts = listed.count == 0;
    if (!counts && start[0] == start[1]) continue;
    const NearTask part = arguments.walk.task(number);
    const NearRows<> rows(arguments.walk, part);
    int64_t slot = (counts ? 0 : (start[0] - arguments.first_turn) * kWarp) + lane_id();
    rows.each_pair([&](const Displacements& d) {
      const auto slot_of = [&](int n) {
        const int64_t own = slot + (kWarp * __popc(d.counted & ((1U << n) - 1)));
        return d.counts(n) && own < listed.count ? own : -1;
      };
      if (!counts) {
        double squares[kPairsInTurn] = {};
        d.each([&](int n, int k, double coordinate) {
          squares[n] = fma(coordinate, coordinate, squares[n]);
          if (k < d.size() && slot_of(n) >= 0)
            listed.displacements[(k * listed.count) + slot_of(n)] = coordinate;
        });
        each_in_turn([&](int n) {
          if (slot_of(n) < 0) return;
          listed.rows[slot_of(n)] = rows.row().index;
          listed.columns[slot_of(n)] = d.indices[n];
          listed.squares[slot_of(n)] = squares[n];
        });
      }
      slot += kWarp * __popc(d.counted);
    });
    if (!counts) continue;
    slot = warp_greatest(slot);
    if (lane_id() == 0) *start = slot / kWarp;
  }
}

// A warp for each task and component.
__global__ void sum_kernel(const __grid_constant__ Arguments arguments) {
  const int64_t number = arguments.queue.range.first + (warp_in_grid() / arguments.components);
  const auto component = static_cast<int>(warp_in_grid() % arguments.components);
  if (number >= arguments.queue.range.end) return;
  const int64_t* const start = arguments.starts + (number - arguments.first_task);
  const int64_t first = greater<int64_t>(start[0] - arguments.first_turn, 0) * kWarp;
  const int64_t end = lesser((start[1] - arguments.first_turn) * kWarp, arguments.listed.count);
  const int64_t position =
      LaneRow(arguments.walk.near.tasks.rows, arguments.walk.task(number).task, 0).position;
  const double* const terms = arguments.listed.terms + (component * arguments.listed.count);
  Estimate sum;
#pragma unroll 4
  for (int64_t slot = first + lane_id(); slot < end; slot += kWarp) {
    const double term = __ldg(terms + slot);
    arguments.table.is_exact() ? arguments.table.deposit(component, position, term) : sum.add(term);
  }
  if (!arguments.table.is_exact()) arguments.table.merge(component, position, sum);
}

class Listing {
 public:
  Listing(const NearPairs& near, const PairTerms& terms, const TermTable& table, Stream stream)
      : functor_(*terms.functor),
        stream_(stream),
        starts_(kMostTasksInStep + 1, stream),
        counter_(stream),
        arguments_{NearWalk(near, table.rows), {}, 0, starts_.data(), 0, {}, terms.components, table} {}

  void run(const Share& report) {
    NearWalk& walk = arguments_.walk;
    const std::vector<int64_t> sample = count_turns({0, lesser<int64_t>(walk.count(), 512)});
    const int64_t busy =
        greater<int64_t>(std::ranges::count_if(sample, [](int64_t turns) { return turns > 0; }), 1);
    const int64_t turns = std::reduce(sample.begin(), sample.end()) / busy;
    walk.leaf_slices = static_cast<int>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(turns / kTurnsInTask, 1, 1 << lesser(walk.near.tasks.part_level, 10))));
    in_steps(walk.count(), {1 << 14, 1 << 10, kMostTasksInStep}, report,
             [&](TaskRange range) { add_step(range); });
  }

 private:
  void list(TaskRange range) {
    arguments_.queue = counter_.start(range);
    launch_for_queue(list_kernel, {kWarps}, arguments_, stream_);
  }

  // With a 0 after the last.
  std::vector<int64_t> count_turns(TaskRange range) {
    std::vector<int64_t> turns(range.end - range.first + 1);
    arguments_.first_task = range.first;
    arguments_.listed = {};
    list(range);
    copy_to_host(turns.data(), starts_.data(), (turns.size() - 1) * sizeof(int64_t), stream_);
    return turns;
  }

  void add_step(TaskRange range) {
    std::vector<int64_t> starts = count_turns(range);
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
    copy_to_device(starts_.data(), starts.data(), starts.size() * sizeof(int64_t), stream_);
    const int dimensions = arguments_.walk.near.tasks.rows.points.dimensions;
    const int64_t turn_bytes = kWarp * sizeof(double) * (2 + dimensions + arguments_.components);
    const int64_t most = lesser(greater<int64_t>(kWindowBytes / turn_bytes, 1), starts.back());
    const auto memory = allocate_in_stream(most * turn_bytes, stream_);
    for (int64_t first = 0; first < starts.back(); first += most) {
      const int64_t end = lesser(first + most, starts.back());
      const int64_t count = (end - first) * kWarp;
      auto* const rows = static_cast<uint32_t*>(memory.get());
      double* const squares = static_cast<double*>(memory.get()) + count;
      arguments_.first_turn = first;
      arguments_.listed = {dimensions,
                           count,
                           rows,
                           rows + count,
                           squares + count,
                           squares,
                           squares + ((1 + dimensions) * count)};
      static_assert(ListedPairs::kNoPair == UINT32_MAX);
      check(cudaMemsetAsync(arguments_.listed.columns, 0xff, count * sizeof(uint32_t), stream_), "pairs");
      const TaskRange tasks{range.first + (std::ranges::upper_bound(starts, first) - starts.begin()) - 1,
                            range.first + (std::ranges::lower_bound(starts, end) - starts.begin())};
      list(tasks);
      functor_.fill_on_device(arguments_.listed, stream_);
      launch_for_each(sum_kernel, (tasks.end - tasks.first) * arguments_.components * kWarp, arguments_,
                      stream_);
    }
    check(cudaStreamSynchronize(stream_), "pairs");
  }

  const SeparationFunctor& functor_;
  Stream stream_;
  Scratch<int64_t> starts_;
  TaskCounter counter_;
  Arguments arguments_;
};

}  // namespace

void add_functor_terms(const NearPairs& near, const PairTerms& terms, const TermTable& table,
                       const Share& report, Stream stream) {
  Listing(near, terms, table, stream).run(report);
}

}  // namespace onefold::cuda
