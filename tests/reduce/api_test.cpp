// The C++ interface on the host: types, options, errors, threads and forks.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <numeric>
#include <thread>

#include "base/threads.hpp"
#include "support/backends.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {
namespace {

using std::is_same_v, std::vector;

static_assert(is_same_v<decltype(sum(vector<short>{})), Int128>);
static_assert(is_same_v<decltype(sum<float>(vector<short>{})), float>);
static_assert(is_same_v<decltype(mean(vector<short>{})), double>);
static_assert(is_same_v<decltype(sum(vector<BFloat16>{})), float>);
static_assert(is_same_v<decltype(var(vector<float>{})), float>);
static_assert(is_same_v<decltype(max(vector<Float16>{})), Float16>);
static_assert(is_same_v<decltype(argmax(on(nullptr), DeviceArray<float>{})), DeviceScalar<std::int64_t>>);
static_assert(dtype_of<long long> == DType::int64 && dtype_of<unsigned char> == DType::uint8);
static_assert(!Element<long double> && !Input<vector<bool>>);

TEST(Api, TakesAnyContiguousRange) {
  const int plain[] = {1, 2, 3};
  EXPECT_EQ(sum(plain), 6);
  EXPECT_EQ(sum(std::array{true, false, true}), 2);
  EXPECT_EQ(mean(std::span(plain).subspan(1)), 2.5);
  EXPECT_EQ(onefold::std(vector<float>{1, 3}), 1.0F);
}

TEST(Api, Int128PrintsComparesAndNarrows) {
  const Int128 large = sum(vector<std::int64_t>(4, INT64_MIN));
  EXPECT_EQ(::testing::PrintToString(large), "-36893488147419103232");
  EXPECT_LT(large, INT64_MIN);
  EXPECT_EQ(Int128(UINT64_MAX).to<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(Int128(-128).to<std::int8_t>(), -128);
  EXPECT_EQ(message_of<OverflowError>([&] { large.to<std::int64_t>(); }),
            "-36893488147419103232 does not fit in int64");
  EXPECT_THROW(Int128(-1).to<unsigned>(), OverflowError);
}

TEST(Api, ExtremesOfNothingAreErrors) {
  const vector<float> empty;
  EXPECT_EQ(message_of<ArgumentError>([&] { min(empty); }), "min: the input is empty");
  EXPECT_EQ(message_of<ArgumentError>([&] { argmax(empty); }), "argmax: the input is empty");
  EXPECT_THROW(max(empty), ArgumentError);
  EXPECT_THROW(argmin(empty), ArgumentError);
}

ON_EVERY_BACKEND(Initial);

TEST_P(Initial, IsOneMoreCandidate) {
  const auto check = [&]<class T>(const vector<T>& values, Options options, T least, T greatest) {
    const Sample sample = Sample::of(values);
    Placed(sample, on_gpu()).all().template as<T>([&](const auto& x) {
      EXPECT_EQ(bits_of(min(x, options)), bits_of(least));
      EXPECT_EQ(bits_of(max(x, options)), bits_of(greatest));
    });
  };
  check(vector<int>{}, {.initial = -7}, -7, -7);
  check(vector<int>{1, 5}, {.initial = 9.0}, 1, 9);
  check(vector<std::uint64_t>{4}, {.initial = UINT64_MAX}, std::uint64_t{4}, UINT64_MAX);
  check(vector<float>{NAN}, {.skip_nan = true, .initial = 0.1}, 0.1F, 0.1F);
  check(vector<float>{NAN}, {.initial = 2}, NAN, NAN);
  check(vector<double>{0.0}, {.initial = -0.0}, -0.0, 0.0);
  check(vector<Float16>{{0x3c00}}, {.initial = -INFINITY}, Float16{0xfc00}, Float16{0x3c00});
}

TEST(Api, RefusesBadArguments) {
  const vector<std::uint8_t> bytes(16);
  const auto refusal = [](auto call) { return message_of<ArgumentError>(call); };
  EXPECT_EQ(refusal([&] { onefold::max(bytes, {.initial = 256}); }),
            "max: initial is 256, which is no uint8 value");
  EXPECT_TRUE(contains(refusal([&] { onefold::max(bytes, {.initial = -1}); }), "initial is -1"));
  EXPECT_TRUE(contains(refusal([&] { onefold::max(bytes, {.initial = 0.5}); }), "initial is 0.5"));
  EXPECT_TRUE(contains(refusal([&] { onefold::min(vector<float>{1}, {.initial = NAN}); }), "initial is NaN"));
  EXPECT_TRUE(contains(refusal([&] { sum(bytes, {.initial = 1}); }), "only min and max"));
  EXPECT_TRUE(contains(refusal([&] { sum(bytes, {.threads = -2}); }), "threads is -2"));
  EXPECT_TRUE(contains(refusal([&] { sum(device_view<int>(nullptr, 3)); }), "null pointer"));
  EXPECT_TRUE(
      contains(refusal([&] { sum(device_view(bytes.data(), SIZE_MAX)); }), "cannot have -1 elements"));
  EXPECT_TRUE(
      contains(refusal([&] { sum(device_view(reinterpret_cast<const int*>(&bytes[1]), 2)); }), "misaligned"));
  EXPECT_TRUE(
      contains(refusal([] { parse_dtype("complex64"); }), "'complex64'; the known ones are bool, int8"));
}

TEST(Api, AnAbsentGpuIsAnError) {
  if (has_gpu()) GTEST_SKIP() << "there is a GPU";
  const vector<float> values(3);
  EXPECT_TRUE(gpus().empty());
  EXPECT_TRUE(contains(message_of<DeviceError>([&] { DeviceArray copy(values); }), "no usable GPU: "));
  EXPECT_TRUE(contains(message_of<DeviceError>([&] { sum(device_view(values.data(), 3)); }), why_no_gpu()));
  EXPECT_THROW(max(on(nullptr), device_view(values.data(), 3)), DeviceError);
  EXPECT_THROW(StreamTimer{}, DeviceError);
}

vector<int> counting(int count) {
  vector<int> values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TEST(Threads, ServeSeveralCallersAtOnce) {
  const vector<int> values = counting(1'000'000);
  vector<std::jthread> callers;
  for (int threads = 1; threads <= 6; ++threads) {
    callers.emplace_back([&, threads] {
      for (int k = 0; k < 20; ++k) EXPECT_EQ(sum(values, {.threads = threads}), 500'000'500'000);
    });
  }
}

TEST(Threads, PassOnAnException) {
  const auto task = [](int /*worker*/, std::int64_t index) {
    if (index == 50) throw FileError("task 50");
  };
  EXPECT_EQ(message_of<FileError>([&] { cpu::parallel_for(100, 4, task); }), "task 50");
}

TEST(Threads, WorkAfterAFork) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer does not allow threads after a fork";
#endif
  const vector<int> values = counting(1'000'000);
  ASSERT_EQ(sum(values, {.threads = 4}), 500'000'500'000);
  const pid_t child = fork();
  if (child == 0) _exit(sum(values, {.threads = 4}) == 500'000'500'000 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace onefold::testing
