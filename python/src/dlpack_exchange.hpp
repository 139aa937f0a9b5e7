#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

#include "handles.hpp"

namespace corun::python {

/// DLPack's C exchange API, through which an array type describes its arrays with no Python object.
class DlpackExchange {
 public:
  explicit DlpackExchange(nb::handle type) {
    constexpr const char* name = "dlpack_exchange_api";
    const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return;
    const auto* const table = static_cast<const Table*>(PyCapsule_GetPointer(capsule.ptr(), name));
    if (table->major == 1) view_ = table->dltensor_from_py_object_no_sync;
  }

  /// Returns false if the type has no such API, or the array has no such description. The shape and
  /// the strides are good until Python code next runs.
  bool view(nb::handle array, nb::dlpack::dltensor& to) const {
    if (view_ == nullptr) return false;
    if (view_(array.ptr(), &to) == 0) return true;
    PyErr_Clear();
    return false;
  }

 private:
  using View = int (*)(void*, nb::dlpack::dltensor*);
  /// The standard's DLPackExchangeAPI starts like this, and lives as long as the process.
  struct Table {
    std::uint32_t major;
    std::uint32_t minor;
    const void* prev_api;
    void (*managed_tensor_allocator)();
    void (*managed_tensor_from_py_object_no_sync)();
    void (*managed_tensor_to_py_object_no_sync)();
    View dltensor_from_py_object_no_sync;
  };

  View view_ = nullptr;
};

}  // namespace corun::python
