// Turns hits, found in any order, into a list. A thread takes one hit and finds its place: in a short run by
// counting those before it, and then in ever longer ones by merging. So rows of any length keep the GPU busy.
#include <algorithm>
#include <cub/device/device_scan.cuh>

#include "base/text.hpp"
#include "cuda/pair_lists.hpp"
#include "cuda/pairs/partition_point.cuh"
#include "cuda/pairs/tasks.cuh"
#include "onefold/error.hpp"
#include "pairs/displacement.hpp"

namespace onefold::cuda {
namespace {

constexpr const char* kOperation = "pairs";
constexpr int kMarked = 256;
constexpr int kFirstRun = 128;

// The hits that are sorted at a time, so that they stay in the L2 cache.
constexpr int64_t kMostSorted = 1 << 21;
constexpr int64_t kLeastSorted = 1 << 12;

struct Counts {
  const uint32_t* narrow;
  int64_t* wide;
  int64_t rows;
};

__global__ void widen_kernel(const Counts counts) {
  if (thread_in_grid() < counts.rows) counts.wide[thread_in_grid()] = counts.narrow[thread_in_grid()];
}

struct Lengths {
  unsigned long long hits;
  unsigned long long longest;
};

struct LengthsArguments {
  int64_t* starts;  // all but the first are there
  const int64_t* counts;
  int64_t rows;
  Lengths* lengths;
};

__global__ void lengths_kernel(const LengthsArguments arguments) {
  if (thread_in_grid() == 0) {
    arguments.starts[0] = 0;
    arguments.lengths->hits = arguments.starts[arguments.rows];
  }
  unsigned long long longest = 0;
  for (int64_t row = thread_in_grid(); row < arguments.rows; row += threads_in_grid())
    longest = greater<unsigned long long>(longest, arguments.counts[row]);
  longest = warp_greatest(longest);
  if (lane_id() == 0) atomicMax(&arguments.lengths->longest, longest);
}

// Coordinate k of the vector from row i to the nearest image of column j.
__device__ double nearest_coordinate(const HitPoints& points, int64_t i, int64_t j, int k) {
  const auto difference = [&](int axis) {
    return element_as<double>(points.columns, j, axis) - element_as<double>(points.rows, i, axis);
  };
  const MetricPlan& metric = points.metric;
  if (metric.formula == FormulaId::orthorhombic)
    return Orthorhombic<ScalarLanes<double>>::wrap(metric.in_double, k, difference(k));
  if (metric.formula != FormulaId::triclinic) return difference(k);
  double d[kMostBoxDimensions];
#pragma unroll 1
  for (int axis = 0; axis < points.rows.dimensions; ++axis) d[axis] = difference(axis);
  to_nearest_image(metric, points.rows.dimensions, d);
  return d[k];
}

// A thread takes a nearest hit, or a row's own point, through kVectors of the lattice.
constexpr int kVectors = 32;

__host__ __device__ int64_t sources_of(const ImageJob& job) {
  return job.rows.hits + (job.own_signs > 0 ? job.rows.rows : 0);
}

__host__ __device__ int64_t items_of(const ImageJob& job) {
  return sources_of(job) * divide_up<int64_t>(job.points.lattice_count, kVectors);
}

__device__ void find_some_images(const ImageJob& job, int64_t source, int64_t first_vector) {
  const HitPoints& points = job.points;
  const int dimensions = points.rows.dimensions;
  const bool own = source >= job.rows.hits;
  const int64_t row = own ? source - job.rows.hits : job.rows.row_of(source);
  const int64_t i = job.rows.first_index + row;
  const uint32_t j = own ? i : job.nearest[source].index;
  double nearest[kMostBoxDimensions];
#pragma unroll 1
  for (int k = 0; k < dimensions; ++k) nearest[k] = nearest_coordinate(points, i, j, k);
  const auto distance_of = [&](int image) {
    const double* vector = points.lattice + ((first_vector + (image / 2)) * dimensions);
    return image_distance(nearest, image % 2 == 0 ? 1 : -1, vector, dimensions);
  };

  uint64_t found = 0;
  const auto images = static_cast<int>(2 * lesser<int64_t>(points.lattice_count - first_vector, kVectors));
#pragma unroll 1
  for (int image = 0; image < images; image += own && job.own_signs == 1 ? 2 : 1)
    found |= distance_of(image) > job.farthest ? 0 : uint64_t{1} << image;
  const bool with_nearest = !own && first_vector == 0;
  const int count = __popcll(found) + (with_nearest ? 1 : 0);
  if (count == 0) return;
  int64_t at = fetch_add(job.counts[row], count);
  if (job.starts == nullptr) return;

  at += job.starts[row];
  const auto put = [&](const Candidate& hit, int64_t number) {
    job.all.put(at, hit);
    job.all.images[at++] = number;
  };
  if (with_nearest) put(job.nearest[source], 0);
  for (; found != 0; found &= found - 1) {
    const int image = __ffsll(static_cast<long long>(found)) - 1;
    put(Candidate::of(j, distance_of(image)), 1 + (2 * first_vector) + image);
  }
}

__global__ void images_kernel(const __grid_constant__ ImageJob job) {
  const int64_t sources = sources_of(job);
  for (int64_t item = thread_in_grid(); item < items_of(job); item += threads_in_grid())
    find_some_images(job, item % sources, item / sources * kVectors);
}

// The rows that start in [first, end) are sorted together. Their hits lie in `from` and `to` from these
// places.
struct Stage {
  ListJob job;
  int* marks;  // the row of every kMarked-th hit, which spares a thread most of the search for its own
  int64_t first;
  int64_t end;
  SplitHits from;
  int64_t from_first;
  SplitHits to;
  int64_t run;  // the length of those that are sorted; 0 at first
};

__global__ void marks_kernel(const __grid_constant__ Stage stage) {
  const HitRows& rows = stage.job.rows;
  if (thread_in_grid() > divide_up<int64_t>(rows.hits, kMarked)) return;
  stage.marks[thread_in_grid()] = rows.row_of(thread_in_grid() * kMarked);
}

// A thread's hit, and the extent of its row, in the stage's `from`.
struct OwnHit {
  bool real = false;
  int64_t row = 0;
  int64_t at = 0;
  int64_t start = 0;
  int64_t end = 0;
  Candidate hit{};
  uint32_t image = 0;

