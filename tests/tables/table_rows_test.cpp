// Which lines of a table are its rows: headers of numbers, totals, and rows that could vanish.
#include <random>

#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string, std::vector;

TEST_F(Tables, HeadersOfNumbersAreReadWhereTheyCannotBeRows) {
  EXPECT_EQ(sums(",0\n0,1.5\n1,2\n", {"--columns", "1"}), "0 2 0 3.5");
  EXPECT_EQ(sums(",0\nx,1\ny,2\n"), "0 2 0 3");
  EXPECT_EQ(sums(",2020,2024\nx,1,5\ny,2,6\n"), "2020 2 0 3; 2024 2 0 11");
  for (const char* title : {"", "\"Source\",\"Port office\",\n\n\"Updated\",\"2024-03-01\",\n\n",
                            "Ships,all,,\n", "Rows,3,,\n", "Rows,3\n"}) {
    EXPECT_EQ(sums(join(title, "port,2001,2002,2003\nN,1,2,3\nE,,1999,\nS,4,5,9\n")),
              "2001 2 1 5; 2002 3 0 2006; 2003 2 1 12")
        << title;
  }
  EXPECT_EQ(sums("a,2001,2003,2005\nb,1990,1995,2000\n", {"--columns", "1"}), "1 2 0 3991");
  EXPECT_EQ(sums("who,born,died\na,1900,1980\nb,1950,\n"), "born 2 0 3850; died 1 1 1980");
  EXPECT_EQ(sums(",3\n5,1\n2,4\n"), "0 2 1 7; 1 3 0 8");
}

TEST_F(Tables, HeadersOfNumbersThatCouldBeRowsAreRefused) {
  for (const char* table : {"0\n1.5\n2.0\n", "s,400.5,401.5,403\na,12,40,33\n", "c,2019,2020\nF,1800,1900\n",
                            "c,10,20,30\nx,5,30,9\n", ",0\n5,1\n7,2\n", "day,7\n2020-01-01,5\n2020-01-02,6\n",
                            ",1.5,3\nx,1,2\ny,2,7\n", "s,400,450,532\na,0.1,0.2,0.3\nb,0.2,0.3,0.4\n",
                            "c,2020\na,5\nb,1700\nd,9\n", "9.5 8.1 7.7 6.2 5.1 4.9 3.3\n1 5 2 7 3 1 2\n"}) {
    expect_refusal(table, {"line 1", "--header or --no-header"});
  }
  for (const char* table :
       {",s,s\ny,2023,2024\nr,,\nN,1,2\n", ",s,s\ny,1,2\nr,,\nN,1,2\n", ",s,s\n,1,2\n0,5,2\n",
        "c,pop,area\nyear,2020,2020\nN,1,2\n", "c,pop,\nyear,2019,2020\nN,1,2\n"}) {
    expect_refusal(table, {"line 2", "--header --skip-rows 1 takes", "--header --skip-rows 0 reads"});
  }
}

