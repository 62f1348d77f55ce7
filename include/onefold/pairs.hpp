// All pairs of one input (i < j) or of two. `pairs(...)` describes the job; a method then runs it:
//
//   onefold::pairs(points, onefold::metric::euclidean).to_vector();
//   onefold::pairs(a, b, onefold::op::add).upper().save("c.npy");
//
// The inputs must outlive that call. See docs/pairs.md.
#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <vector>

#include "onefold/core/pair_calls.hpp"
#include "onefold/description.hpp"
#include "onefold/detail/pair_functor.hpp"
#include "onefold/pair_sums.hpp"
#include "onefold/reduce.hpp"

namespace onefold {

/// Consecutive results in host memory, valid until the callback returns.
template <class R>
struct Chunk {
  std::int64_t first;  ///< the index of values[0] in the whole order
  std::span<const R> values;
};

/// A job whose results have type R. Each setting returns a changed copy.
template <Element R>
class Pairs {
 public:
  explicit Pairs(detail::PairJob job, const detail::Context& context = {})
      : job_(std::move(job)), context_(context) {
    job_.result = dtype_of<R>;
  }

  /// Of two inputs, only the pairs with i < j.
  [[nodiscard]] Pairs upper() const { return with(&detail::PairJob::upper, true); }

  /// Only the pairs with `from` <= i < `to`: one shard of the result.
  [[nodiscard]] Pairs rows(std::int64_t from, std::int64_t to) const {
    return with(&detail::PairJob::rows, Pair{from, to});
  }

  /// A periodic box for each frame of a stack, in place of the metric's one.
  [[nodiscard]] Pairs boxes(std::vector<Box> each) const {
    return with(&detail::PairJob::boxes, std::make_shared<const std::vector<Box>>(std::move(each)));
  }

  /// What a radius past half the box's least width means. Without this, such a radius is refused.
  [[nodiscard]] Pairs images(Images which) const { return with(&detail::PairJob::images, which); }

  /// Leaves out the pairs within a molecule. Each point has its molecule's number, or -1 for none.
  [[nodiscard]] Pairs exclude(const PerPoint& molecules) const {
    return with(&detail::PairJob::exclude, molecules);
  }

  /// A histogram or g(r) for each frame of a stack, in place of one for all.
  [[nodiscard]] Pairs per_frame() const { return with(&detail::PairJob::per_frame, true); }

  /// Where the work runs. By default on the GPU if an input or the output lives there, else on the CPU.
  [[nodiscard]] Pairs device(Device where) const { return with(&detail::Context::device, where); }

  /// The stream that work on a GPU is queued on, and that the call waits for. By default the legacy one.
  [[nodiscard]] Pairs stream(Stream stream) const { return with(&detail::Context::stream, stream); }

  [[nodiscard]] Pairs threads(int count) const { return with(&detail::Context::threads, count); }

  /// The limit on the buffers that results pass through.
  [[nodiscard]] Pairs memory(std::int64_t bytes) const { return with(&detail::PairJob::memory, bytes); }

  [[nodiscard]] Pairs progress(Progress report) const {
    return with(&detail::PairJob::progress, std::move(report));
  }

  /// Results of another type.
  template <Element Other>
  [[nodiscard]] Pairs<Other> as() const {
    if (std::holds_alternative<detail::PairFunctor>(job_.function) && dtype_of<Other> != dtype_of<R>) {
      throw ArgumentError("pairs: a functor's results have the type that it returns");
    }
    return Pairs<Other>(job_, context_);
  }

  std::int64_t size() const { return planned().size(); }

  /// {size()} for a triangle, {rows, columns} for a rectangle.
  Shape shape() const { return planned().shape(); }

  auto to_vector() const {
    const detail::PlannedPairs plan = planned();
    detail::check_pairs_fit_host(plan);
    std::vector<std::conditional_t<std::is_same_v<R, bool>, std::uint8_t, R>> values(plan.size());
    detail::pairs_into(plan, {values.data(), plan.size(), dtype_of<R>, false}, context_);
    return values;
  }

