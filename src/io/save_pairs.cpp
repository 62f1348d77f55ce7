// The outputs of an all-pairs job into .npy files.
#include "io/save_pairs.hpp"

#include <cstring>

#include "api/pair_chunks.hpp"
#include "api/pair_hits.hpp"
#include "api/pair_shares.hpp"
#include "api/placed_pairs.hpp"
#include "io/npy_header.hpp"
#include "io/resumable_file.hpp"
#include "io/save_records.hpp"

namespace onefold {

using namespace detail;

namespace {

// Part of the resume record's format.
enum SavedOutput : uint8_t { kWithin = 1, kNearest = 2, kRowSums = 3, kRowMeans = 4 };

constexpr int64_t kRecordsInChunk = 1 << 18;

// Calls `put(record, bytes)` for each record of [first, end), and hands them on in chunks.
template <class Put>
void stream_packed(int64_t first, int64_t end, int size, const ChunkSink& sink, Put put) {
  std::vector<char> bytes(lesser(end - first, kRecordsInChunk) * size);
  for (; first < end; first += kRecordsInChunk) {
    const int64_t count = lesser(end - first, kRecordsInChunk);
    for (int64_t k = 0; k < count; ++k) put(first + k, &bytes[k * size]);
    sink(first, bytes.data(), count);
  }
}

}  // namespace

void detail::save_pairs(const PairJob& job, const std::string& given_path, SaveOptions options) {
  const PairPlan plan = plan_pairs(job);
  const Device device = choose_device(job, plan);
  const std::string header = io::npy_header(plan.result, plan.shape());
  const std::string path = io::resolve_output(given_path);
  check_data_anywhere(plan);
  const auto stream = [&](int64_t first, int64_t end, bool report, const ChunkSink& sink) {
    PairJob part = job;
    if (!report) part.progress = nullptr;
    if (part.progress) part.progress(first, plan.size());
    stream_pairs(
        part, plan, device, plan.first() + first, plan.first() + end,
        [&](int64_t at, const void* values, int64_t count) { sink(at - plan.first(), values, count); });
  };
  run_on(device, [&] {
    io::save_records(path, {header, size_of(plan.result), plan.size(), stream},
                     io::fingerprint_anywhere(job, {}), options, pair_ranks());
  });
}

void detail::save_within(const PairJob& job, double radius, const std::string& given_path,
                         SaveOptions options) {
  const std::string path = io::resolve_output(given_path);
  if (!options.resume) io::refuse_existing(path, options);
  const int size = 16 + size_of(job.result);
  with_hits(job, radius, [&](const HitList& hits) {
    const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const ChunkSink& sink) {
      hits.list(first, end, [&](int64_t at, std::span<const Hit<double>> some) {
        stream_packed(at, at + std::ssize(some), size, sink, [&](int64_t record, char* bytes) {
          const Hit<double>& hit = some[record - at];
          const auto single = static_cast<float>(hit.distance);
          std::memcpy(bytes, &hit, size);
          if (job.result == DType::float32) std::memcpy(bytes + 16, &single, sizeof single);
        });
      });
    };
    const std::string header =
        io::npy_header({{"i", DType::int64}, {"j", DType::int64}, {"distance", job.result}}, {hits.count});
    io::save_records(path, {header, size, hits.count, stream},
                     io::fingerprint_anywhere(job, {kWithin, bit_cast<uint64_t>(radius)}), options,
                     pair_ranks());
  });
}

void io::save_nearest(const PairJob& job, int64_t k, const std::string& given_path, SaveOptions options) {
  const std::string path = resolve_output(given_path);
  if (!options.resume) refuse_existing(path, options);
  const int64_t count = nearest_size(job, k, true);
  const int size = size_of(job.result);
  std::vector<char> distances(count * size);
  std::vector<int64_t> indices(count);
  nearest_into(job, k, {distances.data(), count, job.result}, elements_of(indices));
  const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const ChunkSink& sink) {
    stream_packed(first, end, 8 + size, sink, [&](int64_t record, char* bytes) {
      std::memcpy(bytes, &indices[record], 8);
      std::memcpy(bytes + 8, &distances[record * size], size);
    });
  };
  const std::string header = npy_header({{"j", DType::int64}, {"distance", job.result}}, {count / k, k});
  save_records(path, {header, 8 + size, count, stream},
               fingerprint_anywhere(job, {kNearest, static_cast<uint64_t>(k)}), options, pair_ranks());
}

void io::save_row_statistics(const PairJob& job, const Query& query, DType result,
                             const std::string& given_path, SaveOptions options) {
  const std::string path = resolve_output(given_path);
  if (!options.resume) refuse_existing(path, options);
  std::vector<uint64_t> results(pairs_row_count(job));
  row_statistics(job, query, {results.data(), std::ssize(results), result});
  const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const ChunkSink& sink) {
    if (first < end)
      sink(first, reinterpret_cast<const char*>(results.data()) + (first * size_of(result)), end - first);
  };
  save_records(path,
               {npy_header(result, {std::ssize(results)}), size_of(result), std::ssize(results), stream},
               fingerprint_anywhere(job, {query.wants(kSum) ? kRowSums : kRowMeans}), options, pair_ranks());
}

}  // namespace onefold
