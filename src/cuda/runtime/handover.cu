#include <algorithm>

#include "cuda/backend.hpp"
#include "cuda/runtime/handover.hpp"
#include "cuda/runtime/scratch.hpp"
#include "onefold/exact/warp.cuh"

namespace onefold::cuda {

using namespace detail;

namespace {

// Stays in the H100's second-level cache between the two kernels.
constexpr int64_t kPieceBytes = 32 << 20;

struct PackJob {
  Lines lines;
  Line piece;
  void* to;
};

__global__ void pack_line_kernel(const __grid_constant__ PackJob job) {
  const Lines& lines = job.lines;
  const int64_t k = thread_in_grid();
  if (k >= job.piece.length()) return;
  const int64_t offset = lines.reduced.at(job.piece.first + k, job.piece.start).input;
  store_bits(size_of(lines.type), job.to, k, load_bits(lines.type, lines.data, offset));
}

}  // namespace

void wait_for(const char* operation, Stream stream) {
  refuse_capture(operation, stream);
  check(cudaStreamSynchronize(stream), operation);
}

void order_streams(Stream producer, Stream consumer) {
  const Event event = make_event(cudaEventDisableTiming);
  check(cudaEventRecord(event.get(), producer), "ordering two streams");
  check(cudaStreamWaitEvent(consumer, event.get()), "ordering two streams");
}

void queue_upload(const char* operation, void* to, const void* from, std::size_t bytes, Stream stream) {
  upload(operation, to, from, bytes, stream);
}

Totals totals_of_line(const char* operation, const Lines& lines, Stream stream) {
  refuse_capture(operation, stream);
  const int size = size_of(lines.type);
  const int64_t step = lesser(kPieceBytes / size, lines.length);
  const Scratch<char> packed(step * size, stream);

  Totals totals = Totals::none();
  for (int64_t number = 0; number * step < lines.length; ++number) {
    const Line piece = lines.line(0).piece(number, step);
    launch_for_each(pack_line_kernel, piece.length(), {lines, piece, packed.data()}, stream);
    totals.merge(totals_of(operation, {packed.data(), piece.length(), lines.type, true}, stream),
                 piece.first);
  }
  return totals;
}

}  // namespace onefold::cuda
