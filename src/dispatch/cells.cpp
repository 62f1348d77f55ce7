// The compiled half of Accumulators.
#include "cpu/reduce/cells.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "cuda/arrays.hpp"
#include "cuda/backend.hpp"
#include "cuda/cells.hpp"
#include "onefold/accumulator/accumulators.hpp"
#include "onefold/detail/functor_core.hpp"

namespace onefold::detail {
namespace {

// A plane of more cells has enough cache lines for a GPU.
constexpr size_t kMostInterleaved = 1 << 14;

// With no range, the words are an Accumulator's. Those of float64 products would take 664 bytes, so these
// reach up to the largest float64, and down as far as 400 bytes do.
template <class T>
CellTable words_for_any() {
  using Scale = WordScale<T>;
  CellTable table{.lowest = Scale::kLowest, .count = Scale::kCount};
  if constexpr (std::is_same_v<T, double>) {
    table.lowest += 14 * Scale::kRadix;
    table.count = words_for(1024 - table.lowest, Scale::kRadix);
  }
  if constexpr (!std::is_integral_v<T>) {
    table.least = 1;
    table.greatest = FloatLayout<T>::kInfinity - 1;
  }
  return table;
}

// The words are placed so that the greatest terms, and as many others as can, go to the same ones.
template <class T>
CellTable words_for_range(TermRange range) {
  constexpr int kRadix = WordScale<T>::kRadix;
  const DefaultFloatMode mode;
  if (!(range.least >= 0 && range.least <= range.greatest)) {
    throw ArgumentError(join("Accumulators: the range is [", number_text(range.least), ", ",
                             number_text(range.greatest),
                             "]; it is of magnitudes, and the least comes first"));
  }
  const auto nearest = [](double bound) {
    using Limits = std::numeric_limits<T>;
    return static_cast<T>(std::clamp<double>(bound, Limits::denorm_min(), Limits::max()));
  };
  const T least = nearest(range.least);
  const T greatest = nearest(range.greatest);
  const int top = Decoded<T>(greatest).exponent;
  const int lowest = top + 1 - (kRadix * divide_up(top + 1 - Decoded<T>(least).exponent, kRadix));
  return {.lowest = lowest,
          .count = words_for(top + std::numeric_limits<T>::digits - lowest, kRadix),
          .least = bit_cast<BitsOf<T>>(least),
          .greatest = bit_cast<BitsOf<T>>(greatest)};
}

CellTable plan_words(DType type, std::optional<TermRange> range) {
  if (type == DType::float32) return range ? words_for_range<float>(*range) : words_for_any<float>();
  if (type == DType::float64) return range ? words_for_range<double>(*range) : words_for_any<double>();
  return words_for_any<int64_t>();
}

// Adds up one plane's words of all ranks, and the carries from the plane below. What a word cannot hold is
// left in `carries`. Returns whether there is any.
bool sum_over_ranks(std::vector<int64_t>& words, std::vector<int64_t>& carries, int radix, int64_t ranks,
                    const CellStore::Combine& sum, const CellStore::Combine& bitwise_or) {
  const auto count = static_cast<int>(words.size());
  uint64_t sizes = 0;
  for (const int64_t word : words) sizes |= word < 0 ? -static_cast<uint64_t>(word) : word;
  auto size = static_cast<int64_t>(sizes);
  bitwise_or(&size, 1);
  std::vector<int64_t> highs;
  if (std::bit_width<uint64_t>(size) + std::bit_width<uint64_t>(ranks) > 63) {
    highs.reserve(count);
    for (int64_t& word : words) highs.push_back(std::exchange(word, word & 0xffffffff) >> 32);
    sum(highs.data(), count);
  }
  if (size != 0) sum(words.data(), count);
  bool has_carry = false;
  for (int k = 0; k < count; ++k) {
    const int128 total = (highs.empty() ? 0 : int128{highs[k]} << 32) + words[k] + carries[k];
    words[k] = static_cast<int64_t>(total);
    carries[k] = static_cast<int64_t>((total - words[k]) >> radix);
    has_carry |= carries[k] != 0;
  }
  return has_carry;
}

}  // namespace

CellStore::CellStore(DType type, size_t cells, Device device, std::optional<TermRange> range)
    : table_(plan_words(type, range)), type_(type), device_(device), range_(range) {
  const double bytes = sizeof(CellNotes) + (8.0 * (table_.count + 1) * static_cast<double>(cells));
  if (bytes > 0x1p53) throw OutOfMemory(join("Accumulators: ", cells, " cells need ", size_text(bytes)));
  std::shared_ptr<void> memory;
  if (device.is_gpu()) {
    cuda::with_device(device, [&] { memory = cuda::allocate_cells(static_cast<size_t>(bytes)); });
  } else {
    memory = cpu::allocate_cells(bytes);
  }
  table_.notes = static_cast<CellNotes*>(memory.get());
  table_.cells = static_cast<int64_t>(cells);
  const bool is_interleaved = device.is_gpu() && cells <= kMostInterleaved;
  table_.plane_stride = is_interleaved ? 1 : table_.cells;
  table_.cell_stride = is_interleaved ? table_.count + 1 : 1;
  memory_ = std::move(memory);
}

void CellStore::clear(Stream stream) {
  if (!memory_) return;
  if (!device_.is_gpu()) return cpu::clear_cells(table_, threads_);
  cuda::with_device(device_, [&] { cuda::clear_cells(table_, stream); });
}

void CellStore::round(DType result, void* target, Delivery delivery, Stream stream) const {
  constexpr const char* kName = "values";
  if (!memory_) return;
  if (target == nullptr && table_.cells > 0) throw ArgumentError("values: the target of into() is null");
  Query query{.rounded_type = result, .integer_sum = !is_float(result)};
  query.want(kSum);
  Faults faults;
  Outputs outputs{query, result, Targets::only(target), &faults};
  if (device_.is_gpu()) {
    Context context{stream, delivery != Delivery::queued, delivery == Delivery::to_host};
    context.defers_faults = !context.waits && !range_ && is_float(result);
    const cuda::Extent cells{table_.notes, sizeof(CellNotes), "the cells"};
    cuda::Output output{target, size_of(result), table_.cells};
    cuda::deliver(kName, {&cells, 1}, {&output, 1}, context, [&] {
      outputs.targets = Targets::only(output.data);
      cuda::catch_faults(kName, outputs, table_.cells, context,
                         [&](const Outputs& out) { cuda::round_cells(table_, type_, out, stream); });
    });
  } else if (delivery == Delivery::queued) {
    throw ArgumentError("values: the cells are on the host, so there is no stream to queue on");
  } else if (delivery == Delivery::in_place && memory_of(target) == Memory::device) {
    throw ArgumentError("values: the cells are on the host, and the target of into() is on a GPU");
  } else {
    cpu::round_cells(table_, type_, outputs, threads_);
  }

  if (faults.cell.found())
    throw ArgumentError(join("values: a term was added at an index outside [0, ", table_.cells, ")"));
  if (faults.range.found()) {
    throw ArgumentError(
        join("values: cell ", faults.range.place(), " was given a term outside the range ",
             range_ ? join("[", number_text(range_->least), ", ", number_text(range_->greatest), "]")
                    : join("of ", name_of(type_))));
  }
  if (faults.overflow.found())
    throw OverflowError(join("values: cell ", faults.overflow.place(), " does not fit in ", name_of(result)));
}

void CellStore::add_others(const Combine& sum, const Combine& bitwise_or, Stream stream) {
  constexpr int64_t kSliceCells = 1 << 20;
  if (!memory_) return;
  int64_t ranks = 1;
  sum(&ranks, 1);
  const auto copy = [&](int64_t* to, int to_stride, const int64_t* from, int from_stride, size_t count) {
    if (!device_.is_gpu()) return static_cast<void>(std::memcpy(to, from, 8 * count));
    cuda::with_device(device_, [&] { cuda::copy_words(to, to_stride, from, from_stride, count, stream); });
  };
  std::array<int64_t, sizeof(CellNotes) / 8> all_notes{};
  auto* const own_notes = reinterpret_cast<int64_t*>(table_.notes);
  copy(all_notes.data(), 1, own_notes, 1, all_notes.size());
  bitwise_or(all_notes.data(), static_cast<int>(all_notes.size()));
  auto notes = bit_cast<CellNotes>(all_notes);
  const UsedPlanes used = table_.used_planes(notes);
  const int radix = type_ == DType::float32 ? WordScale<float>::kRadix : WordScale<double>::kRadix;

  // Every choice here follows from what all ranks know, so all make the same calls.
  for (int64_t first = 0; first < table_.cells; first += kSliceCells) {
    std::vector<int64_t> words(std::min(kSliceCells, table_.cells - first));
    std::vector<int64_t> carries(words.size());
    const auto change_plane = [&](int word, const auto& change) {
      copy(words.data(), 1, table_.at(word, first), table_.cell_stride, words.size());
      change();
      copy(table_.at(word, first), table_.cell_stride, words.data(), 1, words.size());
      notes.used[word] = 1;
    };
    bool has_carry = false;
    for (int word = used.first; word < table_.count && (word < used.end || has_carry); ++word)
      change_plane(word, [&] { has_carry = sum_over_ranks(words, carries, radix, ranks, sum, bitwise_or); });
    if (!used.has_marks && !has_carry) continue;
    change_plane(table_.count, [&] {
      for (size_t k = 0; k < words.size(); ++k) words[k] |= carries[k] != 0 ? kMetOutlier : 0;
      bitwise_or(words.data(), static_cast<int>(words.size()));
    });
  }
  all_notes = bit_cast<decltype(all_notes)>(notes);
  copy(own_notes, 1, all_notes.data(), 1, all_notes.size());
}

}  // namespace onefold::detail
