#include "pair_input.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "onefold/exact/float.hpp"
#include "print.hpp"

namespace onefold::cli {

using detail::join, std::int64_t;

namespace {

// `to` may be `from`, where that has 8 bytes too.
void convert(const detail::Elements& from, void* to, const std::string& name) {
  detail::visit(from.type, [&]<class T>() {
    for (int64_t k = 0; k < from.count; ++k) {
      T stored{};
      std::memcpy(&stored, static_cast<const T*>(from.data) + k, sizeof stored);
      const detail::Widened<T> value = stored;
      const auto real = static_cast<double>(value);
      if constexpr (detail::OneOf<T, int64_t, std::uint64_t>) {
        if (static_cast<detail::int128>(real) != value)
          throw FileError(join(name, ": beside other types, integers become float64s, and none is ", value));
      }
      std::memcpy(static_cast<double*>(to) + k, &real, sizeof real);
    }
  });
}

int64_t count_of(const ArrayView& view) {
  if (std::ranges::count(view.shape, 0) > 0) return 0;
  return std::reduce(view.shape.begin(), view.shape.end(), int64_t{1}, std::multiplies{});
}

}  // namespace

PairInput::PairInput(const CommonArguments& common, const Input& input, std::optional<int64_t> dimensions,
                     const Words& extras, const PairInput* first)
    : name_(input.source.name()) {
  input.is_table ? read_table(common, input.source, extras, first) : open_array(common, input.source);
  if (!input.is_table && !common.table.columns.empty()) take_columns(common.table.columns);
  if (!dimensions) return;
  if (rows_.gaps > 0 && view_.shape.size() == 1 && *dimensions > 1)
    throw FileError(join(name_, ": a value is missing, so --dims would shift the coordinates after it"));
  if (Shape& shape = view_.shape; shape.size() == 1 && shape[0] % *dimensions == 0) {
    shape = {shape[0] / *dimensions, *dimensions};
    view_.strides = {*dimensions, 1};
  } else if (shape.size() < 2 || shape.back() != *dimensions) {
    throw FileError(join(name_, ": its shape ", detail::shape_text(shape), " does not make points of ",
                         *dimensions, " dimensions"));
  }
}

PairInput PairInput::for_each(std::string_view item, const CommonArguments& common, const std::string& path) {
  CommonArguments plain;
  plain.threads = common.threads;
  plain.ranks = common.ranks;
  plain.table.decimal = common.table.decimal;
  plain.table.missing = common.table.missing;
  plain.table.encoding = common.table.encoding;
  plain.table.totals = common.table.totals;
  PairInput input(plain, open_inputs(plain, {path})[0], std::nullopt);
  if (input.rows_.gaps > 0)
    throw FileError(join(path, ": a value is missing, and each ", item, " needs one"));
  input.read();
  return input;
}

void PairInput::open_array(const CommonArguments& common, const io::Source& source) {
  const io::ArrayFile& file = unread_.emplace(source.file(), common.raw);
  memory_ = detail::allocate_on_host(static_cast<double>(file.bytes()), name_);
  const Shape& shape = file.layout().shape;
  Shape strides(shape.size(), 1);
  const bool reversed = file.layout().fortran_order;
  for (std::size_t k = 1; k < shape.size() && file.count() > 0; ++k) {
    const std::size_t axis = reversed ? k : shape.size() - 1 - k;
    const std::size_t inner = reversed ? axis - 1 : axis + 1;
    strides[axis] = strides[inner] * shape[inner];
  }
  view_ = {memory_.get(), file.layout().type, shape, strides};
}

void PairInput::take_columns(const Words& wanted) {
  if (view_.shape.size() != 2) throw UsageError("--columns needs a table, or an array of two axes");
  const std::vector<int> columns = numbered_columns(name_, view_.shape[1], wanted);
  read();
  const int size = size_of(view_.type);
  const int64_t rows = view_.shape[0];
  const auto copy = detail::allocate_on_host(static_cast<double>(rows * std::ssize(columns) * size), name_);
  auto* to = static_cast<char*>(copy.get());
  for (int64_t row = 0; row < rows; ++row) {
    for (const int column : columns) {
      const int64_t from = (row * view_.strides[0]) + (column * view_.strides[1]);
      to = std::copy_n(static_cast<const char*>(view_.data) + (from * size), size, to);
    }
  }
  memory_ = copy;
  view_ = detail::reshape({copy.get(), rows * std::ssize(columns), view_.type},
                          columns.size() == 1 ? Shape{rows} : Shape{rows, std::ssize(columns)});
}

// Every rank needs all the points, so each reads them.
void PairInput::read_table(const CommonArguments& common, const io::Source& source, const Words& extras,
                           const PairInput* first) {
  io::TablePoints points =
      io::read_points(source, common.table, extras, first == nullptr ? std::nullopt : first->coordinates_,
                      {.device = Device::cpu(), .threads = common.threads});
  print_notes(points.notes);
  table_memory_ = points.memory;
  const int64_t dimensions = std::ssize(points.coordinates.columns);
  coordinates_ = std::move(points.coordinates);
  rows_ = std::move(points.rows);
  const auto column = [&](int64_t k) {
    return static_cast<double*>(points.memory.get()) + (k * points.count);
  };
  const bool is_mixed =
      std::count(points.types.begin(), points.types.begin() + dimensions, points.types[0]) < dimensions;
  for (int64_t k = 0; k < dimensions && is_mixed; ++k)
    convert({column(k), points.count, points.types[k]}, column(k), name_);
  view_ = {
      column(0), is_mixed ? DType::float64 : points.types[0], {points.count, dimensions}, {1, points.count}};
  if (dimensions == 1) view_ = {column(0), view_.type, {points.count}, {1}};
  for (int64_t k = 0; k < std::ssize(extras); ++k)
    extras_[extras[k]] = {column(dimensions + k), points.types[dimensions + k], {points.count}, {1}};
}

const ArrayView* PairInput::column(const std::string& name) const {
  const auto found = extras_.find(name);
  return found == extras_.end() ? nullptr : &found->second;
}

void PairInput::read() {
  if (!unread_) return;
  if (const int64_t extra = unread_->trailing_bytes(); extra > 0)
    print_message(join("note: ", name_, ": the ", extra, " bytes after the array are ignored"));
  unread_->read(0, unread_->count(), memory_.get());
  unread_.reset();
}

void PairInput::convert_to_float64() {
  if (view_.type == DType::float64) return;
  read();
  const auto reals = detail::allocate_on_host(8 * static_cast<double>(count_of(view_)), name_);
  convert({view_.data, count_of(view_), view_.type}, reals.get(), name_);
  memory_ = reals;
  view_.data = reals.get();
  view_.type = DType::float64;
}

void PairInput::fill_gaps() {
  if (rows_.gaps == 0) return;
  const int64_t length = rows_.table_length();
  const int64_t dimensions = view_.shape.size() == 1 ? 1 : view_.shape[1];
  const auto filled = detail::allocate_on_host(8 * static_cast<double>(length * dimensions), name_);
  auto* const to = static_cast<double*>(filled.get());
  std::fill_n(to, length * dimensions, NAN);
  const auto* from = static_cast<const double*>(view_.data);
  for (int64_t k = 0; k < dimensions; ++k) {
    for (const int64_t row : rows_.rows) to[(k * length) + row] = *from++;
  }
  memory_ = filled;
  view_.data = to;
  view_.shape[0] = length;
  if (view_.shape.size() == 2) view_.strides = {1, length};
  rows_ = {};
}

void PairInput::leave_out_gaps(const io::PointRows& rows) {
  if (rows.gaps == 0 || view_.shape != Shape{rows.table_length()}) return;
  const int size = size_of(view_.type);
  const auto kept = detail::allocate_on_host(static_cast<double>(std::ssize(rows.rows) * size), name_);
  auto* to = static_cast<char*>(kept.get());
  for (const int64_t row : rows.rows)
    to = std::copy_n(static_cast<const char*>(view_.data) + (row * size), size, to);
  memory_ = kept;
  view_ = {kept.get(), view_.type, {std::ssize(rows.rows)}, {1}};
}

PerPointFiles::PerPointFiles(const CommonArguments& common, const Words& paths, std::string_view option,
                             const std::vector<PairInput>& inputs) {
  if (!paths.empty() && paths.size() != inputs.size())
    throw UsageError(join(option, " is given once for each file of points"));
  for (std::size_t k = 0; k < paths.size(); ++k) {
    const ArrayView* values = inputs[k].column(paths[k]);
    if (values == nullptr) {
      files_.push_back(PairInput::for_each("point", common, paths[k]));
      files_.back().leave_out_gaps(inputs[k].rows());
      values = &files_.back().view();
    }
    (k == 0 ? views_.first : views_.second) = *values;
  }
}

}  // namespace onefold::cli
