// Stands in for the rest of this folder in a build without Metal.

#include <corun/metal.hpp>

#include "backends/metal/backend.hpp"
#include "support/errors.hpp"

namespace corun {
namespace {

[[noreturn]] void refuse() {
  fail(Error::Code::no_device,
       "this corun was built without Metal, which needs macOS and metal-cpp");
}

}  // namespace

std::vector<DeviceInfo> metal::list_devices() { refuse(); }
std::unique_ptr<detail::Backend> metal::open_device(std::size_t /*index*/) { refuse(); }
Device metal::borrow(MTL::Device* /*device*/) { refuse(); }
MTL::Device* metal::device(const Device& /*device*/) { refuse(); }
double metal::gpu_us(const Ticket& /*from*/, const Ticket& /*to*/) { refuse(); }
MTL::Buffer* detail::buffer_of(const Place& /*place*/) { refuse(); }

std::shared_ptr<detail::Allocation> detail::borrow_buffer(const Device& /*device*/,
                                                          MTL::Buffer* /*buffer*/,
                                                          std::size_t& /*bytes*/) {
  refuse();
}

}  // namespace corun