  DeviceArray<R> to_device() const {
    const detail::PlannedPairs plan = planned();
    DeviceArray<R> values(plan.size());
    detail::pairs_into(plan, writable(values), context_);
    return values;
  }

  /// Into size() elements on the host or on the GPU. Waits.
  template <class Array>
    requires Input<std::remove_cvref_t<Array>>
  void into(Array&& out) const {
    detail::pairs_into(planned(), writable(out), context_);
  }

  /// From the GPU's memory into the GPU's memory, on a stream. Waits only to check integers.
  template <class Array>
    requires OnDevice<std::remove_cvref_t<Array>>
  void into(On where, Array&& out) const {
    detail::Context queued = detail::Context::queued(where);
    queued.device = context_.device;
    detail::pairs_into(planned(), writable(out), queued);
  }

  /// Calls `callback(Chunk<R>)` in order, on this thread, while the next chunks are computed.
  template <class Callback>
  void for_each_chunk(Callback&& callback) const {
    const auto sink = [&](std::int64_t first, const void* values, std::int64_t count) {
      callback(Chunk<R>{first, {static_cast<const R*>(values), static_cast<std::size_t>(count)}});
    };
    detail::pairs_in_chunks(planned(), sink, context_);
  }

  /// Writes a .npy file, which takes its name only when it is whole and synced.
  void save(const std::filesystem::path& path, SaveOptions options = {}) const {
    detail::save_pairs(planned(), path.string(), options, context_);
  }

  // The outputs below store no pairs, and decide by each pair's float64 distance. All wait.

  /// Bin k is [edges[k], edges[k + 1]), and the last is closed. An input of three axes is a stack of frames.
  PairHistogram histogram(std::vector<double> edges, const PairHistogramOptions& options = {}) const {
    return detail::pair_histogram(planned_frames(), std::move(edges), options, context_);
  }

  /// g(r), in a periodic box. Of two inputs, points at the same place are one particle, and no pair.
  Rdf rdf(std::vector<double> edges, const PerPoint& labels = {}) const {
    return detail::pair_rdf(planned_frames(), std::move(edges), labels, context_);
  }

  Variogram variogram(const PerPoint& values, std::vector<double> edges,
                      const VariogramOptions& options = {}) const {
    return detail::pair_variogram(planned(), values, std::move(edges), context_, options);
  }

  /// What count_within() gives for each frame of a stack.
  std::vector<std::int64_t> counts_by_frame(Radius radius) const {
    return detail::counts_by_frame(per_frame().planned_frames(), radius, context_);
  }

  /// Ties go to the lower index. Of one input, a point is not its own neighbour.
  Neighbours<R> nearest(std::int64_t k = 1) const {
    const detail::PlannedPairs plan = planned();
    const std::int64_t count = detail::nearest_size(plan, k, true);
    Neighbours<R> found{std::vector<R>(count), std::vector<std::int64_t>(count)};
    detail::nearest_into(plan, k, writable(found.distances), writable<std::int64_t>(found.indices), context_);
    return found;
  }

  /// Into k elements for each row, on the host or on the GPU.
  template <class Distances, class Indices>
  void nearest_into(std::int64_t k, Distances&& distances, Indices&& indices) const {
    detail::nearest_into(planned(), k, writable(distances), writable<std::int64_t>(indices), context_);
  }

  /// The first in the order, of those that tie.
  Hit<R> closest() const { return rounded(detail::closest_pair(planned(), context_)); }

  /// The pairs at a distance of at most `radius`.
  Hits<R> within(Radius radius) const {
    auto [i, j, distances, vectors] = listed(radius, {});
    return {std::move(i), std::move(j), std::move(distances)};
  }

