// Takes the kernels of CuPy, Numba and Triton. Python code asks the framework which compiled code
// a launch needs, which takes microseconds, so the answer is kept for launches that are alike.
#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <utility>
#include <vector>

#include "memory.hpp"

namespace corun::python {

/// A copy of a corun._variant.Variant, which documents the fields.
struct Variant {
  nb::object object;
  const Kernel* kernel;
  std::vector<std::pair<char, std::size_t>> parameters;
  Objects extras;
  std::size_t threads;
  std::size_t shared_bytes;

  /// A launch is alike if it has this key, and these values at these indices.
  std::vector<std::uintptr_t> key;
  std::vector<std::pair<std::size_t, nb::object>> fixed;
};

class FrameworkKernel {
 public:
  /// An argument of the launch that `select` saw last.
  struct Value {
    nb::handle object;  ///< This is the array itself if it was declared.
    corun_kind kind = CORUN_BARE;
    bool is_array = false;
    Memory memory;  ///< This means nothing unless it is an array.
    Axes axes;      ///< Only Numba's kernels have these read.
  };

  explicit FrameworkKernel(nb::handle kernel);

  /// `names` are those of the last values. What the launch needs alive is appended to `owners`.
  const Variant& select(const Device& device, Objects values, Objects names, nb::list& owners);

  [[nodiscard]] const Value& value(std::size_t index) const { return values_[index]; }
  /// The framework's stream, unless an array of that launch has one. A kernel can reach the
  /// framework's memory without any array, through addresses, textures and variables.
  [[nodiscard]] std::optional<Stream> own_stream() const;
  /// For a variant that has its own block, `grid` is sizes or a function that returns them.
  [[nodiscard]] corun_shape shape_of(const Variant& variant, nb::handle grid) const;
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  using Words = std::array<std::uintptr_t, 3>;  ///< These are one value's part of a key.

  void read(nb::handle given, Value& value) const;
  [[nodiscard]] Words words_of(const Value& value) const;
  void add_layouts_to_key();
  [[nodiscard]] bool has_constants_of(const Variant& variant) const;
  [[nodiscard]] nb::list objects() const;
  const Variant& specialize(const Device& device, Objects names, nb::list& owners);

  nb::handle kernel_;
  nb::object adapter_;
  std::string name_;
  Stream stream_;
  bool depends_on_layouts_;
  bool depends_on_values_;
  std::vector<Value> values_;
  std::vector<std::uintptr_t> key_;
  std::deque<Variant> variants_;
  const Variant* last_ = nullptr;  ///< If this is set, it has `key_`.
};

class FrameworkKernels {
 public:
  /// Throws if it is no framework's kernel. The caller keeps the kernel alive.
  FrameworkKernel& find(nb::handle kernel) {
    return known_.try_emplace(kernel.ptr(), kernel).first->second;
  }

 private:
  std::unordered_map<PyObject*, FrameworkKernel> known_;
};

}  // namespace corun::python
