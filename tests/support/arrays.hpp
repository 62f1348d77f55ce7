// Results with a shape against the oracle, for untyped test data.
#pragma once

#include "support/backends.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {

// A sample where a back end can read it, as strided views.
class Located {
 public:
  Located(Sample sample, bool on_gpu) : sample_(std::move(sample)), placed_(sample_, on_gpu) {}

  const Sample& sample() const { return sample_; }
  ArrayView all() const { return shaped({-1}); }
  ArrayView shaped(const Shape& shape) const { return detail::reshape(elements(), shape); }
  ArrayView strided(const Shape& shape, const Shape& strides, std::int64_t first) const {
    return detail::strided(elements(), shape, strides, first);
  }

  // The bits of each element of one of its views, in C order.
  std::vector<std::uint64_t> read(const ArrayView& view) const;

 private:
  detail::Elements elements() const;

  Sample sample_;
  Placed placed_;
};

// What goes into one result: the elements, and the index that argmin reports for each.
struct Members {
  std::vector<std::uint64_t> bits;
  std::vector<std::int64_t> indices;

  void add(std::uint64_t element, std::int64_t index) {
    bits.push_back(element);
    indices.push_back(index);
  }
};

// `elements` and `mask`, which may be empty, are in C order.
std::vector<Members> members_along(const std::vector<std::uint64_t>& elements, const Shape& shape,
                                   const Shape& axes, const std::vector<std::uint64_t>& mask = {});

// The size of a mean of `type`.
int rounded_bytes(DType type, Ask ask);

// The bits of a float of that size.
std::uint64_t float_bits(double value, int bytes);

// Compares `describe`, and each statistic by itself, with the oracle.
::testing::AssertionResult agrees(const ArrayView& input, const Over& over,
                                  const std::vector<Members>& members, Ask ask = {}, int threads = 0);

std::uint64_t expected_quantile(DType type, const std::vector<std::uint64_t>& elements, double q, Ask ask,
                                QuantileMethod method = QuantileMethod::linear);

// A typed array on either back end.
template <class T>
class Data {
 public:
  Data(bool on_gpu, const std::vector<T>& values) : located_(Sample::of(values), on_gpu) {}

  View<T> operator()(const Shape& shape = {-1}) const { return View<T>(located_.shaped(shape)); }

 private:
  Located located_;
};

}  // namespace onefold::testing
