#include "cuda/pair_backend.hpp"

#include "cuda/pairs/task_kernels.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/stream_memory.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

constexpr std::string_view kOperation = "pairs";

class GpuPairBackend final : public PairBackend {
 public:
  Traits traits() const override {
    return {.least_tasks = 1 << 14,
            .task_cost = 1 << 22,
            .step_cost = int64_t{1} << 37,
            .filter_leaves = kRowsInLane,
            .filter_cells = most_filter_cells(),
            .log_heap_width = kLogLeaf};
  }

  std::shared_ptr<void> allocate(double bytes, std::string_view /*what*/) override {
    return allocate_in_stream(static_cast<size_t>(lesser(bytes, 0x1p62)), nullptr);
  }

  void fill(void* memory, int byte, int64_t bytes) override {
    check(cudaMemsetAsync(memory, byte, bytes, nullptr), kOperation);
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, nullptr), kOperation);
    wait();
  }

  Survey survey(const SurveyJob& job) override { return survey_points(job); }

  void arrange(const ChosenRows& selection, const Space& space, const PointTree& tree) override {
    arrange_tree(selection, space, tree);
  }

  void run(const PairTasks& walk, const AnySink& sink, TaskRange tasks) override {
    const TaskQueue queue{tasks, static_cast<unsigned long long*>(taken_.get())};
    fill(queue.taken, 0, sizeof *queue.taken);
    std::visit([&](const auto& each) { launch_tasks(walk, each, queue); }, sink);
    wait();
  }

  bool filter_nearest(const PairTasks& walk, const NearestSink& sink, double magnitude,
                      const Share& report) override {
    return cuda::filter_nearest(walk, sink, magnitude, report);
  }

  void finish_nearest(const PointTree& rows, const NearestSink& sink, const NearestOutput& out) override {
    launch_finish_nearest(rows, sink, out);
    wait();
  }

 private:
  static void wait() { check(cudaStreamSynchronize(nullptr), kOperation); }

  std::shared_ptr<void> taken_ = allocate_in_stream(sizeof(unsigned long long), nullptr);
};

}  // namespace

std::unique_ptr<PairBackend> pair_backend() { return std::make_unique<GpuPairBackend>(); }

}  // namespace onefold::cuda
