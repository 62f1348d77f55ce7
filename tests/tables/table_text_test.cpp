// The bytes and cells of a table: compression, encodings, notations, markers, and CSV as output.
#include "support/table_test.hpp"

namespace onefold::testing {
namespace {

using detail::join, std::string, std::vector;

constexpr const char* kCompressors[] = {"gzip", "xz", "bzip2", "zstd", "lz4"};

class CompressedTables : public Tables, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (run_shell("command -v $1", {GetParam()}).status != 0) GTEST_SKIP() << GetParam() << " is absent";
  }

  string compressed(const string& text) const {
    return run_shell(R"($1 -1 <"$2")", {GetParam(), dir.write("plain", text)}).out;
  }
};

INSTANTIATE_TEST_SUITE_P(, CompressedTables, ::testing::ValuesIn(kCompressors),
                         [](const auto& each) { return string(each.param); });

TEST_P(CompressedTables, GiveWhatThePlainOneGives) {
  const string table = awkward_table(8000);
  const string plain = dir.write("t.csv", table);
  const string path = dir.write("t.z", compressed(table.substr(0, 1234)) + compressed(table.substr(1234)));
  for (const Words& call : {Words{"stats", "--quantiles", "0.5"}, {"stats", "--skip-footer", "1"}}) {
    const Outcome whole = run_cli(call + Words{plain, plain});
    ASSERT_EQ(whole.status, 0) << whole.err;
    EXPECT_EQ(run_shell(R"(cat "$1" | "$0" "${@:2}" "$1" -)", Words{path} + call).out, whole.out);
  }
  EXPECT_EQ(run_shell(R"(TMPDIR=/absent "$0" hist "$1")", {path}).out, run_cli({"hist", plain}).out);
  EXPECT_EQ(stats(compressed(read_file("samples/points.npy"))).fields()["count"], "600");
  expect_refusal(compressed(""), {"empty"});
}

TEST_P(CompressedTables, DamageIsRefused) {
  string bytes = compressed(awkward_table(2000));
  for (const std::size_t length : {std::size_t{10}, bytes.size() / 2, bytes.size() - 1})
    expect_refusal(bytes.substr(0, length), {"damaged or cut short"});
  bytes[bytes.size() - 6] ^= 1;
  expect_refusal(bytes, {});
}

