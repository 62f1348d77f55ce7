// What the tests of Accumulator and Accumulators share.
#pragma once

#include <bit>
#include <onefold/device_array.hpp>

#include "accumulator/user_code.hpp"
#include "support/backends.hpp"
#include "support/oracle.hpp"
#include "support/samples.hpp"

namespace onefold::testing {

// No SIMD width is concerned.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class
#define ON_HOST_AND_GPU(Suite)                                         \
  class Suite : public BackendTest {};                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("host", "cuda"), \
                           [](const auto& backend) { return std::string(backend.param); })
// NOLINTEND(bugprone-macro-parentheses)

// A copy of some values, on either side.
template <class T>
class Placed {
 public:
  Placed(bool on_gpu, std::vector<T> values) : on_host_(std::move(values)) {
    if (on_gpu && !on_host_.empty()) on_gpu_ = DeviceArray<T>(on_host_);
  }

  T* data() { return on_host_.empty() ? nullptr : (on_gpu_.size() > 0 ? on_gpu_.data() : on_host_.data()); }
  std::vector<T> fetch() const { return on_gpu_.size() > 0 ? to_host(on_gpu_) : on_host_; }

 private:
  std::vector<T> on_host_;
  DeviceArray<T> on_gpu_;
};

template <class T>
std::uint64_t bits_of(T value) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(value);
}

template <class T>
std::vector<T> values_of(Kind kind, std::size_t count, Random& random) {
  const Sample sample = make_sample(dtype_of<T>, kind, count, random);
  std::vector<T> values(count);
  if (count > 0) std::memcpy(values.data(), sample.bytes.data(), sample.bytes.size());
  return values;
}

// The oracle of a sum of numbers and products.
struct ExactSum {
  static constexpr int kScale = 2 * kExactScale;

  mpz_class finite;
  double others = 0;  // the IEEE sum of the terms that are not

  template <class T>
  void add(T a, T b = 1, long times = 1) {
    if constexpr (std::is_integral_v<T>) {
      finite += (mpz_class(a) * mpz_class(b) * times) << kScale;
    } else if (std::isfinite(a) && std::isfinite(b)) {
      finite += exact_of(dtype_of<T>, bits_of(a)) * exact_of(dtype_of<T>, bits_of(b)) * times;
    } else {
      others += static_cast<double>(a) * b * static_cast<double>(times);
    }
  }

  template <class Rounded>
  std::uint64_t bits() const {
    if (std::isnan(others)) return bits_of(std::numeric_limits<Rounded>::quiet_NaN());
    return others != 0 ? bits_of(static_cast<Rounded>(others))
                       : nearest(finite, kScale, false, sizeof(Rounded));
  }
};

template <class T>
void deposit(Accumulators<T>& cells, const std::vector<T>& a, const std::vector<int>& indices,
             std::int64_t times = 1, const std::vector<T>& b = {}) {
  const bool on_gpu = cells.device().is_gpu();
  Placed first(on_gpu, a);
  Placed second(on_gpu, b);
  Placed places(on_gpu, indices);
  UserCode<T>::deposit({first.data(), second.data(), std::ssize(a), times}, places.data(),
                       {on_gpu, on_gpu ? 500U : 3U, {100, 1, 1}}, cells.ref());
}

template <class T>
Total<T> add_up(Way way, Launch launch, const std::vector<T>& a, const std::vector<T>& b = {},
                std::int64_t times = 1) {
  Placed first(launch.on_gpu, a);
  Placed second(launch.on_gpu, b);
  Placed total(launch.on_gpu, std::vector<Total<T>>(1));
  UserCode<T>::add_up(way, {first.data(), second.data(), std::ssize(a), times}, launch, total.data());
  return total.fetch()[0];
}

}  // namespace onefold::testing
