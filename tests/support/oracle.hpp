// The right answers, from GMP and MPFR. Shares no arithmetic with the library.
#pragma once

#include <gmpxx.h>

#include <cstdint>
#include <iosfwd>
#include <onefold/dtype.hpp>
#include <string>

namespace onefold::testing {

struct FloatFields {
  int fraction_bits;
  int top_field;  // the exponent field of infinity
  std::uint64_t sign;
};

FloatFields layout_of(DType type);

// Any float element, exactly.
double value_of(DType type, std::uint64_t bits);

// A finite element, in units of 2^-kExactScale.
inline constexpr int kExactScale = 1074;
mpz_class exact_of(DType type, std::uint64_t bits);

// The bits of the float of `bytes` that is nearest to value / 2^scale, or to its root.
std::uint64_t nearest(const mpz_class& value, int scale, bool root, int bytes);
std::uint64_t nearest(const mpq_class& value, bool root, int bytes);

struct Ask {
  bool skip_nan = false;
  std::int64_t ddof = 0;
  int rounded_bytes = 0;  // 4 or 8, or 0 for the default
};

// Floats are held as bits, and an integer sum as its digits.
struct Answers {
  std::int64_t count = 0;
  std::int64_t missing = 0;
  std::string sum;
  std::uint64_t mean = 0;
  std::uint64_t var = 0;
  std::uint64_t std = 0;
  std::uint64_t min = 0;
  std::uint64_t max = 0;
  std::int64_t argmin = 0;
  std::int64_t argmax = 0;

  bool operator==(const Answers&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Answers& answers);

class Oracle {
 public:
  explicit Oracle(DType type) : type_(type) {}

  void add(std::uint64_t bits, std::int64_t times = 1);
  Answers answers(Ask ask) const;

 private:
  struct Extreme {
    mpz_class order;
    std::uint64_t bits = 0;
    std::int64_t index = -1;
  };

  void add_extremes(const mpz_class& order, std::uint64_t bits);
  void answer_moments(Ask ask, Answers& answers) const;

  DType type_;
  std::int64_t count_ = 0;
  std::int64_t nans_ = 0;
  std::int64_t first_nan_ = -1;
  bool positive_infinity_ = false;
  bool negative_infinity_ = false;
  mpz_class sum_;  // floats count in units of 2^-1074
  mpz_class squares_;
  Extreme least_;
  Extreme greatest_;
};

}  // namespace onefold::testing
