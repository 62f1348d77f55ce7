// What is asked of the compiled core: which results, and in which types.
#pragma once

#include <optional>

#include "onefold/detail/needs_cxx20.hpp"
#include "onefold/dtype.hpp"

namespace onefold::detail {

// Contiguous elements, on the host or on a GPU.
struct Elements {
  const void* data = nullptr;
  int64_t count = 0;
  DType type = DType::float64;
  bool on_device = false;
};

// The results that one pass can give together, which the tuned kernels serve. Any other reduction is the
// kFormula of a pass of its own. Their order means nothing.
enum Statistic : uint8_t {
  kCount,
  kMissing,
  kSum,
  kMean,
  kVar,
  kStd,
  kNorm,
  kMin,
  kMax,
  kArgmin,
  kArgmax,
  kFormula,
  kStatisticCount
};

// Sets of them, with a bit for each.
inline constexpr unsigned kOfSum = (1U << kCount) | (1U << kMissing) | (1U << kSum) | (1U << kMean);
inline constexpr unsigned kOfSquares = (1U << kVar) | (1U << kStd) | (1U << kNorm);
inline constexpr unsigned kOfExtremes = (1U << kMin) | (1U << kMax);
inline constexpr unsigned kOfPositions = (1U << kArgmin) | (1U << kArgmax);

// What a pass over the data must find.
enum class Pass : uint8_t {
  sum,         // all of Sums but the squares
  extremes,    // the scores; a place only says that one was found
  positions,   // the scores and their indices
  everything,  // all of Totals
  terms,       // the sums of a formula's terms
};

struct Query {
  uint16_t wanted = 0;                    // a bit for each Statistic
  uint8_t offsets[kStatisticCount] = {};  // where the results are the fields of one struct
  DType rounded_type = DType::float64;
  bool integer_sum = false;  // a sum of integers is not rounded
  bool wide_sum = false;     // and is an Int128

  uint8_t formula = 0;  // its place in Reductions
  Pass formula_pass = Pass::terms;
  DType formula_type = DType::float64;

  bool skip_nan = false;
  bool has_initial = false;
  int64_t ddof = 0;
  uint64_t initial = 0;  // an element's bits

  ONEFOLD_INLINE bool wants(Statistic statistic) const { return ((wanted >> statistic) & 1) != 0; }
  ONEFOLD_INLINE bool wants_any(unsigned set) const { return (wanted & set) != 0; }

  void want(Statistic statistic, size_t offset = 0) {
    wanted |= 1U << statistic;
    offsets[statistic] = static_cast<uint8_t>(offset);
  }

  ONEFOLD_INLINE Pass pass() const {
    if (wants(kFormula)) return formula_pass;
    if (wants_any(kOfSquares)) return Pass::everything;
    if (wants_any(kOfSum)) return wants_any(kOfExtremes | kOfPositions) ? Pass::everything : Pass::sum;
    return wants_any(kOfPositions) ? Pass::positions : Pass::extremes;
  }

  // For a sum that is wide, this is the type that it would have in an array.
  ONEFOLD_INLINE DType type_of(Statistic statistic, DType input) const {
    if (statistic == kFormula) return formula_type;
    if (statistic == kMin || statistic == kMax) return input;
    if (statistic == kSum && integer_sum)
      return is_signed_integer(input) || input == DType::boolean ? DType::int64 : DType::uint64;
    const bool is_rounded = statistic == kSum || statistic == kMean || ((kOfSquares >> statistic) & 1) != 0;
    return is_rounded ? rounded_type : DType::int64;
  }

  ONEFOLD_INLINE bool is_wide(Statistic statistic) const {
    return integer_sum && wide_sum && (statistic == kSum || statistic == kFormula);
  }

  ONEFOLD_INLINE int bytes_of(Statistic statistic, DType input) const {
    return is_wide(statistic) ? 16 : size_of(type_of(statistic, input));
  }
};

// For the reduction of that name, or "describe", of one input or of two. `type` is the caller's choice for a
// result that is rounded or a sum. Without it, a sum of integers is wide. Throws ArgumentError.
Query query_for(const char* operation, std::string_view name, DType input,
                std::optional<DType> second = std::nullopt, std::optional<DType> type = std::nullopt);

// An array in C order for each statistic that is wanted.
struct Targets {
  void* of[kStatisticCount];

  // One result of each, at the query's offsets.
  ONEFOLD_INLINE static Targets in_struct(const Query& query, void* result) {
    Targets targets;
    for (int k = 0; k < kStatisticCount; ++k) targets.of[k] = static_cast<char*>(result) + query.offsets[k];
    return targets;
  }

  // For a query of one statistic.
  static Targets only(void* result) { return in_struct({}, result); }
};

// No struct of results is larger.
inline constexpr size_t kResultBytes = 128;

}  // namespace onefold::detail
