// What the C API's handles are, and the wall that no exception crosses.
#pragma once

#include <corun/corun.h>

#include <string>
#include <utility>

#include <corun/corun.hpp>

#include "api/c/arguments.hpp"
#include "api/c/plain_arguments.hpp"
#include "support/errors.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct corun_device {
  corun::Device device;
};

struct corun_kernel {
  corun::Kernel kernel;
};

struct corun_buffer {
  corun::Buffer<std::byte> buffer;
};

struct corun_queue {
  corun::Queue queue;
  corun::detail::Api api;
  /// These are the last launch's arguments, which are kept so that their memory is reused.
  corun::c::Arguments arguments;
  corun::c::PlainArguments::Prefixes form_prefixes;
  std::string report;
};

struct corun_plan {
  corun::Plan plan;
  corun_queue* queue;  ///< Only handed to an update's callback, which runs only if it still lives.
  std::string report;
};

struct corun_ticket {
  corun::Ticket ticket;
};
// NOLINTEND(readability-identifier-naming)

namespace corun::c {

/// Carries a callback's status, and the message that it left, out through the library.
class CallbackFailed : public std::runtime_error {
 public:
  CallbackFailed(corun_status status, const std::string& message)
      : std::runtime_error{message}, status_{status} {}

  [[nodiscard]] corun_status status() const { return status_; }

 private:
  corun_status status_;
};

/// Notes the exception that is being handled, for `corun_last_error`.
corun_status note_failure() noexcept;
/// How many calls have failed on this thread.
unsigned failures();

template <class Body>
corun_status guarded(const Body& body) noexcept {
  try {
    body();
    return CORUN_OK;
  } catch (...) {
    return note_failure();
  }
}

template <class Callback, class... Arguments>
void call_back(Callback callback, Arguments... arguments) {
  const unsigned before = failures();
  const corun_status status = callback(arguments...);
  if (status == CORUN_OK) return;
  throw CallbackFailed{status, failures() != before
                                   ? corun_last_error()
                                   : text("a callback returned ", static_cast<int>(status))};
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) reject(what, " is null");
  return pointer;
}

/// Makes a handle from what `make` returns, once it is known that there is a place for it.
template <class Handle, class Make>
corun_status hand_out(Handle** result, const Make& make) noexcept {
  return guarded([&] {
    given(result, "the place for the result");
    *result = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): guarded
  });
}

inline const Device& device_of(const corun_device* handle) {
  return given(handle, "the device")->device;
}

inline const Kernel& kernel_of(const corun_kernel* handle) {
  return given(handle, "the kernel")->kernel;
}

}  // namespace corun::c
