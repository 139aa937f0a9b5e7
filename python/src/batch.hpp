// Work that Python has described, and that has not yet been given to the C API.
#pragma once

#include <exception>
#include <functional>
#include <vector>

#include "launches.hpp"

namespace corun::python {

/// Gives work to a queue. It runs without the interpreter's lock.
using Give = std::function<void(corun_queue*)>;

/// Calls a C function that takes a `corun_submit`, and throws what `give` threw.
template <class Call>
corun_status with_callback(const Give& give, const Call& call) {
  struct Context {
    const Give& give;
    std::exception_ptr thrown;
  } context{give};
  const corun_submit callback = [](corun_queue* queue, void* data) {
    Context& own = *static_cast<Context*>(data);
    try {
      own.give(queue);
      return CORUN_OK;
    } catch (...) {
      own.thrown = std::current_exception();
      return CORUN_ERROR_OTHER;
    }
  };
  const corun_status status = call(callback, &context);
  if (context.thrown) std::rethrow_exception(context.thrown);
  return status;
}

/// Makes `give` keep an object alive until its work is done, also if it fails half-way.
Give keeping(nb::handle owner, const Give& give);

/// Gives the work its place in the stream, if there is one.
void give_on(corun_queue* queue, std::optional<std::uintptr_t> stream, const Give& give);

/// The work of one call of a queue, or of all the calls in a `with queue.batch()`.
class Batch {
 public:
  Batch(const Device& device, Launches::Storage spare)
      : device_{device}, launches_{device, std::move(spare)} {}

  /// `read` adds launches to its argument, or notes the arrays of other work there and returns how
  /// to give that. The work is for the arrays' current stream unless one is chosen. If this throws,
  /// nothing was added.
  template <class Read>
  void add(nb::handle chosen, const Read& read) {
    const Launches::Mark mark = launches_.mark();
    try {
      launches_.streams().clear();
      Give other = read(launches_);
      add_step(launches_.streams().resolve(chosen, device_), std::move(other));
    } catch (...) {
      launches_.go_back_to(mark);
      throw;
    }
  }

  [[nodiscard]] const nb::list& written() const { return launches_.written(); }
  [[nodiscard]] bool has_stream() const { return !parts_.empty() && parts_.back().stream.handle; }
  Launches::Storage take_storage() { return launches_.take_storage(); }
  /// Needs no lock.
  void give(corun_queue* queue) const;

 private:
  /// The launches from `first` to `end`, and then any other work.
  struct Step {
    std::size_t first;
    std::size_t end;
    Give other;
  };
  /// Work that follows one another on one stream.
  struct Part {
    Streams::Choice stream;
    std::vector<Step> steps;
  };

  void add_step(Streams::Choice stream, Give other);

  const Device& device_;
  Launches launches_;
  nb::object owners_ = launches_.owners();
  std::vector<Part> parts_;
};

}  // namespace corun::python
