// Reductions by segment, against the oracle.
#include <numeric>

#include "support/partitions.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(Segments);

TEST_P(Segments, EveryMixOfLengths) {
  Random random(8);
  const vector<std::function<int64_t()>> mixes = {
      [&] { return random() % 4; },
      [&] { return random() % 9; },
      [&] { return random() % 33; },
      [&] { return random() % 130; },
      [&] { return random() % 700; },
      [&] { return random() % 5000; },
      [&] { return random() % 40 == 0 ? random() % 3000 : random() % 3; },
      [&] { return random() % 1500 == 0 ? 3000 : 0; }};
  for (const auto& mix : mixes) {
    for (const DType type : {DType::float32, DType::float32, DType::float64, pick(all_types(), random)}) {
      const Located data(
          make_sample(type, random() % 2 == 0 ? Kind::narrow : pick(all_kinds(), random), 6000, random),
          on_gpu());
      ASSERT_TRUE(agrees_by_segment(data, data.all(), random_offsets(6000, mix), any_ask(random)));
    }
  }
}

TEST_P(Segments, EveryTypeAndKindOfData) {
  Random random(16);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 3200, random), on_gpu());
      // Around the width of a vector, and one that is summed in pieces.
      vector<int64_t> offsets =
          random_offsets(1000, [&] { return random() % (random() % 2 == 0 ? 10 : 140); });
      offsets.push_back(3200);
      ASSERT_TRUE(agrees_by_segment(data, data.all(), offsets, any_ask(random)))
          << "kind " << static_cast<int>(kind);
    }
  }
}

TEST_P(Segments, OneHugeAmongTiny) {
  Random random(9);
  const Located data(make_sample(DType::float32, Kind::narrow, 1'200'000, random), on_gpu());
  ASSERT_TRUE(agrees_by_segment(data, data.all(), {3, 5, 5, 1'100'000, 1'100'001, 1'199'000}));
}

template <class Offset>
void check_offsets_of_type(bool on_gpu, int size, Random& random) {
  vector<float> values(size);
  std::iota(values.begin(), values.end(), 0);
  const vector<int64_t> offsets = random_offsets(size, [&] { return random() % 3 / 2; });
  vector<Offset> spaced;  // backwards, with a wrong one between each two
  vector<float> expected;
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    spaced.insert(spaced.begin(), {static_cast<Offset>(offsets[k]), static_cast<Offset>(-1)});
    if (k > 0) expected.push_back(offsets[k] > offsets[k - 1] ? values[offsets[k - 1]] : 0);
  }
  const Data<float> x(on_gpu, values);
  const auto by_offsets = [&] {
    const Data<Offset> placed(on_gpu, spaced);
    return to_host(sum(x(), segments(slice(placed(), 0, std::ssize(spaced) - 2, -1, -2))));
  };
  EXPECT_EQ(by_offsets(), expected);
  for (const int place : {288, 257, 256, 255, 64, 33}) {
    spaced[spaced.size() - 2 - (2 * place)] = 0;
    EXPECT_TRUE(contains(message_of<ArgumentError>(by_offsets), "to 0 at offset " + std::to_string(place)));
  }
}

TEST_P(Segments, OffsetsOneOfEach) {
  Random random(15);
  check_offsets_of_type<std::uint8_t>(on_gpu(), 250, random);
  check_offsets_of_type<std::int16_t>(on_gpu(), 3000, random);
  check_offsets_of_type<int>(on_gpu(), 3000, random);
  check_offsets_of_type<std::uint64_t>(on_gpu(), 3000, random);
  check_offsets_of_type<int64_t>(on_gpu(), 3000, random);
}

TEST_P(Segments, StridedInputAndNoSegments) {
  Random random(10);
  const Located data(make_sample(DType::float32, Kind::narrow, 9000, random), on_gpu());
  ASSERT_TRUE(agrees_by_segment(data, data.strided({3000}, {-3}, 8999),
                                random_offsets(3000, [&] { return random() % 50; })));
  ASSERT_TRUE(agrees_by_segment(data, data.all(), {7}));
  ASSERT_TRUE(agrees_by_segment(data, data.strided({0}, {1}, 0), {0, 0, 0}));
}

}  // namespace
}  // namespace onefold::testing
