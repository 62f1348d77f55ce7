// onefold pairs --out, from start to exit, beside a plain synced write of as many bytes into TMPDIR.
// An argument sets the number of values.
#include <csignal>
#include <numeric>
#include <thread>

#include "cpu.hpp"
#include "files/file.hpp"
#include "process.hpp"

namespace onefold::bench {
namespace {

void plain_write(const std::string& path, std::int64_t total) {
  std::vector<std::uint64_t> block(1 << 19);
  std::iota(block.begin(), block.end(), 1);
  const auto bytes = std::as_bytes(std::span(block));
  const io::File file(path, O_WRONLY | O_CREAT);
  for (std::int64_t at = 0; at < total; at += std::ssize(bytes)) {
    file.write(at, bytes.first(std::min(std::ssize(bytes), total - at)));
  }
  file.sync();
}

// From Ctrl-C in the middle of a run to the end of the process.
double seconds_to_stop(const std::vector<std::string>& command, const std::string& partial,
                       std::uintmax_t after_bytes) {
  const pid_t child = start_onefold(command);
  for (std::error_code absent; std::filesystem::file_size(partial, absent) < after_bytes || absent;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return host_seconds([&] {
    kill(child, SIGINT);
    waitpid(child, nullptr, 0);
  });
}

void run(int count) {
  const std::int64_t total = 4 * pair_count(count);
  const ScratchFile input("values.bin");
  const ScratchFile out("pairs.npy");
  const ScratchFile partial("pairs.npy.partial");
  const ScratchFile record("pairs.npy.resume");
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  io::File(input.path, O_WRONLY | O_CREAT).write(0, std::as_bytes(std::span(values)));

  std::vector<std::string> devices = {"cpu"};
  if (has_gpu()) devices.emplace_back("cuda");
  const auto command = [&](const std::string& device) -> std::vector<std::string> {
    return {"pairs",    input.path, "--raw", "int32",  "--op",   "add",
            "--device", device,     "--out", out.path, "--force"};
  };
  std::vector<double> peaks(devices.size());
  std::vector<Contender> contenders = {[&] { plain_write(out.path, total); }};
  for (std::size_t k = 0; k < devices.size(); ++k) {
    contenders.emplace_back([&, k] { peaks[k] = run_onefold(command(devices[k])); });
  }
  const std::vector<double> t = race(contenders, 3, [&](const Contender& write) {
    unlink(out.path.c_str());
    sync();
    return host_seconds(write);
  });

  const Table table(
      "pairs-file", join(cpu_caption(), " N = ", count, ", ", detail::size_text(total), "."),
      {"Device", "GB/s", "Plain write, GB/s", "Ratio", "Peak resident, MiB", "Ctrl-C to exit, ms"});
  for (std::size_t k = 0; k < devices.size(); ++k) {
    unlink(partial.path.c_str());
    table.row({devices[k], fixed(total / t[k + 1] / 1e9, 2), fixed(total / t[0] / 1e9, 2),
               fixed(t[0] / t[k + 1], 2), fixed(peaks[k], 0),
               fixed(1e3 * seconds_to_stop(command(devices[k]), partial.path, total / 8), 0)});
  }
}

}  // namespace
}  // namespace onefold::bench

int main(int argc, char** argv) { onefold::bench::run(argc > 1 ? std::stoi(argv[1]) : 50'000); }
