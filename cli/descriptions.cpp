#include "descriptions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dispatch/views.hpp"
#include "onefold/summary.hpp"
#include "text/letters.hpp"

namespace onefold::cli {
namespace {

using detail::Statistic;

// `find(statistic)` points to its value; all that is rounded is a float64.
class Recorder {
 public:
  explicit Recorder(const Report& report) : report_(report) {
    for (const double q : report.quantiles.q) names_.push_back(fmt::format("q{}", q));
  }

  Record record(const std::string& name, DType type, std::int64_t place,
                const std::function<const void*(Statistic)>& find) const {
    const auto value = [&](Statistic statistic, DType as) { return element_value(as, find(statistic)); };
    Record record{{"name", text_value(name)},
                  {"count", value(detail::kCount, DType::int64)},
                  {"missing", value(detail::kMissing, DType::int64)},
                  {"sum", is_float(type) ? value(detail::kSum, DType::float64)
                                         : integer_value(*static_cast<const Int128*>(find(detail::kSum)))},
                  {"mean", value(detail::kMean, DType::float64)},
                  {"var", value(detail::kVar, DType::float64)},
                  {"std", value(detail::kStd, DType::float64)},
                  {"min", value(detail::kMin, type)},
                  {"max", value(detail::kMax, type)},
                  {"argmin", value(detail::kArgmin, DType::int64)},
                  {"argmax", value(detail::kArgmax, DType::int64)}};
    std::vector<std::string> listed;
    for (std::size_t k = 0; k < names_.size(); ++k) {
      const Value quantile = real_value(report_.quantiles.value(k, place));
      listed.push_back(quantile.json);
      if (!report_.json) record.emplace_back(names_[k], quantile);
    }
    if (report_.json && !listed.empty())
      record.push_back({"quantiles", {"", fmt::format("[{}]", fmt::join(listed, ", "))}});
    return record;
  }

  // `absent` more are missing than the totals know of.
  Record record(const std::string& name, DType type, std::int64_t place, const detail::Totals& totals,
                std::int64_t absent) const {
    // It has room for the Description of any element type.
    Description<std::int64_t> found{};
    detail::Query query = detail::description_query<std::int64_t, void>();
    query.integer_sum = query.wide_sum = !is_float(type);
    detail::SummaryState{.type = type, .totals = totals}.result(query, report_.options, &found);
    found.missing += absent;
    return record(name, type, place, [&](Statistic statistic) {
      return reinterpret_cast<const char*>(&found) + query.offsets[statistic];
    });
  }

