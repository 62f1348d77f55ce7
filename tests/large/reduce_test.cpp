// Inputs of many gigabytes: indices past 32 bits, and enough for each thread to fill its accumulators.
#include <sys/mman.h>
#include <unistd.h>

#include <cfloat>
#include <cmath>

#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/reductions.hpp"

namespace onefold::testing {
namespace {

ON_EVERY_BACKEND(Large);

constexpr std::size_t kPatternBytes = 16 << 20;

// A pattern repeated through the address space, in little real memory.
class Repeated {
 public:
  Repeated(const Sample& pattern, std::size_t bytes) : bytes_(bytes) {
    const int file = memfd_create("pattern", 0);
    for (std::size_t at = 0; at < kPatternBytes; at += pattern.bytes.size()) {
      EXPECT_EQ(write(file, pattern.bytes.data(), pattern.bytes.size()), std::ssize(pattern.bytes));
    }
    data_ = static_cast<char*>(
        mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    for (std::size_t at = 0; at < bytes; at += kPatternBytes) {
      EXPECT_NE(mmap(data_ + at, kPatternBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file, 0),
                MAP_FAILED);
    }
    close(file);
  }
  ~Repeated() { munmap(data_, bytes_); }
  Repeated(const Repeated&) = delete;
  Repeated& operator=(const Repeated&) = delete;

  char* data() const { return data_; }

 private:
  std::size_t bytes_;
  char* data_;
};

// `even` and `odd` take turns, but for `marked` near the end.
template <class T>
void check_repeated(bool on_gpu, std::size_t count, T even, T odd, T marked) {
  const std::size_t bytes = detail::divide_up(count * sizeof(T), kPatternBytes) * kPatternBytes;
  std::vector<T> values(1 << 16, even);
  for (std::size_t k = 1; k < values.size(); k += 2) values[k] = odd;
  const Repeated host(Sample::of(values), on_gpu ? kPatternBytes : bytes);
  const auto mark = static_cast<std::int64_t>((count - 9) / 2 * 2);

  DeviceArray<char> device;
  if (on_gpu) {
    if (gpus().front().memory_bytes < static_cast<std::int64_t>(bytes) + (2LL << 30))
      GTEST_SKIP() << "a small GPU";
    device = DeviceArray<char>(bytes);
    detail::copy_to_device(device.data(), host.data(), kPatternBytes, nullptr);
    for (std::size_t full = kPatternBytes; full < bytes; full *= 2) {
      detail::copy_to_device(device.data() + full, device.data(), std::min(full, bytes - full), nullptr);
    }
    detail::copy_to_device(device.data() + (mark * sizeof(T)), &marked, sizeof marked, nullptr);
  } else {
    std::memcpy(host.data() + (mark * sizeof(T)), &marked, sizeof marked);
  }

  Oracle oracle(dtype_of<T>);
  for (const std::int64_t times : {std::int64_t{1}, (mark / 2) - 1}) {
    oracle.add(bits_of(even), times);
    oracle.add(bits_of(odd), times);
  }
  oracle.add(bits_of(marked));
  for (std::size_t k = mark + 1; k < count; ++k) oracle.add(bits_of(k % 2 == 0 ? even : odd));
  const Ask ask{.rounded_bytes = is_float(dtype_of<T>) ? 8 : 0};
  EXPECT_TRUE(
      agrees({dtype_of<T>, on_gpu ? device.data() : host.data(), count, on_gpu}, ask, oracle.answers(ask)));
}

constexpr std::size_t kPast32Bits = (std::size_t{1} << 32) + 1029;

TEST_P(Large, ArgmaxPast2To31) {
  check_repeated<std::uint8_t>(on_gpu(), (std::size_t{1} << 31) + 16, 0, 0, 7);
}

// A GPU spreads its input over 10^5 threads, so it takes tens of gigabytes to fill one's accumulator.
TEST_P(Large, IntegersFillTheirAccumulators) {
  check_repeated<std::uint8_t>(on_gpu(), (on_gpu() ? 4 : 1) * kPast32Bits, 254, 254, 255);
  const std::size_t count = on_gpu() ? kPast32Bits : 1 << 26;
  check_repeated<std::uint16_t>(on_gpu(), 2 * count, UINT16_MAX, UINT16_MAX, 0);
  check_repeated<std::int32_t>(on_gpu(), count, INT32_MIN, INT32_MIN, INT32_MAX);
  check_repeated<std::uint64_t>(on_gpu(), count, UINT64_MAX, UINT64_MAX, 1);
  check_repeated<std::int64_t>(on_gpu(), count, INT64_MIN, INT64_MIN + 1, INT64_MAX);
}

TEST_P(Large, FloatsFillTheirAccumulators) {
  const std::size_t count = on_gpu() ? kPast32Bits : 1 << 26;
  // The two ends of one exponent bin; then values that no window holds together.
  check_repeated<float>(on_gpu(), 2 * count, 0x1.fffffeP0F, 0x1.000002P-15F, 3);
  check_repeated<float>(on_gpu(), count, -0x1.fffffeP96F, -0x1.fffffeP-99F, FLT_MAX);
  check_repeated<double>(on_gpu(), count, 0x1.fffffffffffffP17, 0x1.fffffffffffffP18, -1);
  check_repeated<double>(on_gpu(), count, -0x1.fffffffffffffP485, 0x1.fffffffffffffP-502, DBL_TRUE_MIN);
  check_repeated<BFloat16>(on_gpu(), count, {0x3fff}, {0x0001}, {0x7f7f});
}

TEST(LargeFile, StreamsInBoundedMemory) {
  const TempDir dir;
  const std::string path = dir.write("sparse.npy", npy_bytes("|i1", "4294967300,", "\5"));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) + 4294967299);
  const Outcome run = run_cli({"stats", path});
  EXPECT_EQ(run.fields()["count"] + " " + run.fields()["sum"], "4294967300 5");
  EXPECT_LT(run.peak_kib, 256 << 10);
}

}  // namespace
}  // namespace onefold::testing
