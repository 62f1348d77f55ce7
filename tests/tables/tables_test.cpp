// Text tables as people save them: the same result as a clean one, or a message that names the cause.
#include <algorithm>
#include <random>
#include <sstream>

#include "base/text.hpp"
#include "support/backends.hpp"
#include "support/reductions.hpp"
#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string, std::vector;

TEST_F(Tables, PrintARowForEachColumnOfNumbers) {
  const Outcome run =
      stats("city,x,n\nOslo,1.5,7\nRome,,-2\nBern,0.25,NA\nKiev,4,1\n", {"--quantiles", "0.5"});
  EXPECT_EQ(run.out,
            "name  count  missing   sum                mean                 var                 std   min  "
            "max  argmin  argmax  q0.5\n"
            "x         3        1  5.75  1.9166666666666667  2.4305555555555554  1.5590239111558089  0.25  "
            "4.0       2       3   1.5\n"
            "n         3        1     6                 2.0                14.0  3.7416573867739413    -2    "
            "7       1       0   1.0\n");
  EXPECT_EQ(run.err, "onefold: note: left out as text: 'city' (such as 'Oslo')\n");
  EXPECT_EQ(printed_rows(run_cli({"stats", "samples/weather.csv"})).at(0).at("count"), "365");
}

TEST_F(Tables, EveryCombinationOfFormsGivesTheCleanResult) {
  const vector<Words> cells = {{"label", "x", "n"},    {"a", "-1.25", "3"}, {"b", "1e3", "NA"},
                               {"c", "1234.5", "-40"}, {"d", "NA", "500"},  {"e", "0.125", "6"}};
  std::mt19937 random(1);
  string clean;
  for (int round = 0; round < 300; ++round) {
    const auto pick = [&](const Words& choices) {
      return choices[round == 0 ? 0 : random() % choices.size()];
    };
    const string delimiter = pick({",", ";", "\t", " ", "   ", "|", ", ", " ; "});
    const bool spaces = delimiter.find_first_not_of(' ') == string::npos;
    const string end = pick({"", "", spaces ? " " : delimiter}) + pick({"\n", "\r\n", "\r", "\r\r\n"});
    const string newline = end.substr(end.find_first_of("\r\n"));
    const string quote = pick({"", "\""});
    const char mark = delimiter[0] == ',' && quote.empty() ? '.' : pick({".", ","})[0];
    string table = pick({"", "\xef\xbb\xbf"}) + pick({"", newline, "# a \"b, c; 1" + newline}) +
                   pick({"", "Results of run 7" + newline, join("Survey, 2020; part 1", newline, newline),
                         "Title" + end});
    for (const Words& row : cells) {
      for (string cell : row) {
        if (cell == "NA") cell = pick({"NA", "n/a", "null", "NaN", spaces ? "None" : ""});
        std::ranges::replace(cell, '.', mark);
        table += join(quote, cell, quote, delimiter);
      }
      table.resize(table.size() - delimiter.size());
      table += end;
      table += pick({"", "", "", newline, "  # 1, 2" + newline});
    }
    table.resize(table.size() - pick({"", newline}).size());
    const Outcome run = stats(table, {"--json"});
    if (round == 0) clean = run.out;
    ASSERT_EQ(run.out, clean) << table << run.err;
  }
  EXPECT_TRUE(contains(clean, R"("name": "x", "count": 4, "missing": 1, "sum": 2233.375,)"));
}