  /// In a box, a vector leads to the image that was found.
  HitsAndVectors<R> within_vectors(Radius radius) const {
    detail::ListFormat format;  // nvcc 12.0 garbles a designated initialiser in a template
    format.vectors = true;
    return listed(radius, format);
  }

  /// Each row's hits. Of one input, a pair is in the rows of both its points.
  CsrHits<R> within_csr(Radius radius, CsrOptions options = {}) const {
    auto [offsets, indices, distances, vectors] =
        listed(radius, {true, options.vectors, options.nearest_first});
    return {std::move(offsets), std::move(indices), std::move(distances), std::move(vectors)};
  }

  /// Either list, made and left on a GPU.
  DeviceHits<R> within_on_device(Radius radius, ListOptions options = {}) const {
    DeviceHits<R> found;
    const auto allocate = [&](const detail::ListSizes& sizes) {
      found = {DeviceArray<std::int64_t>(sizes.rows), DeviceArray<std::int64_t>(sizes.hits),
               DeviceArray<R>(sizes.hits), DeviceArray<R>(sizes.hits * sizes.vector_size)};
      return detail::ListArrays{found.rows.data(), found.columns.data(), found.distances.data(),
                                found.vectors.data()};
    };
    detail::list_within_into(planned(), radius, {options.csr, options.vectors, options.nearest_first, true},
                             allocate, context_);
    return found;
  }

  /// The length of each row of within_csr().
  std::vector<std::int64_t> row_counts_within(Radius radius) const {
    return detail::row_counts_within(planned(), radius, context_);
  }

  /// Calls `callback(Hit<R>)` for each pair of within(), in order, in bounded memory.
  template <class Callback>
  void for_each_within(Radius radius, Callback&& callback) const {
    const auto sink = [&](std::int64_t, std::span<const Hit<double>> hits) {
      for (const Hit<double>& hit : hits) callback(rounded(hit));
    };
    detail::list_within(planned(), radius, false, [](std::int64_t) {}, sink, context_);
  }

  /// Writes them as a .npy file of records (i, j, distance), in the way of save().
  void save_within(Radius radius, const std::filesystem::path& path, SaveOptions options = {}) const {
    detail::save_within(planned(), radius, path.string(), options, context_);
  }

  std::int64_t count_within(Radius radius) const {
    return detail::count_within(planned_frames(), radius, context_);
  }

  /// What onefold::sum and onefold::mean would give for the stored values.
  template <class Rounded = void>
  SumOf<R, Rounded> sum() const {
    return statistic<detail::Sum, Rounded>();
  }

  template <class Rounded = void>
  RoundedOf<R, Rounded> mean() const {
    return statistic<detail::Mean, Rounded>();
  }

  /// The same for each row; of one input, over all the other points. Integer sums have 64 bits.
  template <class Rounded = void>
  auto row_sums() const {
    using Whole =
        std::conditional_t<std::is_unsigned_v<R> && !std::is_same_v<R, bool>, std::uint64_t, std::int64_t>;
    return of_rows<detail::Sum, Rounded,
                   std::conditional_t<std::is_same_v<SumOf<R, Rounded>, Int128>, Whole, SumOf<R, Rounded>>>();
  }

  template <class Rounded = void>
  auto row_means() const {
    return of_rows<detail::Mean, Rounded, RoundedOf<R, Rounded>>();
  }

  /// The exact sum of a kernel, such as kernel::gaussian, over the pairs. See docs/pair-sums.md.
  template <detail::OneOf<float, double> Rounded = R>
  KernelSum<Rounded> kernel_sum(std::string_view kernel, const KernelOptions& options = {}) const {
    const detail::PlannedPairs plan = planned_frames();
    KernelSum<Rounded> found{0, std::vector<Rounded>(options.gradient ? detail::gradient_size(plan) : 0)};
    detail::kernel_sums(plan, kernel, options, {dtype_of<Rounded>, false, &found.sum, found.gradient.data()},
                        context_);
    return found;
  }

