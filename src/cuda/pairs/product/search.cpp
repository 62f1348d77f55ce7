// The course of a search through the float16 filter, a batch of rows at a time.
//
// For the nearest, the columns come in passes that grow geometrically. Each adds to a row's shortlist what is
// within its radius so far, and the list then tightens the radius. Only the last list is measured.
//
// A row whose list overflows is crowded: by copies, by a cluster too tight for the bound, or by ties. Spare
// copies are then dropped, and each large crowd starts again about a centre of its own. What is left goes the
// way of the hits, which has no limit: the product marks columns, and bands of like rows measure them.
//
// By `cosine`, a column's unit length is a sum in order, which takes two more reads. So for a few rows it is
// only estimated until the column is listed. Rows that are then crowded start again, with the true ones.
#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "base/paths.hpp"
#include "cuda/pairs/product/rounding.hpp"
#include "cuda/product_search.hpp"
#include "onefold/device_array.hpp"

namespace onefold::cuda {

struct RoundedColumns {
  HeldPoints exact;
  Scratch<double> centre;
  Rounding rounded;
};

namespace {

constexpr const char* kOperation = "pairs";

// A batch takes more only where long lists would leave it few rows, and then no more than the output.
constexpr int64_t kBatchBytes = 80 << 20;
constexpr int64_t kRowsToFillGpu = 2048;

// For no more rows than this, the columns are not kept: asking the driver for their memory takes longer than
// rounding them again.
constexpr int64_t kFewRows = 2048;

// Work is counted in coordinates of pairs that are measured in float64, of which an H100 does 3 x 10^12 a
// second.
constexpr double kWorkOfLaunches = 5e8;  // of a few kernels and a wait
constexpr double kWorkOfRounding = 10;   // a coordinate
constexpr double kWorkOfFilter = 0.02;   // a coordinate of a pair

// Any first few positions are then a fair sample, in whatever order the points were given.
int64_t scattering_step(int64_t count) {
  auto step = static_cast<int64_t>(0.618034 * static_cast<double>(count));
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

using RowList = std::vector<uint32_t>;

// Rows that are in doubt about much the same columns.
struct Crowd {
  RowList rows;
  uint32_t pivot = 0;
  double shares = 0;  // the sum of the rows'
};

// A tight cluster of any weight has one of the first few positions, so the rest may share their crowds.
std::vector<Crowd> crowds_of(const std::vector<CrowdedRow>& crowded) {
  std::vector<Crowd> crowds(lesser<size_t>(crowded.size(), 1024));
  for (const CrowdedRow& row : crowded) {
    Crowd& crowd = crowds[row.pivot % crowds.size()];
    if (crowd.rows.empty() || row.pivot < crowd.pivot) crowd.pivot = row.pivot;
    crowd.rows.push_back(row.index);
    crowd.shares += row.share;
  }
  return crowds;
}

class Search {
 public:
  Search(const ProductSearch& search, const Share& report)
      : columns_(search.columns), stream_(search.stream), report_(report), rows_(search.rows.count) {
    note(watched_paths(), Path::product_filter);
    const ChosenRows& chosen = search.rows;
    for (int64_t n = 0; n < chosen.count; ++n) rows_[n] = chosen.index(n);
    own_rows_ = search.one_input && !columns_.rounded.estimates_units()
                    ? columns_.exact
                    : with_units(exact_points(chosen.frames.rows, rows_.front(),
                                              rows_.back() + 1 - rows_.front(), stream_),
                                 search.metric.preparation, stream_);
    common_.rows = own_rows_.points;
    common_.columns = columns_.exact.points;
    common_.pairing = search.pairing == Pairing::later_position ? Pairing::later_index : search.pairing;
    common_.is_triangle = common_.pairing == Pairing::later_index && columns_.rounded.step() == 1;
    common_.metric = search.metric;
  }

  // Returns the rows that are left, in order.
  RowList nearest_by_estimates(int k, const NearestOutput& out) {
    const Scratch<double> radii = start_nearest(k, out);
    const Scratch<UnitOf<double>> units(common_.columns.count, stream_);
    common_.columns.units = units.data();
    RowList rest;
    for (const CrowdedRow& row : by_shortlists(rows_, columns_.rounded, k, out)) rest.push_back(row.index);
    std::ranges::sort(rest);
    return rest;
  }

  void nearest(int k, const NearestOutput& out) {
    const Scratch<double> radii = start_nearest(k, out);
    const std::vector<CrowdedRow> crowded = by_shortlists(rows_, columns_.rounded, k, out);
    const std::vector<Crowd> crowds = crowds_of(crowded);
    common_.has_radii = true;
    double work = 0;
    for (const Crowd& crowd : crowds) work += work_of(crowd);
    // A row that takes only later indices may need any copy.
    if (work > kWorkOfLaunches / 2 && common_.pairing != Pairing::later_index)
      kept_ = without_spare_copies(common_.columns, columns_.rounded.points(), k, stream_);
    const auto by_marks = [&](const RowList& rows, const Rounding& columns) {
      each_marked_batch(rows, columns, k * sizeof(SignedCandidate), nullptr,
                        [&](const Product& product, const Marks& marks) {
                          recheck_marks(product, marks, k, out, stream_);
                        });
    };
    const RowList rest =
        recentre(crowds, columns_.rounded.step(), [&](const RowList& rows, const Rounding& columns) {
          RowList still;
          for (const Crowd& crowd : crowds_of(by_shortlists(rows, columns, k, out)))
            still.insert(still.end(), crowd.rows.begin(), crowd.rows.end());
          by_marks(still, columns);
        });
    by_marks(rest, columns_.rounded);
  }

  void hits(const HitSink& sink) {
    const std::vector<CrowdedRow> crowded = probe();
    common_.radius = sink.within;
    const auto by_marks = [&](const RowList& rows, const Rounding& columns) {
      each_marked_batch(
          rows, columns, 0, sink.starts == nullptr ? &sink : nullptr,
          [&](const Product& product, const Marks& marks) { recheck_marks(product, marks, sink, stream_); });
    };
    RowList rest = recentre(crowds_of(crowded), scattering_step(common_.columns.count), by_marks);
    std::vector<bool> is_crowded(rows_.back() + 1 - rows_.front());
    for (const CrowdedRow& row : crowded) is_crowded[row.index - rows_.front()] = true;
    std::ranges::copy_if(rows_, std::back_inserter(rest),
                         [&](uint32_t row) { return !is_crowded[row - rows_.front()]; });
    by_marks(rest, columns_.rounded);
  }

 private:
  bool is_dot() const { return common_.metric.formula == FormulaId::dot; }
  double coordinates() const {
    return static_cast<double>(common_.columns.count) * common_.columns.dimensions;
  }
  double work_of(const Crowd& crowd) const { return crowd.shares * coordinates(); }

  // Returns the memory of the rows' radii.
  Scratch<double> start_nearest(int k, const NearestOutput& out) {
    Scratch<double> radii(rows_.back() + 1 - common_.rows.first, stream_);
    output_bytes_ = std::ssize(rows_) * k * (out.single ? 12 : 16);
    common_.radii = radii.data();
    common_.radius = infinity<double>();
    return radii;
  }

  // Calls `use(product)` for batches of the rows, each of which needs `row_bytes` more. It must wait.
  template <class Use>
  void each_batch(const RowList& rows, const Rounding& columns, int64_t row_bytes, Use use) {
    row_bytes += columns.points().depth * int64_t{sizeof(uint4)};
    const int64_t bytes = greater(kBatchBytes, lesser(kRowsToFillGpu * row_bytes, output_bytes_));
    const int64_t fitting = greater<int64_t>(bytes / row_bytes, 1);
    const int64_t unit = lesser<int64_t>(fitting, kPanel);
    const int64_t units = divide_up(std::ssize(rows), unit);
    const int64_t most = units == 0 ? 1 : divide_up(units, divide_up(units, fitting / unit));
    const auto first = static_cast<int64_t>(0x1p41 / (coordinates() + 1)) / unit;
    const auto run = [&](TaskRange range) {
      const int64_t count = lesser(range.end * unit, std::ssize(rows)) - (range.first * unit);
      const Scratch<uint32_t> list(count, stream_);
      check(cudaMemcpyAsync(list.data(), &rows[range.first * unit], count * sizeof(uint32_t),
                            cudaMemcpyDefault, stream_),
            kOperation);
      const Rounding rounded(common_.rows, {list.data(), 1, is_dot()}, count, columns.points().scale, true,
                             stream_);
      const Scratch<RowLimits> limits(rounded.points().panels() * kPanel, stream_);
      Product product = common_;
      product.rounded_rows = rounded.points();
      product.rounded_columns = columns.points();
      product.limits = limits.data();
      set_limits(product, stream_);
      use(product);
    };
    in_steps(
        units, {first, 1, most}, [&](double) { report_(static_cast<double>(finished_) / std::ssize(rows_)); },
        run);
  }

  // Calls `multiply(product, first panel, end panel)` for each part of those panels.
  template <class Multiply>
  void each_part(Product product, const Rounding& columns, int64_t first, int64_t end,
                 Multiply multiply) const {
    columns.each_part(first, end, stream_, [&](const RoundedPoints& part, int64_t from, int64_t to) {
      product.rounded_columns = part;
      if (kept_) product.rounded_columns.indices = kept_->data();
      multiply(product, from, to);
    });
  }

  // Calls `fill(product, lists)` for each batch, and returns the rows that were crowded.
  template <class Fill>
  std::vector<CrowdedRow> each_listed_batch(const RowList& rows, const Rounding& columns, Shortlists lists,
                                            Fill fill) {
    std::vector<CrowdedRow> all;
    each_batch(rows, columns, lists.capacity * sizeof(Listed), [&](const Product& product) {
      const int64_t count = product.rounded_rows.count;
      const Scratch<Listed> entries(count * lists.capacity, stream_);
      const auto sizes = Scratch<uint32_t>::zeroed((2 * count) + 1, stream_);
      const Scratch<CrowdedRow> crowded(count, stream_);
      lists.entries = entries.data();
      lists.sizes = sizes.data();
      lists.crowded = crowded.data();
      lists.is_crowded = sizes.data() + count;
      lists.crowded_count = lists.is_crowded + count;
      fill(product, lists);
      uint32_t found = 0;
      copy_to_host(&found, lists.crowded_count, sizeof found, stream_);
      all.resize(all.size() + found);
      if (found > 0)
        copy_to_host(&all[all.size() - found], lists.crowded, found * sizeof(CrowdedRow), stream_);
      if (common_.radii != nullptr) finished_ += count - found;
    });
    return all;
  }

  // A pass multiplies the columns met by `growth`, and so a list's length: by about k each time over, with a
  // deviation of the root of k. The capacity leaves room for a few hundred in doubt.
  std::vector<CrowdedRow> by_shortlists(const RowList& rows, const Rounding& columns, int k,
                                        const NearestOutput& out) {
    const int growth = k <= 32 ? 8 : 4;
    const auto capacity =
        static_cast<int>(lesser((int64_t{growth} * k * 3 / 2) + 384, common_.columns.count));
    const Shortlists shape{nullptr, nullptr, capacity, k, capacity, nullptr, nullptr, nullptr};
    return each_listed_batch(rows, columns, shape, [&](const Product& product, const Shortlists& lists) {
      int64_t end = divide_up<int64_t>(2 * int64_t{k}, kPanel);
      for (int64_t first = 0; first < columns.points().panels(); first = std::exchange(end, end * growth)) {
        end = lesser(end, columns.points().panels());
        each_part(product, columns, first, end,
                  [&](const auto&... part) { list_columns(part..., lists, stream_); });
        shorten_lists(product, lists, lesser(end * kPanel, common_.columns.count), stream_);
      }
      if (columns.estimates_units()) find_units(product, lists, stream_);
      finish_lists(product, lists, out, stream_);
    });
  }

  // The rows that the filter cannot tell from several of a sample of the columns.
  std::vector<CrowdedRow> probe() {
    constexpr int kSample = 512;
    const int64_t count = common_.columns.count;
    if (is_dot() || count < kSample || coordinates() * std::ssize(rows_) < 32 * kWorkOfLaunches) return {};
    const Rounding sample(common_.columns, {nullptr, scattering_step(count)}, kSample, columns_.centre.data(),
                          true, stream_);
    const Shortlists shape{nullptr, nullptr, kSample, INT32_MAX, 1, nullptr, nullptr, nullptr};
    return each_listed_batch(rows_, sample, shape, [&](Product product, const Shortlists& lists) {
      product.pairing = Pairing::all;
      product.is_triangle = false;
      list_columns(product, 0, kSample / kPanel, lists, stream_);
      shorten_lists(product, lists, kSample, stream_);
    });
  }

  template <class Recheck>
  void each_marked_batch(const RowList& rows, const Rounding& columns, int64_t row_bytes, const HitSink* sure,
                         Recheck recheck) {
    const int64_t words = columns.points().panels() * kPanel / 32;
    each_batch(rows, columns, row_bytes + (words * 4 / kBand), [&](const Product& product) {
      const int64_t count = product.rounded_rows.count;
      const auto marks = Scratch<uint32_t>::zeroed(divide_up<int64_t>(count, kBand) * words, stream_);
      each_part(product, columns, 0, columns.points().panels(),
                [&](const auto&... part) { mark_columns(part..., {marks.data(), words}, sure, stream_); });
      recheck(product, Marks{marks.data(), words});
      check(cudaStreamSynchronize(stream_), kOperation);
      finished_ += count;
    });
  }

  // Calls `search(rows, columns)` for each crowd that is worth a centre at its pivot, and returns the others'
  // rows. The pivots are positions `step` apart.
  template <class SearchCrowd>
  RowList recentre(const std::vector<Crowd>& crowds, int64_t step, SearchCrowd search) {
    const ExactPoints& points = common_.columns;
    RowList rest;
    for (const Crowd& crowd : crowds) {
      const double own_work = kWorkOfRounding + (kWorkOfFilter * static_cast<double>(crowd.rows.size()));
      if (work_of(crowd) < kWorkOfLaunches + (own_work * coordinates())) {
        rest.insert(rest.end(), crowd.rows.begin(), crowd.rows.end());
        continue;
      }
      const auto centre = choose_centre(points, crowd.pivot * step % points.count, stream_);
      search(crowd.rows, Rounding(points, {nullptr, columns_.rounded.step()}, points.count, centre.data(),
                                  std::ssize(crowd.rows) > kFewRows, stream_));
    }
    return rest;
  }

  const RoundedColumns& columns_;
  Stream stream_;
  const Share& report_;
  RowList rows_;
  HeldPoints own_rows_;
  Product common_{};  // to all batches
  std::optional<Scratch<uint32_t>> kept_;
  int64_t output_bytes_ = 0;
  int64_t finished_ = 0;  // rows
};

RoundedColumns about_centre(const HeldPoints& exact, int64_t rows, int64_t step, Stream stream) {
  const auto centre = choose_centre(exact.points, kNoIndex, stream);
  return {
      exact, centre,
      Rounding(exact.points, {nullptr, step}, exact.points.count, centre.data(), rows > kFewRows, stream)};
}

}  // namespace

std::shared_ptr<const RoundedColumns> round_columns(const Rows& points, const MetricPlan& metric,
                                                    int64_t rows, bool for_nearest, Stream stream) {
  HeldPoints exact = exact_points(points, 0, points.count, stream);
  exact.points.estimates_units = metric.preparation == Preparation::unit_length && for_nearest &&
                                 rows <= lesser(kFewRows, points.count / 64);
  if (!exact.points.estimates_units) exact = with_units(exact, metric.preparation, stream);
  return std::make_shared<RoundedColumns>(
      about_centre(exact, rows, for_nearest ? scattering_step(points.count) : 1, stream));
}

void nearest_by_product(const ProductSearch& search, int k, const NearestOutput& out, const Share& report) {
  const RoundedColumns& first = search.columns;
  if (!first.rounded.estimates_units()) return Search(search, report).nearest(k, out);
  const RowList rest = Search(search, report).nearest_by_estimates(k, out);
  if (rest.empty()) return;
  note(watched_paths(), Path::reread);
  const ChosenRows rows{search.rows.frames, 0, std::ssize(rest), rest.data()};
  const RoundedColumns columns =
      about_centre(with_units(first.exact, search.metric.preparation, search.stream), rows.count,
                   first.rounded.step(), search.stream);
  Search({rows, columns, search.one_input, search.metric, search.pairing, search.stream}, report)
      .nearest(k, out);
}

void hits_by_product(const ProductSearch& search, const HitSink& sink, const Share& report) {
  Search(search, report).hits(sink);
}

}  // namespace onefold::cuda
