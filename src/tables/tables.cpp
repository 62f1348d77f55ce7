#include "tables/tables.hpp"

#include "base/text.hpp"
#include "onefold/error.hpp"
#include "tables/table_survey.hpp"

namespace onefold::io {

using detail::Stretch, std::int64_t, std::size_t;

Tables::Tables(Sources sources, text::TableOptions options, const Resources& resources,
               const TableListener& listener)
    : sources_(std::move(sources)), options_(std::move(options)), resources_(resources.settled(2048)) {
  for (Source& source : sources_) {
    if (options_.totals == text::TotalRows::drop) source.keep();
    if (options_.skip_footer > 0 && !source.spool(text::kMostRowBytes))
      source.fail(detail::join("a row is longer than ", detail::size_text(text::kMostRowBytes),
                               ", which is the limit"));
    state_.files.push_back(source.name());
  }
  const auto choose_keys = [&](const text::Names& names) {
    return state_.groups.numbers = text::choose_keys(names, options_.by);
  };
  const auto choose = [&](const text::Names& names) {
    first_names_ = names;
    state_.numbers = text::choose_columns(names, options_.columns);
    for (const int key : state_.groups.numbers) std::erase(state_.numbers, key);
    if (state_.numbers.empty()) throw FileError("no column is left beside those of --by");
    if (options_.weights) {
      const int weights = text::choose_weights(names, *options_.weights);
      std::erase(state_.numbers, weights);
      state_.numbers.push_back(weights);
    }
    return state_.numbers;
  };
  first_.emplace(sources_[0], options_, choose, choose_keys);
  // Files without names go by place, so the first that has names sets the order for the others that do.
  for (size_t file = 1; file < sources_.size() && !text::has_names(first_names_); ++file) {
    sources_[file].keep();
    const TableFile opened(sources_[file], options_, [&](const text::Names& names) {
      std::vector<int> places = text::match_columns(first_names_, state_.numbers, names, true);
      first_names_ = names;
      return places;
    });
  }
  for (const int number : state_.numbers) state_.names.push_back(first_names_[number]);
  for (const int number : state_.groups.numbers) state_.groups.names.push_back(first_names_[number]);
  parts_ = own_parts();
  Survey(*this, listener).run();
}

void Tables::with_file(size_t file, const std::function<void(const TableFile&)>& use) const {
  // What is decompressed or decoded starts again for each pass, unless it comes from a pipe.
  if (file == 0 && (!sources_[0].is_stream() || sources_[0].is_pipe())) return use(*first_);
  const auto matching = [&](const std::vector<int>& numbers) {
    return [&, wanted = &numbers](const text::Names& names) {
      return text::match_columns(first_names_, *wanted, names, options_.columns.empty());
    };
  };
  const TableFile other(sources_[file], options_, matching(state_.numbers), matching(state_.groups.numbers));
  for (const text::Column& column : other.layout().columns) {
    if (column.role != text::Role::numbers) continue;
    const text::Column& first = first_column(column.slot);
    if (first.role != text::Role::numbers || first.notation == column.notation) continue;
    const auto with = [](const text::Column& each) {
      return each.notation.empty() ? "plain numbers" : each.notation;
    };
    sources_[file].fail(detail::join(other.layout().column_text(&column - other.layout().columns.data()),
                                     " has ", with(column), ", and in ", sources_[0].name(), " it has ",
                                     with(first), "; --columns chooses other columns"));
  }
  const auto contradicts = [](const TableFile& a, const TableFile& b) {
    return a.layout().mark == ',' && b.layout().point_is_guessed;
  };
  if (contradicts(*first_, other) || contradicts(other, *first_)) {
    sources_[file].fail(detail::join("of this file and ", sources_[0].name(),
                                     ", one has decimal commas, and the other has points that could separate "
                                     "thousands; give --decimal , if they do"));
  }
  use(other);
}

std::vector<Tables::Part> Tables::own_parts() const {
  const auto size = [](const Source& source) { return source.is_stream() ? int64_t{1} : source.size(); };
  int64_t total = 0;
  for (const Source& source : sources_) total += size(source);
  Stretch mine = ranks().share(total);
  std::vector<Part> parts;
  for (size_t file = 0; file < sources_.size(); ++file) {
    const Source& source = sources_[file];
    const Stretch bytes{std::max<int64_t>(mine.first, 0), std::min(mine.end, size(source))};
    if (bytes.size() > 0)
      parts.push_back({file, {bytes.first, source.is_stream() ? INT64_MAX : bytes.end}, bytes.first == 0});
    mine = {mine.first - size(source), mine.end - size(source)};
  }
  return parts;
}

void Tables::scan(const TableFile::Use& use) const {
  int64_t before = first_row_;
  for (const Part& part : parts_) {
    with_file(part.file, [&](const TableFile& file) {
      const TableScan found = file.scan(
          part.found.bytes, true, resources_, [&](int worker, const text::ColumnRun& run, int64_t row) {
            const int64_t last = run.rows == nullptr ? run.reals.count - 1 : run.rows[run.reals.count - 1];
            if (run.kind > state_.columns[run.slot].kind || row + last >= part.found.rows)
              fail_as_changed(part);
            use(worker, run, before + row);
          });
      if (found.fault || found.rows != part.found.rows) fail_as_changed(part);
    });
    before += part.found.rows;
  }
}

void Tables::fail_as_changed(const Part& part) const {
  sources_[part.file].fail("it changed while it was being read");
}

void Tables::scan_runs(int64_t first, int64_t end, const UseRun& use) const {
  std::vector<BlockBuffer> buffers(workers());
  scan([&](int worker, const text::ColumnRun& run, int64_t row) {
    if (run.slot < first || run.slot >= end) return;
    detail::Elements values = type_of(run.slot) == DType::float64 ? run.reals : run.integers;
    values.type = type_of(run.slot);
    use(worker, run.slot, buffers[worker].placed(resources_.device, values), row);
  });
}

}  // namespace onefold::io
