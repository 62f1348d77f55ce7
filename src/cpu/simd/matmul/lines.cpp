// The passes along whole lines: their surveys, and the rechecks of single entries.
#include "cpu/simd/matmul/runs.hpp"

namespace onefold::cpu {
namespace {

constexpr int kStretch = 128;  // of the depth

template <template <class> class Survey>
class Surveyor {
  static constexpr bool kCentred = std::is_same_v<Survey<double>, CentredSurvey<double>>;

 public:
  Surveyor(const Panel& panel, const LineGroup& group, Interval steps)
      : panel_(panel),
        side_(panel.side(group.of_columns)),
        group_(group),
        steps_(steps),
        offset_(panel.line_offset(group.of_columns, group.batch, group.lines.first)),
        centres_(kCentred ? panel.centres + panel.line_number(group.of_columns, 0, group.lines.first)
                          : nullptr) {}

  void run(Survey<double>* surveys) {
    side_.lies_along_lines || group_.lines.size() < kWidth ? along(surveys) : across(surveys);
  }

 private:
  // Adds `count` vectors, `apart` from each other. `weight(run, n)` gives the weights of the n-th.
  template <class T, class Weight>
  ONEFOLD_INLINE void add(Survey<Real>& kept, const T* from, int64_t apart, int count, Real centre,
                          Weight weight) const {
    Survey<Real> survey = kept;
    if constexpr (!kCentred) {
      // Two, since each addition waits for a comparison in the one before.
      Survey<Real> other;
      for (int n = 0; n + 1 < count; n += 2) {
        survey.add(load_doubles(from + (n * apart)));
        other.add(load_doubles(from + ((n + 1) * apart)));
      }
      if (count % 2 == 1) other.add(load_doubles(from + ((count - 1) * apart)));
      survey.merge(other);
    } else if (panel_.is_weighted()) {
      for (int n = 0; n < count; ++n) {
        survey.add_weighted(panel_, group_.of_columns, load_doubles(from + (n * apart)), centre,
                            weight(weights_.frequencies, n), weight(weights_.reliabilities, n));
      }
    } else {
      for (int n = 0; n < count; ++n) survey.add(panel_, side_, load_doubles(from + (n * apart)), centre);
    }
    kept = survey;
  }

  // A lane for each step.
  void along(Survey<double>* surveys) {
    for (int line = 0; line < group_.lines.size(); ++line) {
      const double centre = kCentred ? centres_[line] : 0;
      Survey<Real> survey;
      for (int64_t k = steps_.first; k < steps_.end; k += kStretch) {
        const auto count = static_cast<int>(lesser<int64_t>(steps_.end - k, kStretch));
        const int64_t at = offset_ + (line * side_.stride) + (k * side_.step);
        alignas(64) double run[1][kStretch];
        prefetch_run(side_, at + (4 * kStretch), side_.step, count);
        weights_.read(panel_, k, count);
        with_runs(side_, {at, side_.step, count}, run, centre, [&](const auto* from, int64_t /*apart*/) {
          add(survey, from, kWidth, divide_up(count, kWidth), all(centre),
              [](const double* weights, int n) { return load<Real>(weights + (n * kWidth)); });
        });
      }
      surveys[line] = merged_lanes(survey);
    }
  }

  // A lane for each line.
  void across(Survey<double>* surveys) {
    constexpr int kSteps = 8;
    constexpr int kLines = kCentred ? 256 : LineGroup::kMost / 2;  // whose states stay in the L1 cache
    for (int first = 0; first < group_.lines.size(); first += kLines) {
      const int lines = lesser(group_.lines.size() - first, kLines);
      const int vectors = divide_up(lines, kWidth);
      Survey<Real> states[kLines / kWidth];
      alignas(64) double centres[kLines] = {};
      for (int line = 0; kCentred && line < lines; ++line) centres[line] = centres_[first + line];
      for (int64_t k = steps_.first; k < steps_.end; k += kSteps) {
        const auto count = static_cast<int>(lesser<int64_t>(steps_.end - k, kSteps));
        alignas(64) double runs[kSteps][kLines];
        const int64_t at = offset_ + (first * side_.stride) + (k * side_.step);
        weights_.read(panel_, k, count);
        const Runs some{at, side_.stride, lines, count, side_.step};
        with_runs(side_, some, runs, 0, [&](const auto* from, int64_t apart) {
          // The next runs are asked for bit by bit, so that the requests overlap the work.
          for (int v = 0; v < vectors; ++v) {
            for (int n = v % 2; n < kSteps; n += 2)
              prefetch_run(side_, at + ((kSteps + n) * side_.step) + (v * kWidth), side_.stride, 1);
            add(states[v], from + (v * kWidth), apart, count, load<Real>(centres + (v * kWidth)),
                [](const double* weights, int n) { return all(weights[n]); });
          }
        });
      }
      for (int line = 0; line < lines; ++line)
        surveys[first + line] = lane_of(states[line / kWidth], line % kWidth);
    }
  }

