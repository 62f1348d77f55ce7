// Sorts rows by label, and keys to find their labels. A radix sort takes as long for Zipf's labels as for
// uniform ones, and keeps each group's rows in order.
#include <bit>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/groups/groups.hpp"
#include "cuda/reduce/batch.cuh"
#include "groups/found_keys.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {
namespace {

constexpr int kFewRows = 2048;
constexpr int kFewGroups = 1 << 15;

// Keys with their places, and as much room again.
template <class Key>
struct Sorter {
  Sorter(int64_t count, Stream stream)
      : key_rooms{{static_cast<size_t>(count), stream}, {static_cast<size_t>(count), stream}},
        place_rooms{{static_cast<size_t>(count), stream}, {static_cast<size_t>(count), stream}},
        keys(key_rooms[0].data(), key_rooms[1].data()),
        places(place_rooms[0].data(), place_rooms[1].data()) {}

  void sort(int64_t count, int bits, Stream stream) {
    run_with_scratch("sorting by key", stream, [&](void* scratch, size_t& bytes) {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, places, static_cast<uint32_t>(count), 0,
                                             bits, stream);
    });
  }

  Scratch<Key> key_rooms[2];
  Scratch<uint32_t> place_rooms[2];
  cub::DoubleBuffer<Key> keys;
  cub::DoubleBuffer<uint32_t> places;
};

struct SortJob {
  KeyedLines keyed;
  Fault* fault;
  uint32_t* groups;  // of each row; for one that has none, the number of groups
  uint32_t* rows;
  uint32_t* bounds;
};

__global__ void check_offsets_kernel(const __grid_constant__ SortJob job) {
  for (int64_t k = thread_in_grid(); k <= job.keyed.groups; k += threads_in_grid()) {
    if (job.keyed.has_bad_bound(k)) job.fault->report(k);
  }
}

__device__ uint32_t checked_group(const SortJob& job, int64_t row) {
  bool is_bad = false;
  const int64_t group = job.keyed.group_of(row, is_bad);
  if (is_bad) job.fault->report(row);
  return static_cast<uint32_t>(group < 0 ? job.keyed.groups : group);
}

// For few rows and groups, one launch in place of three: a row's place, like a group's bound, is the number
// of rows before it.
__global__ void sort_few_kernel(const __grid_constant__ SortJob job) {
  __shared__ uint32_t keys[kFewRows];
  const auto rows = static_cast<uint32_t>(job.keyed.rows());
  for (uint32_t row = threadIdx.x; row < rows; row += blockDim.x)
    keys[row] = (checked_group(job, row) * kFewRows) + row;
  __syncthreads();
  const auto item = static_cast<uint32_t>(thread_in_grid());
  if (item > rows + job.keyed.groups) return;
  const uint32_t key = item < rows ? keys[item] : (item - rows) * kFewRows;
  uint32_t before = 0;
  for (uint32_t row = 0; row < rows; ++row) before += keys[row] < key ? 1 : 0;
  item < rows ? job.rows[before] = item : job.bounds[item - rows] = before;
}

__global__ void read_labels_kernel(const __grid_constant__ SortJob job) {
  for (int64_t row = thread_in_grid(); row < job.keyed.rows(); row += threads_in_grid()) {
    job.groups[row] = checked_group(job, row);
    job.rows[row] = static_cast<uint32_t>(row);
  }
}

__global__ void find_bounds_kernel(const __grid_constant__ SortJob job) {
  for (int64_t group = thread_in_grid(); group <= job.keyed.groups; group += threads_in_grid()) {
    uint32_t low = 0;
    for (auto high = static_cast<uint32_t>(job.keyed.rows()); low < high;) {
      const uint32_t middle = low + ((high - low) / 2);
      job.groups[middle] >= group ? high = middle : low = middle + 1;
    }
    job.bounds[group] = low;
  }
}

struct KeyJob {
  NumberKeys given;
  uint64_t* keys;
  uint32_t* places;
  uint32_t* seen;  // how many distinct keys there are up to each place
  int32_t* labels;
  void* distinct;

  // No float has the key that is all ones.
  __device__ uint64_t missing() const { return SortKeys<uint64_t>(given.type).ones(); }
  __device__ bool is_missing(int64_t k) const { return is_float(given.type) && keys[k] == missing(); }
  __device__ bool is_new(int64_t k) const { return !is_missing(k) && (k == 0 || keys[k] != keys[k - 1]); }
};

