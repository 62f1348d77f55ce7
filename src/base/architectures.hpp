// Which GPUs a build has code for. Asking CUDA would make a context on each of them.
#pragma once

#include <string>
#include <string_view>

namespace onefold::detail {

struct Capability {
  int major;
  int minor;
};

// Empty if a build for `architectures` runs on that GPU. They are spelt as CMake does: "75-real 80-real 90".
// A driver compiles PTX only if it is as new as the toolkit.
std::string why_no_code(std::string_view architectures, Capability gpu, bool driver_compiles_ptx);

}  // namespace onefold::detail
