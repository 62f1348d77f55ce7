// The entries in doubt, one by one: first in three doubles, and then exactly.
#include <bit>

#include "cuda/matmul/teams.cuh"
#include "matmul/exact_entry.hpp"

namespace onefold::cuda {
namespace {

// A block lists the doubts of a segment of the flags.
struct RecheckJob {
  static constexpr int kMostSegment = 2048;

  Panel panel;
  int segment;
  int run;
  unsigned* any_left;
};

// A block has a piece of the depth of a group of entries, which so share their cache lines.
struct ListedJob {
  static constexpr int kGroup = 64;

  Panel panel;
  LookDoubts doubts;
  int groups;
  int run;
  int pieces;
  int64_t piece;
  ProductSum<double>* states;
  unsigned* arrivals;
};

struct DoubtList {
  static constexpr unsigned kCapacity = 2048;

  uint16_t places[kCapacity];  // of the flags in the segment
  unsigned asked;
  unsigned count;

  // Called by the whole block. A thread's `word` moves on past what has found room.
  __device__ void fill(const Panel& panel, int64_t first, int64_t end, int64_t& word) {
    __syncthreads();
    if (threadIdx.x == 0) asked = count = 0;
    __syncthreads();
    for (; word < end; word += kTeamThreads) {
      const uint32_t bits = panel.doubts_in(word);
      if (bits == 0) continue;
      unsigned at = atomicAdd(&asked, __popc(bits));
      if (at + __popc(bits) > kCapacity) break;
      for (const int bit : SetBits{bits}) places[at++] = ((word - first) * Panel::kStrip) + bit;
      atomicMax(&count, at);
    }
    __syncthreads();
  }
};

template <bool kCentred>
__device__ ProductSum<double> sum_products(const Panel& panel, const Entry& entry, const DepthTeam& team,
                                           int64_t first, int64_t end) {
  const Offsets at = panel.place(entry);
  const double row_centre = kCentred ? panel.centres[panel.line_number(false, 0, entry.row)] : 0;
  const double column_centre = kCentred ? panel.centres[panel.line_number(true, 0, entry.column)] : 0;
  const bool weighted = kCentred && panel.is_weighted();
  ProductSum<double> sum;
  with_common_types(panel.rows.type, weighted ? DType::boolean : panel.columns.type, [&]<class T>() {
    constexpr bool kAny = std::is_void_v<T>;
    struct Both {
      decltype(element_of<T>(panel.rows, 0)) x, y;
    };
    team.walk<kCentred ? (kAny ? 1 : 4) : (std::is_same_v<T, float> ? 8 : 4)>(
        first, end,
        [&](int64_t k) {
          return Both{element_of<T>(panel.rows, at.input + (k * panel.rows.step)),
                      element_of<T>(panel.columns, at.second + (k * panel.columns.step))};
        },
        [&](int64_t k, Both both) {
          const double x = both.x;
          const double y = both.y;
          if constexpr (kCentred) {
            Estimate second = centred(y, column_centre);
            if (kAny && weighted)
              second = weighed(second, panel.frequencies.weight(k), panel.reliabilities.weight(k));
            sum.add_product(centred(x, row_centre), second);
          } else {
            std::is_same_v<T, float> ? sum.add(x * y) : sum.add_product(x, y);
          }
        });
  });
  return sum;
}

__device__ __noinline__ bool settle(const Panel& panel, Entry entry, ProductSum<double> sum) {
  note(panel.out.paths, Path::recheck);
  const bool certain = panel.settle(entry, sum);
  if (certain) panel.flip_flag(entry);
  return certain;
}

__device__ int ceiling_of(int count) { return 1 << (32 - __clz(count - 1)); }

template <bool kCentred>
__global__ void __launch_bounds__(kTeamThreads, kCentred ? 2 : 3)
    recheck_kernel(const __grid_constant__ RecheckJob job) {
  __shared__ DoubtList list;
  const Panel& panel = job.panel;
  const int64_t first = int64_t{blockIdx.x} * job.segment;
  const int64_t end = lesser(first + job.segment, panel.words());
  int64_t word = first + threadIdx.x;
  do {
    list.fill(panel, first, end, word);
    const int count = static_cast<int>(list.count);
    for (int done = 0; done < count;) {
      const DepthTeam team(lesser(ceiling_of(count - done), kTeamThreads / job.run), job.run);
      const bool has_entry = done + team.item < count;
      const int place = has_entry ? list.places[done + team.item] : 0;
      const Entry entry = panel.entry_at(first + (place / Panel::kStrip), place % Panel::kStrip);
      ProductSum<double> sum;
      if (has_entry) sum = sum_products<kCentred>(panel, entry, team, 0, panel.depth);
      team.merge(sum);
      if (has_entry && team.lane == 0 && !settle(panel, entry, sum)) *job.any_left = 1;
      done += team.items;
    }
  } while (__syncthreads_or(word < end) != 0);
}

template <bool kCentred>
__global__ void __launch_bounds__(kTeamThreads, kCentred ? 2 : 3)
    listed_kernel(const __grid_constant__ ListedJob job) {
  const Panel& panel = job.panel;
  const unsigned* listed = job.doubts.listed;
  const int group = static_cast<int>(blockIdx.x) % job.groups;
  const int piece = static_cast<int>(blockIdx.x) / job.groups;
  const int all =
      static_cast<int>(listed != nullptr ? lesser(*listed, LookDoubts::kMostListed) : panel.entries());
  const int count = lesser(all - (group * ListedJob::kGroup), ListedJob::kGroup);
  if (count <= 0) return;
  const DepthTeam team(ceiling_of(count), job.run);
  const int number = (group * ListedJob::kGroup) + lesser(team.item, count - 1);
  const int line = number / static_cast<int>(panel.columns.count);
  const int batch = line / static_cast<int>(panel.rows.count);
  const Entry entry =
      listed != nullptr
          ? panel.entry_at(job.doubts.list[number] / Panel::kStrip,
                           static_cast<int>(job.doubts.list[number] % Panel::kStrip))
          : Entry{batch, line - (batch * panel.rows.count), number - (line * panel.columns.count)};
  // A second look may have settled it.
  const bool has_entry = team.item < count && panel.has(entry) && panel.is_flagged(entry);
  ProductSum<double> sum;
  if (has_entry)
    sum = sum_products<kCentred>(panel, entry, team, piece * job.piece,
                                 lesser((piece + 1) * job.piece, panel.depth));
  if (team.merge_pieces(sum, piece, job.pieces, job.states + (group * job.pieces * ListedJob::kGroup),
                        job.arrivals[group]) &&
      has_entry && team.lane == 0) {
    settle(panel, entry, sum);
  }
}

struct ExactJob {
  Panel panel;
  ExactEntry layout;
  const unsigned* any_left;
  unsigned parts;  // of a word of flags
};

__device__ __noinline__ void redo(const ExactJob& job, Entry entry) {
  const Panel& panel = job.panel;
  int64_t* state = dynamic_shared<int64_t>();
  const Offsets place = panel.place(entry);
  note(panel.out.paths, Path::exact);
  __syncthreads();
  clear_words(state, job.layout.words());
  for (int64_t first = 0; first < panel.depth; first += ExactEntry::kCapacity) {
    if (first > 0 && threadIdx.x == 0) job.layout.carry(state);
    __syncthreads();
    const int64_t end = lesser(first + ExactEntry::kCapacity, panel.depth);
    for (int64_t k = first + threadIdx.x; k < end; k += blockDim.x)
      job.layout.add_step(state, panel, place, k, SharedAdd{});
    __syncthreads();
  }
  if (threadIdx.x == 0) job.layout.put(state, panel, entry);
}

// A block for each entry. Every warp of it reads the same flags.
__global__ void __launch_bounds__(16 * kWarp) exact_kernel(const __grid_constant__ ExactJob job) {
  if (*job.any_left == 0) return;
  const Panel& panel = job.panel;
  // Doubts often come together, so neighbouring words go to different blocks, or if they are few their parts.
  const unsigned parts = job.parts;
  const int64_t units = panel.words() * parts;
  for (int64_t first = blockIdx.x; first < units; first += int64_t{gridDim.x} * kWarp) {
    const auto mine = static_cast<unsigned>(first + (int64_t{gridDim.x} * lane_id()));
    const unsigned part = kAllLanes >> (Panel::kStrip - (Panel::kStrip / parts))
                                           << (mine % parts * (Panel::kStrip / parts));
    const unsigned own = mine < units ? panel.doubts_in(mine / parts) & part : 0;
    for (const int lane : lanes_where(own != 0)) {
      const unsigned word = __shfl_sync(kAllLanes, mine / parts, lane);
      for (const int bit : SetBits{__shfl_sync(kAllLanes, own, lane)}) redo(job, panel.entry_at(word, bit));
    }
  }
}

}  // namespace

void recheck_listed(const Panel& panel, const LookDoubts& doubts, unsigned* arrivals, cudaStream_t stream) {
  const Kernel<ListedJob> kernel(panel.is_centred() ? listed_kernel<true> : listed_kernel<false>,
                                 kTeamThreads / kWarp);
  ListedJob job{panel, doubts};
  const int64_t most = doubts.listed != nullptr ? LookDoubts::kMostListed : panel.entries();
  job.groups = static_cast<int>(divide_up<int64_t>(most, ListedJob::kGroup));
  job.run = panel.rows.lies_along_lines || panel.columns.lies_along_lines ? kWarp : 1;
  job.pieces =
      static_cast<int>(lesser<int64_t>(divide_up<int64_t>(panel.depth, 256), 2 * kernel.resident_blocks()));
  job.piece = divide_up<int64_t>(divide_up<int64_t>(panel.depth, job.pieces), kWarp) * kWarp;
  const Scratch<ProductSum<double>> states(job.groups * job.pieces * ListedJob::kGroup, stream);
  job.states = states.data();
  job.arrivals = arrivals;
  kernel.launch(job.groups * job.pieces, job, stream);
}

void recheck(const Panel& panel, bool all, unsigned* any_left, cudaStream_t stream) {
  const Kernel<RecheckJob> kernel(panel.is_centred() ? recheck_kernel<true> : recheck_kernel<false>,
                                  kTeamThreads / kWarp);
  // A few doubts for each block. The entries of a word have one row and neighbouring columns.
  const int64_t segment =
      lesser<int64_t>(divide_up<int64_t>(panel.words(), all ? 2048 : 384), RecheckJob::kMostSegment);
  const int run = panel.columns.lies_along_lines ? kWarp : (panel.rows.lies_along_lines && !all ? 8 : 1);
  const auto longest_run = static_cast<unsigned>(greater<int64_t>(lesser<int64_t>(run, panel.depth / 8), 1));
  kernel.launch(divide_up(panel.words(), segment),
                {panel, static_cast<int>(segment), static_cast<int>(std::bit_floor(longest_run)), any_left},
                stream);
}

void redo_exactly(const Panel& panel, const unsigned* any_left, cudaStream_t stream) {
  const ExactJob job{panel, ExactEntry(panel), any_left, panel.words() < 1 << 14 ? 32U : 1U};
  const Kernel<ExactJob> kernel(exact_kernel, panel.depth > 8192 ? 16 : 1,
                                job.layout.words_with_room() * static_cast<int>(sizeof(int64_t)));
  // An odd number, so that a column's flags are spread over all.
  kernel.launch(lesser<int64_t>(panel.entries(), kernel.resident_blocks() - 1) | 1, job, stream);
}

}  // namespace onefold::cuda
