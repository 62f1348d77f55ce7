// The states behind describe_table.
#include <nanobind/stl/string.h>

#include "arrow_keys.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/groups/keyed_states.hpp"
#include "statistics.hpp"

namespace onefold::python {

using namespace detail;

namespace {

Column numbers_in(const arrow::Schema& field, const Rows& rows, const std::shared_ptr<void>& loan) {
  const auto decimals = field.dictionary == nullptr ? DecimalFormat::of(field.format) : std::nullopt;
  return decimals ? read_decimals(*decimals, rows) : read_column(field, rows, loan);
}

class TableStates {
 public:
  explicit TableStates(const Call& call) : states_(call.threads()) {}

  // Reads to the end. The numbers are of the reader's fields.
  void add(const Call& call, ArrowReader& reader, const std::vector<int>& keys,
           const std::vector<int>& columns) {
    const std::vector<const arrow::Schema*> fields = reader.fields();
    take_key_types(fields, keys);
    for (const int column : columns) {
      if (!holds_numbers(*fields.at(column)))
        throw DTypeError(join("the elements", whose(*fields[column]), " are not numbers"));
    }
    const arrow::Chunk nothing{};
    add_chunk(call, fields, keys, columns, nothing, nullptr);  // for the types, if no rows come
    while (const std::shared_ptr<arrow::Chunk> chunk = reader.next_chunk()) {
      if (chunk->length > 0) add_chunk(call, fields, keys, columns, *chunk, chunk);
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
  }

  // The keys' numbers in their order, the rows of each key, and each key column's format and sorted values.
  nb::tuple keys(Call& call) {
    const KeyedStates::Groups* groups = nullptr;
    std::vector<int64_t> order;
    call.run([&] { order = (groups = &states_.groups())->keys.sorted(); });
    call.copy_result({std::ssize(order)}, DType::int64, order.data());
    call.copy_result({std::ssize(order)}, DType::int64, groups->rows.data());
    nb::list columns;
    for (size_t k = 0; k < keys_.size(); ++k) {
      nb::list values;
      for (int64_t place = 0; place < std::ssize(order); ++place) {
        const std::string value = keys_[k].value_of(part_of(groups->keys[order[place]], k));
        values.append(nb::bytes(value.data(), value.size()));
      }
      columns.append(nb::make_tuple(formats_[k], values));
    }
    const nb::list arrays = call.finish();
    return nb::make_tuple(arrays[0], arrays[1], columns);
  }

  // What `describe` gives for each key's number.
  nb::list describe(Call& call, size_t column, bool skip_nan, nb::handle ddof) {
    const StateArray& states = states_.groups().columns.at(column);
    const DType type = states.kind().type;
    const Query query =
        with_options(call.name(), query_for(call.name(), "describe", type, {}, DType::float64), type,
                     options_from(skip_nan, ddof, std::nullopt));
    Results results(call, query, type, {states.size()}, true);
    call.run(
        [&] { states.put_results({query, type, results.targets()}, cpu::thread_count(call.threads())); });
    return results.finish();
  }

 private:
  // A piece whose keys are nothing but nulls says nothing of their type.
  void take_key_types(const std::vector<const arrow::Schema*>& fields, const std::vector<int>& keys) {
    formats_.resize(keys.size(), "n");
    reading_.clear();
    for (size_t k = 0; k < keys.size(); ++k) {
      const KeyColumn& column = reading_.emplace_back(*fields.at(keys[k]));
      if (keys_.size() == k) keys_.push_back(column);
      if (formats_[k] == "n") formats_[k] = (keys_[k] = column).format();
      if (column.format() != "n" && column.format() != formats_[k]) {
        throw DTypeError(join("the keys", whose(*fields[keys[k]]), " have changed from Arrow's format ",
                              formats_[k], " to ", column.format(), "; give all the pieces one type"));
      }
    }
  }

  void add_chunk(const Call& call, const std::vector<const arrow::Schema*>& fields,
                 const std::vector<int>& keys, const std::vector<int>& columns, const arrow::Chunk& chunk,
                 const std::shared_ptr<void>& loan) {
    const Rows rows{chunk, 0, chunk.length};
    const auto rows_of = [&](int field) {
      return Rows{rows.count == 0 ? chunk : *chunk.children[field], rows.start(), rows.count};
    };
    RowBatch batch{rows.count, {}, nullptr};
    std::vector<Column> held;
    for (const int column : columns) {
      auto& [values, valid] = held.emplace_back(numbers_in(*fields[column], rows_of(column), loan));
      if (rows.count > 0) mark_nulls(rows, held.back());
      batch.columns.push_back({{values.view.data, rows.count, values.view.type},
                               valid ? static_cast<const uint8_t*>(valid->view.data) : nullptr});
      check_elements(call.name(), batch.columns.back().values);
    }
    if (!keys.empty()) {
      batch.key_of = [&](int64_t row, KeyList& key) {
        bool is_whole = !rows.is_null(row);
        for (size_t k = 0; is_whole && k < keys.size(); ++k)
          is_whole = reading_[k].append(rows_of(keys[k]), row, key);
        return is_whole;
      };
    }
    call.run([&] { states_.add(batch); });
  }

  KeyedStates states_;
  std::vector<KeyColumn> reading_;  // of the current piece
  std::vector<KeyColumn> keys_;
  std::vector<std::string> formats_;
};

}  // namespace

void bind_tables(nb::module_& module) {
  nb::class_<TableStates>(module, "TableStates")
      .def(nb::init<const Call&>())
      .def("add", &TableStates::add)
      .def("keys", &TableStates::keys)
      .def("describe", &TableStates::describe);
}

}  // namespace onefold::python
