// The functions that make shapes and arguments. A launch calls three or so, which must be quick.

#include "arguments.hpp"

#include <algorithm>

namespace corun::python {
namespace {

std::size_t size_from(nb::handle number) {
  const Py_ssize_t size = PyNumber_AsSsize_t(number.ptr(), PyExc_OverflowError);
  if (size == -1 && PyErr_Occurred() != nullptr) throw nb::python_error{};
  if (size < 0) throw Failure{"a size is negative: " + std::to_string(size)};
  return size;
}

/// Returns how many were given. The others are set to `beyond`.
unsigned read_sizes(nb::handle given, std::size_t (&sizes)[3], std::size_t beyond = 1) {
  std::ranges::fill(sizes, beyond);
  if (PySequence_Check(given.ptr()) == 0) {
    sizes[0] = size_from(given);
    return 1;
  }
  const nb::tuple all{given};
  if (all.empty() || all.size() > 3) throw Failure{"a shape has one to three sizes"};
  for (std::size_t i = 0; i < all.size(); ++i) sizes[i] = size_from(all[i]);
  return static_cast<unsigned>(all.size());
}

corun_shape blocks(nb::handle grid, nb::handle block, nb::handle shared_bytes) {
  corun_shape shape{.counts = CORUN_BLOCKS, .shared_bytes = size_from(shared_bytes)};
  shape.rank = std::max(read_sizes(grid, shape.size), read_sizes(block, shape.block));
  return shape;
}

corun_shape items(nb::handle size, nb::handle block, nb::handle offset) {
  corun_shape shape{.counts = CORUN_ITEMS};
  shape.rank = read_sizes(size, shape.size);
  if (!block.is_none()) shape.rank = std::max(shape.rank, read_sizes(block, shape.block));
  if (!offset.is_none()) shape.rank = std::max(shape.rank, read_sizes(offset, shape.offset, 0));
  return shape;
}

template <corun_kind kind>
Argument access(nb::handle array) {
  Memory memory = memory_of(array);
  if (kind != CORUN_IN) require_writable(memory);
  corun_argument described = corun_access(kind, memory.range);
  described.bytes = memory.element_bytes;
  return {described, std::move(memory)};
}

Argument local(nb::handle count, nb::handle dtype) {
  Argument argument{{.kind = CORUN_LOCAL}};
  if (__builtin_mul_overflow(size_from(count), size_of(plain_dtype(dtype)),
                             &argument.described.bytes)) {
    throw Failure{"that much local memory is larger than any memory"};
  }
  return argument;
}

template <corun_kind kind>
Argument chunk_number(nb::handle type) {
  const nb::object dtype = plain_dtype(type);
  if (!nb::cast<bool>(nb::str{"iu"}.attr("__contains__")(dtype.attr("kind")))) {
    throw Failure{"a chunk's length and offset are integers"};
  }
  return {{.kind = kind, .bytes = size_of(dtype)}};
}

}  // namespace

void add_arguments(nb::module_& module) {
  using nb::arg;
  // NOLINTBEGIN(bugprone-unused-raii): making one registers the class
  nb::class_<corun_shape>(module, "Shape", nb::is_final(), "Made by blocks or items.");
  nb::class_<Argument>(module, "Argument", nb::is_final(), "Made by in_, out and their like.");
  // NOLINTEND(bugprone-unused-raii)

  module.def("blocks", blocks, arg("grid"), arg("block"), nb::kw_only(), arg("shared_bytes") = 0,
             "`grid` blocks of `block` threads, as CUDA counts.");
  module.def("items", items, arg("size"), arg("block") = nb::none(), nb::kw_only(),
             arg("offset") = nb::none(),
             "Exactly `size` threads, as OpenCL counts, in groups of `block` or of any size.");
  module.def("in_", access<CORUN_IN>, "An array that the kernel only reads.");
  module.def("out", access<CORUN_OUT>, "An array that it only writes. The rest of it is kept.");
  module.def("inout", access<CORUN_INOUT>, "An array that it reads and writes.");
  module.def("accumulate", access<CORUN_ACCUMULATE>,
             "An array that it updates only by atomics, which may land in any order.");
  module.def("local", local, arg("count"), arg("dtype"), "OpenCL's __local memory.");
  module.def("chunk_length", chunk_number<CORUN_CHUNK_LENGTH>, arg("dtype") = "int32",
             "In a map, each chunk's length.");
  module.def("chunk_offset", chunk_number<CORUN_CHUNK_OFFSET>, arg("dtype") = "int32",
             "In a map, where each chunk starts in the whole array.");
}

}  // namespace corun::python
