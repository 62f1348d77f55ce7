// The arithmetic by itself, against GMP: digits, long numbers, and the error bounds of estimates.
#include <gtest/gtest.h>

#include <cmath>

#include "onefold/exact/exact.hpp"
#include "onefold/exact/limb_sums.hpp"
#include "onefold/exact/plain_sum.hpp"
#include "onefold/exact/spilling_sum.hpp"
#include "onefold/exact/terms.hpp"
#include "support/oracle.hpp"
#include "support/samples.hpp"

namespace onefold::testing {
namespace {

using namespace detail;

mpq_class times_power_of_two(const mpq_class& value, int exponent) {
  return exponent >= 0 ? mpq_class(value << exponent) : mpq_class(value >> -exponent);
}

mpq_class of_digits(const int64_t* digits, int count, int lowest) {
  mpz_class total;
  for (int k = count - 1; k >= 0; --k) total = (total << 32) + digits[k];
  return times_power_of_two(total, lowest);
}

mpq_class rational(const Exact& value) {
  return of_digits(value.digits, value.count, 32 * value.lowest) * (value.negative ? -1 : 1);
}

class Arithmetic : public ::testing::Test {
 protected:
  int below(int limit) { return static_cast<int>(random() % limit); }

  // Digits of all ones and of zeros find the carries, and the wrong guesses of a division.
  Exact any_exact() {
    const int count = 2 + below(below(4) == 0 ? 40 : 5);
    int64_t* digits = arena.take(count);
    for (int k = 0; k < count; ++k)
      digits[k] = std::array<int64_t, 4>{0, 1, 0xffffffff, static_cast<uint32_t>(random())}[below(4)];
    digits[count - 1] = -below(2);
    return Exact::of_digits(digits, count, below(9) - 4, &arena);
  }

  double any_double(int binades) {
    const int bits = below(2) == 0 ? 53 : 1 + below(53);
    return std::ldexp(static_cast<double>(random() >> (64 - bits)), below(2 * binades) - binades - bits) *
           (below(2) == 0 ? 1 : -1);
  }

  // With the value that it stands for, which is as far off as it allows.
  std::pair<Estimate, mpq_class> any_estimate(int binades) {
    Estimate estimate{any_double(binades)};
    if (below(3) > 0) estimate.low = estimate.high * any_double(4) * (below(4) == 0 ? 1 : 0x1p-53);
    if (below(3) == 0) estimate.lost = std::abs(estimate.high) * std::ldexp(1, -10 - below(110));
    return {estimate, mpq_class(estimate.high) + estimate.low + (mpq_class(estimate.lost) * (below(3) - 1))};
  }

  // Returns whether the estimate claims anything.
  static bool expect_bounded(const Estimate& found, const mpq_class& right, const char* operation) {
    if (!is_in_range(found)) return false;
    EXPECT_LE(abs(right - found.high - found.low), 2 * mpq_class(found.lost))
        << operation << ' ' << found.high;
    return true;
  }

