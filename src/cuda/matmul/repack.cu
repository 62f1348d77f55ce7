// The plain look copies packets of float32 without waiting for them, and all else an element at a time. So
// lines that many tiles read are first copied, once, to such packets.
#include "cuda/matmul/steps.hpp"
#include "cuda/reduce/batch.cuh"

namespace onefold::cuda {
namespace {

constexpr int kPacket = 4;
constexpr int64_t kLeastElements = 1 << 16;
constexpr int64_t kMostElements = 1 << 26;
constexpr int64_t kLeastReaders = 384;  // lines of the other side, from about which the copy should pay

// A side in the order of its memory.
struct RepackJob {
  Side side;
  int64_t first;
  int64_t inner_stride;
  int64_t outer_stride;
  unsigned inner;
  unsigned pitch;
  unsigned count;  // of the copy's elements
  float* to;
};

__global__ void repack_kernel(const __grid_constant__ RepackJob job) {
  const auto at = static_cast<unsigned>(thread_in_grid()) * kPacket;
  if (at >= job.count) return;
  const int64_t start = job.first + (at / job.pitch * job.outer_stride);
  const auto element = [&](unsigned k) {
    const unsigned place = lesser((at % job.pitch) + k, job.inner - 1);
    return static_cast<float>(job.side.value(start + (place * job.inner_stride)));
  };
  *reinterpret_cast<float4*>(job.to + at) = {element(0), element(1), element(2), element(3)};
}

}  // namespace

Scratch<float> repack(Panel& panel, bool columns, cudaStream_t stream) {
  Side& side = columns ? panel.columns : panel.rows;
  const bool along = side.lies_along_lines;
  RepackJob job{side, panel.line_offset(columns, 0, 0), along ? side.step : side.stride,
                along ? side.stride : side.step};
  const int64_t inner = along ? panel.depth : side.count;
  const int64_t pitch = divide_up<int64_t>(inner, kPacket) * kPacket;
  const int64_t count = pitch * (along ? side.count : panel.depth);
  const bool has_packets =
      side.type == DType::float32 && job.inner_stride == 1 && job.outer_stride % kPacket == 0 &&
      ((reinterpret_cast<uintptr_t>(side.data) / sizeof(float)) + job.first) % kPacket == 0;
  const bool pays = !has_packets && is_float(side.type) && panel.rounds_totals(panel.first_look()) &&
                    panel.batches == 1 && panel.side(!columns).count >= kLeastReaders &&
                    count >= kLeastElements && count <= kMostElements;
  const Scratch<float> copy(pays ? count : 0, stream);
  if (!pays) return copy;
  job.inner = inner;
  job.pitch = pitch;
  job.count = count;
  job.to = copy.data();
  launch_for_each(repack_kernel, count / kPacket, job, stream);
  side = {copy.data(), DType::float32, along, side.count, along ? pitch : 1, along ? 1 : pitch};
  // The one batch now starts at the copy.
  for (LoopNest::Loop& loop : panel.nest.loops) (columns ? loop.stride.second : loop.stride.input) = 0;
  return copy;
}

}  // namespace onefold::cuda
