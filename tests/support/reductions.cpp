#include "support/reductions.hpp"

#include <array>

namespace onefold::testing {
namespace {

// A GPU gives a small float sum or mean its own kernel. Asking for both at once reaches the other.
template <class Rounded, class Array>
Answers sum_and_mean(const Array& x, const Options& options, Answers answers) {
  detail::WholeReduction call = detail::whole_description<Rounded>(x);
  call.query.wanted = (1U << detail::kSum) | (1U << detail::kMean);
  Description<ElementOf<Array>, Rounded> both{};
  detail::reduce_whole(call, options, &both, detail::Context::on_host(options.threads));
  answers.sum = sum_text(both.sum);
  answers.mean = bits_of(both.mean);
  return answers;
}

template <class Rounded, class Array>
std::array<Answers, 3> by_each_route(const Array& x, const Options& options) {
  const Answers together = answers_of(describe<Rounded>(x, options));
  Answers apart = together;
  apart.sum = sum_text(sum<Rounded>(x, options));
  apart.mean = bits_of(mean<Rounded>(x, options));
  apart.var = bits_of(var<Rounded>(x, options));
  apart.std = bits_of(onefold::std<Rounded>(x, options));
  if (x.size() > 0) {
    apart.min = bits_of(min(x, options));
    apart.max = bits_of(max(x, options));
    apart.argmin = argmin(x, options);
    apart.argmax = argmax(x, options);
  }
  return {together, apart, sum_and_mean<Rounded>(x, options, together)};
}

}  // namespace

Placed::Placed(const Sample& sample, bool on_gpu)
    : all_{sample.type, sample.bytes.data(), sample.size(), on_gpu} {
  if (!on_gpu) return;
  copy_ = DeviceArray(sample.bytes);
  all_.data = copy_.data();
}

Oracle oracle_of(const Sample& sample, std::size_t first, std::size_t count) {
  Oracle oracle(sample.type);
  for (std::size_t k = 0; k < std::min(count, sample.size() - first); ++k) oracle.add(sample.bits(first + k));
  return oracle;
}

::testing::AssertionResult agrees(const Slice& slice, Ask ask, const Answers& expected, int threads) {
  const Options options{.skip_nan = ask.skip_nan, .ddof = ask.ddof, .threads = threads};
  const auto [together, apart, both] = with_type(slice.type, [&]<class T>() {
    return slice.as<T>([&](const auto& x) {
      if (ask.rounded_bytes == 4) return by_each_route<float>(x, options);
      if (ask.rounded_bytes == 8) return by_each_route<double>(x, options);
      return by_each_route<void>(x, options);
    });
  });
  if (together == expected && apart == expected && both == expected) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << slice.size << " of " << name_of(slice.type) << ", skip_nan " << ask.skip_nan << ", ddof "
         << ask.ddof << "\n  oracle: " << expected << "\ndescribe: " << together << "\n  single: " << apart
         << "\n    both: " << both;
}

}  // namespace onefold::testing
