// The Fasts for floats of up to 32 bits on a card with slow doubles. Their loops have no float64 instruction.
#include "cuda/reduce/axes/extremes.cuh"
#include "cuda/reduce/axes/float_sums.cuh"
#include "cuda/reduce/doubles.hpp"
#include "onefold/exact/limb_sums.hpp"

namespace onefold::cuda {
namespace {

// A shorter line's few doubles cost less than draining the limbs.
constexpr int64_t kLeastLimbLength = 64;

// A thread adds in LimbSums, and drains them into Estimates when they are full or a value outgrows them.
template <bool kSquares>
struct FastLimbs : FastBase {
  using Bits = uint32_t;
  using General = std::conditional_t<kSquares, FullState, SumState>;
  using Limbs = LimbSums<kSquares>;
  static constexpr int kBlocks = kSquares ? 3 : 4;
  static constexpr int kMergeBatches = 4;
  static constexpr bool kHasShortKernel = false;

  struct State {
    Estimate sum;
    Estimate squares;

    __device__ void merge(const State& other) {
      sum.merge(other.sum);
      if constexpr (kSquares) squares.merge(other.squares);
    }
  };

  struct Held {
    Limbs limbs;
    int top = Limbs::kLeastTop;
    int terms = 0;
    float rests = 0;       // what lay below the limbs
    float rest_sizes = 0;  // NaN after a NaN
  };

  // Adding n rests errs by at most n 2^-24 of their sizes. The square of a value differs from that of its
  // limbs by at most 2^(top + 1) times its rest.
  __device__ __noinline__ static State drained(State state, Held held) {
    const auto into = [](Estimate& sum) {
      return [&sum](int64_t part, int exponent) {
        sum.add(static_cast<double>(part) * power_of_two<double>(exponent));
      };
    };
    held.limbs.drain(held.top, into(state.sum), into(state.squares));
    if (held.rest_sizes == 0) return state;
    state.sum.add(held.rests);
    state.sum.lost += Limbs::kMostTerms * 0x1p-24 * held.rest_sizes;
    state.squares.lost += power_of_two<double>(held.top + 1) * held.rest_sizes;
    if (is_nan(held.rest_sizes)) state.squares.high = held.rest_sizes;
    return state;
  }

  __device__ __noinline__ static State with_value(State state, float value) {
    state.sum.add(value);
    if constexpr (kSquares) state.squares.add(double{value} * value);
    return state;
  }

  struct Running {
    State state;
    Held held;

    __device__ State settled() const { return held.terms == 0 ? state : drained(state, held); }
  };

  DType type;

  explicit FastLimbs(const LineJob& job) : type(job.lines.type) {}

  __device__ Running start(auto /*centre*/) const { return {}; }

  template <class Chunk>
  __device__ void add(Running& running, const Chunk& chunk) const {
    auto values = chunk.floats(chunk.x, type, 0.0F);
    float largest = 0;
#pragma unroll
    for (const float value : values.of) largest = fmaxf(largest, fabsf(value));
    const int top = (bit_cast<int>(largest) >> 23) - 126;
    Held& held = running.held;
    if (top > held.top || held.terms == 0 || held.terms + Chunk::kCount > Limbs::kMostTerms) {
      running.state = running.settled();
      // Two binades to spare, since the largest of a few values is a low guess at the next ones.
      held = {{}, lesser(greater(top + 2, Limbs::kLeastTop), Limbs::kGreatestTop)};
      held.limbs.start(held.top);
      if (top > Limbs::kGreatestTop) {
#pragma unroll 1
        for (int done = 0; done < Chunk::kCount; ++done) {
          running.state = with_value(running.state, values[0]);
#pragma unroll
          for (int k = 1; k < Chunk::kCount; ++k) values[k - 1] = values[k];
        }
        return;
      }
    }
    held.terms += Chunk::kCount;
#pragma unroll
    for (const float value : values.of) {
      const float rest = held.limbs.add(value);
      held.rests += rest;
      held.rest_sizes += fabsf(rest);
    }
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int /*depth*/) const {
    return !kSquares && put_plain(job, share.state.sum, share.count, at);
  }

  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece /*piece*/) const {
    if constexpr (kSquares) {
      return full_state_of(share, share.state.sum, share.state.squares);
    } else {
      return sum_state_of(share, share.state.sum);
    }
  }
};

}  // namespace

AxesLauncher limbs_launcher(const LineJob& job) {
  const Query& query = job.outputs.query;
  if (!is_single(job.lines.type) || query.rounded_type != DType::float32 ||
      job.lines.length < kLeastLimbLength || has_fast_doubles()) {
    return nullptr;
  }
  note(job.outputs.paths, Path::no_doubles);
  if (query.pass() == Pass::sum) return launch_fast<FastLimbs<false>, 2, 4>;
  if (!query.wants_any(kOfExtremes | kOfPositions)) return launch_fast<FastLimbs<true>, 2, 4>;
  return launch_fast<WithExtremes<FastLimbs<true>>>;
}

}  // namespace onefold::cuda
