// Hits are counted, listed and sorted on the GPU. A list that stays there is made whole, in its own arrays.
// One for the host, or with other images, is made in batches of rows.
#include "cpu/pairs/batches.hpp"
#include "cuda/pair_lists.hpp"
#include "dispatch/pairs/hit_search.hpp"
#include "dispatch/pairs/separations.hpp"

namespace onefold::detail {
namespace {

// Rows' starts on the GPU, and on the host once they are asked for.
class CountedRows {
 public:
  CountedRows(const PairSearch& search, const Ranks& ranks, std::shared_ptr<int64_t> counts)
      : search_(search), counts_(std::move(counts)) {
    const int64_t rows = search.rows().count;
    if (ranks.count > 1) {
      std::vector<int64_t> shared = search.get(counts_.get(), rows);
      ranks.combine(Ranks::Combine::add, shared);
      counts_ = search.put(shared);
    }
    starts_ = search.filled<int64_t>(static_cast<double>(rows + 1), 0, "pairs: the rows' starts");
    whole_ = cuda::add_up_counts(counts_.get(), rows, starts_.get(), search.stream());
    whole_.first_index = search.plan().row_first;
  }

  const int64_t* counts() const { return counts_.get(); }
  const HitRows& whole() const { return whole_; }

  const std::vector<int64_t>& on_host() const {
    if (on_host_.empty()) on_host_ = search_.get(starts_.get(), whole_.rows + 1);
    return on_host_;
  }

 private:
  const PairSearch& search_;
  std::shared_ptr<int64_t> counts_;
  std::shared_ptr<int64_t> starts_;
  HitRows whole_{};
  mutable std::vector<int64_t> on_host_;
};

class GpuHitSearch final : public HitSearch {
 public:
  explicit GpuHitSearch(const Request& request)
      : HitSearch(request), points_{search_.plan().a, search_.plan().b, search_.plan().metric} {
    const std::vector<double> lattice = lattice_within(request.pairs, farthest_);
    const Stretch own = own_share();
    const auto rows = static_cast<double>(search_.rows().count);
    const auto narrow = search_.filled<uint32_t>(rows, 0, "pairs: the rows' counts");
    count_nearest(own, narrow.get());
    const auto counts = room<int64_t>(search_.rows().count);
    cuda::widen_counts(narrow.get(), search_.rows().count, counts.get(), search_.stream());
    nearest_.emplace(search_, ranks_, counts);
    if (lattice.empty()) return;

    lattice_ = search_.put(lattice);
    points_.lattice = lattice_.get();
    points_.lattice_count = std::ssize(lattice) / points_.rows.dimensions;
    const auto all = search_.filled<int64_t>(rows, 0, "pairs: the rows' counts");
    // The more images a hit may have, the fewer make a step between two reports.
    const int64_t bytes = sizeof(Candidate) + (points_.lattice_count / 64);
    for (int64_t from = own.first; from < own.end;) {
      const int64_t to = lesser(end_of_batch(nearest_->on_host(), from, bytes), own.end);
      find_images({from, to}, 0, all.get() + from, nullptr, {});
      from = to;
    }
    with_images_.emplace(search_, ranks_, all);
  }

  int64_t count() const override { return counted().whole().hits; }

  void copy_row_counts(int64_t* counts) const override {
    copy(counts, counted().counts(), search_.rows().count);
  }

  void fill(const ListArrays& arrays) const override {
    const HitRows& whole = counted().whole();
    if (format_.csr) copy(arrays.rows, whole.starts, whole.rows + 1);
    if (count() == 0) return;
    if (format_.on_device && !with_images_) return fill_on_gpu({0, whole.rows}, arrays);
    const int64_t size = size_of(job_.result);
    for (int64_t from = 0; starts()[from] < count();) {
      const int64_t to = end_of_batch(starts(), from, (3 * sizeof(Candidate)) + (size * vector_size()));
      const int64_t first = starts()[from];
      const ListArrays part{format_.csr ? nullptr : arrays.rows + first, arrays.columns + first,
                            static_cast<char*>(arrays.distances) + (first * size),
                            static_cast<char*>(arrays.vectors) + (first * size * vector_size())};
      format_.on_device ? fill_on_gpu({from, to}, part) : fill_on_host({from, to}, part);
      from = to;
    }
  }

 private:
  struct Batch {
    HitRows rows;
    std::shared_ptr<int64_t> starts;
  };

  const CountedRows& counted() const { return with_images_ ? *with_images_ : *nearest_; }
  const std::vector<int64_t>& starts() const override { return counted().on_host(); }
  int64_t vector_size() const { return format_.vectors ? points_.rows.dimensions : 0; }

  template <class T>
  std::shared_ptr<T> room(int64_t count) const {
    return std::static_pointer_cast<T>(
        search_.pair_backend().allocate(static_cast<double>(count) * sizeof(T), "pairs: the hits"));
  }

