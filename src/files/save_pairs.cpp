// The outputs of an all-pairs job into .npy files.
#include "files/save_pairs.hpp"

#include <cstring>

#include "base/bytes.hpp"
#include "dispatch/pairs/chunks.hpp"
#include "dispatch/pairs/hits.hpp"
#include "dispatch/pairs/placed_pairs.hpp"
#include "dispatch/pairs/shares.hpp"
#include "files/npy_header.hpp"
#include "files/resumable_file.hpp"
#include "files/resumed_radius.hpp"
#include "files/save_records.hpp"
#include "pairs/radius.hpp"
#include "pairs/wide_tree.hpp"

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

// The records (i, j, distance) and (j, distance) are the ends of a Hit, whose distance has the job's type.
int record_size(bool has_i, DType type) { return (has_i ? 16 : 8) + size_of(type); }

std::string hits_header(bool has_i, DType type, const Shape& shape) {
  std::vector<std::pair<std::string_view, DType>> fields = {{"j", DType::int64}, {"distance", type}};
  if (has_i) fields.insert(fields.begin(), {"i", DType::int64});
  return io::npy_header(fields, shape);
}

void put_hit(const Hit<double>& hit, bool has_i, DType type, char* bytes) {
  const auto single = static_cast<float>(hit.distance);
  const auto put = [&](const auto& field) {
    bytes = std::copy_n(reinterpret_cast<const char*>(&field), sizeof field, bytes);
  };
  if (has_i) put(hit.i);
  put(hit.j);
  type == DType::float32 ? put(single) : put(hit.distance);
}

// `rows_i` and `rows_j`, unless empty, have the number that the file gives each point.
void save_hits(const PlannedPairs& pairs, double farthest, std::span<const int64_t> rows_i,
               std::span<const int64_t> rows_j, std::initializer_list<uint64_t> output,
               const std::string& path, SaveOptions options, const Context& context) {
  const DType type = pairs.job().result;
  const int size = record_size(true, type);
  const auto save = [&](const HitList& hits) {
    const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const ChunkSink& sink) {
      hits.list(first, end, [&](int64_t at, std::span<const Hit<double>> some) {
        stream_packed(at, at + std::ssize(some), size, sink, [&](int64_t record, char* bytes) {
          const auto [i, j, distance] = some[record - at];
          put_hit({rows_i.empty() ? i : rows_i[i], rows_j.empty() ? j : rows_j[j], distance}, true, type,
                  bytes);
        });
      });
    };
    io::save_records(path, {hits_header(true, type, {hits.count}), size, hits.count, stream},
                     io::fingerprint_anywhere(pairs, output, context), options, ranks_of(context));
  };
  with_hits(pairs, farthest, save, context);
}

uint64_t checksum_of(const auto& items) { return checksum(std::as_bytes(std::span(items))); }

// Of a result that is whole in memory, whose own bytes are its fingerprint.
void save_held(const std::string& header, int size, std::span<const std::byte> bytes, const std::string& path,
               SaveOptions options, const Context& context) {
  const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const ChunkSink& sink) {
    if (first < end) sink(first, &bytes[first * size], end - first);
  };
  io::save_records(io::resolve_output(path), {header, size, std::ssize(bytes) / size, stream},
                   {checksum_of(bytes), checksum_of(header)}, options, ranks_of(context));
}

// Results of a fixed length for each row, computed a shard at a time: memory holds one shard, and a resumed
// run skips those that are saved.
class RowShards {
 public:
  // `compute(part)` replaces the shard that the caller holds.
  RowShards(const PlannedPairs& pairs, int64_t length, int64_t rows_in_shard, const Ranks& ranks,
            std::function<void(const PlannedPairs&)> compute)
      : job_(pairs.job()),
        plan_(pairs.framed().plan),
        length_(length),
        rows_in_shard_(rows_in_shard),
        compute_(std::move(compute)) {
    // Before any file is made; even no rows find the points' faults. Ranks compute together but write apart,
    // so they take one shard.
    hold(0, rows() <= rows_in_shard || ranks.count > 1 ? rows() : 0, true);
  }

