// The Fasts for a formula's terms, of floats.
#include "cuda/reduce/axes/float_sums.cuh"

namespace onefold::cuda {
namespace {

// Any terms of any floats, in pairs of doubles.
template <class Terms>
struct FastTerms : FastBase {
  using Bits = uint64_t;
  using State = TermState<Terms>;
  using General = State;
  static constexpr int kOperands = Terms::kOperands;
  static constexpr int kBlocks = 2;
  static constexpr int kMergeBatches = 2;
  static constexpr bool kHasShortKernel = false;

  DType type;
  DType second_type;

  explicit FastTerms(const LineJob& job) : type(job.lines.type), second_type(job.lines.second_type) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  template <class Chunk>
  __device__ void add(State& state, const Chunk& chunk) const {
    const auto x = chunk.floats(chunk.x, type, 0.0);
    const auto y = kOperands == 2 ? chunk.floats(chunk.y, second_type, 0.0) : x;
#pragma unroll
    for (int k = 0; k < Chunk::kCount; ++k) state.add(x[k], y[k], true, false);
  }

  // What was absent was added as zeros.
  __device__ General general(const LineJob& /*job*/, Share<State> share, Piece /*piece*/) const {
    share.state.count = share.count;
    return share.state;
  }
};

// The numbers on which terms of at most two float32 factors run. A double holds their product exactly.
struct Single {
  float value;
};

__device__ double operator*(Single a, Single b) { return double{a.value} * b.value; }
__device__ Single absolute(Single x) { return {fabsf(x.value)}; }
__device__ Single sign(Single x) { return {x.value == 0 ? 0.0F : (x.value < 0 ? -1.0F : 1.0F)}; }

template <class Terms>
__host__ __device__ constexpr bool has_short_terms() {
  int factors = 0;
  Terms::evaluate(TermBound{0, 1}, TermBound{0, 1},
                  [&](int /*k*/, TermBound term) { factors = greater(factors, term.top); });
  return factors <= 2 && !kChecksWeights<Terms>;
}

template <class Terms>
struct FastShortTerms;

template <class... Each>
struct FastShortTerms<TermList<Each...>> : FastBase {
  using Terms = TermList<Each...>;
  using Bits = uint32_t;
  using General = TermState<Terms>;
  static constexpr int kOperands = Terms::kOperands;
  static constexpr int kBlocks = kOperands == 2 ? 3 : 4;
  static constexpr bool kHasShortKernel = false;

  struct State {
    Estimate sums[Terms::kCount];

    __device__ void merge(const State& other) {
#pragma unroll
      for (int k = 0; k < Terms::kCount; ++k) sums[k].merge(other.sums[k]);
    }
  };

  DType type;
  DType second_type;

  explicit FastShortTerms(const LineJob& job) : type(job.lines.type), second_type(job.lines.second_type) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  __device__ void add(State& state, const auto& chunk) const {
    const auto x = chunk.floats(chunk.x, type, 0.0F);
    const auto y = kOperands == 2 ? chunk.floats(chunk.y, second_type, 0.0F) : x;
    int k = 0;
    (add_terms<Each>(state.sums[k++], x, y), ...);
  }

  template <class Term, int kCount>
  __device__ static void add_terms(Estimate& sum, const Several<float, kCount>& x,
                                   const Several<float, kCount>& y) {
    if constexpr (std::is_same_v<decltype(Term::of(Single{}, Single{})), Single>) {
      Several<float, kCount> terms;
#pragma unroll
      for (int k = 0; k < kCount; ++k) terms[k] = Term::of(Single{x[k]}, Single{y[k]}).value;
      add_singles(sum, terms, 0);
    } else {
      RoughAdder adder(sum);
#pragma unroll
      for (int k = 0; k < kCount; ++k) adder.add(Term::of(Single{x[k]}, Single{y[k]}));
    }
  }

  // No sum overflows, so one is NaN only where IEEE's would be.
  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece /*piece*/) const {
    General general;
    general.count = share.count;
#pragma unroll
    for (int k = 0; k < Terms::kCount; ++k) {
      general.sums[k] = share.state.sums[k];
      general.nans += is_nan(general.sums[k].high) ? 1 : 0;
    }
    return general;
  }
};

}  // namespace

AxesLauncher terms_launcher(const LineJob& job) {
  const Lines& lines = job.lines;
  const DType second = lines.second != nullptr ? lines.second_type : lines.type;
  if (!is_float(lines.type) || !is_float(second)) return nullptr;
  // A float64 result is too often a tie for a RoughAdder's sum.
  const bool is_short = is_single(lines.type) && is_single(second) &&
                        (lines.second == nullptr || job.outputs.query.rounded_type == DType::float32);
  AxesLauncher launch = nullptr;
  visit_terms(job.outputs.query, [&]<class Terms>() {
    launch = launch_fast<FastTerms<Terms>>;
    if constexpr (has_short_terms<Terms>()) {
      if (is_short) launch = launch_fast<FastShortTerms<Terms>, 4>;
    }
  });
  return launch;
}

}  // namespace onefold::cuda
