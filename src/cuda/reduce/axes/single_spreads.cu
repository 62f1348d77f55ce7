// The Fasts for float32 variances, deviations and norms of floats of up to 32 bits, and for their
// descriptions.
#include "cuda/reduce/axes/extremes.cuh"
#include "cuda/reduce/axes/float_sums.cuh"

namespace onefold::cuda {
namespace {

// A power of two that divides some float32 values. It proves the sums of coarse data exact, such as pixels or
// bfloat16, whose results are often ties.
struct Grain {
  uint32_t smallest = UINT32_MAX;  // as in Magnitudes
  uint32_t any_bits = 0;

  __device__ void include(float value) {
    const auto bits = bit_cast<uint32_t>(value);
    merge({bits + bits - 1, bits});
  }

  __device__ void merge(const Grain& other) {
    smallest = lesser(smallest, other.smallest);
    any_bits |= other.any_bits;
  }

  __device__ double unit() const {
    const int zeros = __ffs(static_cast<int>(any_bits | (1U << 23))) - 1;
    return power_of_two<double>(greater(static_cast<int>((smallest + 1) >> 24), 1) - 150 + zeros);
  }
};

// Sums the distances from one of the line's elements, and their squares, in plain doubles. With u = 2^-53 and
// n terms, nothing underflows; the squares err by at most (depth + 2) u of themselves, and the sum by
// (depth + 1) u of its terms' sizes, which add up to at most sqrt(n squares).
struct FastSpread : FastBase {
  using Bits = uint32_t;
  using General = FullState;

  struct State {
    double sum = 0;
    double squares = 0;
    Grain grain;
    float centre;  // the same for a whole piece

    __device__ void merge(const State& other) {
      sum += other.sum;
      squares += other.squares;
      grain.merge(other.grain);
    }
  };

  DType type;
  bool is_centred;
  Statistic only;  // that is wanted, or kCount if there are several
  double inverse_length;
  double inverse_freedom;

  explicit FastSpread(const LineJob& job)
      : type(job.lines.type),
        is_centred(job.outputs.query.wants(kVar) || job.outputs.query.wants(kStd)),
        only(std::has_single_bit(job.outputs.query.wanted)
                 ? static_cast<Statistic>(std::countr_zero(job.outputs.query.wanted))
                 : kCount),
        inverse_length(1 / static_cast<double>(job.lines.length)),
        inverse_freedom(
            1 / (static_cast<double>(job.lines.length) - static_cast<double>(job.outputs.query.ddof))) {}

  __device__ State start(auto centre) const { return {0, 0, {}, is_centred ? centre() : 0}; }

  __device__ void add(State& state, const auto& chunk) const {
    State own{0, 0, {}, 0};  // by itself, which keeps chains of roundings short
    const double centre = state.centre;
    const auto values = chunk.floats(chunk.x, type, state.centre);
#pragma unroll
    for (const float value : values.of) {
      const double distance = value - centre;
      own.sum += distance;
      own.squares = __builtin_fma(distance, distance, own.squares);
      own.grain.include(value);
    }
    state.merge(own);
  }

  // The spread errs by less than (3 depth + 8) u of the squares. The margin is so much more that it covers
  // the roundings below.
  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int depth) const {
    const State& state = share.state;
    const int64_t ddof = job.outputs.query.ddof;
    if (only == kCount || ddof < 0 || ddof >= share.count) return false;
    double per_element = inverse_length;
    double per_freedom = inverse_freedom;
    if (only == kNorm) {
      per_element = 0;
      per_freedom = 1;
    } else if (share.count != job.lines.length) {
      per_element = 1.0 / share.count;
      per_freedom = 1.0 / static_cast<int>(share.count - ddof);
    }
    const double spread = state.squares - (state.sum * state.sum * per_element);
    const double margin = (depth + 8) * 0x1p-51 * state.squares;
    const auto rounded = [&](double variance) {
      return static_cast<float>(only == kVar ? variance : __builtin_sqrt(variance));
    };
    float& result = static_cast<float*>(job.outputs.targets.of[only])[at];
    const float high = rounded((spread + margin) * per_freedom);
    result = high;
    if (rounded((spread - margin) * per_freedom) == high) return true;  // never so unless all are finite

    // Few or coarse elements often give a tie. Then every step below is exact, or the General decides.
    const double count = only == kNorm ? 1 : share.count;
    const double unit = state.grain.unit();
    if (!(count * state.squares < 0x1p52 * unit * unit)) return false;
    const double numerator = (count * state.squares) - (only == kNorm ? 0 : state.sum * state.sum);
    const double divisor = only == kNorm ? 1 : count * static_cast<int>(share.count - ddof);
    const double inverse = only == kNorm ? 1 : per_element * per_freedom;
    const double guess = numerator * inverse;
    const double variance = __builtin_fma(__builtin_fma(-guess, divisor, numerator), inverse, guess);
    const double deviation = only == kVar ? 0 : __builtin_sqrt(variance);
    result = static_cast<float>(only == kVar ? variance : deviation);
    return divisor < 0x1p53 && __builtin_fma(variance, divisor, -numerator) == 0 &&
           (only == kVar || __builtin_fma(deviation, deviation, -variance) == 0);
  }

  // Moves the sums back from the centre: x = d + c, and x^2 = d^2 + 2 c d + c^2.
  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece piece) const {
    const State& state = share.state;
    if (!is_finite(state.squares)) return full_state_of(share, {state.sum}, {state.squares});
    const double count = share.count;
    const double error = (piece.depth + 2) * 0x1p-53;
    const double exact_below = state.grain.unit() * 0x1p52;
    const double sizes = __builtin_sqrt(count * state.squares);
    const Estimate distances{state.sum, 0, sizes < exact_below ? 0 : error * sizes};
    const Estimate squares{state.squares, 0,
                           state.squares < exact_below * state.grain.unit() ? 0 : error * state.squares};
    const Exactly<double> centre{state.centre};
    const Estimate sum = distances + (centre * Exactly<double>{count});
    return full_state_of(share, sum, squares + ((sum + distances) * centre));
  }
};

// A sum about a centre could lose what cancels, so a description has one of its own.
struct FastSumAndSpread : FastBase {
  using Bits = uint32_t;

  struct State {
    Estimate sum;
    FastSpread::State spread;

    __device__ void merge(const State& other) {
      sum.merge(other.sum);
      spread.merge(other.spread);
    }
  };

  FastSpread spread;
  int spare_bits;

  explicit FastSumAndSpread(const LineJob& job) : spread(job), spare_bits(spare_bits_of(job.lines.type)) {}

  __device__ State start(auto centre) const { return {{}, spread.start(centre)}; }

  __device__ void add(State& state, const auto& chunk) const {
    add_singles(state.sum, chunk.floats(chunk.x, spread.type, 0.0F), spare_bits);
    spread.add(state.spread, chunk);
  }

  __device__ FullState general(const LineJob& job, const Share<State>& share, Piece piece) const {
    FullState state = spread.general(job, share.with(share.state.spread), piece);
    state.sum.values = share.state.sum;
    return state;
  }
};

}  // namespace

AxesLauncher single_spreads_launcher(const LineJob& job) {
  const Query& query = job.outputs.query;
  if (!is_single(job.lines.type) || query.rounded_type != DType::float32) return nullptr;
  if ((query.wanted & ~kOfSquares) == 0) return launch_fast<FastSpread, 2, 4>;
  return launch_fast<WithExtremes<FastSumAndSpread>, 4>;
}

}  // namespace onefold::cuda
