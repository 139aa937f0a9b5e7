#pragma once

#include <stdexcept>
#include <string>

#define CORUN_API __attribute__((visibility("default")))
// For what asks the caller's own CUDA runtime, so that no other library's copy stands in for it.
#define CORUN_INLINE __attribute__((always_inline)) inline

namespace corun {

/// Every failure of corun's. The message names the kernel, where there is one, and the cause.
class CORUN_API Error : public std::runtime_error {
 public:
  enum class Code {
    no_device,      ///< No such device, or its driver is missing.
    compile,        ///< The source does not compile; the message holds the compiler's log.
    invalid,        ///< A bad argument, shape, range or order of calls. Nothing was queued.
    out_of_memory,  ///< The device, or pinned host memory, is full.
    device_lost,    ///< A kernel faulted. The device cannot be used again in this process.
    driver,         ///< Any other refusal by the driver.
    check,          ///< CORUN_CHECK=1 found a wrong declaration. The work ran, in order.
  };

  Error(Code code, const std::string& message) : std::runtime_error{message}, code_{code} {}

  [[nodiscard]] Code code() const noexcept { return code_; }

 private:
  Code code_;
};

}  // namespace corun
