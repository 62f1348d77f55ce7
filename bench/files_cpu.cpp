// The command line on large files, from start to exit, beside a plain read. Name some of cached, cold and csv
// to run only those.
#include <random>

#include "base/threads.hpp"
#include "cpu.hpp"
#include "files/file.hpp"
#include "files/npy_header.hpp"
#include "process.hpp"

namespace onefold::bench {
namespace {

using Words = std::vector<std::string>;

std::int64_t write_file(const std::string& path, const std::string& header, std::string_view block,
                        std::int64_t bytes) {
  std::ofstream out(path, std::ios::binary);
  out << header;
  for (std::int64_t written = 0; written < bytes; written += std::ssize(block)) out << block;
  return out.tellp();
}

void read_plainly(const std::string& path, int threads) {
  constexpr std::int64_t kBlock = 256 << 10;
  const io::File file(path, O_RDONLY);
  const std::int64_t size = file.size();
  std::vector<std::byte> buffers(kBlock * threads);
  cpu::parallel_for(detail::divide_up(size, kBlock), threads, [&](int worker, std::int64_t k) {
    file.read(k * kBlock, std::span(buffers).subspan(worker * kBlock, std::min(kBlock, size - (k * kBlock))));
  });
}

void time_array(const std::string& path, double bytes, bool cold) {
  std::vector<Words> calls = {{"stats"}, {"stats", "--axis", "0"}};
  if (!cold) calls.push_back({"hist", "--range", "95", "105"});
  std::vector<Contender> contenders = {[&] { read_plainly(path, cpu_info().threads); },
                                       [&] { read_plainly(path, 1); }};
  Words names = {"A plain read on all threads", "A plain read on one"};
  std::vector<double> peaks(calls.size());
  for (std::size_t k = 0; k < calls.size(); ++k) {
    std::string name;
    for (const std::string& word : calls[k]) name += join(name.empty() ? "`" : " ", word);
    names.push_back(name + "`");
    calls[k].push_back(path);
    contenders.emplace_back([&, k] { peaks[k] = run_onefold(calls[k]); });
  }
  const std::vector<double> seconds = race(contenders, 3, [&](const Contender& run) {
    const io::File file(path, O_RDONLY);
    if (cold) {
      file.sync();
      posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
    }
    return host_seconds(run);
  });
  const Table table(cold ? "file-cold" : "file-cached", cpu_caption(),
                    {"Job", "Seconds", "GB/s", "Times the first row", "Peak resident, MiB"});
  for (std::size_t k = 0; k < names.size(); ++k) {
    table.row({names[k], fixed(seconds[k], 3), fixed(bytes / seconds[k] / 1e9, 1),
               fixed(seconds[k] / seconds[0], 2), k < 2 ? "" : fixed(peaks[k - 2], 0)});
  }
}

void time_arrays(bool cached, bool cold) {
  constexpr std::int64_t kRows = 1 << 26;
  std::vector<float> block(1 << 18);
  std::mt19937 random(1);
  std::normal_distribution<float> normal(100, 1);
  for (float& value : block) value = normal(random);
  const ScratchFile file("array.npy");
  const auto bytes = static_cast<double>(
      write_file(file.path, io::npy_header(DType::float32, {kRows, 8}),
                 {reinterpret_cast<const char*>(block.data()), 4 * block.size()}, 32 * kRows));
  if (cached) time_array(file.path, bytes, false);
  if (cold) time_array(file.path, bytes, true);
}

void time_tables() {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(0, 100);
  std::string block;
  for (int cell = 1; cell <= 160'000; ++cell)
    block += fixed(normal(random), 6) + (cell % 8 == 0 ? "\n" : ",");
  const Table table("csv-sizes", cpu_caption(), {"File", "Seconds", "GB/s", "Peak resident, MiB"});
  for (const std::int64_t size : {500'000'000LL, 5'000'000'000LL}) {
    const ScratchFile file("table.csv");
    const auto bytes = static_cast<double>(write_file(file.path, "a,b,c,d,e,f,g,h\n", block, size));
    double peak = 0;
    const double seconds = race({[&] { peak = run_onefold({"stats", file.path}); }}, 1)[0];
    table.row(
        {fixed(bytes / 1e9, 1) + " GB", fixed(seconds, 2), fixed(bytes / seconds / 1e9, 2), fixed(peak, 0)});
  }
}

}  // namespace
}  // namespace onefold::bench

int main(int argc, char** argv) {
  const auto wants = [&](std::string_view name) {
    return argc == 1 || std::count(argv + 1, argv + argc, name) > 0;
  };
  if (wants("cached") || wants("cold")) onefold::bench::time_arrays(wants("cached"), wants("cold"));
  if (wants("csv")) onefold::bench::time_tables();
}