  const Panel& panel_;
  const Side& side_;
  LineGroup group_;
  Interval steps_;
  int64_t offset_;
  const double* centres_;
  WeightRuns<kStretch> weights_;
};

// V is a double, or a vector of neighbouring steps.
template <class V>
void add_entries(const Panel& panel, const Entry* entries, int count, Interval steps, ProductSum<V>* sums) {
  constexpr int kStep = std::is_same_v<V, double> ? 1 : kWidth;
  alignas(64) double row[kStretch];
  alignas(64) double columns[Panel::kStrip][kStretch];  // each is read once for all rows of a strip
  WeightRuns<kStretch> weights;
  for (int64_t first = steps.first; first < steps.end; first += kStretch) {
    const auto length = static_cast<int>(lesser<int64_t>(steps.end - first, kStretch));
    weights.read(panel, first, length);
    uint32_t present = 0;
    for (int n = 0; n < count; ++n) {
      const Entry& entry = entries[n];
      const Entry& before = entries[greater(n - 1, 0)];
      if (before.batch != entry.batch || before.column / Panel::kStrip != entry.column / Panel::kStrip)
        present = 0;
      const uint32_t bit = 1U << (entry.column % Panel::kStrip);
      double* column = columns[entry.column % Panel::kStrip];
      const Offsets at = panel.place(entry);
      const double row_centre =
          panel.is_centred() ? panel.centres[panel.line_number(false, 0, entry.row)] : 0;
      const double column_centre =
          panel.is_centred() ? panel.centres[panel.line_number(true, 0, entry.column)] : 0;
      if (n == 0 || before.row != entry.row || before.batch != entry.batch)
        read_run(panel.rows, at.input + (first * panel.rows.step), panel.rows.step, length, row, row_centre);
      if ((present & bit) == 0) {
        read_run(panel.columns, at.second + (first * panel.columns.step), panel.columns.step, length, column,
                 column_centre);
      }
      present |= bit;
      ProductSum<V> sum = sums[n];
      if (panel.has_short_terms()) {
        for (int k = 0; k < length; k += kStep) sum.add(load<V>(row + k) * load<V>(column + k));
      } else if (!panel.is_centred()) {
        for (int k = 0; k < length; k += kStep) sum.add_product(load<V>(row + k), load<V>(column + k));
      } else {
        for (int k = 0; k < length; k += kStep) {
          Estimated<V> second = centred(load<V>(column + k), LanesOf<V>::all(column_centre));
          if (panel.is_weighted())
            second = weighed(second, load<V>(weights.frequencies + k), load<V>(weights.reliabilities + k));
          sum.add_product(centred(load<V>(row + k), LanesOf<V>::all(row_centre)), second);
        }
      }
      sums[n] = sum;
    }
  }
}

}  // namespace

template <>
void survey_lines<kThisIsa>(const Panel& panel, const LineGroup& group, Interval steps,
                            LineSurvey<double>* surveys) {
  Surveyor<LineSurvey>(panel, group, steps).run(surveys);
}

template <>
void survey_lines<kThisIsa>(const Panel& panel, const LineGroup& group, Interval steps,
                            CentredSurvey<double>* surveys) {
  Surveyor<CentredSurvey>(panel, group, steps).run(surveys);
}

template <>
void sum_entries<kThisIsa>(const Panel& panel, const Entry* entries, int count, Interval steps,
                           ProductSum<double>* sums) {
  // Merging the lanes would take longer than so few steps.
  if (steps.size() <= 2 * kWidth) return add_entries(panel, entries, count, steps, sums);
  ProductSum<Real> lanes[kMostRechecked];
  // A vector is quick to read again, and the hardware's prefetcher follows only a few of a matrix's lines.
  const bool has_vector = panel.rows.count == 1 || panel.columns.count == 1;
  const int together =
      has_vector && panel.rows.lies_along_lines && panel.columns.lies_along_lines ? 8 : count;
  for (int n = 0; n < count; n += together)
    add_entries(panel, entries + n, lesser(count - n, together), steps, lanes + n);
  for (int n = 0; n < count; ++n) sums[n] = merged_lanes(lanes[n]);
}

template <>
int settle_entries<kThisIsa>(const Panel& panel, Entry* entries, int count, const ProductSum<double>* sums) {
  int left = 0;
  for (int n = 0; n < count; ++n) {
    if (!panel.settle(entries[n], sums[n])) entries[left++] = entries[n];
  }
  return left;
}

}  // namespace onefold::cpu
