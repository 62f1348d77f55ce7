// The byte form of a Summary; docs/formats.md has the layout.
#include "dispatch/summaries/summary_bytes.hpp"

#include <bit>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "onefold/exact/exact.hpp"

namespace onefold::detail {
namespace {

// Version 1 stores these digits as they are.
static_assert(ValueSum::kLowestExponent == -1088 && ValueSum::kDigitCount == 72 &&
              SquareSum::kDigitCount == 140);

// Two's complement.
template <class Sum>
void put_sum(ByteWriter& out, Sum sum) {
  sum.carry();
  for (const int64_t digit : sum.digits) out.put(static_cast<uint32_t>(digit));
}

// A sum past 2^`limit` could overrun its digits when it is merged or squared.
template <class Sum>
bool take_sum(ByteReader& in, Sum& sum, int limit) {
  for (int64_t& digit : sum.digits) digit = in.take<uint32_t>();
  int64_t& top = sum.digits[Sum::kDigitCount - 1];
  top = static_cast<int32_t>(top);
  Sum magnitude = sum;
  const Exact exact = Exact::of(magnitude, magnitude.used());
  const Unrounded value = unrounded(exact);
  require_consistent(value.significand == 0 || value.exponent + 127 < limit);
  return exact.negative;
}

int64_t flip_of(int search) { return search == kLeast ? -1 : 0; }

}  // namespace

void refuse_summary(std::string_view cause) { throw FileError(join("Summary::from_bytes: ", cause)); }

void require_consistent(bool holds) {
  if (!holds) refuse_summary("the state is damaged: its fields contradict each other");
}

bool ends_in_checksum(std::span<const std::byte> bytes) {
  return ByteReader{bytes.last(8)}.take<uint64_t>() == checksum(bytes.first(bytes.size() - 8));
}

SummaryState whole_summary_from(std::span<const std::byte> bytes) {
  // from_bytes() refuses bytes that are too few, or whose type is none.
  const int type = bytes.size() > kSummaryPrefixBytes ? static_cast<int>(bytes[kSummaryPrefixBytes]) : 0;
  return SummaryState::from_bytes(bytes, static_cast<DType>(type % kDTypeCount));
}

uint32_t summary_version(std::span<const std::byte> bytes) {
  ByteReader in{bytes};
  if (bytes.size() < kSummaryPrefixBytes || in.take_text(kSummaryMagic.size()) != kSummaryMagic)
    refuse_summary("this is not a saved state");
  const auto version = in.take<uint32_t>();
  if (version != kSummaryOfWhole && version != kSummaryAlongAxes)
    refuse_summary(join("the state has format version ", version, "; this release reads versions 1 and 2"));
  return version;
}

std::vector<std::byte> SummaryState::to_bytes() const {
  ByteWriter out;
  out.put_text(kSummaryMagic);
  out.put(kSummaryOfWhole);
  out.put(static_cast<uint16_t>(type));
  out.put(static_cast<uint16_t>(positioned));
  const Sums& sums = totals.sums;
  for (const int64_t field : {totals.count, end, sums.nans, sums.infinities[0], sums.infinities[1]})
    out.put(field);
  for (int search = 0; search < kSearchCount; ++search) {
    const Best& best = totals.extremes.best[search];
    out.put(best.found() ? best.place : -1);
    if (search != kFirstNan) out.put(best.found() ? bits_of_rank(type, best.score ^ flip_of(search)) : 0);
  }
  put_sum(out, sums.values);
  put_sum(out, sums.squares);
  out.put(checksum(out.bytes));
  return out.bytes;
}

SummaryState SummaryState::from_bytes(std::span<const std::byte> bytes, DType expected) {
  if (summary_version(bytes) != kSummaryOfWhole)
    refuse_summary("the state is along axes, and not of a whole array");
  ByteReader in{bytes.subspan(kSummaryPrefixBytes)};
  if (bytes.size() != kSummaryBytes)
    refuse_summary(join("the state has ", bytes.size(), " bytes instead of ", kSummaryBytes));
  if (!ends_in_checksum(bytes)) refuse_summary("the state is damaged: its checksum does not match");
  const auto stored_type = in.take<uint16_t>();
  require_consistent(stored_type < kDTypeCount);
  SummaryState state{static_cast<DType>(stored_type)};
  if (state.type != expected)
    refuse_summary(join("the state is of ", name_of(state.type), ", not of ", name_of(expected)));
  state.positioned = in.take<uint16_t>() != 0;

  Totals& totals = state.totals;
  Sums& sums = totals.sums;
  for (int64_t* field : {&totals.count, &state.end, &sums.nans, &sums.infinities[0], &sums.infinities[1]}) {
    *field = in.take<int64_t>();
    require_consistent(*field >= 0 && *field < INT64_MAX);
  }
  require_consistent(int128{sums.nans} + sums.infinities[0] + sums.infinities[1] <=
                     (is_float(expected) ? totals.count : 0));
  for (int search = 0; search < kSearchCount; ++search) {
    const auto place = in.take<int64_t>();
    const int64_t score =
        search == kFirstNan ? 0 : rank_of_bits(expected, in.take<uint64_t>()) ^ flip_of(search);
    const bool present = search == kFirstNan ? sums.nans > 0 : totals.count > sums.nans;
    require_consistent(present ? place >= 0 && place < state.end : place == -1);
    if (present) totals.extremes.best[search] = {score, place};
  }
  const int element_limit = is_float(expected) ? format_of(expected).bias() + 1 : 8 * size_of(expected);
  const int count_bits = totals.count == 0 ? -8192 : static_cast<int>(std::bit_width<uint64_t>(totals.count));
  take_sum(in, sums.values, element_limit + count_bits);
  require_consistent(!take_sum(in, sums.squares, (2 * element_limit) + count_bits));
  return state;
}

}  // namespace onefold::detail