TEST_F(Tables, HeadersTitlesAndUnits) {
  for (const char* table :
       {"sep=;\r\na;b\r\n1;2\r\n3;4\r\n", "a,b\nm/s,[kg]\n1,2\n3,4", "Run,,\n,,\na,b,\n1,2,\n3,4,\n,,\n",
        "# a b\n1 2\n3 4", "#a,b\n1,2\n3,4\n", "a b\n--- ---\n1\t 2\n3 4\n\x1a", "rate,1000\na,b\n1,2\n3,4\n",
        "My data\na, b\n1, 2\n3, 4\n", "\"a\" \"b\"\n\"1\" 1 2\n\"2\" 3 4\n",
        "a,c,b\n1,\"x\r\n5,y,6\r\n\",2\n3,5\" pipe,4\n", "a,b\n1,2\n#9,9\n+3,04\n"}) {
    EXPECT_EQ(sums(table), "a 2 0 4; b 2 0 6") << table;
  }
  EXPECT_EQ(sums("My data\n1, 2\n3, 4\n"), "0 2 0 4; 1 2 0 6");
  EXPECT_EQ(sums("1 2 3 4\n5 6 7 8\n", {"--columns", "3"}), "3 2 0 12");
  EXPECT_EQ(sums(",0,1\n0,1.5,2\n1,2.5,3\n"), "(0) 2 0 1; 0 2 0 4.0; 1 2 0 5");
  EXPECT_EQ(sums("land,2019,2020\nF,1.5,2\nG,1,7\n", {"--header"}), "2019 2 0 2.5; 2020 2 0 9");
  EXPECT_EQ(sums("2019,2020\n1,7\n", {"--no-header", "--delimiter", ","}), "0 2 0 2020; 1 2 0 2027");
  EXPECT_EQ(sums("9\n\"\n\na;b\n1;2\nTotal;2\n\nSource: us\n", {"--skip-rows", "2", "--skip-footer", "2"}),
            "a 1 0 1; b 1 0 2");
  EXPECT_EQ(sums("op,t\nmax,1\nsum,2\n", {"--skip-footer", "0"}), "t 2 0 3");
  EXPECT_EQ(sums("c,v\n#f00,1\n#0f0,2\n", {"--comment", "none"}), "v 2 0 3");
  EXPECT_EQ(sums("c\tv\n\"a\t1\n% b\nc\t2\n", {"--no-quotes", "--comment", "%"}), "v 2 0 3");
  EXPECT_EQ(sums("a,b\n#N/A,1\n2,3\n"), "a 1 1 2; b 2 0 4");
  EXPECT_TRUE(contains(stats("My data\na,b\ns,m\n1,2\n").err, "line 1, 'My data', is left out as a title"));
  EXPECT_TRUE(contains(stats("a,b\ns,m\n1,2\n").err, "line 2, 's,m', is left out as units"));
}

TEST_F(Tables, SingleColumns) {
  EXPECT_EQ(sums("5"), "0 1 0 5");
  EXPECT_EQ(sums("A title, 2020\nx\n1\nNA\n\n\"\"\n3\n"), "x 2 2 4");
  EXPECT_EQ(sums("x\n1,5\n2\n"), "x 2 0 3.5");
  EXPECT_EQ(sums("x\n\"1,5\"\n\"2,5\"\n"), "x 2 0 4.0");
  EXPECT_EQ(sums("1,5\n2,5\n", {"--decimal", ","}), "0 2 0 4.0");
  EXPECT_EQ(sums("x\n1,234\n2,345\n", {"--decimal", "."}), "x 2 0 3579");
  EXPECT_EQ(sums("1,234\n2,345\n", {"--delimiter", "comma"}), "0 2 0 3; 1 2 0 579");
  EXPECT_TRUE(contains(stats("1,5\n2,5\n").err, "'1,5' is read as two columns; --decimal ,"));
  for (const char* table :
       {"x\n1,5\n2,5\n", "1,234\n2,345\n", "1,05\n2,5\n", "x\n1,234\n12\n", "x\n1,234.5\n2,345.5\n"})
    expect_refusal(table, {"line ", "--decimal"});
  expect_refusal("x\n1 234\n2 345\n", {"line 2", "--delimiter none"});
}

