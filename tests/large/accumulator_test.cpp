// More additions to one sum than 32 bits count.
#include <cmath>

#include "accumulator/placed.hpp"

namespace onefold::testing {
namespace {

ON_HOST_AND_GPU(ManyAdditions);

template <class T>
void expect_many(bool on_gpu, T term) {
  const std::size_t threads = on_gpu ? 50'000 : 1;
  const auto times = static_cast<std::int64_t>(((std::size_t{1} << 32) / threads) + 12'345);
  ExactSum exact;
  exact.add(term, T{1}, times * static_cast<std::int64_t>(threads));
  Accumulators<T> cell(1, on_gpu ? Device::cuda() : Device::cpu());
  deposit(cell, std::vector<T>(threads, term), std::vector<int>(threads), times);
  EXPECT_EQ(bits_of(cell.template values<double>()[0]), exact.bits<double>());
  const Total<T> total =
      add_up(Way::thread_atomic, {on_gpu, on_gpu ? 500U : 1U}, std::vector<T>(threads, term), {}, times);
  EXPECT_EQ(bits_of(total.as_double), exact.bits<double>());
}

TEST_P(ManyAdditions, Floats) { expect_many(on_gpu(), std::nextafter(4096.0F, 0.0F)); }
TEST_P(ManyAdditions, Doubles) { expect_many(on_gpu(), -std::nextafter(0x1p20, 0.0)); }

}  // namespace
}  // namespace onefold::testing
