#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include <corun/detail/arguments.hpp>
#include <corun/detail/fast_path.hpp>
#include <corun/detail/native.hpp>
#include <corun/device.hpp>
#include <corun/plan.hpp>
#include <corun/shape.hpp>
#include <corun/ticket.hpp>

namespace corun {

namespace detail {
class QueueState;
}

/// How work reaches the device. Results are the same under each.
enum class Strategy {
  automatic,  ///< The fastest of those below, and their mixtures.
  serial,     ///< One by one, in the order given, on one stream.
  streams,    ///< Independent work on several streams or queues.
  graph,      ///< A native graph, where the device has them and the work fits one; else streams.
  batch,      ///< Every launch that can be batched is, after waiting for the compiler.
};

struct QueueOptions {
  Strategy strategy = Strategy::automatic;
  /// How many operations are held before they are submitted unasked. Work runs together only
  /// within a window; a Plan has no such limit.
  std::size_t window = 4096;
  /// Lets OpenCL kernels be batched although the compiler may then round differently, as it may
  /// under -cl-fast-relaxed-math. Results can then depend on the strategy.
  bool batch_relaxed_math = false;
  /// The pinned memory through which large copies of ordinary host memory go. With 0, the driver
  /// copies, which blocks the caller.
  std::size_t staging_bytes = std::size_t{64} << 20;
};

/// Counts since the queue was made. Held work is not counted until it is submitted.
struct Stats {
  std::uint64_t launches = 0;          ///< Kernel launches as you made them.
  std::uint64_t batched_launches = 0;  ///< Those of them that ran inside a batch.
  std::uint64_t device_launches = 0;   ///< Kernel launches as the device saw them.
  /// To and from ordinary host memory, a large one counting once for each chunk.
  std::uint64_t copies = 0;
  std::uint64_t device_copies = 0;  ///< The packs that those went in.
  std::uint64_t submissions = 0;    ///< Windows and plan runs.
};

/// Marks a `Queue::call` that need not wait for earlier calls, only for its declared memory.
inline constexpr struct Unordered {
} unordered;

/// Takes work in plain order and runs it together. The result is that of running it one by one.
/// One thread at a time may use a queue; a device may have many, ordered only by `after`.
class CORUN_API Queue {
 public:
  explicit Queue(const Device& device, const QueueOptions& options = {});
  Queue(const Device& device, Strategy strategy) : Queue{device, QueueOptions{strategy}} {}
  Queue(Queue&& other) noexcept;
  Queue& operator=(Queue&& other) noexcept;
  /// Finishes the work. A failure that nobody has seen yet is printed to stderr.
  ~Queue();

  /// Launches a compiled kernel. Pointers, buffers and structs are bare, which leaves corun to work
  /// out what the launch touches, or are declared as in access.hpp. A launch with neither sort of
  /// argument is a barrier.
  template <class... Arguments>
  void launch(const Kernel& kernel, const Shape& shape, const Arguments&... arguments) {
    static_assert(!(detail::is_kept<std::decay_t<decltype(detail::launched(arguments))>> || ...),
                  "corun: a compiled kernel's arguments are copied as bytes");
    add_launch(kernel, shape.geometry_, {detail::describe(detail::launched(arguments))...});
  }

  /// Launches a `__global__` function; needs <corun/cuda.hpp>.
  template <class... Parameters, class... Arguments>
  CORUN_INLINE void launch(void (*kernel)(Parameters...), const Shape& shape,
                           const Arguments&... arguments) {
    static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                  "corun: wrong number of arguments for this kernel");
    launch_native(detail::Native<void(Parameters...)>::of(kernel), shape.geometry_,
                  detail::As<Parameters>::convert(detail::launched(arguments))...);
  }

  /// Runs an element-wise or row-wise kernel over host arrays, in chunks whose copies and kernels
  /// overlap, and waits for it and for all earlier work. The kernel must write every element of an
  /// `out` array. Other arguments, buffers too, go to each chunk as they are.
  template <class... Arguments>
  MapReport map(const Kernel& kernel, const MapDomain& over, const Arguments&... arguments) {
    return run_map(kernel, over.domain_, {detail::describe(detail::mapped(arguments))...});
  }

