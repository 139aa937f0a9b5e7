#include "launches.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "arguments.hpp"

namespace corun::python {
namespace {

/// A ctypes number or struct, or a host array of no dimensions, may well be meant as a value.
bool could_be_value(nb::handle array, const Memory& memory) {
  if (memory.place != Memory::Place::host) return false;
  const nb::handle owner = memory.owner;
  const nb::handle shaped = PyMemoryView_Check(owner.ptr()) ? owner : array;
  return nb::getattr(shaped, "ndim", nb::none()).equal(nb::int_{0});
}

// A host array is copied to a buffer of its own, in which a kernel can only index forwards.
void require_copyable(const Memory& memory) {
  if (memory.region.first != 0) throw Failure{"a host array has a negative stride; pass a copy"};
  if (!memory.region.is_exact) {
    throw Failure{"a host array is not made of evenly spaced rows; pass a contiguous copy"};
  }
}

/// nanobind's own function takes and drops a reference on the way, which stalls the processor, and
/// Python's is a call even while the list has room.
void append(const nb::list& list, nb::handle item) {
  auto* const object = reinterpret_cast<PyListObject*>(list.ptr());
  if (const Py_ssize_t size = Py_SIZE(object); size < object->allocated) {
    object->ob_item[size] = Py_NewRef(item.ptr());
    Py_SET_SIZE(object, size + 1);
    return;
  }
  if (PyList_Append(list.ptr(), item.ptr()) != 0) throw nb::python_error{};
}

}  // namespace

void Streams::add(const Memory& memory, const Device& device) {
  if (memory.place != Memory::Place::cuda) return;
  if (device.cuda_index < 0 || (memory.device >= 0 && memory.device != device.cuda_index)) {
    throw Failure{"an array is on " +
                  (memory.device < 0 ? "a CUDA device" : "cuda:" + std::to_string(memory.device)) +
                  ", but the queue is on " + device.info.id};
  }
  add(memory.stream.value());
}

void Streams::add(const Stream& stream) {
  if (std::ranges::count(streams_, stream) == 0) streams_.push_back(stream);
}

std::uintptr_t Streams::handle_of(nb::handle current) const {
  if (current.is(last_current_.owner)) return last_current_.handle.value_or(0);
  // Dropping the last stream may let another thread in, so that comes after all else.
  const std::uintptr_t handle = stream_from(current);
  const Choice last = std::exchange(last_current_, {handle, nb::borrow(current)});
  return handle;
}

Streams::Choice Streams::resolve(nb::handle chosen, const Device& device) const {
  constexpr std::uintptr_t legacy = 1;  // Another name for 0.
  if (!chosen.is_none()) {
    if (device.cuda_index < 0)
      throw Failure{"a stream was given, but " + device.info.id + " has none"};
    return {std::max(stream_from(chosen), legacy), nb::borrow(chosen)};
  }
  Choice found;
  for (const Stream& stream : streams_) {
    const bool is_fixed = stream.of == Stream::Of::array;
    nb::object current = is_fixed ? nb::object{} : stream.current(device.cuda_index);
    const std::uintptr_t handle = std::max(is_fixed ? stream.fixed : handle_of(current), legacy);
    if (found.handle.value_or(handle) != handle) {
      throw Failure{
          "the arrays' libraries are on different streams; order those, and pass stream="};
    }
    if (!found.handle || stream.of == Stream::Of::cupy) found = {handle, std::move(current)};
  }
  return found;
}

const corun_shape& shape_in(nb::handle object) {
  if (const corun_shape* const shape = Light<corun_shape>::in(object)) return *shape;
  throw nb::type_error(
      ("expected corun.blocks() or corun.items(), not " + type_name_of(object)).c_str());
}

void Launches::add_all(nb::handle launches) {
  const nb::tuple all{launches};
  const std::size_t before = size();
  if (before == 0) stored_.launches.reserve(all.size());
  for (const nb::handle launch : all) {
    const Objects parts = objects_in(launch);
    if (parts.size() < 2) {
      throw nb::type_error(("launch " + std::to_string(size() - before) +
                            " is no tuple of a kernel, a shape and arguments")
                               .c_str());
    }
    if (stored_.launches.empty()) stored_.arguments.reserve(all.size() * (parts.size() - 2));
    if (!PyDict_CheckExact(parts.back()) || parts.size() == 2) {
      add(parts[0], parts[1], parts.subspan(2), {});
      continue;
    }
    const nb::tuple names{nb::handle{parts.back()}};
    std::vector<PyObject*> values{parts.begin() + 2, parts.end() - 1};
    const nb::tuple named{nb::handle{parts.back()}.attr("values")()};
    for (const nb::handle value : named) values.push_back(value.ptr());
    add(parts[0], parts[1], values, objects_in(names));
  }
}

void Launches::add(nb::handle kernel, nb::handle shape, Objects values, Objects names) {
  if (!kernel.is(last_.object)) {
    Kernel* own = nullptr;
    const bool is_own = nb::try_cast(kernel, own) && own != nullptr;
    last_ = {kernel, own, is_own ? nullptr : &framework_kernels_.find(kernel)};
    owners_.append(kernel);
  }
  if (last_.of_framework != nullptr) return add(*last_.of_framework, shape, values, names);
  if (!names.empty()) {
    throw nb::type_error(("only a Triton kernel takes arguments by name, such as " +
                          std::string{nb::str{nb::handle{names[0]}}.c_str()})
                             .c_str());
  }
  add(*last_.own, shape_in(shape), values);
}

void Launches::add(const Kernel& kernel, const corun_shape& shape, Objects arguments) {
  Launch& launch =
      stored_.launches.emplace_back(kernel.handle.get(), shape, stored_.arguments.size());
  std::size_t i = 0;
  naming_argument(kernel.name, i, [&] {
    for (; i < arguments.size(); ++i) describe(arguments[i], launch);
  });
  launch.count = arguments.size();
}

void Launches::add(FrameworkKernel& kernel, nb::handle shape, Objects values, Objects names) {
  const Variant& variant = kernel.select(device_, values, names, owners_);
  const corun_shape geometry =
      variant.threads == 0 ? shape_in(shape) : kernel.shape_of(variant, shape);
  Launch& launch = stored_.launches.emplace_back(variant.kernel->handle.get(), geometry,
                                                 stored_.arguments.size());
  std::size_t current = 0;
  naming_argument(kernel.name(), current, [&] {
    for (const auto& [code, index] : variant.parameters) {
      current = index;
      Py_ssize_t small = 0;
      if (index >= values.size()) {
        describe_as(code, variant.extras[index - values.size()]);
      } else if (code == 'p' || code == 'a') {
        describe_as_array(code, kernel.value(index), launch);
      } else if (code >= '1' && code <= '8' && read_small_int(values[index], small)) {
        store(CORUN_VALUE, small, code - '0');
      } else {
        describe_as(code, values[index]);
      }
    }
  });
  launch.count = stored_.arguments.size() - launch.first;
  if (const std::optional<Stream> stream = kernel.own_stream()) streams_.add(*stream);
}

void Launches::describe_as_array(char code, const FrameworkKernel::Value& value, Launch& launch) {
  if (!value.is_array) throw Failure{"expected an array, not " + type_name_of(value.object)};
  if (code == 'p') return describe_array(value.object, value.memory, value.kind, launch);
  // Numba passes two unused pointers, the count and size of the elements, their address, the
  // shape and the strides.
  std::size_t count = 1;
  for (const Axis& axis : value.axes) count *= axis.extent;
  for (const std::size_t word : {0UL, 0UL, count, value.memory.element_bytes}) {
    store(CORUN_VALUE, word);
  }
  describe_array(value.object, value.memory, value.kind, launch);
  for (const Axis& axis : value.axes) store(CORUN_VALUE, axis.extent);
  for (const Axis& axis : value.axes) store(CORUN_VALUE, axis.stride);
}

void Launches::describe_as(char code, nb::handle given) {
  if (const Argument* const argument = Light<Argument>::in(given)) {
    throw Failure{argument->array.is_valid() ? "it is passed by value, and cannot be declared"
                                             : "it is not for a kernel of this framework"};
  }
  if (code == 'f' || code == 'd') {
    const double number = PyFloat_AsDouble(given.ptr());
    if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error{};
    return code == 'f' ? store(CORUN_VALUE, static_cast<float>(number))
                       : store(CORUN_VALUE, number);
  }
  if (code == 'v' || code == 's') {
    const nb::object bytes =
        PyBytes_Check(given.ptr()) ? nb::borrow(given) : given.attr("tobytes")();
    return store_bytes(code == 's' ? CORUN_BARE : CORUN_VALUE, nb::cast<nb::bytes>(bytes));
  }
  if (code == '?') return store(CORUN_VALUE, PyObject_IsTrue(given.ptr()) == 1);
  const std::uint64_t number = PyLong_AsUnsignedLongLongMask(given.ptr());
  if (number == UINT64_MAX && PyErr_Occurred() != nullptr) throw nb::python_error{};
  store(CORUN_VALUE, number, code - '0');  // The low bytes come first.
}

void Launches::describe(nb::handle given, Launch& launch) {
  const Argument* const argument = Light<Argument>::in(given);
  if (argument == nullptr) {
    if (describe_value(given)) return;
    const Memory memory = memory_of(given);
    if (could_be_value(given, memory)) {
      throw Failure{"a " + type_name_of(given) +
                    " of no dimensions could be a value or memory; pass a value as a NumPy scalar "
                    "or as bytes, and memory in corun.in_(), out() or inout()"};
    }
    describe_array(given, memory, CORUN_BARE, launch);
  } else if (argument->array.is_valid()) {
    describe_array(argument->array, memory_of(argument->array), argument->kind, launch);
  } else {
    store_other() = {.kind = argument->kind, .bytes = argument->bytes};
  }
}

void Launches::describe_array(nb::handle array, const Memory& memory, corun_kind kind,
                              Launch& launch) {
  if (kind == CORUN_BARE && memory.is_read_only) {
    throw Failure{"a read-only array cannot be bare; pass it in corun.in_()"};
  }
  if (memory.place == Memory::Place::host) {
    require_copyable(memory);
    launch.host_arrays.push_back(stored_.arguments.size() - launch.first);
  }
  are_contiguous_ = are_contiguous_ && memory.is_contiguous;
  use(array, memory, kind, store_other());
}

void Launches::use(nb::handle array, const Memory& memory, corun_kind kind, corun_argument& to) {
  if (kind != CORUN_IN) require_writable(memory);
  streams_.add(memory, device_);
  append(owners_, memory.owner);
  if (!memory.owner.is(array)) append(owners_, array);
  if (kind != CORUN_IN && memory.is_tensor) append(written_, array);
  to.kind = kind;
  to.bytes = memory.element_bytes;
  to.range = memory.range();
  to.rows = memory.region.rows;
  to.pitch = memory.region.pitch;
  to.first = memory.region.first;
}

void Launches::go_back_to(const Mark& mark) {
  if (mark.launches < size()) stored_.arguments.resize(stored_.launches[mark.launches].first);
  while (size() > mark.launches) stored_.launches.pop_back();
  while (written_.size() > mark.written) written_.attr("pop")();
}

bool Launches::describe_value(nb::handle given) {
  PyObject* const object = given.ptr();
  if (Py_ssize_t small = 0; read_small_int(given, small)) {
    store(CORUN_INTEGER, static_cast<std::uint32_t>(small));
    return true;
  }
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0 ||
        !(std::in_range<std::int32_t>(number) || std::in_range<std::uint32_t>(number))) {
      throw Failure{"an int is passed as 32 bits, and this needs more; use numpy.int64"};
    }
    store(CORUN_INTEGER, static_cast<std::uint32_t>(number));
    return true;
  }
  if (PyFloat_CheckExact(object)) {
    store(CORUN_FLOAT, static_cast<float>(PyFloat_AS_DOUBLE(object)));
    return true;
  }
  if (PyBool_Check(object)) {
    store(CORUN_INTEGER, object == Py_True);
    return true;
  }
  if (given.is_none()) {
    store_other() = corun_access(CORUN_IN, {});
    return true;
  }

  corun_kind kind = CORUN_VALUE;
  nb::bytes bytes;
  if (PyBytes_Check(object)) {
    bytes = nb::borrow<nb::bytes>(given);
  } else if (is_numpy_scalar(given)) {
    const char letter = *nb::str{nb::object{given.attr("dtype").attr("kind")}}.c_str();
    if (letter == 'f') kind = CORUN_FLOAT;
    if (letter == 'i' || letter == 'u' || letter == 'b') kind = CORUN_INTEGER;
    bytes = nb::borrow<nb::bytes>(given.attr("tobytes")());
  } else {
    return false;
  }
  store_bytes(kind, bytes);
  return true;
}

