// The pairs within a radius: one pass counts each row's, and a second lists them, some rows at a time. Both
// find nearest images, and any others are added as the hits are handed over.
#pragma once

#include "base/ranks.hpp"
#include "onefold/core/pair_calls.hpp"
#include "pairs/outputs/finder.hpp"
#include "pairs/outputs/separations.hpp"

namespace onefold::detail {

// Rows count from the job's first.
class HitSearch {
 public:
  // Calls `use` once the hits are counted, unless the job has no row or no column. It runs inside
  // run_waiting(). `counting` is the count's share of the progress.
  static void run(const PlannedPairs& pairs, double farthest, ListFormat format, double counting,
                  const Context& context, const std::function<void(const HitSearch&)>& use);

  // Of each row's hits, and then their number.
  const std::vector<int64_t>& starts() const { return all_starts_.empty() ? starts_ : all_starts_; }
  int64_t count() const { return starts().back(); }

  // Hands over the hits [first, end), in order.
  void list(int64_t first, int64_t end, const HitsSink& sink) const;

  void fill(const ListArrays& arrays) const;

 private:
  HitSearch(PairSearch& search, const PlannedPairs& pairs, double farthest, ListFormat format,
            double counting, const Context& context);

  void count_nearest_images(Stretch some);
  void count_all_images(Stretch some);

  // The end of the rows from `from` on whose hits fit the job's memory, at that many bytes each.
  int64_t end_of_batch(const std::vector<int64_t>& starts, int64_t from, int64_t bytes) const;

  // Calls `visit(row, nearest images)` from any thread. They are sorted by column.
  using RowVisitor = std::function<void(int64_t, std::span<const Candidate>)>;
  void each_row(Stretch some, double share, const RowVisitor& visit) const;

  // Calls `put(column, distance, vector)` for each hit of a row, in order. The vector may be empty unless the
  // format has them.
  template <class Put>
  void each_hit(int64_t row, std::span<const Candidate> nearest, Put put) const;
  template <class Put>
  void each_hit_nearest_first(int64_t row, std::span<const Candidate> nearest, Put put) const;

  template <class R>
  void fill_rows(Stretch some, const ListArrays& arrays) const;
  double share_of(Stretch some) const;

  PairSearch& search_;
  const PairJob& job_;
  double farthest_;
  ListFormat format_;
  double counting_;
  Pairing pairing_;
  std::unique_ptr<Finder> finder_;
  std::optional<Separations> separations_;
  std::vector<int64_t> starts_;      // of the nearest images
  std::vector<int64_t> all_starts_;  // empty unless there may be others
};

}  // namespace onefold::detail
