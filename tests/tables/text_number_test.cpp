// The text of a cell, against MPFR.
#include <gtest/gtest.h>
#include <mpfr.h>

#include <cmath>
#include <random>

#include "cpu/isa.hpp"
#include "text/number.hpp"
#include "text/short_number.hpp"

namespace onefold::text {
namespace {

double nearest_double(const std::string& text) {
  mpfr_t exact;
  mpfr_init2(exact, 4000);
  mpfr_set_str(exact, text.c_str(), 10, MPFR_RNDN);
  const double value = mpfr_get_d(exact, MPFR_RNDN);
  mpfr_clear(exact);
  return value;
}

// Returns whether the quick parser took it.
bool expect_nearest(const std::string& text) {
  const auto expected = std::bit_cast<std::uint64_t>(nearest_double(text));
  EXPECT_EQ(std::bit_cast<std::uint64_t>(read_number(text, '.', false).value().value), expected) << text;
  const std::string padded = text + ",123456789" + std::string(kPadding, '7');
#ifdef __x86_64__
  if (cpu::is_supported(cpu::Isa::avx2)) {
    const QuickNumber found = short_number(padded.data(), '.');
    const bool is_short = text.size() - text.starts_with('-') <= 15 &&
                          text.find_first_of("e+") == std::string::npos && text.back() != '.';
    EXPECT_EQ(found.end, is_short ? &padded[text.size()] : nullptr) << text;
    EXPECT_TRUE(!is_short || std::bit_cast<std::uint64_t>(found.value) == expected) << text;
  }
#endif
  const QuickNumber quick = quick_number(padded.data(), '.');
  if (quick.end != &padded[text.size()]) return false;
  EXPECT_EQ(std::bit_cast<std::uint64_t>(quick.value), expected) << text;
  return true;
}

TEST(TextNumbers, RandomSpellingsAreRoundedOnce) {
  std::mt19937_64 random(1);
  const auto digits = [&](std::size_t most) {
    std::string text(random() % (most + 1), '0');
    for (char& digit : text) digit = static_cast<char>('0' + (random() % 10));
    return text;
  };
  int quick = 0;
  for (int round = 0; round < 60'000; ++round) {
    std::string text = (round % 2 == 0 ? "-" : "") + digits(round % 5 == 0 ? 26 : 4);
    text += round % 7 == 0 ? "3" + digits(1) : "." + digits(round % 3 == 0 ? 26 : 16) + "1";
    if (round % 4 == 0) text += "e" + std::to_string(static_cast<int>(random() % 70) - 35);
    quick += expect_nearest(text) ? 1 : 0;
  }
  EXPECT_GT(quick, 30'000);
}

TEST(TextNumbers, TiesAndTheirNeighbours) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 5000; ++round) {
    const std::uint64_t odd = (std::uint64_t{1} << 53) | (random() >> 11) | 1;
    for (const int step : {-1, 0, 1}) {
      expect_nearest(std::to_string((odd << (round % 10)) + step) + "e0");
      expect_nearest(std::to_string((odd << (round % 10)) + step));
      expect_nearest(std::to_string((odd * 125) + step) + "e-3");
    }
  }
  for (const char* text :
       {"0", "-0", "-0.0", "0e99", "1e23", "1e-27", "9999999999999999999e27", "4.9e-324", "2.4e-324",
        "2.5e-324", "1e-999", "1.7976931348623157e308", "0.9999999999999999999", "5.", "+5"}) {
    expect_nearest(text);
  }
}

TEST(TextNumbers, Kinds) {
  const auto kind = [](const char* text) { return read_number(text, '.', false).value().kind; };
  EXPECT_EQ(kind("-9223372036854775808"), NumberKind::int64);
  EXPECT_EQ(kind("9223372036854775807"), NumberKind::int64);
  EXPECT_EQ(kind("9223372036854775808"), NumberKind::uint64);
  EXPECT_EQ(kind("-9223372036854775809"), NumberKind::long_integer);
  EXPECT_EQ(kind("18446744073709551616"), NumberKind::long_integer);
  EXPECT_EQ(kind("1e3"), NumberKind::decimal);
  EXPECT_TRUE(read_number("1e309", '.', false).value().overflows);
  EXPECT_EQ(read_number("-Infinity", '.', false).value().value, -INFINITY);
}

TEST(TextNumbers, MarksAndThousands) {
  for (const char* text :
       {"-1,234.5", "-1 234.5", "-1'234.5", "\u22121\u00a0234.5", "-1.2345D+03", "-01234.50"})
    EXPECT_EQ(read_number(text, '.', true).value().value, -1234.5) << text;
  EXPECT_EQ(read_number("1.234.567,25", ',', true).value().value, 1234567.25);
  EXPECT_FALSE(read_number("1,234.5", '.', false));
  for (const char* text :
       {"",      "-",   ".",         "e5",    "1e",  "1e+", "0x10", "1,23", "1,2345",     "0,123", "1234,567",
        "1.2.3", "1 2", "1,234 567", "1_000", "12%", "$5",  "--1",  "1d3",  "2020-01-02", "nan",   "1,"}) {
    EXPECT_FALSE(read_number(text, '.', true)) << text;
  }
}

}  // namespace
}  // namespace onefold::text
