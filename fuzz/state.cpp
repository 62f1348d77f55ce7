// Any bytes as a saved state: they are refused, or they merge, give results and can be saved again. The
// checksums are mended first, or no change would get past them.
#include "datasets/state.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "input.hpp"
#include "onefold/summary.hpp"

namespace onefold::fuzz {
namespace {

void seal(std::span<std::byte> bytes) {
  const std::uint64_t sum = detail::checksum(bytes.first(bytes.size() - 8));
  std::memcpy(bytes.last(8).data(), &sum, 8);
}

void describe(DType type, const detail::Totals& totals) {
  Description<std::int64_t> found{};
  detail::Query query = detail::description_query<std::int64_t, void>();
  query.integer_sum = query.wide_sum = !is_float(type);
  detail::SummaryState{.type = type, .totals = totals}.result(query, {.skip_nan = true, .ddof = 1}, &found);
}

void use(const io::State& state) {
  for (const detail::Totals& line : state.lines) describe(state.type, line);
  for (const io::TableColumn& column : state.columns) describe(column.type(), column.totals());
  for (const std::int64_t key : state.groups.sorted()) {
    for (const io::GroupedColumn& column : state.groups.columns) {
      for (const detail::StateArray* states : {&column.reals, &column.integers})
        describe(states->kind().type, states->totals(key));
    }
  }
}

}  // namespace
}  // namespace onefold::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onefold;
  constexpr std::size_t kSummaryBytes = 952;
  const auto given = std::as_bytes(std::span(data, size));
  std::vector<std::byte> bytes(given.begin(), given.end());
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (std::size_t at = text.find("1FOLDSUM"); at < size && at + kSummaryBytes <= size;
       at = text.find("1FOLDSUM", at + 1))
    fuzz::seal(std::span(bytes).subspan(at, kSummaryBytes));
  if (size >= 8) fuzz::seal(bytes);
  std::optional<io::State> state;
  try {
    state = io::State::from_bytes(bytes);
  } catch (const FileError&) {
    return 0;
  }
  fuzz::use(*state);
  bytes = state->to_bytes();
  fuzz::require(io::State::from_bytes(bytes).to_bytes() == bytes, "a state changes when it is saved again");
  try {
    state->merge(*state);
    fuzz::use(*state);
    std::vector<std::string> notes;
    if (!state->columns.empty()) io::numeric_columns(*state, notes);
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
