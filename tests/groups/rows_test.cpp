// Groups and segments along an axis, against the oracle.
#include "support/formula_oracle.hpp"
#include "support/keyed_tables.hpp"

namespace onefold::testing {
namespace {

using detail::Context, detail::ReducePlan, detail::Targets, std::int64_t, std::string, std::uint64_t,
    std::vector;

struct Case {
  DType type;
  Kind kind;
  Shape shape;
  int64_t axis;
  int64_t groups;
  Spread spread = Spread::uniform;
  bool masked = false;
  bool as_segments = false;
};

// A Case's arrays on a back end.
class Table {
 public:
  Table(const Case& given, bool on_gpu, Random& random)
      : data_(make_sample(given.type, given.kind, elements_in(given.shape), random), on_gpu),
        view_(any_view(data_, given.shape, random)) {
    vector<int64_t> labels =
        random_labels(given.shape[given.axis], given.groups, given.spread, random() % 2 == 0, random);
    vector<std::uint8_t> mask(given.masked ? elements_in(given.shape) : 0);
    for (std::uint8_t& admitted : mask) admitted = random() % 3;
    if (given.as_segments) {
      std::ranges::sort(labels);
      vector<int64_t> offsets;
      for (int64_t group = 0; group <= given.groups; ++group)
        offsets.push_back(std::ranges::lower_bound(labels, group) - labels.begin());
      over_ = segments(View<int64_t>(keys_.emplace(Sample::of(offsets), on_gpu).all()));
    } else {
      keys_.emplace(
          random() % 2 == 0 ? Sample::of(labels) : Sample::of(vector<int>(labels.begin(), labels.end())),
          on_gpu);
      over_ = {.kind = Over::Kind::groups, .keys = keys_->all(), .group_count = given.groups};
    }
    over_.axes = {given.axis};
    if (given.masked) over_ = over_.where(mask_.emplace(on_gpu, mask)(given.shape));
    places_ = places_by_label(given.shape, given.axis, labels, given.groups, mask);
    members_ = elements_of(places_, data_.read(view_));
  }

  ::testing::AssertionResult has_statistics(Ask ask) const { return agrees(view_, over_, members_, ask, 3); }

  ::testing::AssertionResult has_formula(const string& name, const Located* weights, Ask ask) const {
    const auto second = weights != nullptr ? std::optional(weights->shaped(view_.shape)) : std::nullopt;
    const auto second_type = second ? std::optional(second->type) : std::nullopt;
    const DType type = rounded_bytes(view_.type, ask) == 4 ? DType::float32 : DType::float64;
    const detail::Query query = detail::query_for("test", name, view_.type, second_type, type);
    vector<uint64_t> found(members_.size(), 0x5555);
    ReducePlan("test", {view_, second}, over_, query, {.skip_nan = ask.skip_nan, .ddof = ask.ddof})
        .run(Targets::only(found.data()), Context::on_host(3));
    return each_is(found.data(), size_of(type),
                   [&](std::size_t at) {
                     Line line{view_.type, second_type, members_[at].bits, {}};
                     for (std::size_t k = 0; second && k < line.values.size(); ++k)
                       line.seconds.push_back(weights->sample().bits(places_[at].bits[k]));
                     return std::stoull(
                         expected_formula(name, line, {ask.skip_nan, ask.ddof, size_of(type)}, type));
                   })
           << " in " << name;
  }

  ::testing::AssertionResult has_counts(Ask ask) const {
    vector<uint64_t> found(members_.size(), 0x5555);
    ReducePlan("test", {view_}, over_, detail::query_for("test", "count", view_.type),
               {.skip_nan = ask.skip_nan})
        .run(Targets::only(found.data()), Context::on_host(3));
    return each_is(found.data(), 8, [&](std::size_t at) {
      return std::ranges::count_if(members_[at].bits, [&](uint64_t bits) {
        return !ask.skip_nan || !is_float(view_.type) || !std::isnan(value_of(view_.type, bits));
      });
    });
  }

  ::testing::AssertionResult has_quantiles(const vector<double>& q, QuantileMethod method, Ask ask) const {
    const int bytes = rounded_bytes(view_.type, ask);
    vector<char> found(q.size() * members_.size() * bytes, 0x55);
    ReducePlan("test", {view_}, over_, {.rounded_type = bytes == 4 ? DType::float32 : DType::float64},
               {.skip_nan = ask.skip_nan})
        .select(q, found.data(), Context::on_host(3), method);
    for (std::size_t k = 0; k < q.size(); ++k) {
      auto result = each_is(found.data() + (k * members_.size() * bytes), bytes, [&](std::size_t at) {
        return expected_quantile(view_.type, members_[at].bits, q[k], ask, method);
      });
      if (!result) return result << " for q = " << q[k];
    }
    return ::testing::AssertionSuccess();
  }

