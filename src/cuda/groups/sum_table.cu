// Sums by label in a SumTable, with atomic additions. While they fit, a block has its own copies of the cells
// in shared memory; otherwise it has those of the frequent ones.
#include <algorithm>
#include <bit>

#include "cuda/arrays.hpp"
#include "cuda/groups/groups.hpp"
#include "cuda/reduce/batch.cuh"
#include "cuda/reduce/hot_keys.cuh"
#include "groups/sum_table.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

constexpr int kWarps = 16;
constexpr int kThreads = kWarps * kWarp;
constexpr int kPutWarps = 4;
constexpr int kHotBytes = 48 << 10;

// A block hands in its cells before they can overflow.
constexpr int kMostInRound = 1 << (62 - TableScale::kBits);

// What the kernels find out, on the GPU.
struct Findings {
  int lowest;  // of the scale
  unsigned is_too_wide;
  unsigned spills;  // that cells asked for
};

struct TableJob {
  KeyedLines keyed;
  SumOutput output;
  SumTable table;  // but for the `lowest` of its scale
  Findings* found;
  bool may_decline;
  bool is_vector;     // the data and the labels are contiguous, with no mask, and a label has 32 bits or more
  uint64_t no_group;  // then the bits of a label that is skipped, or 0
  unsigned most_spills;
  int round_rows;
  int copies;  // of each cell in shared memory: a power of two, or 0 if there are only `slots` cells
  int slots;
  int log_spacing;  // of the lanes that write results

  // The cells that one pass over the data adds to.
  unsigned band_first;
  unsigned band_cells;

  __device__ SumTable scaled_table() const {
    SumTable scaled = table;
    scaled.scale.lowest = found->lowest;
    return scaled;
  }
};

