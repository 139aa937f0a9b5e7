#include "memory.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "attribute.hpp"

namespace corun::python {
namespace {

using Place = Memory::Place;

// A plain string as an attribute's name would be converted on every use.
nb::handle name(const char* text) { return PyUnicode_InternFromString(text); }

struct Names {
  nb::handle nbytes = name("nbytes");
  nb::handle itemsize = name("itemsize");
  nb::handle data_ptr = name("data_ptr");
  nb::handle is_contiguous = name("is_contiguous");
  nb::handle is_cuda = name("is_cuda");
  nb::handle is_cpu = name("is_cpu");
  nb::handle get_device = name("get_device");
  nb::handle cupy = name("cupy");
  nb::handle ndarray = name("ndarray");
  nb::handle torch = name("torch");
  nb::handle tensor = name("Tensor");
};

const Names& names() {
  static const Names all;
  return all;
}

/// Imports nothing: an array's library is loaded already.
bool is_instance(nb::handle array, nb::handle module, nb::handle type) {
  PyObject* const loaded = PyDict_GetItem(PyImport_GetModuleDict(), module.ptr());
  if (loaded == nullptr) return false;
  const nb::object wanted = nb::getattr(loaded, type, nb::none());
  return wanted.is_type() &&
         PyType_IsSubtype(Py_TYPE(array.ptr()), reinterpret_cast<PyTypeObject*>(wanted.ptr())) != 0;
}

void require_contiguous(bool is) {
  if (!is) throw Failure{"an array is not contiguous in C's order; pass a contiguous copy"};
}

std::size_t number_in(nb::handle number) {
  const std::size_t value = PyLong_AsSize_t(number.ptr());
  if (value == SIZE_MAX && PyErr_Occurred() != nullptr) throw nb::python_error{};
  return value;
}

/// The answer for the last type is kept.
std::size_t element_bytes(nb::handle dtype) {
  static PyObject* last_dtype = nullptr;
  static std::size_t last = 0;
  if (dtype.ptr() != last_dtype) {
    last = size_of(dtype);
    Py_XSETREF(last_dtype, Py_NewRef(dtype.ptr()));
  }
  return last;
}

Memory of_buffer(nb::handle array) {
  const auto& buffer = nb::cast<const Buffer&>(array);
  const std::size_t each = buffer.element_bytes;
  return {.place = Place::buffer,
          .range = corun_slice(buffer.handle.get(), buffer.first * each, buffer.count * each)};
}

// CuPy and PyTorch offer both general protocols too, but each takes them microseconds.
Memory of_cupy(nb::handle array) {
  static struct {
    Attribute is_contiguous{"_c_contiguous"};
    Attribute size{"size"};
    Attribute dtype{"dtype"};
    Attribute data{"data"};
    Attribute ptr{"ptr"};
    Attribute device_id{"device_id"};
  } the;
  // The public way to ask builds an object, and takes as long as all the rest.
  require_contiguous(nb::cast<bool>(the.is_contiguous.is_computed_in_c(array)
                                        ? the.is_contiguous.of(array)
                                        : array.attr("flags").attr("c_contiguous")));
  // Quicker than `nbytes`, which CuPy works out with Python's numbers.
  const std::size_t bytes = number_in(the.size.of(array)) * element_bytes(the.dtype.of(array));
  const nb::object data = the.data.of(array);
  return {.place = Place::cuda,
          .range = {nullptr, number_in(the.ptr.of(data)), bytes},
          .device = nb::cast<int>(the.device_id.of(data)),
          .stream = Stream{Stream::Of::cupy}};
}

Memory of_torch(nb::handle tensor) {
  const Names& n = names();
  require_contiguous(nb::cast<bool>(tensor.attr(n.is_contiguous)()));
  Memory memory{
      .place = Place::host,
      .range = {nullptr, number_in(tensor.attr(n.data_ptr)()), number_in(tensor.attr(n.nbytes))}};
  if (nb::cast<bool>(tensor.attr(n.is_cuda))) {
    memory.place = Place::cuda;
    memory.device = nb::cast<int>(tensor.attr(n.get_device)());
    memory.stream = Stream{Stream::Of::torch};
  } else if (nb::cast<bool>(tensor.attr(n.is_cpu))) {
    memory.element_bytes = nb::cast<std::size_t>(tensor.attr(n.itemsize));
  } else {
    throw Failure{"a tensor is neither on a CUDA device nor on the CPU"};
  }
  return memory;
}

Memory of_cuda_interface(const nb::dict& interface) {
  const auto entry = [&](const char* key) { return interface.attr("get")(key); };
  if (!entry("mask").is_none()) throw Failure{"an array has a mask"};
  const std::size_t each = size_of(plain_dtype(interface["typestr"]));
  const auto shape = nb::cast<std::vector<std::size_t>>(interface["shape"]);
  const nb::object strides = entry("strides");
  std::size_t bytes = each;
  bool is_contiguous = true;
  for (std::size_t axis = shape.size(); axis-- > 0; bytes *= shape[axis]) {
    if (strides.is_none() || shape[axis] == 1) continue;
    is_contiguous =
        is_contiguous && nb::cast<std::int64_t>(strides[axis]) == static_cast<std::int64_t>(bytes);
  }
  require_contiguous(is_contiguous || bytes == 0);
  const nb::object data = interface["data"];
  const nb::object stream = entry("stream");
  return {.place = Place::cuda,
          .range = {nullptr, nb::cast<std::uintptr_t>(data[0]), bytes},
          .is_read_only = nb::cast<bool>(data[1]),
          .stream = Stream{Stream::Of::array, stream.is_none() ? 0 : stream_from(stream)}};
}

// The view keeps the array from being resized.
Memory of_host_buffer(nb::handle array) {
  nb::object view = nb::steal(PyMemoryView_FromObject(array.ptr()));
  if (!view.is_valid()) throw nb::python_error{};
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  require_contiguous(PyBuffer_IsContiguous(&buffer, 'C') != 0);
  if (nb::hasattr(array, "dtype")) plain_dtype(array.attr("dtype"));
  return {.place = Place::host,
          .range = corun_pointer(buffer.buf, buffer.len),
          .element_bytes = static_cast<std::size_t>(buffer.itemsize),
          .is_read_only = buffer.readonly != 0,
          .owner = std::move(view)};
}

// Asked for no stream, the producer makes the array ready on CUDA's legacy default one.
Memory of_dlpack(nb::handle array) {
  using Tensor = nb::ndarray<nb::ro, nb::c_contig>;
  auto tensor = std::make_unique<Tensor>();
  if (!nb::try_cast(array, *tensor, false)) {
    nb::ndarray<nb::ro> strided;
    require_contiguous(!nb::try_cast(array, strided, false));
    throw Failure{"an array of type " + type_name_of(array) + " cannot be taken through DLPack"};
  }
  nb::ndarray<nb::c_contig> writable;
  Memory memory{.place = Place::host,
                .range = corun_pointer(tensor->data(), tensor->nbytes()),
                .element_bytes = tensor->itemsize(),
                .is_read_only = !nb::try_cast(array, writable, false)};
  const int type = tensor->device_type();
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
    memory.place = Place::cuda;
    memory.device = tensor->device_id();
    memory.stream = Stream{Stream::Of::array};
  } else if (type != nb::device::cpu::value && type != nb::device::cuda_host::value) {
    throw Failure{"an array is neither on a CUDA device nor on the CPU"};
  }
  memory.owner =
      nb::capsule{tensor.release(), [](void* held) noexcept { delete static_cast<Tensor*>(held); }};
  return memory;
}

using Reader = Memory (*)(nb::handle);

/// Null unless its type alone says how to read it. The answer for the last such type is kept.
Reader reader_for(nb::handle array) {
  static PyObject* last_type = nullptr;
  static Reader last = nullptr;
  if (array.type().ptr() == last_type) return last;
  const Names& n = names();
  Reader reader = nullptr;
  if (nb::isinstance<Buffer>(array)) reader = of_buffer;
  if (is_instance(array, n.cupy, n.ndarray)) reader = of_cupy;
  if (is_instance(array, n.torch, n.tensor)) reader = of_torch;
  if (reader == nullptr) return nullptr;
  last = reader;
  Py_XSETREF(last_type, Py_NewRef(array.type().ptr()));
  return reader;
}

Memory find_memory(nb::handle array) {
  if (const Reader read = reader_for(array)) return read(array);
  const nb::object interface = nb::getattr(array, "__cuda_array_interface__", nb::none());
  if (!interface.is_none()) return of_cuda_interface(nb::cast<nb::dict>(interface));
  if (PyObject_CheckBuffer(array.ptr()) != 0) return of_host_buffer(array);
  if (nb::hasattr(array, "__dlpack__")) return of_dlpack(array);
  throw nb::type_error(("expected an array or a corun.Buffer, not " + type_name_of(array)).c_str());
}

}  // namespace

