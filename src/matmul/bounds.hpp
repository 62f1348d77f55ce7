// The two tiled looks at a product, and the proofs of their bounds. Both back ends keep to them, so it does
// not matter in which order a chain's products are added, or by which unit.
//
// Let u = 2^-53, and S = |a| |b| >= the sum of |a[k] b[k]|, for a row a and a column b. A chain is a run of
// multiply-adds in float64, and the chains of a piece of the depth are folded into a total.
//
// The plain look. A product passes through at most `length` roundings in its chain, and one for each fold
// after it, so the total is within (length + folds) u S. A compensated fold carries what it rounded off into
// the next chain. It then loses only u |chain|, the last carry and terms in u^2, so all folds count as 3.
// Centring and weighing the elements, and a multiply that is not fused, are at most 5 roundings more.
//
// The split look. With 2^t above all of a line, a = a1 + a2 + a3 is cut at 2^(t - 15) and at 2^(t - 31), and
// b = b1 + b2 at 2^(t - 31). Then a1 and a2 are at most 2^15 of their units, and b1 2^31, so chains of 128 of
// a1 b1 or of a2 b1 are exact. They are added to `high`, and what that rounds off joins the rest,
// a3 b1 + a b2, which is summed as in the plain look. The elements of a3 and b2 are at most 2^(t - 32), so
// the rest's S, and the bound, are some 2^28 times smaller.
//
// Two tests show that nothing was lost, which decides exact zeros and ties. Every product, of slices too, is
// a multiple of G, the product of the least bits that the two lines have set. Both tests need G >= 2^-900.
//   - If the S of what is rounded is below 2^53 G, every partial sum is a double.
//   - Each rounded chain starts from a mark, 2^-1000, which adding any such multiple but 0 wipes out. So a
//     total that has all its marks had only zeros added, as most have in sparse data.
#pragma once

#include "onefold/exact/estimate_arithmetic.hpp"

namespace onefold::detail {

enum class Look : uint8_t { plain, split };

inline constexpr double kMark = 0x1p-1000;
inline constexpr int kSplitChain = 128;

// Covers the roundings of the bounds themselves, and their terms in u^2.
inline constexpr double kSlack = 1 + 0x1p-10;

// The power of two at or below a normal number's magnitude, and 0 for a subnormal one.
ONEFOLD_INLINE double binade_of(double value) {
  return bit_cast<double>(bit_cast<uint64_t>(value) & FloatLayout<double>::kInfinity);
}

// What the bounds need to know of a line.
struct LineBounds {
  double norm;   // or more; NaN if an element is
  double top;    // 2^t
  double grain;  // a power of two that divides every element, or else 0; infinity if they are all 0
};

template <class V>
struct LineSurvey {
  V squares = {};
  V largest = {};
  V least_bit = LanesOf<V>::all(infinity<double>());

  ONEFOLD_INLINE void add(V element) {
    const V size = absolute(element);
    squares += size * size;
    largest = size > largest ? size : largest;
    // Clearing the least set bit takes off its value, or from a power of two at least half.
    const auto bits = bit_cast<typename LanesOf<V>::Bits>(size);
    const V bit = size - bit_cast<V>(bits & (bits - 1));
    least_bit = bit != 0 && bit < least_bit ? bit : least_bit;
  }

  // For an element that a double may not hold.
  ONEFOLD_INLINE void add(const Estimated<V>& element) {
    add(element.high);
    least_bit = element.low == 0 && element.lost == 0 ? least_bit : V{};
  }

  ONEFOLD_INLINE void merge(const LineSurvey& other) {
    squares += other.squares;
    largest = other.largest > largest ? other.largest : largest;
    least_bit = other.least_bit < least_bit ? other.least_bit : least_bit;
  }

  // The two floors cover whatever underflows, in the squares or in weighing an element.
  ONEFOLD_INLINE LineBounds bounds() const {
    return {LanesOf<V>::sqrt(squares + 0x1p-1000) * kSlack, greater(2 * binade_of(largest), kSafeLeast),
            binade_of(least_bit)};
  }
};

// Rounds `rest` to a multiple of `unit`, a power of two above 2^-51 of it, and leaves the remainder there.
template <class V>
ONEFOLD_INLINE V cut_off(V& rest, V unit) {
  const V shifter = unit * 0x1.8p52;
  const V head = (rest + shifter) - shifter;
  rest -= head;
  return head;
}

// An element of a row as a1, a2, a3 and a, or of a column as b1 and b2.
template <class V, bool kOfColumn>
struct Slices {
  static constexpr int kCount = kOfColumn ? 2 : 4;

