// Bytes that can only be read in order: a pipe's, or those of a source after decompressing or decoding.
#pragma once

#include "datasets/source.hpp"

namespace onefold::io {

class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Fills the start of `bytes`, and returns how many. Only the end gives 0. Throws FileError.
  virtual std::int64_t next(std::span<char> bytes) = 0;

  // No other stream will need the input that this one has used up.
  virtual void release() {}
};

// `name` is for messages.
std::unique_ptr<ByteStream> decompressed(SourceReader input, const std::string& name,
                                         Compression compression);

// To UTF-8.
std::unique_ptr<ByteStream> decoded(SourceReader input, const std::string& name, const std::string& encoding);

// Whether iconv knows it.
bool is_encoding(const std::string& encoding);

}  // namespace onefold::io
