// Kernel sums and trajectories on the GPU. Times include the checks and the sorting. An argument picks one
// table: forces, sums or histograms.
#include <cmath>

#include "gpu.cuh"
#include "points.hpp"

namespace onefold::bench {
namespace {

double seconds_of(const Contender& run) { return race({run}, 3, gpu_seconds)[0]; }

// At a density of 0.8.
struct Fluid {
  double length;
  DeviceArray<double> atoms;

  explicit Fluid(int count)
      : length(std::cbrt(count / 0.8)),
        atoms(std::span(fluid(count, length).front().data(), std::size_t{3} * count)) {}

  Pairs<double> job() const {
    return pairs(view(atoms, {-1, 3}), metric::periodic({length, length, length}));
  }
};

double bytes_in_use() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return static_cast<double>(total - free);
}

void forces() {
  const Table table("gpu-pair-forces", gpu_caption() + ".",
                    {"Atoms", "ms", "Time over the last row's", "Counting the pairs, ms", "Bytes an atom"});
  const double idle = bytes_in_use();
  double before = 0;
  for (const int count : {104'858, 1 << 20, 10 << 20}) {
    const Fluid fluid(count);
    DeviceArray<double> gradient(fluid.atoms.size());
    const auto run = [&](const Pairs<double>& job) {
      job.kernel_gradient_into(kernel::lennard_jones, {.cutoff = 2.5}, gradient);
    };
    const double seconds = seconds_of([&] { run(fluid.job()); });
    double most = idle;
    run(fluid.job().progress([&](auto, auto) { most = std::max(most, bytes_in_use()); }));
    table.row({join(count), fixed(1e3 * seconds, 1), before > 0 ? fixed(seconds / before, 1) : "",
               fixed(1e3 * seconds_of([&] { fluid.job().count_within(2.5); }), 1),
               fixed((most - idle) / count, 0)});
    before = seconds;
  }
}

struct LennardJones {
  ONEFOLD_HD double operator()(const Separation& pair) const {
    const double sixth = 1 / (pair.square * pair.square * pair.square);
    return 4 * sixth * (sixth - 1);
  }
};

void sums() {
  const Table table("gpu-kernel-sums", gpu_caption() + ".", {"Case", "N", "ms", "Billion pairs/s"});
  const auto row = [&](const std::string& name, int count, double pairs, const Contender& run) {
    const double seconds = seconds_of(run);
    table.row({name, join(count), fixed(1e3 * seconds, 1),
               fixed(pairs / seconds / 1e9, pairs / seconds < 1e10 ? 1 : 0)});
  };
  const auto square = [&]<class T>(const std::string& name, T, int count, int dimensions, const auto& run) {
    const DeviceArray both(make_points<T>(2 * count, dimensions, Layout::uniform));
    const auto half = [&](int k) {
      return view(DeviceView<const T>(both.data() + (k * both.size() / 2), both.size() / 2),
                  {count, dimensions});
    };
    row(name, count, 1.0 * count * count, [&] { run(pairs(half(0), half(1))); });
  };
  const std::vector<float> weights = make_points<float>(1 << 18, 1, Layout::uniform);
  const auto gaussian = [](const auto& job) { job.kernel_row_sums(kernel::gaussian, {.width = 0.2}); };
  const auto with_gradient = [](const auto& job) { job.kernel_sum(kernel::coulomb, {.gradient = true}); };
  square("Gaussian row sums, float32", float{}, 1 << 19, 3, gaussian);
  square("The same with weights", float{}, 1 << 18, 3, [&](const auto& job) {
    job.kernel_row_sums(kernel::gaussian, {.width = 0.2, .weights = {weights, weights}});
  });
  square("Gaussian row sums, float64", double{}, 1 << 17, 3, gaussian);
  square("Gaussian row sums, float32, D = 16", float{}, 1 << 15, 16, gaussian);
  square("`coulomb` with its gradient, float32", float{}, 1 << 17, 3, with_gradient);
  square("`coulomb` with its gradient, float64", double{}, 1 << 17, 3, with_gradient);
  square("The same, D = 128", double{}, 1 << 13, 128, with_gradient);
  const Fluid fluid(1 << 20);
  const auto within = static_cast<double>(fluid.job().count_within(2.5));
  row("The fluid's energy, by `lennard_jones`", 1 << 20, within,
      [&] { fluid.job().kernel_sum(kernel::lennard_jones, {.cutoff = 2.5}); });
  row("The same by a functor", 1 << 20, within, [&] { fluid.job().sum_of(LennardJones{}, 2.5); });
}

void histograms() {
  const Table table("gpu-pair-physics", gpu_caption() + ".", {"Histogram", "ms", "Beside", "ms", "Ratio"});
  const auto row = [&](const std::string& name, const Contender& run, const std::string& beside,
                       const Contender& plain) {
    const std::vector<double> seconds = race({run, plain}, 3, gpu_seconds);
    table.row({name, fixed(1e3 * seconds[0], 1), beside, fixed(1e3 * seconds[1], 1),
               fixed(seconds[0] / seconds[1], 1)});
  };
  constexpr int kCount = 1 << 18;
  const DeviceArray points(make_points<float>(kCount, 3, Layout::uniform));
  const auto job = pairs(view(points, {-1, 3}));
  std::mt19937_64 random(1);
  std::vector<double> normal(kCount);
  for (double& value : normal) value = std::normal_distribution<double>()(random);
  const std::vector<double> many = even_edges(1000, 0, 1.75);
  const std::vector<double> few = even_edges(50, 0, 1.75);
  row(
      "2^18 points, 1000 bins, normal float64 weights", [&] { job.histogram(many, {normal}); }, "no weights",
      [&] { job.histogram(many); });
  const std::vector<float> single(normal.begin(), normal.end());
  row(
      "The same with float32 weights", [&] { job.histogram(many, {single}); }, "no weights",
      [&] { job.histogram(many); });
  row(
      "A variogram of the float64 values, 50 bins", [&] { job.variogram(normal, few); }, "no values",
      [&] { job.histogram(few); });
  row(
      "The same along a direction", [&] { job.variogram(normal, few, {{1, 2, 0}}); }, "no values",
      [&] { job.histogram(few); });
  for (const auto& [frames, atoms] : {std::pair{1000, 300}, {1000, 3000}, {30, 100'000}}) {
    const DeviceArray stack(make_points<float>(frames * atoms, 3, Layout::uniform));
    const auto moving = view(stack, {frames, atoms, 3});
    const std::vector<double> edges = even_edges(75, 0, std::min(0.4, 2 * cutoff_for(atoms)));
    const auto one_box = [&] { pairs(moving, metric::periodic({1, 1, 1})).rdf(edges); };
    std::vector<Box> boxes(frames);
    for (int frame = 0; frame < frames; ++frame) boxes[frame] = Box{1 + (1e-5 * frame), 1, 1};
    const auto changing = pairs(moving).boxes(boxes);
    row(
        join("g(r) of ", frames, " frames of ", atoms, " atoms, a box for each"),
        [&] { changing.rdf(edges); }, "one box", one_box);
    if (atoms != 3000) continue;
    row("The same with `per_frame`", [&] { changing.per_frame().rdf(edges); }, "one box", one_box);
    std::vector<int> molecules(atoms);
    for (int atom = 0; atom < atoms; ++atom) molecules[atom] = atom / 3;
    row("The same with `exclude`", [&] { changing.exclude(molecules).rdf(edges); }, "one box", one_box);
  }
}

}  // namespace
}  // namespace onefold::bench

int main(int argc, char** argv) {
  const auto wants = [&](std::string_view name) { return argc < 2 || argv[1] == name; };
  if (wants("forces")) onefold::bench::forces();
  if (wants("sums")) onefold::bench::sums();
  if (wants("histograms")) onefold::bench::histograms();
}
