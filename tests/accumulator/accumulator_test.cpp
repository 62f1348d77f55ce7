// An Accumulator holds the exact sum, however its terms were ordered and split.
#include <algorithm>
#include <cmath>

#include "accumulator/placed.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t, std::vector;

ON_HOST_AND_GPU(OneSum);

static_assert(std::is_trivially_copyable_v<Accumulator<double>> &&
              std::is_trivially_copyable_v<Accumulator<int>>);

// All its bits, since rounding would hide a fault in the lowest or the highest words.
template <class T>
mpz_class exact_in(const Accumulator<T>& sum) {
  using Scale = detail::WordScale<T>;
  constexpr int kSpare = 64;
  Accumulator<T> all;
  all += sum;
  const auto& words = detail::AccumulatorInside::words(all);
  mpz_class exact;
  for (int k = 0; k < Scale::kCount; ++k)
    exact += mpz_class(words.word(k)) << (words.exponent_of(k) + ExactSum::kScale + kSpare);
  return exact >> kSpare;
}

template <class T>
void expect_total(const Total<T>& total, const ExactSum& exact) {
  EXPECT_TRUE(exact.others != 0 || exact_in(total.sum) == exact.finite);
  EXPECT_EQ(bits_of(total.as_float), exact.bits<float>());
  EXPECT_EQ(bits_of(total.as_double), exact.bits<double>());
  EXPECT_EQ(bits_of(total.sum.template value<double>()), exact.bits<double>());
}

template <class T>
void expect_every_way(bool on_gpu, vector<T> a, const vector<T>& b, Random& random, int64_t times = 1) {
  ExactSum exact;
  for (size_t k = 0; k < a.size(); ++k) exact.add(a[k], b.empty() ? T{1} : b[k], times);
  constexpr unsigned kBlocks[][3] = {{1, 1, 1}, {31, 1, 1}, {33, 1, 1}, {256, 1, 1}, {7, 5, 3}, {1024, 1, 1}};
  for (int number = 0; number <= static_cast<int>(on_gpu ? Way::odd_even_warp : Way::thread_atomic);
       ++number) {
    const auto way = static_cast<Way>(number);
    if (way == Way::subtracted && !b.empty()) continue;
    if (b.empty()) std::ranges::shuffle(a, random);
    const auto& block = kBlocks[random() % (way == Way::odd_even_warp ? 5 : 6)];
    const Launch launch{on_gpu, 1 + static_cast<unsigned>(random() % 4), {block[0], block[1], block[2]}};
    SCOPED_TRACE(::testing::Message() << name_of(dtype_of<T>) << ", way " << number << ", " << a.size()
                                      << (b.empty() ? " terms" : " products") << ", block " << block[0]);
    expect_total(add_up(way, launch, a, b, times),
                 way == Way::subtracted ? ExactSum{-exact.finite, -exact.others} : exact);
  }
}

template <class T>
void expect_kinds(bool on_gpu, const vector<Kind>& kinds, std::initializer_list<size_t> counts) {
  Random random(sizeof(T));
  for (const Kind kind : kinds) {
    SCOPED_TRACE(static_cast<int>(kind));
    for (const size_t count : counts) {
      const vector<T> a = values_of<T>(kind, count, random);
      expect_every_way(on_gpu, a, {}, random);
      expect_every_way(on_gpu, a, values_of<T>(kind, count, random), random);
    }
  }
}

TEST_P(OneSum, AnyOrderAndSplit) {
  expect_kinds<float>(on_gpu(), all_kinds(), {0, 1, 2, 5, 1500});
  expect_kinds<double>(on_gpu(), all_kinds(), {0, 1, 2, 5, 1500});
  expect_kinds<int64_t>(on_gpu(), {Kind::narrow, Kind::wide, Kind::huge}, {1, 1500});
  expect_kinds<uint64_t>(on_gpu(), {Kind::narrow, Kind::wide, Kind::huge}, {1, 1500});
}

// Small enough for compute-sanitizer.
TEST_P(OneSum, OneOfEach) {
  for (int round = 0; round < 2; ++round) {
    expect_kinds<float>(on_gpu(), {round == 0 ? Kind::positive : Kind::wide}, {300});
    expect_kinds<double>(on_gpu(), {round == 0 ? Kind::positive : Kind::wide}, {300});
  }
}

