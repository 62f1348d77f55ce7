// Points that are prepared once and searched many times:
//
//   const onefold::Index index(points, onefold::metric::cosine);
//   auto [distances, indices] = index.nearest(queries, 10);
//
// See docs/neighbours.md.
#pragma once

#include "onefold/pairs.hpp"

namespace onefold {

/// Holds its own copy of points of type T, where they are or on the device given, and searches there. It
/// never changes, so any threads may query it at once, and copies of it share their memory. Every answer is
/// that of `pairs(queries, points, metric)`.
template <Element T>
class Index {
 public:
  using Distance = RoundedOf<T>;

  template <detail::PairInput Points>
    requires std::same_as<detail::PairElement<Points>, T>
  explicit Index(const Points& points, const Metric& metric = {}, int threads = 0)
      : index_(detail::make_index(detail::pair_input(points).untyped(), metric,
                                  detail::Context::in_place(threads))) {}

  /// Points that are on a GPU are read in the order of `stream`.
  template <detail::PairInput Points>
    requires std::same_as<detail::PairElement<Points>, T>
  Index(const Points& points, const Metric& metric, Device device, Stream stream = nullptr)
      : index_(detail::make_index(detail::pair_input(points).untyped(), metric,
                                  {.stream = stream, .device = device})) {}

  Device device() const { return detail::device_of(*index_); }
  std::int64_t size() const { return detail::points_of(*index_).shape[0]; }
  std::int64_t dimensions() const { return detail::points_of(*index_).shape[1]; }

  /// The job of the queries with the points, for any setting and output. The queries must outlive its run.
  /// For an index on a GPU, queries on the host are copied there now.
  template <detail::PairInput Queries>
  Pairs<Distance> pairs(const Queries& queries) const {
    detail::PairJob job{detail::pair_input(queries).untyped(), std::nullopt, Metric()};
    detail::set_index(job, index_);
    return Pairs<Distance>(std::move(job));
  }

  template <detail::PairInput Queries>
  Neighbours<Distance> nearest(const Queries& queries, std::int64_t k = 1) const {
    return pairs(queries).nearest(k);
  }

  template <detail::PairInput Queries>
  Hits<Distance> within(const Queries& queries, Radius radius) const {
    return pairs(queries).within(radius);
  }

  template <detail::PairInput Queries>
  std::int64_t count_within(const Queries& queries, Radius radius) const {
    return pairs(queries).count_within(radius);
  }

 private:
  std::shared_ptr<const detail::PointIndex> index_;
};

template <detail::PairInput Points, class... Settings>
Index(const Points&, Settings...) -> Index<detail::PairElement<Points>>;

}  // namespace onefold
