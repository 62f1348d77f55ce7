// The Fast for sums and means of floats of up to 32 bits.
#include "cuda/reduce/axes/float_sums.cuh"

namespace onefold::cuda {
namespace {

struct FastSingleSum : FastBase {
  using Bits = uint32_t;
  using State = Estimate;
  using General = SumState;
  static constexpr int kBlocks = 3;  // long rows gain 8%, and rows of 64 lose 5%

  DType type;
  int spare_bits;

  explicit FastSingleSum(const LineJob& job) : type(job.lines.type), spare_bits(spare_bits_of(type)) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  __device__ void add(State& sum, const auto& chunk) const {
    add_singles(sum, chunk.floats(chunk.x, type, 0.0F), spare_bits);
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int /*depth*/) const {
    return put_plain(job, share.state, share.count, at);
  }

  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece /*piece*/) const {
    return sum_state_of(share, share.state);
  }
};

// Lines of a few float32 values, such as coordinates or colour planes, are bound by the instructions of each
// line. These are evenly spaced and want a PlainOutput, and take a third as many as in short_kernel.
template <int kMostLength>
__global__ void __launch_bounds__(kTileThreads, kShortBlocks)
    few_kernel(const __grid_constant__ ShortJob<FastSingleSum> job) {
  constexpr int kLines = 16 / kMostLength;
  const Lines& lines = job.common.lines;
  const Offsets& apart = lines.kept.loops[0].stride;
  const unsigned first = (blockIdx.x * kTileThreads * kLines) + threadIdx.x;
  const Offsets start = lines.origin.moved(first, apart);
  const auto has = [&](int line) {
    return first + (line * kTileThreads) < static_cast<unsigned>(lines.count);
  };

  Several<uint32_t, kLines> loaded[kMostLength];
#pragma unroll
  for (int k = 0; k < kMostLength; ++k) {
    const auto* from = static_cast<const uint32_t*>(lines.data) + start.input + (k * lines.stride());
#pragma unroll
    for (int line = 0; line < kLines; ++line, from += kTileThreads * apart.input)
      loaded[k][line] = has(line) && (k < 2 || k < lines.length) ? __ldg(from) : 0;
  }

  unsigned left = 0;
  int64_t at = start.result;
#pragma unroll
  for (int line = 0; line < kLines; ++line, at += kTileThreads * apart.result) {
    PlainSum plain;
#pragma unroll
    for (int k = 0; k < kMostLength; ++k) plain.add(loaded[k][line]);
    if (!plain.is_exact(kMostLength)) {
      left |= 1U << line;
    } else if (has(line)) {
      job.common.plain.put(at, static_cast<int>(lines.length), plain.sum);
    }
  }
  if (__syncthreads_or(left != 0) == 0) return;
#pragma unroll 1
  for (int line = 0; line < kLines; ++line) {
    const unsigned number = first + (line * kTileThreads);
    settle_doubts<SumState>(job.common,
                            ((left >> line) & 1) != 0 && !put_short_line<FastSingleSum>(job, number), number);
  }
}

template <int kMostLength>
void launch_few(const LineJob& common, cudaStream_t stream) {
  Kernel<ShortJob<FastSingleSum>>(few_kernel<kMostLength>, kTileWarps)
      .launch(divide_up<int64_t>(common.lines.count, kTileThreads * 16 / kMostLength),
              short_job<FastSingleSum>(common), stream);
}

}  // namespace

AxesLauncher single_sums_launcher(const LineJob& job) {
  const Lines& lines = job.lines;
  if (!is_single(lines.type) || job.outputs.query.pass() != Pass::sum) return nullptr;
  // A NaN to skip would send its line the slow way.
  if (lines.type == DType::float32 && lines.length >= 2 && lines.length <= 4 && lines.is_regular() &&
      lines.kept.depth == 1 && job.plain.serves_query() && !job.outputs.query.skip_nan)
    return lines.length == 2 ? launch_few<2> : launch_few<4>;
  return launch_fast<FastSingleSum, 2, 4>;
}

}  // namespace onefold::cuda
