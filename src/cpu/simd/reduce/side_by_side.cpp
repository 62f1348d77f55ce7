// Short lines of any type, a lane for each. Their elements are staged as doubles, with NaN where there is
// none. A line whose results are not ordinary, or not certain, is done again by itself.
#include "cpu/reduce/lines.hpp"
#include "cpu/simd/lanes.hpp"

namespace onefold::cpu {
namespace {

using L = SimdLanes<double>;
using Doubles = Vector<double>;
using Integers = Vector<int64_t>;  // also masks, which are 0 or -1

constexpr int kSide = kLanes<double>;
constexpr double kAbsent = __builtin_nan("");

struct Stage {
  Doubles values[kShortLine];
  Line lines[kSide];
  Integers counts;  // NaNs included
  int used;         // lanes
  int steps;
};

// Fills `lane`, and returns the count. That is 0, so not ordinary, if a double cannot hold an element.
template <class T>
ONEFOLD_INLINE int64_t stage_line(const Lines& lines, const Line& line, double* lane) {
  const T* data = static_cast<const T*>(lines.data);
  bool fits = true;
  const auto stage = [&](int64_t k, int64_t offset) {
    const auto value = static_cast<double>(static_cast<Widened<T>>(data[offset]));
    if constexpr (OneOf<T, int64_t, uint64_t>) fits &= absolute(value) < 0x1p53;
    lane[k * kSide] = value;
  };
  const int64_t length = line.length();
  int64_t count = length;
  if (lines.is_regular()) {
    const int64_t stride = lines.stride();
    const int64_t first = line.start.input + (line.first * stride);
#pragma GCC unroll 4
    for (int64_t k = 0; k < length; ++k) stage(k, first + (k * stride));
  } else {
    for (int64_t k = 0; k < length; ++k) {
      const Offsets at = lines.reduced.at(line.first + k, line.start);
      stage(k, at.input);
      // All ones are a NaN. No branch, since masks are often random.
      const int64_t absent = lines.admits(at) ? 0 : -1;
      lane[k * kSide] = bit_cast<double>(bit_cast<int64_t>(lane[k * kSide]) | absent);
      count += absent;
    }
  }
  return fits ? count : 0;
}

// Stages the next short lines from line `next` on, and does the long ones between them.
template <class T>
void fill(const LineJob& job, int64_t& next, int64_t end, Stage& stage) {
  const Lines& lines = job.lines;
  auto* cells = reinterpret_cast<double*>(stage.values);
  int used = 0;
  int64_t steps = 0;
  int64_t number = next;
  for (; used < kSide && number < end; ++number) {
    const Line& line = stage.lines[used] = lines.line(number);
    if (line.length() > kShortLine) {
      reduce_line(job, line);
      continue;
    }
    for (; steps < line.length(); ++steps) stage.values[steps] = L::all(kAbsent);
    if (line.length() < steps) {
      for (int64_t k = line.length(); k < steps; ++k) cells[(k * kSide) + used] = kAbsent;
    }
    stage.counts[used] = stage_line<T>(lines, line, cells + used);
    ++used;
  }
  next = number;
  stage.used = used;
  stage.steps = static_cast<int>(steps);
}

struct LaneStates {
  Integers numbers = {};  // the elements that are not NaN
  Estimated<Doubles> values;
  Estimated<Doubles> squares;
  Integers places[2] = {};  // of the least and the greatest
};

// For elements of at most 24 bits, whose errors were added to `low` plainly. Those of the squares are
// multiples of 2^-48 of the least square, and add up to at most 2^-53 n times the sum; so they usually fit in
// 53 bits, and then those of the values do too.
void bound_losses(Estimated<Doubles>& values, Estimated<Doubles>& squares, Doubles least_square, double n) {
  const Doubles reach = n * squares.high;
  const Integers exact = reach < least_square * 0x1p57;
  squares.lost = exact ? Doubles{} : reach * (n * 0x1p-105);
  values.lost = exact ? Doubles{} : L::sqrt(reach) * (n * n * 0x1p-105);
}

// kShortSquares is kSquares for a type with short products.
template <bool kSums, bool kSquares, bool kExtremes, bool kShortSquares = false>
LaneStates reduce_lanes(const Stage& stage) {
  Integers numbers = {};
  Estimated<Doubles> values;
  Estimated<Doubles> squares;
  Integers places[2] = {};
  Integers least = Integers{} + INT64_MAX;
  Integers greatest = Integers{} + INT64_MIN;
  Integers place = {};
  Doubles least_square = L::all(kSafeGreatest);
  for (int step = 0; step < stage.steps; ++step, place += 1) {
    const Doubles staged = stage.values[step];
    const Integers present = staged == staged;  // NOLINT(misc-redundant-expression)
    numbers -= present;
    const auto value = bit_cast<Doubles>(bit_cast<Integers>(staged) & present);
    if constexpr (kShortSquares) {
      const Doubles square = value * value;
      values.low += add_with_error(values.high, value);
      squares.low += add_with_error(squares.high, square);
      least_square = lane_min(least_square, square == 0 ? least_square : square);
    } else {
      if constexpr (kSums) values.add(value);
      if constexpr (kSquares) add_product(squares, value, value);
    }
    if constexpr (kExtremes) {
      const Integers key = flip_negative<int64_t>(bit_cast<Integers>(staged));
      const Integers low = present ? key : least;
      const Integers high = present ? key : greatest;
      places[kLeast] = low < least ? place : places[kLeast];
      places[kGreatest] = high > greatest ? place : places[kGreatest];
      least = lane_min(least, low);
      greatest = lane_max(greatest, high);
    }
  }
  if constexpr (kShortSquares) bound_losses(values, squares, least_square, stage.steps);
  return {numbers, values, squares, {places[0], places[1]}};
}

class LaneWriter {
 public:
  LaneWriter(const LineJob& job, const Stage& stage, const LaneStates& states)
      : lines_(job.lines), out_(job.outputs), query_(job.outputs.query), stage_(stage), states_(states) {
    const Integers count = query_.skip_nan ? states.numbers : stage.counts;
    ordinary_ = (stage.counts > 0) & (count > 0) & (count == states.numbers);
    put(kCount, count);
    put(kMissing, stage.counts - count);
  }