__global__ void __launch_bounds__(1024) sample_kernel(const __grid_constant__ TableJob job) {
  constexpr int kEach = TableScale::kSampled / 1024;
  __shared__ unsigned counts[TableScale::kFields];
  __shared__ unsigned best;
  int fields[kEach];
#pragma unroll
  for (int k = 0; k < kEach; ++k) fields[k] = TableScale::sampled_field(job.keyed, (k * 1024) + threadIdx.x);
  clear_words(counts, TableScale::kFields);
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  unsigned sampled = 0;
#pragma unroll
  for (const int field : fields) {
    if (field >= 0) atomicAdd(counts + field, 1);
    sampled += __syncthreads_count(field >= 0);
  }
  for (int top = threadIdx.x; top < TableScale::kFields; top += 1024) {
    if (counts[top] != 0) atomicMax(&best, TableScale::score(job.table.type, counts, top));
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  job.found->lowest = TableScale::of_score(job.table.type, best).lowest;
  job.found->is_too_wide = job.may_decline && !TableScale::holds_enough(best, sampled) ? 1 : 0;
}

// The first thread that needs a cell's spill takes one and clears it, while any others wait. If none is left
// the parts are dropped, and the host starts again with more.
__device__ void spill(const TableJob& job, int cell, const DigitParts& parts) {
  const SumTable& table = job.table;
  const volatile uint32_t* known = table.marks + cell;
  uint32_t mark = *known;
  if (mark >> SumTable::kMarkBits == 0 && (atomicOr(table.marks + cell, kClaimsSpill) & kClaimsSpill) == 0) {
    const unsigned taken = atomicAdd(&job.found->spills, 1) + 1;
    mark = taken << SumTable::kMarkBits;
    for (int k = 0; taken <= job.most_spills && k < table.spill_digits(); ++k) table.spill_of(mark)[k] = 0;
    __threadfence();
    atomicOr(table.marks + cell, mark);
  }
  while (mark >> SumTable::kMarkBits == 0) mark = *known;
  __threadfence();
  if (mark >> SumTable::kMarkBits <= job.most_spills)
    parts.add_to(table.spill_of(mark), [](int64_t& digit, int64_t part) { add_to_global(digit, part); });
}

__device__ __noinline__ void spill_overflow(const TableJob& job, int cell, int word, int64_t part) {
  spill(job, cell, job.scaled_table().overflow(word, part));
}

// False if it is skipped.
__device__ __noinline__ bool add_misfit(const TableJob& job, int cell, uint64_t bits) {
  const SumTable& table = job.table;
  if (job.output.outputs.query.skip_nan && is_nan_bits(table.type, bits)) return false;
  if (const Scaled value(table.type, bits); value.finite) {
    spill(job, cell, table.spilled(value));
  } else if ((table.marks[cell] & table.mark_of(bits)) == 0) {
    atomicOr(table.marks + cell, table.mark_of(bits));
  }
  return true;
}

// Returns what the word had, or 0 if there is nothing to add.
__device__ int64_t add_to_word(int64_t* word, int64_t part) { return part == 0 ? 0 : fetch_add(*word, part); }

// Past the cache, which is for the table.
template <int kCount, class OffsetOf>
__device__ __forceinline__ void load_streamed(int size, const void* data, OffsetOf offset,
                                              uint64_t (&bits)[kCount]) {
  const auto load = [&]<class Word>(Word) {
#pragma unroll
    for (int k = 0; k < kCount; ++k) bits[k] = __ldcs(static_cast<const Word*>(data) + offset(k));
  };
  if (size >= 4) return size == 4 ? load(uint32_t{}) : load(uint64_t{});
  size == 2 ? load(uint16_t{}) : load(uint8_t{});
}

// A thread's elements of a round.
template <int kCount>
struct Members {
  uint64_t bits[kCount];
  int cells[kCount];  // -1 for an element that does not count

  // `first` counts the round's elements, of which there are `end`. An element has `size` bytes.
  __device__ __forceinline__ Members(const TableJob& job, int size, int64_t first_row, int first, int end) {
    const bool is_whole = first + ((kCount - 1) * kThreads) < end;
    if (!job.is_vector || !is_whole || !read_vector(job, size, first_row + first))
      read_any(job, size, first_row, first, end);
  }

 private:
  // False after a bad label.
  __device__ __forceinline__ bool read_vector(const TableJob& job, int size, int64_t row) {
    const Lines& lines = job.keyed.lines;
    const auto offset = [&](int k) { return row + (k * kThreads); };
    uint64_t labels[kCount];
    load_streamed(size, lines.data, offset, bits);
    load_streamed(size_of(lines.key_type) == 4 ? 4 : 8, lines.keys, offset, labels);
    bool are_good = true;
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      cells[k] = job.keyed.is_group(labels[k]) ? static_cast<int>(labels[k]) : -1;
      are_good &= cells[k] >= 0 || labels[k] == job.no_group;
    }
    return are_good;
  }

  __device__ __forceinline__ void read_any(const TableJob& job, int size, int64_t first_row, int first,
                                           int end) {
    const KeyedLines& keyed = job.keyed;
    const Lines& lines = keyed.lines;
    const auto columns = static_cast<unsigned>(keyed.columns());
    const unsigned reciprocal = (UINT32_MAX / columns) + 1;
    const Offsets& down = lines.reduced.loops[0].stride;
    const Offsets& along = lines.kept.loops[0].stride;
    int64_t rows[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      // Past the end, the last element is read again.
      const auto element = static_cast<unsigned>(lesser(first + (k * kThreads), end - 1));
      const unsigned row = columns == 1 ? element : __umulhi(element, reciprocal);
      cells[k] = static_cast<int>(element - (row * columns));
      rows[k] = first_row + row;
    }
    uint64_t labels[kCount];
    load_streamed(
        size, lines.data, [&](int k) { return (rows[k] * down.input) + (cells[k] * along.input); }, bits);
    load_streamed(size_of(lines.key_type), lines.keys, [&](int k) { return rows[k] * down.result; }, labels);
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const int64_t label =
          integer_of(lines.key_type, lines.key_type == DType::boolean && labels[k] != 0 ? 1 : labels[k]);
      bool counts = first + (k * kThreads) < end;
      if (lines.mask != nullptr) counts &= lines.mask[(rows[k] * down.mask) + (cells[k] * along.mask)] != 0;
      if (!keyed.is_group(label)) {
        if (keyed.is_fault(label) && (counts || columns > 1)) job.output.outputs.faults->key.report(rows[k]);
        counts = false;
      }
      cells[k] = counts ? cells[k] + static_cast<int>(label * columns) : -1;
    }
  }
};

