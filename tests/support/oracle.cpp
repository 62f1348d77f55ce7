#include "support/oracle.hpp"

#include <mpfr.h>

#include <bit>
#include <cmath>
#include <limits>
#include <ostream>

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t;

constexpr int kScale = 1074;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Real {
 public:
  explicit Real(mpfr_prec_t precision) { mpfr_init2(value_, precision); }
  ~Real() { mpfr_clear(value_); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;

  mpfr_ptr get() { return value_; }

  // After an inexact truncation, sets the last bit: a later rounding to fewer bits is then a single one.
  void round_to_odd(int inexact) {
    if (inexact == 0 || mpfr_min_prec(value_) == mpfr_get_prec(value_)) return;
    mpfr_signbit(value_) != 0 ? mpfr_nextbelow(value_) : mpfr_nextabove(value_);
  }

 private:
  mpfr_t value_;
};

uint64_t bits_of(double value, int bytes) {
  return bytes == 8 ? std::bit_cast<uint64_t>(value)
                    : std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

// numerator / denominator / 2^scale, or its root.
uint64_t rounded(const mpz_class& numerator, const mpz_class& denominator, int scale, bool root, int bytes) {
  Real exact(static_cast<mpfr_prec_t>(mpz_sizeinbase(numerator.get_mpz_t(), 2)) + 1);
  mpfr_set_z_2exp(exact.get(), numerator.get_mpz_t(), -scale, MPFR_RNDN);
  Real quotient(256);
  quotient.round_to_odd(mpfr_div_z(quotient.get(), exact.get(), denominator.get_mpz_t(), MPFR_RNDZ));
  Real result(100);
  result.round_to_odd(root ? mpfr_sqrt(result.get(), quotient.get(), MPFR_RNDZ)
                           : mpfr_set(result.get(), quotient.get(), MPFR_RNDZ));
  return bits_of(bytes == 8 ? mpfr_get_d(result.get(), MPFR_RNDN) : mpfr_get_flt(result.get(), MPFR_RNDN),
                 bytes);
}

mpz_class scaled(double finite) {
  int exponent = 0;
  const mpz_class significand(std::ldexp(std::frexp(finite, &exponent), 53));
  const int shift = exponent - 53 + kScale;
  return shift >= 0 ? mpz_class(significand << shift) : mpz_class(significand >> -shift);
}

mpz_class integer_of(DType type, uint64_t bits) {
  if (type == DType::boolean) return bits != 0 ? 1 : 0;
  const int width = 8 * size_of(type);
  const bool negative = is_signed_integer(type) && (bits >> (width - 1)) != 0;
  return mpz_class(bits) - (mpz_class(negative ? 1 : 0) << width);
}

uint64_t nothing_left(DType type, bool least) {
  if (is_float(type)) {
    const FloatFields layout = layout_of(type);
    return static_cast<uint64_t>((2 * layout.top_field) + 1) << (layout.fraction_bits - 1);
  }
  if (type == DType::boolean) return least ? 1 : 0;
  const uint64_t top_bit = uint64_t{1} << ((8 * size_of(type)) - 1);
  if (is_signed_integer(type)) return least ? top_bit - 1 : top_bit;
  return least ? top_bit + (top_bit - 1) : 0;
}

}  // namespace

FloatFields layout_of(DType type) {
  switch (type) {
    case DType::float16: return {10, 31, 0x8000};
    case DType::bfloat16: return {7, 255, 0x8000};
    case DType::float32: return {23, 255, 0x80000000};
    default: return {52, 2047, 0x8000000000000000};
  }
}

double value_of(DType type, uint64_t bits) {
  const FloatFields layout = layout_of(type);
  const auto field = static_cast<int>((bits & (layout.sign - 1)) >> layout.fraction_bits);
  const double fraction =
      std::ldexp(static_cast<double>(bits % (uint64_t{1} << layout.fraction_bits)), -layout.fraction_bits);
  const int bias = layout.top_field / 2;
  double magnitude = field == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, field - bias);
  if (field == layout.top_field) magnitude = fraction == 0 ? kInfinity : kNan;
  return (bits & layout.sign) != 0 ? -magnitude : magnitude;
}

