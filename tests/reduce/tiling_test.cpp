// How a GPU's threads find their elements, which can be checked without one.
#include "reduce/tiling.hpp"

#include <gtest/gtest.h>

#include <set>

#include "support/samples.hpp"

namespace onefold::testing {
namespace {

using namespace detail;

TEST(Tilings, ADivisorIsExactBesideEveryMultiple) {
  Random random(1);
  for (int round = 0; round < 100'000; ++round) {
    const uint64_t divisor = 1 + (random() >> (33 + (random() % 31)));
    const uint64_t multiple = (round % 2 == 0 ? INT32_MAX : random() % INT32_MAX) / divisor * divisor;
    for (const uint64_t dividend : {multiple, multiple - 1, uint64_t{INT32_MAX}}) {
      if (dividend > INT32_MAX) continue;
      ASSERT_EQ(Divisor(divisor).quotient(dividend), dividend / divisor) << dividend << " / " << divisor;
    }
  }
}

TEST(Tilings, EachRankOfEachLineHasOneThread) {
  for (int width = 1; width <= kTileThreads; ++width) {
    for (int team = 1; team * width <= kTileThreads; ++team) {
      const Tiling tiling = Tiling::of(1000, width, team);
      std::set<std::pair<int, int>> seats;
      for (int thread = 0; thread < kTileThreads; ++thread) {
        const auto [slot, rank] = tiling.seat_of(thread);
        ASSERT_TRUE(rank < team && (slot >= tiling.side || seats.emplace(slot, rank).second));
      }
      ASSERT_EQ(std::ssize(seats), tiling.side * team);
    }
  }
}

}  // namespace
}  // namespace onefold::testing
