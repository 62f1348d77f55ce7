// The error bounds that math.hpp states, against MPFR.
#include <gtest/gtest.h>
#include <mpfr.h>

#include <cmath>
#include <onefold/math.hpp>
#include <random>

namespace onefold::testing {
namespace {

template <class R>
class Math : public ::testing::Test {
 protected:
  using Limits = std::numeric_limits<R>;
  static constexpr int kRounds = 40'000;

  Math() { mpfr_inits2(120, x_, y_, right_, nullptr); }
  ~Math() override { mpfr_clears(x_, y_, right_, nullptr); }

  R between(double least, double most) {
    return static_cast<R>(std::uniform_real_distribution<double>(least, most)(random_));
  }

  // Near 1 every other time, and otherwise of any size.
  R positive(int round) {
    if (round % 2 == 0) return 1 + std::ldexp(between(-0.5, 1), -static_cast<int>(random_() % 8));
    return std::exp2(between(Limits::min_exponent - Limits::digits, Limits::max_exponent - 0.01));
  }

  // In units in the last place of the right value. `compute` is an MPFR function of x and y.
  template <class Compute>
  double error_of(R found, R x, R y, Compute compute) {
    mpfr_set_d(x_, x, MPFR_RNDN);
    mpfr_set_d(y_, y, MPFR_RNDN);
    compute(right_, x_, y_);
    const auto rounded = static_cast<R>(mpfr_get_d(right_, MPFR_RNDN));
    if (std::isinf(rounded) || rounded == 0)
      return found == rounded || found == Limits::denorm_min() ? 0 : INFINITY;
    const long exponent = std::max<long>(mpfr_get_exp(right_), Limits::min_exponent);
    mpfr_sub_d(right_, right_, found, MPFR_RNDN);
    mpfr_mul_2si(right_, right_, Limits::digits - exponent, MPFR_RNDN);
    return std::abs(mpfr_get_d(right_, MPFR_RNDN));
  }

 private:
  std::mt19937_64 random_{1};
  mpfr_t x_;
  mpfr_t y_;
  mpfr_t right_;
};

using Reals = ::testing::Types<float, double>;
TYPED_TEST_SUITE(Math, Reals);

TYPED_TEST(Math, ExpIsWithinTwoUnits) {
  for (int round = 0; round < this->kRounds; ++round) {
    const double reach = round % 2 == 0 ? 3 : (sizeof(TypeParam) == 4 ? 110 : 760);
    const TypeParam x = this->between(-reach, reach);
    const auto exact = [](mpfr_t to, mpfr_t a, mpfr_t) { mpfr_exp(to, a, MPFR_RNDN); };
    ASSERT_LE(this->error_of(math::exp(x), x, 0, exact), 2) << x;
  }
}

TYPED_TEST(Math, LogIsWithinFourUnits) {
  for (int round = 0; round < this->kRounds; ++round) {
    const TypeParam x = this->positive(round);
    const auto exact = [](mpfr_t to, mpfr_t a, mpfr_t) { mpfr_log(to, a, MPFR_RNDN); };
    ASSERT_LE(this->error_of(math::log(x), x, 0, exact), 4) << x;
  }
}

TYPED_TEST(Math, PowIsWithinItsBound) {
  for (int round = 0; round < this->kRounds; ++round) {
    const TypeParam x = this->positive(round);
    const TypeParam y = round % 3 == 0 ? this->between(-200, 200) : this->between(-3, 3);
    const auto exact = [](mpfr_t to, mpfr_t a, mpfr_t b) { mpfr_pow(to, a, b, MPFR_RNDN); };
    ASSERT_LE(this->error_of(math::pow(x, y), x, y, exact), 3 + (2 * std::abs(y))) << x << " " << y;
  }
}

TYPED_TEST(Math, SpecialValuesAreTheStandardLibrarys) {
  using R = TypeParam;
  const auto same = [](R a, R b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (const R x : {R{0}, R{INFINITY}, R{-INFINITY}, R{NAN}, R{2000}, R{-2000}}) {
    EXPECT_TRUE(same(math::exp(x), std::exp(x))) << x;
  }
  for (const R x : {R{0}, R{1}, R{-1}, R{INFINITY}, R{NAN}})
    EXPECT_TRUE(same(math::log(x), std::log(x))) << x;
  for (const R x : {R{0}, R{0.5}, R{1}, R{2}, R{INFINITY}, R{NAN}}) {
    for (const R y : {R{0}, R{1}, R{-3}, R{5000}, R{INFINITY}, R{-INFINITY}, R{NAN}}) {
      EXPECT_TRUE(same(math::pow(x, y), std::pow(x, y))) << x << " " << y;
    }
  }
}

}  // namespace
}  // namespace onefold::testing
