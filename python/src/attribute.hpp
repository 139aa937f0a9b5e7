#pragma once

#include "handles.hpp"

namespace corun::python {

/// One attribute of many objects. Where their type computes it in C, that function is looked up
/// once for the type, which is several times quicker than once for each object.
class Attribute {
 public:
  explicit Attribute(const char* name) : name_{PyUnicode_InternFromString(name)} {}

  [[gnu::always_inline]] nb::object of(nb::handle object) {
    return result_of(is_computed_in_c(object) ? getter_->get(object.ptr(), getter_->closure)
                                              : PyObject_GetAttr(object.ptr(), name_.ptr()));
  }

  bool is_computed_in_c(nb::handle object) {
    if (Py_TYPE(object.ptr()) != type_) look_up(Py_TYPE(object.ptr()));
    return getter_ != nullptr;
  }

 private:
  [[gnu::noinline]] void look_up(PyTypeObject* type) {
    const nb::object found = nb::getattr(nb::handle{type}, name_, nb::none());
    const bool is_getter = Py_IS_TYPE(found.ptr(), &PyGetSetDescr_Type) &&
                           PyType_IsSubtype(type, PyDescr_TYPE(found.ptr())) != 0 &&
                           type->tp_getattro == PyObject_GenericGetAttr;
    getter_ = is_getter ? reinterpret_cast<PyGetSetDescrObject*>(found.ptr())->d_getset : nullptr;
    if (getter_ != nullptr && getter_->get == nullptr) getter_ = nullptr;
    Py_INCREF(type);  // Or another type could take its address.
    Py_XSETREF(type_, type);
  }

  nb::handle name_;
  PyTypeObject* type_ = nullptr;
  const PyGetSetDef* getter_ = nullptr;
};

}  // namespace corun::python
