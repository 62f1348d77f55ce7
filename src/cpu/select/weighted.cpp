// Weighted quantiles on the CPU: the passes of a WeightedSearch.
#include "cpu/reduce/gather.hpp"
#include "cpu/select/select.hpp"
#include "reduce/term_digits.hpp"
#include "select/weighted_search.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

using Table = std::vector<int64_t>;

class WeightedSelector {
 public:
  WeightedSelector(const Lines& lines, const QuantileOutputs& outputs, int threads)
      : lines_(lines), out_(outputs), gatherer_(lines), tables_(workers_for(lines.line(0), threads)) {}

  void select(const Line& line, Fault& negative_weight) {
    lines_.length = line.length();  // which sizes the search's tables, and differs among segments
    passes_.resize(WeightedSearch::most_passes(lines_));
    for (Pass& pass : passes_) pass.table.clear();
    for (int64_t k = 0; k < out_.q_count; ++k) {
      search_.start();
      for (Pass* pass = passes_.data(); !search_.is_done(); ++pass) {
        const Buckets& wanted = search_.buckets();
        if (pass->table.empty() || pass->least != wanted.least) weigh(line, wanted, *pass);
        search_.narrow(lines_, out_.q[k], pass->table.data());
      }
      search_.put(lines_, line, out_, k, negative_weight);
    }
  }

 private:
  // A line's quantiles share their first two passes, and close ones more. The ranges of one depth do not
  // overlap, so their least keys tell them apart.
  struct Pass {
    uint64_t least = 0;
    Table table;
  };

  void weigh(const Line& line, const Buckets& buckets, Pass& pass) {
    pass.least = buckets.least;
    pass.table.assign(buckets.words(), 0);
    for (int64_t slab = 0; slab * Buckets::kCapacity < line.length(); ++slab) {
      const Line part = line.piece(slab, Buckets::kCapacity);
      if (tables_.size() == 1) {
        gatherer_.for_each_run(part, 1, [&](int /*column*/, const Run& run) {
          add(buckets, run, gatherer_.beside(Role::second, line, run), pass.table.data());
        });
      } else {
        weigh_on_threads(part, buckets, pass.table);
      }
      for (int bucket = 0; bucket < buckets.count(); ++bucket) buckets.carry(pass.table.data(), bucket);
    }
  }

  void weigh_on_threads(const Line& part, const Buckets& buckets, Table& merged) {
    for (Table& table : tables_) table.assign(merged.size(), 0);
    scan_line(lines_, part, static_cast<int>(tables_.size()),
              [&](int worker, Gatherer& gatherer, const Run& run) {
                add(buckets, run, gatherer.beside(Role::second, part, run), tables_[worker].data());
              });
    for (const Table& table : tables_) {
      for (int k = 0; k < buckets.words(); ++k)
        buckets.merge(merged.data(), table.data(), k, UnsharedUpdate{});
    }
  }

  void add(const Buckets buckets, const Run& run, const void* weights, int64_t* table) const {
    const SortKeys<uint64_t> keys(lines_.type);
    const Elements values = run.elements;
    for (int64_t k = 0; k < values.count; ++k) {
      if (const uint64_t key = keys.key(load_bits(values.type, values.data, k)); buckets.holds(key))
        buckets.add(table, lines_, out_.skip_nan, key, load_bits(lines_.second_type, weights, k),
                    UnsharedUpdate{});
    }
  }

  Lines lines_;
  const QuantileOutputs& out_;
  Gatherer gatherer_;
  std::vector<Table> tables_;  // for each worker
  std::vector<Pass> passes_;   // the last one of each depth
  WeightedSearch search_{};
};

}  // namespace

void weighted_quantiles(const Lines& lines, const QuantileOutputs& outputs, Fault& negative_weight,
                        int threads) {
  share_lines(lines, threads, [&](int64_t first, int64_t end, int line_threads) {
    WeightedSelector selector(lines, outputs, line_threads);
    for (int64_t k = first; k < end; ++k) selector.select(lines.line(k), negative_weight);
  });
}

}  // namespace onefold::cpu
