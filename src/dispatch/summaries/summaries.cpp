#include "onefold/summaries.hpp"

#include "base/text.hpp"
#include "dispatch/arguments.hpp"
#include "dispatch/summaries/summary_array.hpp"
#include "dispatch/summaries/summary_bytes.hpp"

namespace onefold::detail {

SummariesState::SummariesState(DType type, const Over& over)
    : array_(std::make_unique<SummaryArray>(described(type), over.axes)) {
  if (over.kind != Over::Kind::axes || over.keeps_dims || over.mask)
    throw ArgumentError("Summaries: it takes axes(...), without keepdims() or where()");
}

SummariesState::SummariesState(std::span<const std::byte> bytes, DType expected)
    : array_(std::make_unique<SummaryArray>(SummaryArray::from_bytes(bytes, described(expected)))) {
  if (const DType type = array_->kind().type; type != expected)
    refuse_summary(join("the state is of ", name_of(type), ", not of ", name_of(expected)));
}

SummariesState::SummariesState(const SummariesState& other)
    : array_(std::make_unique<SummaryArray>(*other.array_)) {}
SummariesState::SummariesState(SummariesState&& other) noexcept = default;
SummariesState::~SummariesState() = default;

SummariesState& SummariesState::operator=(SummariesState other) noexcept {
  array_ = std::move(other.array_);
  return *this;
}

void SummariesState::add(const ArrayView& chunk, std::optional<int64_t> position, const Context& context) {
  SummaryArray part(array_->kind(), {"Summaries::add", {chunk}, array_->axes()}, context);
  if (position) part.place_at(*position);
  array_->merge(std::move(part));
}

void SummariesState::merge(const SummariesState& other) { array_->merge(*other.array_); }

const Shape& SummariesState::shape() const { return array_->result_shape("Summaries::result"); }

void SummariesState::put(const Query& query, const Options& options, const Targets& targets) const {
  constexpr const char* kName = "Summaries::result";
  array_->put(kName, with_options(kName, query, array_->kind().type, options), targets, options.threads);
}

std::vector<std::byte> SummariesState::to_bytes() const { return array_->to_bytes(); }

}  // namespace onefold::detail
