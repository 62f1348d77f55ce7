// A table of our own as an Arrow stream of one chunk. The consumer may move any structure out of its parent,
// and release it on any thread, so each holds a share of a copy of the table.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "array.hpp"
#include "arrow.hpp"

namespace onefold::python {
namespace {

constexpr std::int64_t kNullable = 2;

struct StoredColumn {
  std::string name;
  std::string format;
  std::vector<std::string> buffers;
};

struct StoredTable {
  std::int64_t rows;
  std::vector<StoredColumn> columns;
};

// What a Schema or a Chunk points to.
template <class Structure>
struct Holdings {
  std::shared_ptr<const StoredTable> table;
  std::vector<Structure> children = {};
  std::vector<Structure*> pointers = {};
  std::vector<const void*> buffers = {nullptr};  // no validity bits

  static Holdings& for_structure(Structure& structure, const std::shared_ptr<const StoredTable>& table,
                                 std::size_t children) {
    auto* held = new Holdings{table, std::vector<Structure>(children)};
    for (Structure& child : held->children) held->pointers.push_back(&child);
    structure = {};
    structure.child_count = static_cast<std::int64_t>(children);
    structure.children = held->pointers.data();
    structure.private_data = held;
    structure.release = [](Structure* released) {
      const std::unique_ptr<Holdings> ending(static_cast<Holdings*>(released->private_data));
      for (Structure& child : ending->children) {
        if (child.release != nullptr) child.release(&child);
      }
      released->release = nullptr;
    };
    return *held;
  }
};

struct Source {
  std::shared_ptr<const StoredTable> table;
  bool is_read = false;
};

Source& source_of(arrow::Stream* stream) { return *static_cast<Source*>(stream->private_data); }

int get_schema(arrow::Stream* stream, arrow::Schema* schema) {
  const auto& table = source_of(stream).table;
  auto& held = Holdings<arrow::Schema>::for_structure(*schema, table, table->columns.size());
  schema->format = "+s";
  schema->name = "";
  for (std::size_t k = 0; k < held.children.size(); ++k) {
    arrow::Schema& field = held.children[k];
    Holdings<arrow::Schema>::for_structure(field, table, 0);
    field.format = table->columns[k].format.c_str();
    field.name = table->columns[k].name.c_str();
    field.flags = kNullable;
  }
  return 0;
}

int get_next(arrow::Stream* stream, arrow::Chunk* chunk) {
  *chunk = {};
  if (std::exchange(source_of(stream).is_read, true)) return 0;
  const auto& table = source_of(stream).table;
  const auto describe = [&](arrow::Chunk& each, std::vector<const void*>& buffers) {
    each.length = table->rows;
    each.buffer_count = std::ssize(buffers);
    each.buffers = buffers.data();
  };
  auto& held = Holdings<arrow::Chunk>::for_structure(*chunk, table, table->columns.size());
  describe(*chunk, held.buffers);
  for (std::size_t k = 0; k < held.children.size(); ++k) {
    auto& buffers = Holdings<arrow::Chunk>::for_structure(held.children[k], table, 0).buffers;
    for (const std::string& buffer : table->columns[k].buffers) buffers.push_back(buffer.data());
    describe(held.children[k], buffers);
  }
  return 0;
}

// A column is its name, its format, and its buffers after that of the validity bits.
nb::capsule export_table(
    std::int64_t rows,
    const std::vector<std::tuple<std::string, std::string, std::vector<nb::bytes>>>& columns) {
  const auto table = std::make_shared<StoredTable>(StoredTable{rows, {}});
  for (const auto& [name, format, buffers] : columns) {
    table->columns.push_back({name, format, {}});
    for (const nb::bytes& buffer : buffers) {
      std::string& copy = table->columns.back().buffers.emplace_back(buffer.c_str(), buffer.size());
      copy.reserve(64);  // on the heap, and so aligned
    }
  }
  const auto release = [](arrow::Stream* stream) {
    delete &source_of(stream);
    stream->release = nullptr;
  };
  const auto no_error = [](arrow::Stream* /*stream*/) -> const char* { return nullptr; };
  return {new arrow::Stream{get_schema, get_next, no_error, release, new Source{table}}, "arrow_array_stream",
          [](void* pointer) noexcept {
            const std::unique_ptr<arrow::Stream> stream(static_cast<arrow::Stream*>(pointer));
            if (stream->release != nullptr) stream->release(stream.get());
          }};
}

}  // namespace

void bind_arrow_export(nb::module_& module) { module.def("export_table", export_table); }

}  // namespace onefold::python