// Splits elements into their parts. T is float, double, ShortFloat, or void for any integers.
template <class T>
class Splitter {
 public:
  static constexpr int kMostWords = kReadsFloat32<T> ? 1 : 2;

  __device__ explicit Splitter(const SumTable& table)
      : type_(table.type),
        words_(table.scale.words),
        limit_(words_ == 0 ? infinity<double>() : table.scale.limit()),
        shifters_{table.scale.shifter(0), table.scale.shifter(kMostWords - 1)} {}

  __device__ int size() const { return std::is_void_v<T> ? size_of(type_) : sizeof(StoredFor<T>); }

  // False for a misfit, whose parts are 0.
  __device__ __forceinline__ bool split(uint64_t bits, int64_t (&parts)[kMostWords]) const {
    bool fits = true;
    if constexpr (std::is_void_v<T>) {
      constexpr int kBits = TableScale::kBits;
      const int64_t value = integer_of(type_, type_ == DType::boolean && bits != 0 ? 1 : bits);
      const int64_t low = static_cast<int64_t>(bits << (64 - kBits)) >> (64 - kBits);
      const int64_t high = type_ == DType::int64 ? value >> kBits : static_cast<int64_t>(bits >> kBits);
      parts[0] = words_ == 2 ? high + (low < 0 ? 1 : 0) : (words_ == 1 ? value : 0);
      parts[1] = words_ == 2 ? low : 0;
    } else {
      double rest = bit_cast<double>(bits);
      if constexpr (kReadsFloat32<T>)
        rest = __uint_as_float(widened<T>(type_, static_cast<StoredFor<T>>(bits)));
      fits = absolute(rest) < limit_;
#pragma unroll
      for (int word = 0; word < kMostWords; ++word)
        parts[word] = TableScale::take_part<int64_t>(rest, shifters_[word]);
      fits &= words_ == 0 || rest == 0;
      if (!fits || words_ == 0) parts[0] = parts[kMostWords - 1] = 0;
    }
    return fits;
  }

 private:
  DType type_;
  int words_;
  double limit_;
  double shifters_[2];
};

// Merges the block's cells, which are [slot][word][copy], into the table.
template <class CellIn>
__device__ void hand_in(const TableJob& job, const int64_t* own, int slots, int copies, CellIn cell_in) {
  const int pitch = job.table.pitch();
  __syncthreads();
  for (int k = threadIdx.x; k < slots * pitch; k += kThreads) {
    int64_t part = 0;
    for (int copy = 0; copy < copies; ++copy) part += own[(k * copies) + ((copy + k) & (copies - 1))];
    if (part == 0) continue;
    const int cell = cell_in(k / pitch);
    if (has_wrapped(add_to_word(job.table.words + (cell * pitch) + (k % pitch), part), part))
      spill_overflow(job, cell, k % pitch, part);
  }
}

