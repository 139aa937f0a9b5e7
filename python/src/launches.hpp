#pragma once

#include <span>
#include <vector>

#include "frameworks.hpp"
#include "memory.hpp"

namespace corun::python {

/// The streams that some arrays are used on, and the check that the device can use those arrays.
class Streams {
 public:
  struct Choice {
    std::optional<std::uintptr_t> handle;  ///< Nothing if no array has a stream.
    nb::object owner;                      ///< This keeps the stream alive.
  };

  void add(const Memory& memory, const Device& device);
  void add(const Stream& stream);
  void clear() { streams_.clear(); }

  /// The one that the work must take its place in: `chosen` unless that is None.
  [[nodiscard]] Choice resolve(nb::handle chosen, const Device& device) const;

 private:
  /// A library's stream keeps its handle, so the answer for the last one is kept.
  [[nodiscard]] std::uintptr_t handle_of(nb::handle current) const;

  std::vector<Stream> streams_;
  mutable Choice last_current_;
};

const corun_shape& shape_in(nb::handle object);

/// Python's launches, read in one pass, so that they can be given without the interpreter's lock.
class Launches {
  struct Launch {
    Launch(const corun_kernel* kernel, const corun_shape& shape, std::size_t first)
        : kernel{kernel}, shape{shape}, first{first} {}

    const corun_kernel* kernel;
    corun_shape shape;
    std::size_t first;  ///< The index of its first argument.
    std::size_t count = 0;
    std::vector<std::size_t> host_arrays;  ///< Among its arguments.
  };
  /// Most arguments are numbers, which need only a fraction of a `corun_argument`.
  struct Packed {
    corun_kind kind;
    std::uint32_t bytes;  ///< If this is 0, `word` is an index into `Storage::others`.
    std::uint64_t word;
  };

 public:
  struct Mark {
    std::size_t launches;
    std::size_t written;
  };
  /// A batch takes over the memory of the one before it.
  struct Storage {
    std::vector<Launch> launches;
    std::vector<Packed> arguments;
    std::vector<corun_argument> others;
  };

  explicit Launches(const Device& device) : device_{device} {}
  Launches(const Device& device, Storage spare) : device_{device}, stored_{std::move(spare)} {}

  /// Forgets all launches, and returns their emptied memory unless that is large.
  Storage take_storage();

  /// Each is a tuple: a kernel, a shape, the arguments and perhaps a dict of named ones.
  void add_all(nb::handle launches);
  /// The kernel may be another framework's. `names` are those of the last values.
  void add(nb::handle kernel, nb::handle shape, Objects values, Objects names);
  void add(const Kernel& kernel, const corun_shape& shape, Objects arguments);
  /// Takes note of an array that a launch or some other work uses, and describes it.
  void use(nb::handle array, const Memory& memory, corun_kind kind, corun_argument& to);
  void keep(nb::handle owner) { owners_.append(owner); }

  [[nodiscard]] Mark mark() const { return {size(), written_.size()}; }
  /// Forgets what was added since then.
  void go_back_to(const Mark& mark);

  [[nodiscard]] std::size_t size() const { return stored_.launches.size(); }
  [[nodiscard]] Streams& streams() { return streams_; }
  /// Sets `to` to the arguments of the launch with that index. They point into this object.
  void unpack(std::size_t index, std::vector<corun_argument>& to) const;
  /// The length of the first host array, for a map.
  [[nodiscard]] std::optional<std::size_t> host_elements() const;
  /// What must live until the work is done.
  [[nodiscard]] nb::object owners() const { return owners_; }
  /// The PyTorch tensors that the work may write.
  [[nodiscard]] const nb::list& written() const { return written_; }

  /// Needs no lock.
  void give(corun_queue* queue, std::size_t first, std::size_t end) const;

 private:
  void add(FrameworkKernel& kernel, nb::handle shape, Objects values, Objects names);
  // These append to the arguments in place, since copying fields that were just stored would stall.
  void describe(nb::handle given, Launch& launch);
  void describe_array(nb::handle array, const Memory& memory, corun_kind kind, Launch& launch);
  /// Returns false if it is no number, bytes or None.
  bool describe_value(nb::handle given);
  /// corun/_variant.py lists the codes.
  void describe_as(char code, nb::handle given);
  void describe_as_array(char code, const FrameworkKernel::Value& value, Launch& launch);
  template <class Number>
  void store(corun_kind kind, Number number, std::uint32_t bytes = sizeof(Number));
  corun_argument& store_other();
  void store_bytes(corun_kind kind, const nb::bytes& bytes);
  void give_staged(corun_queue* queue, const Launch& launch,
                   std::span<corun_argument> arguments) const;

  const Device& device_;
  Storage stored_;
  Streams streams_;
  nb::list owners_;
  nb::list written_;
  bool are_contiguous_ = true;
  FrameworkKernels framework_kernels_;
  struct {
    nb::handle object;
    const Kernel* own = nullptr;
    FrameworkKernel* of_framework = nullptr;
  } last_;  ///< The kernel of the launch before, which `owners_` holds.
};

}  // namespace corun::python
