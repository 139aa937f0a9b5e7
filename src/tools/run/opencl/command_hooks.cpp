// The hooks of all commands but launches. Fills, copies, markers and some transfers may be held.

#include <bit>
#include <optional>
#include <tuple>
#include <type_traits>

#include "support/clock.hpp"
#include "tools/run/opencl/interposer.hpp"

namespace corun::run::opencl {
namespace {

template <class... Parameters>
constexpr std::size_t wait_list_position() {
  constexpr std::array is_list{std::is_same_v<Parameters, const cl_event*>..., true};
  return std::ranges::find(is_list, true) - is_list.begin();
}

constexpr std::size_t never_blocks = 0;

/// The hook of a command that is not held. `Blocking` is the position of its `cl_bool`, if any.
template <auto Enqueue, std::size_t Blocking = never_blocks, class... Parameters>
auto pass_command(const Driver& driver, Parameters... given) {
  constexpr std::size_t list = wait_list_position<Parameters...>();
  constexpr bool has_list = list < sizeof...(Parameters);
  std::tuple arguments{given...};
  Command command{.queue = std::get<0>(arguments)};
  if constexpr (has_list) {
    command.wait_count = std::get<list - 1>(arguments);
    command.waits = std::get<list>(arguments);
  }
  const Passage passage{*locked(), driver, command};
  if constexpr (has_list) std::get<list>(arguments) = passage.waits();
  if constexpr (Blocking != never_blocks) {
    if (std::get<Blocking>(arguments) != CL_FALSE) {
      const double began_us = now_us();
      auto result = std::apply(driver.*Enqueue, arguments);
      const Locked state;
      state->note_wait(began_us);
      if constexpr (std::is_same_v<decltype(result), cl_int>) result = state->with_failure(result);
      return result;
    }
  }
  return std::apply(driver.*Enqueue, arguments);
}

/// A range of one of the program's buffers.
struct BufferRange {
  cl_mem handle;
  std::size_t offset;
  std::size_t bytes;
};

/// A command other than a launch, while the interposer decides whether to hold it.
class Candidate {
 public:
  explicit Candidate(const Command& command)
      : command_{command}, queue_{state_->queues.find(command.queue)} {
    may_be_held_ =
        state_->find_obstacle(command, queue_.get()).empty() && queue_->device != nullptr;
  }

  [[nodiscard]] bool may_be_held() const { return may_be_held_; }
  /// Whether the device has an open window, outside which holding this would gain nothing.
  [[nodiscard]] bool can_join_window() const {
    return may_be_held_ && state_->window() != nullptr &&
           &state_->window()->device() == queue_->device;
  }
  [[nodiscard]] Interposer& state() const { return *state_; }
  [[nodiscard]] const std::shared_ptr<Queue>& queue() const { return queue_; }

  /// Returns the buffer. If that or the range is not valid, the command cannot be held.
  MemObject* admit(const BufferRange& range) {
    MemObject* const buffer = state_->buffers.find(range.handle).get();
    may_be_held_ = may_be_held_ && state_->admit_buffer(buffer, *queue_).empty() &&
                   range.bytes > 0 && range.offset <= buffer->extent.bytes &&
                   range.bytes <= buffer->extent.bytes - range.offset;
    return buffer;
  }

  /// Returns whether it is held. `add(window, builder)` adds it to the library's queue.
  template <class Add>
  bool hold(Add add) {
    const auto add_to_queue = [&](Window& window) {
      window.device().queue().add([&](detail::WorkBuilder& builder) { add(window, builder); });
    };
    is_in_burst_ = may_be_held_;
    return may_be_held_ && state_->hold(command_, queue_, command_.type, add_to_queue).empty();
  }

  /// Whether only the policy kept it from being held, so that the burst goes on.
  [[nodiscard]] bool is_in_burst() const { return is_in_burst_ && state_->window() == nullptr; }

