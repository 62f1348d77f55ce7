// Pair files whose runs are killed, interrupted, or stopped by a write error.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/files.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Words = std::vector<std::string>;

class Resume : public ::testing::Test {
 protected:
  static constexpr int kDimensions = 48;

  // Minkowski's metric is slow enough to interrupt, with a small file.
  Words command(const Words& more) const {
    Words words = {"pairs", input, "--metric", "minkowski", "--p",       "3",
                   "--out", out,   "--memory", "64K",       "--threads", "1"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  void write_input(int count) {
    x = uniform_values<double>(count * kDimensions, random);
    dir.write("in.npy", npy_bytes("<f8", std::to_string(count) + ", 48", bytes_of(x)));
  }

  Pairs<double> job() const { return pairs(view(x, {-1, kDimensions}), metric::minkowski_of(3)); }

  std::string unbroken() const {
    return npy_bytes("<f8", std::to_string(job().size()) + ",", bytes_of(job().to_vector()));
  }

  // `set_up` is a line for the shell.
  Process start_after(const std::string& set_up, const Words& more = {}) const {
    Words words = command(more);
    words.insert(words.begin(), {"-c", set_up + R"(; exec "$0" "$@")", program_path("onefold")});
    return {"/bin/sh", words};
  }

  void stop_with_a_write_error(const Words& more = {}) const {
    const Outcome failed = start_after("ulimit -f 100", more).wait();
    EXPECT_EQ(failed.status, 1);
    EXPECT_TRUE(contains(failed.err, "File too large; when that is mended, --resume finishes it"));
    EXPECT_FALSE(fs::exists(out));
  }

  // Returns how many pairs it found done.
  template <class R>
  std::int64_t resume(const Pairs<R>& same) const {
    std::int64_t found = -1;
    same.progress([&](std::int64_t done, std::int64_t) { found = found < 0 ? done : found; })
        .save(out, {.resume = true});
    return found;
  }

  void wait_for_bytes(std::uintmax_t count) const {
    for (std::error_code absent; !fs::exists(out); std::this_thread::sleep_for(200us)) {
      if (fs::file_size(partial, absent) >= count && !absent) return;
    }
  }

  TempDir dir;
  Random random{1};
  std::vector<double> x;
  std::string input = dir.path("in.npy");
  std::string out = dir.path("out.npy");
  std::string partial = out + ".partial";
  std::string record = out + ".resume";
};

TEST_F(Resume, AfterKillsAtRandomMoments) {
  write_input(1000);
  const std::string expected = unbroken();
  int kills = 0;
  for (int round = 0; round < 12 && !fs::exists(out); ++round) {
    Process run("onefold", command({"--resume"}));
    if (round >= 3) wait_for_bytes(expected.size() * (round - 2) / 10);
    if (round % 3 == 0) {
      // Half a second later a record falls due, so the next run has something to keep.
      kill(run.id(), SIGSTOP);
      std::this_thread::sleep_for(510ms);
      kill(run.id(), SIGCONT);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 8000));
    kill(run.id(), SIGKILL);
    const Outcome outcome = run.wait();
    ASSERT_TRUE(outcome.status == -SIGKILL || outcome.status == 0) << outcome.err;
    kills += fs::exists(out) ? 0 : 1;
  }
  EXPECT_GT(kills, 3);
  EXPECT_EQ(run_cli(command({"--resume"})).status, 0);
  EXPECT_TRUE(read_file(out) == expected);
  EXPECT_FALSE(fs::exists(partial) || fs::exists(record));
}

TEST_F(Resume, ATerminalShowsProgressAndCtrlCGivesAHint) {
  write_input(6000);
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0)
    GTEST_SKIP() << "there are no terminals";
  Process run = start_after(std::string("exec 2>") + ptsname(terminal));
  std::string shown;
  const auto read_until = [&](std::string_view part) {
    for (char letter = 0; !shown.ends_with(part) && read(terminal, &letter, 1) == 1;) shown += letter;
  };
  read_until(" left");
  kill(run.id(), SIGINT);
  read_until("finishes it");
  EXPECT_EQ(run.wait().status, -SIGINT);
  close(terminal);
  EXPECT_TRUE(shown.starts_with("onefold: 17997000 pairs, 137.31 MiB of float64")) << shown;
  EXPECT_TRUE(contains(shown, " million pairs/s, "));
  EXPECT_TRUE(contains(shown, "interrupted; the same command with --resume"));
  EXPECT_TRUE(fs::exists(record) && !fs::exists(out));
}

TEST_F(Resume, AfterAWriteErrorKeepsWhatWasWritten) {
  write_input(300);
  stop_with_a_write_error();
  EXPECT_TRUE(contains(run_cli(command({})).err, "--resume finishes it, --force starts again"));
  EXPECT_GT(resume(job()), 4000);
  EXPECT_TRUE(read_file(out) == unbroken());
}

