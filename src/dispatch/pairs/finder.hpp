// The ways to find a row's neighbours, and which of them a job takes.
#pragma once

#include <optional>

#include "cpu/pairs/product_search.hpp"
#include "cuda/product_search.hpp"
#include "dispatch/pairs/search.hpp"

namespace onefold::detail {

// A search's columns, laid out for one of the ways: `projected`, `rounded`, or `tree` with or without `wide`.
struct ArrangedColumns {
  HeldTree tree;
  HeldWideTree wide;
  cpu::HeldProjection projected;
  std::shared_ptr<const cuda::RoundedColumns> rounded = nullptr;
};

// For any number of queries of any kind.
ArrangedColumns arrange_for_index(const PairSearch& search);

// For `dot`, a distance here is minus the product.
class Finder {
 public:
  // Without a radius it is for the k nearest. The search has one frame.
  static std::unique_ptr<Finder> of(const PairSearch& search, std::optional<double> radius, int k = 0);

  // Whether a job's hits are counted sooner by a Finder than as a histogram's one bin.
  static bool counts_sooner(const PairJob& job, const PairPlan& plan, bool on_gpu);

  Finder() = default;
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;
  virtual ~Finder() = default;

  // Of all the search's rows.
  virtual void nearest(Pairing pairing, int k, const NearestOutput& out, const Share& report) = 0;

  // Of the rows from the sink's first index to `end`. Only all the rows of one input may pair by position.
  virtual void hits(int64_t end, Pairing pairing, const HitSink& sink, const Share& report) = 0;
};

}  // namespace onefold::detail
