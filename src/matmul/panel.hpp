// A job that is small enough for bounded scratch memory, with that memory. Both back ends take it through:
//
//   survey        each line's bounds
//   first look    in tiles. An entry is written if its rounding is certain, and else flagged as in doubt
//   second look   the split one, at tiles that the plain one left crowded with doubts
//   recheck       each flagged entry, in three doubles. Where tiles would be mostly empty, it starts here
//   exact         each entry that is still flagged, in integer digits
#pragma once

#include "matmul/covariance.hpp"

namespace onefold::detail {

struct Panel : ProductJob {
  static constexpr int64_t kMostLines = 1 << 19;
  static constexpr int64_t kMostWords = 1 << 23;
  static constexpr int kStrip = 32;  // columns, whose flags in one row are a word

  // By line number.
  LineBounds* bounds = nullptr;
  double* centres = nullptr;
  Spread<double>* spreads = nullptr;

  // Down each strip in turn, so that neighbouring doubts read the same part of the columns.
  uint32_t* flags = nullptr;

  ONEFOLD_INLINE int64_t strips() const { return divide_up<int64_t>(columns.count, kStrip); }
  ONEFOLD_INLINE int64_t words() const { return batches * strips() * rows.count; }
  ONEFOLD_INLINE int64_t word_of(const Entry& entry) const {
    return (((entry.batch * strips()) + (entry.column / kStrip)) * rows.count) + entry.row;
  }

  // In 32 bits, which a GPU divides far sooner.
  ONEFOLD_INLINE Entry entry_at(int64_t word, int bit) const {
    const auto strip = static_cast<uint32_t>(word) / static_cast<uint32_t>(rows.count);
    const uint32_t batch = strip / static_cast<uint32_t>(strips());
    return {batch, word - (strip * rows.count), ((strip - (batch * strips())) * kStrip) + bit};
  }

  // The flags of a word, without those of entries that the job does not have.
  ONEFOLD_INLINE uint32_t doubts_in(int64_t word) const {
    if (flags[word] == 0) return 0;
    const Entry first = entry_at(word, 0);
    const auto before = [&](int64_t column) {
      const int64_t count = lesser<int64_t>(greater<int64_t>(column - first.column, 0), kStrip);
      return static_cast<uint32_t>((uint64_t{1} << count) - 1);
    };
    return flags[word] & before(columns.count) & ~before(is_triangle ? first.row : 0);
  }

  ONEFOLD_INLINE bool is_flagged(const Entry& entry) const {
    return ((flags[word_of(entry)] >> (entry.column % kStrip)) & 1) != 0;
  }

  // On the CPU, a word is one thread's at a time.
  ONEFOLD_INLINE void flip_flag(const Entry& entry) const {
#ifdef __CUDA_ARCH__
    atomicXor(flags + word_of(entry), 1U << (entry.column % kStrip));
#else
    flags[word_of(entry)] ^= 1U << (entry.column % kStrip);
#endif
  }

  // The plain look has 53 bits, too few to round a float64. It takes the types that a float32 holds.
  ONEFOLD_INLINE Look first_look() const {
    const bool is_short = has_short_products(rows.type) && has_short_products(columns.type);
    return is_short && (out.query.integer_sum || out.query.rounded_type == DType::float32) ? Look::plain
                                                                                           : Look::split;
  }

  // Whether the plain look's totals need only a margin and a conversion.
  ONEFOLD_INLINE bool rounds_totals(Look look) const {
    return look == Look::plain && !is_centred() && !out.query.integer_sum;
  }

  ONEFOLD_INLINE void put_survey(int64_t number, const LineSurvey<double>& survey) const {
    bounds[number] = survey.bounds();
  }

  ONEFOLD_INLINE void put_survey(int64_t number, const CentredSurvey<double>& survey) const {
    bounds[number] = survey.multiplied.bounds();
    spreads[number] = survey.spread(*this);
    if (survey.bad_weights != 0) out.faults->weight.report(0);
  }

  // Each of these writes an entry, and returns whether that is certain.

  ONEFOLD_INLINE bool settle(const Entry& entry, const Estimate& sum) const {
    const int64_t at = place(entry).result;
    if (!is_centred()) return put_estimate(Slot<Dot>{out, at}, sum);
    const bool certain =
        put_estimate(Slot<Reduction>{out, at},
                     finish_centred(finish, sum, spreads[line_number(false, entry.batch, entry.row)],
                                    spreads[line_number(true, entry.batch, entry.column)]));
    mirror(entry, at);
    return certain;
  }

  ONEFOLD_INLINE bool settle(const Entry& entry, const ProductSum<double>& sum) const {
    if (has_short_terms() && !is_finite(sum.high)) return settle_non_finite(entry, sum.high);
    return settle(entry, sum.estimate());
  }

  ONEFOLD_INLINE bool settle(const Entry& entry, const Chains& chains, const Partial& found) const {
    const LineBounds row = bounds[line_number(false, entry.batch, entry.row)];
    const LineBounds column = bounds[line_number(true, entry.batch, entry.column)];
    const double size = row.norm * column.norm;
    if (!is_centred() && is_nan(size)) return settle_non_finite(entry, size);
    if (!rounds_totals(chains.look)) return settle(entry, chains.bounded(found, row, column, depth));
    return put_total(place(entry).result, found.sum.high + found.sum.low,
                     chains.plain_margin(size, row.grain * column.grain, found.has_all_marks));
  }

  ONEFOLD_INLINE bool put_total(int64_t at, double total, double margin) const {
    const auto above = bit_cast<uint32_t>(static_cast<float>(total + margin));
    static_cast<Word32*>(out.targets.of[kFormula])[at] = above;
    return above == bit_cast<uint32_t>(static_cast<float>(total - margin)) && margin < kSafeGreatest;
  }

 private:
  ONEFOLD_INLINE bool settle_non_finite(const Entry& entry, double sum) const {
    put_non_finite(Slot<Dot>{out, place(entry).result}, depth, &sum);
    return true;
  }
};

}  // namespace onefold::detail
