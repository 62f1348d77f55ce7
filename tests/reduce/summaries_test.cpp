// States with a shape, against the oracles.
#include <numeric>

#include "dispatch/summaries/summary_array.hpp"
#include "support/files.hpp"
#include "support/formula_oracle.hpp"
#include "support/partitions.hpp"

namespace onefold::testing {
namespace {

using detail::SummaryArray, std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(Shaped);

// The rows of an array in three chunks, which merge in reverse order after a trip through their bytes. The
// first axis is reduced.
SummaryArray in_chunks(const detail::StateKind& kind, const detail::Chunk& whole, Random& random) {
  const Shape& shape = whole.operands.input.shape;
  int64_t row_steps = 1;
  for (const int64_t axis : whole.axes) row_steps *= axis == 0 ? 1 : shape[axis];
  int64_t cuts[] = {0, static_cast<int64_t>(random() % (shape[0] + 1)), shape[0] * 9 / 10, shape[0]};
  std::ranges::sort(cuts);
  SummaryArray merged(kind, whole.axes);
  for (int k = 2; k >= 0; --k) {
    detail::Chunk chunk = whole;
    const auto cut = [&](ArrayView& view) { view = detail::sliced(view, 0, cuts[k], cuts[k + 1], 1); };
    cut(chunk.operands.input);
    if (chunk.operands.second) cut(*chunk.operands.second);
    if (chunk.mask) cut(*chunk.mask);
    if (chunk.keys)
      chunk.keys = {static_cast<const int*>(whole.keys->data) + cuts[k], cuts[k + 1] - cuts[k], DType::int32};
    SummaryArray part(kind, chunk, detail::Context::on_host(3));
    part.place_at(cuts[k] * row_steps);
    merged.merge(SummaryArray::from_bytes(part.to_bytes(), kind));
  }
  return merged;
}

// The bits of each statistic's results.
vector<vector<uint64_t>> results_of(const SummaryArray& states, const detail::Query& query) {
  const int64_t count = states.states().size();
  vector<vector<uint64_t>> raw(detail::kStatisticCount, vector<uint64_t>(count));
  detail::Targets targets{};
  for (int k = 0; k < detail::kStatisticCount; ++k) targets.of[k] = raw[k].data();
  states.put("test", query, targets, 2);
  vector<vector<uint64_t>> bits(raw.size(), vector<uint64_t>(count));
  for (int k = 0; k < detail::kStatisticCount; ++k) {
    const int size = query.bytes_of(static_cast<detail::Statistic>(k), states.kind().type);
    for (int64_t at = 0; at < count; ++at)
      std::memcpy(&bits[k][at], static_cast<char*>(targets.of[k]) + (at * size), size);
  }
  return bits;
}

// `name` is "describe" or "mean".
::testing::AssertionResult described_rightly(std::string_view name, const detail::Chunk& chunk,
                                             const vector<Members>& members, Random& random) {
  using namespace detail;
  const DType type = chunk.operands.input.type;
  const Ask ask{random() % 2 == 0, static_cast<int64_t>(random() % 2), 8};
  Query query = query_for("test", name, type, std::nullopt, DType::float64);
  query.skip_nan = ask.skip_nan;
  query.ddof = ask.ddof;
  const auto bits = results_of(in_chunks({type, query}, chunk, random), query);
  if (bits[0].size() != members.size()) return ::testing::AssertionFailure() << bits[0].size() << " results";
  for (size_t at = 0; at < members.size(); ++at) {
    Oracle oracle(type);
    for (const uint64_t element : members[at].bits) oracle.add(element);
    Answers expected = oracle.answers(ask);
    for (int64_t* index : {&expected.argmin, &expected.argmax})
      *index = *index < 0 ? -1 : members[at].indices[*index];
    const auto whole = [&](Statistic statistic) { return static_cast<int64_t>(bits[statistic][at]); };
    Answers found{whole(kCount),   whole(kMissing), std::to_string(bits[kSum][at]),
                  bits[kMean][at], bits[kVar][at],  bits[kStd][at],
                  bits[kMin][at],  bits[kMax][at],  whole(kArgmin),
                  whole(kArgmax)};
    if (name == "mean") found = expected;
    found.mean = bits[kMean][at];
    if (found != expected)
      return ::testing::AssertionFailure()
             << name_of(type) << ", result " << at << ": " << found << " for " << expected;
  }
  return ::testing::AssertionSuccess();
}

struct Layout {
  Shape shape;
  Shape axes;
};

// One for each way through the lines, and for their edges.
const vector<Layout> kLayouts = {{{150, 35}, {0}},    {{9, 1100}, {0}},  {{2500, 2}, {0}},
                                 {{300, 3}, {0}},     {{20, 3}, {0}},    {{4, 3, 330}, {0, 2}},
                                 {{5, 9, 4}, {0, 2}}, {{6, 3, 17}, {0}}, {{70, 30}, {0, 1}},
                                 {{0, 20}, {0}},      {{3, 0}, {0}}};

int64_t size_of_shape(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// In C order, in Fortran's, or with the last axis reversed.
ArrayView laid_out(const Located& data, const Shape& shape, int way) {
  if (way == 1) return detail::transposed(data.shaped({shape.rbegin(), shape.rend()}), {});
  return way == 2 && shape.back() > 0 ? detail::sliced(data.shaped(shape), -1, shape.back() - 1, -1, -1)
                                      : data.shaped(shape);
}

Sample flags(int64_t size, Random& random) {
  Sample sample{DType::boolean, {}};
  for (int64_t k = 0; k < size; ++k) sample.push(random() % 4);
  return sample;
}

TEST_P(Shaped, EveryLayoutAndKindOfData) {
  Random random(1);
  for (const auto& [shape, list] : kLayouts) {
    for (const Kind kind : all_kinds()) {
      for (const DType type :
           {DType::float32, pick<DType>({DType::float64, pick(all_types(), random)}, random)}) {
        const Located data(make_sample(type, kind, size_of_shape(shape), random), on_gpu());
        const Located mask(flags(size_of_shape(shape), random), on_gpu());
        detail::Chunk chunk{"test", {laid_out(data, shape, static_cast<int>(random() % 5))}, list};
        if (random() % 4 == 0) chunk.mask = mask.shaped(shape);
        const auto members = members_along(data.read(chunk.operands.input), shape, list,
                                           chunk.mask ? mask.read(*chunk.mask) : vector<uint64_t>{});
        for (const char* name : {"describe", "mean"})
          ASSERT_TRUE(described_rightly(name, chunk, members, random))
              << name << " of " << shape[0] << " rows";
      }
    }
  }
}

// Threads share tiles of states, and a GPU takes the lines in batches.
TEST_P(Shaped, ManyLinesAndLongOnes) {
  Random random(2);
  for (const Shape& shape : {Shape{3, 70'000}, {1200, 500}}) {
    const Located data(make_sample(DType::float32, Kind::outliers, size_of_shape(shape), random), on_gpu());
    const ArrayView view = data.shaped(shape);
    EXPECT_TRUE(described_rightly("describe", {"test", {view}, {0}},
                                  members_along(data.read(view), shape, {0}), random));
  }
}

// Zipf's labels, which leave some groups empty and make one a giant.
TEST_P(Shaped, GroupsOfRows) {
  if (on_gpu()) GTEST_SKIP() << "groups are found on the host";
  constexpr int kRows = 400;
  constexpr int kGroups = 40;
  Random random(3);
  for (const int64_t width : {1, 3, 40}) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(pick<DType>({DType::float32, pick(all_types(), random)}, random), kind,
                                     kRows * width, random),
                         false);
      vector<int> labels(kRows);
      vector<Members> members(kGroups * width);
      for (int row = 0; row < kRows; ++row) {
        labels[row] = random() % 10 == 0 ? -1 : static_cast<int>(kGroups / (1 + (random() % kGroups))) - 1;
        for (int64_t k = 0; k < width && labels[row] >= 0; ++k)
          members[(labels[row] * width) + k].add(data.sample().bits((row * width) + k), row);
      }
      const detail::Chunk chunk{.operation = "test",
                                .operands = {data.shaped({kRows, width})},
                                .axes = {0},
                                .keys = detail::elements_of(labels),
                                .groups = kGroups};
      for (const char* name : {"describe", "mean"})
        ASSERT_TRUE(described_rightly(name, chunk, members, random));
    }
  }
}

TEST_P(Shaped, Formulas) {
  if (on_gpu()) GTEST_SKIP() << "formulas are found on the host";
  Random random(4);
  const vector<std::pair<const char*, bool>> formulas = {
      {"sum", true},       {"mean", true},   {"var", true},           {"skew", false},
      {"kurtosis", false}, {"norm1", false}, {"count_nonzero", false}};
  const vector<Layout> layouts = {{{30, 11}, {0}}, {{300, 2}, {0}}, {{9, 3}, {0}}, {{3, 2, 400}, {0, 2}}};
  for (int round = 0; round < 280; ++round) {
    const auto& [name, weighs] = formulas[round % formulas.size()];
    const auto& [shape, list] = layouts[round % layouts.size()];
    const auto any_data = [&, size = size_of_shape(shape)](Kind kind) {
      const DType type = pick<DType>({DType::float32, DType::float64, pick(all_types(), random)}, random);
      return make_sample(type, random() % 2 == 0 ? Kind::positive : kind, size, random);
    };
    const Located x(any_data(pick(all_kinds(), random)), false);
    const Located w(any_data(pick(all_kinds(), random)), false);
    const DType type = x.sample().type;
    const auto second = weighs ? std::optional(w.sample().type) : std::nullopt;
    const bool counts = std::string_view(name) == "count_nonzero";
    const Ask ask{random() % 2 == 0, 0, counts ? 0 : 8};
    detail::Query query =
        detail::query_for("test", name, type, second, counts ? std::nullopt : std::optional(DType::float64));
    query.skip_nan = ask.skip_nan;
    detail::Chunk chunk{"test", {x.shaped(shape)}, list};
    if (weighs) chunk.operands.second = w.shaped(shape);
    const SummaryArray states = in_chunks({type, query, second.value_or(DType::boolean)}, chunk, random);
    const auto values = members_along(x.read(x.all()), shape, list);
    const auto weights = members_along(w.read(w.all()), shape, list);
    vector<std::string> expected;
    expected.reserve(values.size());
    for (size_t k = 0; k < values.size(); ++k)
      expected.push_back(expected_formula(
          name, {type, second, values[k].bits, weighs ? weights[k].bits : vector<uint64_t>{}}, ask,
          query.formula_type));
    if (std::ranges::count(expected, "negative weight") > 0) {
      EXPECT_THROW(results_of(states, query), ArgumentError) << round;
      continue;
    }
    const auto bits = results_of(states, query)[detail::kFormula];
    for (size_t k = 0; k < bits.size(); ++k)
      ASSERT_EQ(std::to_string(bits[k]), expected[k]) << name << ", round " << round;
  }
}

TEST_P(Shaped, TheTypedApi) {
  const Data<float> rows(on_gpu(), {1, 10, 3, NAN, 8, -2});
  Summaries<float> first(axes(0));
  Summaries<float> second(axes(-2));
  first.add(slice(rows({3, 2}), 0, 0, 1));
  second.add(slice(rows({3, 2}), 0, 1, 3));
  const auto found =
      Summaries<float>::from_bytes(first.merge(second).to_bytes()).result<double>({.skip_nan = true});
  EXPECT_EQ(to_host(found.mean), (vector{4.0, 4.0}));
  EXPECT_EQ(to_host(found.missing), (vector<int64_t>{0, 1}));
  EXPECT_EQ(to_host(found.argmin), (vector<int64_t>{0, 2}));
  EXPECT_EQ(first.to_bytes(), Summaries<float>(axes(0)).add(rows({3, 2})).to_bytes());
}

TEST(SummariesAlongAxes, ARefusalChangesNothing) {
  const vector<int64_t> values(6, INT64_MAX);
  Summaries<int64_t> state(axes(0));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { state.result(); }), "no shape until"));
  const auto before = state.add(view(values, {3, 2})).to_bytes();
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { state.add(view(values, {2, 3})); }),
                       "(3,), and so far had (2,)"));
  EXPECT_THROW(state.add(view(values, {3, 2}), -1), ArgumentError);
  EXPECT_THROW(state.add(view(values, {3, 2}), INT64_MAX - 2), OverflowError);
  EXPECT_THROW(state.merge(Summaries<int64_t>(axes(1)).add(view(values, {2, 3}))), ArgumentError);
  EXPECT_THROW(state.result(), OverflowError);
  EXPECT_EQ(state.to_bytes(), before);
  EXPECT_THROW(Summaries<int64_t>(all_axes()).result(), ArgumentError);
  EXPECT_THROW(Summaries<int64_t>(axes(0)).add(view(values, {0, int64_t{1} << 50}, {0, 0})), OutOfMemory);
}

