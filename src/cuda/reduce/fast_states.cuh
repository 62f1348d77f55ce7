// The commonest queries of regular lines, with a state of a few registers and a few instructions an element.
//
// A Fast is made on the host, and holds what its loops need of the job. It has
//   Reader, State, General      General is the state from line_state.hpp that serves the same query
//   start(first)                a State; `first` points to the line's first element
//   add(state, stored, index)   in increasing order of index
//   put(job, state, at)         writes the results; or is false, and leaves them to a General
//   general(job, state, piece)  that General, for a piece or a whole line
//   serves(job)                 whether it takes lines of that length in so many pieces
//   kRereads                    whether a line that put() leaves is read again, and not left to general()
#pragma once

#include "cuda/reduce/axes.cuh"
#include "select/sort_key.hpp"

namespace onefold::cuda {

// A sum or mean of floats of up to 32 bits.
template <class T>
struct FastFloatSum {
  using Reader = T;
  using State = PlainSum;
  using General = SumState;
  static constexpr bool kRereads = true;

  DType type;

  explicit FastFloatSum(const LineJob& job) : type(job.lines.type) {}

  // Longer lines too often span more binades than the State holds. With no pieces, it needs no general().
  static bool serves(const AxesJob& job) { return job.pieces == 1 && job.lines.length <= 2048; }

  __device__ State start(const StoredFor<T>* /*first*/) const { return {}; }
  __device__ void add(State& state, StoredFor<T> stored, int /*index*/) const {
    state.add(widened<T>(type, stored));
  }

  __device__ bool put(const LineJob& job, const State& state, int64_t at) const {
    job.plain.put(at, job.lines.length, state.sum);
    return state.is_exact(job.lines.length);
  }
};

// A float32 variance or deviation of floats of up to 32 bits, from their distances from the first.
template <class T>
struct FastSpread {
  using Reader = T;
  using General = FullState;
  static constexpr bool kRereads = true;

  struct State {
    double centre;
    double sum = 0;
    double squares = 0;

    __device__ void merge(const State& other) {
      sum += other.sum;
      squares += other.squares;
    }
  };

  DType type;
  double inverse_length;
  double inverse_freedom;

  explicit FastSpread(const LineJob& job)
      : type(job.lines.type),
        inverse_length(1 / static_cast<double>(job.lines.length)),
        inverse_freedom(1 / static_cast<double>(job.lines.length - job.outputs.query.ddof)) {}

  // No term passes through more additions than this, in its batch of 16 or 32, its lane and its team.
  __host__ __device__ static int depth(const AxesJob& job) {
    return (static_cast<int>(job.lines.length) / (16 * job.pieces * job.team)) + 48;
  }

  // One line in about 2^24 / depth is in doubt. A piece cannot leave its NaNs out.
  static bool serves(const AxesJob& job) {
    return job.pieces == 1 ? job.lines.length <= 1 << 14
                           : depth(job) <= 1 << 14 && !job.outputs.query.skip_nan;
  }

  __device__ State start(const StoredFor<T>* first) const {
    return {bit_cast<float>(widened<T>(type, __ldg(first)))};
  }

  __device__ void add(State& state, StoredFor<T> stored, int /*index*/) const {
    const double distance = bit_cast<float>(widened<T>(type, stored)) - state.centre;
    state.sum += distance;
    state.squares = __builtin_fma(distance, distance, state.squares);
  }

  // With u = 2^-53, nothing underflows, and the spread errs by less than (3 n + 8) u of the squares: n u from
  // their additions, 2 n u from those of the sum, whose terms' sizes add up to at most sqrt(n squares), and
  // the rest from the distances and this line. The margin is so much more that it covers the roundings below.
  __device__ bool put(const LineJob& job, const State& state, int64_t at) const {
    const double spread = state.squares - (state.sum * state.sum * inverse_length);
    const double margin = static_cast<int>(job.lines.length + 8) * 0x1p-51 * state.squares;
    const Statistic statistic = job.outputs.query.wants(kStd) ? kStd : kVar;
    const auto rounded = [&](double bound) {
      const double variance = bound * inverse_freedom;
      return static_cast<float>(statistic == kStd ? __builtin_sqrt(variance) : variance);
    };
    const float high = rounded(spread + margin);
    static_cast<float*>(job.outputs.targets.of[statistic])[at] = high;
    return rounded(spread - margin) == high;  // never so after an element that is not finite
  }

  // By the same reasons. All pieces have one centre, which does not change the spread.
  __device__ General general(const AxesJob& job, const State& state, int piece) const {
    const double error = depth(job) * 0x1p-53;
    const double most_terms = 16.0 * depth(job) * job.team;
    General general;
    general.sum.tally = {piece == 0 ? job.lines.length : 0, is_finite(state.squares) ? 0 : 1};
    general.sum.values = {state.sum, 0, error * __builtin_sqrt(most_terms * state.squares)};
    general.squares = {state.squares, 0, error * state.squares};
    return general;
  }
};

// Any query of the sum of integers, and with kSquares of the squares of those of up to 32 bits. Each is
// summed with its bias, so that none is negative.
template <class T, bool kSquares>
struct FastIntegers {
  using Reader = T;
  using General = std::conditional_t<kSquares, FullState, SumState>;
  static constexpr bool kRereads = false;

  // A sum of terms of up to 64 bits, as those of their halves.
  template <int kTermBytes>
  struct Sum {
    uint64_t low = 0;
    uint64_t high = 0;

