// Stands in for cuda_rig.cpp in a build without the CUDA toolkit.

#include "probe/rig.hpp"
#include "support/errors.hpp"

namespace corun::probe {

std::unique_ptr<Rig> make_cuda_rig(const Device& device) {
  fail(Error::Code::no_device, "cannot probe ", device.info().id, ": this build has no CUDA");
}

}  // namespace corun::probe
