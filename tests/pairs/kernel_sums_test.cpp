// Sums of kernels and functors, against a transcription of docs/pair-sums.md whose terms GMP adds up.
#include <numbers>

#include "support/image_oracle.hpp"
#include "support/paths.hpp"

namespace onefold::testing {
namespace {

using std::int64_t, std::vector;

ON_EVERY_BACKEND(KernelSums);

constexpr std::string_view kKernels[] = {kernel::gaussian,      kernel::exponential, kernel::coulomb,
                                         kernel::lennard_jones, kernel::sinc,        kernel::distance};

// Each coefficient is the one before, times or over `next(k)`.
template <class R, class Next>
R horner(R x, int count, double first, Next next) {
  vector<double> coefficients = {first};
  while (std::ssize(coefficients) < count)
    coefficients.push_back(next(coefficients.back(), static_cast<int>(coefficients.size())));
  auto sum = static_cast<R>(coefficients.back());
  for (int k = count - 2; k >= 0; --k) sum = std::fma(sum, x, static_cast<R>(coefficients[k]));
  return sum;
}

template <class R>
R exp_of(R x) {
  if (x < -1000) return 0;
  const auto high = static_cast<R>(std::numbers::log2e);
  const auto low = static_cast<R>((std::numbers::log2e - high) + 2.0355273740931033e-17);
  const R n = std::rint(x * high);
  const R rest = std::fma(x, low, std::fma(x, high, -n));
  return std::ldexp(
      horner(rest, sizeof(R) == 4 ? 8 : 14, 1, [](double c, int k) { return c * std::numbers::ln2 / k; }),
      static_cast<int>(n));
}

template <class R>
std::pair<R, R> sinc_of(R q) {
  const R u = std::sqrt(q);
  const auto high = static_cast<R>(std::numbers::pi / 2);
  const auto low = static_cast<R>(((std::numbers::pi / 2) - high) + 6.123233995736766e-17);
  const R n = std::rint(u * static_cast<R>(2 / std::numbers::pi));
  const R r = std::fma(-n, low, std::fma(-n, high, u));
  const int count = sizeof(R) == 4 ? 6 : 9;
  const R sin = r * horner(r * r, count, 1, [](double c, int k) { return -c / (2 * k * ((2 * k) + 1)); });
  const R cos = horner(r * r, count, 1, [](double c, int k) { return -c / (2 * k * ((2 * k) - 1)); });
  const R turns[] = {sin, cos, -sin, -cos};
  const R value = u > 0 ? turns[static_cast<int64_t>(n) % 4] / u : 1;
  if (q >= 1) return {value, (turns[(static_cast<int64_t>(n) + 1) % 4] - value) / q};
  return {value, horner(q, sizeof(R) == 4 ? 6 : 10, -1.0 / 3,
                        [](double c, int k) { return -c / (2 * k * ((2 * k) + 3)); })};
}

// K and K' / u.
template <class R>
std::pair<R, R> kernel_at(std::string_view name, R q) {
  const R u = std::sqrt(q);
  if (name == "gaussian") return {exp_of(-q / 2), -exp_of(-q / 2)};
  if (name == "exponential") return {exp_of(-u), std::isnormal(q) ? -exp_of(-u) / u : 0};
  if (name == "coulomb") return {1 / u, -((1 / u) * (1 / u) * (1 / u))};
  if (name == "sinc") return sinc_of(q);
  if (name == "distance") return {u, std::isnormal(q) ? 1 / u : 0};
  const R s = (1 / q) * (1 / q) * (1 / q);
  return {4 * s * (s - 1), 24 * (1 / q) * s * (1 - (2 * s))};
}

template <class R>
vector<R> rounded_sums(const vector<vector<double>>& terms) {
  vector<R> sums(terms.size());
  std::ranges::transform(terms, sums.begin(), rounded_sum<R>);
  return sums;
}

template <class R>
Pairs<R> typed(const TestJob& job, bool on_gpu) {
  return Pairs<R>(job, job.context).device(device_for(on_gpu));
}

template <class R>
void expect_kernel_sums(int seed, bool on_gpu) {
  const ImageScene<R> scene(seed, 1);
  const std::string_view name = kKernels[seed % 6];
  SCOPED_TRACE(::testing::Message() << "seed " << seed << ", " << name << ", " << sizeof(R) << " bytes");
  const bool decays = name == "gaussian" || name == "exponential";
  KernelOptions options{
      .width = decays && seed % 4 < 2 ? 0.0021 : 0.13, .cutoff = scene.radius, .gradient = true};
  if (name == "lennard_jones") options.width = 0.003;
  if (seed % 11 < 7) options.weights = scene.per_point(scene.weights);
  if (seed % 13 < 5 && !scene.all_images) options.cutoff.reset();
  const int64_t rows = scene.rows.j - scene.rows.i;
  vector<double> total;
  vector<vector<double>> of_rows(rows);
  vector<vector<double>> gradient(rows * scene.dimensions);
  const auto inverse = static_cast<R>(1 / options.width);
  for (const auto& [i, j, d, ordered] : scene.pairs(0, options.cutoff ? scene.radius : INFINITY)) {
    R q = 0;
    for (const double x : d) q = std::fma(static_cast<R>(x) * inverse, static_cast<R>(x) * inverse, q);
    const auto weight =
        static_cast<R>(options.weights.first ? scene.weights[0][i] * scene.weights[scene.side()][j] : 1);
    const auto [value, slope] = kernel_at(name, q);
    if (ordered) total.push_back(weight * value);
    of_rows[i - scene.rows.i].push_back(weight * value);
    for (int k = 0; k < scene.dimensions; ++k)
      gradient[((i - scene.rows.i) * scene.dimensions) + k].push_back(weight * slope * inverse *
                                                                      (static_cast<R>(d[k]) * inverse));
  }
  const Pairs<R> job = typed<R>(scene.job(), on_gpu);
  if (!std::ranges::all_of(gradient, [](const auto& terms) {
        return std::ranges::all_of(terms, [](double x) { return std::isfinite(x); });
      })) {
    EXPECT_THROW(job.kernel_sum(name, options), Error);
    return;
  }
  const KernelSum<R> found = job.kernel_sum(name, options);
  EXPECT_EQ(found.sum, rounded_sum<R>(total));
  EXPECT_EQ(found.gradient, rounded_sums<R>(gradient));
  EXPECT_EQ(job.kernel_row_sums(name, options).gradient, found.gradient);
  options.gradient = false;
  EXPECT_EQ(job.kernel_row_sums(name, options).sums, rounded_sums<R>(of_rows));
  EXPECT_EQ(job.template kernel_sum<double>(name, options).sum, rounded_sum<double>(total));
}

TEST_P(KernelSums, EveryKernelInEveryBoxHasTheOraclesBits) {
  for (int seed = 0; seed < 84; ++seed)
    seed / 6 % 2 == 0 ? expect_kernel_sums<double>(seed, on_gpu())
                      : expect_kernel_sums<float>(seed, on_gpu());
}

template <class R>
void expect_gaussian_sums(int dimensions, double width, bool weighted, bool on_gpu) {
  Random random(dimensions);
  const vector<R> x = uniform_values<R>(5 * dimensions, random);
  const vector<R> y = uniform_values<R>(2300 * dimensions, random);
  const vector<double> weights[] = {uniform_values<double>(5, random), uniform_values<double>(2300, random)};
  const auto inverse = static_cast<R>(1 / width);
  vector<vector<double>> terms(5);
  for (int pair = 0; pair < 5 * 2300; ++pair) {
    const auto [i, j] = std::div(pair, 2300);
    R q = 0;
    for (int k = 0; k < dimensions; ++k) {
      const R e = (x[(i * dimensions) + k] - y[(j * dimensions) + k]) * inverse;
      q = std::fma(e, e, q);
    }
    terms[i].push_back(static_cast<R>(weighted ? weights[0][i] * weights[1][j] : 1) * exp_of(-q / 2));
  }
  const KernelOptions options{width, weighted ? PerPoint(weights[0], weights[1]) : PerPoint()};
  const auto job = pairs(view(x, {-1, dimensions}), view(y, {-1, dimensions})).device(device_for(on_gpu));
  EXPECT_EQ(job.template kernel_row_sums<float>(kernel::gaussian, options).sums, rounded_sums<float>(terms));
  EXPECT_EQ(job.template kernel_row_sums<double>(kernel::gaussian, options).sums,
            rounded_sums<double>(terms));
}

TEST_P(KernelSums, AGaussianOverManyPointsHasTheOraclesBits) {
  for (const auto& [dimensions, width] : {std::pair{1, 0.3}, {2, 0.02}, {3, 0.05}, {9, 0.15}}) {
    for (const bool weighted : {false, true}) {
      expect_gaussian_sums<float>(dimensions, width, weighted, on_gpu());
      expect_gaussian_sums<double>(dimensions, width, weighted, on_gpu());
    }
  }
}

TEST_P(KernelSums, AFunctorGetsTheSamePairsAndMayReturnAVector) {
  if (on_gpu()) {
    const vector<double> x = {0, 1};
    const auto run = [&] { pairs(x).device(Device::cuda()).sum_of([](const Separation&) { return 1.0; }); };
    EXPECT_TRUE(contains(message_of<ArgumentError>(run), "a file that nvcc compiles"));
    return;
  }
  for (int seed = 100; seed < 125; ++seed) {
    SCOPED_TRACE(seed);
    const ImageScene<double> scene(seed, 1);
    const auto terms = [](int64_t i, int64_t j, double first, double square) {
      return std::array{static_cast<double>((3 * i) - j), i == j ? 0 : first, square, std::sqrt(square)};
    };
    const auto functor = [&](const Separation& pair) {
      auto found = terms(pair.i, pair.j, pair.displacement[0], pair.square);
      found[3] = pair.distance;
      return found;
    };
    vector<vector<double>> total(4);
    vector<vector<double>> of_rows(4 * (scene.rows.j - scene.rows.i));
    for (const auto& [i, j, d, ordered] : scene.pairs(0, scene.radius)) {
      for (int k = 0; k < 4; ++k) {
        of_rows[(4 * (i - scene.rows.i)) + k].push_back(terms(i, j, d[0], square_of(d))[k]);
        if (ordered) total[k].push_back(terms(i, j, d[0], square_of(d))[k]);
      }
    }
    const Pairs<double> job = typed<double>(scene.job(), false);
    EXPECT_TRUE(std::ranges::equal(job.sum_of(functor, scene.radius), rounded_sums<double>(total)));
    vector<double> found;
    for (const auto& row : job.row_sums_of(functor, scene.radius))
      found.insert(found.end(), row.begin(), row.end());
    EXPECT_EQ(found, rounded_sums<double>(of_rows));
  }
}

// The terms span more than two doubles hold, and all but the least cancel.
TEST_P(KernelSums, SumsInDoubtAreRedoneInDigits) {
  vector<double> weights;
  for (const double weight : {1e90, 1e60, 1e30, 1.0, 1e-30}) weights.insert(weights.end(), 8, weight);
  for (int k = 0; k < 40; ++k) weights.push_back(-weights[k]);
  weights.push_back(0x1p-300);
  const vector<double> x = {0};
  const vector<double> one = {1};
  const vector<double> y(weights.size(), 1);
  const KernelOptions options{.weights = {one, weights}, .gradient = true};
  const auto takes = [](Path path, const std::function<void()>& call) {
    return paths_of(on_gpu(), call).contains(path);
  };
  const auto two = pairs(x, y).device(device_for(on_gpu()));
  EXPECT_TRUE(takes(Path::exact,
                    [&] { EXPECT_EQ(two.kernel_row_sums(kernel::coulomb, options).gradient[0], 0x1p-300); }));
  EXPECT_TRUE(takes(Path::exact, [&] {
    EXPECT_EQ(two.kernel_sum(kernel::coulomb, {.weights = {one, weights}}).sum, 0x1p-300);
  }));
  Random random(1);
  const vector<double> cloud = uniform_values<double>(900, random, 8);
  const auto job = pairs(view(cloud, {-1, 3})).device(device_for(on_gpu()));
  EXPECT_FALSE(takes(Path::exact, [&] { job.kernel_sum(kernel::gaussian, {.gradient = true}); }));
  EXPECT_FALSE(takes(Path::exact, [&] { job.kernel_row_sums<float>(kernel::gaussian); }));
  EXPECT_TRUE(takes(Path::tree, [&] { job.kernel_sum(kernel::coulomb, {.cutoff = 2}); }));
  EXPECT_TRUE(takes(Path::tree, [&] { job.kernel_sum(kernel::gaussian, {.width = 0.1}); }));
}

// On a grid a narrow Gaussian's forces span hundreds of bits, and cancel to nothing.
TEST_P(KernelSums, OneOfEach) {
  for (const int seed : {3, 6, 13, 19}) {
    expect_kernel_sums<double>(seed, on_gpu());
    expect_kernel_sums<float>(seed, on_gpu());
  }
  expect_gaussian_sums<float>(3, 0.05, false, on_gpu());
  vector<double> grid;
  for (int site = 0; site < 81; ++site) grid.insert(grid.end(), {site % 9 * 1.0, std::floor(site / 9.0)});
  const auto job = pairs(view(grid, {-1, 2}), metric::periodic({9, 9})).device(device_for(on_gpu()));
  vector<double> gradient(grid.size(), 1);
  job.kernel_gradient_into(kernel::gaussian, {.width = 0.2, .cutoff = 4.4}, gradient);
  EXPECT_EQ(gradient, vector<double>(grid.size(), 0));
}

TEST_P(KernelSums, ATermThatIsNotFiniteNamesItsRows) {
  Random random(1);
  vector<float> x = uniform_values<float>(2 * 500, random, 20);
  std::copy_n(&x[2 * 77], 2, &x[2 * 402]);
  const auto job = pairs(view(x, {-1, 2})).device(device_for(on_gpu()));
  for (const bool gradient : {false, true}) {
    const auto run = [&] { job.kernel_sum(kernel::coulomb, {.cutoff = 3, .gradient = gradient}); };
    EXPECT_TRUE(contains(message_of<ArgumentError>(run), "rows 77 and 402 are at the same place"));
    const auto all = [&] { job.kernel_sum(kernel::coulomb, {.gradient = gradient}); };
    EXPECT_TRUE(contains(message_of<ArgumentError>(all), "rows 77 and 402 are at the same place"));
  }
  // Their square underflows.
  const vector<float> close = {0, 1e-30F};
  const auto both = pairs(close).device(device_for(on_gpu()));
  EXPECT_THROW(both.kernel_sum(kernel::distance), OverflowError);
  EXPECT_THROW(both.kernel_sum(kernel::distance, {.cutoff = 1}), OverflowError);
}

TEST(KernelValues, EachIsItsFunctionAndItsGradientIsItsDerivative) {
  const std::function<long double(long double)> functions[] = {
      [](long double u) { return std::exp(-u * u / 2); },
      [](long double u) { return std::exp(-u); },
      [](long double u) { return 1 / u; },
      [](long double u) { return 4 * (std::pow(u, -12) - std::pow(u, -6)); },
      [](long double u) { return std::sin(u) / u; },
      [](long double u) { return u; }};
  for (int k = 0; k < 6; ++k) {
    for (const double u : {0.0625, 0.75, 1.0, 1.25, 3.0, 17.5}) {
      SCOPED_TRACE(::testing::Message() << kKernels[k] << " at " << u);
      const KernelSum<double> found =
          pairs(vector{2 * u, 0.0}).kernel_sum(kKernels[k], {.width = 2, .gradient = true});
      const long double step = 1e-7L * std::min(u, 1.0);
      const auto slope = static_cast<double>((functions[k](u + step) - functions[k](u - step)) / (4 * step));
      EXPECT_NEAR(found.sum, functions[k](u), 1e-15 * std::abs(found.sum));
      EXPECT_NEAR(found.gradient[0], slope, 1e-9 * std::abs(slope));
      EXPECT_EQ(found.gradient[1], -found.gradient[0]);
    }
  }
}

TEST(KernelValues, AnFccAtomInACellOfFourHasTwelveNeighboursAndNoForce) {
  const vector<double> fcc = {0, 0, 0, 0.5, 0.5, 0, 0.5, 0, 0.5, 0, 0.5, 0.5};
  const auto cell = pairs(view(fcc, {4, 3}), metric::periodic({1, 1, 1})).images(Images::all);
  const auto one = [](const Separation&) { return 1.0; };
  EXPECT_EQ(cell.row_sums_of(one, 0.75), vector<double>(4, 12));
  EXPECT_EQ(cell.count_within(0.75), 24);
  EXPECT_EQ(cell.histogram({0, 0.8, 1.1, 1.3}).counts, (vector<int64_t>{24, 12, 48}));
  const double spacing = std::sqrt(0.5);
  const KernelSum<double> found =
      cell.kernel_sum(kernel::lennard_jones, {.width = spacing, .cutoff = 20, .gradient = true});
  EXPECT_NEAR(found.sum / 4, 2 * (12.13188 - 14.45392), 1e-3);  // the lattice sums of r^-12 and r^-6
  EXPECT_EQ(found.gradient, vector<double>(12, 0));
  const vector<double> atom = {0.1, 0.2, 0.3};
  const auto primitive =
      pairs(view(atom, {1, 3}), metric::periodic(Box::from_lengths_and_angles(1, 1, 1, 60, 60, 60)))
          .images(Images::all);
  EXPECT_EQ(primitive.row_sums_of(one, 1.1), vector<double>{12});
  EXPECT_EQ(primitive.count_within(1.1), 6);
}

TEST(KernelValues, PointsAtOnePlaceFeelNoForceFromASmoothKernelOrACorner) {
  const vector<float> x = {3, 3};
  for (const std::string_view name :
       {kernel::gaussian, kernel::exponential, kernel::sinc, kernel::distance}) {
    const KernelSum<float> found = pairs(x).kernel_sum(name, {.gradient = true});
    EXPECT_EQ(found.sum, name == kernel::distance ? 0 : 1);
    EXPECT_EQ(found.gradient, vector<float>(2, 0));
  }
}

TEST(KernelValues, AFunctorsInfinitiesCountAsInAnySum) {
  const vector<float> x = {0, 0, 1};
  const auto inverse = [](const Separation& pair) { return static_cast<float>(-1 / pair.distance); };
  EXPECT_EQ(pairs(x).row_sums_of(inverse), (vector<float>{-INFINITY, -INFINITY, -2}));
  EXPECT_EQ(pairs(x).sum_of(inverse), -INFINITY);
  EXPECT_TRUE(std::isnan(pairs(x).sum_of([](const Separation& pair) { return 0 / pair.distance; })));
}

TEST(KernelArguments, EachRefusalNamesItsCause) {
  const vector<float> x = {0, 1, 5, 4};
  const auto job = pairs(x);
  const auto ring = pairs(x, metric::periodic(Box{4}));
  const vector<double> tiny(4, 1e-30);
  const vector<std::pair<std::function<void()>, const char*>> cases = {
      {[&] { job.kernel_sum("cauchy"); }, "gaussian, exponential"},
      {[&] { job.kernel_sum(kernel::gaussian, {.width = 0}); }, "the width is 0"},
      {[&] { job.kernel_sum(kernel::gaussian, {.width = NAN}); }, "must be positive"},
      {[&] { job.kernel_sum(kernel::gaussian, {.width = 1e-60}); }, "out of the range of float32"},
      {[&] { job.kernel_sum(kernel::gaussian, {.weights = tiny}); }, "the largest weights"},
      {[&] { job.kernel_sum(kernel::gaussian, {.cutoff = -1}); }, "the cutoff is -1"},
      {[&] { ring.rows(1, 2).kernel_sum(kernel::coulomb, {.cutoff = 2}); },
       "rows 1 and 2 are at the same place"},
      {[&] { pairs(x, vector<float>{5}).kernel_sum(kernel::lennard_jones); },
       "row 2 of the first input and row 0 of"},
      {[&] { job.kernel_sum(kernel::lennard_jones, {.width = 1e4}); },
       " apart, where their term of lennard_jones"},
      {[&] { job.kernel_sum(kernel::distance, {.width = 1e21}); }, "out of the range of float32"},
      {[&] { job.kernel_sum(kernel::distance, {.width = 1e30}); }, "out of the range of float32"},
      {[&] { job.kernel_sum(kernel::exponential, {.width = 1e30, .gradient = true}); }, "out of the range"},
      {[&] { job.kernel_sum(kernel::coulomb, {.width = 1e-25}); }, "out of the range of float32"},
      {[&] { ring.kernel_sum(kernel::gaussian, {.cutoff = 3}); }, "past half the box's least width"},
      {[&] { ring.kernel_sum(kernel::gaussian); }, "with no cutoff"},
      {[&] { ring.images(Images::all).kernel_sum(kernel::sinc); }, "needs a cutoff"},
      {[&] { ring.images(Images::all).kernel_sum(kernel::sinc, {.cutoff = 1e9}); }, "the limit is 2^24"},
      {[&] { pairs(x, metric::cityblock).kernel_sum(kernel::sinc); }, "needs the euclidean metric"},
      {[&] { pairs(view(x, {2, 2, 1})).kernel_sum(kernel::sinc); }, "takes one frame"},
      {[&] { job.kernel_gradient_into(kernel::sinc, {}, vector<float>(3)); },
       "has 3 elements, and there are 4 rows"},
      {[&] { job.exclude(vector{0, 1}).kernel_sum(kernel::sinc); }, "its molecules have shape (2,)"},
  };
  for (const auto& [call, cause] : cases) EXPECT_TRUE(contains(message_of<Error>(call), cause));
}

}  // namespace
}  // namespace onefold::testing
