// Tables that others wrote, from the reference data.
#include <iterator>
#include <sstream>

#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string, std::vector;

// The cells that `stats --csv` prints for a column of numbers, by its name or else the first.
Row csv_row(const Outcome& run, const string& name) {
  EXPECT_EQ(run.status, 0) << run.err;
  const std::size_t start = run.out.find(name.empty() ? "\n" : join("\n\"", name, "\","));
  std::istringstream cells(run.out.substr(run.out.find("\",", start) + 2));
  Row row;
  for (const char* field : {"count", "missing", "sum", "mean", "var", "std", "min", "max"})
    std::getline(cells, row[field], ',');
  return row;
}

void expect_values(const Row& found, const Row& column) {
  for (const char* name : {"count", "missing", "sum", "mean", "var", "min", "max"}) {
    if (!column.contains(name)) continue;
    EXPECT_EQ(std::stod(found.at(name)), std::stod(column.at(name))) << name << " in " << column.at("file");
  }
}

TEST_F(Tables, PublishedTablesGiveTheirExpectedValues) {
  SKIP_WITHOUT_REFERENCE_DATA("csv");
  const vector<Row> expected = read_tsv(reference_data("csv") / "expected.tsv");
  ASSERT_EQ(expected.size(), 7U);
  for (const Row& column : expected) {
    const string path = reference_data("csv") / column.at("file");
    const Outcome run =
        run_cli({"stats", path, "--ddof", "1", "--missing", "***", "--columns", column.at("column_from_0")});
    expect_values(printed_rows(run).at(0), column);
  }
  EXPECT_TRUE(contains(run_cli({"stats", reference_data("csv") / "gistemp-global.csv"}).err,
                       "line 3, column 14 ('D-N'): '***' is not a number; --missing '***'"));
}

TEST_F(Tables, NistFilesNeedNoOptions) {
  SKIP_WITHOUT_REFERENCE_DATA("nist-strd");
  const vector<Row> expected = read_tsv(reference_data("nist-strd") / "expected.tsv");
  ASSERT_EQ(expected.size(), 6U);
  for (const Row& file : expected) {
    const Words call = {"stats", reference_data("nist-strd") / file.at("file"), "--ddof", "1"};
    const Outcome skipped = run_cli(call + Words{"--skip-rows", file.at("header_lines")});
    const Row found = printed_rows(skipped).at(0);
    for (const auto& [name, column] :
         Row{{"count", "n"}, {"sum", "f64_sum"}, {"mean", "f64_mean"}, {"var", "f64_var"}, {"std", "f64_sd"}})
      EXPECT_EQ(std::stod(found.at(name)), std::stod(file.at(column))) << name << " of " << file.at("file");
    EXPECT_TRUE(contains(run_cli(call).out, skipped.out.substr(skipped.out.find("\n0 ") + 6)));
  }
}

TEST_F(Tables, MorePublishedTablesAreReadAsTheyAreOrAsAdvised) {
  SKIP_WITHOUT_REFERENCE_DATA("more/csv");
  const std::map<string, vector<Words>> remedies = {{"worldbank-population.csv", {}},
                                                    {"usgs-rating.tsv", {{"--header", "--skip-rows", "35"}}},
                                                    {"destatis-cpi.csv",
                                                     {{"--header", "--skip-rows", "6"},
                                                      {"--missing", "."},
                                                      {"--missing", "-"},
                                                      {"--missing", "..."},
                                                      {"--skip-footer", "3"}}}};
  const vector<Row> expected = read_tsv(reference_data("more/csv") / "expected.tsv");
  ASSERT_EQ(expected.size(), 6U);
  for (const Row& column : expected) {
    const Words call = {"stats",
                        reference_data("more/csv") / column.at("file"),
                        "--ddof",
                        "1",
                        "--csv",
                        "--columns",
                        column.at("column_from_0")};
    expect_values(csv_row(follow_advice(call, remedies.at(column.at("file"))), ""), column);
  }
}

TEST_F(Tables, TablesOfKnownHazardsAreReadAsTheyAreOrAsAdvised) {
  SKIP_WITHOUT_REFERENCE_DATA("../cases/tables");
  const vector<Row> expected = read_tsv(reference_data("../cases/tables") / "expected.tsv");
  ASSERT_GE(expected.size(), 19U);
  const vector<Words> remedies = {{"--totals", "drop"},
                                  {"--comment", "none"},
                                  {"--backslashes"},
                                  {"--no-quotes"},
                                  {"--header", "--skip-rows", "1"},
                                  {"--header"},
                                  {"--short-rows"}};
  for (const Row& column : expected) {
    std::istringstream options(column.at("options"));
    const Words call = Words{"stats", reference_data("../cases/tables") / column.at("file"), "--csv"} +
                       Words(std::istream_iterator<string>(options), {});
    const Outcome run = follow_advice(call, column.at("may_refuse") == "yes" ? remedies : vector<Words>{});
    expect_values(csv_row(run, column.at("column")), column);
  }
}

}  // namespace
}  // namespace onefold::testing