TEST_F(Tables, AnExpandingFileStaysInBoundedMemory) {
  const auto repeated = [&](const string& start, const string& text, int times) {
    string bytes = run_shell(R"(printf %s "$1" | gzip)", {start}).out;
    const string member = run_shell(R"(gzip <"$1")", {dir.write("plain", text)}).out;
    for (int k = 0; k < times; ++k) bytes += member;
    return bytes;
  };
  string rows;
  while (rows.size() < 1 << 20) rows += "1.2345,123456.5\n";
  const long few = stats(repeated("a,b\n", rows, 4), {"--threads", "2"}).peak_kib;
  const Outcome many = stats(repeated("a,b\n", rows, 128), {"--threads", "2"});
  EXPECT_EQ(printed_rows(many).at(0).at("count"), "8388608");
  EXPECT_LT(many.peak_kib, few + (32 << 10));

  // 8 GiB in one row, first or later.
  for (const string& start : {string(), rows.substr(0, 32'000)}) {
    const string endless = repeated(start, string(1 << 20, '7'), 8192);
    for (const Words& options : {Words{}, {"--quantiles", "0.5"}, {"--skip-footer", "1"}})
      expect_refusal(endless, {"longer than 32"}, options);
  }
}

TEST_F(Tables, Encodings) {
  string table = "Gr\u00f6\u00dfe\tnote\r\n";
  for (int row = 0; row < 30'000; ++row) table += "1,5\t\u20ac\u00e9x\r\n";
  const auto encoded = [&](const string& encoding) {
    return run_shell(R"(iconv -f UTF-8 -t $1 "$2")", {encoding, dir.write("plain", table)}).out;
  };
  const string expected = "Gr\u00f6\u00dfe 30000 0 45000.0";
  for (const string& bytes :
       {encoded("UTF-16"), "\xfe\xff" + encoded("UTF-16BE"), encoded("UTF-32"), "\xef\xbb\xbf" + table}) {
    EXPECT_EQ(sums(bytes), expected);
    EXPECT_EQ(sums(bytes, {"--encoding", "cp1252", "--quantiles", "0.5"}), expected);
  }
  for (const char* encoding : {"cp1252", "utf-16le", "GB18030"})
    EXPECT_EQ(sums(encoded(encoding), {"--encoding", encoding, "--columns", "GRO\u0308SSE"}), expected);
  EXPECT_EQ(sums(encoded("cp1252"), {"--columns", R"(gr\xf6\xdfe)"}), R"(Gr\xf6\xdfe 30000 0 45000.0)");
  EXPECT_TRUE(contains(stats(encoded("cp1252")).err, "is not UTF-8; --encoding"));
  expect_refusal(encoded("cp1252"), {"byte 2 is not valid in utf-8"}, {"--encoding", "utf-8"});
  expect_refusal(encoded("UTF-16") + "1", {"is not valid in UTF-16"});
  EXPECT_EQ(stats(table, {"--encoding", "runes"}).status, 2);
}

TEST_F(Tables, PricesPercentagesAndTruthsAreNumbers) {
  EXPECT_EQ(sums("p,s,t\n$5.00,12%,TRUE\n\"$1,200.50\",7.5 %,false\n-$3.25,NA,True\n$-1,-1%,\n"),
            "p 4 0 1201.25; s 3 1 18.5; t 3 1 2");
  EXPECT_EQ(sums("A title\n\np;n\n1.200,50\u00a0\u20ac;1\n3 \u20ac;2\n"), "p 2 0 1203.5; n 2 0 3");
  EXPECT_EQ(sums("a,\u00a35\nb,\u00a37\n"), "1 2 0 12");
  EXPECT_EQ(sums("25%,true\n1,2\n3,5\n"), "25% 2 0 4; true 2 0 7");
  for (const char* other : {"\u20ac5", "5", "free"}) {
    const string table = join("p,n\n$1,1\n$2,1\n", other, ",1\n");
    EXPECT_EQ(sums(table), "n 3 0 3");
    expect_refusal(table, {"line 4", "not a number written with $"}, {"--columns", "p"});
  }
  EXPECT_TRUE(
      contains(run_cli({"stats", dir.write("1.csv", "s\n12%\n"), dir.write("2.csv", "s\n0.12\n")}).err,
               "2.csv: column 0 ('s') has plain numbers"));
}

TEST_F(Tables, AMarkerWithACommaIsANumberOrAList) {
  for (const char* table : {"a\n30\n98\n99\n40\n", "k;a\nx;30\nx;98\nx;99\nx;40\n"})
    EXPECT_EQ(sums(table, {"--missing", "98,99"}), "a 2 2 70");
  EXPECT_EQ(sums("k;a\nx;9\nx;-99,9\n", {"--missing", "-99,9"}), "a 1 1 9");
  EXPECT_EQ(sums("k;a\nx;9\nx;0,5\n", {"--missing", "-99,9"}), "a 2 0 9.5");
  EXPECT_EQ(sums("k;a\nx;-99,90\nx;0,5\n", {"--missing", "-99.9"}), "a 1 1 0.5");
  expect_refusal("k;a\nx;98\nx;0,5\n", {"one number or a list"}, {"--missing", "98,99"});
  expect_refusal("k;a\nx;9\nx;5\n", {"one number or a list"}, {"--missing", "-99,9"});
}

TEST_F(Tables, CsvKeepsNamesText) {
  const string table = "\"=1+\"\"a\"\",b\",@x\n1,0.5\n3,\n";
  const string expected =
      "name,count,missing,sum,mean,var,std,min,max,argmin,argmax\n"
      "\"'=1+\"\"a\"\",b\",2,0,4,2.0,1.0,1.0,1,3,0,1\n\"'@x\",1,1,0.5,0.5,0.0,0.0,0.5,0.5,0,0\n";
  EXPECT_EQ(stats(table, {"--csv", "--save-state", dir.path("state")}).out, expected);
  EXPECT_EQ(run_cli({"merge", dir.path("state"), "--csv"}).out, expected);
  EXPECT_TRUE(contains(run_cli({"stats", "samples/points.npy", "--csv"}).out,
                       "argmax\n\"samples/points.npy\",600,0,"));
  EXPECT_EQ(stats(table, {"--csv", "--json"}).status, 2);
}

TEST_F(Tables, OnlyDrawnEdgesAreShort) {
  const Words call = {"hist", dir.write("t.csv", "-v\n0\n1\n"), "--bins", "3"};
  EXPECT_EQ(run_cli(call + Words{"--csv"}).out,
            "name,low,high,count\n\"'-v\",0.0,0.3333333333333333,1\n\"'-v\",0.3333333333333333,0."
            "6666666666666666,0\n"
            "\"'-v\",0.6666666666666666,1.0,1\n");
  EXPECT_TRUE(contains(run_cli(call).out, "[0.333333, 0.666667)"));
  EXPECT_TRUE(contains(run_cli(call + Words{"--range", "1e9", "1000000001"}).out,
                       "[1000000000.3333, 1000000000.6667)"));
  EXPECT_TRUE(contains(run_cli(call + Words{"--range", "-0.1", "0.2"}).out, "[-0.1,  0.0)"));
}

}  // namespace
}  // namespace onefold::testing
