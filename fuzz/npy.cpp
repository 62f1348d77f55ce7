// Any bytes as a .npy file: they are refused, or every way of reading them counts the same elements.
#include "datasets/file_lines.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onefold;
  io::Sources sources = {fuzz::source_of({data, size})};
  const io::Resources resources{.device = Device::cpu(), .threads = 1, .memory = 4096};
  try {
    if (io::recognize_table(sources[0], "")) return 0;
    const std::int64_t count =
        io::FileLines(sources, std::nullopt, std::nullopt, resources).whole_totals().count;
    fuzz::require(count <= static_cast<std::int64_t>(size), "there are more elements than bytes");
    for (const std::int64_t axis : {0, -1, 1}) {
      const io::FileLines lines(sources, std::nullopt, axis, resources);
      std::int64_t seen = 0;
      for (std::int64_t first = 0; first < lines.count() && count > 0; first += lines.tile_lines()) {
        lines.scan_runs(
            first, std::min(first + lines.tile_lines(), lines.count()),
            [&](int, std::int64_t, const detail::Elements& run, std::int64_t) { seen += run.count; });
      }
      fuzz::require(seen == count, "an axis has other elements than the whole");
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