template <class T, bool kAllShared>
__global__ void __launch_bounds__(kThreads, 2) add_kernel(const __grid_constant__ TableJob job) {
  constexpr int kCount = 4;
  constexpr int kMostWords = Splitter<T>::kMostWords;
  if (job.found->is_too_wide != 0) return;
  const KeyedLines& keyed = job.keyed;
  const SumTable& table = job.table;
  const Splitter<T> splitter(job.scaled_table());
  const int words = table.scale.words;
  const int pitch = table.pitch();
  const int slots = kAllShared ? static_cast<int>(keyed.results()) : job.slots;
  const int copies = kAllShared ? job.copies : 1;
  int64_t* shared = dynamic_shared<int64_t>();
  const HotKeys hot{reinterpret_cast<unsigned long long*>(shared), static_cast<unsigned>(slots)};
  int64_t* own = kAllShared ? shared : shared + slots;
  int64_t* mine = own + (lane_id() & (copies - 1));

  for (int64_t row = int64_t{blockIdx.x} * job.round_rows; row < keyed.rows();
       row += int64_t{gridDim.x} * job.round_rows) {
    __syncthreads();
    clear_words(shared, slots * ((pitch * copies) + (kAllShared ? 0 : 1)));
    __syncthreads();
    const auto end = static_cast<int>(lesser<int64_t>(job.round_rows, keyed.rows() - row) * keyed.columns());
#pragma unroll 1
    for (int first = threadIdx.x; first < end; first += kCount * kThreads) {
      const Members<kCount> members(job, splitter.size(), row, first, end);
      int64_t parts[kCount][kMostWords];
      int64_t before[kCount][kMostWords] = {};
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        const int cell = members.cells[k];
        const bool fits = splitter.split(members.bits[k], parts[k]);
        if (kAllShared ? cell < 0 : static_cast<unsigned>(cell) - job.band_first >= job.band_cells) continue;
        if (!fits && !add_misfit(job, cell, members.bits[k])) continue;
        if (const int slot = kAllShared ? cell : hot.claim(cell); slot >= 0) {
#pragma unroll
          for (int word = 0; word < kMostWords; ++word)
            SharedAdd{}(mine[((slot * pitch) + word) * copies], parts[k][word]);
          // A count stays within the word's lower half.
          if (table.counts)
            atomicAdd(reinterpret_cast<unsigned*>(mine + (((slot * pitch) + words) * copies)), 1);
        } else {
#pragma unroll
          for (int word = 0; word < kMostWords; ++word)
            before[k][word] = add_to_word(table.words + (cell * pitch) + word, parts[k][word]);
          if (table.counts) add_to_global(table.words[(cell * pitch) + words], 1);
        }
      }
      // Only now, so that the additions are in flight together.
#pragma unroll
      for (int k = 0; k < kCount * kMostWords && !kAllShared; ++k) {
        const int64_t part = parts[k / kMostWords][k % kMostWords];
        if (has_wrapped(before[k / kMostWords][k % kMostWords], part))
          spill_overflow(job, members.cells[k / kMostWords], k % kMostWords, part);
      }
    }
    hand_in(job, own, slots, copies,
            [&](int slot) { return kAllShared ? slot : static_cast<int>(hot.key_in(slot)); });
  }
}

__global__ void __launch_bounds__(kPutWarps* kWarp) put_sums_kernel(const __grid_constant__ TableJob job) {
  __shared__ SumRoom rooms[kPutWarps];
  const KeyedLines& keyed = job.keyed;
  if (job.output.outputs.faults->key.found() || job.found->is_too_wide != 0 ||
      job.found->spills > job.most_spills)
    return;
  const SumTable table = job.scaled_table();
  const auto columns = static_cast<unsigned>(keyed.columns());
  const auto cell = static_cast<unsigned>(thread_in_grid() >> job.log_spacing);
  const Offsets at = keyed.result(keyed.column(cell % columns), cell / columns);
  bool in_doubt = false;
  if (cell < keyed.results() && (lane_id() & ((1 << job.log_spacing) - 1)) == 0) {
    SumState sum;
    table.add_cell_to(cell, sum);
    in_doubt = !job.output.put(at, sum);
  }
  SumRoom& room = rooms[warp_id()];
  take_turns(in_doubt, &room, SumRoom::kZeroedWords, [&] {
    job.scaled_table().add_cell_to(cell, room);
    job.output.put_exactly(at, room);
  });
}

template <bool kAllShared>
auto kernel_that_adds(const TableJob& job) {
  const DType type = job.table.type;
  if (type == DType::float32) return &add_kernel<float, kAllShared>;
  if (type == DType::float64) return &add_kernel<double, kAllShared>;
  return is_float(type) ? &add_kernel<ShortFloat, kAllShared> : &add_kernel<void, kAllShared>;
}

// Additions that miss the cache take so long that reading the data again, for each part of the table that
// fits, is faster.
int64_t bands_for(const TableJob& job) {
  constexpr int kMostBands = 6;
  const int64_t bands =
      divide_up<int64_t>(16 * job.keyed.results() * job.table.pitch(), attribute_of(cudaDevAttrL2CacheSize));
  return bands > 1 && bands <= kMostBands && job.keyed.rows() > 2 * job.keyed.groups ? bands : 1;
}

