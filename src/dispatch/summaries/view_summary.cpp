#include "dispatch/summaries/view_summary.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "base/threads.hpp"
#include "cpu/reduce/lines.hpp"
#include "cpu/reduce/whole.hpp"
#include "cuda/backend.hpp"
#include "cuda/runtime/handover.hpp"
#include "dispatch/views.hpp"

namespace onefold::detail {
namespace {

// Pinning memory takes as long as several trips through it, so the buffers are small and few.
constexpr int64_t kPinnedBytes = 4 << 20;
constexpr int kMostFeeders = 8;

Totals merged(const std::vector<Totals>& parts) {
  Totals totals = Totals::none();
  for (const Totals& part : parts) totals.merge(part);
  return totals;
}

Totals totals_on_cpu(const Lines& lines, int threads) {
  std::vector<Totals> parts(cpu::workers_for(lines.line(0), threads), Totals::none());
  cpu::scan_line(lines, lines.line(0), threads,
                 [&](int worker, cpu::Gatherer& /*gatherer*/, const cpu::Run& run) {
                   cpu::add_run(run, Pass::everything, parts[worker]);
                 });
  return merged(parts);
}

// Packs pieces of a host line into pinned memory, where a kernel reads them across the bus.
class Feeder {
 public:
  Feeder(const Lines& lines, int64_t most)
      : type_(lines.type), gatherer_(lines), pinned_(cuda::allocate_pinned(most * size_of(type_))) {}

  Totals totals_of(const char* operation, const Line& piece) {
    int64_t count = 0;
    steps_.clear();
    gatherer_.for_each_run(piece, 1, [&](int /*column*/, const cpu::Run& run) {
      std::memcpy(static_cast<char*>(pinned_.get()) + (count * size_of(type_)), run.elements.data,
                  run.elements.count * size_of(type_));
      count += run.elements.count;
      for (int64_t k = 0; run.steps != nullptr && k < run.elements.count; ++k)
        steps_.push_back(static_cast<int32_t>(run.first - piece.first + run.steps[k]));
    });
    Totals totals = cuda::totals_of(operation, {pinned_.get(), count, type_, true}, nullptr);
    for (Best& best : totals.extremes.best) {
      if (best.found() && !steps_.empty()) best.place = steps_[best.place];
    }
    return totals;
  }

 private:
  DType type_;
  cpu::Gatherer gatherer_;
  std::shared_ptr<void> pinned_;
  std::vector<int32_t> steps_;  // of the elements that a mask admits
};

Totals totals_through_gpu(const ViewSummaryJob& job, const Lines& lines, int threads) {
  const int64_t step = std::clamp<int64_t>(lines.length, 1, kPinnedBytes / size_of(lines.type));
  const int64_t pieces = divide_up(lines.length, step);
  const auto workers = static_cast<int>(std::clamp<int64_t>(pieces / 8, 1, std::min(threads, kMostFeeders)));
  std::vector<Feeder> feeders;
  cuda::with_device(job.device, [&] {
    while (std::ssize(feeders) < workers) feeders.emplace_back(lines, step);
  });
  std::vector<Totals> parts(workers, Totals::none());
  cpu::parallel_for(pieces, workers, [&](int worker, int64_t number) {
    const Line piece = lines.line(0).piece(number, step);
    cuda::with_device(job.device, [&] {
      parts[worker].merge(feeders[worker].totals_of(job.operation, piece), piece.first);
    });
  });
  return merged(parts);
}

Totals totals_of_view(const ViewSummaryJob& job, const ArrayView* mask) {
  const ArrayView& input = job.input;
  const int threads = cpu::thread_count(job.threads);
  const Lines lines = plan_lines(
      {job.operation, input, std::vector<bool>(input.shape.size(), true), job.in_c_order, nullptr, mask});
  if (!input.on_device && job.device.is_gpu()) return totals_through_gpu(job, lines, threads);
  if (mask == nullptr && is_c_contiguous(input)) {
    const Elements elements{input.data, lines.length, input.type, input.on_device};
    if (input.on_device) return cuda::totals_of(job.operation, elements, job.stream);
    return cpu::reduce(elements, Pass::everything, threads);
  }
  return input.on_device ? cuda::totals_of_line(job.operation, lines, job.stream)
                         : totals_on_cpu(lines, threads);
}

}  // namespace

SummaryState summarize_view(const ViewSummaryJob& job) {
  std::optional<ArrayView> mask;
  if (job.mask) {
    if (job.input.on_device || size_of(job.mask->type) != 1)
      throw ArgumentError(join(job.operation, ": a mask is of bool or bytes, and for an input on the host"));
    mask = broadcast(job.operation, *job.mask, job.input.shape, "the mask");
  }
  const ArrayView* admitted = if_any(mask);
  SummaryState state{.type = job.input.type, .end = count_of(job.operation, job.input.shape)};
  deliver(job.operation, job.input, {{admitted, "the mask"}}, {}, {job.stream, true, true},
          [&] { state.totals = totals_of_view(job, admitted); });
  return state;
}

bool needs_an_unmasked_element(DType type, const Query& query) {
  return !is_float(type) && query.pass() == Pass::extremes && !query.has_initial;
}

void refuse_all_masked(const char* operation, DType type) {
  throw ArgumentError(join(operation, ": every element is masked or null, and ", name_of(type),
                           " has no NaN to stand for none",
                           std::string_view(operation) == "ptp" ? "" : "; give an initial value"));
}

}  // namespace onefold::detail