TEST_F(Tables, DecimalMarksAndThousands) {
  EXPECT_EQ(sums("a;b\n1,234;0,5\n"), "a 1 0 1.234; b 1 0 0.5");
  EXPECT_EQ(sums("a;b\n1.234;1.000,5\n"), "a 1 0 1234; b 1 0 1000.5");
  EXPECT_EQ(sums("a,b\n\"1,234\",\"1,000,000\"\n"), "a 1 0 1234; b 1 0 1000000");
  EXPECT_EQ(sums("a\tb\n1.234\t1 000\n"), "a 1 0 1.234; b 1 0 1000");
  EXPECT_EQ(sums("a;b\n1,234;5\n", {"--decimal", "."}), "a 1 0 1234; b 1 0 5");
  EXPECT_EQ(sums("a;b\n1,234;5\n", {"--decimal", "comma"}), "a 1 0 1.234; b 1 0 5");
  for (const char* table : {"a;b\n5;1,234\n", "a;b\n5;1.234\n", "a,b\n0.5,\"1,234\"\n", "a\tb\n5\t1,234\n",
                            "a;b\n0,5;1.234\n", "a;b\n0,5;0.5\n0,5;1\n"}) {
    expect_refusal(table, {"line 2, column 1 ('b')", "--decimal"});
  }
}

TEST_F(Tables, MissingValues) {
  EXPECT_EQ(sums("a,b\n-99.990,***\n2,?\n3,1\n", {"--missing", "-99.99", "--missing", "***,?"}),
            "a 2 1 5; b 1 2 1");
  EXPECT_EQ(sums("a;b\n-99,9;\n2,5;\n", {"--missing", "-99,9"}), "a 1 1 2.5; b 0 2 0.0");
  EXPECT_EQ(sums("a\n9007199254740993\n9007199254740992\n", {"--missing", "9007199254740992"}),
            "a 1 1 9007199254740993");
}

TEST_F(Tables, IntegersStayExactUntilADecimalComes) {
  EXPECT_EQ(sums("a,b,c\n9007199254740993,18446744073709551615,-9223372036854775808\n2,1,-1\n"),
            "a 2 0 9007199254740995; b 2 0 18446744073709551616; c 2 0 -9223372036854775809");
  EXPECT_TRUE(contains(stats("a\n18446744073709551615\n-1\n").err, "rounded to float64"));
  string rows = "a;b\n9007199254740993;-0\n";
  for (int row = 0; row < 1'000'000; ++row) rows += "0;1\n";
  EXPECT_EQ(sums(rows), "a 1000001 0 9007199254740993; b 1000001 0 1000000");
  for (const char* last : {"-9007199254740992.0;0.5", "-9007199254740992,0;0,5"}) {
    EXPECT_EQ(sums(rows + last), "a 1000002 0 0.0; b 1000002 0 1000000.5");
    EXPECT_EQ(printed_rows(stats(rows + last)).at(1).at("min"), "-0.0");
  }
  expect_refusal(rows + "1;1,250", {"line 1000003, column 1 ('b')", "--decimal"});
  expect_refusal(rows + "1;x\n2;y", {"line 1000003, column 1 ('b'): 'x' is not a number", "--missing 'x'"});
}

TEST_F(Tables, AColumnThatStartsEmptyMayHoldEither) {
  string rows = "a,b\n";
  for (int row = 0; row < 2000; ++row) rows += "1,\n";
  EXPECT_EQ(sums(rows + "1,2.5\n"), "a 2001 0 2001; b 1 2000 2.5");
  EXPECT_EQ(sums(rows + "1,word\n"), "a 2001 0 2001");
  expect_refusal(rows + "1,2.5\n1,word\n", {"line 2003, column 1 ('b'): 'word' is not a number"});
}

