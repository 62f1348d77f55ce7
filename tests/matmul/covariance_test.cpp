// Covariances and correlations, against the oracle.
#include <fstream>
#include <numeric>

#include "matmul/matrices.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

using detail::ProductPlan, std::int64_t, std::uint64_t, std::vector;
using enum DType;

ON_EVERY_BACKEND(Covariance);

struct Case {
  Sample x;
  int64_t variables;
  int64_t observations;
  bool fortran = false;
  int64_t ddof = 1;
  std::optional<Sample> frequencies = std::nullopt;
  std::optional<Sample> reliabilities = std::nullopt;
  std::optional<DType> type = std::nullopt;
};

Bits bits_in(const Sample& sample) {
  Bits bits(sample.size());
  for (std::size_t k = 0; k < bits.size(); ++k) bits[k] = sample.bits(k);
  return bits;
}

// From the deviations, as the textbook has it.
class CovarianceOracle {
 public:
  CovarianceOracle(const Case& job, const Bits& elements)
      : job_(job),
        x_(job.x.type, elements),
        f_(weights_of(job.frequencies)),
        a_(weights_of(job.reliabilities)) {
    for (int64_t k = 0; k < job.observations; ++k) {
      weights_.emplace_back(f_.wholes[k] * a_.wholes[k]);
      weight_ += weights_[k];
      reliability_ += weights_[k] * a_.wholes[k];
    }
  }

  uint64_t entry(int64_t i, int64_t j, bool is_correlation, int bytes) const {
    const uint64_t nan = float_bits(NAN, bytes);
    if (weight_ == 0 || !is_finite(i) || !is_finite(j)) return nan;
    if (is_correlation) {
      const mpz_class xy = comoment(i, j);
      const mpz_class spreads = comoment(i, i) * comoment(j, j);
      if (spreads == 0) return nan;
      return nearest(mpq_class(xy * xy) / spreads, true, bytes) |
             (xy < 0 ? uint64_t{1} << ((8 * bytes) - 1) : 0);
    }
    const mpq_class unit = mpq_class(1) >> (f_.scale + a_.scale);
    const mpq_class divisor =
        (weight_ * unit) - (job_.ddof * ((mpq_class(reliability_) / weight_) >> a_.scale));
    if (divisor <= 0) return nan;
    return nearest(((comoment(i, j) * unit / (weight_ * weight_)) >> (2 * x_.scale)) / divisor, false, bytes);
  }

 private:
  ExactElements weights_of(const std::optional<Sample>& given) const {
    return given ? ExactElements(given->type, bits_in(*given))
                 : ExactElements(uint8, Bits(job_.observations, 1));
  }

  bool is_finite(int64_t i) const {
    const auto first = x_.values.begin() + (i * job_.observations);
    return std::all_of(first, first + job_.observations, [](double value) { return std::isfinite(value); });
  }

  // The sum of w (W x - sum of w x) (W y - sum of w y).
  mpz_class comoment(int64_t i, int64_t j) const {
    const mpz_class* x = &x_.wholes[i * job_.observations];
    const mpz_class* y = &x_.wholes[j * job_.observations];
    const mpz_class x_sum = std::inner_product(weights_.begin(), weights_.end(), x, mpz_class());
    const mpz_class y_sum = std::inner_product(weights_.begin(), weights_.end(), y, mpz_class());
    mpz_class total;
    for (int64_t k = 0; k < job_.observations; ++k)
      total += weights_[k] * ((weight_ * x[k]) - x_sum) * ((weight_ * y[k]) - y_sum);
    return total;
  }

  const Case& job_;
  ExactElements x_;
  ExactElements f_;
  ExactElements a_;
  vector<mpz_class> weights_;
  mpz_class weight_;
  mpz_class reliability_;
};

// With the variables from `split` on as y.
Bits covariances(bool on_gpu, const Case& job, bool is_correlation, int64_t split) {
  const Located data(job.x, on_gpu);
  const Located f(job.frequencies.value_or(Sample{uint8, {0}}), on_gpu);
  const Located a(job.reliabilities.value_or(Sample{uint8, {0}}), on_gpu);
  const ArrayView all = matrix_of(data, job.variables, job.observations, job.fortran);
  CovOptions options{.ddof = job.ddof};
  if (split < job.variables) options.y.view = detail::sliced(all, 0, split, job.variables, 1);
  if (job.frequencies) options.fweights.view = f.all();
  if (job.reliabilities) options.aweights.view = a.all();
  const auto plan = is_correlation ? ProductPlan::corrcoef : ProductPlan::cov;
  return bits_of(plan(detail::sliced(all, 0, 0, split, 1), options, job.type));
}

