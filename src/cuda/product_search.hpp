// Searches through a float16 matrix product, on the current GPU. A build without CUDA gets
// no_cuda/product_search.cpp.
#pragma once

#include <memory>

#include "onefold/device.hpp"
#include "pairs/sinks.hpp"
#include "pairs/steps.hpp"

namespace onefold::cuda {

// They may refer to the points as they were given.
struct RoundedColumns;

// Of at least one point, for one search with that many rows, which is `for_nearest` or else for hits. With
// INT64_MAX rows they serve any searches, from any threads.
std::shared_ptr<const RoundedColumns> round_columns(const detail::Rows& points,
                                                    const detail::MetricPlan& metric, std::int64_t rows,
                                                    bool for_nearest, Stream stream);

struct ProductSearch {
  detail::ChosenRows rows;  // of one frame; any list is on the host
  const RoundedColumns& columns;
  bool one_input;
  detail::MetricPlan metric;
  detail::Pairing pairing;
  Stream stream;
};

// These wait.
void nearest_by_product(const ProductSearch& search, int k, const detail::NearestOutput& out,
                        const detail::Share& report);
void hits_by_product(const ProductSearch& search, const detail::HitSink& sink, const detail::Share& report);

}  // namespace onefold::cuda