TEST_F(Tables, NeverASilentMisread) {
  expect_refusal("n,v\nann,oops\nbo,1\ncy,2\n",
                 {"line 2, column 1 ('v'): 'oops'", "--missing 'oops'", "--columns"});
  expect_refusal("x\noops\n1\n2\n", {"line 2", "--header --skip-rows 1"});
  expect_refusal("id,400,410\n1,2,3\n", {"line 1, column 0", "--header"});
  expect_refusal("a,b\n1,2\n#DIV/0!,3\n4,5\n", {"line 3, column 0 ('a')"});
  expect_refusal("a,b\n1,2\n3,1e999\n", {"line 3", "too large"});
  expect_refusal("a,b\n1,2\na,b\n3,4\n", {"line 3"});
  for (const char* table : {"a,b\n1,2\n3\n", "a,b\n1,2\n3,4,5\n6,7\n", "a b\n1 2\n3 \n4\n5\n",
                            "n,a,b\nx,1,2\ny,3\n", "a;b\n1;2\nSource: us\n", "a,b\n1,2\n3\n4\n5\n"}) {
    expect_refusal(table, {"line 3, column ", "the row has", "--delimiter", "--skip-footer"});
  }
  for (const char* table :
       {"a,b\n1,2,3\n4,5,6\n", "a,b,c\n1,2\n3,4\n", "n,a,b\nx\ny,2,3\n", "n,a,b\nx,1\ny,2,3\nz,4,5\n"})
    expect_refusal(table, {"line 2, column ", "the row has"});
  for (const char* table : {"1,2\n3,4,5\n6,7,8\n", "1 2\n3\n4\n5\n", "2\nx y\n1 2\n3 4\n"})
    expect_refusal(table, {"line 1"});
  expect_refusal("a,b\n1,\"x\ny\"\n2,\"open\n3,z\n", {"line 4, column 1 ('b')", "not closed", "--no-quotes"});
  expect_refusal("a,b\n1,\"open\n2,\"x\"\n", {"line 2, column 1 ('b')", "not closed"});
  expect_refusal("1,\"2\n3,4\n5,6\n", {"line 1, column 1", "not closed"});
  for (const char* table :
       {"c,2019,2020\nF,1.5,2\nG,1,7\n", "0,1,2\n0.5,0.1,0.2\n", "400 410 420 430\n5 3 2 9\n"})
    expect_refusal(table, {"line 1", "--header or --no-header"});
  expect_refusal("n,v\na,1\nb,2\nTotal,3\n\n", {"line 4", "--totals drop"});
  expect_refusal("c,v\nred,2\n#f00,1\n", {"line 3", "--comment none"});
  expect_refusal("a,b\nx,1 kg\n", {"no column holds numbers", "'b' (such as '1 kg')"});
  expect_refusal("a,b\n", {"no rows"});
  expect_refusal("\n# nothing\n", {"no rows"});
}

TEST_F(Tables, ARowThatStartsLikeACommentIsNeverLostInSilence) {
  EXPECT_EQ(sums("x,y\n1,2\n#n/a,20\n3,4\n"), "x 2 1 4; y 3 0 26");
  for (const char* error : {"#NV", "#WERT!", "#NOM?", "#N/D"}) {
    const string table = join("x,y\n1,2\n", error, ",20\n3,4\n");
    expect_refusal(table, {"line 3", "--missing"});
    EXPECT_EQ(sums(table, {"--missing", error}), "x 2 1 4; y 3 0 26");
  }
  expect_refusal("x,y\n1,2\n########,20\n3,4\n", {"line 3", "--comment none"});
  EXPECT_TRUE(contains(stats("part,n\n#12,5\n#13,6\n14,7\n").err, "2 rows that start with # are left out"));
  EXPECT_EQ(stats("x,y\n#why not?\n########\n1,2\n").err, "");
}

TEST_F(Tables, WhatLooksLikeSomethingElse) {
  for (const char* table :
       {"c,2023,2022\nA,1.5,2.5\nB,4,5\n", "c,2020\na,5\nb,7\n", "c,1750,1800\na,1,2\nb,3,4\n"})
    expect_refusal(table, {"line 1", "--header or --no-header"});
  EXPECT_EQ(sums("a,2020\nb,1999\n"), "1 2 0 4019");
  expect_refusal("amount\n(1500)\n300\n400\n", {"line 2", "'(1500)' is not a number; save negative numbers"});
  const char* dated = "2020-01-01 1,5\n2020-01-02 2,5\n";
  expect_refusal(dated, {"line 1", "--decimal , or --delimiter ,"});
  EXPECT_EQ(sums(dated, {"--decimal", ","}), "1 2 0 4.0");
  EXPECT_EQ(sums(dated, {"--delimiter", ","}), "1 2 0 10");
}