void Launches::store_bytes(corun_kind kind, const nb::bytes& bytes) {
  owners_.append(bytes);
  store_other() = {.kind = kind, .value = bytes.data(), .bytes = bytes.size()};
}

template <class Number>
void Launches::store(corun_kind kind, Number number, std::uint32_t bytes) {
  Packed& to = stored_.arguments.emplace_back();
  to.kind = kind;
  to.bytes = bytes;
  std::memcpy(&to.word, &number, sizeof number);
}

corun_argument& Launches::store_other() {
  stored_.arguments.emplace_back().word = stored_.others.size();
  return stored_.others.emplace_back();
}

void Launches::unpack(std::size_t index, std::vector<corun_argument>& to) const {
  const Launch& launch = stored_.launches[index];
  to.resize(launch.count);
  for (std::size_t i = 0; i < launch.count; ++i) {
    const Packed& packed = stored_.arguments[launch.first + i];
    if (packed.bytes == 0) {
      to[i] = stored_.others[packed.word];
    } else {
      to[i] = {.kind = packed.kind, .value = &packed.word, .bytes = packed.bytes};
    }
  }
}

Launches::Storage Launches::take_storage() {
  constexpr std::size_t most_arguments = 1U << 17U;
  Storage taken = std::move(stored_);
  if (std::max(taken.arguments.capacity(), taken.launches.capacity()) > most_arguments) return {};
  taken.launches.clear();
  taken.arguments.clear();
  taken.others.clear();
  return taken;
}

