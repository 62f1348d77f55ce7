// The reductions that are only terms and a finish, over every kind of line, against the oracle.
#include <algorithm>

#include "support/formula_oracle.hpp"
#include "support/partitions.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::string, std::uint64_t, std::vector;

const vector<string> kOfOne = {"count_nonzero", "any", "all", "norm1", "norm_inf", "ptp", "skew", "kurtosis"};
const vector<string> kOfTwo = {"sum", "mean", "var", "std", "dot"};

// Over, with the places in C order of each result's elements.
struct Split {
  Over over;
  vector<Members> members;
};

::testing::AssertionResult formula_agrees(const string& name, const Located& x, const ArrayView& view,
                                          const Located* y, const Split& split, Ask ask) {
  const vector<uint64_t> values = x.read(view);
  const auto second = y != nullptr ? std::optional(y->shaped(view.shape)) : std::nullopt;
  const auto second_type = y != nullptr ? std::optional(second->type) : std::nullopt;
  const bool rounds = name != "count_nonzero" && name != "any" && name != "all" && ask.rounded_bytes != 0;
  const auto type =
      rounds ? std::optional(ask.rounded_bytes == 4 ? DType::float32 : DType::float64) : std::nullopt;
  const detail::ReducePlan plan("test", {view, second}, split.over,
                                detail::query_for("test", name, view.type, second_type, type),
                                {.skip_nan = ask.skip_nan, .ddof = ask.ddof});
  const DType result = plan.type_of(detail::kFormula);
  vector<string> expected;
  string refusal;
  for (const Members& members : split.members) {
    Line line{view.type, second_type, {}, {}};
    for (const uint64_t place : members.bits) {
      line.values.push_back(values[place]);
      if (y != nullptr) line.seconds.push_back(y->sample().bits(place));
    }
    const string& text = expected.emplace_back(expected_formula(name, line, ask, result));
    if (text == "negative weight") {
      refusal = "weight is negative";
    } else if (const mpz_class whole(text);
               mpz_sizeinbase(mpz_class(whole < 0 ? ~whole : whole).get_mpz_t(), 2) > 127) {
      refusal = "does not fit";
    }
  }
  vector<Int128> found(expected.size(), 0x5555);
  const string thrown =
      message_of<Error>([&] { plan.run(detail::Targets::only(found.data()), detail::Context::on_host(3)); });
  auto failure = ::testing::AssertionFailure()
                 << name << " of " << name_of(view.type) << " and "
                 << name_of(second_type.value_or(DType::boolean)) << ", shape "
                 << ::testing::PrintToString(view.shape) << ", skip_nan " << ask.skip_nan << ": ";
  if (!contains(thrown, refusal.empty() ? "nothing was thrown" : refusal)) return failure << thrown;
  for (std::size_t at = 0; refusal.empty() && at < expected.size(); ++at) {
    uint64_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const char*>(found.data()) + (at * size_of(result)), size_of(result));
    const string text = plan.query().is_wide(detail::kFormula) ? found[at].to_string() : std::to_string(bits);
    if (text != expected[at]) return failure << "result " << at << " is " << text << ", not " << expected[at];
  }
  return ::testing::AssertionSuccess();
}

class Formulas : public BackendTest {
 protected:
  // Weights for a variance are seldom negative, or it would nearly always be refused.
  Located weights_for(const string& name, DType type, Kind kind, std::size_t size) {
    const Sample any = make_sample(type, kind, size, random);
    const bool keeps_signs = (name != "var" && name != "std") || random() % 8 == 0;
    Sample weights{type, {}};
    for (std::size_t k = 0; k < size; ++k)
      weights.push(any.bits(k) & ~(keeps_signs ? 0 : uint64_t{1} << ((8 * size_of(type)) - 1)));
    return {weights, on_gpu()};
  }

