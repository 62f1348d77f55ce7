#include "files/resume_record.hpp"

#include "base/bytes.hpp"
#include "base/stop_pacer.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::io {

using namespace detail;

namespace {

constexpr std::string_view kMagic = "1FOLDRES";
constexpr uint32_t kVersion = 1;

// Part of the format: a later release must find the same fingerprints.
struct Hash {
  uint64_t state = 0;

  // Each step is one-to-one, so a change to a single word always shows.
  void add(uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    state = (state ^ (state >> 32)) + 1;
  }

  void add_rows(const Rows& rows) {
    for (const int64_t field : {static_cast<int64_t>(rows.type), rows.count, int64_t{rows.dimensions}})
      add(field);
    cpu::StopPacer pacer;
    visit(rows.type, [&]<class T>() {
      for (int64_t row = 0; row < rows.count; ++row) {
        pacer.after(rows.dimensions);
        const Point<T> point = rows.point<T>(row);
        for (int k = 0; k < point.size(); ++k) add(bit_cast<BitsOf<T>>(point[k]));
      }
    });
  }
};

}  // namespace

Fingerprint fingerprint_of(const PairJob& job, const PairPlan& plan, std::initializer_list<uint64_t> output) {
  Hash inputs;
  inputs.add_rows(plan.a);
  if (!plan.one_input) inputs.add_rows(plan.b);

  Hash options;
  for (const int64_t field :
       {static_cast<int64_t>(plan.result), int64_t{plan.order.upper}, plan.row_first, plan.row_end}) {
    options.add(field);
  }
  if (const auto* metric = std::get_if<Metric>(&job.function)) {
    options.add(static_cast<uint64_t>(metric->kind));
    options.add(bit_cast<uint64_t>(metric->p));
    for (const std::vector<double>& vector : metric->box.vectors()) {
      for (const double coordinate : vector) options.add(bit_cast<uint64_t>(coordinate));
    }
  } else {
    options.add(plan.op ? 256 + static_cast<uint64_t>(*plan.op) : 512);
  }
  if (job.images == Images::all) options.add(1024);
  for (const uint64_t word : output) options.add(word);
  return {inputs.state, options.state};
}

std::vector<std::byte> ResumeRecord::to_bytes() const {
  ByteWriter out;
  out.put_text(kMagic);
  out.put(kVersion);
  out.put(fingerprint.inputs);
  out.put(fingerprint.options);
  out.put(synced_bytes);
  out.put(checksum(out.bytes));
  return out.bytes;
}

ResumeRecord ResumeRecord::from_bytes(std::span<const std::byte> bytes) {
  ByteReader in{bytes};
  if (bytes.size() < 12 || in.take_text(kMagic.size()) != kMagic)
    throw FileError("it is not a resume record");
  if (const auto version = in.take<uint32_t>(); version != kVersion) {
    throw FileError(join("it has format version ", version, ", and this release reads version ", kVersion));
  }
  if (bytes.size() != kBytes ||
      ByteReader{bytes.last(8)}.take<uint64_t>() != checksum(bytes.first(kBytes - 8))) {
    throw FileError("it is damaged");
  }
  return {{in.take<uint64_t>(), in.take<uint64_t>()}, in.take<int64_t>()};
}

}  // namespace onefold::io
