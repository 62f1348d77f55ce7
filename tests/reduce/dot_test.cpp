// dot, against the oracle.
#include <algorithm>
#include <cmath>

#include "support/arrays.hpp"

namespace onefold::testing {
namespace {

using detail::Context, std::int64_t, std::uint64_t, std::vector;

ON_EVERY_BACKEND(Dot);

bool is_special(DType type, uint64_t bits) { return is_float(type) && !std::isfinite(value_of(type, bits)); }

void check_dot(const Located& data, const ArrayView& x, const ArrayView& y, Ask ask) {
  const vector<uint64_t> a = data.read(x);
  const vector<uint64_t> b = data.read(y);
  mpz_class total;
  double special = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (is_special(x.type, a[k]) || is_special(x.type, b[k])) {
      const double product = value_of(x.type, a[k]) * value_of(x.type, b[k]);
      special += ask.skip_nan && std::isnan(product) ? 0 : product;
    } else {
      total += exact_of(x.type, a[k]) * exact_of(x.type, b[k]);
    }
  }
  const int bytes = rounded_bytes(x.type, ask);
  const auto type =
      ask.rounded_bytes == 0 ? std::nullopt : std::optional(bytes == 4 ? DType::float32 : DType::float64);
  const detail::Query query = detail::query_for("dot", "dot", x.type, y.type, type);
  Int128 found = 0;
  const auto run = [&] {
    detail::ReducePlan("dot", detail::two_vectors(x, y), all_axes(), query, {.skip_nan = ask.skip_nan})
        .run(detail::Targets::only(&found), Context::on_host(3));
  };
  const mpz_class whole = total >> (2 * kExactScale);
  if (query.integer_sum && mpz_sizeinbase(whole.get_mpz_t(), 2) > 127) {
    EXPECT_TRUE(contains(message_of<OverflowError>(run), "does not fit in 128 bits"));
    return;
  }
  run();
  const uint64_t rounded =
      special != 0 ? float_bits(special, bytes) : nearest(total, 2 * kExactScale, false, bytes);
  EXPECT_EQ(found.to_string(), query.integer_sum ? whole.get_str() : std::to_string(rounded))
      << a.size() << " of " << name_of(x.type);
}

TEST_P(Dot, EveryTypeAndKindOfData) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      const Located data(make_sample(type, kind, 5000, random), on_gpu());
      const auto size = static_cast<int64_t>(random() % (random() % 2 == 0 ? 4 : 2500));
      const Ask ask{random() % 2 == 0, 0, static_cast<int>(4 * (random() % 3))};
      check_dot(data, data.strided({size}, {1}, 1), data.strided({size}, {1}, 2500), ask);
      check_dot(data, data.strided({size}, {-2}, 4999), data.strided({size}, {size % 2}, 3), {});
    }
  }
}

TEST_P(Dot, OneOfEach) {
  Random random(2);
  for (const DType type : {DType::float32, DType::float64, DType::int64}) {
    const int64_t size = type == DType::float32 ? 300'000 : 5000;
    const Located data(
        make_sample(type, type == DType::float32 ? Kind::narrow : Kind::wide, 2 * size, random), on_gpu());
    check_dot(data, data.strided({size}, {1}, 0), data.strided({size}, {1}, size), {});
  }
}

// Large products cancel, and so does each small one with its rounded value, so only rounding errors are left.
TEST_P(Dot, OnlyTheErrorsOfSmallProductsRemain) {
  Random random(10);
  const auto near_one = [&] { return std::uniform_real_distribution(1.0, 2.0)(random); };
  for (const int top : {0, 990, -840, -870, -1000}) {
    for (int below = 20; below < 42; ++below) {
      vector<double> x, y;
      for (int k = 0; k < 100; ++k) {
        const bool small = k > 20 && k % 3 == 0;
        const double a = std::ldexp(near_one(), (top / 2) - (small ? below : 0));
        const double b = std::ldexp(near_one(), top / 2);
        x.insert(x.end(), {a, small ? a * b : a});
        y.insert(y.end(), {b, small ? -1 : -b});
      }
      x.insert(x.end(), y.begin(), y.end());
      const Located data(Sample::of(x), on_gpu());
      check_dot(data, data.strided({200}, {1}, 0), data.strided({200}, {1}, 200), {});
    }
  }
}

TEST_P(Dot, ProductsThatRoundToZeroCount) {
  vector<double> x(64, 1), y(64, 1);
  std::fill_n(x.begin(), 16, -1);
  std::fill_n(x.begin() + 32, 32, 0x1p-540);
  std::fill_n(y.begin() + 32, 32, 0x1p-539);
  EXPECT_EQ(dot(Data<double>(on_gpu(), x)(), Data<double>(on_gpu(), y)()), 0x1p-1074);
}

TEST_P(Dot, ProductsMayOverflowAndUnderflow) {
  const Data<double> x(on_gpu(), {1e300, 3, 1e300, 0x1p-600, 0x1p-537});
  const Data<double> y(on_gpu(), {1e300, 0, -1e300, 0x1p-600, 0x1p-538});
  EXPECT_EQ(dot(x(), y()), 0x1p-1074);  // half of it, and a little more
  EXPECT_EQ(norm(Data<double>(on_gpu(), {0x3p1000, 0x4p1000})()), 0x5p1000);
  EXPECT_EQ(norm(Data<double>(on_gpu(), {0x3p-1074, -0x4p-1074})()), 0x5p-1074);
  EXPECT_EQ(norm(Data<float>(on_gpu(), {-INFINITY, INFINITY})()), INFINITY);
  EXPECT_EQ(norm(Data<int>(on_gpu(), {1, 1})()), std::sqrt(2.0));
  EXPECT_TRUE(std::isnan(dot(Data<float>(on_gpu(), {INFINITY})(), Data<float>(on_gpu(), {0})())));
}

}  // namespace
}  // namespace onefold::testing