  // Along axes for a `way` below 4, then by segment, then by group.
  void check(const string& name, DType type, Kind kind, const Shape& shape, int way, bool masked) {
    const int64_t size = shape[0] * shape[1] * shape[2];
    const Located x(make_sample(type, kind, size, random), on_gpu());
    const ArrayView view =
        way == 4 ? x.all()
                 : (random() % 3 == 0 ? detail::transposed(x.shaped({shape[2], shape[1], shape[0]}), {})
                                      : x.shaped(shape));
    vector<uint64_t> places(size);
    vector<uint64_t> admitted(size);
    for (int64_t k = 0; k < size; ++k) {
      places[k] = k;
      admitted[k] = !masked || k == 0 || random() % 4 != 0 ? 1 : 0;
    }
    Split split;
    vector<int64_t> keys(size);
    if (way < 4) {
      const Shape reduced = vector<Shape>{{0, 1, 2}, {2}, {0}, {0, 2}}[way];
      split = {way == 0 ? all_axes() : axes(reduced), members_along(places, shape, reduced, admitted)};
    } else {
      const int64_t scale = pick<int64_t>({4, 1 + (size / 2)}, random);
      if (way == 4) keys = random_offsets(size, [&] { return random() % (scale + 1); });
      split.members.resize(way == 4 ? keys.size() - 1 : size / scale + 1);
      for (int64_t k = 0; k < size; ++k) {
        if (way == 5) keys[k] = static_cast<int64_t>(random() % split.members.size());
        const int64_t group = way == 5 ? keys[k] : std::ranges::upper_bound(keys, k) - keys.begin() - 1;
        if (admitted[k] != 0) split.members[group].add(k, k);
      }
    }
    const Data<int64_t> placed(on_gpu(), keys);
    if (way >= 4) split.over = way == 4 ? segments(placed()) : groups(placed(shape), split.members.size());
    const Data<std::uint8_t> mask(on_gpu(), {admitted.begin(), admitted.end()});
    if (masked) split.over = split.over.where(mask(view.shape));
    std::optional<Located> y;
    if (std::ranges::count(kOfTwo, name) > 0) {
      const DType other = random() % 2 == 0 ? type : pick(all_types(), random);
      y.emplace(weights_for(name, other, random() % 2 == 0 ? kind : pick(all_kinds(), random), size));
    }
    ASSERT_TRUE(formula_agrees(name, x, view, y ? &*y : nullptr, split, any_ask(random)))
        << "way " << way << ", kind " << static_cast<int>(kind);
  }

  static vector<string> all_names() {
    vector<string> names = kOfOne;
    names.insert(names.end(), kOfTwo.begin(), kOfTwo.end());
    return names;
  }

  Random random{7};
};

INSTANTIATE_TEST_SUITE_P(, Formulas, ::testing::Values("scalar", "avx2", "avx512", "cuda"),
                         [](const auto& backend) { return string(backend.param); });

TEST_P(Formulas, EveryTypeAndKindOfData) {
  for (const string& name : all_names()) {
    for (const DType type : all_types()) {
      for (const Kind kind : all_kinds()) {
        const Shape shape = {1 + static_cast<int64_t>(random() % 4), 1 + static_cast<int64_t>(random() % 3),
                             1 + static_cast<int64_t>(random() % 9)};
        check(name, type, kind, shape, static_cast<int>(random() % 6), random() % 3 == 0);
        if (HasFailure()) return;
      }
    }
  }
}

TEST_P(Formulas, OneOfEach) {
  for (const string& name : all_names()) {
    for (int way = 0; way < 6 && !HasFailure(); ++way) {
      const auto type = pick<DType>({DType::float32, DType::float64, DType::int16}, random);
      const auto kind = pick<Kind>({Kind::positive, Kind::repeated, Kind::sparse_nan}, random);
      check(name, type, kind, random() % 2 == 0 ? Shape{3, 1, 700} : Shape{150, 2, 9}, way,
            random() % 2 == 0);
    }
  }
}

// The CPU reads these in place.
TEST_P(Formulas, FloatsInWholeVectors) {
  for (const string& name : all_names()) {
    for (const Kind kind : all_kinds()) {
      const Shape shape = {pick<int64_t>({2, 9}, random), 2, pick<int64_t>({7, 19}, random)};
      check(name, random() % 2 == 0 ? DType::float32 : DType::float64, kind, shape,
            static_cast<int>(random() % 4), false);
      if (HasFailure()) return;
    }
  }
}

// Floats of one type in whole 16-byte words, which a GPU loads at once.
TEST_P(Formulas, AlignedFloats) {
  for (const string& name : all_names()) {
    for (int round = 0; round < 8 && !HasFailure(); ++round) {
      check(name, DType::float32, pick<Kind>({Kind::positive, Kind::drifting, Kind::sparse_nan}, random),
            {3, 2, 256}, round % 4, random() % 2 == 0);
    }
  }
}

