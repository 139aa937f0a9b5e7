#include <array>

#include "handles.hpp"

namespace corun::python {
namespace {

void raise_failure(const std::exception_ptr& thrown, void* error_type) {
  constexpr std::array codes{"",        "no_device",     "compile",
                             "invalid", "out_of_memory", "device_lost",
                             "driver",  "check",         "other"};
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::handle type{static_cast<PyObject*>(error_type)};
    // A compiler's log need not be UTF-8.
    const nb::object message = nb::bytes{failure.what()}.attr("decode")("utf-8", "replace");
    PyErr_SetObject(type.ptr(), type(message, codes.at(failure.status())).ptr());
  }
}

void define(nb::module_& module) {
  // A queue that is alive at exit is the user's choice, and no leak of ours.
  nb::set_leak_warnings(false);
  nb::object error_type = nb::module_::import_("corun._error").attr("Error");
  nb::register_exception_translator(raise_failure, error_type.release().ptr());
  add_devices(module);
  add_arguments(module);
  add_queues(module);
}

}  // namespace
}  // namespace corun::python

NB_MODULE(_core, module) { corun::python::define(module); }  // NOLINT
