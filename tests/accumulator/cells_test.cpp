// Each cell of Accumulators holds its exact sum, and what a cell cannot take is an error.
#include <cmath>

#include "accumulator/placed.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::uint64_t, std::vector;

ON_HOST_AND_GPU(Cells);

Device device_for(bool on_gpu) { return on_gpu ? Device::cuda() : Device::cpu(); }

template <class T>
void expect_cells(const Accumulators<T>& cells, const vector<ExactSum>& exact) {
  const vector<float> floats = cells.template values<float>();
  const vector<double> doubles = cells.template values<double>();
  ASSERT_EQ(floats.size(), exact.size());
  for (size_t cell = 0; cell < exact.size(); ++cell) {
    ASSERT_EQ(bits_of(floats[cell]), exact[cell].bits<float>()) << name_of(dtype_of<T>) << ", cell " << cell;
    ASSERT_EQ(bits_of(doubles[cell]), exact[cell].bits<double>())
        << name_of(dtype_of<T>) << ", cell " << cell;
  }
}

// Runs of one index make a warp merge its terms.
template <class T>
void expect_deposit(Accumulators<T>& cells, const vector<T>& a, Random& random, const vector<T>& b = {}) {
  vector<ExactSum> exact(cells.size());
  vector<int> indices(a.size());
  for (size_t k = 0; k < a.size(); ++k) {
    indices[k] = k > 0 && random() % 4 == 0 ? indices[k - 1] : static_cast<int>(random() % cells.size());
    exact[indices[k]].add(a[k], b.empty() ? T{1} : b[k]);
  }
  cells.clear();
  deposit(cells, a, indices, 1, b);
  expect_cells(cells, exact);
}

template <class T>
void expect_kinds(Device device, const vector<Kind>& kinds, std::initializer_list<size_t> sizes) {
  Random random(sizeof(T));
  for (const size_t size : sizes) {
    Accumulators<T> cells(size, device);
    for (const Kind kind : kinds) {
      SCOPED_TRACE(::testing::Message() << size << " cells, kind " << static_cast<int>(kind));
      const vector<T> a = values_of<T>(kind, 2000, random);
      expect_deposit(cells, a, random);
      if (!std::is_same_v<T, double> || kind == Kind::positive)
        expect_deposit(cells, a, random, values_of<T>(kind, 2000, random));
    }
  }
}

TEST_P(Cells, AnyValues) {
  expect_kinds<float>(device_for(on_gpu()), all_kinds(), {1, 3, 777});
  expect_kinds<double>(device_for(on_gpu()), all_kinds(), {1, 3, 777});
  expect_kinds<int64_t>(device_for(on_gpu()), {Kind::narrow, Kind::wide}, {1, 777});
  expect_kinds<uint64_t>(device_for(on_gpu()), {Kind::narrow, Kind::huge}, {1, 777});
}

TEST_P(Cells, TooManyToInterleave) {
  expect_kinds<float>(device_for(on_gpu()), {Kind::specials, Kind::positive}, {17'000});
  expect_kinds<double>(device_for(on_gpu()), {Kind::wide, Kind::narrow}, {17'000});
}

TEST_P(Cells, OneOfEach) {
  expect_kinds<float>(device_for(on_gpu()), {Kind::specials}, {40});
  expect_kinds<double>(device_for(on_gpu()), {Kind::wide}, {40});
}

// Terms of one or two bits make ties, and near ties, in cells of one word and of two.
template <class T>
void expect_ties(Device device) {
  Random random;
  Accumulators<T> cells(3000, device);
  for (const int lowest : {-20, -30, -50, -140}) {
    for (const int binades : {28, 58}) {
      vector<T> terms(9000);
      for (T& term : terms)
        term = std::ldexp(static_cast<T>(static_cast<int>(random() % 7) - 3),
                          lowest + static_cast<int>(random() % binades));
      expect_deposit(cells, terms, random);
    }
  }
}

TEST_P(Cells, Ties) {
  expect_ties<float>(device_for(on_gpu()));
  expect_ties<double>(device_for(on_gpu()));
  Accumulators<float> one(1, device_for(on_gpu()));
  deposit(one, {2048, 0x1p-13F, 0x1p-50F}, {0, 0, 0});
  EXPECT_EQ(one.values()[0], 2048 + 0x1p-12F);
}

// A cell for each sign and binade is given a term with all bits set so often that its words wrap, and then
// wrap back.
template <class T>
void expect_wrapping_words(Device device, int binades, int64_t times) {
  using Limits = std::numeric_limits<T>;
  vector<T> terms;
  for (int exponent = Limits::max_exponent; exponent > Limits::min_exponent - Limits::digits;
       exponent -= binades) {
    for (const T sign : {1, -1}) terms.push_back(std::ldexp(sign * std::nextafter(T{1}, T{0}), exponent));
  }
  Accumulators<T> cells(terms.size(), device);
  vector<ExactSum> exact(terms.size());
  vector<int> indices(terms.size());
  for (const int64_t count : {times, times - 1}) {
    for (size_t k = 0; k < terms.size(); ++k) {
      indices[k] = static_cast<int>(k);
      exact[k].add(terms[k] = -terms[k], T{1}, count);
    }
    deposit(cells, terms, indices, count);
    expect_cells(cells, exact);
  }
}

TEST_P(Cells, EveryWordWrapsBothWays) {
  expect_wrapping_words<float>(device_for(on_gpu()), 1, 1100);
  expect_wrapping_words<double>(device_for(on_gpu()), 7, 4200);
}

template <class T>
void expect_ranges(Device device) {
  using Limits = std::numeric_limits<T>;
  Random random;
  for (int round = 0; round < 40; ++round) {
    vector<T> terms = values_of<T>(round % 2 == 0 ? Kind::narrow : all_kinds()[random() % 9], 300, random);
    TermRange range{Limits::max(), 0};
    for (const T term : terms) {
      if (term != 0)
        range = {std::min<double>(range.least, std::abs(term)),
                 std::max<double>(range.greatest, std::abs(term))};
    }
    if (range.greatest == 0) continue;
    terms.insert(terms.end(), {0, Limits::infinity(), Limits::quiet_NaN()});
    Accumulators<T> cells(9, device, range);
    expect_deposit(cells, terms, random);
    for (const T outlier : {std::nextafter(static_cast<T>(range.least), T{0}),
                            -std::nextafter(static_cast<T>(range.greatest), Limits::infinity())}) {
      if (outlier == 0 || std::isinf(outlier)) continue;
      cells.clear();
      deposit(cells, {outlier, -outlier}, {4, 4});
      EXPECT_TRUE(
          contains(message_of<ArgumentError>([&] { cells.values(); }), "cell 4 was given a term outside"));
    }
  }
}

TEST_P(Cells, ARangeTakesItsTermsAndRefusesOthers) {
  expect_ranges<float>(device_for(on_gpu()));
  expect_ranges<double>(device_for(on_gpu()));
}

TEST_P(Cells, ProductsPastFloat64AreAnError) {
  Accumulators<double> cells(2, device_for(on_gpu()));
  for (const double factor : {1e-300, 1e300}) {
    cells.clear();
    deposit(cells, {factor}, {1}, 1, {factor});
    EXPECT_TRUE(contains(message_of<ArgumentError>([&] { cells.values(); }), "cell 1"));
  }
}

TEST_P(Cells, AnIndexOutsideIsAnErrorUntilCleared) {
  Accumulators<float> cells(5, device_for(on_gpu()));
  for (const int index : {-1, 5}) {
    deposit(cells, {1.0F}, {index});
    EXPECT_TRUE(contains(message_of<ArgumentError>([&] { cells.values(); }), "outside [0, 5)"));
    cells.clear();
    EXPECT_EQ(cells.values(), vector<float>(5));
  }
}

TEST_P(Cells, IntegersAreExactOrAnError) {
  Accumulators<int64_t> cells(2, device_for(on_gpu()));
  deposit<int64_t>(cells, {INT64_MAX, INT64_MAX, INT64_MIN, INT64_MIN}, {0, 0, 0, 1});
  EXPECT_EQ(cells.values(), (vector<int64_t>{INT64_MAX - 1, INT64_MIN}));
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { cells.values<uint64_t>(); }),
                       "cell 1 does not fit in uint64"));
  deposit<int64_t>(cells, {2}, {0});
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { cells.values(); }), "cell 0 does not fit in int64"));
}