  __device__ explicit OwnHit(const Stage& stage) {
    const HitRows& rows = stage.job.rows;
    const int64_t number = stage.first + thread_in_grid();
    if (number >= rows.hits) return;
    const int* around = stage.marks + (number / kMarked);
    row = rows.row_of(number, around[0], around[1] - around[0] + 1);
    real = rows.starts[row] >= stage.first && rows.starts[row] < stage.end;
    if (!real) return;
    at = number - stage.from_first;
    start = rows.starts[row] - stage.from_first;
    end = rows.starts[row + 1] - stage.from_first;
    hit = stage.from[at];
    if (stage.from.images != nullptr) image = stage.from.images[at];
  }

  // No two of a row tie. A distance is compared as a number, since minus a product may be negative.
  __device__ bool comes_after(const Stage& stage, int64_t other) const {
    if (stage.job.format.nearest_first) {
      const auto distance = bit_cast<double>(stage.from.bits[other]);
      if (distance != bit_cast<double>(hit.bits)) return distance < bit_cast<double>(hit.bits);
    }
    const uint32_t index = stage.from.indices[other * stage.from.index_step];
    if (index != hit.index || stage.from.images == nullptr) return index < hit.index;
    return stage.from.images[other] < image;
  }
};

template <int kStep>
__device__ int count_below(const uint32_t* indices, int count, uint32_t own) {
  int below = 0;
#pragma unroll 8
  for (int n = 0; n < count; ++n) below += __ldg(indices + (n * kStep)) < own ? 1 : 0;
  return below;
}

__device__ int64_t place_by_counting(const Stage& stage, const OwnHit& own) {
  const int64_t first = own.at - ((own.at - own.start) % kFirstRun);
  const auto count = static_cast<int>(lesser<int64_t>(own.end - first, kFirstRun));
  int rank = 0;
  int ties = 0;  // by the first key alone
  if (stage.job.format.nearest_first) {
    const auto* distances = reinterpret_cast<const double*>(stage.from.bits + first);
#pragma unroll 8
    for (int n = 0; n < count; ++n) {
      rank += __ldg(distances + n) < bit_cast<double>(own.hit.bits) ? 1 : 0;
      ties += __ldg(distances + n) == bit_cast<double>(own.hit.bits) ? 1 : 0;
    }
  } else if (stage.from.images == nullptr) {
    const uint32_t* indices = stage.from.indices + (first * stage.from.index_step);
    return first + (stage.from.index_step == 1 ? count_below<1>(indices, count, own.hit.index)
                                               : count_below<2>(indices, count, own.hit.index));
  }
  if (ties == 1) return first + rank;
  rank = 0;
  for (int n = 0; n < count; ++n) rank += own.comes_after(stage, first + n) ? 1 : 0;
  return first + rank;
}

__device__ int64_t place_by_merging(const Stage& stage, const OwnHit& own) {
  const int64_t own_first = own.start + ((own.at - own.start) & -stage.run);
  const int64_t other_first = own.start + ((own_first - own.start) ^ stage.run);
  const int64_t count = lesser(own.end - other_first, stage.run);
  int64_t before = 0;
  if (!stage.job.format.nearest_first && stage.from.images == nullptr) {
    // The row then has fewer than 2^31 hits.
    const uint32_t* indices = stage.from.indices + other_first;
    before =
        partition_point(static_cast<int>(count), [&](int n) { return __ldg(indices + n) < own.hit.index; });
  } else {
    before = partition_point(count, [&](int64_t n) { return own.comes_after(stage, other_first + n); });
  }
  return lesser(own_first, other_first) + (own.at - own_first) + before;
}

__global__ void sort_kernel(const __grid_constant__ Stage stage) {
  const OwnHit own(stage);
  if (!own.real) return;
  const int64_t place = (stage.run == 0 ? place_by_counting(stage, own) : place_by_merging(stage, own)) +
                        stage.from_first - stage.first;
  stage.to.put(place, own.hit);
  if (stage.to.images != nullptr) stage.to.images[place] = own.image;
}

__device__ void store(void* to, int64_t at, double value, bool single) {
  if (single) {
    __stcs(static_cast<float*>(to) + at, static_cast<float>(value));
  } else {
    __stcs(static_cast<double*>(to) + at, value);
  }
}

// The warp's vectors lie in one run, which its lanes write side by side.
__device__ __noinline__ void write_vectors(const ListJob& job, int64_t first, uint32_t own_i, uint32_t own_j,
                                           uint32_t own_image) {
  const int dimensions = job.points.rows.dimensions;
  for (int element = lane_id(); element < kWarp * dimensions; element += kWarp) {
    const int k = element % dimensions;
    const uint32_t i = __shfl_sync(kAllLanes, own_i, element / dimensions);
    const uint32_t j = __shfl_sync(kAllLanes, own_j, element / dimensions);
    const uint32_t image = __shfl_sync(kAllLanes, own_image, element / dimensions);
    if (i == kNoIndex) continue;
    double value = nearest_coordinate(job.points, i, j, k);
    if (image > 0)
      value += (image % 2 == 1 ? 1 : -1) * job.points.lattice[(int64_t{(image - 1) / 2} * dimensions) + k];
    store(job.out.vectors, (first * dimensions) + element, value, job.single);
  }
}

template <bool kWithVectors>
__global__ void write_kernel(const __grid_constant__ Stage stage) {
  const ListJob& job = stage.job;
  const OwnHit own(stage);
  const int64_t at = stage.first + thread_in_grid();
  const int64_t i = job.rows.first_index + own.row;
  if (own.real) {
    if (!job.format.csr) job.out.rows[at] = i;
    job.out.columns[at] = own.hit.index;
    const auto distance = bit_cast<double>(own.hit.bits);
    store(job.out.distances, at, job.points.metric.formula == FormulaId::dot ? 0 - distance : distance,
          job.single);
  }
  if constexpr (kWithVectors)
    write_vectors(job, at - lane_id(), own.real ? i : kNoIndex, own.hit.index, own.image);
}

class SortingRoom {
 public:
  SortingRoom(int64_t count, bool with_images, Stream stream)
      : memory_(allocate_in_stream(count * (with_images ? 16 : 12), stream)) {
    hits.bits = static_cast<uint64_t*>(memory_.get());
    hits.indices = reinterpret_cast<uint32_t*>(hits.bits + count);
    if (with_images) hits.images = hits.indices + count;
  }

