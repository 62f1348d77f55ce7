// Any bytes as a table: small chunks without SIMD give the state or the error that one large chunk gives with
// it, and the quick parser of numbers agrees with the careful one. The last byte chooses options.
#include <bit>

#include "cpu/isa.hpp"
#include "input.hpp"
#include "tables/tables.hpp"

namespace onefold::fuzz {
namespace {

text::TableOptions options_of(unsigned choice) {
  text::TableOptions options;
  if (choice / 32 == 3) {
    options.totals = (choice & 1) != 0 ? text::TotalRows::drop : text::TotalRows::refuse;
    options.backslashes = (choice & 2) != 0;
    options.short_rows = (choice & 4) != 0;
    if ((choice & 8) != 0) options.missing = {"8,9"};
    if ((choice & 16) != 0) options.encoding = "cp1252";
  }
  if (choice < 128) return options;
  if ((choice & 3) != 0) options.delimiter = ",; "[(choice & 3) - 1];
  if ((choice & 4) != 0) options.decimal = ',';
  if ((choice & 8) != 0) options.missing = {"-9", "*"};
  if ((choice & 48) == 16) options.header = (choice & 1) != 0;
  if ((choice & 48) == 32) options.columns = {"1"};
  if ((choice & 48) == 48) options.quotes = false;
  if ((choice & 64) != 0) options.skip_footer = options.skip_rows = 1;
  return options;
}

std::string outcome(io::Source source, const text::TableOptions& options, std::int64_t memory) {
  try {
    if (!io::recognize_table(source, options.encoding)) return "";
    const io::Tables tables({source}, options, {.device = Device::cpu(), .threads = 1, .memory = memory});
    std::vector<std::string> notes;
    io::numeric_columns(tables.state(), notes);
    const std::vector<std::byte> bytes = tables.state().to_bytes();
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  } catch (const FileError& error) {
    return error.what();
  }
}

void compare_parsers(std::string text) {
  text.append(text::kPadding, '\n');
  for (const char* at = text.data(); *at != '\n'; ++at) {
    const text::QuickNumber quick = text::quick_number(at, '.');
    if (quick.end == nullptr) continue;
    const auto careful = text::read_number({at, quick.end}, '.', false);
    require(careful &&
                std::bit_cast<std::uint64_t>(careful->value) == std::bit_cast<std::uint64_t>(quick.value) &&
                quick.whole == (careful->kind == text::NumberKind::int64),
            "the parsers of numbers differ");
  }
}

}  // namespace
}  // namespace onefold::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onefold::fuzz;
  if (size < 2) return 0;
  compare_parsers({data, data + std::min<std::size_t>(size, 64)});
  const onefold::text::TableOptions options = options_of(data[size - 1]);
  const onefold::io::Source source = source_of({data, size - 1});
  static const onefold::cpu::Isa widest = onefold::cpu::current_isa();
  onefold::cpu::use_isa(onefold::cpu::Isa::scalar);
  const std::string plain = outcome(source, options, 8 * (1 + (size % 37)));
  onefold::cpu::use_isa(widest);
  require(outcome(source, options, 1 << 20) == plain, "the chunks or the instructions change the outcome");
  return 0;
}