TEST_F(Resume, BetweenTheCpuAndTheGpu) {
  if (!has_gpu()) GTEST_SKIP() << why_no_gpu();
  write_input(300);
  for (const bool gpu_first : {false, true}) {
    stop_with_a_write_error({"--device", device_for(gpu_first).name()});
    EXPECT_GT(resume(job().device(device_for(!gpu_first))), 4000);
    EXPECT_TRUE(read_file(out) == unbroken());
    fs::remove(out);
  }
}

TEST_F(Resume, RefusesAnotherJobAndLosesNothing) {
  write_input(300);
  stop_with_a_write_error();
  const std::string saved = read_file(partial);
  const std::string saved_record = read_file(record);
  const auto refusal = [&](const auto& other) { return message_of<FileError>([&] { resume(other); }); };
  EXPECT_TRUE(contains(refusal(job().as<float>()), "the options have changed"));
  EXPECT_TRUE(contains(refusal(job().rows(0, 299)), "the options have changed"));
  EXPECT_TRUE(contains(refusal(pairs(view(x, {-1, kDimensions}), metric::minkowski_of(4))),
                       "the options have changed"));
  x.back() = -x.back();
  EXPECT_TRUE(contains(refusal(job()), "the inputs have changed"));
  x.back() = -x.back();
  EXPECT_TRUE(read_file(partial) == saved && read_file(record) == saved_record);

  dir.write("out.npy.partial", saved.substr(0, 128) + std::string(saved.size(), 0));
  EXPECT_TRUE(contains(refusal(job()), "not what this job gives"));
  dir.write("out.npy.partial", saved.substr(0, 1000));
  EXPECT_TRUE(contains(refusal(job()), "shorter than its record says"));
  for (std::size_t k = 0; k < saved_record.size(); ++k) {
    std::string damaged = saved_record;
    damaged[k] ^= 1;
    dir.write("out.npy.resume", damaged);
    EXPECT_TRUE(
        contains(refusal(job()), k < 8 ? "not a resume record" : (k < 12 ? "format version" : "damaged")));
  }
  fs::remove(record);
  EXPECT_TRUE(contains(refusal(job()), "is missing"));
  job().save(out, {.force = true});
  EXPECT_TRUE(read_file(out) == unbroken());
}

TEST_F(Resume, TwoRunsOnOneOutputDoNotMix) {
  write_input(100);
  int tries = 0;
  const auto start_another = [&](std::int64_t, std::int64_t) {
    if (++tries > 2) return;
    EXPECT_TRUE(
        contains(run_cli(command({tries == 1 ? "--force" : "--resume"})).err, "another run is writing it"));
  };
  job().memory(4096).progress(start_another).save(out);
  EXPECT_GT(tries, 2);
  EXPECT_TRUE(read_file(out) == unbroken());
}

TEST_F(Resume, TheOldFileStaysUntilTheNewOneIsWhole) {
  write_input(100);
  dir.write("out.npy", "old");
  job().memory(4096).progress([&](auto...) { EXPECT_EQ(read_file(out), "old"); }).save(out, {.force = true});
  EXPECT_TRUE(read_file(out) == unbroken());
}

TEST_F(Resume, ALinkInPlaceOfAWorkFileIsNotFollowed) {
  write_input(3);
  const std::string mine = dir.write("mine", "mine");
  for (const std::string& name : {partial, record}) {
    fs::create_symlink(mine, name);
    EXPECT_THROW(job().save(out), FileError);
    EXPECT_EQ(read_file(mine), "mine");
    fs::remove(name);
  }
}

TEST_F(Resume, ARefusalHasACodeAndNamesNoFlag) {
  using Kind = FileError::Kind;
  write_input(20);
  const auto expect = [&](const std::string& path, SaveOptions options, Kind kind, int number) {
    try {
      job().save(path, options);
      ADD_FAILURE() << "it was saved";
    } catch (const FileError& error) {
      EXPECT_EQ(error.kind(), kind) << error.what();
      EXPECT_EQ(error.error_number(), number) << error.what();
      EXPECT_FALSE(contains(error.what(), " --"));
    }
  };
  expect(dir.path("absent/d.npy"), {}, Kind::other, ENOENT);
  expect(dir.write("d.npy", "mine"), {}, Kind::exists, EEXIST);
  dir.write("e.npy.partial", "begun");
  expect(dir.path("e.npy"), {}, Kind::unfinished, EEXIST);
  expect(dir.path("e.npy"), {.resume = true}, Kind::not_resumable, 0);
  fs::create_symlink("d.npy", dir.path("f.npy.partial"));
  expect(dir.path("f.npy"), {}, Kind::other, ELOOP);
}

// Every release must finish this file, with these bytes.
TEST_F(Resume, TheStoredSampleOfVersionOne) {
  std::vector<double> points(3 * 30);
  for (int k = 0; k < 3 * 30; ++k) points[k] = (k * k % 101) / 7.0;
  fs::copy("tests/data/pairs-v1.npy.partial", partial);
  fs::copy("tests/data/pairs-v1.npy.resume", record);
  EXPECT_EQ(resume(pairs(view(points, {-1, 3}), metric::minkowski_of(3))), 159);
  EXPECT_TRUE(read_file(out) == read_file("tests/data/pairs-v1.npy"));
}

}  // namespace
}  // namespace onefold::testing
