// Every operation over element types, kinds of data and sizes, beside a bare read or write.
//
//   bench_sweep_cpu [types|kinds|sizes|pairs]...
#include <set>

#include "base/host_memory.hpp"
#include "cpu.hpp"
#include "samples.hpp"

namespace onefold::bench {
namespace {

using std::int64_t;

constexpr int64_t kBytes = 128 << 20;  // past any last-level cache that one core can use
constexpr int64_t kRow = 64;
constexpr int64_t kGroups = 1000;

const std::vector<std::string> kJobs = {"sum",  "max",        "describe", "dot",      "histogram", "median",
                                        "rows", "row maxima", "columns",  "segments", "groups"};

template <class T>
struct Buffer {
  std::shared_ptr<void> memory;
  std::span<T> values;

  explicit Buffer(int64_t count)
      : memory(detail::allocate_on_host(static_cast<double>(count * sizeof(T)), "the sweep")),
        values(static_cast<T*>(memory.get()), count) {}
};

// A short call is repeated, so that the clock can tell its length.
double seconds_of(const Contender& run) {
  for (int repeats = 1;; repeats *= 8) {
    const double seconds = host_seconds([&] {
      for (int k = 0; k < repeats; ++k) run();
    });
    if (seconds > 1e-3) return seconds / repeats;
  }
}

// The first contender's speed, and then each other one's time over its time.
void add_row(const Table& table, const std::string& name, int64_t bytes,
             const std::vector<Contender>& contenders) {
  const std::vector<double> t = race(contenders, 3, seconds_of);
  std::vector<std::string> cells = {name, fixed(static_cast<double>(bytes) / t[0] / 1e9, 0)};
  for (const double time : std::span(t).subspan(1))
    cells.push_back(fixed(time / t[0], time < 10 * t[0] ? 1 : 0));
  table.row(cells);
}

Table open_table(const std::string& name, const std::string& bare, std::vector<std::string> jobs) {
  jobs.insert(jobs.begin(), {"Data", bare + ", GB/s"});
  return {join("sweep-", name, "-", cpu_info().simd, "-", cpu_info().threads), cpu_caption(), jobs};
}

// The first `jobs` of kJobs.
template <class T>
void reductions(const Table& table, const std::string& name, int64_t bytes, Kind kind,
                size_t jobs = kJobs.size()) {
  const int64_t count = bytes / sizeof(T);
  const Buffer<T> buffer(count);
  const std::span<const T> x = buffer.values;
  fill(buffer.values, kind);
  const bool has_keys = jobs == kJobs.size();
  std::mt19937 random(1);
  std::vector<std::int32_t> labels(has_keys ? count : 0);
  for (std::int32_t& label : labels) label = static_cast<std::int32_t>(random() % kGroups);
  std::vector<int64_t> offsets = {0};
  while (has_keys && offsets.back() < count)
    offsets.push_back(std::min<int64_t>(count, offsets.back() + static_cast<int64_t>(random() % (2 * kRow))));
  const auto matrix = view(x, {-1, kRow});
  const double scale = std::is_integral_v<T> ? static_cast<double>(element_of<T>(1)) : 1;
  std::vector<Contender> contenders = {
      plain_sum_of(std::span(reinterpret_cast<const float*>(x.data()), bytes / 4), cpu_info().threads, 4096),
      [&] { sum(x); },
      [&] { max(x); },
      [&] { describe(x); },
      [&] { dot(x.first(count / 2), x.last(count / 2)); },
      [&] { histogram(x, even_bins(256, -4 * scale, 4 * scale)); },
      [&] { median(x); },
      [&] { sum(matrix, axes(1)); },
      [&] { max(matrix, axes(1)); },
      [&] { sum(matrix, axes(0)); },
      [&] { sum(x, segments(offsets)); },
      [&] { sum(x, groups(labels, kGroups)); }};
  contenders.resize(1 + jobs);
  add_row(table, name, bytes, contenders);
}

template <class... Types>
void over_types() {
  const Table table = open_table("types", "Bare read", kJobs);
  (reductions<Types>(table, std::string(name_of(dtype_of<Types>)), kBytes, Kind::normal), ...);
}

template <class... Types>
void over_kinds() {
  const Table table = open_table("kinds", "Bare read", kJobs);
  for (int kind = 1; kind < std::ssize(kKindNames); ++kind) {
    (reductions<Types>(table, join(name_of(dtype_of<Types>), ", ", kKindNames[kind]), kBytes, Kind(kind)),
     ...);
  }
}

void over_sizes() {
  constexpr int kWholeArrayJobs = 6;
  const Table table = open_table("sizes", "Bare read", {kJobs.begin(), kJobs.begin() + kWholeArrayJobs});
  for (const int log_bytes : {12, 16, 20, 24, 28, 34}) {
    const int64_t bytes = int64_t{1} << log_bytes;
    const std::string size = detail::size_text(static_cast<double>(bytes));
    try {
      reductions<float>(table, "float32, " + size, bytes, Kind::normal, kWholeArrayJobs);
    } catch (const OutOfMemory& error) {
      std::cerr << size << " is left out: " << error.what() << '\n';
    }
  }
}

// Beside writing the distances as a plain fill would.
template <class T>
void pair_jobs(const Table& table, int dims, Kind kind) {
  constexpr int64_t kPoints = 6000;
  const Buffer<T> coordinates(kPoints * dims);
  const Buffer<T> out(static_cast<int64_t>(pair_count(kPoints)));
  fill(coordinates.values, kind);
  const auto points = view(coordinates.values, {kPoints, dims});
  const auto job = pairs(points);
  const double reach = 2 * std::sqrt(2.0 * dims);
  const auto write = [&] {
    constexpr int64_t kTasks = 64;
    const size_t part = out.values.size() / kTasks;
    cpu::parallel_for(kTasks, cpu_info().threads, [&](int /*worker*/, int64_t task) {
      std::ranges::fill(out.values.subspan(task * part, part), T{1});
    });
  };
  add_row(table, join(name_of(dtype_of<T>), ", ", kKindNames[static_cast<int>(kind)], ", D = ", dims),
          std::ssize(out.values) * sizeof(T),
          {write, [&] { job.into(out.values); }, [&] { pairs(points, metric::cityblock).into(out.values); },
           [&] { pairs(points, metric::cosine).into(out.values); },
           [&] { job.histogram(even_edges(256, 0, reach)); }, [&] { job.nearest(10); },
           [&] { job.count_within(reach / 4); }, [&] { job.sum(); }});
}

void over_pairs() {
  const Table table = open_table(
      "pairs", "Bare write", {"euclidean", "cityblock", "cosine", "histogram", "10 nearest", "count", "sum"});
  for (const int dims : {3, 32}) {
    pair_jobs<double>(table, dims, Kind::normal);
    for (int kind = 0; kind < std::ssize(kKindNames); ++kind) pair_jobs<float>(table, dims, Kind(kind));
  }
}

}  // namespace
}  // namespace onefold::bench

int main(int count, char** words) {
  using namespace onefold;
  using namespace onefold::bench;
  std::set<std::string> parts(words + 1, words + count);
  if (parts.empty()) parts = {"types", "kinds", "sizes", "pairs"};
  if (parts.erase("types") != 0) {
    over_types<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, Float16, BFloat16, float,
               double>();
  }
  if (parts.erase("kinds") != 0) over_kinds<float, double>();
  if (parts.erase("sizes") != 0) over_sizes();
  if (parts.erase("pairs") != 0) over_pairs();
  for (const std::string& part : parts) std::cerr << "the sweep has no part called '" << part << "'\n";
  return parts.empty() ? 0 : 2;
}