// Lines that threads and blocks share, also when they are redone.
TEST_P(Formulas, LongLines) {
  check("mean", DType::float32, Kind::positive, {1, 1, 300'000}, 0, false);
  check("mean", DType::float32, Kind::cancelling, {20'000, 1, 2}, 2, true);
  check("kurtosis", DType::int64, Kind::wide, {1, 1, 40'000}, 0, false);
  check("norm1", DType::int64, Kind::wide, {1, 1, 1'100'000}, 0, false);
  check("var", DType::int64, Kind::band, {1, 1, 60'000}, 4, false);
  check("sum", DType::float32, Kind::narrow, {1, 1, 80'000}, 5, true);
}

TEST_P(Formulas, TheTypedCallsAndTheirTypes) {
  const Data<float> x(on_gpu(), {1, 2, 4, 0, 0, 9});
  const Data<int> counts(on_gpu(), {1, 0, 3});
  const Data<double> halves(on_gpu(), {0.5, 1.5});
  const std::same_as<float> auto average = mean(weighted(x({2, 3}), counts()));
  EXPECT_EQ(average, 5.0F);
  EXPECT_EQ(to_host(sum(weighted(x({2, 3}), halves()), axes(0))), (vector<float>{0.5, 1, 15.5}));
  EXPECT_EQ(to_host(var<double>(weighted(x({2, 3}), counts()), axes(1), {.ddof = 1})),
            (vector<double>{2.25, 20.25}));
  EXPECT_EQ(sum(weighted(counts(), counts())), Int128(10));
  EXPECT_EQ(to_host(vecdot(x({2, 3}), counts())), (vector<double>{13, 27}));
  EXPECT_EQ(to_host(vecdot(x({2, 3}), halves(), 0)), (vector<double>{0.5, 1, 15.5}));
  EXPECT_EQ(count_nonzero(x()), 4);
  EXPECT_EQ(to_host(all(x({2, 3}), axes(1))), (vector<std::uint8_t>{1, 0}));
  EXPECT_TRUE(any(counts()));
  EXPECT_EQ(ptp(counts()), Int128(3));
  EXPECT_EQ(norm1(x()) + norm_inf(x()), 25.0F);
  EXPECT_EQ(skew(halves()), 0.0);
  EXPECT_EQ(kurtosis(halves()), -2.0);
}

TEST_P(Formulas, BadWeightsAreNamed) {
  const Data<double> x(on_gpu(), {1, 2, 4, 0, -1, 9});
  const Data<double> four(on_gpu(), {1, 1, 1, 1});
  const auto refusal = [](auto call) { return message_of<ArgumentError>(call); };
  EXPECT_TRUE(contains(refusal([&] { mean(weighted(x({2, 3}), four()), axes(1)); }),
                       "there are 4 weights, and axis 1 has 3"));
  EXPECT_TRUE(contains(refusal([&] { mean(weighted(x({2, 3}), four({2, 2}))); }),
                       "(2, 2), which does not broadcast"));
  EXPECT_TRUE(contains(refusal([&] { var(weighted(x({2, 3}), x({2, 3})), axes(1)); }),
                       "negative for the result at index 1"));
  EXPECT_TRUE(contains(refusal([&] { vecdot(x({2, 3}), four()); }), "they differ along the axis"));
  EXPECT_TRUE(contains(refusal([] { detail::query_for("f", "skew", DType::int8, DType::int8); }),
                       "skew takes no weights"));
}

TEST(ReducePlans, ShapesAndTypesNeedNoData) {
  const ArrayView x{nullptr, DType::int32, {7, 5, 3}, {15, 3, 1}, true};
  const ArrayView weights{nullptr, DType::float32, {5}, {1}, true};
  const detail::ReducePlan plan("mean", {x, weights}, axes(1).keepdims(),
                                detail::query_for("mean", "mean", x.type, weights.type), {});
  EXPECT_EQ(plan.shape(), (Shape{7, 1, 3}));
  EXPECT_EQ(plan.type_of(detail::kFormula), DType::float64);
}

}  // namespace
}  // namespace onefold::testing