 private:
  ::testing::AssertionResult each_is(const void* found, int bytes,
                                     const std::function<uint64_t(std::size_t)>& expected) const {
    for (std::size_t at = 0; at < members_.size(); ++at) {
      uint64_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(found) + (at * bytes), bytes);
      if (bits == expected(at)) continue;
      return ::testing::AssertionFailure()
             << "result " << at << ", of " << members_[at].bits.size() << " elements, is " << bits << ", not "
             << expected(at) << ": " << name_of(view_.type) << ", shape "
             << ::testing::PrintToString(view_.shape);
    }
    return ::testing::AssertionSuccess();
  }

  Located data_;
  ArrayView view_;
  std::optional<Located> keys_;
  std::optional<Data<std::uint8_t>> mask_;
  Over over_;
  vector<Members> places_;
  vector<Members> members_;
};

class GroupedRows : public BackendTest {
 protected:
  Case small_case(DType type, Kind kind) {
    const int64_t rows = pick<int64_t>({0, 1, 9, 40, 40, 150}, random);
    const int64_t width = pick<int64_t>({1, 3, 4, 9, 12}, random);
    const auto [shape, axis] = pick<std::pair<Shape, int64_t>>(
        {{{rows}, 0}, {{rows, width}, 0}, {{rows, width}, 0}, {{width, rows}, 1}, {{2, rows, width}, 1}},
        random);
    return {type,
            kind,
            shape,
            axis,
            pick<int64_t>({1, 4, 11}, random),
            any_spread(random),
            random() % 4 == 0,
            random() % 4 == 0};
  }

  Random random{18};
};

INSTANTIATE_TEST_SUITE_P(, GroupedRows, ::testing::Values("scalar", "avx2", "avx512", "cuda"),
                         [](const auto& backend) { return string(backend.param); });

TEST_P(GroupedRows, EveryTypeAndKindOfData) {
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      SCOPED_TRACE(static_cast<int>(kind));
      const Table table(small_case(type, kind), on_gpu(), random);
      const Ask ask = any_ask(random);
      ASSERT_TRUE(table.has_statistics(ask));
      ASSERT_TRUE(table.has_counts(ask));
      ASSERT_TRUE(table.has_quantiles({0.5, 0, 0.83}, static_cast<QuantileMethod>(random() % 13), ask));
    }
  }
}

TEST_P(GroupedRows, WeightsAndFormulas) {
  for (int round = 0; round < 80; ++round) {
    const Case given = small_case(pick(all_types(), random), pick(all_kinds(), random));
    const Table table(given, on_gpu(), random);
    const string name = pick<string>({"sum", "mean", "var", "skew"}, random);
    const DType type = name == "var" ? DType::uint8 : pick(all_types(), random);
    const Located weights(make_sample(type, pick(all_kinds(), random), elements_in(given.shape), random),
                          on_gpu());
    ASSERT_TRUE(table.has_formula(name, name == "skew" ? nullptr : &weights, any_ask(random)));
  }
}

// Contiguous floats with weights of their type, as in a sparse matrix, have a kernel of their own.
TEST_P(GroupedRows, ManyWeightedSegments) {
  for (const DType type : {DType::float32, DType::float64}) {
    for (const Kind kind : {Kind::positive, Kind::outliers, Kind::repeated, Kind::sparse_nan}) {
      const Spread spread = kind == Kind::positive ? Spread::giant : any_spread(random);
      const Table table({type, kind, {5000}, 0, 600, spread, false, true}, on_gpu(), random);
      const Located weights(make_sample(type, kind, 5000, random), on_gpu());
      for (const char* name : {"sum", "mean"}) ASSERT_TRUE(table.has_formula(name, &weights, {}));
      ASSERT_TRUE(table.has_statistics(any_ask(random)));
    }
  }
}

// Whole vectors of columns, and groups that are summed in runs and in pieces.
TEST_P(GroupedRows, WideRowsOfFloats) {
  for (const DType type : {DType::float32, DType::float64, DType::bfloat16}) {
    for (const Kind kind : {Kind::positive, Kind::outliers, Kind::cancelling, Kind::sparse_nan}) {
      const Table table({type, kind, {400, pick<int64_t>({19, 20, 36}, random)}, 0, 9, any_spread(random)},
                        on_gpu(), random);
      ASSERT_TRUE(table.has_statistics(any_ask(random))) << static_cast<int>(kind);
    }
  }
  ASSERT_TRUE(Table({DType::float32, Kind::positive, {12, 1100}, 0, 2}, on_gpu(), random).has_statistics({}));
}

