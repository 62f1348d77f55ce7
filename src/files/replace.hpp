// Putting a new file in the place of an old one, so that no reader sees half of it and no new reader may see
// it.
#pragma once

#include "files/file.hpp"

namespace onefold::io {

// Opens `path` to write what will replace `old_path`, and makes it no more open to others than that is.
File open_replacement(std::string path, const std::string& old_path, int flags);

// Gives `file` the name `path`, and the owner and permissions of the file that had that name.
void take_place(const File& file, const std::string& path);

// A file of `bytes` takes the place of `path`. On failure nothing has changed, and nothing is left behind.
File replace_file(const std::string& path, std::span<const std::byte> bytes);

}  // namespace onefold::io