  template <detail::OneOf<float, double> Rounded = R>
  KernelRowSums<Rounded> kernel_row_sums(std::string_view kernel, const KernelOptions& options = {}) const {
    const detail::PlannedPairs plan = planned_frames();
    KernelRowSums<Rounded> found{std::vector<Rounded>(detail::pairs_row_count(plan)),
                                 std::vector<Rounded>(options.gradient ? detail::gradient_size(plan) : 0)};
    detail::kernel_sums(plan, kernel, options,
                        {dtype_of<Rounded>, true, found.sums.data(), found.gradient.data()}, context_);
    return found;
  }

  /// kernel_sum() with its gradient, which goes into an array on the host or on the GPU.
  template <class Array>
    requires detail::OneOf<ElementOf<std::remove_cvref_t<Array>>, float, double>
  auto kernel_gradient_into(std::string_view kernel, KernelOptions options, Array&& gradient) const {
    using Rounded = ElementOf<std::remove_cvref_t<Array>>;
    const detail::PlannedPairs plan = planned_frames();
    const detail::Elements out = writable<Rounded>(gradient);
    detail::check_gradient(plan, out);
    options.gradient = true;
    Rounded sum = 0;
    detail::kernel_sums(plan, kernel, options,
                        {out.type, false, &sum, const_cast<void*>(out.data), out.on_device}, context_);
    return sum;
  }

  /// The exact sum of `functor(Separation)`, which is a float, a double or a std::array of them.
  template <class Functor, class Compiler = detail::ThisCompiler>
  auto sum_of(const Functor& functor, std::optional<Radius> cutoff = std::nullopt) const {
    return functor_sums<Compiler>(functor, cutoff, false).front();
  }

  template <class Functor, class Compiler = detail::ThisCompiler>
  auto row_sums_of(const Functor& functor, std::optional<Radius> cutoff = std::nullopt) const {
    return functor_sums<Compiler>(functor, cutoff, true);
  }

 private:
  template <class Compiler, class Functor>
  auto functor_sums(const Functor& functor, std::optional<Radius> cutoff, bool per_row) const {
    using Value = detail::SeparationResult<Functor>;
    const detail::PlannedPairs plan = planned_frames();
    std::vector<Value> sums(per_row ? detail::pairs_row_count(plan) : 1);
    detail::functor_sums(plan, detail::erase_separation_functor(functor), cutoff,
                         {dtype_of<typename detail::Components<Value>::Scalar>, per_row, sums.data()},
                         context_);
    return sums;
  }

  detail::PlannedPairs planned() const { return detail::PlannedPairs(job_); }
  detail::PlannedPairs planned_frames() const { return detail::PlannedPairs::of_frames(job_); }

  // R holds the distance. A subnormal is built from its bits, since the caller may be flushing them to zero.
  static Hit<R> rounded(const Hit<double>& hit) {
    if constexpr (std::is_same_v<R, float>) {
      const std::uint32_t sign = hit.distance < 0 ? 1U << 31 : 0;
      if (const double size = sign != 0 ? -hit.distance : hit.distance; size > 0 && size < 0x1p-126)
        return {hit.i, hit.j, detail::bit_cast<float>(sign | static_cast<std::uint32_t>(size * 0x1p149))};
    }
    return {hit.i, hit.j, static_cast<R>(hit.distance)};
  }

  HitsAndVectors<R> listed(Radius radius, detail::ListFormat format) const {
    HitsAndVectors<R> found;
    const auto allocate = [&](const detail::ListSizes& sizes) {
      found.i.resize(sizes.rows);
      found.j.resize(sizes.hits);
      found.distances.resize(sizes.hits);
      found.vectors.resize(sizes.hits * sizes.vector_size);
      return detail::ListArrays{found.i.data(), found.j.data(), found.distances.data(), found.vectors.data()};
    };
    detail::list_within_into(planned(), radius, format, allocate, context_);
    return found;
  }

