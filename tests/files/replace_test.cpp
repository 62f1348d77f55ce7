// Outputs that take the place of a file: its permissions, failed writes, and file systems without locks.
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/pair_jobs.hpp"
#include "support/tables.hpp"

namespace {
int flock_error = 0;
}

// Takes the place of the C library's in this program, to play Lustre or Cray's DVS.
extern "C" int flock(int descriptor, int operation) noexcept {
  if (flock_error == 0) return static_cast<int>(syscall(SYS_flock, descriptor, operation));
  errno = flock_error;
  return -1;
}

namespace onefold::testing {
namespace {

namespace fs = std::filesystem;

class Replace : public ::testing::Test {
 protected:
  void TearDown() override { flock_error = 0; }

  Pairs<double> job() const { return pairs(view(x, {-1, 2})).memory(4096); }

  static std::string bytes_for(const Pairs<double>& job) {
    return npy_bytes("<f8", std::to_string(job.size()) + ",", bytes_of(job.to_vector()));
  }

  // Calls `step` once, when half is written.
  static Progress halfway(const std::function<void()>& step) {
    return [step, due = true](std::int64_t done, std::int64_t total) mutable {
      if (done > total / 2 && std::exchange(due, false)) step();
    };
  }

  // Leaves the work files of a run that was stopped.
  void leave_unfinished(const Pairs<double>& job, SaveOptions options) const {
    EXPECT_THROW(job.progress(halfway([] { throw ArgumentError("stop"); })).save(out, options),
                 ArgumentError);
  }

  std::ptrdiff_t files() const { return std::distance(fs::directory_iterator(dir.path("")), {}); }

  TempDir dir;
  Random random{1};
  std::vector<double> x = uniform_values<double>(400, random);
  std::string out = dir.path("out.npy");
};

TEST_F(Replace, TheNewFileIsNeverMoreOpenThanTheOld) {
  for (const int error : {0, ENOSYS}) {
    flock_error = error;
    for (const auto mode : {fs::perms{0600}, fs::perms{0440}, fs::perms{0664}}) {
      dir.write("out.npy", "old");
      fs::permissions(out, mode);
      const auto look = [&] {
        EXPECT_EQ(fs::status(out + ".partial").permissions(), mode | fs::perms{0600});
      };
      job().progress(halfway(look)).save(out, {.force = true});
      EXPECT_EQ(fs::status(out).permissions(), mode);
      fs::remove(out);
    }
  }
}

TEST_F(Replace, ASavedStateKeepsItsPermissionsAndSurvivesAFailedWrite) {
  const std::string state = dir.path("state");
  const Words call = {"stats", "samples/weather.csv", "--save-state", state};
  ASSERT_EQ(run_cli(call).status, 0);
  fs::permissions(state, fs::perms{0600});
  ASSERT_EQ(run_cli(call).status, 0);
  EXPECT_EQ(fs::status(state).permissions(), fs::perms{0600});
  const std::string before = read_file(state);
  const Outcome limited = run_shell(R"(ulimit -f 1; "$0" "$@")", call);
  EXPECT_EQ(limited.status, 1);
  EXPECT_TRUE(contains(limited.err, "state: cannot write it: File too large"));
  EXPECT_TRUE(read_file(state) == before);
  EXPECT_EQ(files(), 1);
}

TEST_F(Replace, NoInputIsOverwrittenHoweverItIsGiven) {
  const std::string points = dir.write("in.npy", npy_bytes("<f8", "200, 2", bytes_of(x)));
  const std::string other = dir.write("other.npy", read_file(points));
  for (const char* call : {R"(- --out "$1" <"$1")", R"("$2" - --out "$1" <"$1")", R"("$1" --out "$1")"}) {
    const Outcome run = run_shell(std::string(R"("$0" pairs --force )") + call, {points, other});
    EXPECT_EQ(run.status, 1);
    EXPECT_TRUE(contains(run.err, "would overwrite the input"));
  }
  EXPECT_TRUE(read_file(points) == read_file(other));
}

TEST_F(Replace, WithoutLocksAFileIsWrittenAndResumed) {
  for (const int error : {ENOSYS, ENOLCK, EOPNOTSUPP, 524}) {
    flock_error = error;
    leave_unfinished(job(), {});
    EXPECT_THROW(job().save(out), FileError);
    job().save(out, {.resume = true});
    EXPECT_TRUE(read_file(out) == bytes_for(job()));
    EXPECT_EQ(files(), 1);
    fs::remove(out);
  }
}

TEST_F(Replace, WithoutLocksTheLaterOfTwoRunsTakesOver) {
  flock_error = ENOSYS;
  const Pairs<double> another = pairs(view(x, {-1, 4})).memory(4096);
  for (const bool same_job : {true, false}) {
    const Pairs<double> later = same_job ? job() : another;
    const auto start_later = [&] { leave_unfinished(later, {.force = !same_job, .resume = same_job}); };
    const auto earlier = [&, slept = false, then = halfway(start_later)](std::int64_t done,
                                                                         std::int64_t total) mutable {
      if (done > 0 && !std::exchange(slept, true)) usleep(600'000);  // so that progress is on record
      then(done, total);
    };
    EXPECT_TRUE(
        contains(message_of<FileError>([&] { job().progress(earlier).save(out); }), "has taken it over"));
    EXPECT_FALSE(fs::exists(out));
    later.save(out, {.resume = true});
    EXPECT_TRUE(read_file(out) == bytes_for(later));
    fs::remove(out);
  }
}

}  // namespace
}  // namespace onefold::testing
