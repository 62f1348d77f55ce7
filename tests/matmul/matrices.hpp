// Matrices for the tests of products and covariances, and their exact elements.
#pragma once

#include <cmath>
#include <functional>

#include "support/arrays.hpp"
#include "support/paths.hpp"

namespace onefold::testing {

using Bits = std::vector<std::uint64_t>;

// Of float32 or float64.
inline Sample sample_of(DType type, std::int64_t size, const std::function<double(std::int64_t)>& element) {
  Sample sample{type, {}};
  for (std::int64_t k = 0; k < size; ++k) sample.push(float_bits(element(k), size_of(type)));
  return sample;
}

inline Sample normal_sample(DType type, std::int64_t size, Random& random, double mean = 0) {
  std::normal_distribution<double> normal(mean);
  return sample_of(type, size, [&](std::int64_t) { return normal(random); });
}

// A sample as a matrix, in C or in Fortran order.
inline ArrayView matrix_of(const Located& data, std::int64_t rows, std::int64_t columns,
                           bool fortran = false) {
  return data.strided({rows, columns}, fortran ? Shape{1, rows} : Shape{columns, 1}, 0);
}

inline Bits bits_of(const detail::ProductPlan& plan, int threads = 3) {
  std::size_t count = 1;
  for (const std::int64_t length : plan.shape()) count *= length;
  Sample result{plan.type(), std::vector<char>(count * size_of(plan.type()), 0x55)};
  plan.run(result.bytes.data(), detail::Context::on_host(threads));
  Bits bits(count);
  for (std::size_t k = 0; k < count; ++k) bits[k] = result.bits(k);
  return bits;
}

// Elements as whole numbers times 2^-scale, which are as short as they can be.
struct ExactElements {
  std::vector<mpz_class> wholes;
  std::vector<double> values;  // of floats, and else the sign
  int scale = kExactScale;

  ExactElements(DType type, const Bits& bits) {
    mp_bitcnt_t zeros = kExactScale;
    for (const std::uint64_t element : bits) {
      const bool is_special = is_float(type) && !std::isfinite(value_of(type, element));
      wholes.push_back(is_special ? mpz_class() : exact_of(type, element));
      values.push_back(is_float(type) ? value_of(type, element) : sgn(wholes.back()));
      zeros = std::min(zeros, mpz_scan1(wholes.back().get_mpz_t(), 0));
    }
    for (mpz_class& whole : wholes) whole >>= zeros;
    scale -= static_cast<int>(zeros);
  }
};

// The oracle takes every entry of a small result, and of a large one as many as it has time for, from the
// last. The step is prime to the lengths that the tests use.
inline std::int64_t oracle_step(std::int64_t entries, std::int64_t depth, std::int64_t products) {
  for (const std::int64_t step : {1, 7, 23, 101, 499, 2003}) {
    if (entries * depth / step <= products) return step;
  }
  return 10007;
}

}  // namespace onefold::testing
