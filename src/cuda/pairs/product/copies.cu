// Copies of a point, as the metric takes it, tie, so no row has a use for more than the first k beside
// itself. Sorting by a hash makes them neighbours, in the order of their indices.
#include "cuda/groups/groups.hpp"
#include "cuda/pairs/product/points.cuh"

namespace onefold::cuda {
namespace {

struct CopiesJob {
  ExactPoints points;
  RoundedPoints rounded;
  uint32_t k;
  uint32_t* hashes;
  uint32_t* sorted;   // indices
  uint32_t* ranks;    // of each index among them
  uint32_t* repeats;  // by rank: whether it equals the point before
  uint32_t* kept;
};

__global__ void hash_kernel(const CopiesJob job) {
  const int64_t index = warp_in_grid();
  if (index >= job.points.count) return;
  const ExactPoint point(job.points, index);
  uint64_t hash = lane_id();
  for (int k = lane_id(); k < point.size(); k += kWarp) {
    hash += bit_cast<uint64_t>(point[k] + 0.0);
    for (int round = 0; round < 2; ++round) hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15ULL;
  }
  job.hashes[index] = warp_sum(static_cast<uint32_t>(hash >> 32));
  job.sorted[index] = index;
}

__global__ void compare_kernel(const CopiesJob job) {
  const int64_t rank = warp_in_grid();
  if (rank >= job.points.count) return;
  const uint32_t index = job.sorted[rank];
  const uint32_t before = job.sorted[greater<int64_t>(rank - 1, 0)];
  const ExactPoint points[] = {{job.points, index}, {job.points, before}};
  bool same = before < index && job.hashes[before] == job.hashes[index];
  for (int k = lane_id(); same && k < points[0].size(); k += kWarp) same = points[0][k] == points[1][k];
  job.repeats[rank] = __all_sync(kAllLanes, same);
  job.ranks[index] = rank;
}

__global__ void keep_kernel(const CopiesJob job) {
  const int64_t position = thread_in_grid();
  if (position >= job.rounded.panels() * kPanel) return;
  const uint32_t index = job.rounded.indices[position];
  uint32_t earlier = 0;
  while (index != kNoIndex && earlier <= job.k && job.repeats[job.ranks[index] - earlier] != 0) ++earlier;
  job.kept[position] = earlier > job.k ? kNoIndex : index;
}

}  // namespace

Scratch<uint32_t> without_spare_copies(const ExactPoints& points, const RoundedPoints& rounded, int k,
                                       cudaStream_t stream) {
  const int64_t count = points.count;
  const Scratch<uint32_t> room(4 * count, stream);
  Scratch<uint32_t> kept(rounded.panels() * kPanel, stream);
  const auto part = [&](int number) { return room.data() + (number * count); };
  const CopiesJob job{points,  rounded,    static_cast<uint32_t>(k), part(0), part(1), part(2),
                      part(3), kept.data()};
  launch_for_each(hash_kernel, count * kWarp, job, stream);
  sort_by_keys(job.hashes, job.sorted, count, stream);
  launch_for_each(compare_kernel, count * kWarp, job, stream);
  launch_for_each(keep_kernel, rounded.panels() * kPanel, job, stream);
  return kept;
}

}  // namespace onefold::cuda