TEST_P(GroupedRows, OneGiantGroupAndZipfsLabels) {
  for (const Spread spread : {Spread::giant, Spread::zipf}) {
    for (const int64_t width : {1, 3, 12}) {
      const DType type = pick<DType>({DType::float32, DType::float64}, random);
      const Table table({type, Kind::outliers, {80'000 / width, width}, 0, 300, spread}, on_gpu(), random);
      ASSERT_TRUE(table.has_statistics({}));
      ASSERT_TRUE(table.has_quantiles({0.5}, QuantileMethod::linear, {}));
    }
  }
}

TEST_P(GroupedRows, TheTypedCalls) {
  const Data<float> x(on_gpu(), {1, 2, 3, 4, 5, 6, 7, NAN});
  const Data<int> labels(on_gpu(), {2, -1, 2, 0});
  const Data<int> offsets(on_gpu(), {0, 0, 2});
  const Data<int> weights(on_gpu(), {3, 1, 1, 1});
  const Over rows = groups(labels()).along(0);
  const Array<float> sums = sum(x({4, 2}), rows, {.skip_nan = true});
  EXPECT_EQ(sums.shape(), (Shape{3, 2}));
  EXPECT_EQ(to_host(sums), (vector<float>{7, 0, 0, 0, 6, 8}));
  EXPECT_EQ(to_host(count(x({4, 2}), rows, {.skip_nan = true})), (vector<int64_t>{1, 0, 0, 0, 2, 2}));
  EXPECT_EQ(to_host(mean(weighted(x({4, 2}), weights()), rows))[5], 3);
  EXPECT_EQ(to_host(median(x({4, 2}), rows))[4], 3);
  EXPECT_EQ(to_host(median(weighted(x({4, 2}), weights()), rows))[4], 1);
  EXPECT_EQ(quantiles(x({2, 4}), {0, 1}, groups(labels(), 5).along(-1)).shape(), (Shape{2, 2, 5}));
  EXPECT_EQ(to_host(sum(x({2, 4}), segments(offsets()).along(1))), (vector<float>{0, 3, 0, 11}));
  EXPECT_EQ(sum(x({4, 2}), segments(offsets())).shape(), (Shape{2, 2}));
}

// Each way of reducing looks at the keys for itself.
TEST_P(GroupedRows, BadKeysAreNamedOnEveryPath) {
  const auto refusal = [](auto call) { return message_of<ArgumentError>(call); };
  const Data<float> x(on_gpu(), vector<float>(80, 1));
  const Data<int> offsets(on_gpu(), {0, 2, 1 << 30});
  for (const int64_t bad : {int64_t{3}, int64_t{-2}, INT64_MAX, INT64_MIN, int64_t{1} << 32}) {
    const Data<int64_t> labels(on_gpu(), {0, -1, bad, 9});
    for (const int64_t width : {0, 1, 2, 20}) {
      const auto table = slice(x({4, 20}), 1, 0, width, 1);
      const Over over = groups(labels(), 3).along(0);
      const string message = "the label of row 2 is " + std::to_string(bad) + ", outside [0, 3)";
      EXPECT_TRUE(contains(refusal([&] { sum(table, over); }), message));
      EXPECT_TRUE(contains(refusal([&] { argmax(table, over); }), message));
      EXPECT_TRUE(contains(refusal([&] { median(table, over); }), message));
      EXPECT_TRUE(contains(refusal([&] { sum(table, segments(offsets())); }), "offset 2 is 1073741824"));
      EXPECT_TRUE(contains(refusal([&] { argmax(table, segments(offsets())); }), "offset 2 is 1073741824"));
      EXPECT_TRUE(contains(refusal([&] { median(table, segments(offsets())); }), "offset 2 is 1073741824"));
    }
  }
  const Data<int> labels(on_gpu(), {0, 1, 0, 1});
  const Data<float> weights(on_gpu(), {1, -1, 1, 1});
  EXPECT_TRUE(contains(refusal([&] { sum(x({4, 20}), groups(labels()).along(1)); }),
                       "each row along axis 1 needs one label"));
  EXPECT_TRUE(contains(refusal([&] { sum(x({4, 20}), groups(labels())); }), "Give the axis"));
  EXPECT_TRUE(contains(refusal([&] { sum(weighted(x({4, 20}), offsets()), groups(labels()).along(0)); }),
                       "there are 3 weights, and axis 0 has 4"));
  EXPECT_TRUE(contains(refusal([&] { var(weighted(x({4, 20}), weights()), groups(labels()).along(0)); }),
                       "negative for the result at index 20"));
  EXPECT_TRUE(
      contains(refusal([&] { median(weighted(x({4, 20}), weights()), groups(labels(), 2).along(0)); }),
               "negative for the result at index 20"));
  EXPECT_TRUE(
      contains(message_of<OutOfMemory>([&] { sum(x({4, 20}), groups(labels(), int64_t{1} << 40).along(0)); }),
               "memory"));
}

}  // namespace
}  // namespace onefold::testing
