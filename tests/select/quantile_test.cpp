// Quantiles, against the oracle.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/select/partition.hpp"
#include "reduce/plan_lines.hpp"
#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using detail::Context, std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(Quantiles);

void check_quantiles(const Located& data, const ArrayView& view, const Over& over,
                     const vector<Members>& members, const vector<double>& q, Ask ask,
                     QuantileMethod method = QuantileMethod::linear) {
  const int bytes = rounded_bytes(view.type, ask);
  Sample found{bytes == 4 ? DType::float32 : DType::float64, vector<char>(q.size() * members.size() * bytes)};
  detail::ReducePlan("test", {view}, over, {.rounded_type = found.type}, {.skip_nan = ask.skip_nan})
      .select(q, found.bytes.data(), Context::on_host(3), method);
  for (std::size_t k = 0; k < found.size(); ++k) {
    ASSERT_EQ(found.bits(k), expected_quantile(view.type, members[k % members.size()].bits,
                                               q[k / members.size()], ask, method))
        << "q " << q[k / members.size()] << " of line " << k % members.size() << " of "
        << name_of(data.sample().type) << ", shape " << ::testing::PrintToString(view.shape) << ", skip_nan "
        << ask.skip_nan << ", method " << static_cast<int>(method);
  }
}

void check_quantiles(const Located& data, const Shape& shape, const Shape& list, const vector<double>& q,
                     Ask ask = {}) {
  const ArrayView view = data.shaped(shape);
  check_quantiles(data, view, axes(list), members_along(data.read(view), view.shape, list), q, ask);
}

TEST_P(Quantiles, EveryTypeAndKindOfData) {
  Random random(7);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const int64_t length = vector<int64_t>{1, 2, 5, 16, 17, 64, 300, 1024, 2100, 8200}[random() % 10];
      const int64_t lines = length < 20 ? 35 : 2;
      const Located data(make_sample(type, kind, lines * length, random), on_gpu());
      const vector<double> q{
          0.5, std::uniform_real_distribution()(random), 0, 1, 0.1, 0x1p-1060, std::nextafter(1.0, 0.0)};
      const Ask ask{random() % 3 != 0, 0, static_cast<int>(4 * (random() % 3))};
      random() % 2 == 0 ? check_quantiles(data, {lines, length}, {1}, q, ask)
                        : check_quantiles(data, {length, lines}, {0}, q, ask);
    }
  }
}

TEST_P(Quantiles, FewOrManyOfALongLine) {
  Random random(12);
  vector<double> many(30);
  for (double& q : many) q = std::uniform_real_distribution()(random);
  for (const DType type : all_types()) {
    for (const Kind kind : {Kind::narrow, Kind::wide, Kind::tiny, Kind::specials}) {
      const Located data(make_sample(type, kind, 2333, random), on_gpu());
      for (const vector<double>& q : {vector<double>{0}, {0.5}, {1}, many})
        check_quantiles(data, {-1}, {0}, q, {.skip_nan = true});
    }
  }
}

