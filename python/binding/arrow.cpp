#include "arrow_reader.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "dispatch/views.hpp"
#include "onefold/error.hpp"
#include "onefold/exact/any_element.hpp"
#include "onefold/int128.hpp"

namespace onefold::python {

using namespace detail;

namespace {

constexpr std::string_view kFormats = "bcsilCSILe fg";  // in the order of DType
constexpr std::string_view kTable = "+s";
constexpr std::string_view kFixedList = "+w:";

// By the start of the format; the first that fits.
constexpr std::pair<std::string_view, std::string_view> kRefused[] = {{"u", "strings"},
                                                                      {"U", "strings"},
                                                                      {"vu", "strings"},
                                                                      {"z", "bytes"},
                                                                      {"Z", "bytes"},
                                                                      {"vz", "bytes"},
                                                                      {"w", "bytes"},
                                                                      {"d", "decimals"},
                                                                      {"td", "dates"},
                                                                      {"tD", "durations"},
                                                                      {"t", "times"},
                                                                      {"+s", "records"},
                                                                      {"+r", "run-end encoded"},
                                                                      {"+l", "lists of any length"},
                                                                      {"+L", "lists of any length"}};

// A column's element type, and the shape of one of its rows.
struct Layout {
  DType type;
  Shape row;
};

Layout layout_of(const arrow::Schema& schema, const std::string& whose) {
  const auto refuse = [&](std::string_view what) {
    return DTypeError(join("the elements", whose, " are ", what,
                           "; onefold takes bool, integers and real floats of 16 to 64 bits"));
  };
  // An extension's numbers may stand for anything, such as periods of time.
  if (const auto extension = extension_of(schema); !extension.empty())
    throw refuse(join("of the type ", extension));
  if (schema.dictionary != nullptr) return layout_of(*schema.dictionary, whose);
  const std::string_view format = schema.format;
  if (format == "n") return {DType::boolean, {}};  // nulls alone, in the type that promotes no other
  if (const auto type = type_of_format(format)) return {*type, {}};
  if (format.starts_with(kFixedList)) {
    Layout layout = layout_of(*schema.children[0], whose);
    layout.row.insert(layout.row.begin(), std::stoll(schema.format + kFixedList.size()));
    return layout;
  }
  for (const auto& [start, name] : kRefused) {
    if (format.starts_with(start)) throw refuse(name);
  }
  throw refuse(join("of Arrow's format ", format));
}

char* bytes_of(const Array& array) { return static_cast<char*>(const_cast<void*>(array.view.data)); }
int64_t count_in(const Array& array) { return count_of("an Arrow column", array.view.shape); }

Array allocated(DType type, Shape shape) {
  const int64_t count = count_of("an Arrow column", shape);
  const auto memory = allocate_on_host(static_cast<double>(count) * size_of(type), "reading an Arrow column");
  return {reshape({memory.get(), count, type}, std::move(shape)), Device::cpu(), false, memory};
}

Array filled(DType type, Shape shape, int byte) {
  Array array = allocated(type, std::move(shape));
  std::fill_n(bytes_of(array), count_in(array) * size_of(type), static_cast<char>(byte));
  return array;
}

// A bool for each row.
Array unpacked(const Rows& rows, int buffer) {
  static constexpr auto kBoolsOfByte = [] {
    std::array<std::array<char, 8>, 256> table{};
    for (int k = 0; k < 8 * 256; ++k) table[k / 8][k % 8] = static_cast<char>(((k / 8) >> (k % 8)) & 1);
    return table;
  }();
  const auto* bits = static_cast<const uint8_t*>(rows.chunk.buffers[buffer]) + (rows.start() / 8);
  const int64_t skipped = rows.start() % 8;
  const int64_t bytes = divide_up<int64_t>(skipped + rows.count, 8);
  Array flags = allocated(DType::boolean, {8 * bytes});
  char* to = bytes_of(flags);
  for (int64_t k = 0; k < bytes; ++k) std::memcpy(to + (8 * k), kBoolsOfByte[bits[k]].data(), 8);
  flags.view = {to + skipped, DType::boolean, {rows.count}, {1}};
  return flags;
}

Array plain_values(const Rows& rows, DType type, const std::shared_ptr<void>& loan) {
  if (type == DType::boolean) return unpacked(rows, 1);
  return {{rows.value(0, size_of(type)), type, {rows.count}, {1}}, Device::cpu(), false, loan};
}

// Replaces each code by its entry of the dictionary.
Column looked_up(const Rows& rows, DType code_type, const Column& entries, Column column) {
  const int64_t width = count_in(column.first) / rows.count;
  const int64_t row_bytes = width * size_of(column.first.view.type);
  if (entries.second) column.second = filled(DType::boolean, column.first.view.shape, 0);
  for (int64_t row = 0; row < rows.count; ++row) {
    if (rows.is_null(row)) continue;
    const int64_t code = rows.code(row, code_type);
    std::copy_n(bytes_of(entries.first) + (code * row_bytes), row_bytes,
                bytes_of(column.first) + (row * row_bytes));
    if (entries.second)
      std::copy_n(bytes_of(*entries.second) + (code * width), width,
                  bytes_of(*column.second) + (row * width));
  }
  return column;
}

// Room for a structure that a stream fills in, which is released with its last user.
template <class Structure>
std::shared_ptr<Structure> room_for() {
  return {new Structure{}, [](Structure* filled_in) {
            if (filled_in->release != nullptr) filled_in->release(filled_in);
            delete filled_in;
          }};
}

// The capsule stays unconsumed, and so releases the structure itself.
template <class Structure>
std::shared_ptr<Structure> lent_by(const nb::capsule& capsule, const char* name) {
  return {std::make_shared<nb::object>(capsule), static_cast<Structure*>(capsule.data(name))};
}

const char* name_of_field(const arrow::Schema& field) { return field.name != nullptr ? field.name : ""; }

double nearest_double(int128 units, int scale) {
  static constexpr double kPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                       1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  constexpr int128 kMostExact = int128{1} << 53;
  if (units >= -kMostExact && units <= kMostExact && scale >= 0 && scale < std::ssize(kPowers))
    return static_cast<double>(static_cast<int64_t>(units)) / kPowers[scale];
  const std::string text = Int128::from_native(units).to_string() + "e" + std::to_string(-int64_t{scale});
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{})
    throw ArgumentError(join("the decimal ", text, " is outside the range of float64"));
  return value;
}

}  // namespace