  template <class... Parameters, class... Arguments>
  CORUN_INLINE MapReport map(void (*kernel)(Parameters...), const MapDomain& over,
                             const Arguments&... arguments) {
    static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                  "corun: wrong number of arguments for this kernel");
    return run_map(
        detail::Native<void(Parameters...)>::of(kernel), over.domain_,
        {detail::describe(detail::As<Parameters>::convert(detail::mapped(arguments)))...});
  }

  /// Copies between buffers, slices, symbols and contiguous ranges of equal type and size.
  template <class To, class From>
  void copy(To&& destination, From&& source) {
    copy_elements(detail::all_of(std::forward<To>(destination)),
                  detail::all_of(std::forward<From>(source)));
  }

  /// Copies `count` elements. Either end may also be a host or device pointer.
  template <class To, class From, class Count>
  void copy(To&& destination, From&& source, Count count) {
    const std::size_t size = detail::to_size(count, "the size of a copy");
    copy_elements(detail::first_of(std::forward<To>(destination), size),
                  detail::first_of(std::forward<From>(source), size));
  }

  /// Sets every element, of 1, 2, 4, 8 or 16 bytes, to `value`.
  template <class To, class T>
  void fill(To&& destination, const T& value) {
    fill_elements(detail::all_of(std::forward<To>(destination)), value);
  }

  template <class To, class T, class Count>
  void fill(To&& destination, const T& value, Count count) {
    const std::size_t size = detail::to_size(count, "the size of a fill");
    fill_elements(detail::first_of(std::forward<To>(destination), size), value);
  }

  /// Puts a function among the work, ordered by `uses` and after earlier calls.
  /// One that takes a `cudaStream_t`, a `cl_command_queue` or an `MTL::CommandBuffer*` is called
  /// during submission, to enqueue library work there. One that takes nothing runs on another
  /// thread when its inputs are ready, and must not use a GPU API or this queue.
  template <class Function, class... Uses>
  void call(Function function, const Uses&... uses) {
    call_in(Order::kept, std::move(function), uses...);
  }

  template <class Function, class... Uses>
  void call(Unordered /*tag*/, Function function, const Uses&... uses) {
    call_in(Order::free, std::move(function), uses...);
  }

  /// Holds `owner`, a smart pointer or a moved container, until the work given so far is done.
  template <class Owner>
  void keep(Owner owner) {
    hold(std::make_shared<Owner>(std::move(owner)));
  }

  /// Makes later work wait for another queue's ticket or a native event, on the device.
  void after(const Ticket& ticket);
  void after(CUevent_st* event) { after_native({detail::Api::cuda, event}); }
  void after(_cl_event* event) { after_native({detail::Api::opencl, event}); }

  /// The work that `submit` gives takes this place in the caller's stream, with no host wait.
  template <class Submit>
  Ticket on(CUstream_st* stream, Submit&& submit) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (stream == nullptr) stream = reinterpret_cast<CUstream_st*>(2);  // cudaStreamPerThread