// Returns the paths taken. Entries that the oracle has no time for must equal those of two arrays on the CPU.
Paths check(bool on_gpu, const Case& job) {
  const Located data(job.x, false);
  const CovarianceOracle oracle(job,
                                data.read(matrix_of(data, job.variables, job.observations, job.fortran)));
  const int bytes = job.type ? size_of(*job.type) : rounded_bytes(job.x.type, {});
  Paths paths;
  for (const bool is_correlation : {false, true}) {
    SCOPED_TRACE(::testing::Message()
                 << (is_correlation ? "corrcoef of " : "cov of ") << job.variables << " x "
                 << job.observations << " " << name_of(job.x.type) << ", weights "
                 << job.frequencies.has_value() << job.reliabilities.has_value());
    Bits found;
    paths.merge(paths_of(on_gpu, [&] { found = covariances(on_gpu, job, is_correlation, job.variables); }));
    const int64_t step = oracle_step(std::ssize(found), job.observations, 10'000);
    int wrong = 0;
    for (int64_t at = std::ssize(found) - 1; at >= 0 && wrong < 3; at -= step) {
      const uint64_t expected = oracle.entry(at / job.variables, at % job.variables, is_correlation, bytes);
      wrong += found[at] != expected ? 1 : 0;
      EXPECT_EQ(found[at], expected) << "at " << at / job.variables << ", " << at % job.variables;
    }
    EXPECT_TRUE(found == covariances(false, job, is_correlation, job.variables / 3));
  }
  return paths;
}

Sample counts(int64_t size, Random& random) {
  Sample sample{int32, {}};
  for (int64_t k = 0; k < size; ++k) sample.push(random() % 5);
  return sample;
}

Sample shares(DType type, int64_t size, Random& random) {
  return sample_of(type, size, [&](int64_t) { return std::uniform_real_distribution<>()(random); });
}

TEST_P(Covariance, EveryTypeAndKindOfData) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      if (!is_float(type) && kind > Kind::wide) continue;
      const auto variables = static_cast<int64_t>(1 + (random() % 12));
      const auto observations = static_cast<int64_t>(1 + (random() % 40));
      Case job{make_sample(type, kind, variables * observations, random), variables, observations,
               random() % 2 == 0, static_cast<int64_t>(random() % 4) - 1};
      if (random() % 3 == 0) job.frequencies = counts(observations, random);
      if (random() % 3 == 0)
        job.reliabilities = shares(random() % 2 == 0 ? float32 : float64, observations, random);
      if (random() % 3 == 0) job.type = random() % 2 == 0 ? float32 : float64;
      check(on_gpu(), job);
    }
  }
}

TEST_P(Covariance, TilesDecideUnderAnyOffsetAndWeights) {
  Random random(2);
  int turn = 0;
  for (const DType type : {float32, float64}) {
    for (const double offset : {0.0, 3.0, type == float32 ? 1e5 : 1e13}) {
      for (const bool weighted : {false, true}) {
        const int64_t variables = on_gpu() ? 150 : 70;
        Case job{normal_sample(type, variables * 301, random, offset), variables, 301, ++turn % 3 == 0};
        if (weighted) job.frequencies = counts(301, random), job.reliabilities = shares(type, 301, random);
        Paths paths = check(on_gpu(), job);
        paths.erase(Path::recheck);
        EXPECT_EQ(paths, Paths{type == float32 ? Path::plain_look : Path::split_look});
      }
    }
  }
}

