// The Fast for sums and means of floats of up to 32 bits.
#include "cuda/reduce/axes/float_sums.cuh"

namespace onefold::cuda {
namespace {

struct FastSingleSum : FastBase {
  using Bits = uint32_t;
  using State = Estimate;
  using General = SumState;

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

}  // namespace

AxesLauncher single_sums_launcher(const LineJob& job) {
  if (!is_single(job.lines.type) || job.outputs.query.pass() != Pass::sum) return nullptr;
  return launch_fast<FastSingleSum, 2, 4>;
}

}  // namespace onefold::cuda