TEST_P(Quantiles, LongLinesMasksAndNothing) {
  Random random(8);
  for (const auto& [type, kind] : vector<std::pair<DType, Kind>>{{DType::float32, Kind::sparse_nan},
                                                                 {DType::float64, Kind::repeated},
                                                                 {DType::int16, Kind::wide}}) {
    const Located data(make_sample(type, kind, type == DType::float32 ? 1'100'000 : 140'000, random),
                       on_gpu());
    check_quantiles(data, {-1}, {0}, {0.5, 0.99}, {.skip_nan = true});
    check_quantiles(data, {-1, 2}, {0}, {0.25});
  }
  const Located data(make_sample(DType::float32, Kind::narrow, 6000, random), on_gpu());
  vector<std::uint8_t> flags(6000);
  for (std::size_t k = 100; k < flags.size(); ++k) flags[k] = random() % 2;
  const Located mask(Sample::of(flags), on_gpu());
  const Shape shape{2, 600, 5};
  for (const Shape& list : vector<Shape>{{2}, {1}, {0, 2}, {1, 2}}) {
    check_quantiles(data, data.shaped(shape), axes(list).where(View<std::uint8_t>(mask.shaped(shape))),
                    members_along(data.read(data.all()), shape, list, mask.read(mask.all())), {0.5, 0.3}, {});
  }
  check_quantiles(data, data.strided({3, 0}, {1, 1}, 0), axes(1), vector<Members>(3), {0.5}, {});
}

// A GPU's blocks keep the keys that still count: after one digit or several, in some blocks, or never.
TEST_P(Quantiles, LongLinesThatNarrowSoonOrLate) {
  Random random(13);
  std::normal_distribution<double> normal;
  for (const double offset : {0.0, 3.0, 1e3, 1e7, 1e13, 1e300}) {
    vector<double> values(100'000);
    std::ranges::generate(values, [&] { return offset + normal(random); });
    std::fill_n(values.begin(), offset == 3 ? 3000 : 0, offset);
    const Located doubles(Sample::of(values), on_gpu());
    check_quantiles(doubles, {-1}, {0}, {0.5, 0.001, 0.9});
    if (offset > 1e7) continue;
    const Located singles(Sample::of(vector<float>(values.begin(), values.end())), on_gpu());
    check_quantiles(singles, {-1}, {0}, {0.5});
  }
}

// The CPU looks only between two keys of a sample. Their repeats, and the ranks beside those, need care.
TEST_P(Quantiles, FewOfALineWithRepeats) {
  Random random(14);
  for (const int distinct : {1, 2, 3, 10, 300}) {
    vector<int64_t> values(3001);
    for (int k = 0; k < std::ssize(values); ++k) values[k] = (k % distinct) - 1;
    std::ranges::shuffle(values, random);
    const double edge = (std::ranges::count(values, -1) - 0.5) / 3000;
    const vector<double> q{0.5, std::min(edge, 1.0), 0, 1, 0.001, 0.77};
    check_quantiles(Located(Sample::of(values), on_gpu()), {-1}, {0}, q);
    check_quantiles(Located(Sample::of(vector<float>(values.begin(), values.end())), on_gpu()), {-1}, {0},
                    {q[0], q[1]});
  }
}

TEST_P(Quantiles, EveryRankOfShortLinesWithRepeats) {
  Random random(15);
  for (int length = 2; length < 70; ++length) {
    vector<int64_t> values(length);
    const uint64_t distinct = 1 + (random() % (2 * values.size()));
    for (int64_t& value : values) value = static_cast<int64_t>(random() % distinct) - 3;
    vector<double> q(length - 1);
    for (int k = 0; k < std::ssize(q); ++k) q[k] = (k + 0.25) / (length - 1);
    check_quantiles(Located(Sample::of(values), on_gpu()), {-1}, {0}, q);
  }
}

// The CPU's pivot is the middle of the keys at the three quarter marks. Here those are always the least left.
TEST_P(Quantiles, ALineWithOnlyBadPivots) {
  vector<int> values(500, -1);
  vector<int> left(values.size());
  std::iota(left.begin(), left.end(), 0);
  for (int least = 0; !left.empty(); least += 2) {
    const int first = left[left.size() / 4];
    const int second = left[left.size() / 2];
    values[first] = least;
    values[second] = least + 1;
    std::erase_if(left, [&](int place) { return place == first || place == second; });
  }
  check_quantiles(Located(Sample::of(values), on_gpu()), {-1}, {0}, {0.13, 0.3, 0.5, 0.77, 1});
}

TEST_P(Quantiles, ASampleThatMisleads) {
  vector<std::uint32_t> values(50'000);
  std::iota(values.begin(), values.end(), 0);
  const ArrayView host = detail::untyped(view(values, {-1}));
  const detail::Lines lines = detail::plan_lines({"test", host, {true}});
  const double half = 0.5;
  const auto is_misled = [&] {
    return cpu::brackets_by_sample(lines, lines.line(0), {&half, 1, {}, false, DType::float64, nullptr}, 1)
        .empty();
  };
  EXPECT_FALSE(is_misled());
  for (const std::uint64_t place : cpu::sample_keys(lines, lines.line(0))) values[place] += 1'000'000;
  EXPECT_TRUE(is_misled());
  check_quantiles(Located(Sample::of(values), on_gpu()), {-1}, {0}, {0.5});
}

TEST_P(Quantiles, OneOfEach) {
  Random random(9);
  for (const DType type : {DType::float32, DType::float64, DType::uint8}) {
    const Located data(make_sample(type, Kind::wide, 66'000, random), on_gpu());
    check_quantiles(data, {-1}, {0}, {0.5, 0.3});
    for (const Shape& shape : vector<Shape>{{40, 6}, {3, 100}, {2, 4100}}) {
      const ArrayView view = data.strided(shape, {shape[1], 1}, 0);
      check_quantiles(data, view, axes(1), members_along(data.read(view), shape, {1}), {0.5, 0x1p-1060}, {});
    }
  }
}

// Each length has a kernel of its own on some back end.
TEST_P(Quantiles, EveryMethod) {
  Random random(13);
  for (int number = 0; number <= static_cast<int>(QuantileMethod::normal_unbiased); ++number) {
    for (const int64_t length : {1, 2, 5, 8, 11, 40, 1500, 2100}) {
      const DType type = all_types()[random() % kDTypeCount];
      const Kind kind = vector{Kind::wide, Kind::narrow, Kind::sparse_nan, Kind::specials}[random() % 4];
      const Located data(make_sample(type, kind, 2 * length, random), on_gpu());
      const ArrayView view = data.shaped({2, length});
      const vector<double> q{0,   0.01, 0.1,  0.2,  0.25, 0.3125,
                             0.5, 0.7,  0.75, 0.99, 1,    std::uniform_real_distribution()(random)};
      check_quantiles(data, view, axes(1), members_along(data.read(view), view.shape, {1}), q,
                      {.skip_nan = true}, static_cast<QuantileMethod>(number));
    }
  }
}

TEST_P(Quantiles, MethodsThroughTheTypedCalls) {
  const Data<int> x(on_gpu(), {50, 15, 40, 20, 35});
  EXPECT_EQ(quantile(x(), 0.25, QuantileMethod::weibull, {.threads = 1}), 17.5);
  EXPECT_EQ(quantile(x(), 0.4, QuantileMethod::hazen), 27.5);
  EXPECT_EQ(quantiles(x(), {0.4, 0.5}, QuantileMethod::averaged_inverted_cdf), (vector{27.5, 35.0}));
  EXPECT_EQ(to_host(quantile<float>(x(), 0.4, QuantileMethod::higher, axes(0))), vector{35.0F});
  EXPECT_TRUE(
      contains(message_of<ArgumentError>([&] { quantile(x(), 0.5, std::bit_cast<QuantileMethod>('c')); }),
               "unknown quantile method 99"));
}

}  // namespace
}  // namespace onefold::testing
