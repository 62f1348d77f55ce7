// The structures of Arrow's C data and stream interfaces, whose layout Arrow has frozen.
#pragma once

#include <cstdint>

namespace onefold::python::arrow {

// In a capsule named "arrow_schema".
struct Schema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t child_count;
  Schema** children;
  Schema* dictionary;
  void (*release)(Schema*);
  void* private_data;
};

// In a capsule named "arrow_array".
struct Chunk {
  std::int64_t length;
  std::int64_t null_count;  // -1 if it is not known
  std::int64_t offset;
  std::int64_t buffer_count;
  std::int64_t child_count;
  const void** buffers;  // for the types that we read: the validity bits or null, and then the values
  Chunk** children;
  Chunk* dictionary;
  void (*release)(Chunk*);
  void* private_data;
};

// In a capsule named "arrow_array_stream". The functions return 0 or an errno.
struct Stream {
  int (*get_schema)(Stream*, Schema*);
  int (*get_next)(Stream*, Chunk*);  // at the end, the chunk has no `release`
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* private_data;
};

}  // namespace onefold::python::arrow
