#pragma once

#include <deque>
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
  std::vector<Stream> streams_;
};

const corun_shape& shape_in(nb::handle object);

/// Python's launches, read in one pass, so that they can be given without the interpreter's lock.
class Launches {
 public:
  struct Mark {
    std::size_t launches;
    std::size_t written;
  };

  explicit Launches(const Device& device) : device_{device} {}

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

  [[nodiscard]] std::size_t size() const { return launches_.size(); }
  [[nodiscard]] Streams& streams() { return streams_; }
  [[nodiscard]] std::span<const corun_argument> arguments() const { return arguments_; }
  /// The length of the first host array, for a map.
  [[nodiscard]] std::optional<std::size_t> host_elements() const;
  /// What must live until the work is done.
  [[nodiscard]] nb::object owners() const { return owners_; }
  /// The PyTorch tensors that the work may write.
  [[nodiscard]] const nb::list& written() const { return written_; }

  /// Needs no lock.
  void give(corun_queue* queue, std::size_t first, std::size_t end) const;

 private:
  struct Launch {
    Launch(const corun_kernel* kernel, const corun_shape& shape, std::size_t first)
        : kernel{kernel}, shape{shape}, first{first} {}

    const corun_kernel* kernel;
    corun_shape shape;
    std::size_t first;
    std::size_t count = 0;
    std::vector<std::size_t> host_arrays;  ///< Among its arguments.
  };

  void add(FrameworkKernel& kernel, nb::handle shape, Objects values, Objects names);
  // These append to the arguments in place, since copying fields that were just stored would stall.
  void describe(nb::handle given, Launch& launch);
  void describe_array(nb::handle array, const Memory& memory, corun_kind kind, Launch& launch);
  /// Returns false if it is no number, bytes or None.
  bool describe_value(nb::handle given);
  /// corun/_variant.py lists the codes.
  void describe_as(char code, nb::handle given);
  template <class Number>
  void store(corun_kind kind, Number number);
  void store_bytes(corun_kind kind, const nb::bytes& bytes);
  void give_staged(corun_queue* queue, const Launch& launch) const;

  const Device& device_;
  std::vector<Launch> launches_;
  std::vector<corun_argument> arguments_;
  std::deque<std::uint64_t> numbers_;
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
