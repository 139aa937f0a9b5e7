// Stands in for the rest of this folder in a build without the CUDA toolkit.

#include "backends/cuda/backend.hpp"
#include "support/errors.hpp"

namespace corun::cuda {
namespace {

[[noreturn]] void refuse() {
  fail(Error::Code::no_device, "this corun was built without the CUDA toolkit");
}

}  // namespace

std::vector<DeviceInfo> list_devices() { refuse(); }
std::unique_ptr<detail::Backend> open_device(std::size_t /*index*/) { refuse(); }
std::unique_ptr<detail::Backend> borrow_context(CUctx_st* /*handle*/) { refuse(); }

}  // namespace corun::cuda
