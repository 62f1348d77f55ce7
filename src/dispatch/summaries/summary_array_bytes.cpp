// The byte form of a Summary along axes; docs/formats.md has the layout.
#include <algorithm>

#include "base/text.hpp"
#include "dispatch/summaries/summary_array.hpp"
#include "dispatch/summaries/summary_bytes.hpp"

namespace onefold::detail {
namespace {

void put_list(ByteWriter& out, std::span<const int64_t> list) {
  out.put(std::ssize(list));
  for (const int64_t item : list) out.put(item);
}

int64_t take_number(ByteReader& in) {
  require_consistent(in.rest.size() >= 8);
  return in.take<int64_t>();
}

std::vector<int64_t> take_list(ByteReader& in) {
  const int64_t count = take_number(in);
  require_consistent(count >= 0 && count <= std::ssize(in.rest) / 8);
  std::vector<int64_t> list(count);
  for (int64_t& item : list) item = in.take<int64_t>();
  return list;
}

}  // namespace

std::vector<std::byte> SummaryArray::to_bytes() const {
  ByteWriter out;
  out.put_text(kSummaryMagic);
  out.put(kSummaryAlongAxes);
  out.put(static_cast<uint16_t>(kind().type));
  out.put(static_cast<uint16_t>(positioned_));
  out.put(length_);
  out.put(end_);
  put_list(out, axes_);
  if (shape_) {
    put_list(out, *shape_);
    states_.write(out);
    put_list(out, nulls_.empty() || std::ranges::max(nulls_) == 0 ? std::span<const int64_t>() : nulls_);
  }
  out.put(checksum(out.bytes));
  return std::move(out.bytes);
}

SummaryArray SummaryArray::from_bytes(std::span<const std::byte> bytes, StateKind kind) {
  if (summary_version(bytes) != kSummaryAlongAxes)
    refuse_summary("the state is of a whole array, not along axes");
  if (bytes.size() < kSummaryPrefixBytes + 12 || !ends_in_checksum(bytes))
    refuse_summary("the state is damaged or cut short: its checksum does not match");
  ByteReader in{bytes.first(bytes.size() - 8).subspan(kSummaryPrefixBytes)};
  const auto type = in.take<uint16_t>();
  require_consistent(type < kDTypeCount);
  kind.type = static_cast<DType>(type);
  SummaryArray found(kind, {});
  found.positioned_ = in.take<uint16_t>() != 0;
  found.length_ = take_number(in);
  found.end_ = take_number(in);
  found.axes_ = take_list(in);
  if (in.rest.empty()) {
    require_consistent(found.length_ == 0 && found.end_ == 0);
    return found;
  }
  int128 size = 1;
  for (const int64_t length : found.shape_.emplace(take_list(in))) {
    require_consistent(length >= 0);
    size = lesser<int128>(size * length, INT64_MAX);
  }
  int64_t before = -1;
  for (const int64_t axis : found.axes_)
    require_consistent(axis > std::exchange(before, axis) &&
                       axis < std::ssize(found.axes_) + std::ssize(*found.shape_));
  require_consistent(found.end_ < INT64_MAX && (found.positioned_ || found.end_ == found.length_));
  found.states_ = StateArray::read(in, kind, static_cast<int64_t>(size), found.length_, found.end_);
  found.nulls_ = take_list(in);
  require_consistent(in.rest.empty() && (found.nulls_.empty() || std::ssize(found.nulls_) == size));
  for (const int64_t count : found.nulls_) require_consistent(count >= 0 && count <= found.length_);
  return found;
}

}  // namespace onefold::detail
