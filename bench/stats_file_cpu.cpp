// onefold stats, from start to exit, on cached files of normal float32 values.
#include <random>

#include "cpu.hpp"
#include "process.hpp"

int main() {
  using namespace onefold::bench;
  std::vector<float> block(1 << 18);
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  for (float& value : block) value = normal(random);

  const Table table("stats-file", cpu_caption(), {"File", "Time, ms", "GB/s", "Peak resident, MiB"});
  for (const std::int64_t bytes : {32LL << 10, 4LL << 30}) {
    const ScratchFile file("stats.bin");
    std::ofstream out(file.path, std::ios::binary);
    for (std::int64_t written = 0; written < bytes; written += 1 << 20) {
      out.write(reinterpret_cast<const char*>(block.data()), std::min<std::int64_t>(bytes, 1 << 20));
    }
    out.close();
    double peak = 0;
    const double seconds =
        race({[&] { peak = run_onefold({"stats", file.path, "--raw", "float32"}); }}, 5)[0];
    table.row({onefold::detail::size_text(static_cast<double>(bytes)), fixed(seconds * 1e3, 1),
               fixed(static_cast<double>(bytes) / seconds / 1e9, 2), fixed(peak, 0)});
  }
}