  Random random{1};
  std::vector<int64_t> room = std::vector<int64_t>(2000);
  DigitArena arena{room.data()};
};

TEST_F(Arithmetic, TheSplitIntoDigitsLosesNothing) {
  for (int round = 0; round < 3000; ++round) {
    const uint64_t word = random() >> below(64);
    const auto position = static_cast<unsigned>(below(100));
    const auto value_of = [](const DigitParts& split) {
      for (const int64_t part : split.parts) EXPECT_LT(std::abs(part), int64_t{1} << 32);
      return of_digits(split.parts, 3, 32 * static_cast<int>(split.digit));
    };
    ASSERT_EQ(value_of({static_cast<int64_t>(~word), position}), mpz_class(static_cast<int64_t>(~word))
                                                                     << position);
    ASSERT_EQ(value_of({word, position, true}), -(mpz_class(word) << position));
  }
}

TEST_F(Arithmetic, LimbsAndRestsLoseNothing) {
  using Limbs = LimbSums<true>;
  for (int top = Limbs::kLeastTop; top <= Limbs::kGreatestTop; ++top) {
    Limbs limbs;
    limbs.start(top);
    mpq_class sum;
    mpq_class squares;
    for (int k = 0; k < Limbs::kMostTerms; ++k) {
      // Every third table is filled with the largest value that it takes.
      const float any = std::ldexp(static_cast<float>(below(1 << 25) - (1 << 24)), top - 24 - below(60));
      const float value = top % 3 == 0 ? std::ldexp(top % 2 == 0 ? 1.0F : -1.0F, top) : any;
      const float rest = limbs.add(value);
      ASSERT_TRUE(rest == 0 || std::abs(value) < std::ldexp(1.0, top - 21));
      const mpq_class kept = mpq_class(value) - rest;
      sum += kept;
      squares += kept * kept;
    }
    const auto from = [](mpq_class& total) {
      return [&total](int64_t part, int exponent) { total -= times_power_of_two(part, exponent); };
    };
    limbs.drain(top, from(sum), from(squares));
    ASSERT_TRUE(sum == 0 && squares == 0) << top;
  }
}

TEST_F(Arithmetic, LongSumsProductsAndQuotients) {
  for (int round = 0; round < 20000; ++round) {
    arena.next = room.data();
    const Exact a = any_exact();
    const Exact b = any_exact();
    ASSERT_EQ(rational(a + b), rational(a) + rational(b));
    ASSERT_EQ(rational(a - b), rational(a) - rational(b));
    ASSERT_EQ(rational(a * b), rational(a) * rational(b));
    // A product divides evenly, and its neighbours only just fail to.
    const Exact top = below(2) == 0 ? a : (a * b) + Exact::of(below(3) - 1, &arena);
    const Unrounded found = ratio(top, b);
    ASSERT_EQ(found.undefined, b.count == 0);
    if (found.undefined) continue;
    const mpq_class right = rational(top) / rational(b);
    const mpz_class significand = (mpz_class(static_cast<uint64_t>(found.significand >> 64)) << 64) +
                                  static_cast<uint64_t>(found.significand);
    const mpq_class rest = times_power_of_two(abs(right), -found.exponent) - significand;
    ASSERT_TRUE(rest >= 0 && rest < 1 && found.sticky == (rest != 0) && found.negative == (right < 0))
        << round;
    ASSERT_TRUE(right == 0 || found.significand >> 127 == 1);
  }
}

TEST_F(Arithmetic, ARootOfARatioIsRoundedOnce) {
  for (int round = 0; round < 3000; ++round) {
    arena.next = room.data();
    const Exact a = any_exact();
    const Exact b = any_exact();
    const Exact top = below(2) == 0 ? a * a : (a * a) + (b * b);
    if (b.count == 0) continue;
    for (const DType type : {DType::float32, DType::float64})
      ASSERT_EQ(round_to(format_of(type), root(ratio(top, b * b))),
                nearest(rational(top) / rational(b * b), true, size_of(type)));
  }
}

TEST_F(Arithmetic, EveryEstimateHoldsItsTrueValue) {
  int claims = 0;
  for (int round = 0; round < 20000 && !HasFailure(); ++round) {
    const int binades = std::array{2, 60, 1070}[below(3)];
    const auto [a, x] = any_estimate(std::min(binades, 1000));
    const auto [b, y] = any_estimate(std::min(binades, 1000));
    const Exactly<double> c{any_double(binades)};
    const Whole<double> count{{static_cast<double>(1 + (random() >> (11 + below(53))))}};
    if (!is_finite(c.value)) continue;
    claims += expect_bounded(a + b, x + y, "sum") + expect_bounded(a - c, x - c.value, "difference");
    claims += expect_bounded(c * c, mpq_class(c.value) * c.value, "square") +
              expect_bounded(a * c, x * c.value, "multiple");
    claims += expect_bounded(a * b, x * y, "product") +
              expect_bounded(ratio(a, count).value, x / count.value, "mean");
    if (y != 0) claims += expect_bounded(ratio(a, b).value, x / y, "ratio");
    if (const Estimate found = root(a); x >= 0 && is_in_range(found)) {
      const mpq_class middle = mpq_class(found.high) + found.low;
      const mpq_class least = middle - (2 * mpq_class(found.lost));
      const mpq_class most = middle + (2 * mpq_class(found.lost));
      EXPECT_TRUE((least <= 0 || least * least <= x) && x <= most * most) << "root " << a.high;
    }
  }
  EXPECT_GT(claims, 120000);  // or "unknown" would do for every answer
}

TEST_F(Arithmetic, ARoundingThatIsCertainIsRight) {
  int certain = 0;
  for (int round = 0; round < 20000; ++round) {
    const auto [estimate, value] = any_estimate(below(2) == 0 ? 2 : 160);
    const DType type = below(2) == 0 ? DType::float32 : DType::float64;
    if (uint64_t bits = 0; round_if_certain(type, estimate, bits)) {
      ASSERT_EQ(bits, nearest(value, false, size_of(type))) << estimate.high;
      ++certain;
    }
  }
  EXPECT_GT(certain, 15000);
}

TEST_F(Arithmetic, APlainSumThatSaysItIsExactIs) {
  int exact = 0;
  for (int round = 0; round < 4000; ++round) {
    const int count = 1 + below(40);
    const int binades = 1 + below(20);
    const double scale = std::ldexp(1, below(240) - 140);
    PlainSum plain;
    mpq_class right;
    for (int k = 0; k < count; ++k) {
      const auto value = static_cast<float>(below(9) == 0 ? 0 : any_double(binades) * scale);
      plain.add(bit_cast<uint32_t>(value));
      right += value;
    }
    if (!plain.is_exact(count)) continue;
    ASSERT_EQ(right, plain.sum);
    ++exact;
  }
  EXPECT_GT(exact, 1000);
}

TEST_F(Arithmetic, SpillingSumsAndFactorsKeepEveryBit) {
  Sums sums{};
  SpillingSum values;
  SpillingProducts products;
  std::vector<int64_t> cubes(210);
  mpq_class right[3];
  for (int k = 0; k < 500; ++k) {
    const double x = any_double(k % 2 == 0 ? 3 : 1020);
    values.add_any(x, sums, UnsharedAdd{});
    products.add_product(x, x, sums, UnsharedAdd{});
    const Scaled decoded(DType::float64, bit_cast<uint64_t>(x));
    const Factor<1> factor{{decoded.magnitude}, decoded.exponent, decoded.negative};
    Power<3>::of(factor, factor).add_to(cubes.data(), -3 * 1074, UnsharedAdd{});
    mpq_class power = 1;
    for (mpq_class& sum : right) sum += power *= x;
  }
  values.drain([&](double part) { deposit(sums.values, part, UnsharedAdd{}); });
  products.drain([&](double part) { deposit(sums.squares, part, UnsharedAdd{}); });
  EXPECT_EQ(rational(Exact::of(sums.values, sums.values.used())), right[0]);
  EXPECT_EQ(rational(Exact::of(sums.squares, sums.squares.used())), right[1]);
  EXPECT_EQ(of_digits(cubes.data(), 210, -3 * 1074), right[2]);
}

}  // namespace
}  // namespace onefold::testing
