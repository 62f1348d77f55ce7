// The Fast for any query of the sum of integers, and with kSquares of the squares of those of up to 32 bits.
#include "cuda/reduce/axes/kernels.cuh"

namespace onefold::cuda {
namespace {

// low + high * 2^32. A piece has at most 2^30 terms, each of which adds less than 2^32 to either.
template <bool kHasHigh>
struct HalfSums {
  int64_t low = 0;
  int64_t high = 0;

  __device__ void merge(const HalfSums& other) {
    low += other.low;
    if constexpr (kHasHigh) high += other.high;
  }

  __device__ int128 total() const { return low + (int128{high} << 32); }

  __device__ Estimate estimate() const {
    const int128 whole = total();
    return normalized(Estimate{static_cast<double>(static_cast<int64_t>(whole >> 48)) * 0x1p48,
                               static_cast<double>(static_cast<int64_t>(whole) & ((int64_t{1} << 48) - 1))});
  }
};

template <class Word, bool kSquares>
struct FastIntegers : FastBase {
  using Bits = Word;
  using General = std::conditional_t<kSquares, FullState, SumState>;
  static constexpr bool kIsWide = sizeof(Word) == 8;
  static constexpr int kLeastSize = kIsWide ? 8 : 1;
  static constexpr bool kHasShortKernel = !kSquares;

  struct State {
    HalfSums<kIsWide> values;
    HalfSums<true> squares;

    __device__ void merge(const State& other) {
      values.merge(other.values);
      if constexpr (kSquares) squares.merge(other.squares);
    }
  };

  // With this bit flipped, an element's top word is its value plus this, and so not negative.
  uint32_t bias;

  explicit FastIntegers(const LineJob& job)
      : bias(is_signed_integer(job.lines.type) ? 1U << ((8 * lesser(size_of(job.lines.type), 4)) - 1) : 0) {}

  __device__ State start(auto /*centre*/) const { return {}; }

  template <int kCount, int kSize>
  __device__ void add(State& state, const Chunk<Bits, kCount, kSize>& chunk) const {
    if constexpr (kSize == 1) {
      if (chunk.is_full()) return add_bytes(state, chunk.packed);
    }
    constexpr bool kIsNarrow = kSize == 1 || kSize == 2;
    const auto x = chunk.filled(chunk.x, Bits{});
    std::conditional_t<kIsNarrow, uint32_t, uint64_t> tops = 0;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const uint32_t biased = static_cast<uint32_t>(x[k] >> (kIsWide ? 32 : 0)) ^ bias;
      tops += biased;
      if constexpr (kIsWide) state.values.low += static_cast<uint32_t>(x[k]);
      if constexpr (kSquares && kIsNarrow) {
        state.squares.low += (biased - bias) * (biased - bias);
      } else if constexpr (kSquares) {
        const uint64_t size = __usad(biased, bias, 0);
        state.squares.merge({static_cast<uint32_t>(size * size), static_cast<int64_t>((size * size) >> 32)});
      }
    }
    (kIsWide ? state.values.high : state.values.low) += static_cast<int64_t>(tops) - (int64_t{bias} * kCount);
  }

  // Four at a time. With b the biased value, x^2 = b^2 - 2 b bias + bias^2.
  __device__ void add_bytes(State& state, uint4 packed) const {
    unsigned sum = 0;
    unsigned squares = 0;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      const unsigned biased = bit_cast<Several<unsigned, 4>>(packed)[k] ^ (bias * 0x01010101U);
      sum = __dp4a(biased, 0x01010101U, sum);
      squares = __dp4a(biased, biased, squares);
    }
    state.values.low += static_cast<int>(sum - (16 * bias));
    if constexpr (kSquares) state.squares.low += squares - (2 * bias * sum) + (16 * bias * bias);
  }

  __device__ bool put(const LineJob& job, const Share<State>& share, int64_t at, int /*depth*/) const {
    if (kSquares) return false;
    if (job.outputs.query.wanted == 1U << kSum && job.outputs.query.integer_sum) {
      job.outputs.put_integer_sum(at, share.state.values.total());
      return true;
    }
    const Estimate sum = share.state.values.estimate();
    const bool is_plain = job.plain.takes(sum, share.count);
    if (is_plain) job.plain.put(at, share.count, sum.high);
    return is_plain;
  }

  __device__ General general(const LineJob& /*job*/, const Share<State>& share, Piece /*piece*/) const {
    const SumState sum{{share.count}, share.state.values.estimate()};
    if constexpr (kSquares) {
      return {sum, share.state.squares.estimate()};
    } else {
      return sum;
    }
  }
};

}  // namespace

AxesLauncher integers_launcher(const LineJob& job) {
  const Query& query = job.outputs.query;
  if (is_float(job.lines.type) || query.wants_any(kOfExtremes | kOfPositions)) return nullptr;
  if (size_of(job.lines.type) == 8)
    return query.pass() == Pass::sum ? launch_fast<FastIntegers<uint64_t, false>> : nullptr;
  if (query.pass() == Pass::sum) return launch_fast<FastIntegers<uint32_t, false>, 1, 2, 4>;
  return launch_fast<FastIntegers<uint32_t, true>, 1, 2, 4>;
}

}  // namespace onefold::cuda
