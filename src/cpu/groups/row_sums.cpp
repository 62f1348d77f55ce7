// Sums of sorted rows. A task has a run of columns, and either whole groups or one piece of a long group.
#include <algorithm>

#include "base/stop.hpp"
#include "base/threads.hpp"
#include "cpu/groups/groups.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

constexpr int64_t kTaskElements = 1 << 19;
constexpr int64_t kCarryAfter = 1 << 20;

class RowSummer {
 public:
  RowSummer(const KeyedLines& keyed, const SumOutput& output, int threads)
      : keyed_(keyed),
        output_(output),
        threads_(threads),
        inner_(keyed.lines.kept.loops[0]),
        width_(std::min<int64_t>(inner_.length, RowSums::kMostColumns)),
        runs_(keyed.columns() / inner_.length * divide_up(inner_.length, width_)),
        share_(kTaskElements / width_),
        // Many runs keep the threads busy with whole groups.
        piece_size_(threads == 1 || runs_ >= 4 * threads ? keyed.rows() + 1 : 8 * share_),
        pieces_(keyed.most_pieces(piece_size_)),
        has_vectors_(is_float(keyed.lines.type) && keyed.lines.mask == nullptr && inner_.stride.input == 1),
        puts_vectors_(has_vectors_ && output.gives_floats() && inner_.stride.result == 1 &&
                      (!output.has_target || inner_.stride.second == 1)),
        parts_(runs_ * pieces_ * width_) {}

  void run() {
    const int64_t shares = divide_up(keyed_.rows() + keyed_.groups, share_);
    parallel_for(runs_ * (pieces_ + shares), threads_, [&](int /*worker*/, int64_t task) {
      const int64_t number = task / runs_;
      number < pieces_ ? sum_piece(task % runs_, number) : sum_share(task % runs_, number - pieces_);
    });
    parallel_for(runs_ * pieces_, threads_,
                 [&](int /*worker*/, int64_t task) { join_pieces(task % runs_, task / runs_); });
  }

 private:
  ColumnRun columns_of(int64_t run) const {
    const int64_t in_a_row = divide_up(inner_.length, width_);
    const int64_t first = run % in_a_row * width_;
    return {keyed_.column((run / in_a_row * inner_.length) + first),
            static_cast<int>(std::min(width_, inner_.length - first))};
  }

  Offsets column(const ColumnRun& columns, int k) const { return columns.first.moved(k, inner_.stride); }

  SumState* parts_of(int64_t run, int64_t piece) { return &parts_[((run * pieces_) + piece) * width_]; }

  void add(const ColumnRun& columns, const GroupRows& stretch, RowSums& sums) const {
    if (has_vectors_) dispatch([&]<Isa kIsa>() { add_rows<kIsa>(keyed_, columns, stretch, sums); });
  }

  SumState state_of(const ColumnRun& columns, int k, const GroupRows& stretch, const RowSums& sums) const {
    if (has_vectors_ && is_finite(sums.lost[k]))
      return {{stretch.length(), stretch.length() - static_cast<int64_t>(sums.counts[k])},
              {sums.high[k], sums.low[k], sums.lost[k]}};
    if (stretch.length() > 1024) poll_stop();
    return sum_of_each(keyed_, column(columns, k), stretch);
  }

  void put(const Offsets& column, const GroupRows& group, const SumState& sum) const {
    const Offsets at = keyed_.result(column, group.group);
    if (output_.put(at, sum)) return;
    const Lines& lines = keyed_.lines;
    SumRoom room{};
    for (int64_t place = group.first; place < group.end; ++place) {
      const Offsets from = keyed_.element(column, place);
      const Scaled value(lines.type, load_bits(lines.type, lines.data, from.input));
      if (!value.finite || !lines.admits(from)) continue;
      room.add(value);
      if (++room.totals.count % kCarryAfter != 0) continue;
      room.totals.sums.values.carry();
      poll_stop();
    }
    output_.put_exactly(at, room);
  }

  void sum_share(int64_t run, int64_t share) const {
    const ColumnRun columns = columns_of(run);
    const int64_t end = keyed_.first_group_from((share + 1) * share_);
    const bool is_in_place = output_.has_target && output_.target == output_.results();
    RowSums sums;
    for (int64_t number = keyed_.first_group_from(share * share_); number < end; ++number) {
      const GroupRows group = keyed_.whole(number);
      if (group.length() > piece_size_ || (is_in_place && group.length() == 0)) continue;
      add(columns, group, sums);
      int64_t next = number + 1;
      while (is_in_place && next < end && keyed_.whole(next).length() == 0) ++next;
      const ColumnRun results{keyed_.result(columns.first, number), columns.count,
                              next < end ? (next - number) * keyed_.group_stride.result : 0};
      for (int k = 0; k < columns.count; ++k) {
        if (puts_vectors_)
          k = dispatch([&]<Isa kIsa>() { return put_rows<kIsa>(output_, results, k, group.length(), sums); });
        if (k < columns.count) put(column(columns, k), group, state_of(columns, k, group, sums));
      }
    }
  }

  void sum_piece(int64_t run, int64_t number) {
    const GroupRows piece = keyed_.piece(number, piece_size_);
    if (piece.length() == 0) return;
    const ColumnRun columns = columns_of(run);
    RowSums sums;
    add(columns, piece, sums);
    for (int k = 0; k < columns.count; ++k) parts_of(run, number)[k] = state_of(columns, k, piece, sums);
  }

  void join_pieces(int64_t run, int64_t number) {
    const GroupRows group = keyed_.whole_from(keyed_.piece(number, piece_size_));
    if (group.length() == 0) return;
    const ColumnRun columns = columns_of(run);
    for (int k = 0; k < columns.count; ++k) {
      SumState sum;
      for (int64_t piece = number; piece * piece_size_ < group.end; ++piece)
        sum.merge(parts_of(run, piece)[k]);
      put(column(columns, k), group, sum);
    }
  }

  const KeyedLines& keyed_;
  const SumOutput& output_;
  int threads_;
  LoopNest::Loop inner_;  // the fastest loop over the columns
  int64_t width_;         // of a run of columns
  int64_t runs_;
  int64_t share_;  // of the rows and groups, for a task
  int64_t piece_size_;
  int64_t pieces_;
  bool has_vectors_;
  bool puts_vectors_;
  std::vector<SumState> parts_;  // [run][piece][column]
};

}  // namespace

void sum_sorted_rows(const KeyedLines& keyed, const SumOutput& output, const Context& context) {
  if (!output.outputs.faults->key.found()) RowSummer(keyed, output, thread_count(context.threads)).run();
}

}  // namespace onefold::cpu