// Each doubling brings the words nearer to where they must carry.
TEST(SummariesAlongAxes, MergesUpToTheLimitOfACount) {
  const vector<double> values = {0x1.fffffffffffffp1023, -0x1.fffffffffffffp0, -5e-324, 1};
  Summaries<double> state(axes(0));
  const auto once = state.add(view(values, {2, 2})).result();
  for (int k = 0; k < 59; ++k) state.merge(state);
  EXPECT_THROW(state.merge(state), OverflowError);
  const auto found = Summaries<double>::from_bytes(state.to_bytes()).result();
  EXPECT_EQ(found.count[1], int64_t{1} << 60);
  EXPECT_EQ(to_host(found.mean), to_host(once.mean));
  EXPECT_EQ(to_host(found.std), to_host(once.std));
}

TEST(SummariesAlongAxes, RefusesASumThatNoIntegersHave) {
  const auto as_integers = [](double value) {
    detail::ByteWriter forged{Summaries<double>(axes(0)).add(view(vector{value}, {1, 1})).to_bytes()};
    forged.bytes.resize(forged.bytes.size() - 8);
    forged.bytes[12] = static_cast<std::byte>(DType::int64);
    forged.put(detail::checksum(forged.bytes));
    Summaries<int64_t>::from_bytes(forged.bytes);
  };
  EXPECT_NO_THROW(as_integers(-0x1p63));
  for (const double value : {0.5, 0x1p100, -0x1p200}) EXPECT_THROW(as_integers(value), FileError) << value;
}

