// The offsets of segments and the labels of groups: what is checked before a call, and what is said of a bad
// one after it.
#pragma once

#include <string>

#include "onefold/over.hpp"

namespace onefold::detail {

inline bool has_keys(const Over& over) {
  return over.kind == Over::Kind::segments || over.kind == Over::Kind::groups;
}

const char* keys_role(const Over& over);

// The axis that the keys lie along, or nothing if every element has a label.
std::optional<size_t> keyed_axis(const char* name, const ArrayView& input, const Over& over);

// Returns the number of groups or segments. Throws ArgumentError unless the keys suit the input.
int64_t check_keys(const char* name, const ArrayView& input, const Over& over);

// The key at `place`, in C order. Waits.
std::string key_text(const ArrayView& keys, int64_t place, Stream stream);

// For the key at `place`, which a back end reported. `length` is the number of rows.
[[noreturn]] void refuse_key(const char* name, const Over& over, int64_t place, int64_t length,
                             Stream stream);

}  // namespace onefold::detail
