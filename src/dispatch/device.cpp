#include "onefold/device.hpp"

#include "base/threads.hpp"
#include "cpu/isa.hpp"

namespace onefold {

CpuInfo cpu_info() { return {cpu::thread_count(0), std::string(cpu::name_of(cpu::current_isa()))}; }

bool has_gpu() { return why_no_gpu().empty(); }

}  // namespace onefold
