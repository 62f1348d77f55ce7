#include "cuda/pair_backend.hpp"

#include "cuda/pairs/task_kernels.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

constexpr std::string_view kOperation = "pairs";

class GpuPairBackend final : public PairBackend {
 public:
  explicit GpuPairBackend(Stream stream) : stream_(stream), counter_(stream) {}

  Traits traits() const override {
    return {.least_tasks = 1 << 14,
            .task_cost = 1 << 22,
            .step_cost = int64_t{1} << 37,
            .filter_leaves = kRowsInLane,
            .filter_cells = most_filter_cells(),
            .log_heap_width = kLogLeaf,
            .log_fan = kLogFan};
  }

  std::shared_ptr<void> allocate(double bytes, std::string_view /*what*/) override {
    return allocate_in_stream(static_cast<size_t>(lesser(bytes, 0x1p62)), stream_);
  }

  void fill(void* memory, int byte, int64_t bytes) override {
    check(cudaMemsetAsync(memory, byte, bytes, stream_), kOperation);
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), kOperation);
    wait();
  }

  Survey survey(const SurveyJob& job) override { return survey_points(job, stream_); }

  void arrange(const ChosenRows& selection, const Space& space, const PointTree& tree) override {
    arrange_tree(selection, space, tree, stream_);
  }

  void tree_order(const ChosenRows& selection, Preparation preparation, uint32_t* order) override {
    cuda::tree_order(selection, preparation, order, stream_);
  }

  void widen(const PointTree& points, const WideTree& tree) override { widen_tree(points, tree, stream_); }

  void walk(const Walks& walks, const HitSink& sink, const Share& report) override {
    walk_rows(walks, sink, report, stream_);
  }

  void walk(const Walks& walks, int k, const NearestOutput& out, const Share& report) override {
    walk_rows(walks, k, out, report, stream_);
  }

  void run(const PairTasks& tasks, const AnySink& sink, TaskRange range) override {
    std::visit([&](const auto& each) { launch_tasks(tasks, each, counter_.start(range), stream_); }, sink);
    wait();
  }

  void finish_nearest(const PointTree& rows, const NearestSink& sink, const NearestOutput& out) override {
    launch_finish_nearest(rows, sink, out, stream_);
    wait();
  }

  void wait() const override { check(cudaStreamSynchronize(stream_), kOperation); }

 private:
  Stream stream_;
  TaskCounter counter_;
};

}  // namespace

std::unique_ptr<PairBackend> pair_backend(Stream stream) { return std::make_unique<GpuPairBackend>(stream); }

}  // namespace onefold::cuda
