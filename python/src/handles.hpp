// The module is a client of the C API. These own its handles, and turn statuses into exceptions.
#pragma once

#include <corun/corun.h>
#include <nanobind/nanobind.h>

#include <exception>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

namespace corun::python {

namespace nb = nanobind;

/// Becomes a corun.Error.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, corun_status status = CORUN_ERROR_INVALID)
      : std::runtime_error{message}, status_{status} {}

  [[nodiscard]] corun_status status() const { return status_; }

 private:
  corun_status status_;
};

inline void check(corun_status status) {
  if (status != CORUN_OK) throw Failure{corun_last_error(), status};
}

/// `make` is given the place for a new handle.
template <class Handle, class Make>
std::shared_ptr<Handle> own(void (*release)(Handle*), const Make& make) {
  Handle* handle = nullptr;
  check(make(&handle));
  return {handle, release};
}

struct DeviceInfo {
  std::string id;
  std::string name;
  std::string driver;
  bool is_gpu;
  bool shares_host_memory;
  unsigned compute_units;
  std::size_t memory_bytes;
};

struct Device {
  std::shared_ptr<corun_device> handle;
  DeviceInfo info;
  int cuda_index;  ///< -1 for a device of another API.
};

struct Kernel {
  std::shared_ptr<corun_kernel> handle;
  std::string name;
};

/// All of a corun buffer, or a part.
struct Buffer {
  std::shared_ptr<corun_buffer> handle;
  nb::object dtype;
  std::size_t element_bytes;
  std::size_t first;
  std::size_t count;
};

inline std::shared_ptr<corun_buffer> allocate(const Device& device, std::size_t bytes) {
  return own(corun_buffer_release, [&](corun_buffer** buffer) {
    return corun_device_alloc(device.handle.get(), bytes, buffer);
  });
}

/// Takes over the result of a function of Python's C API.
inline nb::object result_of(PyObject* result) {
  if (result == nullptr) throw nb::python_error{};
  return nb::steal(result);
}

/// For a function that Python calls directly, since nanobind's dispatch would be felt in a launch.
template <class Body>
PyObject* called_directly(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    // A function that nanobind has wrapped turns the exception into Python's.
    const nb::object raise =
        nb::cpp_function([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
    return PyObject_CallNoArgs(raise.ptr());
  }
}

/// A NumPy type whose elements are plain bytes.
nb::object plain_dtype(nb::handle dtype);
inline std::size_t size_of(nb::handle dtype) {
  return nb::cast<std::size_t>(dtype.attr("itemsize"));
}

using Objects = std::span<PyObject* const>;

/// A tuple's items, borrowed. None for anything else.
inline Objects objects_in(nb::handle tuple) {
  if (!PyTuple_Check(tuple.ptr())) return {};
  return {&PyTuple_GET_ITEM(tuple.ptr(), 0),
          static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

/// Reads an `int` below 2^30 with no call. Returns false for any other object.
inline bool read_small_int(nb::handle object, Py_ssize_t& to) {
#if PY_VERSION_HEX >= 0x030C0000
  auto* const number = reinterpret_cast<PyLongObject*>(object.ptr());
  if (PyLong_CheckExact(object.ptr()) && PyUnstable_Long_IsCompact(number) != 0) {
    to = PyUnstable_Long_CompactValue(number);
    return true;
  }
#else
  if (PyLong_CheckExact(object.ptr()) && std::abs(Py_SIZE(object.ptr())) <= 1) {
    const auto* const number = reinterpret_cast<PyLongObject*>(object.ptr());
    to = Py_SIZE(object.ptr()) == 0 ? 0 : Py_SIZE(object.ptr()) * number->ob_digit[0];
    return true;
  }
#endif
  return false;
}

/// Takes an `int`, or any object that can be an index.
inline Py_ssize_t signed_number_in(nb::handle number) {
  Py_ssize_t value = 0;
  if (read_small_int(number, value)) return value;
  value = PyLong_CheckExact(number.ptr()) ? PyLong_AsSsize_t(number.ptr())
                                          : PyNumber_AsSsize_t(number.ptr(), PyExc_OverflowError);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error{};
  return value;
}

inline std::string type_name_of(nb::handle object) { return nb::inst_name(object).c_str(); }

inline bool is_numpy_scalar(nb::handle object) {
  // The reference is never given up, since the interpreter may be gone when statics are destroyed.
  static PyObject* generic = nullptr;
  if (generic == nullptr)
    generic = nb::object{nb::module_::import_("numpy").attr("generic")}.release().ptr();
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(generic)) != 0;
}

/// Calls `read`, and makes its failure say which argument of which kernel it was about.
/// `read` may change `index` as it goes from one argument to the next.
template <class Read>
void naming_argument(const std::string& kernel, const std::size_t& index, const Read& read) {
  const auto where = [&] { return kernel + ": argument " + std::to_string(index + 1) + ": "; };
  try {
    read();
  } catch (const Failure& failure) {
    throw Failure{where() + failure.what()};
  } catch (const nb::builtin_exception& error) {
    throw nb::type_error((where() + error.what()).c_str());
  }
}

void add_devices(nb::module_& module);
void add_arguments(nb::module_& module);
void add_queues(nb::module_& module);

}  // namespace corun::python
