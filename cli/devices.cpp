// onefold devices
#include <fmt/format.h>

#include "base/text.hpp"
#include "commands.hpp"
#include "print.hpp"

namespace onefold::cli {
namespace {

void run_devices(const CommonArguments& common) {
  const CpuInfo cpu = cpu_info();
  const int threads = common.threads > 0 ? common.threads : cpu.threads;
  std::vector<Record> records = {
      {{"device", text_value("cpu")}, {"threads", integer_value(threads)}, {"simd", text_value(cpu.simd)}}};
  std::string text = fmt::format("cpu     {} thread{}, {}\n", threads, threads == 1 ? "" : "s", cpu.simd);
  for (const GpuInfo& gpu : gpus()) {
    const std::string device = Device::cuda(gpu.index).name();
    const std::string capability = fmt::format("{}.{}", gpu.compute_major, gpu.compute_minor);
    records.push_back({{"device", text_value(device)},
                       {"name", text_value(gpu.name)},
                       {"compute_capability", text_value(capability)},
                       {"multiprocessors", integer_value(gpu.multiprocessors)},
                       {"memory_bytes", integer_value(gpu.memory_bytes)}});
    text +=
        fmt::format("{:<7} {}, compute capability {}, {} multiprocessors, {}\n", device, gpu.name, capability,
                    gpu.multiprocessors, detail::size_text(static_cast<double>(gpu.memory_bytes)));
  }
  if (common.json) {
    print_json(records);
  } else if (common.csv) {
    print_csv(records);
  } else {
    fmt::print("{}", text);
  }
  if (records.size() == 1) print_message("note: no usable GPU: " + why_no_gpu());
}

}  // namespace

Command devices_command() { return {"devices", "List the CPU and the GPUs", {}, run_devices}; }

}  // namespace onefold::cli
