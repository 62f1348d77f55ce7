// The Fasts for float64 elements, and for float64 variances of any floats.
#include "cuda/reduce/axes/extremes.cuh"
#include "cuda/reduce/axes/float_sums.cuh"

namespace onefold::cuda {
namespace {

// Which values that are not finite were among some doubles. Their sum cannot say, since it may overflow.
struct NonFinite {
  static constexpr unsigned kNan = 4;  // beside the two bits of a Tally's infinities

  unsigned seen = 0;

  // Makes them 0.
  template <int kCount>
  __device__ void take(Several<double, kCount>& values) {
    MagnitudeRange range;
#pragma unroll
    for (const double value : values.of) range.include(value);
    if (range.is_finite<double>()) return;
#pragma unroll
    for (double& value : values.of) {
      if (is_finite(value)) continue;
      seen |= is_nan(value) ? kNan : (has_sign(value) ? 2 : 1);
      value = 0;
    }
  }

  template <class State>
  __device__ Tally tally(const Share<State>& share) const {
    return {share.count + share.skipped, share.skipped + (seen / kNan), seen % kNan};
  }
};

struct FastDoubleSum : FastBase {
  using Bits = uint64_t;
  using General = SumState;
  static constexpr int kLeastSize = 8;

  struct State {
    Estimate sum;
    NonFinite non_finite;

    __device__ void merge(const State& other) {
      sum.merge(other.sum);
      non_finite.seen |= other.non_finite.seen;
    }

    template <int kCount>
    __device__ void add(Several<double, kCount>& values) {
      non_finite.take(values);
#pragma unroll
      for (const double value : values.of) sum.add(value);
    }
  };

  explicit FastDoubleSum(const LineJob& /*job*/) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  __device__ void add(State& state, const auto& chunk) const {
    auto values = chunk.floats(chunk.x, DType::float64, 0.0);
    state.add(values);
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int /*depth*/) const {
    const Query& query = job.outputs.query;
    if (!job.plain.serves_query() || share.state.non_finite.seen != 0) return false;
    const auto given = given_estimates<double>(share.count, 0);
    return query.wants(kMean) ? put_estimate<Mean>({job.outputs, at}, Mean::finish(given, share.state.sum))
                              : put_estimate<Sum>({job.outputs, at}, Sum::finish(given, share.state.sum));
  }

  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece /*piece*/) const {
    return {share.state.non_finite.tally(share), share.state.sum};
  }
};

// It goes with the extremes, which a second look at a line in doubt needs.
struct FastDoubleMoments : FastBase {
  using Bits = uint64_t;

  struct State {
    FastDoubleSum::State values;
    Estimate squares;

    __device__ void merge(const State& other) {
      values.merge(other.values);
      squares.merge(other.squares);
    }
  };

  DType type;

  explicit FastDoubleMoments(const LineJob& job) : type(job.lines.type) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  __device__ void add(State& state, const auto& chunk) const {
    auto values = chunk.floats(chunk.x, type, 0.0);
    state.values.add(values);
    RoughAdder squares(state.squares);
    MagnitudeRange range;
#pragma unroll
    for (const double value : values.of) {
      squares.add_square(value);
      range.include(value);
    }
    // The square of a smaller value than this, and its error, are below kSafeLeast and may underflow.
    constexpr uint32_t kSafeSmallest = (1023U - 449) << 21;
    if (range.smallest < kSafeSmallest) state.squares.lost += 64 * kSafeLeast;
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int /*depth*/) const {
    const Query& query = job.outputs.query;
    const State& state = share.state;
    const bool is_root = query.wanted == 1U << kStd;
    if ((query.wanted != 1U << kVar && !is_root) || state.values.non_finite.seen != 0 ||
        !fits_estimates(0, query.ddof))
      return false;
    const auto variance =
        Variance::finish(given_estimates<double>(share.count, query.ddof), state.values.sum, state.squares);
    return is_root
               ? put_estimate<StandardDeviation>({job.outputs, at}, StandardDeviation::of_variance(variance))
               : put_estimate<Variance>({job.outputs, at}, variance);
  }

  __device__ FullState general(const LineJob& /*job*/, const Share<State>& share, Piece /*piece*/) const {
    const State& state = share.state;
    return {{state.values.non_finite.tally(share), state.values.sum}, state.squares};
  }
};

}  // namespace

AxesLauncher doubles_launcher(const LineJob& job) {
  if (!is_float(job.lines.type)) return nullptr;
  if (job.outputs.query.pass() == Pass::sum) return launch_fast<FastDoubleSum>;
  return launch_fast<WithExtremes<FastDoubleMoments>>;
}

}  // namespace onefold::cuda
