// The fused outputs on the GPU. Times include the checks, the sorting and, but for the nearest, the copy
// back. An argument picks one table: histograms, nearest or sums.
#include <cmath>

#include "gpu.cuh"
#include "points.hpp"

namespace onefold::bench {
namespace {

template <class T>
struct Points {
  DeviceArray<T> memory;
  View<T> rows;

  Points(int count, int dimensions, Layout layout = Layout::uniform)
      : memory(make_points<T>(count, dimensions, layout)), rows(view(memory, {count, dimensions})) {}
};

double seconds_of(const Contender& run) { return race({run}, 3, gpu_seconds)[0]; }

template <class Job>
void rate_row(const Table& table, const std::string& name, int count, const Job& job, const Contender& run) {
  const double seconds = seconds_of(run);
  table.row({name, join(count), fixed(1e3 * seconds, 1),
             fixed(static_cast<double>(job.size()) / seconds / 1e9, 0)});
}

void histograms() {
  const Table table("gpu-pair-histograms", gpu_caption() + ".", {"Case", "N", "ms", "Billion pairs/s"});
  const auto even = [&](const std::string& name, int count, const auto& job, int bins, double high) {
    rate_row(table, name, count, job, [&] { job.histogram(even_edges(bins, 0, high)); });
  };
  constexpr int kMany = 1 << 20;
  const Points<float> many(kMany, 3);
  const Metric box = metric::periodic({1, 1, 1});
  for (const int bins : {128, 1000, 8000}) even(join(bins, " bins"), kMany, pairs(many.rows), bins, 1.75);
  even("periodic", kMany, pairs(many.rows, box), 1000, 0.875);

  constexpr int kFewer = 1 << 18;
  const Points<float> fewer(kFewer, 3);
  const Points<double> doubles(kFewer, 3);
  const Points<float> lattice(kFewer, 3, Layout::lattice);
  const auto job = pairs(fewer.rows);
  even("float64 points", kFewer, pairs(doubles.rows), 1000, 1.75);
  even("a lattice, with an edge at each multiple of its spacing", kFewer, pairs(lattice.rows), 1024, 2);
  const std::vector<float> weights = make_points<float>(kFewer, 1, Layout::uniform);
  rate_row(table, "weights", kFewer, job,
           [&] { job.histogram(even_edges(1000, 0, 1.75), {.weights = weights}); });
  rate_row(table, "variogram, 50 bins", kFewer, job,
           [&] { job.variogram(weights, even_edges(50, 0, 1.75)); });
  std::vector<double> uneven = even_edges(100, 0, 1.33);
  for (double& edge : uneven) edge *= edge;
  rate_row(table, "100 uneven bins", kFewer, job, [&] { job.histogram(uneven); });
  even("10^6 bins", kFewer, job, 1'000'000, 1.75);
  even("cityblock", kFewer, pairs(fewer.rows, metric::cityblock), 1000, 3);
  const Box tilted = Box::from_vectors({{1, 0, 0}, {0.4, 1, 0}, {0.3, -0.2, 1}});
  even("tilted box, to half its width", kFewer, pairs(fewer.rows, metric::periodic(tilted)), 1000,
       tilted.least_width() / 2);
  const Points<float> wide(1 << 15, 128);
  even("D = 128", 1 << 15, pairs(wide.rows), 1000, 12);
  for (const int count : {100'000, 1'000'000}) {
    const Points<float> points(count, 3);
    even("periodic, 100 bins to a cutoff", count, pairs(points.rows, box), 100, cutoff_for(count));
  }
}

void nearest() {
  const Table table("gpu-nearest", gpu_caption() + ".", {"Points", "N", "D", "k", "ms"});
  const auto measure = [&](Layout layout, int count, int dimensions, std::initializer_list<int> ks) {
    const Points<float> points(count, dimensions, layout);
    for (const int k : ks) {
      DeviceArray<float> distances(std::size_t{1} * count * k);
      DeviceArray<std::int64_t> indices(distances.size());
      const double seconds = seconds_of([&] { pairs(points.rows).nearest_into(k, distances, indices); });
      table.row({name_of(layout), join(count), join(dimensions), join(k), fixed(1e3 * seconds, 1)});
    }
  };
  measure(Layout::uniform, 1 << 19, 3, {1, 10, 100});
  measure(Layout::clustered, 1 << 19, 3, {1, 10});
  measure(Layout::uniform, 1 << 16, 3, {1024});
  measure(Layout::uniform, 1 << 16, 128, {10, 100});
  measure(Layout::clustered, 1 << 16, 128, {10});
}

void sums() {
  const Table table("gpu-pair-sums", gpu_caption() + ".", {"Case", "N", "ms", "Billion pairs/s"});
  const Points<float> many(1 << 20, 3);
  const auto triangle = pairs(many.rows);
  rate_row(table, "float32, one sum", 1 << 20, triangle, [&] { triangle.sum(); });
  const Points<float> half(1 << 19, 3);
  const auto square = pairs(half.rows, half.rows);
  rate_row(table, "float32, a sum for each row of a square", 1 << 19, square, [&] { square.row_sums(); });
  const Points<double> doubles(1 << 17, 3);
  const auto wide = pairs(doubles.rows, doubles.rows);
  rate_row(table, "float64, one sum", 1 << 17, wide, [&] { wide.sum(); });
  rate_row(table, "float64, a sum for each row", 1 << 17, wide, [&] { wide.row_sums(); });
}

}  // namespace
}  // namespace onefold::bench

int main(int argc, char** argv) {
  const auto wants = [&](std::string_view name) { return argc < 2 || argv[1] == name; };
  if (wants("histograms")) onefold::bench::histograms();
  if (wants("nearest")) onefold::bench::nearest();
  if (wants("sums")) onefold::bench::sums();
}