  SplitHits hits;

 private:
  std::shared_ptr<void> memory_;
};

}  // namespace

void require_device_memory(double bytes, std::string_view what) {
  if (bytes < 0x1p31) return;  // asking would take longer than a small job
  size_t free = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&free, &total), kOperation);
  // What is not free may be in the cache of the library that allocates the list.
  if (bytes <= static_cast<double>(total)) return;
  throw OutOfMemory(join(what, " needs ", size_text(bytes), " of memory, and the GPU has ",
                         size_text(static_cast<double>(total))));
}

void widen_counts(const uint32_t* counts, int64_t rows, int64_t* wide, Stream stream) {
  launch_for_each(widen_kernel, rows, {counts, wide, rows}, stream);
}

HitRows add_up_counts(const int64_t* counts, int64_t rows, int64_t* starts, Stream stream) {
  run_with_scratch(kOperation, stream, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, counts, starts + 1, static_cast<int>(rows), stream);
  });
  const auto placed = Scratch<Lengths>::zeroed(1, stream);
  launch_for_each(lengths_kernel, lesser<int64_t>(rows, 1 << 16), {starts, counts, rows, placed.data()},
                  stream);
  Lengths lengths{};
  placed.copy_to(&lengths, kOperation);
  return {starts, 0, rows, static_cast<int64_t>(lengths.hits), static_cast<int64_t>(lengths.longest)};
}

