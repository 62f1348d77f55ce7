// Weighted quantiles on the CPU: the passes of a WeightedSearch.
#include <algorithm>
#include <utility>

#include "base/stop.hpp"
#include "cpu/reduce/gather.hpp"
#include "cpu/select/select.hpp"
#include "reduce/term_digits.hpp"
#include "select/weighted_search.hpp"

namespace onefold::cpu {

using namespace detail;

namespace {

using Table = std::vector<int64_t>;

// So many quantiles share each pass. Each may want a table of 32 KiB on every thread.
constexpr int64_t kMostTogether = 128;

class WeightedSelector {
 public:
  WeightedSelector(const Lines& lines, const QuantileOutputs& outputs, int threads)
      : lines_(lines), out_(outputs), threads_(threads), gatherer_(lines) {}

  void select(const Line& line, Fault& negative_weight) {
    lines_.length = line.length();  // which sizes the search's tables, and differs among segments
    for (int64_t first = 0; first < out_.q_count; first += kMostTogether) {
      searches_.resize(std::min(kMostTogether, out_.q_count - first));
      for (WeightedSearch& search : searches_) search.start();
      while (list_ranges()) {
        weigh(line);
        for (int64_t k = 0; k < std::ssize(searches_); ++k) {
          if (WeightedSearch& search = searches_[k]; !search.is_done())
            search.narrow(lines_, out_.q[first + k], &table_[range_near(search.buckets().least).start]);
        }
      }
      for (int64_t k = 0; k < std::ssize(searches_); ++k)
        searches_[k].put(lines_, line, out_, first + k, negative_weight);
    }
  }

 private:
  // The searches go in step, so two of them want either the same range of keys or two that do not overlap.
  struct Range {
    Buckets buckets;
    int64_t start;  // of its words in a table
  };

  // In order, and each once. False if the searches are all done.
  bool list_ranges() {
    ranges_.clear();
    for (const WeightedSearch& search : searches_) {
      if (!search.is_done()) ranges_.push_back({search.buckets(), 0});
    }
    const auto least = [](const Range& range) { return range.buckets.least; };
    std::ranges::sort(ranges_, {}, least);
    ranges_.erase(std::ranges::unique(ranges_, {}, least).begin(), ranges_.end());
    int64_t words = 0;
    for (Range& range : ranges_) range.start = std::exchange(words, words + range.buckets.words());
    table_.assign(words, 0);
    return !ranges_.empty();
  }

  // The only one that can hold the key. It has no branch on the data.
  const Range& range_near(uint64_t key) const {
    const Range* found = ranges_.data();
    for (size_t left = ranges_.size(); left > 1; left -= left / 2)
      found += found[left / 2].buckets.least <= key ? left / 2 : 0;
    return *found;
  }

  void weigh(const Line& line) {
    for (int64_t slab = 0; slab * Buckets::kCapacity < line.length(); ++slab) {
      const Line part = line.piece(slab, Buckets::kCapacity);
      if (const int workers = workers_for(part, threads_); workers > 1) {
        weigh_on_threads(part, workers);
      } else {
        gatherer_.for_each_run(part, 1, [&](int /*column*/, const Run& run) {
          poll_stop();
          add(run, gatherer_.beside(Role::second, line, run), table_.data());
        });
      }
      for (const auto& [buckets, start] : ranges_) {
        for (int bucket = 0; bucket < buckets.count(); ++bucket) buckets.carry(&table_[start], bucket);
      }
    }
  }

  void weigh_on_threads(const Line& part, int workers) {
    std::vector<Table> tables(workers, Table(table_.size()));
    scan_line(lines_, part, workers, [&](int worker, Gatherer& gatherer, const Run& run) {
      add(run, gatherer.beside(Role::second, part, run), tables[worker].data());
    });
    for (const Table& table : tables) {
      for (const auto& [buckets, start] : ranges_) {
        for (int k = 0; k < buckets.words(); ++k)
          buckets.merge(&table_[start], &table[start], k, UnsharedUpdate{});
      }
    }
  }

  void add(const Run& run, const void* weights, int64_t* table) const {
    auto add_typed = &WeightedSelector::add_as<void, void>;
    const auto offer = [&]<class T, class Weight>(T /*value*/, Weight /*weight*/) {
      if (lines_.type == dtype_of<T> && lines_.second_type == dtype_of<Weight>)
        add_typed = &WeightedSelector::add_as<T, Weight>;
    };
    offer(float{}, float{});
    offer(float{}, double{});
    offer(double{}, double{});
    (this->*add_typed)(run.elements, weights, table);
  }

  // The types are void where they are known only at run time.
  template <class T, class Weight>
  __attribute__((flatten)) void add_as(const Elements values, const void* weights, int64_t* table) const {
    Lines types;
    types.type = type_of<T>(lines_.type);
    types.second_type = type_of<Weight>(lines_.second_type);
    const bool skip_nan = out_.skip_nan;
    const auto add_each = [&](auto range_of) {
      for (int64_t k = 0; k < values.count; ++k) {
        const uint64_t key = sort_key(types.type, load_bits(types.type, values.data, k));
        if (const Range& range = range_of(key); range.buckets.holds(key)) {
          range.buckets.add(table + range.start, types, skip_nan, key,
                            load_bits(types.second_type, weights, k), UnsharedUpdate{});
        }
      }
    };
    // A copy stays in registers.
    if (ranges_.size() == 1) return add_each([only = ranges_[0]](uint64_t /*key*/) { return only; });
    add_each([&](uint64_t key) { return range_near(key); });
  }

  Lines lines_;
  const QuantileOutputs& out_;
  int threads_;
  Gatherer gatherer_;
  std::vector<WeightedSearch> searches_;
  std::vector<Range> ranges_;
  Table table_;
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
