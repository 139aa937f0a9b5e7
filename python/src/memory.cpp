#include "memory.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <memory>
#include <utility>

#include "attribute.hpp"
#include "dlpack_exchange.hpp"

namespace corun::python {
namespace {

using Place = Memory::Place;

// A plain string as an attribute's name would be converted on every use.
nb::handle name(const char* text) { return PyUnicode_InternFromString(text); }

struct Names {
  nb::handle stride = name("stride");
  nb::handle data_ptr = name("data_ptr");
  nb::handle is_contiguous = name("is_contiguous");
  nb::handle is_conj = name("is_conj");
  nb::handle is_neg = name("is_neg");
  nb::handle untyped_storage = name("untyped_storage");
  nb::handle is_cpu = name("is_cpu");
  nb::handle ptr = name("ptr");
  nb::handle get_device = name("get_device");
  nb::handle device_ctypes_pointer = name("device_ctypes_pointer");
  nb::handle gpu_data = name("gpu_data");
  nb::handle device_pointer = name("device_pointer");
  nb::handle handle = name("handle");
  nb::handle value = name("value");
  nb::handle stream = name("stream");
  nb::handle dtype = name("dtype");
  nb::handle shape = name("shape");
  nb::handle strides = name("strides");
  nb::handle numba = name("numba.cuda.cudadrv.devicearray");
  nb::handle numba_driver = name("numba.cuda.cudadrv.driver");
  nb::handle memory_pointer = name("MemoryPointer");
  nb::handle numba_stream = name("Stream");
  nb::handle device_array = name("DeviceNDArray");
  nb::handle cupy = name("cupy");
  nb::handle ndarray = name("ndarray");
  nb::handle torch = name("torch");
  nb::handle tensor = name("Tensor");
  nb::handle torch_parameter = name("torch.nn.parameter");
  nb::handle parameter = name("Parameter");
};

const Names& names() {
  static const Names all;
  return all;
}

/// Imports nothing: an array's library is loaded already. Returns None if there is no such type.
nb::object loaded_type(nb::handle module, nb::handle type) {
  PyObject* const loaded = PyDict_GetItem(PyImport_GetModuleDict(), module.ptr());
  return loaded == nullptr ? nb::none() : nb::getattr(loaded, type, nb::none());
}

bool is_instance(nb::handle array, nb::handle module, nb::handle type) {
  const nb::object wanted = loaded_type(module, type);
  return wanted.is_type() &&
         PyType_IsSubtype(Py_TYPE(array.ptr()), reinterpret_cast<PyTypeObject*>(wanted.ptr())) != 0;
}

nb::object attribute_of(nb::handle object, nb::handle name) {
  return result_of(PyObject_GetAttr(object.ptr(), name.ptr()));
}

std::size_t number_in(nb::handle number) {
  if (Py_ssize_t small = 0; read_small_int(number, small) && small >= 0) return small;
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

/// `unit` is the number of bytes that a stride of 1 stands for. No strides stand for C's order.
void read_axes(nb::handle shape, nb::handle strides, std::size_t unit, Axes& axes) {
  const Objects extents = objects_in(shape);
  const Objects steps = objects_in(strides);
  if (!strides.is_none() && steps.size() != extents.size()) {
    throw Failure{"an array does not have one stride for each of its dimensions"};
  }
  axes.resize(extents.size());
  std::size_t next = unit;
  for (std::size_t i = extents.size(); i-- > 0;) {
    const std::ptrdiff_t extent = signed_number_in(extents[i]);
    if (extent < 0) throw Failure{"an array's shape is negative"};
    const std::size_t stride = steps.empty() ? next : signed_number_in(steps[i]) * unit;
    axes[i] = {static_cast<std::size_t>(extent), static_cast<std::ptrdiff_t>(stride)};
    next *= extent;
  }
}

/// Sets the memory's region from the axes that `read` fills in.
template <class Read>
void lay_out(Memory& memory, Axes* wanted, const Read& read) {
  Axes own;
  Axes& axes = wanted != nullptr ? *wanted : own;
  read(axes);
  memory.is_contiguous = is_contiguous(axes, memory.element_bytes);
  if (!memory.is_contiguous) {
    memory.region = region_of(axes, memory.element_bytes);
    return;
  }
  memory.region.bytes = memory.element_bytes;
  for (const Axis& axis : axes) {
    if (__builtin_mul_overflow(memory.region.bytes, axis.extent, &memory.region.bytes)) {
      throw Failure{"an array is larger than any memory"};
    }
  }
}

void read_buffer(nb::handle array, Axes* axes, Memory& memory) {
  const auto& buffer = nb::cast<const Buffer&>(array);
  const std::size_t each = buffer.element_bytes;
  if (axes != nullptr) *axes = {{buffer.count, static_cast<std::ptrdiff_t>(each)}};
  memory = {.place = Place::buffer,
            .buffer = buffer.handle.get(),
            .start = buffer.first * each,
            .region = {.bytes = buffer.count * each},
            .element_bytes = each,
            .dtype = buffer.dtype};
}

// CuPy and PyTorch offer both general protocols too, but each takes them microseconds.
void read_cupy(nb::handle array, Axes* axes, Memory& memory) {
  static struct {
    Attribute is_contiguous{"_c_contiguous"};
    Attribute size{"size"};
    Attribute shape{"shape"};
    Attribute strides{"strides"};
    Attribute dtype{"dtype"};
    Attribute data{"data"};
    Attribute ptr{"ptr"};
    Attribute device_id{"device_id"};
  } the;
  const nb::object data = the.data.of(array);
  memory.place = Place::cuda;
  memory.device = static_cast<int>(signed_number_in(the.device_id.of(data)));
  memory.start = number_in(the.ptr.of(data));
  memory.stream = Stream{Stream::Of::cupy};
  memory.dtype = the.dtype.of(array);
  memory.element_bytes = element_bytes(memory.dtype);
  // The public way to ask builds an object, and takes as long as all the rest.
  if (axes == nullptr && the.is_contiguous.is_computed_in_c(array) &&
      the.is_contiguous.of(array).is(Py_True)) {
    // Quicker than `nbytes`, which CuPy works out with Python's numbers.
    memory.region.bytes = number_in(the.size.of(array)) * memory.element_bytes;
  } else {
    lay_out(memory, axes,
            [&](Axes& to) { read_axes(the.shape.of(array), the.strides.of(array), 1, to); });
  }
}

/// PyTorch conjugates and negates by setting a flag, and leaves the memory as it is.
void require_resolved(nb::handle tensor, const Memory& memory) {
  static Attribute is_complex{"is_complex"};
  const Names& n = names();
  const bool has_parts = nb::cast<bool>(is_complex.of(memory.dtype));
  if (has_parts && nb::cast<bool>(tensor.attr(n.is_conj)())) {
    throw Failure{"a tensor's memory does not hold its values; call resolve_conj() first"};
  }
  // A negated real tensor is the imaginary part of a conjugate, so its elements are never adjacent.
  const bool may_be_negated =
      has_parts || !memory.is_contiguous || memory.region.bytes == memory.element_bytes;
  if (may_be_negated && nb::cast<bool>(tensor.attr(n.is_neg)())) {
    throw Failure{"a tensor's memory does not hold its values; call resolve_neg() first"};
  }
}

nb::handle tensor_type() {
  static const nb::handle type = loaded_type(names().torch, names().tensor).release();
  return type;
}

/// Another subclass may override a tensor's methods.
bool is_plain_tensor(nb::handle tensor) {
  static const nb::handle parameter =
      loaded_type(names().torch_parameter, names().parameter).release();
  return tensor.type().is(tensor_type()) || tensor.type().is(parameter);
}

/// Reads the place and the size of a contiguous tensor in one call, which PyTorch 2.10 and later
/// offer. Returns false for any other tensor.
bool read_plain_tensor(nb::handle tensor, Memory& memory) {
  static const DlpackExchange exchange{tensor_type()};
  nb::dlpack::dltensor view;
  if (!exchange.view(tensor, view)) return false;
  const bool is_cuda = view.device.device_type == nb::device::cuda::value;
  if (!is_cuda && view.device.device_type != nb::device::cpu::value) return false;
  if (view.data == nullptr || view.strides == nullptr) return false;
  std::int64_t count = 1;
  for (int i = view.ndim; i-- > 0;) {
    if (view.shape[i] != 1 && view.strides[i] != count) return false;
    count *= view.shape[i];
  }
  memory.start = reinterpret_cast<std::uintptr_t>(view.data) + view.byte_offset;
  memory.region.bytes = count * memory.element_bytes;
  if (is_cuda) {
    memory.place = Place::cuda;
    memory.device = view.device.device_id;
  }
  return true;
}

void read_any_tensor(nb::handle tensor, Axes* axes, Memory& memory) {
  static struct {
    Attribute nbytes{"nbytes"};
    Attribute shape{"shape"};
    Attribute is_cuda{"is_cuda"};
  } the;
  const Names& n = names();
  memory.start = number_in(tensor.attr(n.data_ptr)());
  if (axes == nullptr && nb::cast<bool>(tensor.attr(n.is_contiguous)())) {
    memory.region.bytes = number_in(the.nbytes.of(tensor));
  } else {
    lay_out(memory, axes, [&](Axes& to) {
      read_axes(the.shape.of(tensor), tensor.attr(n.stride)(), memory.element_bytes, to);
    });
  }
  if (nb::cast<bool>(the.is_cuda.of(tensor))) {
    memory.place = Place::cuda;
    memory.device = nb::cast<int>(tensor.attr(n.get_device)());
  } else if (!nb::cast<bool>(tensor.attr(n.is_cpu))) {
    throw Failure{"a tensor is neither on a CUDA device nor on the CPU"};
  }
}

void read_torch(nb::handle tensor, Axes* axes, Memory& memory) {
  static Attribute dtype{"dtype"};
  memory.is_tensor = true;
  memory.dtype = dtype.of(tensor);
  memory.element_bytes = element_bytes(memory.dtype);
  const bool is_plain = is_plain_tensor(tensor);
  if (axes != nullptr || !is_plain || !read_plain_tensor(tensor, memory))
    read_any_tensor(tensor, axes, memory);
  if (memory.place == Place::cuda) memory.stream = Stream{Stream::Of::torch};
  require_resolved(tensor, memory);
  // A tensor lets go of its storage when its `data` is assigned, as `Module.to` does.
  static const nb::handle storage_of =
      attribute_of(tensor_type(), names().untyped_storage).release();
  memory.owner = is_plain ? result_of(PyObject_CallOneArg(storage_of.ptr(), tensor.ptr()))
                          : tensor.attr(names().untyped_storage)();
}

/// Numba's properties are written in Python. For its own classes, this reads what they would read.
std::uintptr_t address_in_numba(nb::handle array) {
  const Names& n = names();
  static const nb::handle plain = loaded_type(n.numba, n.device_array).release();
  static const nb::handle plain_memory = loaded_type(n.numba_driver, n.memory_pointer).release();
  if (array.type().is(plain)) {
    const nb::object data = nb::getattr(array, n.gpu_data, nb::none());
    if (data.type().is(plain_memory)) {
      const nb::object pointer = attribute_of(data, n.device_pointer);
      if (PyNumber_Check(pointer.ptr()) != 0)
        return number_in(result_of(PyNumber_Long(pointer.ptr())));
    }
  }
  const nb::object address = attribute_of(attribute_of(array, n.device_ctypes_pointer), n.value);
  return address.is_none() ? 0 : number_in(address);
}

std::uintptr_t stream_in_numba(nb::handle array) {
  const Names& n = names();
  static const nb::handle plain = loaded_type(n.numba_driver, n.numba_stream).release();
  nb::object stream = attribute_of(array, n.stream);
  if (stream.type().is(plain)) {
    nb::object handle = attribute_of(stream, n.handle);
    if (PyNumber_Check(handle.ptr()) != 0) stream = std::move(handle);
  }
  return number_in(result_of(PyNumber_Long(stream.ptr())));
}

// Numba's own arrays are slow to offer the general protocol, which also hides strides of 0.
void read_numba(nb::handle array, Axes* axes, Memory& memory) {
  const Names& n = names();
  memory.place = Place::cuda;
  memory.start = address_in_numba(array);
  memory.stream = Stream{Stream::Of::array, stream_in_numba(array)};
  memory.dtype = attribute_of(array, n.dtype);
  memory.element_bytes = element_bytes(memory.dtype);
  lay_out(memory, axes, [&](Axes& to) {
    read_axes(nb::tuple{attribute_of(array, n.shape)}, nb::tuple{attribute_of(array, n.strides)}, 1,
              to);
  });
}

Memory of_cuda_interface(nb::handle array, const nb::dict& interface, Axes* axes) {
  const auto entry = [&](const char* key) { return interface.attr("get")(key); };
  if (!entry("mask").is_none()) throw Failure{"an array has a mask"};
  const nb::object dtype = plain_dtype(interface["typestr"]);
  const nb::object data = interface["data"];
  const nb::object stream = entry("stream");
  Memory memory{.place = Place::cuda,
                .is_read_only = nb::cast<bool>(data[1]),
                .start = nb::cast<std::uintptr_t>(data[0]),
                .element_bytes = size_of(dtype),
                .stream = Stream{Stream::Of::array, stream.is_none() ? 0 : stream_from(stream)},
                .dtype = nb::getattr(array, "dtype", dtype)};
  lay_out(memory, axes, [&](Axes& to) {
    const nb::tuple shape{nb::object{interface["shape"]}};
    const nb::object strides = entry("strides");
    if (strides.is_none()) return read_axes(shape, strides, memory.element_bytes, to);
    read_axes(shape, nb::tuple{nb::handle{strides}}, 1, to);
  });
  return memory;
}

// The view keeps the array from being resized.
Memory of_host_buffer(nb::handle array, Axes* axes) {
  nb::object view = nb::steal(PyMemoryView_FromObject(array.ptr()));
  if (!view.is_valid()) throw nb::python_error{};
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.ptr());
  if (buffer.suboffsets != nullptr) throw Failure{"an array is made of pointers to its rows"};
  Memory memory{.place = Place::host,
                .is_read_only = buffer.readonly != 0,
                .start = reinterpret_cast<std::uintptr_t>(buffer.buf),
                .element_bytes = static_cast<std::size_t>(buffer.itemsize),
                .owner = std::move(view)};
  if (nb::hasattr(array, "dtype")) memory.dtype = plain_dtype(array.attr("dtype"));
  lay_out(memory, axes, [&](Axes& to) {
    to.clear();
    for (int i = 0; i < buffer.ndim; ++i) {
      to.push_back({static_cast<std::size_t>(buffer.shape[i]), buffer.strides[i]});
    }
  });
  return memory;
}

/// Returns NumPy's name if it has one, and the same object for the same type.
nb::object name_of(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  const std::string bits = std::to_string(type.bits);
  std::string text = "DLPack's type " + std::to_string(type.code) + " of " + bits + " bits";
  for (const auto& [code, kind] : {std::pair{Code::Int, "int"},
                                   {Code::UInt, "uint"},
                                   {Code::Float, "float"},
                                   {Code::Bfloat, "bfloat"},
                                   {Code::Complex, "complex"}}) {
    if (Code{type.code} == code) text = kind + bits;
  }
  if (Code{type.code} == Code::Bool) text = "bool";
  if (type.lanes != 1) text += " x " + std::to_string(type.lanes);
  return nb::steal(name(text.c_str()));
}

// Asked for no stream, the producer makes the array ready on CUDA's legacy default one.
Memory of_dlpack(nb::handle array, Axes* axes) {
  using Tensor = nb::ndarray<nb::ro>;
  auto tensor = std::make_unique<Tensor>();
  if (!nb::try_cast(array, *tensor, false)) {
    throw Failure{"an array of type " + type_name_of(array) + " cannot be taken through DLPack"};
  }
  nb::ndarray<> writable;
  Memory memory{.place = Place::host,
                .is_read_only = !nb::try_cast(array, writable, false),
                .start = reinterpret_cast<std::uintptr_t>(tensor->data()),
                .element_bytes = tensor->itemsize(),
                .dtype = name_of(tensor->dtype())};
  lay_out(memory, axes, [&](Axes& to) {
    to.clear();
    for (std::size_t i = 0; i < tensor->ndim(); ++i) {
      to.push_back({tensor->shape(i),
                    static_cast<std::ptrdiff_t>(tensor->stride(i) * memory.element_bytes)});
    }
  });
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

/// Fills in a blank Memory in place, since copying fields that were just stored would stall.
using Reader = void (*)(nb::handle, Axes*, Memory&);

/// Null unless its type alone says how to read it. The answer for the last such type is kept.
Reader reader_for(nb::handle array) {
  static PyObject* last_type = nullptr;
  static Reader last = nullptr;
  if (array.type().ptr() == last_type) return last;
  const Names& n = names();
  Reader reader = nullptr;
  if (nb::isinstance<Buffer>(array)) reader = read_buffer;
  if (is_instance(array, n.cupy, n.ndarray)) reader = read_cupy;
  if (is_instance(array, n.torch, n.tensor)) reader = read_torch;
  if (is_instance(array, n.numba, n.device_array)) reader = read_numba;
  if (reader == nullptr) return nullptr;
  last = reader;
  Py_XSETREF(last_type, Py_NewRef(array.type().ptr()));
  return reader;
}

std::optional<Memory> read_by_protocol(nb::handle array, Axes* axes) {
  if (PyType_Check(array.ptr())) return std::nullopt;
  const nb::object interface = nb::getattr(array, "__cuda_array_interface__", nb::none());
  if (!interface.is_none()) return of_cuda_interface(array, nb::cast<nb::dict>(interface), axes);
  if (PyObject_CheckBuffer(array.ptr()) != 0) return of_host_buffer(array, axes);
  if (nb::hasattr(array, "__dlpack__")) return of_dlpack(array, axes);
  return std::nullopt;
}

/// The reference is never given up, since the interpreter may be gone when statics are destroyed.
nb::handle imported(PyObject*& known, const char* module, const char* name) {
  if (known == nullptr) known = nb::object{nb::module_::import_(module).attr(name)}.release().ptr();
  return known;
}

}  // namespace

bool find_memory(nb::handle array, Axes* axes, Memory& to) {
  if (const Reader read = reader_for(array)) {
    std::destroy_at(&to);
    std::construct_at(&to);
    read(array, axes, to);
  } else if (std::optional<Memory> memory = read_by_protocol(array, axes)) {
    to = std::move(*memory);
  } else {
    return false;
  }
  if (!to.owner.is_valid()) to.owner = nb::borrow(array);
  return true;
}

void read_memory(nb::handle array, Axes* axes, Memory& to) {
  if (find_memory(array, axes, to)) return;
  throw nb::type_error(("expected an array or a corun.Buffer, not " + type_name_of(array)).c_str());
}

Memory memory_of(nb::handle array, Axes* axes) {
  Memory memory;
  read_memory(array, axes, memory);
  return memory;
}

void require_writable(const Memory& memory) {
  if (memory.is_read_only) throw Failure{"an array that is to be written is read-only"};
}

void bump_versions(const nb::list& tensors) {
  static PyObject* bump = nullptr;
  if (!tensors.empty()) imported(bump, "corun._torch", "bump_versions")(tensors);
}

nb::object Stream::current(int device) const {
  static PyObject* of_cupy = nullptr;
  static PyObject* of_torch = nullptr;
  static PyObject* of_triton = nullptr;
  if (of == Of::triton) return imported(of_triton, "corun._triton", "current_stream")(device);
  const nb::handle ask = of == Of::cupy ? imported(of_cupy, "cupy.cuda", "get_current_stream")
                                        : imported(of_torch, "corun._torch", "current_stream");
  return result_of(PyObject_CallOneArg(ask.ptr(), result_of(PyLong_FromLong(device)).ptr()));
}

std::uintptr_t stream_from(nb::handle stream) {
  std::uintptr_t handle = 0;
  if (PyIndex_Check(stream.ptr()) != 0 && nb::try_cast(stream, handle)) return handle;
  if (nb::try_cast(nb::getattr(stream, names().ptr, nb::none()), handle)) return handle;
  if (nb::try_cast(nb::getattr(stream, "cuda_stream", nb::none()), handle)) return handle;
  if (nb::hasattr(stream, "__cuda_stream__")) {
    return nb::cast<std::uintptr_t>(stream.attr("__cuda_stream__")()[1]);
  }
  throw nb::type_error(("expected a CUDA stream, not " + type_name_of(stream)).c_str());
}

std::string element_type_of(const Memory& memory) {
  if (!memory.dtype.is_valid()) return {};
  const std::string type = nb::str{nb::handle{memory.dtype}}.c_str();
  constexpr std::string_view torch = "torch.";
  return type.starts_with(torch) ? type.substr(torch.size()) : type;
}

}  // namespace corun::python