 private:
  const Report& report_;
  std::vector<std::string> names_;
};

// A row for each record. The first rows set the columns' widths, so that the table is never held whole.
// The first `texts` fields are aligned to the left.
void print_table(std::int64_t count, const std::function<Record(std::int64_t)>& record_at,
                 std::size_t texts) {
  if (count == 0) return;
  Record header = record_at(0);
  std::vector<std::size_t> widths;
  for (auto& [name, value] : header) {
    value.text = name;
    widths.push_back(name.size());
  }
  for (std::int64_t k = 0; k < std::min<std::int64_t>(count, 1000); ++k) {
    const Record record = record_at(k);
    for (std::size_t field = 0; field < widths.size(); ++field)
      widths[field] = std::max(widths[field], record[field].second.text.size());
  }
  for (std::int64_t k = -1; k < count; ++k) {
    const Record record = k < 0 ? header : record_at(k);
    std::string row = fmt::format("{:<{}}", record[0].second.text, widths[0]);
    for (std::size_t field = 1; field < widths.size(); ++field)
      row += fmt::format(fmt::runtime(field < texts ? "  {:<{}}" : "  {:>{}}"), record[field].second.text,
                         widths[field]);
    fmt::print("{}\n", row);
  }
}

void print_records(const Report& report, std::int64_t count,
                   const std::function<Record(std::int64_t)>& record_at, std::size_t texts = 1) {
  if (report.json) return print_json(count, record_at);
  report.csv ? print_csv(count, record_at) : print_table(count, record_at, texts);
}

// `has_nan(place)` says whether a NaN went into a result.
void print_places(const Report& report, std::int64_t all,
                  const std::function<Record(std::int64_t)>& record_at,
                  const std::function<bool(std::int64_t)>& has_nan) {
  const std::int64_t count = report.chosen.empty() ? all : std::ssize(report.chosen);
  const auto place = [&](std::int64_t k) { return report.chosen.empty() ? k : report.chosen[k]; };
  const auto record = [&](std::int64_t k) { return record_at(place(k)); };
  print_records(report, count, record);
  std::int64_t spoilt = 0;
  for (std::int64_t k = 0; k < count && !report.options.skip_nan; ++k) spoilt += has_nan(place(k)) ? 1 : 0;
  if (spoilt > 0)
    print_message(fmt::format("note: NaNs went into {} of the results; --skip-nan leaves them out", spoilt));
}

// Its index among the other axes.
std::string line_name(const Shape& shape, std::int64_t place) {
  const Shape index = detail::index_at(shape, place);
  return index.empty() ? "0" : fmt::format("{}", fmt::join(index, ","));
}

void print_whole(const io::State& state, const Report& report) {
  const Recorder recorder(report);
  const Record record =
      recorder.record(fmt::format("{}", fmt::join(state.files, ", ")), state.type, 0, state.lines[0], 0);
  if (report.json) {
    print_json({record});
  } else if (report.csv) {
    print_csv({record});
  } else {
    for (const auto& [name, value] : record) fmt::print("{:<8} {}\n", name, value.text);
  }
  if (const std::int64_t nans = state.lines[0].sums.nans; nans > 0 && !report.options.skip_nan) {
    print_message(fmt::format("note: {} of the values {} NaN; --skip-nan leaves them out", nans,
                              nans == 1 ? "is" : "are"));
  }
}

// The headings of the key columns, none of which is also that of a result.
std::vector<std::string> key_headings(const io::TableGroups& groups, const Record& results, bool csv) {
  std::vector<std::string> names;
  for (std::size_t k = 0; k < groups.names.size(); ++k) {
    std::string name = groups.name_of(k);
    if (std::ranges::count(results, name, &Record::value_type::first) > 0) name.insert(0, "key_");
    names.push_back(csv ? text_value(name).quoted : printable(name));
  }
  return names;
}

// A spreadsheet takes a negative number for no formula.
Value key_value(std::string_view part) {
  Value value = text_value(part);
  if (part.starts_with('-') && part.find_first_not_of("0123456789.,", 1) == std::string_view::npos)
    value.quoted = fmt::format("\"{}\"", part);
  return value;
}

// A row for each key and column.
void print_groups(const io::State& state, const Report& report) {
  const io::TableGroups& groups = state.groups;
  const Recorder recorder(report);
  const std::vector<std::int64_t> order = groups.sorted();
  const std::vector<std::string> headings =
      key_headings(groups, recorder.record("", DType::float64, 0, detail::Totals::none(), 0), report.csv);
  const auto record_at = [&](std::int64_t place) {
    const std::int64_t key = order[place / report.chosen.size()];
    const int column = report.chosen[place % report.chosen.size()];
    const DType type = state.columns[column].type();
    const io::GroupedColumn& states = groups.columns[column];
    const detail::Totals totals = (is_float(type) ? states.reals : states.integers).totals(key);
    Record record =
        recorder.record(io::column_name(state, column), type, place, totals, groups.rows[key] - totals.count);
    if (totals.count == 0) {
      // An integer column has the far ends of its type for these, which would pass for data.
      for (auto& [name, value] : record) value = name == "min" || name == "max" ? real_value(NAN) : value;
    }
    Record keys;
    std::vector<std::string> members;
    for (std::string_view rest = groups.keys[key]; !rest.empty();) {
      const Value part = key_value(detail::take_part(rest));
      if (report.json) members.push_back(text_value(groups.name_of(keys.size())).json + ": " + part.json);
      keys.emplace_back(headings[keys.size()], part);
    }
    if (report.json) keys = {{"keys", {"", fmt::format("{{{}}}", fmt::join(members, ", "))}}};
    record.insert(record.begin(), keys.begin(), keys.end());
    return record;
  };
  const std::int64_t count = groups.size() * std::ssize(report.chosen);
  print_records(report, count, record_at, headings.size() + 1);
  if (const std::int64_t left = state.length - std::reduce(groups.rows.begin(), groups.rows.end()); left > 0)
    print_message(fmt::format("note: {} a key, and {} in no group",
                              left == 1 ? "1 row lacks" : fmt::format("{} rows lack", left),
                              left == 1 ? "is" : "are"));
  if (const auto alike = groups.alike_keys(order))
    print_message(
        fmt::format("note: the keys {} and {} differ only in letter case or in how their accents are "
                    "encoded, and are separate groups",
                    text::excerpt(alike->first), text::excerpt(alike->second)));
}

}  // namespace

void print_state(const io::State& state, const Report& report) {
  if (state.is_grouped()) return print_groups(state, report);
  if (state.form == io::State::Form::whole) return print_whole(state, report);
  const Recorder recorder(report);
  if (state.form == io::State::Form::lines) {
    const auto record_at = [&](std::int64_t place) {
      return recorder.record(line_name(state.shape, place), state.type, place, state.lines[place], 0);
    };
    return print_places(report, std::ssize(state.lines), record_at,
                        [&](std::int64_t place) { return state.lines[place].sums.nans > 0; });
  }
  const auto record_at = [&](std::int64_t place) {
    const io::TableColumn& column = state.columns[place];
    return recorder.record(io::column_name(state, static_cast<int>(place)), column.type(), place,
                           column.totals(), state.length - column.reals.count);
  };
  print_places(report, std::ssize(state.columns), record_at, [](std::int64_t) { return false; });
}

void print_weighted(const io::State& table, const std::vector<io::WeightedColumn>& found, Report report) {
  const std::vector<int> columns = std::exchange(report.chosen, {});
  const auto record_at = [&](std::int64_t place) {
    const io::WeightedColumn& column = found[place];
    return Record{
        {"name", text_value(io::column_name(table, columns[place]))},
        {"count", integer_value(column.count)},
        {"missing", integer_value(table.length - column.count)},
        {"sum", column.has_integer_sum ? integer_value(column.integer_sum) : real_value(column.sum)},
        {"mean", real_value(column.mean)},
        {"var", real_value(column.var)},
        {"std", real_value(column.std)}};
  };
  print_places(report, std::ssize(found), record_at, [](std::int64_t) { return false; });
}

void print_covariances(const io::State& table, const std::vector<io::ColumnPair>& pairs,
                       std::string_view statistic, Report report) {
  std::vector<Value> names;
  for (const int column : std::exchange(report.chosen, {}))
    names.push_back(text_value(io::column_name(table, column)));
  const auto record_at = [&](std::int64_t place) {
    Record record{{"name", names[place]}};
    std::vector<std::string> counts;
    std::vector<std::string> values;
    for (std::size_t other = 0; other < names.size(); ++other) {
      const io::ColumnPair& pair = pairs[(place * names.size()) + other];
      if (report.json) {
        counts.push_back(integer_value(pair.count).json);
        values.push_back(real_value(pair.value).json);
      } else {
        record.emplace_back(report.csv ? names[other].csv() : names[other].text, real_value(pair.value));
      }
    }
    if (report.json) {
      record.push_back({"count", {"", fmt::format("[{}]", fmt::join(counts, ", "))}});
      record.push_back({statistic, {"", fmt::format("[{}]", fmt::join(values, ", "))}});
    }
    return record;
  };
  print_places(report, std::ssize(names), record_at, [](std::int64_t) { return false; });
}

void print_lines(const io::FileLines& lines, const Report& report) {
  const io::LineDescriptions found(lines, report.options);
  if (lines.ranks().rank > 0) return;
  const Recorder recorder(report);
  const DType type = lines.type();
  const auto record_at = [&](std::int64_t place) {
    const std::int64_t line = lines.line_at(place);
    return recorder.record(line_name(lines.shape(), place), type, place,
                           [&](Statistic statistic) { return found.find(statistic, line); });
  };
  print_places(report, lines.count(), record_at, [&](std::int64_t place) {
    const void* least = found.find(detail::kMin, lines.line_at(place));
    return lines.length() > 0 && detail::is_nan_bits(type, detail::load_bits(type, least, 0));
  });
}

}  // namespace onefold::cli