    __device__ void add(uint64_t term) { merge({static_cast<uint32_t>(term), term >> 32}); }
    __device__ void merge(const Sum& other) {
      low += other.low;
      if constexpr (kTermBytes == 8) high += other.high;
    }
    __device__ int128 total() const { return low + (int128{high} << 32); }
  };

  struct State {
    Sum<sizeof(StoredFor<T>)> values;
    Sum<2 * sizeof(StoredFor<T>)> squares;

    __device__ void merge(const State& other) {
      values.merge(other.values);
      if constexpr (kSquares) squares.merge(other.squares);
    }
  };

  DType type;
  BitsFor<T> bias;

  explicit FastIntegers(const LineJob& job) : type(job.lines.type), bias(bias_of<StoredFor<T>>(type)) {}
  static bool serves(const AxesJob& /*job*/) { return true; }

  __device__ State start(const StoredFor<T>* /*first*/) const { return {}; }
  __device__ void add(State& state, StoredFor<T> stored, int /*index*/) const {
    const BitsFor<T> biased = widened<T>(type, stored) ^ bias;
    state.values.add(biased);
    if constexpr (kSquares && sizeof stored < 4) {
      state.squares.add((biased - bias) * (biased - bias));
    } else if constexpr (kSquares) {
      const uint64_t size = biased < bias ? bias - biased : biased - bias;
      state.squares.add(size * size);
    }
  }

  // Of a whole number below 2^95.
  __device__ static Estimate exactly(int128 whole) {
    return normalized(Estimate{static_cast<double>(static_cast<int64_t>(whole >> 48)) * 0x1p48,
                               static_cast<double>(static_cast<int64_t>(whole) & ((int64_t{1} << 48) - 1))});
  }

  // The first piece answers for the whole line's count, and so for its biases.
  __device__ General general(const LineJob& job, const State& state, int piece) const {
    const int64_t count = piece == 0 ? job.lines.length : 0;
    const SumState sum{{count}, exactly(state.values.total() - (int128{bias} * count))};
    if constexpr (kSquares) {
      return {sum, exactly(state.squares.total())};
    } else {
      return sum;
    }
  }

  __device__ bool put(const LineJob& job, const State& state, int64_t at) const {
    if (kSquares) return false;
    const int128 sum = state.values.total() - (int128{bias} * job.lines.length);
    if (job.outputs.query.wanted == 1U << kSum && job.outputs.query.integer_sum) {
      job.outputs.put_integer_sum(at, sum);
      return true;
    }
    const Estimate rounded = exactly(sum);
    const bool is_regular = job.plain.takes(rounded, job.lines.length);
    if (is_regular) job.plain.put(at, job.lines.length, rounded.high);
    return is_regular;
  }
};

// The least or the greatest, and its index. A score is a key that is greatest for the one that is wanted.
// No float has the score 0 or all ones, so a NaN gets one of those: it loses or wins.
template <class T>
struct FastExtreme {
  using Reader = T;
  using General = ExtremeState;
  using Score = BitsFor<T>;
  static constexpr bool kRereads = false;

  // If no score beats 0, the first element is the answer.
  struct State {
    Score score = 0;
    int place = 0;

    __device__ void merge(const State& other) {
      if (other.score > score || (other.score == score && other.place < place)) *this = other;
    }
  };

  DType type;
  Search search;
  SortKeys<Score> keys;
  Score turn;
  Score of_nan;

  explicit FastExtreme(const LineJob& job)
      : type(job.lines.type),
        search(job.outputs.query.wants(kMin) || job.outputs.query.wants(kArgmin) ? kLeast : kGreatest),
        keys(type),
        turn(search == kLeast ? keys.ones() : 0),
        of_nan(job.outputs.query.skip_nan ? 0 : keys.ones()) {}

  static bool serves(const AxesJob& /*job*/) { return true; }

  __device__ State start(const StoredFor<T>* /*first*/) const { return {}; }
  __device__ void add(State& state, StoredFor<T> stored, int index) const {
    const Score bits = widened<T>(type, stored);
    const Score score = sizeof stored > 1 && keys.is_nan(bits) ? of_nan : keys.key(bits) ^ turn;
    state.place = score > state.score ? index : state.place;
    state.score = greater(state.score, score);
  }

  __device__ General general(const LineJob& /*job*/, const State& state, int /*piece*/) const {
    const Score bits = keys.bits(state.score ^ turn);
    const int64_t rank = rank_of_bits(type, bits);
    const Best best = keys.is_nan(bits) ? Best::none() : Best{search == kLeast ? ~rank : rank, state.place};
    const bool nan_won = keys.is_nan(bits) && state.score != 0;
    General general;
    general.extremes.best[kLeast] = general.extremes.best[kGreatest] = best;  // only one is asked for
    if (nan_won) general.extremes.best[kFirstNan] = {0, state.place};
    return general;
  }

  __device__ bool put(const LineJob& job, const State& state, int64_t at) const {
    const Score bits = keys.bits(state.score ^ turn);
    if (keys.is_nan(bits) || job.outputs.query.has_initial) {
      put_unusual(job.outputs, general(job, state, 0), at);
    } else {
      job.outputs.put(search == kLeast ? kMin : kMax, at, bits);
      job.outputs.put(search == kLeast ? kArgmin : kArgmax, at, state.place);
    }
    return true;
  }

  __device__ __noinline__ static void put_unusual(const Outputs& outputs, General state, int64_t at) {
    state.put(outputs, at);
  }
};

}  // namespace onefold::cuda
