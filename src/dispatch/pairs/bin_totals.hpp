// What all the passes and threads of a histogram of pairs add to.
#pragma once

#include <mutex>

#include "base/ranks.hpp"
#include "dispatch/pairs/bins.hpp"

namespace onefold::detail {

// The kernels know nothing of molecules or of images. So one pass counts each pair's nearest image, another
// takes away those within a molecule, and a third adds the other images.
enum class BinPass : uint8_t { nearest, excluded, images };

class BinTotals {
 public:
  // One histogram: of a run of frames, and from a label of the rows to one of the columns.
  struct Key {
    int64_t run;
    size_t labels[2];
  };

  // Unless the job `has_terms`, its values are not looked at. `own_pairs` are this rank's.
  BinTotals(const PlannedPairs& pairs, const BinJob& bins, bool has_terms, int64_t own_pairs);

  bool per_frame() const { return per_frame_; }
  const FixedPoint& format() const { return format_; }
  int top() const { return top_; }  // every term is below 2^top

  // Any thread may call these two, with the words of a HistogramSink's table.
  void add(BinPass pass, Key key, const uint32_t* table);
  void drop_coincident(BinPass pass, Key key, const uint32_t* count);

  // Adds up the ranks, and rounds the sums.
  Binned finish(const Ranks& ranks) &&;

 private:
  void choose_format();
  size_t number_of(Key key) const;
  size_t first_bin_of(Key key) const;
  int64_t add_to(Key key, const uint32_t* table, int64_t sign);

  const BinJob& bins_;
  bool one_input_;
  bool per_frame_;
  int bin_of_zero_;  // -1 for none
  FixedPoint format_;
  int top_ = 0;
  std::mutex mutex_;
  Binned binned_;
  // Each bin's sum. Its 32-bit words are held in 64 bits, so that those of several boxes and ranks add up,
  // and those of excluded pairs can be taken away.
  std::vector<int64_t> words_;
};

}  // namespace onefold::detail
