// Sums along contiguous rows and segments. A row's last vector is masked, so that its length costs no loop.
#include "cpu/simd/reduce/sum_writer.hpp"

namespace onefold::cpu {
namespace {

using Doubles = Vector<double>;

constexpr int kPiece = 2048;

template <NarrowFloat T>
ONEFOLD_INLINE PlainSum sum_vectors(const T* row, int count) {
  Magnitudes<Vector<uint32_t>> ranges;
  Doubles chains[2] = {};
  const auto add = [&](Vector<float> values) {
    ranges.include_bits(bit_cast<Vector<uint32_t>>(values));
    for (int half = 0; half < 2; ++half) chains[half] += to_doubles(half_of<float>(values, half));
  };
  for (; count >= kLanes<float>; count -= kLanes<float>, row += kLanes<float>) {
    prefetch_ahead<1>(row);
    add(load_floats(row));
  }
  if (count > 0) add(load_floats(row, count));
  return {sum_of_lanes<double>(chains[0] + chains[1]),
          {greatest_lane<uint32_t>(ranges.largest), least_lane<uint32_t>(ranges.smallest)}};
}

template <NarrowFloat T>
ONEFOLD_INLINE Estimate sum_piece(const T* row, int count) {
  PlainSum plain;
  if (count <= 4) {
    for (int k = 0; k < count; ++k) plain.add(bit_cast<uint32_t>(static_cast<float>(row[k])));
  } else {
    plain = sum_vectors(row, count);
  }
  const auto [sum, range] = plain;
  constexpr int kUnusedBits = FloatLayout<float>::kFractionBits - FloatLayout<T>::kFractionBits;
  if (range.is_exact(log_ceiling(count) - kUnusedBits)) return {sum};
  return {sum, 0, static_cast<double>(count * count) * 0x1p-53 * bit_cast<float>(range.largest_bits())};
}

template <int kCount>
ONEFOLD_INLINE Estimate merge_lanes(const Estimated<Vector<double, kCount>>& lanes) {
  const auto half = [&](int which) {
    if constexpr (kCount == 2) {
      return Estimate{lanes.high[which], lanes.low[which], lanes.lost[which]};
    } else {
      return Estimated<Vector<double, kCount / 2>>{half_of<double, kCount>(lanes.high, which),
                                                   half_of<double, kCount>(lanes.low, which),
                                                   half_of<double, kCount>(lanes.lost, which)};
    }
  };
  auto merged = half(0);
  merged.merge(half(1));
  if constexpr (kCount == 2) {
    return merged;
  } else {
    return merge_lanes<kCount / 2>(merged);
  }
}

// Calls `use` with each vector of a row.
template <class Lane, class Use>
ONEFOLD_INLINE void each_vector(const void* row, int count, Use use) {
  const auto* at = static_cast<const Lane*>(row);
  for (; count >= kLanes<Lane>; count -= kLanes<Lane>, at += kLanes<Lane>) {
    prefetch_ahead<1>(at);
    use(load<Vector<Lane>>(at));
  }
  if (count > 0) use(load_first<Lane>(at, count));
}

ONEFOLD_INLINE Estimate sum_piece(const double* row, int count) {
  Estimated<Doubles> lanes;
  each_vector<double>(row, count, [&](Doubles values) { lanes.add(values); });
  return merge_lanes<kLanes<double>>(lanes);
}

// Adds neighbouring lanes until they have 64 bits.
template <class Lane>
ONEFOLD_INLINE Vector<int64_t> sum_neighbours(Vector<Lane> lanes) {
  if constexpr (sizeof(Lane) == 8) {
    return bit_cast<Vector<int64_t>>(lanes);
  } else {
    using Unsigned = BitsOf<Lane[2]>;
    using Pair = std::conditional_t<std::is_signed_v<Lane>, std::make_signed_t<Unsigned>, Unsigned>;
    constexpr int kBits = 8 * sizeof(Lane);
    const auto first = bit_cast<Vector<Pair>>(bit_cast<Vector<Unsigned>>(lanes) << kBits) >> kBits;
    return sum_neighbours<Pair>(first + (bit_cast<Vector<Pair>>(lanes) >> kBits));
  }
}

template <class T>
  requires(!Floating<T>)
ONEFOLD_INLINE Estimate sum_piece(const T* row, int count) {
  using Lane = Widened<T>;
  Vector<int64_t> low = {};
  Vector<int64_t> high = {};
  each_vector<Lane>(row, count, [&](Vector<Lane> values) {
    if constexpr (std::is_same_v<T, BoolByte>) values = lane_min(values, Vector<Lane>{} + 1);
    if constexpr (sizeof(T) == 8) {
      low += bit_cast<Vector<int64_t>>(values & 0xffffffff);
      high += bit_cast<Vector<int64_t>>(values >> 32);
    } else {
      low += sum_neighbours<Lane>(values);
    }
  });
  // Each of the two is below 2^43.
  Estimate sum{static_cast<double>(sum_of_lanes<int64_t>(low))};
  if constexpr (sizeof(T) == 8) sum.add(static_cast<double>(sum_of_lanes<int64_t>(high)) * 0x1p32);
  return sum;
}

// In pieces, since the error bound of a plain sum grows with the square of its length.
template <class T>
__attribute__((noinline)) bool put_long_row(const SumWriter& writer, int64_t at, const T* row,
                                            int64_t count) {
  if (count > kLongestRow) return false;
  Estimate sum;
  for (int k = 0; k < count; k += kPiece) sum.merge(sum_piece(row + k, lesser<int>(kPiece, count - k)));
  return writer.put(at, count, sum);
}

template <class T>
__attribute__((flatten)) void sum_rows_of(const LineJob& job, int64_t first, int64_t end) {
  const Lines& lines = job.lines;
  const SumWriter writer(job);
  const T* const data = static_cast<const T*>(lines.data);
  for (int64_t k = first; k < end; ++k) {
    const Line line = lines.line(k);
    const T* row = data + line.start.input + line.first;
    const int64_t count = line.length();
    const bool certain = count <= kPiece
                             ? writer.put(line.start.result, count, sum_piece(row, static_cast<int>(count)))
                             : put_long_row(writer, line.start.result, row, count);
    if (!certain) reduce_line(job, line);
  }
}

}  // namespace

template <>
void sum_rows<kThisIsa>(const LineJob& job, int64_t first, int64_t end) {
  visit(job.lines.type, []<class T>() { return &sum_rows_of<T>; })(job, first, end);
}

}  // namespace onefold::cpu