__global__ void read_keys_kernel(const __grid_constant__ KeyJob job) {
  for (int64_t k = thread_in_grid(); k < job.given.count; k += threads_in_grid()) {
    job.keys[k] = job.given.is_missing(k) ? job.missing() : job.given.sorted_as(k);
    job.places[k] = static_cast<uint32_t>(k);
  }
}

__global__ void mark_new_keys_kernel(const __grid_constant__ KeyJob job) {
  for (int64_t k = thread_in_grid(); k < job.given.count; k += threads_in_grid())
    job.seen[k] = job.is_new(k) ? 1 : 0;
}

__global__ void put_labels_kernel(const __grid_constant__ KeyJob job) {
  const DType type = job.given.type;
  for (int64_t k = thread_in_grid(); k < job.given.count; k += threads_in_grid()) {
    const auto label = static_cast<int32_t>(job.seen[k]) - 1;
    job.labels[job.places[k]] = job.is_missing(k) ? -1 : label;
    if (job.is_new(k)) store_bits(size_of(type), job.distinct, label, bits_of_sort_key(type, job.keys[k]));
  }
}

}  // namespace

std::shared_ptr<void> sort_rows(KeyedLines& keyed, Fault& fault, const Context& context) {
  const Stream stream = context.stream;
  SortJob job{keyed, &fault, nullptr, nullptr, nullptr};
  if (keyed.lines.bounds != nullptr) {
    launch_for_each(check_offsets_kernel, keyed.groups + 1, job, stream);
    return nullptr;
  }
  const bool are_few = keyed.rows() <= kFewRows && keyed.groups <= kFewGroups;
  std::vector<Scratch<uint32_t>> memory{
      Scratch<uint32_t>(keyed.groups + 1 + (are_few ? keyed.rows() : 0), stream)};
  job.bounds = memory[0].data();
  if (are_few) {
    job.rows = job.bounds + keyed.groups + 1;
    launch_for_each(sort_few_kernel, keyed.rows() + keyed.groups + 1, job, stream);
  } else {
    Sorter<uint32_t> sorter(keyed.rows(), stream);
    job.groups = sorter.keys.Current();
    job.rows = sorter.places.Current();
    launch_for_each(read_labels_kernel, keyed.rows(), job, stream);
    sorter.sort(keyed.rows(), static_cast<int>(std::bit_width<uint64_t>(keyed.groups | 1)), stream);
    job.groups = sorter.keys.Current();
    job.rows = sorter.places.Current();
    launch_for_each(find_bounds_kernel, keyed.groups + 1, job, stream);
    memory.push_back(sorter.place_rooms[sorter.places.selector]);
  }
  keyed.order = job.rows;
  keyed.lines.bounds = job.bounds;
  keyed.lines.bound_type = DType::uint32;
  return std::make_shared<decltype(memory)>(std::move(memory));
}

void sort_by_keys(const uint32_t* keys, uint32_t* values, int64_t count, Stream stream) {
  const auto copy = [&](uint32_t* to, const uint32_t* from) {
    check(cudaMemcpyAsync(to, from, count * sizeof(uint32_t), cudaMemcpyDefault, stream), "sorting by key");
  };
  Sorter<uint32_t> sorter(count, stream);
  copy(sorter.keys.Current(), keys);
  copy(sorter.places.Current(), values);
  sorter.sort(count, 32, stream);
  copy(values, sorter.places.Current());
}

void label_numbers(const char* operation, const NumberKeys& keys, int32_t* labels,
                   const std::function<void*(int64_t)>& allocate, Stream stream) {
  Sorter<uint64_t> sorter(keys.count, stream);
  KeyJob job{keys, sorter.keys.Current(), sorter.places.Current(), nullptr, labels, nullptr};
  launch_for_each(read_keys_kernel, keys.count, job, stream);
  sorter.sort(keys.count, 8 * size_of(keys.type), stream);
  job = {keys, sorter.keys.Current(), sorter.places.Current(), sorter.places.Alternate(), labels, nullptr};
  launch_for_each(mark_new_keys_kernel, keys.count, job, stream);
  run_with_scratch(operation, stream, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, job.seen, job.seen, static_cast<int>(keys.count),
                                         stream);
  });
  uint32_t count = 0;
  if (keys.count > 0) copy_to_host(&count, job.seen + keys.count - 1, sizeof count, stream);
  job.distinct = allocate(count);
  launch_for_each(put_labels_kernel, keys.count, job, stream);
}

const GroupBackend& group_backend() {
  static constexpr GroupBackend kBackend{sum_in_table,    reduce_in_states, sort_rows,
                                         sum_sorted_rows, reduce_in_stages, select_in_groups};
  return kBackend;
}

}  // namespace onefold::cuda