int64_t Rows::code(int64_t row, DType type) const {
  uint64_t bits = 0;
  std::memcpy(&bits, value(row, size_of(type)), size_of(type));
  const int64_t code = integer_of(type, bits);
  if (code >= 0 && code < chunk.dictionary->length) return code;
  throw ArgumentError(
      join("an Arrow column has the code ", code, ", outside its dictionary of ", chunk.dictionary->length));
}

std::optional<DType> type_of_format(std::string_view format) {
  const size_t place = format.size() == 1 ? kFormats.find(format) : std::string_view::npos;
  return place == std::string_view::npos ? std::nullopt : std::optional(static_cast<DType>(place));
}

std::optional<DecimalFormat> DecimalFormat::of(std::string_view format) {
  int scale = 0;
  int bits = 128;
  if (std::sscanf(std::string(format).c_str(), "d:%*d,%9d,%9d", &scale, &bits) < 1) return std::nullopt;
  return bits >= 32 && bits <= 256 ? std::optional(DecimalFormat{scale, bits / 8}) : std::nullopt;
}

// The metadata is a count of pairs, and then each key and each value as a length and its bytes.
std::string_view extension_of(const arrow::Schema& schema) {
  const char* next = schema.metadata;
  if (next == nullptr) return {};
  const auto take_count = [&] {
    int32_t count = 0;
    std::memcpy(&count, std::exchange(next, next + sizeof count), sizeof count);
    return count;
  };
  const auto take_text = [&] {
    const int32_t length = take_count();
    return std::string_view(std::exchange(next, next + length), length);
  };
  for (int32_t pairs = take_count(); pairs > 0; --pairs) {
    const std::string_view key = take_text();
    const std::string_view value = take_text();
    if (key == "ARROW:extension:name") return value;
  }
  return {};
}