void launch_additions(TableJob job, Stream stream) {
  const KeyedLines& keyed = job.keyed;
  const Lines& lines = keyed.lines;
  const int key_size = size_of(lines.key_type);
  job.is_vector = keyed.columns() == 1 && keyed.groups > 0 && lines.is_regular() && lines.stride() == 1 &&
                  lines.reduced.loops[0].stride.result == 1 && key_size >= 4;
  job.no_group = keyed.is_fault(-1) ? 0 : UINT64_MAX >> (64 - (8 * key_size));
  const int64_t copy_bytes = std::max<int64_t>(keyed.results(), 1) * job.table.pitch() * 8;
  job.copies = static_cast<int>(std::bit_floor(std::min<uint64_t>(most_shared_bytes() / copy_bytes, kWarp)));
  while (job.copies > 1 && job.copies * copy_bytes > kHotBytes) job.copies /= 2;
  // More slots catch more of Zipf's labels, as long as a multiprocessor still holds two blocks.
  const int hot_bytes = std::clamp(most_shared_bytes() * 3 / 7, kHotBytes, 2 * kHotBytes);
  job.slots = hot_bytes / (8 * (1 + job.table.pitch()));
  const Kernel<TableJob> kernel(job.copies > 0 ? kernel_that_adds<true>(job) : kernel_that_adds<false>(job),
                                kWarps,
                                job.copies > 0 ? static_cast<int>(job.copies * copy_bytes) : hot_bytes);
  // Each block has as many rounds as any other. A short one would spend its time clearing its cells.
  const int64_t most_rows = kMostInRound / keyed.columns();
  const int64_t turns = divide_up(keyed.rows() + 1, most_rows * kernel.resident_blocks());
  job.round_rows =
      static_cast<int>(std::max(divide_up(keyed.rows(), turns * kernel.resident_blocks()), most_rows / 16));
  const int64_t blocks =
      std::min<int64_t>(divide_up<int64_t>(keyed.rows(), job.round_rows), kernel.resident_blocks());
  const int64_t bands = bands_for(job);
  job.band_cells = static_cast<unsigned>(divide_up(keyed.results(), bands));
  for (int band = 0; band < bands; ++band, job.band_first += job.band_cells)
    kernel.launch(blocks, job, stream);
}

}  // namespace

bool sum_in_table(const KeyedLines& keyed, const SumOutput& output, const Context& context) {
  const Stream stream = context.stream;
  const int64_t cells = keyed.results();
  TableJob job{keyed, output, SumTable::for_query(keyed.lines.type, output.outputs.query)};
  job.may_decline = !defers_faults(context);
  // A call that cannot wait to hear that it needs more has a spill for every cell that an element can reach.
  const int64_t all = std::min(cells, keyed.rows() * keyed.columns());
  job.most_spills = static_cast<unsigned>(job.may_decline ? std::min(all, 4096 + (cells / 64)) : all);
  // Where the cells are few, any in doubt are rounded side by side.
  job.log_spacing = cells <= 4096 ? 5 : 0;
  while (true) {
    const int64_t words = cells * job.table.pitch();
    const auto cleared = Scratch<int64_t>::zeroed(words + divide_up<int64_t>(cells, 2) + 2, stream);
    const Scratch<int64_t> spills(size_t{job.most_spills} * job.table.spill_digits(), stream);
    static_assert(sizeof(Findings) <= 16);
    job.table.words = cleared.data();
    job.found = reinterpret_cast<Findings*>(cleared.data() + words);
    job.table.marks = reinterpret_cast<uint32_t*>(cleared.data() + words + 2);
    job.table.spills = spills.data();
    if (job.table.needs_sample()) Kernel<TableJob>(sample_kernel, 32).launch(1, job, stream);
    launch_additions(job, stream);
    Kernel<TableJob>(put_sums_kernel, kPutWarps)
        .launch_warps(divide_up<int64_t>(cells << job.log_spacing, kWarp), job, stream);
    if (!job.may_decline) return true;
    Findings found{};
    copy_to_host(&found, job.found, sizeof found, stream);
    if (found.spills <= job.most_spills) return found.is_too_wide == 0;
    // With room to spare, since which words overflow depends on the order.
    job.most_spills = static_cast<unsigned>(std::min<int64_t>(all, found.spills + (found.spills / 8)));
  }
}

}  // namespace onefold::cuda