  int64_t rows() const { return plan_.row_end - plan_.row_first; }

  // Calls `put(k, bytes)` for record k of the shard held.
  template <class Put>
  io::Records records(std::string header, int size, Put put) {
    return {std::move(header), size, rows() * length_,
            [=, this](int64_t first, int64_t end, bool report, const ChunkSink& sink) {
              while (first < end) {
                if (const int64_t row = first / length_; row < from_ || row >= to_)
                  hold(row, lesser(row + rows_in_shard_, divide_up(end, length_)), report);
                const int64_t stop = lesser(to_ * length_, end);
                stream_packed(first, stop, size, sink,
                              [&](int64_t record, char* bytes) { put(record - (from_ * length_), bytes); });
                first = stop;
              }
            }};
  }

 private:
  // Rows count from the job's first.
  void hold(int64_t from, int64_t to, bool report) {
    PairJob part = job_;
    part.rows = Pair{plan_.row_first + from, plan_.row_first + to};
    part.progress = nullptr;
    if (report && job_.progress && from < to) {
      part.progress = [&](int64_t done, int64_t total) {
        const int128 whole = int128{rows()} * plan_.b.count;
        const int128 shard = int128{to - from} * plan_.b.count;
        job_.progress(static_cast<int64_t>((int128{from} * plan_.b.count) +
                                           (shard * done / greater<int64_t>(total, 1))),
                      static_cast<int64_t>(whole));
      };
    }
    compute_(PlannedPairs(std::move(part)));
    from_ = from;
    to_ = to;
  }

  const PairJob& job_;
  const PairPlan& plan_;
  int64_t length_;
  int64_t rows_in_shard_;
  std::function<void(const PlannedPairs&)> compute_;
  int64_t from_ = 0;
  int64_t to_ = 0;
};

// Each shard copies the columns again, which is as nothing beside measuring all of them for so many rows.
int64_t rows_in_full_shard(const PairPlan& plan) {
  return greater<int64_t>(1 << 15, (int64_t{1} << 28) / greater<int64_t>(plan.b.count, 1));
}

}  // namespace

void detail::save_pairs(const PlannedPairs& pairs, const std::string& given_path, SaveOptions options,
                        const Context& context) {
  refuse_all_images(pairs.job(), "a stored distance");
  run_waiting(pairs, context, [&] {
    const PairPlan& plan = pairs.framed().plan;
    const Device device = choose_device(plan, context);
    const std::string header = io::npy_header(plan.result, plan.shape());
    const std::string path = io::resolve_output(given_path);
    check_data_anywhere(plan, context.stream);
    const auto stream = [&](int64_t first, int64_t end, bool report, const ChunkSink& sink) {
      const Progress progress = report ? progress_of(pairs.job(), context) : nullptr;
      if (progress) progress(first, plan.size());
      const auto from_first = [&](int64_t at, const void* values, int64_t count) {
        sink(at - plan.first(), values, count);
      };
      stream_pairs(pairs, {plan.first() + first, plan.first() + end}, device, from_first, progress, context);
    };
    run_on(device, [&] {
      io::save_records(path, {header, size_of(plan.result), plan.size(), stream},
                       io::fingerprint_anywhere(pairs, {}, context), options, ranks_of(context));
    });
  });
}

void detail::save_within(const PlannedPairs& pairs, Radius given, const std::string& given_path,
                         SaveOptions options, const Context& context) {
  const std::string path = io::resolve_output(given_path);
  if (!options.resume) io::refuse_existing(path, options);
  run_waiting(pairs, context, [&] {
    const double farthest = io::farthest_in_file(pairs, given, path, options, kWithin, context);
    save_hits(pairs, farthest, {}, {}, {kWithin, bit_cast<uint64_t>(farthest)}, path, options, context);
  });
}

