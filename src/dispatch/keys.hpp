// The offsets of segments and the labels of groups: what is checked before a call, and what is said of a bad
// one after it.
#pragma once

#include "onefold/over.hpp"

namespace onefold::detail {

inline bool has_keys(const Over& over) {
  return over.kind == Over::Kind::segments || over.kind == Over::Kind::groups;
}

const char* keys_role(const Over& over);

// Returns the number of results. Throws ArgumentError unless the keys suit the input.
int64_t check_keys(const char* name, const ArrayView& input, const Over& over);

// For the key at `place`, which a back end reported. `length` is the input's.
[[noreturn]] void refuse_key(const char* name, const Over& over, int64_t place, int64_t length,
                             Stream stream);

}  // namespace onefold::detail