std::string whose(const arrow::Schema& field) {
  const char* name = name_of_field(field);
  return *name == 0 ? "" : join(" of column ", nb::repr(nb::str(name)).c_str());
}

bool holds_numbers(const arrow::Schema& field) {
  if (!extension_of(field).empty()) return false;
  const std::string_view format = (field.dictionary != nullptr ? *field.dictionary : field).format;
  return format == "n" || type_of_format(format) || DecimalFormat::of(field.format);
}

void mark_nulls(const Rows& rows, Column& column) {
  if (!rows.may_have_nulls() || rows.count == 0) return;
  auto& [values, valid] = column;
  if (!valid && values.view.shape.size() == 1) {
    valid = unpacked(rows, 0);
    return;
  }
  if (!valid) valid = filled(DType::boolean, values.view.shape, 1);
  const int64_t width = count_in(values) / rows.count;
  for (int64_t row = 0; row < rows.count; ++row) {
    if (rows.is_null(row)) std::fill_n(bytes_of(*valid) + (row * width), width, 0);
  }
}

Column read_column(const arrow::Schema& schema, const Rows& rows, const std::shared_ptr<void>& loan) {
  const Layout layout = layout_of(schema, "");
  Shape shape = layout.row;
  shape.insert(shape.begin(), rows.count);
  const std::string_view format = schema.format;
  if (rows.count == 0) return {filled(layout.type, shape, 0), std::nullopt};
  if (format == "n") return {filled(layout.type, shape, 0), filled(DType::boolean, shape, 0)};

  Column column;
  if (schema.dictionary != nullptr) {
    const arrow::Chunk& entries = *rows.chunk.dictionary;
    column = looked_up(rows, *type_of_format(format),
                       read_column(*schema.dictionary, {entries, 0, entries.length}, loan),
                       {filled(layout.type, shape, 0), std::nullopt});
  } else if (format.starts_with(kFixedList)) {
    const int64_t length = layout.row[0];
    column = read_column(*schema.children[0],
                         {*rows.chunk.children[0], rows.start() * length, rows.count * length}, loan);
    const auto fold_rows = [&](ArrayView& view) {
      view.shape = shape;
      view.strides.insert(view.strides.begin(), view.strides[0] * length);
    };
    fold_rows(column.first.view);
    if (column.second) fold_rows(column.second->view);
  } else {
    column.first = plain_values(rows, layout.type, loan);
  }
  mark_nulls(rows, column);
  return column;
}

Column read_decimals(DecimalFormat format, const Rows& rows) {
  const DefaultFloatMode mode;
  Column column{filled(DType::float64, {rows.count}, 0), std::nullopt};
  auto* values = reinterpret_cast<double*>(bytes_of(column.first));
  for (int64_t row = 0; row < rows.count; ++row) {
    if (rows.is_null(row)) continue;
    const char* stored = rows.value(row, format.bytes);
    const int128 sign = static_cast<signed char>(stored[format.bytes - 1]) < 0 ? -1 : 0;
    int128 halves[] = {sign, sign};
    std::memcpy(halves, stored, format.bytes);
    if (halves[1] != (halves[0] < 0 ? -1 : 0))
      throw ArgumentError("a decimal has more than 38 digits; cast its column to float64");
    values[row] = nearest_double(halves[0], format.scale);
  }
  mark_nulls(rows, column);
  return column;
}

