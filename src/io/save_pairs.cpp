// All pairs into a .npy file.
#include <fcntl.h>

#include <cstring>
#include <filesystem>

#include "api/pair_chunks.hpp"
#include "api/placed_pairs.hpp"
#include "base/text.hpp"
#include "io/npy_header.hpp"
#include "io/resumable_file.hpp"
#include "onefold/error.hpp"
#include "plan/pair_checks.hpp"

namespace onefold::detail {
namespace {

// Recomputed on resuming. The fingerprint cannot see into a functor, nor damage to the partial file's end.
constexpr int64_t kRecheckedPairs = 4096;

struct Saving {
  const PairJob& job;
  PairPlan plan;
  Device device;
  std::string header;

  int size() const { return size_of(plan.result); }
  double file_bytes() const { return static_cast<double>(header.size()) + plan.bytes(); }
  int64_t offset_of(int64_t pair) const { return std::ssize(header) + ((pair - plan.first()) * size()); }

  // Whether `file` has the header, and the pairs [first, end).
  bool matches(const io::File& file, int64_t first, int64_t end, const Progress& progress) const {
    struct Differs {};
    if (file.size() < offset_of(end) || file.read_text(0, header.size()) != header) return false;
    PairJob comparing = job;
    comparing.progress = progress;
    try {
      stream_pairs(comparing, plan, device, first, end, [&](int64_t at, const void* values, int64_t count) {
        const std::string stored = file.read_text(offset_of(at), count * size());
        if (std::memcmp(stored.data(), values, stored.size()) != 0) throw Differs{};
      });
    } catch (const Differs&) {
      return false;
    }
    return true;
  }

  // A run that was killed just after naming its file leaves nothing else to go by, so all is compared.
  bool is_finished(const std::string& path) const {
    if (!std::filesystem::exists(path) || std::filesystem::exists(join(path, io::kPartialSuffix)))
      return false;
    const io::File file(path, O_RDONLY);
    if (static_cast<double>(file.size()) != file_bytes() ||
        !matches(file, plan.first(), plan.end(), job.progress)) {
      return false;
    }
    std::filesystem::remove(join(path, io::kRecordSuffix));
    return true;
  }
};

}  // namespace

void save_pairs(const PairJob& job, const std::string& given_path, SaveOptions options) {
  const PairPlan plan = plan_pairs(job);
  const Saving saving{job, plan, choose_device(job, plan), io::npy_header(plan.result, plan.shape())};
  const std::string path = io::resolve_output(given_path);
  const io::Fingerprint fingerprint = [&] {
    const PlacedPlan on_host(plan, false);
    check_data(on_host.plan());
    return io::fingerprint_of(job, on_host.plan());
  }();

  run_on(saving.device, [&] {
    if (options.resume && saving.is_finished(path)) return;
    io::ResumableFile file(path, saving.file_bytes(), fingerprint, options);
    if (file.written() == 0) file.append(std::as_bytes(std::span(saving.header)));
    const int64_t next = plan.first() + ((file.written() - std::ssize(saving.header)) / saving.size());
    if (next < plan.first() || saving.offset_of(next) != file.written() ||
        !saving.matches(file.partial(), greater(plan.first(), next - kRecheckedPairs), next, nullptr)) {
      file.refuse_to_resume("what was saved is not what this job gives");
    }
    if (job.progress) job.progress(next - plan.first(), plan.size());
    stream_pairs(
        job, plan, saving.device, next, plan.end(),
        [&](int64_t /*first*/, const void* values, int64_t count) {
          file.append({static_cast<const std::byte*>(values), static_cast<size_t>(count * saving.size())});
        });
    file.finish();
  });
}

}  // namespace onefold::detail
