#include "tables/table_survey.hpp"

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "cpu/reduce/lines.hpp"
#include "cuda/backend.hpp"

namespace onefold::io {

using namespace detail;
using text::NumberKind;

namespace {

// Each takes a pass over the files. A total, a mean and a subtotal are the most that a table ends in.
constexpr int kMostDroppedTotals = 3;

void move_into(TableColumn& column, TableColumn& other) {
  if (other.reals.count > 0) column.merge(std::exchange(other, {}), 0);
}

// `first_row` is that of the run's chunk, whose places no other run shares.
void add_run(const Elements& run, const int32_t* rows, int64_t first_row, Totals& totals) {
  run.on_device ? totals.merge(cuda::totals_of("stats", run, nullptr), first_row)
                : cpu::add_run({run, first_row}, Pass::everything, totals);
  for (Best& best : totals.extremes.best) {
    if (rows != nullptr && best.place >= first_row && best.place - first_row < run.count)
      best.place = first_row + rows[best.place - first_row];
  }
}

void put_string(ByteWriter& out, std::string_view text) {
  out.put(text.size());
  out.put_text(text);
}

std::string take_string(ByteReader& in) { return std::string(in.take_text(in.take<size_t>())); }

}  // namespace

void Tables::Survey::run() {
  const size_t count = tables_.state_.names.size();
  const auto copy_bytes = static_cast<int64_t>(count * sizeof(TableColumn));
  copies_ = std::clamp<int64_t>(tables_.resources_.memory / 2 / copy_bytes, 1, tables_.workers());
  require_host_memory(static_cast<double>(copy_bytes * (copies_ + (tables_.parts_.size() > 1 ? 1 : 0))),
                      join("the sums of ", count, " columns"));
  buffers_.resize(tables_.workers());
  std::vector<Report> reports = read_all();
  for (int round = 0; drop_totals(round); ++round) reports = read_all();
  for (int rank = 0; rank < std::ssize(reports); ++rank) {
    if (rank == tables_.ranks().rank) tables_.first_row_ = tables_.state_.length;
    tables_.state_.length += reports[rank].rows;
  }
  merge_columns();
  merge_remarks();
}

std::vector<Tables::Survey::Report> Tables::Survey::read_all() {
  known_start_ = std::nullopt;
  read_parts();
  std::vector<Report> reports = exchange_reports();
  while (!follow_on(reports)) reports = exchange_reports();
  check_parts(reports);
  return reports;
}

void Tables::Survey::read_parts() {
  const size_t count = tables_.state_.names.size();
  columns_.assign(copies_ * count, {});
  earlier_.assign(tables_.parts_.size() > 1 ? count : 0, {});
  remains_.clear();
  ends_.clear();
  if (listener_.start) listener_.start(count);
  int64_t before = 0;
  for (Part& part : tables_.parts_) {
    for (size_t k = 0; k < earlier_.size(); ++k) move_into(earlier_[k], columns_[k]);
    tables_.with_file(part.file, [&](const TableFile& file) { read_part(part, file, before); });
    if (part.found.fault) return;
    before += part.found.rows;
  }
}

void Tables::Survey::read_part(Part& part, const TableFile& file, int64_t before) {
  const text::Layout& layout = file.layout();
  Body whole{file.body(), layout.first_line};
  if (const auto found = bodies_.find(part.file); found != bodies_.end()) whole = found->second.within(whole);
  const Stretch body = whole.bytes;
  Remains& remains = remains_.emplace_back(Remains{part.bytes.first > body.first, layout.has_header});
  if (!remains.follows) remains.first_line = whole.first_line;
  int64_t start = std::clamp(part.bytes.first, body.first, body.end);
  if (remains.follows) start = known_start_.value_or(start);
  part.found = file.scan(
      {start, std::min(part.bytes.end, body.end)}, !remains.follows || known_start_, tables_.resources_,
      [&](int worker, const text::ColumnRun& run, int64_t row) {
        add(worker, run, before + row);
        if (listener_.use) listener_.use(worker, run, before + row);
      },
      listener_.use_keys);
  keep_ends(part, layout);
  if (part.has_head) remains.notes = layout.notes;
  for (size_t k = 0; k < layout.columns.size() && part.has_head; ++k) {
    const text::Column& column = layout.columns[k];
    if (column.role == text::Role::text)
      remains.words.push_back({column.slot, layout.column_text(k), {column.word_line, column.word}, true});
  }
  for (const auto& [k, word] : part.found.words)
    remains.words.push_back({layout.columns[k].slot, layout.column_text(k), word, false});
}

void Tables::Survey::keep_ends(Part& part, const text::Layout& layout) {
  const size_t count = tables_.state_.names.size();
  for (size_t k = count; k < columns_.size(); ++k) move_into(columns_[k % count], columns_[k]);
  std::optional<text::TableEnds> ends = ends_of(part.found, layout, std::span(columns_).first(count));
  part.found.first_row = part.found.last_row = std::nullopt;
  const bool is_whole = part.has_head && part.bytes.end >= tables_.sources_[part.file].size();
  if (ends && (!is_whole || ends->find_total() != nullptr)) ends_[part.file] = std::move(*ends);
}

// Returns whether the files must be read again.
bool Tables::Survey::drop_totals(int round) {
  const text::TableOptions& options = tables_.options_;
  if (options.totals == text::TotalRows::keep) return false;
  for (size_t k = 0; k < remains_.size(); ++k) {
    if (const auto found = ends_.find(tables_.parts_[k].file); found != ends_.end()) {
      found->second.first.line += remains_[k].first_line;
      found->second.last.line += remains_[k].first_line;
    }
  }
  std::vector<TotalRow> totals = find_total_rows(ends_, tables_.ranks());
  // That the table has no footer says that its last row is data.
  if (options.skip_footer == 0 && options.totals == text::TotalRows::refuse)
    std::erase_if(totals, std::mem_fn(&TotalRow::is_last));
  for (const auto& [file, is_last, row] : totals) {
    const Source& source = tables_.sources_[file];
    const std::string subject = join("line ", row.line, ", ", row.excerpt, ", ");
    if (options.totals == text::TotalRows::refuse || round == kMostDroppedTotals) {
      source.fail(join(subject, "seems to sum up the other rows",
                       round == 0 ? "; --totals drop leaves it out, and --totals keep reads it as a row"
                                  : join(", as did ", round,
                                         " that were left out; --skip-footer leaves out any number of lines, "
                                         "and --totals keep reads the rest as rows")));
    }
    tables_.notes_.push_back(join(source.name(), ": ", subject, "is left out as a total"));
    Body& body = bodies_[file];
    body = (is_last ? Body{{0, row.offset}} : Body{{row.offset + row.bytes, INT64_MAX}, row.line + row.lines})
               .within(body);
  }
  return !totals.empty();
}

void Tables::Survey::add(int worker, const text::ColumnRun& run, int64_t row) {
  const auto placed = [&](const Elements& values) {
    return buffers_[worker].placed(tables_.resources_.device, values);
  };
  const size_t at = (worker % copies_ * tables_.state_.names.size()) + run.slot;
  std::unique_lock lock(locks_[at % locks_.size()], std::defer_lock);
  if (std::cmp_less(copies_, tables_.workers())) lock.lock();
  TableColumn& column = columns_[at];
  add_run(placed(run.reals), run.rows, row, column.reals);
  column.widen(run.kind);
  if (column.kind > NumberKind::uint64) return;
  if (column.kind == run.kind) return add_run(placed(run.integers), run.rows, row, column.integers);
  TableColumn narrower{run.kind};
  add_run(placed(run.integers), run.rows, row, narrower.integers);
  column.merge(std::move(narrower), 0);
}

std::vector<Tables::Survey::Report> Tables::Survey::exchange_reports() const {
  std::vector<Report> reports(tables_.ranks().count, Report{});
  if (!remains_.empty()) {
    const auto parts = std::span(tables_.parts_).first(remains_.size());
    const TableScan& first = parts.front().found;
    const TableScan& last = parts.back().found;
    Report& mine = reports[tables_.ranks().rank];
    mine = {std::ssize(parts),  0,
            last.fault ? 1 : 0, remains_[0].follows ? 1 : 0,
            first.bytes.first,  last.bytes.end,
            last.lines,         remains_.back().follows ? 0 : remains_.back().first_line};
    for (const Part& part : parts) mine.rows += part.found.rows;
  }
  tables_.ranks().overlay(std::as_writable_bytes(std::span(reports)));
  return reports;
}

// Each rank must have started where the one before it stopped; one that did not reads its parts again. Each
// round settles at least the first such rank, and as a rule all of them. True when there was none.
bool Tables::Survey::follow_on(std::span<const Report> reports) {
  bool settled = true;
  int64_t stop = 0;
  int64_t line = 0;
  for (int rank = 0; rank < std::ssize(reports); ++rank) {
    const Report& report = reports[rank];
    if (report.parts == 0) continue;
    if (report.follows != 0) {
      const bool is_mine = rank == tables_.ranks().rank;
      if (is_mine) remains_[0].first_line = line;
      if (report.start != stop) settled = false;
      if (report.start != stop && is_mine) {
        known_start_ = stop;
        read_parts();
      }
    }
    if (report.failed != 0) break;
    stop = report.stop;
    line = (report.first_line > 0 ? report.first_line : line) + report.lines;
  }
  return settled;
}

void Tables::Survey::check_parts(std::span<const Report> reports) const {
  const int rank = tables_.ranks().rank;
  if (std::ranges::any_of(reports.first(rank), &Report::failed)) return;
  for (size_t k = 0; k < remains_.size(); ++k) {
    const TableScan& found = tables_.parts_[k].found;
    const Source& source = tables_.sources_[tables_.parts_[k].file];
    if (found.fault) {
      const int64_t line = remains_[k].first_line + found.fault->line;
      const bool may_be_header = found.fault->may_be_header && !remains_[k].follows &&
                                 found.rows <= (remains_[k].has_header ? 0 : 50);
      std::string advice;
      if (may_be_header)
        advice = join("; if this line names the columns, give --header",
                      line > 1 ? join(" --skip-rows ", line - 1) : "");
      if (found.fault->may_start_table)
        advice = join("; if another table starts here, --skip-rows ", line - 1, " reads that one");
      source.fail(join("line ", line, ", ", found.fault->text, advice));
    }
  }
}

void Tables::Survey::merge_columns() {
  const size_t count = tables_.state_.names.size();
  for (size_t k = 0; k < earlier_.size(); ++k) move_into(columns_[k], earlier_[k]);
  columns_.resize(count);
  const Ranks& ranks = tables_.ranks();
  // Twice, since a negative number on one rank and a uint64 on another leave no integer type.
  for (int round = 0; round < 2 && ranks.count > 1; ++round) {
    std::vector<int64_t> kinds(count);
    for (size_t k = 0; k < count; ++k) kinds[k] = static_cast<int64_t>(columns_[k].kind);
    ranks.combine(Ranks::Combine::highest, kinds);
    for (size_t k = 0; k < count; ++k) columns_[k].widen(static_cast<NumberKind>(kinds[k]));
  }
  for (Totals TableColumn::* field : {&TableColumn::reals, &TableColumn::integers}) {
    std::vector<Totals> all(ranks.count > 1 ? count : 0, Totals::none());
    for (size_t k = 0; k < all.size(); ++k) all[k].merge(columns_[k].*field, tables_.first_row_);
    ranks.merge(all);
    for (size_t k = 0; k < all.size(); ++k) columns_[k].*field = all[k];
  }
  tables_.state_.columns = std::move(columns_);
}

void Tables::Survey::merge_remarks() {
  constexpr int kNote = -1;
  ByteWriter out;
  std::vector<bool> has_word(tables_.state_.columns.size());
  int64_t counts[3] = {};  // of bytes, of rows with only delimiters, and of rows that are comments
  for (size_t k = 0; k < remains_.size(); ++k) {
    const std::string& file = tables_.sources_[tables_.parts_[k].file].name();
    counts[0] += tables_.parts_[k].found.bytes.size();
    counts[1] += tables_.parts_[k].found.delimiter_rows;
    counts[2] += tables_.parts_[k].found.commented_rows;
    for (const std::string& note : remains_[k].notes) {
      out.put(kNote);
      put_string(out, join(file, ": ", note));
    }
    for (const Remains::Word& word : remains_[k].words) {
      if (has_word[word.slot]) continue;
      has_word[word.slot] = true;
      out.put(word.slot);
      put_string(out, join(file, ": line ", word.remark.line + (word.in_head ? 0 : remains_[k].first_line),
                           ", ", word.column));
      put_string(out, word.remark.text);
    }
  }
  const std::string mine(ByteReader{out.bytes}.take_text(out.bytes.size()));
  for (const std::string& message : tables_.ranks().gather(mine, true)) {
    for (ByteReader in{std::as_bytes(std::span(message))}; !in.rest.empty();) {
      const int slot = in.take<int>();
      std::string first = take_string(in);
      if (slot == kNote) {
        tables_.notes_.push_back(std::move(first));
      } else if (std::string word = take_string(in); tables_.state_.columns[slot].word.empty()) {
        tables_.state_.columns[slot].word = std::move(word);
        tables_.state_.columns[slot].word_place = std::move(first);
      }
    }
  }
  tables_.ranks().combine(Ranks::Combine::add, counts);
  tables_.bytes_ = counts[0];
  if (counts[1] > 0) {
    tables_.notes_.push_back(join(counts[1],
                                  counts[1] == 1 ? " row of empty cells is" : " rows of empty cells are",
                                  " left out, and not counted"));
  }
  if (counts[2] > 0) {
    tables_.notes_.push_back(
        join(counts[2], counts[2] == 1 ? " row that starts with # is" : " rows that start with # are",
             " left out as comments"));
  }
}

}  // namespace onefold::io