 private:
  Locked state_;
  const Command& command_;
  std::shared_ptr<Queue> queue_;
  bool may_be_held_;
  bool is_in_burst_ = false;
};

/// Holds the command if `try_to_hold(candidate)` succeeds, and otherwise calls `pass(waits)`.
template <class TryToHold, class Pass>
cl_int hold_or_pass(const Driver& driver, const Command& command, TryToHold try_to_hold,
                    Pass pass) {
  std::optional<Passage> passage;
  {
    Candidate candidate{command};
    if (candidate.may_be_held() && try_to_hold(candidate)) return CL_SUCCESS;
    passage.emplace(candidate.state(), driver, command, !candidate.is_in_burst());
  }
  return pass(passage->waits());
}

detail::Span span_of(Window& window, MemObject& buffer, std::size_t offset, std::size_t bytes) {
  window.use(buffer);
  return {{buffer.memory.get(), offset}, bytes};
}

cl_int enqueue_fill(const Driver& driver, cl_command_queue queue, cl_mem target,
                    const void* pattern, std::size_t pattern_bytes, std::size_t offset,
                    std::size_t bytes, cl_uint wait_count, const cl_event* waits, cl_event* event) {
  const auto try_to_hold = [&](Candidate& candidate) {
    MemObject* const buffer = candidate.admit({target, offset, bytes});
    return pattern != nullptr && std::has_single_bit(pattern_bytes) &&
           pattern_bytes <= sizeof(detail::Fill::pattern) &&
           (offset | bytes) % pattern_bytes == 0 &&
           candidate.hold([&](Window& window, detail::WorkBuilder& builder) {
             builder.add_fill(span_of(window, *buffer, offset, bytes),
                              {static_cast<const std::byte*>(pattern), pattern_bytes});
           });
  };
  return hold_or_pass(driver, {CL_COMMAND_FILL_BUFFER, queue, wait_count, waits, event},
                      try_to_hold, [&](const cl_event* list) {
                        return driver.clEnqueueFillBuffer(queue, target, pattern, pattern_bytes,
                                                          offset, bytes, wait_count, list, event);
                      });
}

cl_int enqueue_copy(const Driver& driver, cl_command_queue queue, cl_mem source, cl_mem target,
                    std::size_t source_offset, std::size_t target_offset, std::size_t bytes,
                    cl_uint wait_count, const cl_event* waits, cl_event* event) {
  const auto try_to_hold = [&](Candidate& candidate) {
    MemObject* const from = candidate.admit({source, source_offset, bytes});
    MemObject* const to = candidate.admit({target, target_offset, bytes});
    // Drivers differ on which copies between the parts of one buffer overlap.
    return candidate.may_be_held() && (from == to || &from->root() != &to->root()) &&
           candidate.hold([&](Window& window, detail::WorkBuilder& builder) {
             builder.add_copy(span_of(window, *to, target_offset, bytes),
                              span_of(window, *from, source_offset, bytes));
           });
  };
  return hold_or_pass(driver, {CL_COMMAND_COPY_BUFFER, queue, wait_count, waits, event},
                      try_to_hold, [&](const cl_event* list) {
                        return driver.clEnqueueCopyBuffer(queue, source, target, source_offset,
                                                          target_offset, bytes, wait_count, list,
                                                          event);
                      });
}

// A GPU's driver may finish a read into ordinary memory within the call, and programs come to rely
// on that. So reads are held only where the device shares the host's memory.
cl_int enqueue_read(const Driver& driver, cl_command_queue queue, cl_mem source, cl_bool blocking,
                    std::size_t offset, std::size_t bytes, void* host, cl_uint wait_count,
                    const cl_event* waits, cl_event* event) {
  if (blocking != CL_FALSE) {
    return pass_command<&Driver::clEnqueueReadBuffer, 2>(driver, queue, source, blocking, offset,
                                                         bytes, host, wait_count, waits, event);
  }
  const auto read = [=, enqueue = driver.clEnqueueReadBuffer](void* stream) {
    backend::check(enqueue(static_cast<cl_command_queue>(stream), source, CL_FALSE, offset, bytes,
                           host, 0, nullptr, nullptr),
                   "read a buffer");
  };
  const auto try_to_hold = [&](Candidate& candidate) {
    MemObject* const buffer = candidate.admit({source, offset, bytes});
    return candidate.may_be_held() && host != nullptr &&
           (buffer->flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)) == 0 &&
           candidate.queue()->device->context()->info().shares_host_memory &&
           candidate.hold([&](Window& window, detail::WorkBuilder& builder) {
             const std::array<detail::Use, 2> uses{
                 {{.base = span_of(window, *buffer, offset, bytes).place,
                   .bytes = bytes,
                   .mode = detail::Mode::in},
                  {.base = detail::place_of(host), .bytes = bytes, .mode = detail::Mode::out}}};
             window.note_host_write(uses[1].base.at, bytes);
             builder.add_call({detail::Api::opencl, read}, false, uses);
           });
  };
  return hold_or_pass(driver, {CL_COMMAND_READ_BUFFER, queue, wait_count, waits, event},
                      try_to_hold, [&](const cl_event* list) {
                        return driver.clEnqueueReadBuffer(queue, source, CL_FALSE, offset, bytes,
                                                          host, wait_count, list, event);
                      });
}

// A driver may read a write's source within the call, so a write is never held. But one that has
// nothing to do with the held commands goes ahead of them, and only its event waits for them.
cl_int enqueue_write(const Driver& driver, cl_command_queue queue, cl_mem target, cl_bool blocking,
                     std::size_t offset, std::size_t bytes, const void* host, cl_uint wait_count,
                     const cl_event* waits, cl_event* event) {
  if (blocking != CL_FALSE) {
    return pass_command<&Driver::clEnqueueWriteBuffer, 2>(driver, queue, target, blocking, offset,
                                                          bytes, host, wait_count, waits, event);
  }
  const Command command{CL_COMMAND_WRITE_BUFFER, queue, wait_count, waits, event};
  std::optional<Passage> passage;
  {
    const Candidate candidate{command};
    Interposer& state = candidate.state();
    const std::shared_ptr<MemObject> buffer = state.buffers.find(target);
    NewProxyEvent proxy{nullptr, nullptr};
    const bool overtakes =
        buffer && wait_count == 0 && candidate.can_join_window() &&
        candidate.queue()->is_in_order() &&
        state.window()->lets_write_overtake(*buffer, detail::place_of(host).at, bytes);
    if (overtakes)
      despite_failure([&] { proxy = state.make_proxy_event(command, *candidate.queue()); });
    if (overtakes && (proxy || event == nullptr) && candidate.can_join_window()) {
      return state.overtake(command, candidate.queue(), std::move(proxy), [&] {
        return driver.clEnqueueWriteBuffer(queue, target, CL_FALSE, offset, bytes, host, 0, nullptr,
                                           nullptr);
      });
    }
    passage.emplace(state, driver, command, state.window() != nullptr);
  }
  return driver.clEnqueueWriteBuffer(queue, target, CL_FALSE, offset, bytes, host, wait_count,
                                     passage->waits(), event);
}

// The window's result is already that of running all its commands in order. Drivers differ on the
// type of a barrier's event, so a barrier that has one goes to the driver.
template <auto Enqueue, cl_command_type Type>
cl_int enqueue_marker(const Driver& driver, cl_command_queue queue, cl_uint wait_count,
                      const cl_event* waits, cl_event* event) {
  const auto try_to_hold = [&](Candidate& candidate) {
    return candidate.can_join_window() && (Type == CL_COMMAND_MARKER || event == nullptr) &&
           candidate.hold([](Window& /*window*/, detail::WorkBuilder& /*builder*/) {});
  };
  return hold_or_pass(
      driver, {Type, queue, wait_count, waits, event}, try_to_hold,
      [&](const cl_event* list) { return (driver.*Enqueue)(queue, wait_count, list, event); });
}

// A function of the program's may wait for anything, and so might all the queues of a window.
template <class... Parameters>
cl_int enqueue_native_kernel(const Driver& driver, Parameters... arguments) {
  locked()->stop_holding("the program enqueued a native kernel");
  return pass_command<&Driver::clEnqueueNativeKernel>(driver, arguments...);
}

// A held command may use the memory through a buffer.
void free_svm(const Driver& driver, cl_context context, void* memory) {
  locked()->issue();
  driver.clSVMFree(context, memory);
}

/// The hook of the two functions that look up an extension, whose name is the last argument.
template <auto Find, class... Parameters>
void* find_extension(const Driver& driver, Parameters... arguments) {
  void* const found = (driver.*Find)(arguments...);
  if (found == nullptr) return nullptr;
  const std::string_view name = std::get<sizeof...(Parameters) - 1>(std::tuple{arguments...});
  if (name.starts_with("clEnqueue") || name.starts_with("clSetKernelArg")) {
    locked()->stop_holding(text("the program looked up ", name, ", whose calls corun cannot see"));
    Interposer::expose_proxies(driver);
  }
  return found;
}

}  // namespace