TEST_P(Covariance, ManyObservationsOrVariables) {
  Random random(3);
  vector<std::array<int64_t, 2>> shapes{{2, 70'001}, {19, 20'000}, {401, 5}};
  if (on_gpu()) shapes.insert(shapes.end(), {{40, 33'001}, {2100, 20}});
  for (const auto& [variables, observations] : shapes) {
    for (const DType type : {float32, float64})
      check(on_gpu(), {normal_sample(type, variables * observations, random, 10), variables, observations,
                       type == float32});
  }
}

TEST_P(Covariance, ConstantsCopiesAndIndependentColumnsAreDecidedWithoutDigits) {
  constexpr int64_t kCount = 256;
  const auto element = [](int64_t at) {
    const int64_t variable = at / kCount;
    const double sign = __builtin_parityll(at & (variable / 2) & (kCount - 1)) != 0 ? -1 : 1;
    return 1000.1 + (variable % 2 == 0 ? sign : -3 * sign);
  };
  for (const DType type : {float32, float64})
    EXPECT_FALSE(
        check(on_gpu(), {sample_of(type, 190 * kCount, element), 190, kCount}).contains(Path::exact));
}

TEST_P(Covariance, FollowsNumPysArguments) {
  const Data<float> x(on_gpu(), {1, 2, 6, 3, 1, -4});
  const Data<int8_t> twice(on_gpu(), {2, 0, 1});
  const vector<float> expected{7, -9.5, -9.5, 13};
  EXPECT_EQ(to_host(cov(x({2, 3}))), expected);
  EXPECT_EQ(to_host(cov(transpose(x({2, 3})), {.rowvar = false})), expected);
  EXPECT_EQ(to_host(cov(slice(x(), 0, 0, 3), {.y = slice(x(), 0, 3, 6), .rowvar = false})), expected);
  EXPECT_EQ(cov(x()).shape(), Shape{});
  EXPECT_EQ(to_host(cov<double>(slice(x(), 0, 0, 3), {.ddof = 0, .fweights = twice()})), vector{50.0 / 9});
  EXPECT_EQ(to_host(corrcoef(x({3, 2}))), (vector<float>{1, -1, -1, -1, 1, 1, -1, 1, 1}));
  EXPECT_TRUE(std::isnan(to_host(cov(x({6, 1})))[7]));
  EXPECT_TRUE(std::isnan(to_host(corrcoef(slice(x({2, 3}), 1, 0, 0)))[1]));
  EXPECT_EQ(cov(slice(x({2, 3}), 0, 0, 0)).shape(), (Shape{0, 0}));
}

TEST_P(Covariance, RefusesBadInput) {
  const Data<double> x(on_gpu(), {1, 2, 3, 4, 5, 7});
  const Data<double> negative(on_gpu(), {1, -1, 1});
  const Data<double> half(on_gpu(), {1, 0.5, 1});
  const auto refusal = [&](const Shape& shape, const CovOptions& options) {
    return message_of<ArgumentError>([&] { cov(x(shape), options); });
  };
  EXPECT_TRUE(contains(refusal({1, 2, 3}, {}), "it must be a vector or a matrix"));
  EXPECT_EQ(refusal({2, 3}, {.y = x()}), "cov: x has 3 observations of each variable and y 6");
  EXPECT_TRUE(contains(refusal({3, 2}, {.aweights = half()}), "one weight for each of the 2 observations"));
  EXPECT_EQ(refusal({2, 3}, {.aweights = negative()}), "cov: a weight is negative");
  EXPECT_TRUE(contains(refusal({2, 3}, {.fweights = half()}), "not a whole number"));
}

// Both sets go up and down by 0.1 in step, one of them about a mean of ten million.
TEST_P(Covariance, NistNumAcc) {
  SKIP_WITHOUT_REFERENCE_DATA("nist-strd");
  vector<double> x;
  vector<double> variances;
  for (const Row& row : read_tsv(reference_data("nist-strd") / "expected.tsv")) {
    if (!row.at("file").starts_with("NumAcc") || row.at("n") != "1001") continue;
    std::ifstream file(reference_data("nist-strd") / row.at("file"));
    for (int k = 0; k < std::stoi(row.at("header_lines")); ++k) file.ignore(1000, '\n');
    x.insert(x.end(), std::istream_iterator<double>(file), {});
    variances.push_back(std::stod(row.at("f64_var")));
  }
  ASSERT_EQ(x.size(), 2002U);
  check(on_gpu(), {Sample::of(x), 2, 1001});
  const vector<double> found = to_host(cov(Data<double>(on_gpu(), x)({2, 1001})));
  EXPECT_EQ((vector{found[0], found[3]}), variances);
  EXPECT_NEAR(found[1], 0.01, 1e-9);
}

}  // namespace
}  // namespace onefold::testing
