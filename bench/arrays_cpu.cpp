// Reductions of arrays on one thread beside NumPy, and onefold stats --axis beside a plain read.
#include <random>

#include "arrays_peers.hpp"
#include "base/host_memory.hpp"
#include "cpu.hpp"
#include "files/npy_header.hpp"
#include "process.hpp"

namespace onefold::bench {
namespace {

using std::int64_t;

constexpr int64_t kCount = 1 << 25;

void fill(std::span<float> values) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (float& value : values) value = static_cast<float>(uniform(random));
}

void beside_numpy() {
  // In huge pages where the system has them, as NumPy's arrays are.
  const auto memory = detail::allocate_on_host(4.0 * kCount, "the input");
  const std::span x(static_cast<float*>(memory.get()), kCount);
  fill(x);
  const Options one{.threads = 1};
  const Table table("cpu-arrays", cpu_caption(), {"Job", "onefold, GB/s", "NumPy", "Times as fast"});
  const auto row = [&](const std::string& name, const std::string& job, const Contender& run) {
    // Close together in time, since the speed of a shared machine drifts.
    const double theirs = Peers("cpu", kCount, job).seconds("numpy", job);
    const double ours = race({run}, 7)[0];
    table.row({name, ratio(4e-9 * kCount, ours, 2), ratio(4e-9 * kCount, theirs, 2), ratio(theirs, ours, 2)});
  };
  const auto matrix = [&](int64_t width) { return view(x, {kCount / width, width}, {width, 1}); };
  for (const int width : kRowLengths) {
    for (const int axis : {0, 1}) {
      row(join("sum, rows of ", width, ", axis ", axis), join("sum-", width, "-", axis),
          [&] { sum(matrix(width), axes(axis), one); });
    }
  }
  for (const int width : {4, 64, 16384}) {
    for (const int axis : {0, 1}) {
      row(join("describe, rows of ", width, ", axis ", axis), join("describe-", width, "-", axis),
          [&] { describe(matrix(width), axes(axis), one); });
    }
  }
  row("describe, all", "describe", [&] { describe(x, one); });
  row("histogram, 256 bins", "histogram", [&] { histogram(x, even_bins(256, -1, 1), one); });
  row("the same, all in one bin", "one-bin", [&] { histogram(x, even_bins(256, -1, 1023), one); });
  row("dot of two halves", "dot",
      [&] { dot(slice(x, 0, 0, kCount / 2), slice(x, 0, kCount / 2, kCount), one); });
  row("median", "median", [&] { median(x, one); });
}

void on_a_file() {
  constexpr int kCopies = 1908;
  std::vector<float> x(1 << 18);
  fill(x);
  const ScratchFile file("columns.npy");
  std::ofstream out(file.path, std::ios::binary);
  out << io::npy_header(DType::float32, {kCopies * std::ssize(x) / 8, 8});
  for (int k = 0; k < kCopies; ++k) out.write(reinterpret_cast<const char*>(x.data()), 4 * std::ssize(x));
  out.close();
  const auto plain_read = [&] {
    std::vector<char> buffer(256 << 10);
    for (std::ifstream in(file.path, std::ios::binary); in;) in.read(buffer.data(), std::ssize(buffer));
  };
  const Table table("axis-file", cpu_caption(),
                    {"Command", "Seconds", "Times a plain read", "Peak resident, MiB"});
  using Words = std::vector<std::string>;
  for (const Words& words :
       {Words{"stats", "--axis", "0"}, Words{"stats", "--axis", "0", "--threads", "2"},
        Words{"stats", "--axis", "0", "--threads", "1"}, Words{"stats", "--quantiles", "0.5,0.99"},
        Words{"hist", "--bins", "256", "--range", "-1", "1"}}) {
    std::string name;
    for (const std::string& word : words) name += (name.empty() ? "" : " ") + word;
    Words arguments = words;
    arguments.push_back(file.path);
    double peak = 0;
    const std::vector<double> t = race({[&] { peak = run_onefold(arguments); }, plain_read}, 3);
    table.row({"`" + name + "`", fixed(t[0], 2), ratio(t[0], t[1], 2), fixed(peak, 0)});
  }
}

}  // namespace
}  // namespace onefold::bench

int main() {
  onefold::bench::on_a_file();  // first, since a child's peak memory counts its parent's
  onefold::bench::beside_numpy();
}