TEST_F(Tables, StrayLineEnds) {
  for (const char* table : {"x,y\r1,2\r3,4\r5,6\n", "x,note,y\r1,\"two\nlines\",2\r3,a,4\r5,b,6\r",
                            "x\r,y\n1\r,2\n3\r,4\n5\r,6\n"})
    EXPECT_EQ(sums(table), "x 3 0 9; y 3 0 12") << table;
}

TEST_F(Tables, FilesThatDisagree) {
  const Words files = {dir.write("1.csv", "5,6\n7,8\n"), dir.write("2.csv", "x,y\n1,2\n3,4\n"),
                       dir.write("3.csv", "y,x\n10,20\n30,40\n")};
  const string whole = stats("x,y\n5,6\n7,8\n1,2\n3,4\n20,10\n40,30\n").out;
  EXPECT_EQ(run_cli(Words{"stats"} + files).out, whole);
  Words merge = {"merge"};
  for (const string& file : files)
    run_cli({"stats", file, "--save-state", merge.emplace_back(file + ".state")});
  EXPECT_EQ(run_cli(merge).out, whole);

  const string commas = dir.write("1.tsv", "k\tv\na\t1.234,5\nb\t2,5\n");
  const string points = dir.write("2.tsv", "k\tv\nc\t1.234\nd\t987\n");
  EXPECT_TRUE(contains(run_cli({"stats", commas, points}).err, "give --decimal ,"));
  EXPECT_TRUE(contains(run_cli({"stats", points, commas}).err, "give --decimal ,"));
  EXPECT_EQ(printed_rows(run_cli({"stats", commas, points, "--decimal", ","})).at(0).at("sum"), "3458.0");
}

TEST_F(Tables, OtherFormatsAreRefusedWithWhatToDo) {
  using namespace std::string_view_literals;
  expect_refusal("a\0,\0b\0\n\0"sv, {"UTF-16", "--encoding utf-16le"});
  expect_refusal("PK\3\4\x14\0[Content_Types].xml"sv, {"spreadsheet", "CSV"});
  expect_refusal("\xd0\xcf\x11\xe0", {"spreadsheet", "CSV"});
  expect_refusal("PAR1\x15\x04", {"Parquet", "CSV", "describe_table"});
  expect_refusal("[{\"a\": 1}]", {"JSON"});
  expect_refusal(bytes_of<float>({1, 2}), {"--raw TYPE"});
  EXPECT_EQ(sums("PAR1,PAR2\n1,2\n"), "PAR1 1 0 1; PAR2 1 0 2");
}