TEST_P(Cells, SizesAndBadArguments) {
  const Device device = device_for(on_gpu());
  EXPECT_EQ(Accumulators<float>(1, device).bytes_per_cell(), 160);
  EXPECT_EQ(Accumulators<double>(1, device).bytes_per_cell(), 400);
  EXPECT_EQ(Accumulators<int>(1, device).bytes_per_cell(), 40);
  EXPECT_EQ(Accumulators<float>(1, device, {1e-6, 1e3}).bytes_per_cell(), 32);
  EXPECT_EQ(Accumulators<double>(1, device, {1e-12, 1e3}).bytes_per_cell(), 40);
  EXPECT_LE(Accumulators<double>(1, device, {0, INFINITY}).bytes_per_cell(), 400);
  for (const TermRange range : {TermRange{2, 1}, {-1, 1}, {NAN, 1}})
    EXPECT_THROW(Accumulators<float>(1, device, range), ArgumentError);
  for (const size_t size : {size_t{1} << 40, SIZE_MAX})
    EXPECT_THROW(Accumulators<float>(size, device), OutOfMemory);

  Accumulators<float> none(0, device);
  none.clear();
  EXPECT_TRUE(none.values().empty());
  Accumulators<float> two(2, device);
  deposit(two, {3.0F}, {1});
  none = std::move(two);
  Placed<float> target(on_gpu(), {7, 7});
  none.values(into(target.data()));
  EXPECT_EQ(target.fetch(), (vector<float>{0, 3}));
  EXPECT_THROW(none.values(into<float>(nullptr)), ArgumentError);
}

TEST(HostCells, OneThreadAddsWithoutAtomics) {
  Accumulators<double> cells(200'000);
  const AccumulatorsRef<double> ref = cells.ref();
  for (int64_t k = 0; k < ref.size(); ++k) {
    for (const double term : {1e9, static_cast<double>(k) / 3, -1e9}) ref[k] += term;
  }
  const vector<double> values = cells.threads(3).values();
  for (int64_t k = 0; k < ref.size(); ++k) ASSERT_EQ(values[k], static_cast<double>(k) / 3);
  vector<double> target(cells.size());
  EXPECT_THROW(cells.values(on(nullptr), into(target.data())), ArgumentError);
}

TEST(HostCells, PendingAddsAreAllMade) {
  for (const int count : {0, 1, 31, 32, 33, 100}) {
    Accumulators<int> cells(3);
    {
      PendingAdds adds(cells.ref() + 1, Writers::one);
      for (int k = 1; k <= count; ++k) adds.add(1, -k);
    }
    EXPECT_EQ(cells.values(), (vector<int64_t>{0, 0, -count * (count + 1) / 2}));
  }
  Accumulators<float> cells(3, Device::cpu(), {1, 2});
  PendingAdds<float>{cells.ref()}.add(INT64_MAX, 1e-30F);
  EXPECT_THROW(cells.values(), ArgumentError);
}

}  // namespace
}  // namespace onefold::testing