// Without the GIL, which the producer's own threads may need.
template <class Request>
void ArrowReader::ask_stream(Request request) const {
  const nb::gil_scoped_release without_gil;
  if (request() == 0) return;
  const char* cause = stream_->get_last_error(stream_.get());
  throw FileError(join("reading the Arrow stream failed: ", cause != nullptr ? cause : "it gave no cause"));
}

ArrowReader::ArrowReader(const nb::capsule& schema, const nb::capsule& array)
    : schema_(lent_by<arrow::Schema>(schema, "arrow_schema")),
      only_chunk_(lent_by<arrow::Chunk>(array, "arrow_array")) {}

ArrowReader::ArrowReader(const nb::capsule& stream)
    : stream_(lent_by<arrow::Stream>(stream, "arrow_array_stream")), schema_(room_for<arrow::Schema>()) {
  if (stream_->release == nullptr) throw ArgumentError("the Arrow stream has been read already");
  ask_stream([&] { return stream_->get_schema(stream_.get(), schema_.get()); });
}

bool ArrowReader::is_table() const { return schema_->format == kTable && extension_of(*schema_).empty(); }

std::vector<const arrow::Schema*> ArrowReader::fields() const {
  if (!is_table()) return {schema_.get()};
  return {schema_->children, schema_->children + schema_->child_count};
}

void ArrowReader::check_types(const std::string& unnamed) const {
  if (fields().empty()) throw ArgumentError("the table has no columns");
  for (const arrow::Schema* field : fields())
    layout_of(*field, whose(*field).empty() ? unnamed : whose(*field));
}

std::optional<std::vector<std::string>> ArrowReader::names() const {
  if (!is_table()) return std::nullopt;
  std::vector<std::string> found;
  for (const arrow::Schema* field : fields()) found.emplace_back(name_of_field(*field));
  return found;
}

std::shared_ptr<arrow::Chunk> ArrowReader::next_chunk() {
  std::shared_ptr<arrow::Chunk> chunk = std::move(only_chunk_);
  if (stream_) {
    chunk = room_for<arrow::Chunk>();
    ask_stream([&] { return stream_->get_next(stream_.get(), chunk.get()); });
  }
  return chunk && chunk->release != nullptr ? chunk : nullptr;
}

std::optional<std::vector<Column>> ArrowReader::next() {
  const std::shared_ptr<arrow::Chunk> chunk = next_chunk();
  if (!chunk) return std::nullopt;
  const Rows rows{*chunk, 0, chunk->length};
  if (!is_table()) return {{read_column(*schema_, rows, chunk)}};
  std::vector<Column> columns;
  for (int64_t k = 0; k < schema_->child_count; ++k) {
    columns.push_back(
        read_column(*schema_->children[k], {*chunk->children[k], rows.start(), rows.count}, chunk));
    mark_nulls(rows, columns.back());
  }
  return columns;
}

std::vector<Column> ArrowReader::no_rows() const {
  const arrow::Chunk nothing{};
  std::vector<Column> columns;
  for (const arrow::Schema* field : fields())
    columns.push_back(read_column(*field, {nothing, 0, 0}, nullptr));
  return columns;
}

void bind_arrow(nb::module_& module) {
  nb::class_<ArrowReader>(module, "ArrowReader")
      .def(nb::init<const nb::capsule&, const nb::capsule&>())
      .def(nb::init<const nb::capsule&>())
      .def("check_types", &ArrowReader::check_types)
      .def_prop_ro("names", &ArrowReader::names)
      .def_prop_ro("holds_numbers",
                   [](const ArrowReader& reader) {
                     nb::list flags;
                     for (const arrow::Schema* field : reader.fields()) flags.append(holds_numbers(*field));
                     return flags;
                   })
      .def("next", &ArrowReader::next)
      .def("no_rows", &ArrowReader::no_rows);
}

}  // namespace onefold::python
