// Other people's data sets, against their expected values.
#include <fstream>

#include "support/backends.hpp"
#include "support/files.hpp"

namespace onefold::testing {
namespace {

ON_EVERY_BACKEND(ReferenceData);

TEST_P(ReferenceData, NistUnivariate) {
  SKIP_WITHOUT_REFERENCE_DATA("nist-strd");
  const std::vector<Row> rows = read_tsv(reference_data("nist-strd") / "expected.tsv");
  ASSERT_EQ(rows.size(), 6U);
  for (const Row& row : rows) {
    SCOPED_TRACE(row.at("file"));
    std::ifstream file(reference_data("nist-strd") / row.at("file"));
    for (int k = 0; k < std::stoi(row.at("header_lines")); ++k) file.ignore(1000, '\n');
    const std::vector<double> x(std::istream_iterator<double>(file), {});
    const auto found = on_gpu() ? describe(DeviceArray(x), {.ddof = 1}) : describe(x, {.ddof = 1});
    EXPECT_EQ(found.count, std::stoi(row.at("n")));
    EXPECT_EQ(found.sum, std::stod(row.at("f64_sum")));
    EXPECT_EQ(found.mean, std::stod(row.at("f64_mean")));
    EXPECT_EQ(found.var, std::stod(row.at("f64_var")));
    EXPECT_EQ(found.std, std::stod(row.at("f64_sd")));
    EXPECT_NEAR(found.std / std::stod(row.at("certified_sd")), 1, 1e-8);
  }
}

TEST_P(ReferenceData, NpyFilesFromOtherWriters) {
  SKIP_WITHOUT_REFERENCE_DATA("npy");
  const std::vector<Row> rows = read_tsv(reference_data("npy") / "expected.tsv");
  ASSERT_EQ(rows.size(), 6U);
  for (const Row& row : rows) {
    const Outcome run =
        Process("/usr/bin/env", {std::string("ONEFOLD_SIMD=") + (on_gpu() ? "" : GetParam()),
                                 program_path("onefold"), "stats", reference_data("npy") / row.at("file"),
                                 "--ddof", "1", "--device", on_gpu() ? "cuda" : "cpu"})
            .wait();
    for (const char* name : {"sum", "mean", "var", "min", "max", "argmax"}) {
      EXPECT_EQ(run.fields()[name], row.at(name)) << name << " of " << row.at("file") << run.err;
    }
  }
  EXPECT_TRUE(contains(run_cli({"stats", reference_data("npy") / "stable-loc-scale-sample-data.npy"}).err,
                       "records"));
}

}  // namespace
}  // namespace onefold::testing
