#include "support/tables.hpp"

#include <algorithm>
#include <iterator>
#include <random>
#include <sstream>

namespace onefold::testing {

std::vector<Row> printed_rows(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::istringstream text(outcome.out);
  std::string header;
  std::getline(text, header);
  std::istringstream names(header);
  const Words columns(std::istream_iterator<std::string>(names), {});
  std::vector<Row> rows;
  for (std::size_t k = 0; (text >> std::ws).good(); ++k) {
    if (k % columns.size() == 0) rows.emplace_back();
    text >> rows.back()[columns[k % columns.size()]];
  }
  return rows;
}

Outcome run_shell(const std::string& script, const Words& arguments) {
  return Process("/bin/bash", Words{"-c", script, program_path("onefold")} + arguments).wait();
}

static bool advises(const std::string& message, const Words& remedy) {
  for (std::size_t k = 0; k < remedy.size(); ++k) {
    if (!remedy[k].starts_with("--")) continue;
    if (message.find(remedy[k]) == std::string::npos) return false;
    if (k + 1 == remedy.size() || remedy[k + 1].starts_with("--")) continue;
    const bool has_value = message.find(remedy[k] + " " + remedy[k + 1]) != std::string::npos ||
                           message.find(remedy[k] + " '" + remedy[k + 1] + "'") != std::string::npos;
    // Only the user knows how long a footer is.
    if (!has_value && remedy[k] != "--skip-footer") return false;
  }
  return true;
}

Outcome follow_advice(Words call, std::vector<Words> remedies) {
  while (true) {
    Outcome run = run_cli(call);
    const auto advised =
        std::ranges::find_if(remedies, [&](const Words& each) { return advises(run.err, each); });
    if (run.status != 1 || advised == remedies.end()) return run;
    call = call + *advised;
    remedies.erase(advised);
  }
}

std::string awkward_table(int rows) {
  std::mt19937_64 random(rows);
  std::ostringstream text;
  text << "note,real,count,late,id,sparse\n";
  for (int row = 0; row < rows; ++row) {
    const bool last = row + 1 == rows;
    if (row % 97 == 50) text << "# a \"comment\n\n";
    text << (row % 3 == 0 ? "\"two\nx,1,2,3,4,5\n\"\"lines\"\",\n\"" : "5\" pipe") << ',';
    if (random() % 7 != 0) text << static_cast<double>(random() % 2000) / 8 - 100;
    text << ',' << (random() % 9 == 0 ? "NA" : std::to_string(static_cast<int>(random() % 100) - 50)) << ','
         << (last ? "0.5" : "9007199254740993") << ','
         << (random() >> (last ? 0 : 1) | (last ? 1ULL << 63 : 0)) << ',' << (last ? "word" : "") << '\n';
  }
  return text.str();
}

}  // namespace onefold::testing