void find_images(const ImageJob& job, Stream stream) {
  launch_for_each(images_kernel, lesser<int64_t>(items_of(job), 1 << 28), job, stream);
}

void finish_list(const ListJob& job, Stream stream) {
  const HitRows& rows = job.rows;
  const int64_t step = greater(std::clamp(job.memory / 32, kLeastSorted, kMostSorted), rows.longest);
  const int64_t most = lesser(step + rows.longest, rows.hits);
  const SortingRoom rooms[] = {{most, job.images != nullptr, stream},
                               {rows.longest > kFirstRun ? most : 0, job.images != nullptr, stream}};
  const int64_t mark_count = divide_up<int64_t>(rows.hits, kMarked) + 1;
  const Scratch<int> marks(mark_count, stream);
  const Stage unsorted{job, marks.data(), 0, 0, job.hits(), 0, {}, 0};
  launch_for_each(marks_kernel, mark_count, unsorted, stream);
  for (int64_t first = 0; first < rows.hits; first += step) {
    const int64_t threads = lesser(most, rows.hits - first);
    Stage stage = unsorted;
    stage.first = first;
    stage.end = first + step;
    for (int turn = 0; stage.run < rows.longest; ++turn) {
      stage.to = rooms[turn % 2].hits;
      launch_for_each(sort_kernel, threads, stage, stream);
      stage.from = stage.to;
      stage.from_first = first;
      stage.run = greater<int64_t>(2 * stage.run, kFirstRun);
    }
    launch_for_each(job.format.vectors ? write_kernel<true> : write_kernel<false>, threads, stage, stream);
  }
  check(cudaStreamSynchronize(stream), kOperation);
}

}  // namespace onefold::cuda
