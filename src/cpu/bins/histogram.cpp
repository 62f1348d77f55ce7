#include "cpu/bins/histogram.hpp"

#include <algorithm>

#include "cpu/reduce/gather.hpp"
#include "cpu/select/radix.hpp"

namespace onefold::cpu {

using namespace detail;

BinCounter::BinCounter(DType type, std::span<const double> edges, int threads)
    : type_(type), bins_(std::ssize(edges) - 1), copies_(bins_ <= 1024 ? 4 : 1) {
  constexpr int64_t kMostCounters = 32 << 20;
  if (type == DType::float32) {
    singles_.emplace(edges);
  } else {
    doubles_.emplace(edges);
  }
  tables_.resize(std::clamp<int64_t>(kMostCounters / bins_, 1, threads));
  key_counts_.resize(tables_.size());
}

void BinCounter::add(int worker, const Elements& run) {
  if (const Digit whole{0, 8 * size_of(type_)}; whole.bits <= 16 && run.count >= whole.values()) {
    key_counts_[worker].resize(whole.values());
    return dispatch([&]<Isa kIsa>() { count_first_digits<kIsa>(run, whole, key_counts_[worker].data()); });
  }
  std::vector<int64_t>& table = tables_[worker];
  table.resize((bins_ + 2) * copies_);
  dispatch([&]<Isa kIsa>() {
    if (singles_) return count_slots<kIsa>(run, singles_->binning(), copies_, table.data());
    count_slots<kIsa>(run, doubles_->binning(), copies_, table.data());
  });
}

void BinCounter::add_counts_to(int64_t* counts) const {
  const DefaultFloatMode mode;
  for (const std::vector<int64_t>& of_key : key_counts_) {
    for (size_t key = 0; key < of_key.size(); ++key) {
      if (of_key[key] == 0) continue;
      const int slot = doubles_->binning().slot_of(value_of(type_, bits_of_sort_key(type_, key)).high);
      if (slot >= 1 && slot <= bins_) counts[slot - 1] += of_key[key];
    }
  }
  for (const std::vector<int64_t>& table : tables_) {
    if (table.empty()) continue;
    for (int64_t bin = 0; bin < bins_; ++bin) {
      for (int copy = 0; copy < copies_; ++copy) counts[bin] += table[((bin + 1) * copies_) + copy];
    }
  }
}

void histogram(const Lines& lines, std::span<const double> edges, int64_t* counts, int threads) {
  BinCounter counter(lines.type, edges, threads);
  scan_line(lines, lines.line(0), counter.workers(),
            [&](int worker, Gatherer& /*gatherer*/, const Run& run) { counter.add(worker, run.elements); });
  std::fill_n(counts, edges.size() - 1, 0);
  counter.add_counts_to(counts);
}

}  // namespace onefold::cpu
