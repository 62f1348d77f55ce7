// Reductions by group, against the oracle.
#include "support/partitions.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(Groups);

TEST_P(Groups, EveryTypeAndKindOfData) {
  Random random(11);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 500, random), on_gpu());
      ASSERT_TRUE(random() % 2 == 0
                      ? agrees_by_group<int>(data, pick<int>({1, 7, 150}, random), random, any_ask(random))
                      : agrees_by_group<std::uint8_t>(data, 30, random, any_ask(random)))
          << "kind " << static_cast<int>(kind);
    }
  }
}

// A GPU takes whole batches of ordinary elements by a shorter way.
TEST_P(Groups, WholeBatches) {
  Random random(21);
  for (const DType type : {DType::float32, DType::float64, DType::float16, DType::int64, DType::int8}) {
    for (const Kind kind : {Kind::tiny, Kind::wide, Kind::sparse_nan}) {
      const Located data(make_sample(type, kind, 9000, random), on_gpu());
      ASSERT_TRUE(random() % 2 == 0 ? agrees_by_group<int>(data, 9, random, any_ask(random))
                                    : agrees_by_group<int64_t>(data, 40, random, any_ask(random)));
    }
  }
  vector<int> labels(9000);
  labels[600] = -2;
  const Data<float> x(on_gpu(), vector<float>(9000, 1));
  EXPECT_TRUE(contains(message_of<ArgumentError>([&] { sum(x(), groups(Data<int>(on_gpu(), labels)(), 3)); }),
                       "600"));
}

TEST_P(Groups, ManyElementsOrManyGroups) {
  Random random(12);
  const Located many(make_sample(DType::float32, Kind::narrow, 600'000, random), on_gpu());
  ASSERT_TRUE(agrees_by_group<int64_t>(many, 1000, random));
  const Located few(make_sample(DType::float64, Kind::narrow, 30'000, random), on_gpu());
  ASSERT_TRUE(agrees_by_group<unsigned>(few, 12'000, random));
}

}  // namespace
}  // namespace onefold::testing
