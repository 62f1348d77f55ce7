#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace onefold::detail {

// Throws OutOfMemory, naming `what` and the size, unless the machine and the control group have that
// much to spare. Linux would grant the allocation, and kill the process later.
void require_host_memory(double bytes, std::string_view what);

// Checked like that, aligned for any vector, and not initialised.
std::shared_ptr<void> allocate_on_host(double bytes, std::string_view what);

}  // namespace onefold::detail
