// The seldom used part of a running sum: the digits of all that its doubles do not hold. Its functions are
// defined apart, in remainder_arithmetic.hpp, so that SIMD code calls the one plain copy of them.
#pragma once

#include "reduce/finish.hpp"
#include "scan/job.hpp"

#ifdef __CUDACC__
#define ONEFOLD_APART __device__ __noinline__
#else
#define ONEFOLD_APART
#endif

namespace onefold::detail {

// The values; their squares; and the rounding errors of those, if they are of doubles.
template <class V, int kParts>
struct HeldSums {
  Estimated<V> of[kParts];

  ONEFOLD_INLINE Estimated<V> squares() const {
    return kParts == 3 ? of[1] + of[kParts - 1] : of[kParts - 1];
  }
};

// The sum is the held one and these digits together, and the held one's `lost` bounds the digits.
template <bool kSingle, bool kSquares>
class Remainder {
  // For 2^63 float32 values, which deposit() takes as doubles.
  using Values = std::conditional_t<kSingle, LongSum<-224, 16>, ValueSum>;
  using Squares = std::conditional_t<kSingle, LongSum<-352, 24>, SquareSum>;

  struct JustValues {
    Values values;
  };

  struct WithSquares : JustValues {
    Squares squares;
  };

  using Digits = std::conditional_t<kSquares, WithSquares, JustValues>;

 public:
  static constexpr int kParts = kSquares ? (kSingle ? 2 : 3) : 1;
  static constexpr int kWords = 2 + (sizeof(Digits) / sizeof(int64_t));
  static constexpr bool kIsSmall = kSingle && !kSquares;  // enough for a GPU's shared memory
  using Held = HeldSums<double, kParts>;

  // What finish_exactly() works in.
  struct Room {
    Digits copy;
    int64_t digits[kSquares ? arena_digits<Variance>() : arena_digits<Mean>()];
  };

  struct Refined {
    Held held;
    double value;  // NaN if it is still in doubt
  };

  ONEFOLD_INLINE void clear() { is_used_ = false; }

  // The sum, unless it is finite; then 0.
  ONEFOLD_INLINE double non_finite() const {
    return is_used_ ? sum_of_non_finite(infinities_[0] != 0, infinities_[1] != 0) : 0;
  }

  ONEFOLD_APART void spill(int part, double term);

  // For a cell that the doubles cannot take. `sign` is -1 for one that leaves.
  ONEFOLD_APART Held add_unusual(Held held, const ScanJob& job, Offsets start, int64_t step, double cell,
                                 int sign);

  // Tries the reduction's own finish with the first digits moved to the doubles, and again with all that fit.
  ONEFOLD_APART Refined refined(Held held, const ScanJob& job, double count);
  ONEFOLD_APART double finish_exactly(Held held, const ScanJob& job, double count, Room& room);

  // Its words are those from `first_word` on.
  ONEFOLD_APART void put_words(Held held, const ScanJob& job, Run run, int first_word);
  ONEFOLD_APART Held start(const ScanJob& job, Run run, int first_word, int64_t piece);

 private:
  ONEFOLD_APART void use();
  ONEFOLD_APART Held settled(Held held);
  ONEFOLD_APART static void add_held(Digits& digits, Held held);

  Digits digits_;
  int64_t infinities_[2];  // positive, negative
  bool is_used_;           // or else all is 0, whatever it holds
};

}  // namespace onefold::detail