std::optional<std::size_t> Launches::host_elements() const {
  const Launch& launch = stored_.launches.front();
  if (!are_contiguous_) throw Failure{"an array of a map is not contiguous in C's order"};
  if (launch.host_arrays.empty()) return std::nullopt;
  const corun_argument& array = stored_.others[stored_.arguments[launch.host_arrays.front()].word];
  return array.range.bytes / array.bytes;
}

void Launches::give(corun_queue* queue, std::size_t first, std::size_t end) const {
  std::vector<corun_argument> arguments;
  for (std::size_t index = first; index < end; ++index) {
    const Launch& launch = stored_.launches[index];
    unpack(index, arguments);
    try {
      if (launch.host_arrays.empty()) {
        check(corun_queue_launch(queue, launch.kernel, &launch.shape, arguments.data(),
                                 arguments.size()));
      } else {
        give_staged(queue, launch, arguments);
      }
    } catch (const Failure& failure) {
      if (size() == 1) throw;
      throw Failure{"launch " + std::to_string(index) + ": " + failure.what(), failure.status()};
    }
  }
}

// Host arrays go up before the launch, outputs too, since a kernel need not write all of one. What
// lies between the rows of a region goes up with it, but only the rows come back.
void Launches::give_staged(corun_queue* queue, const Launch& launch,
                           std::span<corun_argument> arguments) const {
  struct Copy {
    corun_range host;
    corun_range device;
    std::shared_ptr<corun_buffer> buffer;
    corun_argument region;
    bool is_written;
  };
  std::vector<Copy> copies;
  for (const std::size_t index : launch.host_arrays) {
    corun_argument& argument = arguments[index];
    const corun_range host{nullptr, argument.range.start,
                           (argument.rows - 1) * argument.pitch + argument.range.bytes};
    Copy* same = nullptr;
    for (Copy& other : copies) {
      if (other.host.start == host.start && other.host.bytes == host.bytes &&
          other.region.rows == argument.rows && other.region.pitch == argument.pitch) {
        same = &other;
      }
    }
    if (same == nullptr) {
      auto buffer = allocate(device_, host.bytes);
      same = &copies.emplace_back(
          Copy{host, corun_slice(buffer.get(), 0, host.bytes), buffer, argument});
    }
    same->is_written = same->is_written || argument.kind != CORUN_IN;
    argument = {.kind = argument.kind, .bytes = argument.bytes, .range = same->device};
  }
  for (const Copy& a : copies) {
    for (const Copy& b : copies) {
      if (&a != &b && a.is_written && a.host.start < b.host.start + b.host.bytes &&
          b.host.start < a.host.start + a.host.bytes) {
        throw Failure{"two host arrays overlap in part, and one is written; use a corun.Buffer"};
      }
    }
  }
  for (const Copy& copy : copies) check(corun_queue_copy(queue, copy.device, copy.host));
  check(
      corun_queue_launch(queue, launch.kernel, &launch.shape, arguments.data(), arguments.size()));
  for (const Copy& copy : copies) {
    for (std::size_t row = 0; copy.is_written && row < copy.region.rows; ++row) {
      const std::size_t offset = row * copy.region.pitch;
      const std::size_t bytes = copy.region.range.bytes;
      check(corun_queue_copy(queue, {nullptr, copy.host.start + offset, bytes},
                             corun_slice(copy.buffer.get(), offset, bytes)));
    }
  }
}

}  // namespace corun::python
