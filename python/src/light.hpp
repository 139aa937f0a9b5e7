#pragma once

#include <array>
#include <memory>
#include <utility>

#include "handles.hpp"

namespace corun::python {

/// A Python object that only carries a `T`. Each launch makes several, and nanobind would enter
/// each in a table.
template <class T>
class Light {
 public:
  static void define(nb::module_& module, const char* full_name, const char* doc) {
    PyType_Slot slots[] = {
        {Py_tp_dealloc, reinterpret_cast<void*>(destroy)}, {Py_tp_doc, const_cast<char*>(doc)}, {}};
    PyType_Spec spec{full_name, sizeof(Object), 0,
                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    if (type == nullptr || PyModule_AddType(module.ptr(), type) != 0) throw nb::python_error{};
  }

  static nb::object make(T value) {
    Object* const object = spare_count > 0 ? spares[--spare_count] : PyObject_New(Object, type);
    if (object == nullptr) throw nb::python_error{};
    Py_SET_REFCNT(&object->head, 1);
    std::construct_at(&object->value, std::move(value));
    return nb::steal(&object->head);
  }

  /// Null for an object of another type.
  static const T* in(nb::handle object) {
    return Py_IS_TYPE(object.ptr(), type) ? &reinterpret_cast<Object*>(object.ptr())->value
                                          : nullptr;
  }

 private:
  struct Object {
    PyObject head;
    T value;
  };

  static void destroy(PyObject* object) {
    std::destroy_at(&reinterpret_cast<Object*>(object)->value);
    if (spare_count < spares.size()) {
      spares[spare_count++] = reinterpret_cast<Object*>(object);
      return;
    }
    PyObject_Free(object);
    Py_DECREF(type);
  }

  static inline PyTypeObject* type = nullptr;
  /// One launch's objects serve the next. The interpreter's lock guards them.
  static inline std::array<Object*, 16> spares{};
  static inline std::size_t spare_count = 0;
};

}  // namespace corun::python