TEST_F(Tables, ATitleMayBeLongButNoTable) {
  for (const string number : {"", " 17"}) {
    string title;
    for (int line = 0; line < 20'000; ++line) title += join("A line of prose", number, "\n");
    EXPECT_EQ(sums(title + "a,b\n1,2\n3,4\n"), "a 2 0 4; b 2 0 6");
  }
  const char* two = "Staff\nname,age\nAnn,30\nBo,41\n\nk,x,y\na,1,2\nb,3,9\nc,5,6\n";
  expect_refusal(two, {"line 2", "seems to start a table", "--skip-rows 5"});
  EXPECT_EQ(sums(two, {"--skip-rows", "5"}), "x 3 0 9; y 3 0 17");
  EXPECT_EQ(sums("rate,100\ngain,2\nunit,V\n\nk,x,y\na,1,2\nb,3,9\nc,5,6\n"), "x 3 0 9; y 3 0 17");
}

TEST_F(Tables, ATotalIsSeenWithoutItsWord) {
  const string rows = "N,120,1.25\nS,341,7.5\nE,215,3.75\n";
  for (const string& table :
       {join("k,a,b\n", rows, "Yhteens\u00e4,676,12.5\n"), join("k,a,b\n", rows, ",676,\n"),
        join("k,a,b\nWorld,676,12.50\n", rows), join("k,a,b\n", rows, "Razem,677,13\n"),
        join("k,a,b\n", rows, "Razem,676,12.5\n# end\nSource: us,,\n"),
        join("k,a,b\n", rows, "Total,676,12.5\nMean,225,4.2\n")}) {
    expect_refusal(table, {"seems to sum up", "--totals drop", "--totals keep"});
    EXPECT_EQ(sums(table, {"--totals", "drop"}), "a 3 0 676; b 3 0 12.5") << table;
    EXPECT_FALSE(sums(table, {"--totals", "keep"}).starts_with("a 3 "));
  }
  expect_refusal("k,v\nN,10\nS,20\nE,45\nSumma,75\n\nSource: us\n", {"line 5"}, {"--skip-footer", "1"});
  expect_refusal("k,v\nA,5\nB,7\n,12\n", {"line 4"});
  expect_refusal("k,v\nTotal,9\nA,2\nB,7\n", {"line 2"});
  expect_refusal("r,a,b,c\nN,1.0,2.0,3.0\nS,3.0,4.0,7.0\nTout,4.0,6.0,10.0\n", {"line 4"});
  expect_refusal("k;v\na;1.200,50 \u20ac\nb;33,10 \u20ac\nc;7,00 \u20ac\n;1.240,60 \u20ac\n", {"line 5"});
  expect_refusal("k,a,b,rate\nN,1201,3517,0.5\nS,3412,1123,0.7\nE,2153,4431,0.1\nX,6766,9071,0.4\n",
                 {"line 5"});
}

TEST_F(Tables, ASumByChanceIsARow) {
  for (const char* values :
       {"1 2 3", "3 2 1", "0 0 0 0 0", "10 20 30", "125 250 375", "0 1001 2002 3003", "0.1 0.2 0.3",
        "1 2 3 6", "1 2 4 8 16 32 64 128 256 512 1024", "1024 512 256 128 64 32 16 8 4 2 1",
        "0 0 12345 12345", "7.25 -7.25 0", "131 262 5 1 700", "202 103 67 19 12 1", "100 150 250"}) {
    string table = join("k,v\nA,", values, "\n");
    for (std::size_t at = 0; (at = table.find(' ', at)) != string::npos;) table.replace(at, 1, "\nB,");
    const Outcome run = stats(table);
    EXPECT_EQ(run.status, 0) << run.err;
  }
  EXPECT_EQ(sums("x,y,z\n1,2,3\n2,4,6\n3,6,9\n"), "x 3 0 6; y 3 0 12; z 3 0 18");
  EXPECT_EQ(sums("k,a,b\nN,120,1\nS,341,7\nE,215,3\nW,676,2\n"), "a 4 0 1352; b 4 0 13");
}

TEST_F(Tables, EachFileHasItsOwnTotal) {
  string rows;
  for (int row = 0; row < 3000; ++row) rows += join("\"a\nb\",", row * 37 % 101, "\n");
  const string clean = dir.write("clean.csv", "k,v\n" + rows);
  const string sum = printed_rows(run_cli({"stats", clean})).at(0).at("sum");
  const string last = dir.write("last.csv", join("k,v\n", rows, "x,", sum));
  const string first = dir.write("first.csv", join("k,v\nx,", sum, "\n", rows));
  EXPECT_TRUE(contains(run_cli({"stats", clean, last, clean}).err, "last.csv: line 6002"));
  for (const Words& call : {Words{"stats", "--quantiles", "0.5"}, {"hist", "--range", "0", "1e6"}}) {
    const string expected = run_cli(call + Words{clean, clean, clean}).out;
    const Words options = call + Words{"--totals", "drop", "--memory", "16K"};
    EXPECT_EQ(run_cli(options + Words{last, clean, first}).out, expected);
    EXPECT_EQ(run_shell(R"(gzip <"$1" | "$0" "${@:3}" - <(cat "$2") "$1")", Words{first, last} + options).out,
              expected);
  }
}

TEST_F(Tables, NoRowVanishesOrShifts) {
  expect_refusal("item,n\nA,3\n# of visits,2\nB,4\n", {"line 3", "--comment none"});
  EXPECT_EQ(sums("x,n\n1,3\n# changed in May, 2020\n2,4\n"), "x 2 0 3; n 2 0 7");
  const char* dittos = "item\tn\nbolt\t1\n\"\t2\nnut\t4\n\"\t8\npin\t16\n";
  expect_refusal(dittos, {"line 3, column 0", "--no-quotes", "--quotes"});
  EXPECT_EQ(sums(dittos, {"--no-quotes"}), "n 5 0 31");
  EXPECT_EQ(sums(dittos, {"--quotes"}), "n 3 0 25");
  expect_refusal("n,note,m\n1,x,5\n2,y,7\n3,\"a,1\n4,b\",2\n", {"line 4, column 1", "--no-quotes"});
  EXPECT_EQ(sums("\"k\";\"w\"\n\"A\";\"1\";\"\n\"\n\"B\";\"2\";\"\n\"\n"), "w 2 0 3");
  for (const char* table :
       {"\"k\",\"w\"\n\"A\",\"1\",\"7\"\n\"B\",\"2\",\"9\"\n", "\"k\",\"w\"\n\"A\",1,7\n\"A\",2,9\n"})
    expect_refusal(table, {"line 2", "the row has 3 cells, and the header on line 1 has 2"});
}

TEST_F(Tables, CommentsFollowRowsOfSpaces) {
  EXPECT_EQ(sums("t v # units\n1 2.5 # it's \"odd\n2 3.5\t#again, 7\n3 4\n"), "t 3 0 6; v 3 0 10.0");
  EXPECT_EQ(sums("1 2 # a\n3 4 # b c\n"), "0 2 0 4; 1 2 0 6");
  EXPECT_EQ(sums("v\n2.5\n3.5 # redone\n4\n"), "v 3 0 10.0");
  EXPECT_EQ(sums("n colour v\n1 #f00 5\n2 #0f0 7\n"), "n 2 0 3; v 2 0 12");
  expect_refusal("t v\n1 2\n5 3\n2 x # redone\n", {"line 4", "'x' is not a number"});
}

TEST_F(Tables, BackslashesAndShortRows) {
  const char* escaped = "\"a\\\"\",t,u\n1,\"x,\\\"y\",p\\,q\n2,\"\\\\\",r\n\\N,s,t\n";
  EXPECT_EQ(sums(escaped, {"--backslashes"}), "a\" 2 1 3");
  expect_refusal("n,t\n1,x\n2,\"x,\\\"y\"\n", {"line 3", "--backslashes"});
  for (const char* table :
       {"a,b,c\n1,2,3\n4,5\n6\n", "a b c\n1 2 3\n4 5 \n6\n", "a;b;c\r\n6\r\n4;5\r\n1;2;3"}) {
    expect_refusal(table, {"--short-rows"});
    EXPECT_EQ(sums(table, {"--short-rows"}), "a 3 0 11; b 2 1 7; c 1 2 3") << table;
  }
  string table = "a,b,c,d,e,f,g,h\n1,1,1,1,1,1,1,1\n";
  for (int row = 0; row < 100'000; ++row) table += "1\n";
  EXPECT_EQ(sums(table, {"--short-rows", "--columns", "a,h"}), "a 100001 0 100001; h 1 100000 1");
  expect_refusal(string(5000, ',') + "1\n1,2\n", {"at most 4096 columns"}, {"--short-rows"});
}

// A table gets a few hazards, each with the option that is true of it. Whichever of those a message advises
// is added, in any order, until the table is read.
TEST_F(Tables, AdviceLeadsToTheRightResult) {
  std::mt19937 random(14);
  int refused = 0;
  for (int round = 0; round < 150; ++round) {
    const auto sometimes = [&] { return random() % 4 == 0; };
    const string delimiter(1, ",;\t"[random() % 3]);
    const auto line = [&](const auto& label, const auto& a, const auto& b) {
      return join(label, delimiter, a, delimiter, b, "\n");
    };
    vector<Words> remedies;
    const auto hazard = [&](const Words& remedy) {
      return sometimes() && !remedies.emplace_back(remedy).empty();
    };
    const int count = 6 + static_cast<int>(random() % 20);
    Words labels(count, "item");
    if (hazard({"--comment", "none"})) labels[1] = "# of visits";
    if (hazard({"--no-quotes"})) {
      labels[2] = labels[4] = "\"";
    } else if (hazard({"--backslashes"})) {
      labels[2] = R"("a 5\" pipe")";
    }
    const int short_row = hazard({"--short-rows"}) ? 5 : -1;
    const int marked_row = hazard({"--missing", "?"}) ? 3 : -1;
    string rows;
    long totals[2] = {};
    for (int row = 0; row < count; ++row) {
      const long a = row == marked_row ? 0 : 1 + (random() % 1400);
      const long b = row == short_row ? 0 : 1 + (random() % 900);
      rows += row == short_row ? join(labels[row], delimiter, a, "\n")
                               : line(labels[row], row == marked_row ? "?" : join(a), b);
      totals[0] += a;
      totals[1] += b;
    }
    if (hazard({"--totals", "drop"}) || hazard({"--totals", "drop"})) {
      const string total = line(Words{"Total", "Itogo", ""}[random() % 3], totals[0], totals[1]);
      rows.insert(sometimes() ? 0 : rows.size(), total);
    }
    if (hazard({"--skip-footer", "1"})) rows += "\nSource: a survey\n";
    string table = sometimes() ? "A title\n\n" : "";
    if (table.empty() && hazard({"--skip-rows", "4"}))
      table = join("who", delimiter, "age\nAnn", delimiter, "30\nBo", delimiter, "41\n\n");
    const bool years = table.empty() && hazard({"--header"});
    table += (years ? line("k", 2019, 2020) : line("k", "a", "b")) + rows;
    std::ranges::shuffle(remedies, random);

    refused += stats(table).status;
    const Outcome run = follow_advice({"stats", dir.path("t.CSV")}, remedies);
    ASSERT_EQ(run.status, 0) << table << run.err;
    const vector<Row> found = printed_rows(run);
    ASSERT_EQ(found.size(), 2U) << table;
    for (int k = 0; k < 2; ++k) {
      ASSERT_EQ(found[k].at("sum"), join(totals[k])) << table;
      ASSERT_EQ(found[k].at("count"), join(count - ((k == 0 ? marked_row : short_row) < 0 ? 0 : 1))) << table;
    }
  }
  EXPECT_GT(refused, 120);
}

}  // namespace
}  // namespace onefold::testing