  template <class T>
  void copy(T* to, const T* from, int64_t count) const {
    if (count > 0) search_.pair_backend().copy(to, from, count * sizeof(T));
  }

  // The copy's one thread would take longer over new pages than over the bytes.
  template <class T>
  void download(T* to, const T* from, int64_t count) const {
    constexpr int64_t kInPage = 4096 / sizeof(T);
    cpu::in_batches(divide_up(count, kInPage), 16, search_.threads(),
                    [&](int64_t page) { to[page * kInPage] = 0; });
    copy(to, from, count);
  }

  Batch batch_of(const CountedRows& all, Stretch some) const {
    const HitRows& whole = all.whole();
    if (some.size() == whole.rows) return {whole, nullptr};
    const std::vector<int64_t> starts = starts_of_batch(all.on_host(), some);
    const auto placed = search_.put(starts);
    return {{placed.get(), whole.first_index + some.first, some.size(), starts.back(),
             lesser(whole.longest, starts.back())},
            placed};
  }

  void list_nearest_into(Stretch some, const HitRows& rows, const SplitHits& hits, double share) const {
    if (rows.hits > 0) list_nearest(some, {0, 0, nullptr, rows.starts, nullptr, hits}, share);
  }

  void find_images(Stretch some, double share, int64_t* counts, const int64_t* starts,
                   const SplitHits& all) const {
    const Batch batch = batch_of(*nearest_, some);
    const auto bits = room<uint64_t>(batch.rows.hits);
    const auto indices = room<uint32_t>(batch.rows.hits);
    const SplitHits nearest{bits.get(), indices.get()};
    list_nearest_into(some, batch.rows, nearest, share);
    const int own_signs = search_.plan().one_input ? (format_.csr ? 2 : 1) : 0;
    cuda::find_images({points_, batch.rows, nearest, farthest_, own_signs, counts, starts, all},
                      search_.stream());
  }

  // `arrays` start at the first of these rows' hits.
  void fill_on_gpu(Stretch some, const ListArrays& arrays) const {
    const Batch batch = batch_of(counted(), some);
    if (batch.rows.hits == 0) return;
    const auto images = room<uint32_t>(with_images_ ? batch.rows.hits : 0);
    const ListJob list{points_, batch.rows,   format_,    job_.result == DType::float32,
                       arrays,  images.get(), job_.memory};
    const double share = share_of(batch.rows.hits);
    if (with_images_) {
      const auto counts = search_.filled<int64_t>(static_cast<double>(some.size()), 0, "pairs: the hits");
      find_images(some, share, counts.get(), batch.rows.starts, list.hits());
    } else {
      list_nearest_into(some, batch.rows, list.hits(), share);
    }
    cuda::finish_list(list, search_.stream());
  }

  void fill_on_host(Stretch some, const ListArrays& arrays) const {
    const int64_t hits = starts()[some.end] - starts()[some.first];
    const int64_t bytes = hits * size_of(job_.result);
    const auto rows = room<int64_t>(format_.csr ? 0 : hits);
    const auto columns = room<int64_t>(hits);
    const auto distances = room<char>(bytes);
    const auto vectors = room<char>(bytes * vector_size());
    fill_on_gpu(some, {rows.get(), columns.get(), distances.get(), vectors.get()});
    download(arrays.rows, rows.get(), format_.csr ? 0 : hits);
    download(arrays.columns, columns.get(), hits);
    download(static_cast<char*>(arrays.distances), distances.get(), bytes);
    download(static_cast<char*>(arrays.vectors), vectors.get(), bytes * vector_size());
  }

  template <class R>
  std::vector<Hit<double>> hits_as(Stretch some) const {
    std::vector<Hit<double>> hits(starts()[some.end] - starts()[some.first]);
    std::vector<int64_t> rows(hits.size());
    std::vector<int64_t> columns(hits.size());
    std::vector<R> distances(hits.size());
    fill_on_host(some, {rows.data(), columns.data(), distances.data(), nullptr});
    for (size_t at = 0; at < hits.size(); ++at) hits[at] = {rows[at], columns[at], distances[at]};
    return hits;
  }

  std::vector<Hit<double>> hits_of(Stretch some) const override {
    return job_.result == DType::float32 ? hits_as<float>(some) : hits_as<double>(some);
  }

  HitPoints points_;
  std::shared_ptr<double> lattice_;
  std::optional<CountedRows> nearest_;
  std::optional<CountedRows> with_images_;  // unless there can be no others
};

}  // namespace

std::unique_ptr<HitSearch> HitSearch::on_gpu(const Request& request) {
  return std::make_unique<GpuHitSearch>(request);
}

}  // namespace onefold::detail