Memory memory_of(nb::handle array) {
  Memory memory = find_memory(array);
  if (!memory.owner.is_valid()) memory.owner = nb::borrow(array);
  return memory;
}

void require_writable(const Memory& memory) {
  if (memory.is_read_only) throw Failure{"an array that is to be written is read-only"};
}

std::uintptr_t Stream::current(int device) const {
  if (of == Of::array) return fixed;
  return stream_from(of == Of::cupy
                         ? nb::module_::import_("cupy.cuda").attr("get_current_stream")(device)
                         : nb::module_::import_("torch.cuda").attr("current_stream")(device));
}

std::uintptr_t stream_from(nb::handle stream) {
  std::uintptr_t handle = 0;
  if (nb::try_cast(stream, handle)) return handle;
  for (const char* attribute : {"ptr", "cuda_stream"}) {
    if (nb::try_cast(nb::getattr(stream, attribute, nb::none()), handle)) return handle;
  }
  if (nb::hasattr(stream, "__cuda_stream__")) {
    return nb::cast<std::uintptr_t>(stream.attr("__cuda_stream__")()[1]);
  }
  throw nb::type_error(("expected a CUDA stream, not " + type_name_of(stream)).c_str());
}

std::string element_type_of(nb::handle array) {
  if (!nb::hasattr(array, "dtype")) return {};
  const std::string type = nb::str{nb::object{array.attr("dtype")}}.c_str();
  constexpr std::string_view torch = "torch.";
  return type.starts_with(torch) ? type.substr(torch.size()) : type;
}

}  // namespace corun::python
