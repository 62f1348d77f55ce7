#include "statistics.hpp"

#include <algorithm>
#include <cstring>

#include "base/float_mode.hpp"
#include "base/text.hpp"
#include "onefold/int128.hpp"

namespace onefold::python {

using namespace detail;

namespace {

// In the order of onefold.Description, and then the norm.
constexpr Statistic kStatistics[] = {kCount, kMissing, kSum,    kMean,   kVar, kStd,
                                     kMin,   kMax,     kArgmin, kArgmax, kNorm};
constexpr std::string_view kNames[] = {"count", "missing", "sum",    "mean",   "var",  "std",
                                       "min",   "max",     "argmin", "argmax", "norm", "describe"};

bool is_rounded(Statistic statistic) { return statistic >= kSum && statistic <= kNorm; }

nb::object integer_of(const char* bytes) {
  Int128 total = 0;
  std::memcpy(&total, bytes, sizeof total);
  if (total.fits<int64_t>()) return nb::int_(total.to<int64_t>());
  return nb::steal(PyLong_FromString(total.to_string().c_str(), nullptr, 10));
}

Number number_from(nb::handle number) {
  if (PyFloat_Check(number.ptr())) return nb::cast<double>(number);
  if (uint64_t whole = 0; nb::try_cast(number, whole)) return whole;
  return integer_from(number, "initial");
}

}  // namespace

Wanted::Wanted(const char* operation, std::string_view statistic, DType input_type, MaybeText dtype)
    : input(input_type) {
  size_t index = std::ranges::find(kNames, statistic) - kNames;
  if (index == std::size(kNames)) index = choose_by_name(statistic, kNames, "reduction");
  const std::span all(kStatistics);
  statistics = index < all.size() ? all.subspan(index, 1) : all.first(all.size() - 1);
  const bool sums = std::ranges::count(statistics, kSum) > 0;
  query.rounded_type = is_float(input) && input != DType::float64 ? DType::float32 : DType::float64;
  query.integer_sum = sums && !is_float(input);
  if (dtype) {
    const DType asked = parse_dtype(*dtype);
    narrows = query.integer_sum && asked == type_of(kSum);
    if (std::ranges::none_of(statistics, is_rounded))
      throw DTypeError(join(operation, ": ", statistic, " is never rounded, so it takes no dtype"));
    if (!narrows && asked != DType::float32 && asked != DType::float64) {
      throw DTypeError(join(operation, ": dtype is ", name_of(asked), "; it can be float32 or float64",
                            query.integer_sum ? join(", or ", name_of(type_of(kSum))) : ""));
    }
    if (!narrows) query.rounded_type = asked;
    query.integer_sum = narrows;
  }
  for (const Statistic each : statistics) {
    const size_t offset = divide_up<size_t>(result_bytes, 8) * 8;
    query.want(each, offset);
    result_bytes = offset + (each == kSum && query.integer_sum ? sizeof(Int128) : size_of(type_of(each)));
  }
}

DType Wanted::type_of(Statistic statistic) const {
  if (statistic == kMin || statistic == kMax) return input;
  if (statistic == kSum && query.integer_sum)
    return is_signed_integer(input) || input == DType::boolean ? DType::int64 : DType::uint64;
  return is_rounded(statistic) ? query.rounded_type : DType::int64;
}

nb::object Wanted::scalar(const Fields& fields, const nb::dict& scalar_types) const {
  if (has_int128()) return integer_of(fields.bytes);
  const DType type = type_of(statistics.front());
  const DefaultFloatMode keeps_subnormals;
  const nb::object number = visit(type, [&]<class T>() {
    T value;
    std::memcpy(&value, fields.bytes, sizeof value);
    if constexpr (Floating<T>) {
      return nb::cast(static_cast<double>(static_cast<Widened<T>>(value)));
    } else {
      return nb::cast(+value);
    }
  });
  return scalar_types[text_of(type)](number);
}

void Wanted::add_results(Call& call, const Fields& fields) const {
  for (const Statistic each : statistics) {
    const char* field = fields.bytes + query.offsets[each];
    if (each != kSum || !query.integer_sum) {
      call.copy_result({}, type_of(each), field);
    } else if (has_int128()) {
      call.add_result(integer_of(field));
    } else {
      Int128 total = 0;
      std::memcpy(&total, field, sizeof total);
      const uint64_t bits = type_of(kSum) == DType::int64 ? total.to<int64_t>() : total.to<uint64_t>();
      call.copy_result({}, type_of(kSum), &bits);
    }
  }
}

Options options_from(const Call& call, bool skip_nan, nb::handle ddof, MaybeNumber initial) {
  Options options{.skip_nan = skip_nan, .ddof = integer_from(ddof, "ddof"), .threads = call.threads()};
  if (initial) options.initial = number_from(*initial);
  return options;
}

}  // namespace onefold::python
