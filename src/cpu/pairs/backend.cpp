#include "cpu/pairs/backend.hpp"

#include <cstring>
#include <vector>

#include "base/host_memory.hpp"
#include "base/stop_pacer.hpp"
#include "base/threads.hpp"
#include "cpu/pairs/batches.hpp"
#include "cpu/pairs/bins.hpp"
#include "cpu/pairs/wide_tree.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

// Gigabytes of new memory take seconds to write.
template <class Write>
void in_pieces(int64_t bytes, Write write) {
  constexpr int64_t kPiece = 16 << 20;
  for (int64_t at = 0; at < bytes; at += kPiece) {
    if (at > 0) poll_stop();
    write(at, lesser(kPiece, bytes - at));
  }
}

class CpuPairBackend final : public PairBackend {
 public:
  explicit CpuPairBackend(int threads) : threads_(thread_count(threads)) {}

  Traits traits() const override {
    return {.least_tasks = 8 * int64_t{threads_},
            .task_cost = 1 << 23,
            .step_cost = int64_t{threads_} << 27,
            .filter_leaves = 1,
            .filter_cells = TileFilter::kMostCells,
            .log_heap_width = 0,
            .log_fan = kLogFan};
  }

  std::shared_ptr<void> allocate(double bytes, std::string_view what) override {
    return allocate_on_host(bytes, what);
  }
  void fill(void* memory, int byte, int64_t bytes) override {
    in_pieces(bytes,
              [&](int64_t at, int64_t size) { std::memset(static_cast<char*>(memory) + at, byte, size); });
  }
  void copy(void* to, const void* from, int64_t bytes) override {
    in_pieces(bytes, [&](int64_t at, int64_t size) {
      std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, size);
    });
  }

  Survey survey(const SurveyJob& job) override {
    const int64_t batch = divide_up(1 << 15, job.frames.rows.dimensions);
    std::vector<Survey> parts(divide_up(job.rows(), batch));
    parallel_for(std::ssize(parts), threads_, [&](int /*worker*/, int64_t task) {
      Survey part = Survey::none();
      for (int64_t row = task * batch; row < lesser((task + 1) * batch, job.rows()); ++row)
        part.merge(job.of(row));
      parts[task] = part;
    });
    Survey whole = Survey::none();
    for (const Survey& part : parts) whole.merge(part);
    return whole;
  }

  void arrange(const ChosenRows& selection, const Space& space, const PointTree& tree) override {
    arrange_tree(selection, space, tree, threads_);
  }

  void tree_order(const ChosenRows& selection, Preparation preparation, uint32_t* order) override {
    cpu::tree_order(selection, preparation, order, threads_);
  }

  void widen(const PointTree& points, const WideTree& tree) override {
    for (int level = 0; level <= tree.top; ++level)
      in_batches(tree.children_at(level), kLeaf, threads_, [&](int64_t k) { tree.build(points, level, k); });
  }

  void walk(const Walks& walks, const HitSink& sink, const Share& report) override {
    walk_rows(walks, sink, threads_, report);
  }

  void walk(const Walks& walks, int k, const NearestOutput& out, const Share& report) override {
    const PointTree& rows = walks.tasks.rows;
    const double bytes = static_cast<double>(rows.positions()) * k * sizeof(Candidate);
    const auto heaps = allocate(bytes, "pairs: the search for the nearest");
    fill(heaps.get(), 0xff, static_cast<int64_t>(bytes));
    const NearestSink sink{{static_cast<Candidate*>(heaps.get()), k, 0, rows.positions(), 1}};
    walk_rows(walks, sink, threads_, report);
    finish_nearest(rows, sink, out);
  }

  void run(const PairTasks& tasks, const AnySink& sink, TaskRange range) override {
    if (const auto* filter = std::get_if<BinFilter>(&sink))
      return run_filter(tasks, *filter, range, threads_);
    if (const auto* histogram = std::get_if<HistogramSink>(&sink))
      return run_histogram(tasks, *histogram, range);
    each_task(range, threads_, kShortTasksTogether, [&](int /*worker*/, int64_t task) {
      if (const auto* hits = std::get_if<HitSink>(&sink)) return run_task(tasks, task, *hits);
      run_task(tasks, task, std::get<NearestSink>(sink));
    });
  }

  void finish_nearest(const PointTree& rows, const NearestSink& sink, const NearestOutput& out) override {
    in_batches(rows.count, sink.k, threads_,
               [&](int64_t position) { sink.finish(position, rows.indices[position], out, StopPacer()); });
  }

 private:
  template <class Sink>
  static void run_task(const PairTasks& tasks, int64_t number, const Sink& sink) {
    dispatch([&]<Isa kIsa>() { cpu::run_task<kIsa>(tasks, tasks.task(number), sink); });
  }

  void run_histogram(const PairTasks& tasks, const HistogramSink& sink, TaskRange range) const {
    WorkerSinks sinks(sink, threads_);
    each_task(range, threads_, kShortTasksTogether,
              [&](int worker, int64_t task) { run_task(tasks, task, sinks.of(worker)); });
    sinks.merge();
  }

  int threads_;
};

}  // namespace

std::unique_ptr<PairBackend> pair_backend(int threads) { return std::make_unique<CpuPairBackend>(threads); }

}  // namespace onefold::cpu
