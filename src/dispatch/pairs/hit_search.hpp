// The pairs within a radius: one pass counts each row's, and a second lists them, some rows at a time. Both
// find nearest images, and any others are added to those.
#pragma once

#include "base/ranks.hpp"
#include "dispatch/pairs/finder.hpp"
#include "onefold/core/pair_calls.hpp"

namespace onefold::detail {

// Rows count from the job's first.
class HitSearch {
 public:
  // Calls `use` once the hits are counted, unless the job has no row or no column. It runs inside
  // run_waiting(). `counting` is the count's share of the progress.
  static void run(const PlannedPairs& pairs, double farthest, ListFormat format, double counting,
                  const Context& context, const std::function<void(const HitSearch&)>& use);

  HitSearch(const HitSearch&) = delete;
  HitSearch& operator=(const HitSearch&) = delete;
  virtual ~HitSearch() = default;

  virtual int64_t count() const = 0;

  // These write to the side that the format names.
  virtual void copy_row_counts(int64_t* counts) const = 0;
  virtual void fill(const ListArrays& arrays) const = 0;

  // Hands over the hits [first, end), in order.
  void list(int64_t first, int64_t end, const HitsSink& sink) const;

 protected:
  struct Request {
    PairSearch& search;
    const PlannedPairs& pairs;
    double farthest;
    ListFormat format;
    double counting;
    const Context& context;
  };

  explicit HitSearch(const Request& request);

  // Of each row's hits, and then their number.
  virtual const std::vector<int64_t>& starts() const = 0;
  virtual std::vector<Hit<double>> hits_of(Stretch some) const = 0;

  // Each rank counts these rows and learns of all, so that any rank can list any hits.
  Stretch own_share() const;

  // Adds to a count for each row.
  void count_nearest(Stretch some, uint32_t* counts) const;

  // `sink` says only where they go.
  void list_nearest(Stretch some, HitSink sink, double share) const;

  // The end of the rows from `from` on whose hits fit the job's memory, at that many bytes each.
  int64_t end_of_batch(const std::vector<int64_t>& starts, int64_t from, int64_t bytes) const;

  static std::vector<int64_t> starts_of_batch(const std::vector<int64_t>& starts, Stretch some);
  double share_of(int64_t hits) const;

  PairSearch& search_;
  const PairJob& job_;
  const Ranks& ranks_;
  double farthest_;
  ListFormat format_;

 private:
  static std::unique_ptr<HitSearch> on_cpu(const Request& request);
  static std::unique_ptr<HitSearch> on_gpu(const Request& request);

  double counting_;
  Pairing pairing_;
  std::unique_ptr<Finder> finder_;
};

}  // namespace onefold::detail
