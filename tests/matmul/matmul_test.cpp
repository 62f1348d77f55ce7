// Matrix products, against the oracle.
#include <numbers>
#include <numeric>

#include "matmul/matrices.hpp"

namespace onefold::testing {
namespace {

using detail::ProductPlan, std::int64_t, std::uint64_t, std::vector;
using enum DType;

ON_EVERY_BACKEND(Matmul);

struct Case {
  Sample a;
  Sample b;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int layout = 0;  // a bit for each factor that is in Fortran order
  std::optional<DType> type = std::nullopt;
};

uint64_t expected_entry(const ExactElements& a, const ExactElements& b, int64_t row, int64_t column,
                        int64_t depth, DType type) {
  mpz_class total;
  double special = 0;
  for (int64_t x = row * depth, y = column * depth; x < (row + 1) * depth; ++x, ++y) {
    if (!std::isfinite(a.values[x]) || !std::isfinite(b.values[y])) special += a.values[x] * b.values[y];
    mpz_addmul(total.get_mpz_t(), a.wholes[x].get_mpz_t(), b.wholes[y].get_mpz_t());
  }
  if (!is_float(type)) return type == int64 ? total.get_si() : total.get_ui();
  return special != 0 ? float_bits(special, size_of(type))
                      : nearest(total, a.scale + b.scale, false, size_of(type));
}

// Returns the paths taken. Entries that the oracle has no time for must equal those of the transposed
// product on the CPU, whose tiles have other edges.
Paths check(bool on_gpu, const Case& job) {
  SCOPED_TRACE(::testing::Message() << name_of(job.a.type) << " by " << name_of(job.b.type) << ", "
                                    << job.rows << " x " << job.depth << " x " << job.columns << ", layout "
                                    << job.layout);
  const Located a(job.a, on_gpu);
  const Located b(job.b, on_gpu);
  const auto first = [&](const Located& data) {
    return matrix_of(data, job.rows, job.depth, (job.layout & 1) != 0);
  };
  const auto second = [&](const Located& data) {
    return matrix_of(data, job.depth, job.columns, (job.layout & 2) != 0);
  };
  const ProductPlan plan = ProductPlan::matmul(first(a), second(b), job.type);
  Bits found;
  Paths paths = paths_of(on_gpu, [&] { found = bits_of(plan); });

  const ExactElements rows(job.a.type, a.read(first(a)));
  const ExactElements columns(job.b.type, b.read(detail::transposed(second(b), {})));
  const int64_t step = oracle_step(std::ssize(found), job.depth, rows.scale > 200 ? 50'000 : 500'000);
  int wrong = 0;
  for (int64_t at = std::ssize(found) - 1; at >= 0 && wrong < 3; at -= step) {
    const uint64_t expected =
        expected_entry(rows, columns, at / job.columns, at % job.columns, job.depth, plan.type());
    wrong += found[at] != expected ? 1 : 0;
    EXPECT_EQ(found[at], expected) << "at " << at / job.columns << ", " << at % job.columns;
  }
  if (step == 1) return paths;
  const Located host_a(job.a, false);
  const Located host_b(job.b, false);
  const Bits turned = bits_of(ProductPlan::matmul(detail::transposed(second(host_b), {}),
                                                  detail::transposed(first(host_a), {}), job.type),
                              0);
  for (int64_t at = 0; at < std::ssize(found) && wrong < 3; ++at) {
    if (found[at] == turned[(at % job.columns * job.rows) + (at / job.columns)]) continue;
    ++wrong;
    ADD_FAILURE() << "the transposed product differs at " << at / job.columns << ", " << at % job.columns;
  }
  return paths;
}

Case normal_case(DType type, int64_t rows, int64_t depth, int64_t columns, Random& random, int layout = 0) {
  return {normal_sample(type, rows * depth, random),
          normal_sample(type, depth * columns, random),
          rows,
          depth,
          columns,
          layout};
}

// The smallest that a GPU takes in tiles.
constexpr int64_t kRows = 150;
constexpr int64_t kDepth = 300;
constexpr int64_t kColumns = 131;

Case case_of(DType type, const std::function<double(int64_t)>& element, int layout = 0) {
  return {sample_of(type, kRows * kDepth, element),
          sample_of(type, kDepth * kColumns, element),
          kRows,
          kDepth,
          kColumns,
          layout};
}

TEST_P(Matmul, EveryTypeAndKindOfData) {
  Random random(1);
  for (const DType type : all_types()) {
    for (const Kind kind : all_kinds()) {
      if (!is_float(type) && kind > Kind::wide) continue;
      const bool is_large = on_gpu() && random() % 2 == 0;
      const int64_t rows = is_large ? kRows : 1 + (random() % 30);
      const int64_t depth = is_large ? kDepth : random() % 200;
      const int64_t columns = is_large ? kColumns : 1 + (random() % 40);
      const DType other = random() % 3 == 0 ? all_types()[random() % kDTypeCount] : type;
      const bool may_overflow = !is_float(type) && !is_float(other) && size_of(type) + size_of(other) > 6;
      const std::optional<DType> results[] = {float32, float64, std::nullopt, std::nullopt};
      check(on_gpu(), {make_sample(type, kind, rows * depth, random),
                       make_sample(other, kind, depth * columns, random), rows, depth, columns,
                       static_cast<int>(random() % 4), results[random() % (may_overflow ? 2 : 4)]});
    }
  }
}

TEST_P(Matmul, EdgesOfTilesAndOfPieces) {
  Random random(2);
  vector<std::array<int64_t, 3>> shapes{{1, 1, 1},       {1, 20'001, 1},  {3, 40'000, 2}, {1, 700, 300},
                                        {257, 129, 1},   {65, 17, 97},    {129, 1, 193},  {33, 17'000, 25},
                                        {17, 1000, 515}, {515, 1000, 15}, {192, 256, 128}};
  if (on_gpu())
    shapes.insert(shapes.end(), {{2049, 45, 1027}, {2052, 52, 1028}, {40, 33'000, 36}, {9, 1001, 1500}});
  int layout = 0;
  for (const auto& [rows, depth, columns] : shapes) {
    for (const DType type : {float32, float64})
      check(on_gpu(), normal_case(type, rows, depth, columns, random, layout++ % 4));
    ++layout;
  }
}

// The CPU takes these directly, or as `vecdot`.
TEST_P(Matmul, SmallFactorsAndVectorsOfAnyData) {
  Random random(15);
  for (const auto& [rows, depth, columns] : vector<std::array<int64_t, 3>>{
           {3, 3, 3}, {135, 3, 3}, {7, 128, 9}, {2, 2, 1100}, {1, 40, 110}, {110, 40, 1}, {40, 0, 3}}) {
    for (const Kind kind : all_kinds()) {
      const DType type = random() % 2 == 0 ? float32 : float64;
      check(on_gpu(),
            {make_sample(type, kind, rows * depth, random), make_sample(type, kind, depth * columns, random),
             rows, depth, columns, static_cast<int>(random() % 4)});
    }
  }
  for (const DType type : {float32, float64}) {
    if (on_gpu()) break;
    EXPECT_FALSE(check(false, normal_case(type, 110, 40, 1, random)).contains(Path::recheck));
    const auto whole = [&](int64_t k) { return static_cast<double>(k % 3); };
    EXPECT_EQ(check(false, {sample_of(type, 16, whole), sample_of(type, 16, whole), 4, 4, 4}),
              Paths{Path::plain_look});
  }
}

TEST_P(Matmul, SmallBatchesAreAsEachAlone) {
  Random random(16);
  for (const auto& [rows, depth, columns] :
       vector<std::array<int64_t, 3>>{{4, 4, 3}, {3, 3, 1}, {1, 40, 20}, {20, 40, 1}, {1, 600, 1}}) {
    const DType type = random() % 2 == 0 ? float32 : float64;
    const Located a(make_sample(type, Kind::cancelling, 21 * rows * depth, random), on_gpu());
    const Located b(make_sample(type, Kind::sparse_nan, 7 * depth * columns, random), on_gpu());
    Bits alone;
    for (int64_t k = 0; k < 21; ++k) {
      const Bits one = bits_of(
          ProductPlan::matmul(a.strided({rows, depth}, {depth, 1}, k * rows * depth),
                              b.strided({depth, columns}, {columns, 1}, k % 7 * depth * columns), {}));
      alone.insert(alone.end(), one.begin(), one.end());
    }
    EXPECT_EQ(bits_of(ProductPlan::matmul(a.shaped({3, 7, rows, depth}), b.shaped({7, depth, columns}), {})),
              alone);
  }
}

// A GPU first copies such factors to aligned float32.
TEST_P(Matmul, LargeFactorsThatAreShortOrNotAligned) {
  Random random(14);
  for (int layout = 0; layout < (on_gpu() ? 4 : 1); ++layout) {
    check(on_gpu(), normal_case(float32, 390, 171, 387, random, layout));
    check(on_gpu(), {make_sample(bfloat16, Kind::narrow, 390 * 172, random),
                     make_sample(float16, layout == 3 ? Kind::sparse_nan : Kind::narrow, 172 * 388, random),
                     390, 172, 388, layout});
  }
}

// Few enough for compute-sanitizer: each tile, each way to copy, and pieces.
TEST_P(Matmul, OneOfEach) {
  Random random(9);
  check(on_gpu(), normal_case(float32, 148, kDepth, 132, random, 1));
  check(on_gpu(), normal_case(float32, 20, 1001, 515, random, 2));
  check(on_gpu(), normal_case(float32, on_gpu() ? 2052 : 100, 19, 1028, random));
  check(on_gpu(), normal_case(float64, 3, 5000, 2, random));
  if (on_gpu()) check(true, normal_case(float32, 390, 171, 387, random));
  for (const DType type : {bfloat16, float64}) {
    check(on_gpu(), {make_sample(type, Kind::sparse_nan, kRows * kDepth, random),
                     make_sample(int8, Kind::wide, kDepth * kColumns, random), kRows, kDepth, kColumns});
  }
  check(on_gpu(), {make_sample(float64, Kind::huge, 200, random),
                   make_sample(float64, Kind::tiny, 300, random), 2, 100, 3});
}

// An infinity meets zeros, one sign, or both.
TEST_P(Matmul, InfinitiesAndNansFollowDot) {
  Random random(10);
  for (const DType type : {float32, float64}) {
    const auto element = [&](int64_t) {
      const double specials[] = {INFINITY, -INFINITY, INFINITY, NAN};
      return random() % 1500 == 0 ? specials[random() % 4] : (random() % 20 == 0 ? (random() % 7) - 3.0 : 0);
    };
    check(on_gpu(), case_of(type, element));
  }
}

// A GPU surveys such columns as it multiplies them, in one piece or in several.
TEST_P(Matmul, FewRowsOfAnyData) {
  Random random(11);
  for (const Kind kind : all_kinds()) {
    const bool is_deep = kind < Kind::tiny || kind == Kind::sparse_nan;
    const int64_t depth = is_deep ? 500 : 100;
    const int64_t columns = (on_gpu() ? 500'000 : 10'000) / depth;
    check(on_gpu(), {make_sample(float32, kind, 20 * depth, random),
                     make_sample(float32, kind, depth * columns, random), 20, depth, columns,
                     static_cast<int>(random() % 4)});
  }
  const auto whole = [&](int64_t) { return static_cast<double>(random() % 4001) - 2000; };
  EXPECT_EQ(check(on_gpu(), {sample_of(float32, 20 * 500, whole), sample_of(float32, 500 * 1000, whole), 20,
                             500, 1000}),
            Paths{Path::plain_look});
}

TEST_P(Matmul, NormalDataNeedsOneLook) {
  Random random(3);
  Paths paths = check(on_gpu(), normal_case(float32, kRows, kDepth, kColumns, random));
  paths.erase(Path::recheck);
  EXPECT_EQ(paths, Paths{Path::plain_look});
  paths = check(on_gpu(), normal_case(float64, kRows, kDepth, kColumns, random));
  paths.erase(Path::recheck);
  EXPECT_EQ(paths, Paths{Path::split_look});
}

TEST_P(Matmul, ZerosAndTiesNeedNoMoreThanThat) {
  Random random(4);
  std::normal_distribution<double> normal;
  for (const DType type : {float32, float64}) {
    const Path look = type == float32 ? Path::plain_look : Path::split_look;
    const auto whole_below = [&](int64_t most) {
      return [&random, most](int64_t) {
        return static_cast<double>(static_cast<int64_t>(random() % (2 * most)) - most + 1);
      };
    };
    EXPECT_EQ(check(on_gpu(), case_of(type, whole_below(2))), Paths{look});
    // Sums of a bit or two more than the type has, of which many are ties.
    EXPECT_EQ(check(on_gpu(), case_of(type, whole_below(type == float32 ? 1 << 11 : 1 << 26), 1)),
              Paths{look});
    for (const Case& job : {case_of(
                                type, [&](int64_t) { return random() % 50 == 0 ? normal(random) : 0; }, 2),
                            case_of(type, [&](int64_t) { return std::max(normal(random), 0.0); }, 3)}) {
      Paths paths = check(on_gpu(), job);
      paths.erase(Path::recheck);
      EXPECT_EQ(paths, Paths{look});
    }
  }
}

// 1 + 2^-60 - 1 is 0 in a double, and must not pass for a sum of zeros, wherever in a chain its terms are.
TEST_P(Matmul, CancellingTermsHideNothing) {
  Random random(5);
  for (const DType type : {float32, float64}) {
    for (const double small : {0x1p-60, 0x1p-140}) {
      vector<double> a(kRows * kDepth);
      for (int64_t row = 0; row < kRows; ++row) {
        double* near = &a[(row * kDepth) + (random() % (kDepth / 16) * 16)];
        near[0] = 1, near[1] = small, near[2] = -1;
        std::shuffle(near, near + 16, random);
      }
      check(on_gpu(),
            {sample_of(type, kRows * kDepth, [&](int64_t k) { return a[k]; }),
             sample_of(type, kDepth * kColumns, [](int64_t) { return 1; }), kRows, kDepth, kColumns});
    }
  }
}

TEST_P(Matmul, AnOrthogonalMatrixByItsTranspose) {
  constexpr int64_t kSize = 211;
  const auto cosine = [](int64_t at) {
    const int64_t row = at / kSize;
    return std::sqrt(2.0 / kSize) * std::cos(std::numbers::pi / kSize * (row + 0.5) * ((at % kSize) + 0.5));
  };
  for (const DType type : {float32, float64}) {
    const Sample q = sample_of(type, kSize * kSize, cosine);
    const Paths paths = check(on_gpu(), {q, q, kSize, kSize, kSize, 2});
    EXPECT_TRUE(paths.contains(Path::split_look));
    EXPECT_TRUE(type == float64 || !paths.contains(Path::exact));
  }
}

TEST_P(Matmul, EntriesThatOverflowOrUnderflow) {
  Random random(6);
  std::normal_distribution<double> normal;
  for (const int exponent : {62, -70, -76})
    check(on_gpu(), case_of(float32, [&](int64_t) { return std::ldexp(normal(random), exponent); }));
  for (const int exponent : {510, 400, -430, -530}) {
    const auto element = [&](int64_t) { return std::ldexp(normal(random), exponent); };
    check(on_gpu(), on_gpu() ? case_of(float64, element)
                             : Case{sample_of(float64, 20 * 50, element),
                                    sample_of(float64, 50 * 30, element), 20, 50, 30});
  }
}

TEST_P(Matmul, ARowHasTheSameBitsInAnyBatch) {
  Random random(7);
  const Located a(normal_sample(float32, 6 * 50 * kDepth, random), on_gpu());
  const Located b(normal_sample(float32, 3 * kDepth * kColumns, random), on_gpu());
  const auto alone = [&](int64_t row, int64_t matrix) {
    return bits_of(
        ProductPlan::matmul(a.strided({kDepth}, {1}, row * kDepth),
                            b.strided({kDepth, kColumns}, {kColumns, 1}, matrix * kDepth * kColumns), {}));
  };
  const ProductPlan batched =
      ProductPlan::matmul(a.shaped({2, 3, 50, kDepth}), b.shaped({3, kDepth, kColumns}), {});
  EXPECT_EQ(batched.shape(), (Shape{2, 3, 50, kColumns}));
  const Bits all = bits_of(batched);
  const Bits stacked =
      bits_of(ProductPlan::matmul(a.shaped({6, 50, kDepth}), matrix_of(b, kDepth, kColumns), {}));
  const Bits reversed = bits_of(
      ProductPlan::matmul(a.strided({300, kDepth}, {-kDepth, -1}, (300 * kDepth) - 1),
                          b.strided({kDepth, kColumns}, {-kColumns, 1}, (kDepth - 1) * kColumns), {}));
  const auto row_of = [](const Bits& bits, int64_t row) {
    return Bits(&bits[row * kColumns], &bits[row * kColumns] + kColumns);
  };
  for (const int64_t row : {0, 49, 50, 177, 299}) {
    EXPECT_EQ(row_of(all, row), alone(row, row / 50 % 3));
    EXPECT_EQ(row_of(stacked, row), alone(row, 0));
    EXPECT_EQ(row_of(reversed, 299 - row), alone(row, 0));
  }
}

TEST_P(Matmul, MoreBatchesAndLinesThanAPanelHas) {
  constexpr int64_t kCount = 600'000;
  vector<int32_t> counting(2 * kCount);
  std::iota(counting.begin(), counting.end(), 0);
  const Data<int32_t> x(on_gpu(), counting);
  const Data<int32_t> y(on_gpu(), {3, -1});
  const vector<int64_t> tall = to_host(matmul(x({kCount, 2}), y()));
  const vector<int64_t> batched = to_host(matmul(x({kCount, 1, 2}), x({kCount, 2, 1})));
  for (int64_t k = 0; k < kCount; ++k) {
    ASSERT_EQ(tall[k], (4 * k) - 1);
    ASSERT_EQ(batched[k], (8 * k * k) + (4 * k) + 1);
  }
}

TEST_P(Matmul, VectorsAndEmptyShapes) {
  const Data<float> x(on_gpu(), {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(matmul(x(), x()).shape(), Shape{});
  EXPECT_EQ(to_host(matmul<double>(x(), x())), vector<double>{91});
  EXPECT_EQ(to_host(matmul(x({2, 3}), slice(x(), 0, 0, 3))), (vector<float>{14, 32}));
  EXPECT_EQ(to_host(matmul(slice(x(), 0, 0, 2), x({2, 3}))), (vector<float>{9, 12, 15}));
  EXPECT_EQ(to_host(matmul(slice(x({2, 3}), 1, 0, 0), slice(x({3, 2}), 0, 0, 0))), vector<float>(4));
  EXPECT_EQ(matmul(slice(x({2, 3}), 0, 0, 0), x({3, 2})).shape(), (Shape{0, 2}));
}

TEST_P(Matmul, IntegersNeverWrap) {
  constexpr int64_t kHalf = int64_t{1} << 62;
  const Data<int64_t> a(on_gpu(), {kHalf, kHalf - 1, kHalf, kHalf});
  const Data<int64_t> b(on_gpu(), {-1, 1, -1, 1});
  EXPECT_EQ(to_host(matmul(slice(a({2, 2}), 0, 0, 1), b({2, 2}))), (vector<int64_t>{-INT64_MAX, INT64_MAX}));
  EXPECT_EQ(message_of<OverflowError>([&] { matmul(a({2, 2}), b({2, 2})); }),
            "matmul: the entry at (1, 1) does not fit in int64; ask for a float64 result instead");
  EXPECT_EQ(to_host(matmul<double>(a({2, 2}), b({2, 2})))[3], 0x1p63);

  Random random(8);
  Sample wide{int32, {}};
  for (int k = 0; k < kRows * kDepth; ++k) wide.push(static_cast<int32_t>(random()) >> 4);
  EXPECT_EQ(check(on_gpu(), {wide, wide, kRows, kDepth, kColumns}), Paths{Path::split_look});
}

TEST_P(Matmul, RefusesBadInput) {
  const Data<float> x(on_gpu(), vector<float>(24));
  const auto refusal = [&](const auto& a, const auto& b) {
    return message_of<ArgumentError>([&] { matmul(a, b); });
  };
  EXPECT_EQ(refusal(x({4, 6}), x({4, 6})),
            "matmul: the shapes are (4, 6) and (4, 6); a row has 6 elements and a column 4");
  EXPECT_TRUE(contains(refusal(x({2, 3, 4}), x({3, 4, 2})), "their batches do not broadcast"));
  EXPECT_TRUE(
      contains(refusal(View<float>(ArrayView{x().data(), float32, {}, {}, on_gpu()}), x()), "not scalars"));
  const View<float> endless({x().data(), float32, {int64_t{1} << 41}, {0}, on_gpu()});
  EXPECT_TRUE(contains(refusal(endless, endless), "the limit is 2^40"));
  EXPECT_EQ(message_of<ArgumentError>(
                [&] { matmul(x({2, 12}), x({12, 2}), into(const_cast<float*>(x().data()) + 20)); }),
            "matmul: the target of into() overlaps the input");
  int32_t whole = 0;
  EXPECT_TRUE(
      contains(message_of<DTypeError>([&] { matmul(x(), x(), into(&whole)); }), "float32 or float64"));
}

}  // namespace
}  // namespace onefold::testing
