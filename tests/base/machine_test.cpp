// What is read of the machine: its control groups, and whether the build has code for its GPU.
#include <cmath>

#include "base/architectures.hpp"
#include "base/control_group.hpp"
#include "base/text.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using detail::join;

class ControlGroups : public ::testing::Test {
 protected:
  void write(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories(std::filesystem::path(dir.path(name)).parent_path());
    dir.write(name, content);
  }

  std::string mount(const char* root, const char* folder, const char* kind) const {
    return join("31 24 0:27 ", root, " ", dir.path(folder), " rw,nosuid shared:9 - ", kind, "\n");
  }

  double cpus() const { return detail::cpu_quota(dir.path("")); }
  double memory() const { return detail::memory_headroom(dir.path("")); }

  TempDir dir;
};

TEST_F(ControlGroups, NoneIsNoLimit) {
  EXPECT_EQ(cpus(), INFINITY);
  EXPECT_EQ(memory(), INFINITY);
}

TEST_F(ControlGroups, VersionTwoTakesTheTightestFromItsOwnGroupUp) {
  write("cgroup", "0::/slurm/job:7/step\n");
  write("mountinfo", mount("/", "other", "ext4 /dev/sda rw") + mount("/", "fs", "cgroup2 cgroup2 rw"));
  write("fs/slurm/job:7/step/cpu.max", "max 100000\n");
  write("fs/slurm/job:7/step/memory.max", "max\n");
  write("fs/slurm/job:8/cpu.max", "1000 100000\n");
  EXPECT_EQ(cpus(), INFINITY);
  EXPECT_EQ(memory(), INFINITY);
  write("fs/slurm/job:7/cpu.max", "250000 100000\n");
  write("fs/slurm/cpu.max", "800000 100000\n");
  write("fs/slurm/job:7/memory.max", "8000000000\n");
  write("fs/slurm/job:7/memory.current", "7000000000\n");
  write("fs/slurm/job:7/memory.stat", "anon 1000000000\nactive_file 2000000000\ninactive_file 4000000000\n");
  EXPECT_EQ(cpus(), 2.5);
  EXPECT_EQ(memory(), 7e9);
  write("fs/slurm/job:7/step/memory.max", "5000\n");
  EXPECT_EQ(memory(), 5000);
}

TEST_F(ControlGroups, VersionOneInAContainerThatSeesOnlyItsOwnGroups) {
  write("cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc/inner\n0::/\n");
  write("mountinfo", mount("/", "cpuset", "cgroup cgroup rw,cpuset") +
                         mount("/docker/abc", "cpu", "cgroup cgroup rw,cpu,cpuacct") +
                         mount("/docker/abc", "memory", "cgroup cgroup rw,memory") +
                         mount("/docker/xyz", "foreign", "cgroup cgroup rw,memory"));
  write("foreign/memory.limit_in_bytes", "1\n");
  write("cpu/cpu.cfs_quota_us", "-1\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpus(), INFINITY);
  write("cpu/cpu.cfs_quota_us", "50000\n");
  write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("memory/inner/memory.limit_in_bytes", "1000\n");
  write("memory/inner/memory.usage_in_bytes", "900\n");
  write("memory/inner/memory.stat", "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 200\n");
  EXPECT_EQ(cpus(), 0.5);
  EXPECT_EQ(memory(), 600);
}

TEST(Architectures, CodeRunsInItsFamilyAndPtxOnAnyLaterGpu) {
  using detail::why_no_code;
  EXPECT_EQ(why_no_code("75-real 80-real 90", {8, 9}, false), "");
  EXPECT_EQ(why_no_code("75-real 80-real 90", {12, 0}, true), "");
  EXPECT_EQ(why_no_code("90a 100f", {10, 3}, true), "");
  EXPECT_TRUE(contains(why_no_code("75-real 80-real 90", {12, 0}, false), "update the driver"));
  EXPECT_TRUE(contains(why_no_code("90-virtual", {9, 0}, false), "update the driver"));
  EXPECT_TRUE(contains(why_no_code("75-real 80-real 90", {7, 0}, true), "needs 7.5"));
  EXPECT_TRUE(contains(why_no_code("86", {8, 0}, true), "-DCMAKE_CUDA_ARCHITECTURES=80"));
  EXPECT_TRUE(contains(why_no_code("80-real", {9, 0}, true), "this build is for 80-real"));
  EXPECT_NE(why_no_code("90a 100f", {12, 0}, true), "");
}

}  // namespace
}  // namespace onefold::testing
