// index_add and bincount against the oracle, and the labels of keys.
#include <map>

#include "support/keyed_tables.hpp"
#include "support/paths.hpp"

namespace onefold::testing {
namespace {

using detail::Context, std::int64_t, std::string, std::uint64_t, std::vector;

ON_EVERY_BACKEND(IndexAdd);
ON_EVERY_BACKEND(Keys);

// Of a float32 or float64 target.
uint64_t expected_element(DType type, uint64_t before, DType added_type, const Members& added) {
  const double old = value_of(type, before);
  double special = std::isfinite(old) ? 0 : old;
  mpz_class sum;
  for (const uint64_t bits : added.bits) {
    if (is_float(added_type) && !std::isfinite(value_of(added_type, bits))) {
      special += value_of(added_type, bits);
    } else {
      sum += exact_of(added_type, bits);
    }
  }
  if (std::isnan(old) || (special == 0 && sum == 0)) return before;
  if (special != 0) return float_bits(special, size_of(type));
  return nearest(mpz_class(sum + exact_of(type, before)), kExactScale, false, size_of(type));
}

// Into other memory, and then in place.
::testing::AssertionResult adds_exactly(const Sample& before, const Located& source, const Shape& shape,
                                        int64_t axis, Spread spread, Random& random) {
  const bool on_gpu = source.all().on_device;
  const int64_t groups = shape[axis];
  Shape source_shape = shape;
  source_shape[axis] = static_cast<int64_t>(source.sample().size() / (before.size() / groups));
  const ArrayView rows = any_view(source, source_shape, random);
  const vector<int64_t> labels = random_labels(source_shape[axis], groups, spread, false, random);
  const vector<Members> added =
      elements_of(places_by_label(source_shape, axis, labels, groups), source.read(rows));
  const Data<int64_t> index(on_gpu, labels);
  const Located target(before, on_gpu);
  Sample found[2] = {before, before};
  const ArrayView own = target.shaped(shape);
  detail::index_add(own, index().untyped(), rows, axis, found[0].bytes.data(), Context::on_host(3));
  detail::index_add(own, index().untyped(), rows, axis, const_cast<void*>(own.data), Context::in_place(3));
  found[1].bytes = target.sample().bytes;
  if (on_gpu) detail::copy_to_host(found[1].bytes.data(), own.data, before.bytes.size(), nullptr);
  for (std::size_t at = 0; at < before.size(); ++at) {
    const uint64_t expected = expected_element(before.type, before.bits(at), rows.type, added[at]);
    if (found[0].bits(at) == expected && found[1].bits(at) == expected) continue;
    return ::testing::AssertionFailure()
           << "element " << at << " is " << found[0].bits(at) << " and " << found[1].bits(at) << ", not "
           << expected << ": " << name_of(rows.type) << " " << ::testing::PrintToString(source_shape)
           << " into " << name_of(before.type);
  }
  return ::testing::AssertionSuccess();
}

TEST_P(IndexAdd, EveryTypeAndKindOfData) {
  Random random(5);
  vector<DType> types = all_types();
  types.insert(types.end(), {DType::float32, DType::float32, DType::float32, DType::float64, DType::float64});
  for (const DType type : types) {
    for (const Kind kind : all_kinds()) {
      const int64_t width = pick<int64_t>({1, 3, 13, 24}, random);
      const int64_t groups = pick<int64_t>({1, 7, 30}, random);
      const int64_t axis = random() % 4 == 0 ? 1 : 0;
      const DType target = size_of(type) == 8 ? DType::float64 : DType::float32;
      const Sample before =
          make_sample(random() % 5 == 0 ? pick<DType>({DType::float32, DType::float64}, random) : target,
                      random() % 2 == 0 ? kind : pick(all_kinds(), random), groups * width, random);
      const Located source(make_sample(type, kind, pick<int64_t>({0, 5, 40, 300}, random) * width, random),
                           on_gpu());
      ASSERT_TRUE(adds_exactly(before, source, axis == 0 ? Shape{groups, width} : Shape{width, groups}, axis,
                               any_spread(random), random))
          << static_cast<int>(kind);
    }
  }
}

// More cells than a GPU's shared memory has, and then more with outliers than it first makes room for.
TEST_P(IndexAdd, ManyCells) {
  Random random(6);
  for (const DType type : {DType::float32, DType::float64, DType::int32}) {
    for (const Spread spread : {Spread::uniform, Spread::zipf}) {
      const int64_t width = type == DType::float32 ? 3 : 1;
      const Located source(make_sample(type, Kind::outliers, 150'000, random), on_gpu());
      ASSERT_TRUE(adds_exactly(make_sample(DType::float32, Kind::positive, 36'000, random), source,
                               {36'000 / width, width}, 0, spread, random));
    }
  }
  vector<double> values(200'000, 0.1);
  for (std::size_t k = 0; k < values.size(); k += 25) values[k] = k % 2 == 0 ? 1e200 : -1e200;
  ASSERT_TRUE(adds_exactly(Sample::of(vector<double>(50'000)), Located(Sample::of(values), on_gpu()),
                           {50'000}, 0, Spread::uniform, random));
}

// The sums have a closed form. A cell's word overflows, and threads share a long group of wide rows.
TEST_P(IndexAdd, MillionsInOneCell) {
  const Data<float> one(on_gpu(), vector<float>(16, 0x1.fffffep0F));
  const Data<int> last(on_gpu(), {39'999});
  const int64_t rows = 1 << 22;
  for (const int64_t width : {1, 16}) {
    ArrayView source = one().untyped();
    ArrayView labels = last().untyped();
    source = {source.data, source.type, {rows / (width == 1 ? 1 : 4), width}, {0, 1}, on_gpu()};
    labels = {labels.data, labels.type, {source.shape[0]}, {0}, on_gpu()};
    const auto sums = sum<double>(View<float>(source), groups(View<int>(labels)).along(0), {.threads = 3});
    EXPECT_EQ(to_host(sums).back(), 0x1.fffffep0 * static_cast<double>(source.shape[0]));
  }
}

TEST_P(IndexAdd, IntegersAndBadInput) {
  const Data<std::int8_t> target(on_gpu(), {100, -100, 5});
  const Data<int> index(on_gpu(), {0, 1, 0});
  const Data<int64_t> source(on_gpu(), {INT64_MAX, -28, 27 - INT64_MAX});
  EXPECT_EQ(to_host(index_add(target(), index(), source())), (vector<std::int8_t>{127, -128, 5}));
  EXPECT_TRUE(contains(message_of<OverflowError>([&] { index_add(target(), index(), target()); }),
                       "the sum at index 0 does not fit in int8"));
  const Data<float> reals(on_gpu(), vector<float>(60, 1));
  EXPECT_TRUE(
      contains(message_of<DTypeError>([&] { index_add(target(), index(), slice(reals(), 0, 0, 3, 1)); }),
               "a target of int8 cannot hold a sum of float32"));
  const auto refusal = [](auto call) { return message_of<ArgumentError>(call); };
  EXPECT_TRUE(
      contains(refusal([&] { index_add(reals({3, 20}), index(), reals({6, 10})); }), "it must have (3, 20)"));
  for (const int bad : {-1, 3}) {
    const Data<int> outside(on_gpu(), {0, bad, 0});
    for (const int64_t width : {1, 20}) {
      const Data<float> own(on_gpu(), vector<float>(3 * width, 7));
      const auto result = into(const_cast<float*>(own().data()));
      EXPECT_TRUE(contains(refusal([&] {
                             index_add(own({3, width}), outside(), slice(reals({3, 20}), 1, 0, width, 1), 0,
                                       result);
                           }),
                           "index 1 is " + std::to_string(bad) + ", outside [0, 3)"));
      EXPECT_EQ(min(own()) + max(own()), 14);
      EXPECT_TRUE(contains(refusal([&] { index_add(own({3, width}), index(), own({3, width}), 0, result); }),
                           "the result overlaps the source"));
    }
  }
}

TEST_P(IndexAdd, Bincount) {
  const Data<std::uint8_t> labels(on_gpu(), {3, 0, 3, 3});
  const Data<float> weights(on_gpu(), {1e30F, 2, 0.1F, -1e30F});
  EXPECT_EQ(to_host(bincount(labels())), (vector<int64_t>{1, 0, 0, 3}));
  EXPECT_EQ(to_host(bincount(labels(), weights(), 5)), (vector<double>{2, 0, 0, 0.1F, 0}));
  EXPECT_EQ(to_host(bincount(labels(), 100'000))[3], 3);
  EXPECT_EQ(to_host(bincount(Data<int>(on_gpu(), {})(), 2)), (vector<int64_t>{0, 0}));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { bincount(Data<int>(on_gpu(), {4, -1})()); }),
                       "label 1 is -1"));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { bincount(labels(), slice(weights(), 0, 0, 3, 1)); }),
                       "the labels have shape (4,) and the weights (3,)"));
}

// States with digits for every exponent between the outliers would take more memory than sorting.
TEST_P(IndexAdd, AnOutlierDoesNotWidenEveryGroup) {
  Random random(7);
  vector<double> values(100'000, 0.5);
  const Data<int64_t> labels(on_gpu(), random_labels(100'000, 50'000, Spread::uniform, false, random));
  const Over over = groups(labels(), 50'000);
  const auto takes = [&](Path path, const std::function<void()>& call) {
    return paths_of(on_gpu(), call).contains(path);
  };
  EXPECT_FALSE(takes(Path::sorted_rows, [&] { var(Data<double>(on_gpu(), values)(), over); }));
  values[5] = 1e300;
  values[6] = 1e-300;
  const Data<double> x(on_gpu(), values);
  EXPECT_TRUE(takes(Path::sum_table, [&] { mean(x(), over); }));
  EXPECT_TRUE(takes(Path::sorted_rows, [&] { var(x(), over); }));
}

TEST_P(IndexAdd, OrdinaryRowsTakeTheFastWays) {
  const Data<float> x(on_gpu(), vector<float>(1 << 20, 0.1F));
  const Data<int> labels(on_gpu(), {0, 1, 1, 0});
  const Over rows = groups(labels(), 2).along(0);
  EXPECT_EQ(paths_of(on_gpu(), [&] { sum(x({4, -1}), rows); }), Paths{Path::sorted_rows});
  EXPECT_EQ(paths_of(on_gpu(), [&] { sum(slice(x({4, -1}), 1, 0, 3), rows); }), Paths{Path::sum_table});
  EXPECT_TRUE(
      paths_of(on_gpu(), [&] { max(x({4, -1}), rows, {.threads = 2}); }).contains(Path::large_groups));
}

template <class T>
void check_keys(bool on_gpu, const vector<T>& keys) {
  std::map<T, int> numbers;
  for (const T key : keys) {
    if (!std::isnan(key)) numbers[key + T{0}] = 0;
  }
  vector<T> distinct;
  for (auto& [key, number] : numbers) {
    number = static_cast<int>(distinct.size());
    distinct.push_back(key);
  }
  vector<int> labels;
  labels.reserve(keys.size());
  for (const T key : keys) labels.push_back(std::isnan(key) ? -1 : numbers[key]);
  const auto found = group_by(Data<T>(on_gpu, keys)());
  EXPECT_TRUE(Sample::of(to_host(found.keys)).bytes == Sample::of(distinct).bytes) << keys.size();
  EXPECT_TRUE(to_host(found.labels) == labels) << keys.size();
}

TEST_P(Keys, NumbersAreSortedAndNanIsNoGroup) {
  Random random(8);
  const auto check = [&]<class T>(T /*type*/, Kind kind, std::size_t size) {
    const Sample sample = make_sample(dtype_of<T>, kind, size, random);
    vector<T> keys(size);
    for (T& key : keys)
      std::memcpy(&key, &sample.bytes[random() % (1 + (size / 3)) * sizeof key], sizeof key);
    check_keys(on_gpu(), keys);
  };
  for (const Kind kind : {Kind::wide, Kind::tiny, Kind::repeated, Kind::specials}) {
    for (const std::size_t size : {0, 1, 5000}) {
      check(0.0F, kind, size);
      check(0.0, kind, size);
      check(std::int8_t{}, kind, size);
      check(int64_t{}, kind, size);
      check(uint64_t{}, kind, size);
    }
  }
  check(0, Kind::wide, 400'000);
  const auto days = group_by(Data<int>(on_gpu(), {20240131, -7, 20240131})());
  EXPECT_EQ(to_host(mean(Data<float>(on_gpu(), {1, 5, 2})(), days.along())), (vector<float>{5, 1.5}));
}

TEST(GroupByOnTheHost, StringsAndSeveralKeys) {
  const vector<string> towns = {"Ås", "Oslo", "", "Oslo", "Oslo"};
  const vector<double> years = {2024, 2025, 2024, 2024, NAN};
  EXPECT_EQ(group_by(towns).keys, (vector<string>{"", "Oslo", "Ås"}));
  const auto both = group_by(towns, years);
  EXPECT_EQ(both.keys,
            std::tuple(vector<string>{"", "Oslo", "Oslo", "Ås"}, vector<double>{2024, 2024, 2025, 2024}));
  EXPECT_EQ(to_host(sum(vector{1, 2, 4, 8, 16}, both.along())), (vector<int64_t>{4, 8, 2, 1}));
  EXPECT_TRUE(
      contains(message_of<ArgumentError>([&] { group_by(towns, vector{1, 2}); }), "they have 5 and 2"));
}

}  // namespace
}  // namespace onefold::testing