TEST_F(Tables, Limits) {
  string wide;
  for (int column = 0; column < 20'000; ++column) wide += join(column % 7, ",");
  const vector<Row> rows = printed_rows(stats(wide + "\n" + wide, {"--memory", "16M", "--threads", "2"}));
  ASSERT_EQ(rows.size(), 20'000U);
  EXPECT_EQ(rows[19'997].at("sum"), "10");
  const string long_text(33 << 20, 'x');
  EXPECT_EQ(sums("a,b\n1,\"" + long_text.substr(0, 3 << 20) + "\"\n2,y\n"), "a 2 0 3");
  expect_refusal(long_text, {"line 1", "longer than 32"});
  expect_refusal(awkward_table(1500) + "\"" + long_text, {"line 3032", "longer than 32", "--no-quotes"});
  wide.clear();
  while (wide.size() <= 2 << 20) wide += "1,";
  expect_refusal(wide, {"the limit is 1048576 columns"});
}

TEST_F(Tables, ColumnsAreChosenByNameOrNumber) {
  const string table = "Mass,\"x, y\",t,T,word\n1,2,3,4,w\n";
  EXPECT_EQ(sums(table, {"--columns", "T, mass"}), "T 1 0 4; Mass 1 0 1");
  EXPECT_EQ(sums(table, {"--columns", "2-3,0"}), "t 1 0 3; T 1 0 4; Mass 1 0 1");
  EXPECT_TRUE(contains(stats(table, {"--columns", "x, y", "--json"}).out, R"("name": "x, y", "count": 1)"));
  expect_refusal(table, {"'nope'", "it has 'Mass', 'x, y'"}, {"--columns", "nope"});
  expect_refusal(table, {"twice"}, {"--columns", "0,Mass"});
  expect_refusal(table, {"line 2, column 4 ('word')"}, {"--columns", "word"});
  expect_refusal("a,a\n1,2\n", {"both called 'a'"}, {"--columns", "a"});
  const string array =
      dir.write("a.npy", npy_bytes("<i2", "2, 3", bytes_of<std::int16_t>({1, 2, 3, 4, 5, 6})));
  EXPECT_EQ(printed_rows(run_cli({"stats", array, "--columns", "2,0"})).at(0).at("sum"), "9");
  EXPECT_EQ(run_cli({"hist", array, "--columns", "1", "--bins", "1", "--json"}).out,
            "{\"edges\": [2.0, 5.0], \"counts\": [2]}\n");
  EXPECT_TRUE(contains(run_cli({"stats", array, "--missing", "1"}).err, "--missing is for text tables"));
  EXPECT_EQ(stats(table, {"--axis", "1"}).status, 2);
  EXPECT_EQ(stats(table, {"--delimiter", "e"}).status, 2);
}

TEST_F(Tables, NamesStayText) {
  const string table =
      "\"=1+\"\"a\"\"\n\x1b[2J\",Gr\xf6\xdf"
      "e,\u00b5\n1,2,3\n";
  EXPECT_TRUE(contains(stats(table).out, R"(=1+"a"\x0a\x1b[2J )"));
  EXPECT_TRUE(contains(stats(join("a\xe2\x80", '\xae', "b\n1\n")).out, R"(a\u202eb )"));
  const string json = stats(table, {"--json"}).out;
  for (const char* name : {R"("=1+\"a\"\n\u001b[2J")", R"("Gr\\xf6\\xdfe")", R"("\u00b5")"})
    EXPECT_TRUE(contains(json, name));
  expect_refusal(string("a,b\n1,2\n").append(5000, '\n').append("3,\x1b[2J\0z\n", 9), {R"('\x1b[2J\x00z')"});
}

TEST_F(Tables, SeveralFilesAreOneDataSet) {
  const string first = dir.write("1.csv", "a,b,c\n1,2,x\n");
  const Words parts = {first, dir.write("2.txt", "C;B;A\ny;0,5;7\n"), dir.write("3.csv", "a,b,c\n"),
                       dir.write("4.csv", "-3,4,z")};
  EXPECT_EQ(run_cli(Words{"stats"} + parts).out, stats("a,b,c\n1,2,x\n7,0.5,y\n-3,4,z\n").out);
  const string other = dir.write("5.csv", "a,d,c\n1,2,3\n");
  EXPECT_TRUE(
      contains(run_cli({"stats", first, other}).err, "5.csv: it lacks the first file's column 1 ('b')"));
  EXPECT_EQ(printed_rows(run_cli({"stats", first, other, "--columns", "a"})).at(0).at("sum"), "2");
  EXPECT_TRUE(contains(run_cli({"stats", first, dir.write("6.csv", "a,b,c\n1,2,3\n")}).err,
                       "1.csv: line 2, column 2 ('c'): 'x'"));
  EXPECT_TRUE(contains(run_cli({"stats", first, "samples/points.npy"}).err, "need one kind"));
}

TEST_F(Tables, ChunksThreadsAndPipesChangeNothing) {
  const string path = dir.write("t.csv", awkward_table(9000));
  for (const Words& call : {Words{"stats"},
                            {"stats", "--quantiles", "0.1,0.5"},
                            {"hist", "--json"},
                            {"hist", "--range", "-50", "1e19", "--json"},
                            {"stats", "--skip-footer", "1"}}) {
    const Outcome whole = run_cli(call + Words{path, "--threads", "1"});
    ASSERT_EQ(whole.status, 0) << whole.err;
    for (const char* memory : {"4K", "9K", "1G"}) {
      const Words options = {"--memory", memory, "--threads", "3"};
      EXPECT_EQ(run_cli(call + Words{path} + options).out, whole.out);
      EXPECT_EQ(run_shell(R"(cat "$1" | "$0" "${@:2}" -)", Words{path} + call + options).out, whole.out);
    }
    EXPECT_EQ(run_shell(R"("$0" "${@:2}" - <"$1")", Words{path} + call).out, whole.out);
  }
  EXPECT_EQ(run_shell(R"(TMPDIR=/absent "$0" stats <(cat "$1"))", {path}).status, 0);
  EXPECT_TRUE(contains(run_shell(R"(TMPDIR=/absent "$0" hist <(cat "$1"))", {path}).err, "TMPDIR"));
  EXPECT_EQ(run_shell(R"(cat samples/points.npy | "$0" stats -)", {}).fields()["count"], "600");
}

TEST_F(Tables, HistogramsOfColumns) {
  const string path = dir.write("t.csv", "a,w,b\n9007199254740993,x,1.5\n9007199254740995,y,\n,z,3\n");
  const Outcome run = run_cli({"hist", path, "--edges", "0,9007199254740996,1e16", "--json"});
  EXPECT_EQ(run.out,
            "[\n  {\"name\": \"a\", \"edges\": [0.0, 9007199254740996.0, 1e+16], \"counts\": [2, 0]},\n"
            "  {\"name\": \"b\", \"edges\": [0.0, 9007199254740996.0, 1e+16], \"counts\": [2, 0]}\n]\n");
  EXPECT_TRUE(contains(run.err, "1 of the values in column 'b' is missing"));
  EXPECT_EQ(run_cli({"hist", path, "--columns", "b", "--bins", "2", "--json"}).out,
            "{\"edges\": [1.5, 2.25, 3.0], \"counts\": [1, 1]}\n");
}

class TableAnswers : public BackendTest {
 protected:
  static Outcome run(const Words& arguments) {
    return Process("/usr/bin/env",
                   Words{join("ONEFOLD_SIMD=", on_gpu() ? "" : GetParam()), program_path("onefold")} +
                       arguments + Words{"--device", on_gpu() ? "cuda" : "cpu"})
        .wait();
  }
};

INSTANTIATE_TEST_SUITE_P(, TableAnswers, ::testing::Values("scalar", "avx2", "avx512", "cuda"),
                         [](const auto& backend) { return string(backend.param); });

TEST_P(TableAnswers, AreTheOracles) {
  Random random(3);
  const Sample sample = make_sample(DType::float64, Kind::sparse_nan, 30'000, random);
  std::ostringstream table;
  table.precision(17);
  for (const double value : std::span(reinterpret_cast<const double*>(sample.bytes.data()), 30'000))
    table << "x," << value << "\n";
  const TempDir dir;
  Row row = printed_rows(run({"stats", dir.write("t.csv", table.str()), "--memory", "1M"})).at(0);
  const auto real = [&](const char* name) { return std::strtod(row[name].c_str(), nullptr); };
  const Answers found{std::stol(row["count"]), std::stol(row["missing"]), sum_text(real("sum")),
                      bits_of(real("mean")),   bits_of(real("var")),      bits_of(real("std")),
                      bits_of(real("min")),    bits_of(real("max")),      std::stol(row["argmin"]),
                      std::stol(row["argmax"])};
  EXPECT_EQ(found, oracle_of(sample).answers({true, 0, 8}));
  const string awkward = dir.write("awkward.csv", awkward_table(5000));
  for (const Words& call :
       {Words{"stats", awkward, "--quantiles", "0.3"}, {"hist", awkward, "--range", "-9", "1e19"}})
    EXPECT_EQ(run(call + Words{"--memory", "1M"}).out, run_cli(call).out);
}

}  // namespace
}  // namespace onefold::testing