  bool is_ordinary(int lane) const { return ordinary_[lane] != 0; }

  void put_moments() {
    if (!query_.wants_any(kOfSum | kOfSquares)) return;
    if (!fits_estimates(kShortLine, query_.ddof)) ordinary_ = Integers{};
    const auto given = given_estimates(__builtin_convertvector(states_.numbers, Doubles), query_.ddof);
    finish_moments<true>(query_, given, states_.values, states_.squares, {states_.values, states_.squares},
                         [&]<class Op>(Op /*op*/, const auto& finished, int /*degree*/) {
                           if (Op::kStatistic == kSum && query_.integer_sum) return put_integer_sums();
                           const Quotient<Doubles> result = as_quotient(finished);
                           ordinary_ &= ~result.undefined;
                           put(Op::kStatistic, result.value);
                         });
  }

  void put_extremes() const {
    const Integers least = put_extreme(kLeast, kMin, kArgmin);
    const Integers greatest = put_extreme(kGreatest, kMax, kArgmax);
    for (int lane = 0; query_.wants(kFormula) && lane < stage_.used; ++lane) {
      if (is_ordinary(lane))
        put_formula_of_ends(out_, stage_.lines[lane].start.result, least[lane], greatest[lane]);
    }
  }

 private:
  // Returns the extremes' bits.
  Integers put_extreme(Search search, Statistic value, Statistic index) const {
    if (!query_.wants(value) && !query_.wants(index) && !query_.wants(kFormula)) return Integers{};
    Integers indices = {};
    Integers bits = {};
    for (int lane = 0; lane < stage_.used; ++lane) {
      if (!is_ordinary(lane)) continue;
      const Line& line = stage_.lines[lane];
      indices[lane] = line.first + states_.places[search][lane];
      uint64_t chosen =
          load_bits(lines_.type, lines_.data, lines_.reduced.at(indices[lane], line.start).input);
      if (query_.has_initial) chosen = with_initial(search, chosen);
      bits[lane] = static_cast<int64_t>(chosen);
    }
    put(value, bits);
    put(index, indices);
    return bits;
  }

  uint64_t with_initial(Search search, uint64_t bits) const {
    const int64_t rank = rank_of_bits(lines_.type, bits);
    const int64_t other = rank_of_bits(lines_.type, query_.initial);
    return (search == kLeast ? other < rank : other > rank) ? query_.initial : bits;
  }

  void put(Statistic statistic, Integers bits) const {
    if (!query_.wants(statistic)) return;
    const int size = out_.size(statistic);
    void* target = out_.targets.of[statistic];
    for (int lane = 0, used = stage_.used; lane < used; ++lane)
      store_bits(size, target, stage_.lines[lane].start.result, bits[lane]);
  }

  void put(Statistic statistic, const Estimated<Doubles>& value) {
    const Doubles rounded = rounded_lanes(query_.rounded_type, value, ordinary_);
    if (query_.rounded_type == DType::float64) return put(statistic, bit_cast<Integers>(rounded));
    const auto singles = __builtin_convertvector(rounded, Vector<float, kSide>);
    put(statistic, __builtin_convertvector(bit_cast<Vector<uint32_t, kSide>>(singles), Integers));
  }

  // The terms are below 2^53 and few, so two doubles hold the sum, and an int64 each of them.
  void put_integer_sums() const {
    for (int lane = 0; lane < stage_.used; ++lane) {
      if (!is_ordinary(lane)) continue;
      out_.put_integer_sum(
          stage_.lines[lane].start.result,
          static_cast<int64_t>(states_.values.high[lane]) + static_cast<int64_t>(states_.values.low[lane]));
    }
  }

  const Lines& lines_;
  const Outputs& out_;
  const Query& query_;
  const Stage& stage_;
  const LaneStates& states_;
  Integers ordinary_;
};

}  // namespace

template <>
void reduce_side_by_side<kThisIsa>(const LineJob& job, int64_t first, int64_t end) {
  const Query& query = job.outputs.query;
  const bool extremes = query.wants_any(kOfExtremes | kOfPositions);
  const auto fill_stage = visit(job.lines.type, []<class T>() { return &fill<T>; });
  auto reduce_stage = reduce_lanes<false, false, true>;
  if (job.pass == Pass::sum) reduce_stage = reduce_lanes<true, false, false>;
  if (job.pass == Pass::everything)
    reduce_stage = extremes ? reduce_lanes<true, true, true> : reduce_lanes<true, true, false>;
  if (job.pass == Pass::everything && has_short_products(job.lines.type))
    reduce_stage = extremes ? reduce_lanes<true, true, true, true> : reduce_lanes<true, true, false, true>;
  Stage stage;
  stage.counts = Integers{};
  while (first < end) {
    fill_stage(job, first, end, stage);
    const LaneStates states = reduce_stage(stage);
    LaneWriter writer(job, stage, states);
    writer.put_moments();
    writer.put_extremes();
    for (int lane = 0; lane < stage.used; ++lane) {
      if (!writer.is_ordinary(lane)) reduce_line(job, stage.lines[lane]);
    }
  }
}

}  // namespace onefold::cpu