#endif
    return on_native({detail::Api::cuda, stream}, std::forward<Submit>(submit));
  }

  template <class Submit>
  Ticket on(_cl_command_queue* queue, Submit&& submit) {
    return on_native({detail::Api::opencl, queue}, std::forward<Submit>(submit));
  }

  template <class Submit>
  Ticket on(MTL::CommandQueue* queue, Submit&& submit) {
    return on_native({detail::Api::metal, queue}, std::forward<Submit>(submit));
  }

  /// Collects the work that `submit` gives to this queue, without running it.
  [[nodiscard]] Plan record(const std::function<void()>& submit);

  /// Submits the held work, then the plan.
  void run(const Plan& plan);

  /// Submits the held work, without waiting for it.
  Ticket flush();

  /// Submits the held work, waits for everything, and throws the first failure not yet seen.
  /// When it throws, too, none of the queue's work is running any more.
  void finish();

  [[nodiscard]] Stats stats() const;

 private:
  friend struct detail::Internal;
  using Arguments = detail::List<detail::Argument>;
  enum class Order { kept, free };

  template <class... Converted>
  CORUN_INLINE void launch_native(const detail::NativeKernel& kernel,
                                  const detail::Geometry& geometry, const Converted&... arguments) {
    add_native(kernel, geometry, arguments...);
    (hold_copy(arguments), ...);
  }

  template <class Converted>
  CORUN_INLINE void hold_copy([[maybe_unused]] const Converted& argument) {
    if constexpr (detail::is_kept<Converted>) hold(argument.value.copy);
  }

  template <class... Converted>
  CORUN_INLINE void add_native(const detail::NativeKernel& kernel, const detail::Geometry& geometry,
                               const Converted&... arguments) {
    using FastPath = detail::FastPath<Converted...>;
    if constexpr (FastPath::exists) {
      typename FastPath::Ranges ranges;  // NOLINT(*-member-init)
      if (FastPath::fits(geometry, ranges, arguments...)) {
        const detail::ArgumentSlot slot =
            add_cached_launch(detail::key_of(kernel.host_address, FastPath::form, geometry),
                              ranges.data(), ranges.size());
        if (slot.base != nullptr) return FastPath::write(slot, arguments...);
      }
      // Copies, so that the fast path need not put the originals in memory.
      add_launch(detail::NativeKernel{kernel}, detail::Geometry{geometry},
                 {detail::describe(Converted{arguments})...},
                 detail::is_plain(geometry) ? FastPath::form : 0);
    } else {
      add_launch(kernel, geometry, {detail::describe(arguments)...}, 0);
    }
  }

  template <class To, class From>
  void copy_elements(const detail::Elements<To>& to, const detail::Elements<From>& from) {
    static_assert(std::is_same_v<To, std::remove_const_t<From>>,
                  "corun: copy(destination, source) needs one element type, and no const target");
    static_assert(std::is_void_v<To> || std::is_trivially_copyable_v<To>,
                  "corun: elements are copied as bytes");
    add_copy(to, from);
  }

  template <class To, class T>
  void fill_elements(const detail::Elements<To>& to, const T& value) {
    static_assert(!std::is_const_v<To> && std::is_trivially_copyable_v<To> && 16 % sizeof(To) == 0,
                  "corun: fill sets writable, plain elements of 1, 2, 4, 8 or 16 bytes");
    const To pattern = static_cast<To>(value);
    add_fill(to, &pattern, sizeof(To));
  }

  template <class Function, class... Uses>
  void call_in(Order order, Function function, const Uses&... uses) {
    static_assert((std::is_base_of_v<detail::Use, Uses> && ...),
                  "corun: after the function come in(), out(), inout() or accumulate()");
    // Shared, because std::function copies and the user's function may not.
    auto shared = std::make_shared<Function>(std::move(function));
    if constexpr (std::is_invocable_v<Function&>) {
      add_call(detail::Api::host, [shared](void*) { (*shared)(); }, order, {uses...});
    } else if constexpr (std::is_invocable_v<Function&, CUstream_st*>) {
      auto call = [shared](void* stream) { (*shared)(static_cast<CUstream_st*>(stream)); };
      add_call(detail::Api::cuda, call, order, {uses...});
    } else if constexpr (std::is_invocable_v<Function&, MTL::CommandBuffer*>) {
      auto call = [shared](void* buffer) { (*shared)(static_cast<MTL::CommandBuffer*>(buffer)); };
      add_call(detail::Api::metal, call, order, {uses...});
    } else {
      static_assert(std::is_invocable_v<Function&, _cl_command_queue*>,
                    "corun: a call takes nothing, a cudaStream_t or a cl_command_queue, or an "
                    "MTL::CommandBuffer*");
      auto call = [shared](void* queue) { (*shared)(static_cast<_cl_command_queue*>(queue)); };
      add_call(detail::Api::opencl, call, order, {uses...});
    }
  }

  void add_launch(const Kernel& kernel, const detail::Geometry& geometry, Arguments arguments);
  /// With a `form` other than 0, launches like this one may then go to `add_cached_launch`.
  void add_launch(const detail::NativeKernel& kernel, const detail::Geometry& geometry,
                  Arguments arguments, std::uint64_t form);
  detail::ArgumentSlot add_cached_launch(const detail::LaunchKey& key,
                                         const detail::PlainRange* ranges, std::size_t count);
  MapReport run_map(const Kernel& kernel, const detail::Domain& domain, Arguments arguments);
  MapReport run_map(const detail::NativeKernel& kernel, const detail::Domain& domain,
                    Arguments arguments);
  void add_copy(const detail::Span& to, const detail::Span& from);
  void add_fill(const detail::Span& to, const void* pattern, std::size_t pattern_bytes);
  void add_call(detail::Api api, std::function<void(void*)> function, Order order,
                detail::List<detail::Use> uses);
  void hold(std::shared_ptr<void> owner);
  void after_native(const detail::Handle& event);
  Ticket on_native(const detail::Handle& stream, const std::function<void()>& submit);
  [[nodiscard]] detail::QueueState& state() const;

  std::shared_ptr<detail::QueueState> state_;
};

}  // namespace corun
