// Results of more than one panel in each direction.
#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(LargeProducts);

// Variable k is (k, -k, 0), so each pair's products sum to 2 i j, and the covariance is i j.
TEST_P(LargeProducts, EveryPanelLandsInItsPlace) {
  constexpr int64_t kCount = 16'500;
  vector<float> values(3 * kCount);
  for (int64_t k = 0; k < kCount; ++k) values[3 * k] = k, values[(3 * k) + 1] = -k;
  const Data<float> data(on_gpu(), values);
  const View<float> x = data({kCount, 3});
  const auto wrong_in = [](const vector<float>& found, int64_t factor) {
    int64_t wrong = 0;
    for (int64_t i = 0; i < kCount; ++i) {
      for (int64_t j = 0; j < kCount; ++j)
        wrong += found[(i * kCount) + j] != static_cast<float>(factor * i * j) ? 1 : 0;
    }
    return wrong;
  };
  EXPECT_EQ(wrong_in(to_host(matmul(x, transpose(x))), 2), 0);
  EXPECT_EQ(wrong_in(to_host(cov(x)), 1), 0);
}

}  // namespace
}  // namespace onefold::testing