TEST_P(OneSum, TiesAndTheEndsOfTheRange) {
  Random random;
  const double most = std::numeric_limits<double>::max();
  const double least = std::numeric_limits<double>::denorm_min();
  for (const vector<double>& terms : vector<vector<double>>{{1, 0x1p-53},
                                                            {1, 0x1p-53, least},
                                                            {-1, -0x1p-53, least},
                                                            {1, 0x1p-24, 0x1p-80},
                                                            {most, most, -most},
                                                            {most, 0x1p970},
                                                            {most, 0x1p970, -least},
                                                            {1e308, 1e308, 1, -1e308, -1e308},
                                                            {-0.0, -0.0},
                                                            {0x1p-150, least},
                                                            {INFINITY, -most, -most},
                                                            {INFINITY, -INFINITY}}) {
    expect_every_way(on_gpu(), terms, {}, random);
  }
  expect_every_way<double>(on_gpu(), {most, -most, least, 0x1p-538}, {most, most, least, 0x1p-537}, random);
  expect_every_way<double>(on_gpu(), {INFINITY}, {0}, random);
  expect_every_way<double>(on_gpu(), {INFINITY}, {-least}, random);
  expect_every_way<float>(on_gpu(), {1, 0x1p-24F, 0x1p-149F}, {}, random);
  expect_every_way<float>(on_gpu(), {0x1p-75F, 0x1p-149F}, {0x1p-75F, 0x1p-149F}, random);
}

// Terms of one sign with all bits set, from each few binades, so often that their words wrap.
template <class T>
void expect_wrapping_words(bool on_gpu, int binades, int64_t times) {
  using Limits = std::numeric_limits<T>;
  for (const T sign : {1, -1}) {
    vector<T> terms;
    for (int exponent = Limits::max_exponent; exponent > Limits::min_exponent - Limits::digits;
         exponent -= binades)
      terms.push_back(std::ldexp(sign * std::nextafter(T{1}, T{0}), exponent));
    vector<T> sizes = terms;
    for (T& size : sizes) size = std::abs(size);
    for (const vector<T>& factors : {vector<T>{}, sizes}) {
      ExactSum exact;
      for (size_t k = 0; k < terms.size(); ++k)
        exact.add(terms[k], factors.empty() ? T{1} : factors[k], times);
      for (const Way way : {Way::each_atomic, Way::thread_atomic})
        expect_total(add_up(way, {on_gpu}, terms, factors, times), exact);
    }
  }
}

TEST_P(OneSum, EveryWordWrapsBothWays) {
  expect_wrapping_words<float>(on_gpu(), 1, 2100);
  expect_wrapping_words<double>(on_gpu(), 11, 4200);
  Random random;
  expect_every_way<int64_t>(on_gpu(), {INT64_MIN, INT64_MIN + 1}, {}, random, 5000);
  expect_every_way<int64_t>(on_gpu(), {INT64_MIN, INT64_MAX}, {INT64_MAX, -5}, random, 5000);
  expect_every_way<uint64_t>(on_gpu(), {UINT64_MAX}, {UINT64_MAX}, random, 5000);
}

template <class T>
void expect_room_for_all_terms(T a, T b) {
  Accumulator<T> sum;
  ExactSum exact;
  sum.add_product(a, b);
  exact.add(a, b);
  for (int doubling = 0; doubling < 63; ++doubling) sum += sum;
  EXPECT_TRUE(exact_in(sum) == exact.finite << 63);
  EXPECT_NO_THROW(sum.template value<double>());
  for (int doubling = 0; doubling < 100; ++doubling) sum += sum;
  EXPECT_THROW(sum.template value<double>(), OverflowError);
}

TEST(Accumulator, HoldsAsManyTermsAsItPromisesAndRefusesFarMore) {
  for (const int sign : {1, -1}) {
    expect_room_for_all_terms(std::numeric_limits<float>::max(), sign * std::numeric_limits<float>::max());
    expect_room_for_all_terms(std::numeric_limits<double>::max(), sign * std::numeric_limits<double>::max());
    expect_room_for_all_terms<int64_t>(INT64_MIN, sign * INT64_MAX);
  }
}

TEST(Accumulator, IntegersAreNeverNarrowed) {
  Accumulator<int> sum = INT64_MAX;
  sum += UINT64_MAX;
  sum -= INT64_MIN;
  sum += true;
  EXPECT_EQ(sum.value().to_string(), "36893488147419103231");
  EXPECT_THROW(static_cast<void>(static_cast<long long>(sum.value())), OverflowError);
  sum.add_product(UINT64_MAX, UINT64_MAX);
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { sum.value(); }), "128 bits"));
  EXPECT_EQ(sum.value<double>(), 0x1p128);
}

TEST(Accumulator, TakesRangesAndShortFloats) {
  const vector<double> x = {1e100, 3, -1e100};
  EXPECT_EQ(Accumulator<double>().add(x).value(), 3);
  EXPECT_EQ(Accumulator<double>().add_products(x, vector<float>{2, 5, 2}).value(), 15);
  EXPECT_TRUE(contains(
      message_of<ArgumentError>([&] { Accumulator<double>().add_products(x, vector<int>(2)); }), "3 and 2"));
  Accumulator<float> halves = Accumulator<float>::zero();
  halves += Float16{0x3c00};
  halves += BFloat16{0x4000};
  EXPECT_EQ(halves.value(), 3);
}

}  // namespace
}  // namespace onefold::testing
