#include "frameworks.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "arguments.hpp"

namespace corun::python {
namespace {

constexpr std::size_t most_variants = 64;
// This keeps an array's words from equalling those of another value of its type.
constexpr unsigned array_mark = 16;

std::uintptr_t identity_of(nb::handle object) {
  return reinterpret_cast<std::uintptr_t>(object.ptr());
}

/// Tells apart the integers that a framework gives different types: those that fit 32 bits, those
/// that fit 64, and unsigned ones. Triton also compiles for 1 and for multiples of 16.
[[gnu::always_inline]] inline std::uintptr_t class_of_integer(nb::handle integer, bool by_value) {
  int overflow = 0;
  Py_ssize_t small = 0;
  const long long number = read_small_int(integer, small)
                               ? small
                               : PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  std::uintptr_t range = std::in_range<std::int32_t>(number) ? 0 : 1;
  auto bits = static_cast<std::uint64_t>(number);
  if (overflow != 0) {
    range = 2;
    if (!nb::try_cast(integer, bits)) throw Failure{"an int needs more than 64 bits"};
  }
  return range << 2U | (!by_value ? 0U : bits == 1 ? 1U : bits % 16 == 0 ? 2U : 0U);
}

bool is_same_constant(nb::handle a, nb::handle b) {
  return a.is(b) || ((PyLong_CheckExact(a.ptr()) || PyUnicode_CheckExact(a.ptr())) && a.equal(b));
}

Stream stream_of(nb::handle adapter) {
  const auto name = nb::cast<std::string>(adapter.attr("STREAM"));
  if (name == "cupy") return {Stream::Of::cupy};
  return {name == "triton" ? Stream::Of::triton : Stream::Of::array};
}

}  // namespace

FrameworkKernel::FrameworkKernel(nb::handle kernel)
    : kernel_{kernel},
      adapter_{nb::module_::import_("corun._frameworks").attr("adapter_for")(kernel)},
      name_{nb::cast<std::string>(kernel.attr("__name__"))},
      stream_{stream_of(adapter_)},
      depends_on_layouts_{nb::cast<bool>(adapter_.attr("DEPENDS_ON_LAYOUTS"))},
      depends_on_values_{nb::cast<bool>(adapter_.attr("DEPENDS_ON_VALUES"))} {}

const Variant& FrameworkKernel::select(const Device& device, Objects values, Objects names,
                                       nb::list& owners) {
  // Each value has its words at a fixed place, and what there is to say of layouts follows them.
  const std::size_t first_word = 2 + names.size();
  const std::size_t words = first_word + std::tuple_size_v<Words> * values.size();
  // The key is that of the last launch until it is overwritten, and mostly it stays the same.
  const Variant* const last = std::exchange(last_, nullptr);
  bool is_new =
      last == nullptr || depends_on_layouts_ || key_[0] != values.size() || key_[1] != names.size();
  if (is_new) {
    values_.resize(values.size());
    key_.resize(words);
    key_[0] = values.size();
    key_[1] = names.size();
  }
  std::uintptr_t* word = key_.data() + 2;
  const auto set_next = [&](std::uintptr_t value) {
    is_new |= std::exchange(*word++, value) != value;
  };
  for (PyObject* const name : names) set_next(identity_of(name));
  std::size_t i = 0;
  naming_argument(name_, i, [&] {
    for (Value& value : values_) {
      read(values[i], value);
      for (const std::uintptr_t own : words_of(value)) set_next(own);
      ++i;
    }
  });
  if (depends_on_layouts_) add_layouts_to_key();

  if (!is_new && has_constants_of(*last)) return *(last_ = last);
  for (const Variant& variant : variants_) {
    if (variant.key == key_ && has_constants_of(variant)) return *(last_ = &variant);
  }
  return *(last_ = &specialize(device, names, owners));
}

[[gnu::always_inline]] inline void FrameworkKernel::read(nb::handle given, Value& value) const {
  Axes* const axes = depends_on_layouts_ ? &value.axes : nullptr;
  const Argument* const declared = Light<Argument>::in(given);
  if (declared != nullptr && declared->array.is_valid()) {
    value.object = declared->array;
    value.kind = declared->kind;
    value.is_array = true;
    read_memory(value.object, axes, value.memory);
    return;
  }
  value.object = given;
  value.kind = CORUN_BARE;
  const bool is_scalar = PyLong_Check(given.ptr()) || PyFloat_CheckExact(given.ptr()) ||
                         given.is_none() || is_numpy_scalar(given);
  value.is_array = !is_scalar && find_memory(given, axes, value.memory);
}

[[gnu::always_inline]] inline FrameworkKernel::Words FrameworkKernel::words_of(
    const Value& value) const {
  const std::uintptr_t type = identity_of(value.object.type());
  if (!value.is_array) {
    const bool is_integer = PyLong_CheckExact(value.object.ptr());
    return {type, is_integer ? class_of_integer(value.object, depends_on_values_) : 0, 0};
  }
  const Memory& memory = value.memory;
  return {type, identity_of(memory.dtype),
          array_mark | static_cast<unsigned>(memory.place) << 2U | (memory.is_read_only ? 2U : 0U) |
              (depends_on_values_ && memory.start % 16 == 0 ? 1U : 0U)};
}

void FrameworkKernel::add_layouts_to_key() {
  for (const Value& value : values_) {
    if (!value.is_array) continue;
    // An axis with one element or none has no order, and each framework has its own rules for it.
    const bool is_ambiguous =
        std::ranges::any_of(value.axes, [](const Axis& axis) { return axis.extent <= 1; });
    key_.push_back(value.axes.size() << 3U | (is_ambiguous ? 4U : 0U) |
                   (value.memory.is_contiguous ? 2U : 0U) |
                   (is_contiguous(value.axes, value.memory.element_bytes, false) ? 1U : 0U));
    if (!is_ambiguous) continue;
    for (const auto& [extent, stride] : value.axes) {
      key_.insert(key_.end(), {extent, static_cast<std::uintptr_t>(stride)});
    }
  }
}

bool FrameworkKernel::has_constants_of(const Variant& variant) const {
  return std::ranges::all_of(variant.fixed, [&](const auto& constant) {
    return is_same_constant(constant.second, values_[constant.first].object);
  });
}

nb::list FrameworkKernel::objects() const {
  nb::list all;
  for (const Value& value : values_) all.append(value.object);
  return all;
}

const Variant& FrameworkKernel::specialize(const Device& device, Objects names, nb::list& owners) {
  if (device.cuda_index < 0) {
    throw Failure{name_ + " is a CUDA kernel, but the queue is on " + device.info.id};
  }
  nb::list places;
  nb::list keywords;
  for (PyObject* const name : names) keywords.append(nb::handle{name});
  for (const Value& value : values_) {
    const bool is_host = value.is_array && value.memory.place == Memory::Place::host;
    places.append(!value.is_array ? "" : is_host ? "host" : "device");
    // No other object may take an address that is in the key.
    owners.append(value.object.type());
    if (value.is_array && value.memory.dtype.is_valid()) owners.append(value.memory.dtype);
  }
  const nb::object found =
      adapter_.attr("specialize")(nb::find(device), kernel_, objects(), places, keywords);
  owners.append(keywords);
  owners.append(found);

  const nb::object compiled = found.attr("compiled");
  Variant variant{.object = found,
                  .kernel = &nb::cast<const Kernel&>(compiled.attr("kernel")),
                  .extras = objects_in(found.attr("extras")),
                  .threads = nb::cast<std::size_t>(found.attr("threads")),
                  .shared_bytes = nb::cast<std::size_t>(found.attr("shared_bytes")),
                  .key = key_};
  for (const nb::handle parameter : found.attr("parameters")) {
    variant.parameters.emplace_back(*nb::cast<const char*>(parameter[0]),
                                    nb::cast<std::size_t>(parameter[1]));
  }
  for (const nb::handle number : found.attr("fixed")) {
    const auto index = nb::cast<std::size_t>(number);
    variant.fixed.emplace_back(index, nb::borrow(value(index).object));
  }
  if (variants_.size() == most_variants) variants_.pop_front();
  return variants_.emplace_back(std::move(variant));
}

std::optional<Stream> FrameworkKernel::own_stream() const {
  const auto has_stream = [](const Value& value) { return value.is_array && value.memory.stream; };
  if (std::ranges::any_of(values_, has_stream)) return std::nullopt;
  return stream_;
}

corun_shape FrameworkKernel::shape_of(const Variant& variant, nb::handle grid) const {
  if (Light<corun_shape>::in(grid) != nullptr) {
    throw nb::type_error((name_ + " chooses its own block, so pass only its grid").c_str());
  }
  corun_shape shape{.counts = CORUN_BLOCKS,
                    .block = {variant.threads, 1, 1},
                    .shared_bytes = variant.shared_bytes};
  const nb::object sizes = PyCallable_Check(grid.ptr()) != 0
                               ? grid(variant.object.attr("by_name")(objects()))
                               : nb::borrow(grid);
  shape.rank = read_sizes(sizes, shape.size);
  return shape;
}

}  // namespace corun::python
