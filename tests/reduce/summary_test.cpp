#include <algorithm>
#include <cmath>

#include "base/bytes.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {
namespace {

ON_EVERY_BACKEND(Summaries);

template <class T>
void check_random_splits(const Sample& sample, const Slice& all, Random& random) {
  std::vector<std::size_t> cuts = {0, all.size};
  for (int k = 0; k < 6; ++k) cuts.push_back(random() % (all.size + 1));
  std::ranges::sort(cuts);

  Summary<T> whole;
  all.as<T>([&](const auto& x) { whole.add(x); });
  Summary<T> added;
  Summary<T> merged;
  std::vector<Summary<T>> positioned(cuts.size() - 1);
  for (std::size_t k = 0; k + 1 < cuts.size(); ++k) {
    all.sub(cuts[k], cuts[k + 1] - cuts[k]).as<T>([&](const auto& chunk) {
      added.add(chunk);
      merged.merge(Summary<T>::from_bytes(Summary<T>().add(chunk).to_bytes()));
      positioned[k].add(chunk, static_cast<std::int64_t>(cuts[k]));
    });
  }
  std::ranges::shuffle(positioned, random);
  Summary<T> shuffled;
  for (const Summary<T>& part : positioned) shuffled.merge(Summary<T>::from_bytes(part.to_bytes()));

  EXPECT_EQ(added.to_bytes(), whole.to_bytes());
  EXPECT_EQ(merged.to_bytes(), whole.to_bytes());
  const Oracle oracle = oracle_of(sample);
  EXPECT_EQ(answers_of(merged.result()), oracle.answers({}));
  EXPECT_EQ(answers_of(shuffled.template result<double>({.skip_nan = true, .ddof = 1})),
            oracle.answers({true, 1, 8}));
}

TEST_P(Summaries, RandomSplitsGiveTheSameBits) {
  Random random(7);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Sample sample = make_sample(type, kind, random() % 12000, random);
      const Placed placed(sample, on_gpu());
      with_type(type, [&]<class T>() { check_random_splits<T>(sample, placed.all(), random); });
    }
  }
}

// A rounded variance hides the low bits of the squares; the stored state shows them all.
TEST_P(Summaries, FastPathsKeepEveryBitOfTheSquares) {
  Random random(8);
  for (int round = 0; round < 60; ++round) {
    const auto check = [&]<class T>() {
      const Sample sample = make_sample(dtype_of<T>, Kind::band, 5000, random);
      Summary<T> at_once;
      Placed(sample, on_gpu()).all().template as<T>([&](const auto& x) { at_once.add(x); });
      Summary<T> one_by_one;
      const auto* values = reinterpret_cast<const T*>(sample.bytes.data());
      for (std::size_t k = 0; k < sample.size(); ++k) one_by_one.add(std::span(values + k, 1));
      EXPECT_EQ(at_once.to_bytes(), one_by_one.to_bytes());
    };
    round % 2 == 0 ? check.operator()<float>() : check.operator()<double>();
  }
}

// Doubling reaches counts that no array has, and fills the top digits.
template <class T>
void check_doubling(T first, T second) {
  Summary<T> state;
  state.add(std::vector{first, first, second});
  for (int k = 0; k < 61; ++k) state.merge(state);
  Oracle oracle(dtype_of<T>);
  oracle.add(bits_of(first), 2);
  oracle.add(bits_of(second), std::int64_t{1} << 61);
  oracle.add(bits_of(first), (std::int64_t{1} << 62) - 2);
  EXPECT_EQ(answers_of(Summary<T>::from_bytes(state.to_bytes()).result({.ddof = 1})),
            oracle.answers({.ddof = 1}));
  EXPECT_THROW(state.merge(state), OverflowError);
}

TEST(Summary, HoldsTheLargestCounts) {
  check_doubling(-std::numeric_limits<double>::max(), std::numeric_limits<double>::denorm_min());
  check_doubling(std::numeric_limits<double>::max(), 1e308);
  check_doubling<std::uint64_t>(UINT64_MAX, 1);
  check_doubling<std::int64_t>(INT64_MIN, INT64_MIN + 1);
}

TEST(Summary, EmptyIsNoError) {
  EXPECT_EQ(answers_of(Summary<int>().result()), Oracle(DType::int32).answers({}));
  EXPECT_EQ(answers_of(Summary<float>::from_bytes(Summary<float>().to_bytes()).result()),
            Oracle(DType::float32).answers({}));
}

TEST(Summary, ARefusedChunkChangesNothing) {
  Summary<int> state;
  const std::vector<int> chunk = {1, 2};
  const auto before = state.add(chunk).to_bytes();
  EXPECT_THROW(state.add(chunk, -1), ArgumentError);
  EXPECT_THROW(state.add(chunk, INT64_MAX - 1), OverflowError);
  EXPECT_EQ(state.to_bytes(), before);
}

const std::vector<double> kStoredValues = {1.5, -2e300, NAN, 5e-324, 2e300, -0.25};

TEST(Summary, ReadsTheStoredSampleOfVersion1) {
  const std::string stored = read_file("tests/data/summary-v1.bin");
  const auto state = Summary<double>::from_bytes(std::as_bytes(std::span(stored)));
  EXPECT_EQ(answers_of(state.result({.skip_nan = true})),
            oracle_of(Sample::of(kStoredValues)).answers({true}));
  EXPECT_EQ(state.to_bytes(), Summary<double>().add(kStoredValues).to_bytes());
}

TEST(Summary, RefusesDamagedBytes) {
  const std::vector<std::byte> good = Summary<double>().add(kStoredValues).to_bytes();
  const auto refusal = [](std::span<const std::byte> bytes) {
    return message_of<FileError>([&] { Summary<double>::from_bytes(bytes); });
  };
  for (std::size_t k = 0; k < good.size(); ++k) {
    std::vector<std::byte> bad = good;
    bad[k] ^= std::byte{4};
    ASSERT_TRUE(
        contains(refusal(bad), k < 8 ? "not a saved state" : (k < 12 ? "format version" : "checksum")));
    ASSERT_TRUE(
        contains(refusal(std::span(good).first(k)), k < 12 ? "not a saved state" : "bytes instead of"));
  }
  EXPECT_TRUE(contains(message_of<FileError>([&] { Summary<float>::from_bytes(good); }),
                       "of float64, not of float32"));
}

TEST(Summary, RefusesImpossibleFieldsUnderAGoodChecksum) {
  // The type, the sign of the count, the NaNs, the index of the least, and the top digit of each sum.
  for (const std::size_t offset : {13, 23, 33, 57, 383, 943}) {
    detail::ByteWriter forged{Summary<double>().add(kStoredValues).to_bytes()};
    forged.bytes.resize(forged.bytes.size() - 8);
    forged.bytes[offset] ^= std::byte{0x80};
    forged.put(detail::checksum(forged.bytes));
    EXPECT_TRUE(
        contains(message_of<FileError>([&] { Summary<double>::from_bytes(forged.bytes); }), "contradict"))
        << offset;
  }
}

}  // namespace
}  // namespace onefold::testing
