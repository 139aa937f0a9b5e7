// Stands in for metal/ in a build without Metal.

#include <stdexcept>

#include "bench/backend.hpp"
#include "bench/metal/host_add.hpp"

namespace corun::bench {

std::unique_ptr<Backend> open_metal(const Device& device) {
  throw std::runtime_error{"this build has no native baselines for " + device.info().id};
}

Result metal_host_add(const Device& device, std::size_t /*length*/, const Effort& /*effort*/) {
  throw std::runtime_error{"this build has no host-add for " + device.info().id};
}

}  // namespace corun::bench