void add_command_hooks(Hooks& hooks) {
  hooks.clEnqueueFillBuffer = enqueue_fill;
  hooks.clEnqueueCopyBuffer = enqueue_copy;
  hooks.clEnqueueReadBuffer = enqueue_read;
  hooks.clEnqueueWriteBuffer = enqueue_write;
  hooks.clEnqueueMarkerWithWaitList =
      enqueue_marker<&Driver::clEnqueueMarkerWithWaitList, CL_COMMAND_MARKER>;
  hooks.clEnqueueBarrierWithWaitList =
      enqueue_marker<&Driver::clEnqueueBarrierWithWaitList, CL_COMMAND_BARRIER>;
  hooks.clEnqueueNativeKernel = enqueue_native_kernel;
  hooks.clSVMFree = free_svm;
  hooks.clGetExtensionFunctionAddress = find_extension<&Driver::clGetExtensionFunctionAddress>;
  hooks.clGetExtensionFunctionAddressForPlatform =
      find_extension<&Driver::clGetExtensionFunctionAddressForPlatform>;

#define CORUN_PASSES(name, blocking) hooks.name = pass_command<&Driver::name, blocking>
  CORUN_PASSES(clEnqueueReadBufferRect, 2);
  CORUN_PASSES(clEnqueueWriteBufferRect, 2);
  CORUN_PASSES(clEnqueueCopyBufferRect, never_blocks);
  CORUN_PASSES(clEnqueueReadImage, 2);
  CORUN_PASSES(clEnqueueWriteImage, 2);
  CORUN_PASSES(clEnqueueCopyImage, never_blocks);
  CORUN_PASSES(clEnqueueFillImage, never_blocks);
  CORUN_PASSES(clEnqueueCopyImageToBuffer, never_blocks);
  CORUN_PASSES(clEnqueueCopyBufferToImage, never_blocks);
  CORUN_PASSES(clEnqueueMapBuffer, 2);
  CORUN_PASSES(clEnqueueMapImage, 2);
  CORUN_PASSES(clEnqueueUnmapMemObject, never_blocks);
  CORUN_PASSES(clEnqueueMigrateMemObjects, never_blocks);
  CORUN_PASSES(clEnqueueSVMFree, never_blocks);
  CORUN_PASSES(clEnqueueSVMMemcpy, 1);
  CORUN_PASSES(clEnqueueSVMMemFill, never_blocks);
  CORUN_PASSES(clEnqueueSVMMap, 1);
  CORUN_PASSES(clEnqueueSVMUnmap, never_blocks);
  CORUN_PASSES(clEnqueueSVMMigrateMem, never_blocks);
  CORUN_PASSES(clEnqueueMarker, never_blocks);
  CORUN_PASSES(clEnqueueBarrier, never_blocks);
  CORUN_PASSES(clEnqueueWaitForEvents, never_blocks);
  CORUN_PASSES(clEnqueueAcquireGLObjects, never_blocks);
  CORUN_PASSES(clEnqueueReleaseGLObjects, never_blocks);
  CORUN_PASSES(clEnqueueAcquireEGLObjectsKHR, never_blocks);
  CORUN_PASSES(clEnqueueReleaseEGLObjectsKHR, never_blocks);
#undef CORUN_PASSES
}

}  // namespace corun::run::opencl
