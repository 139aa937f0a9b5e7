#pragma once

#include <corun/detail/native.hpp>
#include <corun/device.hpp>

namespace corun::cuda {

/// As in <corun/cuda.hpp>, which needs the toolkit's headers.
CORUN_API Device borrow(CUctx_st* context);

}  // namespace corun::cuda