void io::save_within_by_row(const PlannedPairs& pairs, Radius radius, std::span<const int64_t> rows_i,
                            std::span<const int64_t> rows_j, const std::string& path, SaveOptions options,
                            const Context& context) {
  run_waiting(pairs, context, [&] {
    const double farthest = checked_farthest(pairs, radius);
    save_hits(pairs, farthest, rows_i, rows_j,
              {checksum_of(rows_i), checksum_of(rows_j), bit_cast<uint64_t>(farthest)}, resolve_output(path),
              options, context);
  });
}

void io::save_neighbours(std::span<const Hit<double>> nearest, int64_t k, DType type, const std::string& path,
                         SaveOptions options, const Context& context) {
  const int size = record_size(false, type);
  std::vector<char> bytes(nearest.size() * size);
  for (size_t at = 0; at < nearest.size(); ++at) put_hit(nearest[at], false, type, &bytes[at * size]);
  save_held(hits_header(false, type, {std::ssize(nearest) / k, k}), size, std::as_bytes(std::span(bytes)),
            path, options, context);
}

void io::save_float64s(std::span<const uint64_t> bits, const Shape& shape, const std::string& path,
                       SaveOptions options, const Context& context) {
  save_held(npy_header(DType::float64, shape), 8, std::as_bytes(bits), path, options, context);
}

void io::save_nearest(const PlannedPairs& pairs, int64_t k, const std::string& given_path,
                      SaveOptions options, const Context& context) {
  const PairJob& job = pairs.job();
  const std::string path = resolve_output(given_path);
  if (!options.resume) refuse_existing(path, options);
  nearest_size(pairs, k, false);
  const PairPlan& plan = pairs.framed().plan;
  // A neighbour takes 32 bytes. Each shard sorts the columns again, so it finds at least 16 for each of them.
  int64_t rows = (greater(job.memory / 32, 16 * plan.b.count) / k) + 1;
  const bool has_tree = plan.a.dimensions <= kAxes || has_wide_tree(plan.metric, plan.a.dimensions);
  if (!has_tree) rows = lesser(rows, rows_in_full_shard(plan));
  const int size = size_of(job.result);
  std::vector<char> distances;
  std::vector<int64_t> indices;
  RowShards shards(pairs, k, rows, ranks_of(context), [&](const PlannedPairs& part) {
    const int64_t count = nearest_size(part, k, true);
    distances.resize(count * size);
    indices.resize(count);
    nearest_into(part, k, {distances.data(), count, job.result}, elements_of(indices), context);
  });
  const auto put = [&](int64_t record, char* bytes) {
    std::memcpy(bytes, &indices[record], 8);
    std::memcpy(bytes + 8, &distances[record * size], size);
  };
  const std::string header = hits_header(false, job.result, {shards.rows(), k});
  save_records(path, shards.records(header, record_size(false, job.result), put),
               fingerprint_anywhere(pairs, {kNearest, static_cast<uint64_t>(k)}, context), options,
               ranks_of(context));
}

void io::save_row_statistics(const PlannedPairs& pairs, const Query& query, DType result,
                             const std::string& given_path, SaveOptions options, const Context& context) {
  const std::string path = resolve_output(given_path);
  if (!options.resume) refuse_existing(path, options);
  // Integers take one shard, so that an overflow is found before anything is written.
  const int64_t rows =
      is_float(pairs.job().result) ? rows_in_full_shard(pairs.framed().plan) : pairs_row_count(pairs);
  std::vector<uint64_t> results;
  RowShards shards(pairs, 1, rows, ranks_of(context), [&](const PlannedPairs& part) {
    results.resize(pairs_row_count(part));
    row_statistics(part, query, {results.data(), std::ssize(results), result}, context);
  });
  const int size = size_of(result);
  const auto put = [&](int64_t record, char* bytes) {
    std::memcpy(bytes, reinterpret_cast<const char*>(results.data()) + (record * size), size);
  };
  save_records(path, shards.records(npy_header(result, {shards.rows()}), size, put),
               fingerprint_anywhere(pairs, {query.wants(kSum) ? kRowSums : kRowMeans}, context), options,
               ranks_of(context));
}

}  // namespace onefold
