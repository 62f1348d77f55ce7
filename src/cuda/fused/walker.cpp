#include "cuda/walker.hpp"

#include "cuda/fused/kernels.hpp"
#include "cuda/runtime.hpp"
#include "cuda/stream_memory.hpp"

namespace onefold::cuda {

using namespace detail;

namespace {

constexpr std::string_view kOperation = "pairs";

class GpuWalker final : public Walker {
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

  void arrange(const ChosenRows& selection, const Space& space, const Cloud& cloud) override {
    arrange_cloud(selection, space, cloud);
  }

  void run(const PairWalk& walk, const AnySink& sink, TaskRange tasks) override {
    const TaskQueue queue{tasks, static_cast<unsigned long long*>(taken_.get())};
    fill(queue.taken, 0, sizeof *queue.taken);
    std::visit([&](const auto& each) { launch_walk(walk, each, queue); }, sink);
    wait();
  }

  bool filter_nearest(const PairWalk& walk, const NearestSink& sink, double magnitude,
                      const Share& report) override {
    return cuda::filter_nearest(walk, sink, magnitude, report);
  }

  void finish_nearest(const Cloud& rows, const NearestSink& sink, const NearestOutput& out) override {
    launch_finish_nearest(rows, sink, out);
    wait();
  }

 private:
  static void wait() { check(cudaStreamSynchronize(nullptr), kOperation); }

  std::shared_ptr<void> taken_ = allocate_in_stream(sizeof(unsigned long long), nullptr);
};

}  // namespace

std::unique_ptr<Walker> walker() { return std::make_unique<GpuWalker>(); }

}  // namespace onefold::cuda
