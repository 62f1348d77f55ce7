// The fixture of the tests that run stats on a table of their own.
#pragma once

#include <algorithm>

#include "base/text.hpp"
#include "support/backends.hpp"
#include "support/tables.hpp"

namespace onefold::testing {

class Tables : public ::testing::Test {
 protected:
  Outcome stats(std::string_view table, const Words& options = {}) const {
    return run_cli(Words{"stats", dir.write("t.CSV", table)} + options);
  }

  // "name count missing sum" of each column.
  std::string sums(std::string_view table, const Words& options = {}) const {
    std::string text;
    for (Row& row : printed_rows(stats(table, options)))
      text += detail::join(text.empty() ? "" : "; ", row["name"], " ", row["count"], " ", row["missing"], " ",
                           row["sum"]);
    return text;
  }

  void expect_refusal(std::string_view table, const Words& causes, const Words& options = {}) const {
    const Outcome run = stats(table, options);
    EXPECT_EQ(run.status, 1) << table.substr(0, 100);
    EXPECT_EQ(run.out, "");
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
    for (const std::string& cause : causes + Words{"t.CSV: "}) EXPECT_TRUE(contains(run.err, cause));
  }

  TempDir dir;
};

}  // namespace onefold::testing