TEST(SummariesAlongAxes, ReadsTheStoredSampleOfVersion2AndRefusesDamage) {
  const std::string stored = read_file("tests/data/summary-v2.bin");
  const auto bytes = std::as_bytes(std::span(stored));
  const auto found = Summaries<double>::from_bytes(bytes).result({.skip_nan = true});
  EXPECT_EQ(to_host(found.sum), (vector{1.5, 5e-324}));
  EXPECT_EQ(to_host(found.missing), (vector<int64_t>{0, 2}));
  EXPECT_EQ(to_host(found.argmax), (vector<int64_t>{2, 1}));
  EXPECT_TRUE(
      contains(message_of<FileError>([&] { Summaries<float>::from_bytes(bytes); }), "not of float32"));
  EXPECT_TRUE(contains(message_of<FileError>([&] { Summary<double>::from_bytes(bytes); }), "along axes"));
  EXPECT_THROW(Summaries<double>::from_bytes(Summary<double>().to_bytes()), FileError);
  int refused = 0;
  for (size_t k = 0; k < 8 * (bytes.size() - 8); ++k) {
    detail::ByteWriter changed{{bytes.begin(), bytes.end()}};
    changed.bytes[k / 8] ^= static_cast<std::byte>(1 << (k % 8));
    ASSERT_THROW(Summaries<double>::from_bytes(changed.bytes), FileError);
    ASSERT_THROW(Summaries<double>::from_bytes(bytes.first(k / 8)), FileError);
    // Under a good checksum it is refused, or can be used.
    changed.bytes.resize(bytes.size() - 8);
    changed.put(detail::checksum(changed.bytes));
    try {
      EXPECT_EQ(Summaries<double>::from_bytes(changed.bytes).result().mean.size(), 2U);
    } catch (const FileError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace onefold::testing
