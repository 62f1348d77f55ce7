// Runs all-pairs jobs of any type on the back end under test.
#pragma once

#include "support/backends.hpp"
#include "support/pair_oracle.hpp"

namespace onefold::testing {

// A job, and where it runs.
struct TestJob : detail::PairJob {
  detail::Context context = {};

  detail::PlannedPairs planned() const { return detail::PlannedPairs(*this); }
  detail::PlannedPairs planned_frames() const { return detail::PlannedPairs::of_frames(*this); }
};

// In C order.
ArrayView as_points(const Sample& sample, int dimensions);

// With the default result type.
TestJob job_of(const ArrayView& a, const std::optional<ArrayView>& b,
               const std::variant<Metric, Op, detail::PairFunctor>& function);

// Every formula, for points of that many dimensions, but a tilted box's.
std::vector<Metric> all_metrics(int dimensions);

// Into that side's own memory, `offset` elements past an aligned address. Fails if it writes anywhere else.
Sample computed_pairs(TestJob job, bool on_gpu, int offset = 0);

// Names the first difference.
::testing::AssertionResult same_bits(const Sample& found, const Sample& expected);

// In (-scale, scale).
template <class R>
std::vector<R> uniform_values(std::size_t count, Random& random, double scale = 1) {
  std::vector<R> values(count);
  for (R& value : values)
    value = static_cast<R>(std::uniform_real_distribution<double>(-scale, scale)(random));
  return values;
}

inline Device device_for(bool on_gpu) { return on_gpu ? Device::cuda() : Device::cpu(); }

}  // namespace onefold::testing
