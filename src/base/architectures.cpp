#include "base/architectures.hpp"

#include <sstream>

#include "base/text.hpp"

namespace onefold::detail {

std::string why_no_code(std::string_view architectures, Capability gpu, bool driver_compiles_ptx) {
  const int own = (10 * gpu.major) + gpu.minor;
  bool has_ptx = false;
  std::istringstream list{std::string(architectures)};
  for (std::string entry; list >> entry;) {
    std::size_t digits = 0;
    const int built = std::stoi(entry, &digits);
    const char variant = entry[digits];  // 'a' for that GPU alone, 'f' for its family
    const bool in_family = built / 10 == gpu.major;
    if (built > own || (variant == 'a' && built != own) || (variant == 'f' && !in_family)) continue;
    if (in_family && !entry.ends_with("-virtual")) return "";
    has_ptx |= !entry.ends_with("-real");
  }
  if (has_ptx && driver_compiles_ptx) return "";
  const std::string subject = join("its compute capability is ", gpu.major, ".", gpu.minor);
  if (own < 75) return subject + ", and onefold needs 7.5 or later";
  return join(subject, ", and this build is for ", architectures,
              "; build with -DCMAKE_CUDA_ARCHITECTURES=", own, has_ptx ? ", or update the driver" : "");
}

}  // namespace onefold::detail