mpz_class exact_of(DType type, uint64_t bits) {
  static_assert(kExactScale == kScale);
  return is_float(type) ? scaled(value_of(type, bits)) : mpz_class(integer_of(type, bits) << kScale);
}

uint64_t nearest(const mpz_class& value, int scale, bool root, int bytes) {
  return rounded(value, 1, scale, root, bytes);
}

uint64_t nearest(const mpq_class& value, bool root, int bytes) {
  return rounded(value.get_num(), value.get_den(), 0, root, bytes);
}

std::ostream& operator<<(std::ostream& out, const Answers& a) {
  return out << "count " << a.count << " missing " << a.missing << " sum " << a.sum << std::hex << " mean "
             << a.mean << " var " << a.var << " std " << a.std << " min " << a.min << " max " << a.max
             << std::dec << " argmin " << a.argmin << " argmax " << a.argmax;
}

void Oracle::add_extremes(const mpz_class& order, uint64_t bits) {
  if (least_.index < 0 || order < least_.order) least_ = {order, bits, count_};
  if (greatest_.index < 0 || order > greatest_.order) greatest_ = {order, bits, count_};
}

void Oracle::add(uint64_t bits, int64_t times) {
  mpz_class value;
  if (!is_float(type_)) {
    value = integer_of(type_, bits);
    add_extremes(value, type_ == DType::boolean ? value.get_ui() : bits);
  } else if (const double real = value_of(type_, bits); std::isnan(real)) {
    if (nans_ == 0) first_nan_ = count_;
    nans_ += times;
  } else if (std::isinf(real)) {
    (real > 0 ? positive_infinity_ : negative_infinity_) = true;
    add_extremes(mpz_class(real > 0 ? 1 : -1) << 3000, bits);
  } else {
    value = scaled(real);
    add_extremes(std::signbit(real) ? mpz_class(value - 1) : value, bits);
  }
  sum_ += value * times;
  squares_ += value * value * times;
  count_ += times;
}

void Oracle::answer_moments(Ask ask, Answers& answers) const {
  const int bytes =
      ask.rounded_bytes != 0 ? ask.rounded_bytes : (is_float(type_) && size_of(type_) < 8 ? 4 : 8);
  const int scale = is_float(type_) ? kScale : 0;
  const mpz_class n = answers.count;
  answers.mean = answers.var = answers.std = bits_of(kNan, bytes);
  if (nans_ > answers.missing || (positive_infinity_ && negative_infinity_)) {
    answers.sum = std::to_string(answers.mean);
  } else if (positive_infinity_ || negative_infinity_) {
    answers.mean = bits_of(positive_infinity_ ? kInfinity : -kInfinity, bytes);
    answers.sum = std::to_string(answers.mean);
  } else {
    const bool whole = !is_float(type_) && ask.rounded_bytes == 0;
    answers.sum = whole ? sum_.get_str() : std::to_string(rounded(sum_, 1, scale, false, bytes));
    if (n > 0) answers.mean = rounded(sum_, n, scale, false, bytes);
    if (n > 0 && n > ask.ddof) {
      const mpz_class spread = (n * squares_) - (sum_ * sum_);
      answers.var = rounded(spread, n * (n - ask.ddof), 2 * scale, false, bytes);
      answers.std = rounded(spread, n * (n - ask.ddof), 2 * scale, true, bytes);
    }
  }
}

Answers Oracle::answers(Ask ask) const {
  Answers answers;
  answers.missing = ask.skip_nan ? nans_ : 0;
  answers.count = count_ - answers.missing;
  answer_moments(ask, answers);
  const bool nan_wins = nans_ > 0 && !ask.skip_nan;
  answers.min = nan_wins || least_.index < 0 ? nothing_left(type_, true) : least_.bits;
  answers.max = nan_wins || least_.index < 0 ? nothing_left(type_, false) : greatest_.bits;
  answers.argmin = nan_wins ? first_nan_ : least_.index;
  answers.argmax = nan_wins ? first_nan_ : greatest_.index;
  return answers;
}

}  // namespace onefold::testing