  V of[kCount];

  // Of high + low, where low is at most u |high|.
  ONEFOLD_INLINE Slices(V high, V low, V top) {
    V rest = high;
    if constexpr (!kOfColumn) {
      of[0] = cut_off(rest, top * 0x1p-15);
      of[3] = high;
    }
    of[kOfColumn ? 0 : 1] = cut_off(rest, top * 0x1p-31);
    of[kOfColumn ? 1 : 2] = rest + low;
  }
};

// Adds a chain to a total, and returns what the next chain starts from.
template <class V>
ONEFOLD_INLINE V fold_chain(V& total, V chain, bool compensated) {
  const V before = total;
  total += chain;
  return compensated ? (chain - (total - before)) + kMark : LanesOf<V>::all(kMark);
}

// Adds the split look's two exact chains to `high`, and returns the rest with what that rounded off.
template <class V>
ONEFOLD_INLINE V fold_exact_chains(V& high, V first, V second, V rest) {
  rest += add_with_error(first, second);
  return rest + add_with_error(high, first);
}

// What a look found for an entry, over one piece of the depth or more.
struct Partial {
  Estimate sum;  // `lost` is only from merging pieces
  bool has_all_marks = true;

  ONEFOLD_INLINE void merge(const Partial& other) {
    sum.merge(other.sum);
    has_all_marks &= other.has_all_marks;
  }
};

// How a look sums, which fixes its bound.
struct Chains {
  Look look;
  int length;
  int64_t piece;  // of the depth, for one total
  bool compensated;
  double chains;  // in a piece
  double error;   // times S, the most that a total can be off

  // Two more roundings are for the ends of plain_margin()'s interval, and for merged pieces.
  static ONEFOLD_INLINE Chains of(Look look, int length, int64_t piece, bool compensated) {
    const int64_t in_chain = lesser<int64_t>(length, piece);
    const int64_t chains = divide_up<int64_t>(piece, length);
    const int64_t folds = compensated ? 3 : chains;
    const int64_t roundings = (look == Look::split ? (2 * in_chain) + 2 : in_chain) + folds + 5 + 2;
    return {look,
            length,
            piece,
            compensated,
            static_cast<double>(chains),
            static_cast<double>(roundings) * 0x1p-53};
  }

  // The total of `steps` zeros.
  ONEFOLD_INLINE double marks_of(int64_t steps) const {
    return static_cast<double>(divide_up<int64_t>(steps, length)) * kMark;
  }

  ONEFOLD_INLINE static Partial partial(double high, double total, double marks) {
    return {normalized(Estimate{high, absolute(total) < 0x1p-950 ? 0 : total}), total == marks};
  }

  // For the plain look at a matrix product, whose G is at least 2^-298. The exact sum lies within this of the
  // total, less any marks. It is not finite unless both lines are.
  template <class V, class Mask>
  ONEFOLD_INLINE V plain_margin(V size, V grain, Mask has_all_marks) const {
    return size * (has_all_marks || size < grain * 0x1p53 ? V{} : LanesOf<V>::all(error));
  }

  // The S of the split look's rest. A slice is at most twice its element, so `high` rounds off at most 8 u S
  // in each chain of a piece.
  template <class V>
  ONEFOLD_INLINE V split_size(const LineBounds& row, V norm, V top, int64_t depth) const {
    const double share = __builtin_sqrt(static_cast<double>(depth)) * 0x1p-32 * kSlack;
    const double a3 = share * row.top;
    const V b2 = share * top;
    return (a3 * (norm + b2)) + (row.norm * b2) + (row.norm * norm * (8 * chains * 0x1p-53));
  }

  // An Estimate's value lies within twice `lost`. The last term is for marks and underflow.
  template <class V>
  ONEFOLD_INLINE V loss(V size) const {
    return (0.5 * error * size) + kSafeLeast;
  }

  // An estimate of the exact sum.
  ONEFOLD_INLINE Estimate bounded(Partial found, const LineBounds& row, const LineBounds& column,
                                  int64_t depth) const {
    const double size =
        look == Look::split ? split_size(row, column.norm, column.top, depth) : row.norm * column.norm;
    const bool has_zero_line = !is_finite(row.grain) || !is_finite(column.grain);
    const double grain = row.grain * column.grain;
    const bool is_exact = grain >= kSafeLeast && (found.has_all_marks || size < grain * 0x1p53);
    if (!has_zero_line && !is_exact) found.sum.lost += loss(size);
    return found.sum;
  }
};

}  // namespace onefold::detail
