// The words of one Accumulator. Most GPU threads never need theirs, and clearing them would take longer than
// the sum, so only a span of them is stored, and it grows on demand. All bytes zero is a sum of zero.
#pragma once

#include "onefold/exact/atomic_access.hpp"
#include "onefold/exact/carrying_words.hpp"

namespace onefold::detail {

template <class T>
class LazyWords {
  using Scale = WordScale<T>;

  template <bool kGrows>
  struct Reach {
    static constexpr int kRadix = Scale::kRadix;

    LazyWords* owner;

    ONEFOLD_INLINE static int lowest() { return Scale::kLowest; }
    ONEFOLD_INLINE static int count() { return Scale::kCount; }
    ONEFOLD_INLINE static int64_t stride() { return 1; }
    ONEFOLD_INLINE int64_t* marks() const { return &owner->marks_; }
    ONEFOLD_INLINE int64_t* reach(int word, int count) const {
      if constexpr (kGrows) owner->cover(word, word + count);
      return owner->words_ + (kGrows ? word - owner->first_ : word);
    }
  };

 public:
  using Own = CarryingSum<Reach<true>, OwnAccess>;
  using Shared = CarryingSum<Reach<false>, AtomicAccess>;

  struct Cleared {};
  ONEFOLD_HD constexpr explicit LazyWords(Cleared /*tag*/) : words_() {}

#ifdef __CUDA_ARCH__
  ONEFOLD_INLINE LazyWords() {}
#else
  ONEFOLD_INLINE LazyWords() : LazyWords(Cleared{}) {}
#endif

  // One index that is not a constant would move a kernel's whole Accumulator from registers to memory, and a
  // copy of variable length moves only its words. So on a GPU these two hand a copy to `use`.
  template <class Use>
  ONEFOLD_INLINE void read(Use use) const {
#ifdef __CUDA_ARCH__
    LazyWords copy;
    copy.assign(*this);
    use(static_cast<const LazyWords&>(copy));
#else
    use(*this);
#endif
  }

  template <class Use>
  ONEFOLD_INLINE void change(Use use) {
#ifdef __CUDA_ARCH__
    LazyWords copy;
    copy.assign(*this);
    use(copy.own());
    assign(copy);
#else
    use(own());
#endif
  }

  ONEFOLD_INLINE Own own() { return {{this}}; }

  // Any number of threads may call this at once, after share().
  ONEFOLD_INLINE Shared shared() { return {{this}}; }

  // Stores all words. The first thread to come does it, and the others wait for that one.
  ONEFOLD_INLINE void share() {
#ifdef __CUDA_ARCH__
    const volatile int& seen = sharing_;
    if (seen == kShared) return;
    if (atomicCAS(&sharing_, kPrivate, kOpening) == kPrivate) {
      cover(0, Scale::kCount);
      __threadfence();
      atomicExch(&sharing_, kShared);
    }
    while (seen != kShared) continue;
#else
    int seen = __atomic_load_n(&sharing_, __ATOMIC_ACQUIRE);
    if (seen == kPrivate &&
        __atomic_compare_exchange_n(&sharing_, &seen, kOpening, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
      cover(0, Scale::kCount);
      __atomic_store_n(&sharing_, kShared, __ATOMIC_RELEASE);
    }
    while (seen != kShared) seen = __atomic_load_n(&sharing_, __ATOMIC_ACQUIRE);
#endif
  }

#ifdef __CUDACC__
  // Whatever its bytes were, it becomes the sum of what each of `threads` threads gives in `add(Shared)`. It
  // is in shared memory, and `wait()` is a barrier among them.
  template <class Add, class Wait>
  __device__ __forceinline__ void sum_together(int thread, int threads, Add add, Wait wait) {
    ONEFOLD_ROLLED
    for (int word = thread; word < Scale::kCount; word += threads) words_[word] = 0;
    if (thread == 0) {
      marks_ = end_ = 0;
      first_ = Scale::kCount;
      sharing_ = kPrivate;
    }
    wait();
    add(shared());
    wait();
    // Only the span that is not 0 is kept, since a thread that reads it walks all of it.
    ONEFOLD_ROLLED
    for (int word = thread; word < Scale::kCount; word += threads) {
      if (words_[word] == 0) continue;
      atomicMin(&first_, word);
      atomicMax(&end_, word + 1);
    }
    wait();
    if (thread == 0) {
      first_ = lesser(first_, end_);
      ONEFOLD_ROLLED
      for (int word = first_; word < end_; ++word) words_[word - first_] = words_[word];
    }
    wait();
  }
#endif

  // From the top, so that a sum can be added to itself: carries go to words that have been read.
  template <class Sum>
  ONEFOLD_INLINE void add_to(const Sum& sum) const {
    const int first = first_;
    ONEFOLD_ROLLED
    for (int word = end_ - 1; word >= first; --word) sum.add_scaled(words_[word - first], exponent_of(word));
    if (marks_ != 0) sum.mark(static_cast<unsigned>(marks_));
  }

  ONEFOLD_INLINE bool is_untouched() const { return first_ == end_ && marks_ == 0; }
  ONEFOLD_INLINE int64_t marks() const { return marks_; }
  ONEFOLD_INLINE int64_t word(int k) const { return k >= first_ && k < end_ ? words_[k - first_] : 0; }
  ONEFOLD_INLINE static int exponent_of(int word) { return Scale::kLowest + (Scale::kRadix * word); }
  ONEFOLD_INLINE WordSpan<Scale::kRadix> span() const {
    return {words_, 1, end_ - first_, exponent_of(first_)};
  }

 private:
  static constexpr int kPrivate = 0;
  static constexpr int kOpening = 1;
  static constexpr int kShared = 2;

  ONEFOLD_INLINE void assign(const LazyWords& other) {
    marks_ = other.marks_;
    first_ = other.first_;
    end_ = other.end_;
    __builtin_memcpy(words_, other.words_, sizeof(int64_t) * static_cast<unsigned>(end_ - first_));
  }

  ONEFOLD_INLINE void cover(int first, int end) {
    if (__builtin_expect(first < first_ || end > end_, 0)) grow(first, end);
  }

  // A call would cost a kernel a dozen registers.
#ifdef __CUDA_ARCH__
  ONEFOLD_INLINE
#else
  __attribute__((noinline))
#endif
  void grow(int first, int end) {
    if (first_ == end_) first_ = end_ = first;
    first = lesser(first, first_);
    end = greater(end, end_);
    ONEFOLD_ROLLED
    for (int k = end - 1; k >= first; --k) words_[k - first] = word(k);
    first_ = first;
    end_ = end;
  }

  int64_t marks_ = 0;
  int first_ = 0;  // words_[0] is that word
  int end_ = 0;
  int sharing_ = kPrivate;
  int64_t words_[Scale::kCount];
};

}  // namespace onefold::detail
