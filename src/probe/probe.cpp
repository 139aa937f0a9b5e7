#include "probe/probe.hpp"

#include "probe/gauge/host_load.hpp"
#include "probe/native.hpp"
#include "probe/portable.hpp"

namespace corun::probe {

Result measure(const Device& device) {
  constexpr double watch_us = 100'000;
  Result result{.device = device.info()};
  const auto make_rig = result.device.id.starts_with("cuda") ? make_cuda_rig : make_opencl_rig;
  measure_native(*make_rig(device), result);
  result.busy_host = host_is_busy(result.device, result.many_queues.kernels, watch_us);
  measure_portable(device, result);
  return result;
}

}  // namespace corun::probe
