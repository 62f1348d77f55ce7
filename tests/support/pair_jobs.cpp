#include "support/pair_jobs.hpp"

#include <algorithm>

namespace onefold::testing {

ArrayView as_points(const Sample& sample, int dimensions) {
  return {sample.bytes.data(),
          sample.type,
          {static_cast<std::int64_t>(sample.size()) / dimensions, dimensions},
          {dimensions, 1}};
}

TestJob job_of(const ArrayView& a, const std::optional<ArrayView>& b,
               const std::variant<Metric, Op, detail::PairFunctor>& function) {
  return {{a, b, function, detail::default_result(function, a.type)}};
}

std::vector<Metric> all_metrics(int dimensions) {
  std::vector<Metric> metrics = {metric::euclidean, metric::sqeuclidean, metric::cityblock,
                                 metric::chebyshev, metric::cosine,      metric::correlation,
                                 metric::hamming,   metric::jaccard,     metric::minkowski_of(3.2)};
  std::vector<double> lengths(dimensions);
  for (int k = 0; k < dimensions; ++k) lengths[k] = 0.3 + (0.7 * k);
  if (dimensions <= 16) metrics.push_back(metric::periodic(Box(lengths)));
  return metrics;
}

Sample computed_pairs(TestJob job, bool on_gpu, int offset) {
  constexpr char kUntouched = 0x5a;
  constexpr int kGuardBytes = 4096;
  job.context.device = device_for(on_gpu);
  const std::int64_t count = job.planned().size();
  const std::int64_t first = kGuardBytes + (offset * size_of(job.result));
  const std::int64_t end = first + (count * size_of(job.result));
  std::vector<char> memory(end + kGuardBytes, kUntouched);
  if (on_gpu) {
    DeviceArray<char> on_device(memory);
    detail::pairs_into(job.planned(), {on_device.data() + first, count, job.result, true}, job.context);
    memory = to_host(on_device);
  } else {
    detail::pairs_into(job.planned(), {memory.data() + first, count, job.result, false}, job.context);
  }
  EXPECT_EQ(std::count(memory.begin(), memory.begin() + first, kUntouched), first);
  EXPECT_EQ(std::count(memory.begin() + end, memory.end(), kUntouched), kGuardBytes);
  return {job.result, {memory.begin() + first, memory.begin() + end}};
}

::testing::AssertionResult same_bits(const Sample& found, const Sample& expected) {
  if (found.bytes.size() != expected.bytes.size()) {
    return ::testing::AssertionFailure() << found.size() << " results instead of " << expected.size();
  }
  if (found.bytes == expected.bytes) return ::testing::AssertionSuccess();
  const auto at =
      (std::ranges::mismatch(found.bytes, expected.bytes).in1 - found.bytes.begin()) / size_of(found.type);
  return ::testing::AssertionFailure()
         << name_of(found.type) << " result " << at << " of " << found.size() << " is "
         << (::testing::Message() << std::hex << found.bits(at) << " instead of " << expected.bits(at));
}

}  // namespace onefold::testing
