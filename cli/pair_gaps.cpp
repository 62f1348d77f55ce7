#include "pair_gaps.hpp"

#include <bit>

#include "base/bytes.hpp"
#include "dispatch/pairs/hits.hpp"
#include "files/npy_header.hpp"
#include "files/resumable_file.hpp"
#include "files/save_records.hpp"

namespace onefold::cli {
namespace {

using std::int64_t, std::uint64_t;

void put_neighbour(detail::ByteWriter& out, const Hit<double>& hit, DType type) {
  out.put(hit.j);
  if (type == DType::float32) return out.put(std::bit_cast<std::uint32_t>(static_cast<float>(hit.distance)));
  out.put(std::bit_cast<uint64_t>(hit.distance));
}

uint64_t checksum_of(const auto& items) { return detail::checksum(std::as_bytes(std::span(items))); }

void save_whole(const std::string& header, int size, std::span<const std::byte> bytes,
                const OutputArguments& output, const detail::Ranks& ranks) {
  const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const detail::ChunkSink& sink) {
    if (first < end) sink(first, &bytes[first * size], end - first);
  };
  io::save_records(io::resolve_output(*output.out), {header, size, std::ssize(bytes) / size, stream},
                   {checksum_of(bytes), checksum_of(header)}, output.save, ranks);
}

}  // namespace

void save_nearest_by_row(const LoadedJob& loaded, int64_t k, const std::vector<Hit<double>>& nearest,
                         const OutputArguments& output) {
  const DType type = loaded.job().result;
  detail::ByteWriter out;
  for (const Hit<double>& hit : nearest) put_neighbour(out, hit, type);
  save_whole(io::npy_header({{"j", DType::int64}, {"distance", type}}, {std::ssize(nearest) / k, k}),
             8 + size_of(type), out.bytes, output, *loaded.context.ranks);
}

void save_sums_by_row(const LoadedJob& loaded, const std::vector<uint64_t>& float64_bits,
                      const OutputArguments& output, std::optional<int64_t> columns) {
  const int64_t size = std::ssize(float64_bits);
  save_whole(io::npy_header(DType::float64, columns ? Shape{size / *columns, *columns} : Shape{size}), 8,
             std::as_bytes(std::span(float64_bits)), output, *loaded.context.ranks);
}

void save_within_by_row(const LoadedJob& loaded, Radius radius, const OutputArguments& output) {
  const detail::PairJob& job = loaded.job();
  const double farthest = detail::checked_farthest(*loaded.planned, radius);
  const io::Fingerprint fingerprint = io::fingerprint_anywhere(
      *loaded.planned,
      {checksum_of(loaded.inputs.front().rows().rows), checksum_of(loaded.inputs.back().rows().rows),
       std::bit_cast<uint64_t>(farthest)},
      loaded.context);
  const auto save = [&](const detail::HitList& hits) {
    const auto stream = [&](int64_t first, int64_t end, bool /*report*/, const detail::ChunkSink& sink) {
      hits.list(first, end, [&](int64_t at, std::span<const Hit<double>> some) {
        detail::ByteWriter out;
        for (const Hit<double>& hit : some) {
          out.put(loaded.row_i(hit.i));
          put_neighbour(out, {hit.i, loaded.row_j(hit.j), hit.distance}, job.result);
        }
        sink(at, out.bytes.data(), std::ssize(some));
      });
    };
    const std::string header =
        io::npy_header({{"i", DType::int64}, {"j", DType::int64}, {"distance", job.result}}, {hits.count});
    io::save_records(io::resolve_output(*output.out), {header, 16 + size_of(job.result), hits.count, stream},
                     fingerprint, output.save, *loaded.context.ranks);
  };
  detail::with_hits(*loaded.planned, farthest, save, loaded.context);
}

}  // namespace onefold::cli
