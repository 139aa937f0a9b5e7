// The functions that make shapes and arguments. A launch calls three or so, which must be quick.

#include "arguments.hpp"

#include <algorithm>

namespace corun::python {
namespace {

std::size_t size_from(nb::handle number) {
  const Py_ssize_t size = signed_number_in(number);
  if (size < 0) throw Failure{"a size is negative: " + std::to_string(size)};
  return size;
}

/// An array's object spans several cache lines, which the launch is about to need.
void prefetch(const PyObject* object) {
  constexpr Py_ssize_t line = 64;
  const Py_ssize_t bytes = std::min(object->ob_type->tp_basicsize, 4 * line);
  for (Py_ssize_t at = line; at < bytes; at += line) {
    __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
  }
}

nb::handle general_blocks;

nb::object blocks_of(nb::handle grid, nb::handle block, std::size_t shared_bytes) {
  corun_shape shape{.counts = CORUN_BLOCKS, .shared_bytes = shared_bytes};
  shape.rank = std::max(read_sizes(grid, shape.size), read_sizes(block, shape.block));
  return Light<corun_shape>::make(shape);
}

/// Takes the usual call, and leaves one with keywords, or a wrong one, to `general_blocks`.
PyObject* blocks_directly(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count,
                          PyObject* names) noexcept {
  if (count != 2 || names != nullptr || values[0] == Py_None || values[1] == Py_None) {
    return PyObject_Vectorcall(general_blocks.ptr(), values, count, names);
  }
  return called_directly([&] { return blocks_of(values[0], values[1], 0); });
}

nb::object items(nb::handle size, nb::handle block, nb::handle offset) {
  corun_shape shape{.counts = CORUN_ITEMS};
  shape.rank = read_sizes(size, shape.size);
  if (!block.is_none()) shape.rank = std::max(shape.rank, read_sizes(block, shape.block));
  if (!offset.is_none()) shape.rank = std::max(shape.rank, read_sizes(offset, shape.offset, 0));
  return Light<corun_shape>::make(shape);
}

template <corun_kind kind>
PyObject* access(PyObject* /*module*/, PyObject* array) noexcept {
  return called_directly([&] {
    if (array == Py_None) throw nb::type_error("expected an array or a corun.Buffer, not None");
    prefetch(array);
    return Light<Argument>::make({kind, nb::borrow(array)});
  });
}

nb::object local(nb::handle count, nb::handle dtype) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(size_from(count), size_of(plain_dtype(dtype)), &bytes)) {
    throw Failure{"that much local memory is larger than any memory"};
  }
  return Light<Argument>::make({.kind = CORUN_LOCAL, .bytes = bytes});
}

template <corun_kind kind>
nb::object chunk_number(nb::handle type) {
  const nb::object dtype = plain_dtype(type);
  if (!nb::cast<bool>(nb::str{"iu"}.attr("__contains__")(dtype.attr("kind")))) {
    throw Failure{"a chunk's length and offset are integers"};
  }
  return Light<Argument>::make({.kind = kind, .bytes = size_of(dtype)});
}

}  // namespace

unsigned read_sizes(nb::handle given, std::size_t (&sizes)[3], std::size_t beyond) {
  std::ranges::fill(sizes, beyond);
  if (!PyTuple_Check(given.ptr())) {
    if (PySequence_Check(given.ptr()) != 0) return read_sizes(nb::tuple{given}, sizes, beyond);
    sizes[0] = size_from(given);
    return 1;
  }
  const Objects all = objects_in(given);
  if (all.empty() || all.size() > 3) throw Failure{"a shape has one to three sizes"};
  for (std::size_t i = 0; i < all.size(); ++i) sizes[i] = size_from(all[i]);
  return static_cast<unsigned>(all.size());
}

void add_arguments(nb::module_& module) {
  using nb::arg;
  Light<corun_shape>::define(module, "corun.Shape", "Made by blocks or items.");
  Light<Argument>::define(module, "corun.Argument", "Made by in_, out and their like.");

  const auto blocks = [](nb::handle grid, nb::handle block, nb::handle shared_bytes) {
    return blocks_of(grid, block, size_from(shared_bytes));
  };
  general_blocks = nb::cpp_function(blocks, nb::name("blocks"), arg("grid"), arg("block"),
                                    nb::kw_only(), arg("shared_bytes") = 0)
                       .release();
  module.def("items", items, arg("size"), arg("block") = nb::none(), nb::kw_only(),
             arg("offset") = nb::none(),
             "Exactly `size` threads, as OpenCL counts, in groups of `block` or of any size.");
  static PyMethodDef direct[] = {
      {"blocks", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(blocks_directly)),
       METH_FASTCALL | METH_KEYWORDS,
       "blocks(grid, block, *, shared_bytes=0)\n--\n\n`grid` blocks of `block` threads, as CUDA "
       "counts."},
      {"in_", access<CORUN_IN>, METH_O,
       "in_(array, /)\n--\n\nAn array that the kernel only reads."},
      {"out", access<CORUN_OUT>, METH_O,
       "out(array, /)\n--\n\nAn array that it only writes. The rest of it is kept."},
      {"inout", access<CORUN_INOUT>, METH_O,
       "inout(array, /)\n--\n\nAn array that it reads and writes."},
      {"accumulate", access<CORUN_ACCUMULATE>, METH_O,
       "accumulate(array, /)\n--\n\nAn array that it updates only by atomics, which may land in "
       "any order."},
      {}};
  if (PyModule_AddFunctions(module.ptr(), direct) != 0) throw nb::python_error{};
  module.def("local", local, arg("count"), arg("dtype"), "OpenCL's __local memory.");
  module.def("chunk_length", chunk_number<CORUN_CHUNK_LENGTH>, arg("dtype") = "int32",
             "In a map, each chunk's length.");
  module.def("chunk_offset", chunk_number<CORUN_CHUNK_OFFSET>, arg("dtype") = "int32",
             "In a map, where each chunk starts in the whole array.");
}

}  // namespace corun::python