  template <class Op, class Rounded>
  static detail::Query query_of() {
    using Types = detail::Results<Op, Rounded, R>;
    return Types::template query<typename Types::One>("pairs");
  }

  template <class Op, class Rounded>
  auto statistic() const {
    typename detail::Results<Op, Rounded, R>::One result{};
    detail::pairs_statistic(planned(), query_of<Op, Rounded>(), &result, context_);
    return result;
  }

  template <class Op, class Rounded, class Result>
  std::vector<Result> of_rows() const {
    const detail::PlannedPairs plan = planned();
    std::vector<Result> results(detail::pairs_row_count(plan));
    detail::row_statistics(plan, query_of<Op, Rounded>(), detail::elements_of(results), context_);
    return results;
  }

  template <class Field, class Value>
  Pairs with(Field detail::PairJob::* field, Value value) const {
    Pairs changed = *this;
    changed.job_.*field = std::move(value);
    return changed;
  }

  template <class Field, class Value>
  Pairs with(Field detail::Context::* field, Value value) const {
    Pairs changed = *this;
    changed.context_.*field = value;
    return changed;
  }

  template <class T = R, class Array>
  static detail::Elements writable(Array& out) {
    static_assert(dtype_of<ElementOf<Array>> == dtype_of<T>, "the output has another type; see as<T>()");
    if constexpr (requires { *out.data(); }) {
      static_assert(!std::is_const_v<std::remove_reference_t<decltype(*out.data())>>, "the output is const");
    }
    return detail::elements_of(out);
  }

  detail::PairJob job_;
  detail::Context context_;
};

namespace detail {

template <class T>
View<T> pair_input(const View<T>& rows) {
  return rows;
}

template <Input Array>
  requires Element<ElementOf<Array>>
auto pair_input(const Array& values) {
  return view(values, {-1});
}

template <OfPoints Array>
auto pair_input(const Array& points) {
  return view_points(points);
}

template <class Array>
concept PairInput = requires(const Array& array) { pair_input(array); };

template <PairInput Array>
using PairElement = std::remove_cvref_t<decltype(*pair_input(std::declval<const Array&>()).data())>;

inline namespace ONEFOLD_COMPILER {

template <class T, class Function>
auto make_pairs(const ArrayView& a, const std::optional<ArrayView>& b, const Function& function) {
  if constexpr (std::is_convertible_v<Function, Metric>) {
    return Pairs<RoundedOf<T>>({a, b, Metric(function)});
  } else if constexpr (std::is_same_v<Function, Op>) {
    return Pairs<T>({a, b, function});
  } else {
    static_assert(!kIsDeviceLambda<Function>,
                  "pairs may run on either side: mark the lambda __host__ __device__");
    static_assert(PairFunctorOf<Function, T>,
                  "pairs takes a metric, an op, or a functor of two values or two Points");
    return Pairs<typename OverRows<Function, T>::Result>({a, b, erase_functor<T>(function)});
  }
}

}  // namespace ONEFOLD_COMPILER
}  // namespace detail

inline namespace ONEFOLD_COMPILER {

/// An input is an array of values, a two-dimensional View with a point in each row, or a range of points.
/// `function` is a metric, an op, or your own functor.
template <detail::PairInput A, class Function = Metric>
  requires(!detail::PairInput<Function>)
auto pairs(const A& a, const Function& function = {}) {
  return detail::make_pairs<detail::PairElement<A>>(detail::pair_input(a).untyped(), std::nullopt, function);
}

template <detail::PairInput A, detail::PairInput B, class Function = Metric>
auto pairs(const A& a, const B& b, const Function& function = {}) {
  return detail::make_pairs<detail::PairElement<A>>(detail::pair_input(a).untyped(),
                                                    detail::pair_input(b).untyped(), function);
}

}  // namespace ONEFOLD_COMPILER
}  // namespace onefold
