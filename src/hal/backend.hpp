// This is the hardware abstraction layer (HAL), the one seam between the runtime and a GPU API. A
// back end implements Event, Executable, Executor and Backend, along with Allocation and
// KernelState.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <corun/device.hpp>

#include "hal/allocation.hpp"
#include "hal/capture.hpp"
#include "hal/commands.hpp"
#include "hal/held_work.hpp"
#include "hal/kernel.hpp"
#include "hal/staging.hpp"
#include "plan/schedule.hpp"
#include "plan/task.hpp"

namespace corun::detail {

/// Base of the seam's classes, which are used only through pointers.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

/// A point in an executor's work. Any thread may use it, also after the executor is gone.
class Event : public Interface {
 public:
  [[nodiscard]] virtual bool reached() const = 0;
  virtual void wait() const = 0;
  /// Returns the device's time between two timed events, which must both have been reached.
  [[nodiscard]] virtual double microseconds_since(const Event& earlier) const = 0;
};

/// What a queue knows about its next run, with which copies of ordinary memory can go faster.
struct RunHints {
  /// The caller is inside `finish`, so the run may block it.
  bool caller_waits = false;
  /// None of the queue's earlier work, nor anything that the queue was told to wait for, can still
  /// change the memory that the run uploads.
  bool sources_are_final = false;
};

/// Says what one run really gave to the driver. Its strings live as long as the executable.
struct RunResult {
  std::uint64_t device_launches = 0;
  /// This counts transfers beyond one for each staged copy, which the driver's own copying takes.
  std::uint64_t extra_transfers = 0;
  plan::Fallbacks fallbacks;
  /// This counts the launches of a window that ran in a graph and in no batch.
  std::uint64_t graphed_launches = 0;
};

/// A command list made ready for one executor. It owns what its runs need, such as job tables, so
/// it must live until they are done; it may be destroyed on any thread, and after the executor.
class Executable : public Interface {
 public:
  /// Enqueues it after the executor's earlier work.
  /// If it throws, the steps before the failure still run, and later work still waits for them.
  virtual RunResult run(const RunHints& hints) = 0;
};

/// A queue's share of the device: its streams. One thread at a time uses it.
class Executor : public Interface {
 public:
  /// Prepares a single run, which follows at once. The commands' work outlives the executable, but
  /// their schedule need only outlive that run.
  virtual std::unique_ptr<Executable> build_once(CommandList commands) = 0;

  /// Prepares many runs, which the work and the schedule both outlive. It may take over parts of
  /// `previous`, an executable for similar work that will not be run again.
  virtual std::unique_ptr<Executable> build(CommandList commands, Executable* /*previous*/) {
    return build_once(std::move(commands));
  }

  /// Enqueues a window that is too short to plan, task by task, which spares the host a schedule
  /// and an executable. It returns false, and has enqueued nothing, if the window needs those.
  virtual bool run_short(const Work& /*work*/, const RunHints& /*hints*/) { return false; }

  /// Starts the first task of the next `build_once`, an inbound copy, if the back end gains by
  /// that. Nothing else is enqueued in between.
  virtual bool start_early(const Copy& /*copy*/) { return false; }

  virtual std::shared_ptr<Event> record_event(bool timed) = 0;
  /// If it throws, it has still waited for all that it could, host functions above all.
  virtual void synchronize() = 0;
  /// All the time that it has spent pinning memory.
  [[nodiscard]] virtual double setup_us() const = 0;

  /// Later work waits for the event on the device. It returns false if it is not one that this can
  /// wait for.
  virtual bool wait_event(const Event& event) = 0;
  virtual void wait_native_event(void* event) = 0;
  /// Later work waits for what is in the caller's stream now.
  virtual void wait_stream(void* stream) = 0;
  /// What the caller puts in that stream next waits for the event.
  virtual void make_stream_wait(void* stream, const Event& event) = 0;

  /// Whether the caller's stream is capturing a graph, as only CUDA's can.
  virtual bool is_capturing(void* /*stream*/) { return false; }
  /// Puts the commands of a schedule with one stream in a stream that is capturing.
  virtual void add_to_capture(void* /*stream*/, CommandList&& /*commands*/) {}
};

/// One open device. It is safe for several threads.
class Backend : public Interface {
 public:
  struct Traits {
    Api api;
    std::string_view stream_noun;  ///< This is the API's word for a stream, for reports.
    /// Buffers and kernels work on all back ends that have the same one.
    const void* domain;
    bool has_pointers;  ///< Kernels can take raw pointers.
    /// Two streams may change different ranges of one allocation at the same time.
    bool shares_allocations;
    bool stages;               ///< Ordinary host memory is copied through pinned slots.
    double operations_per_us;  ///< At its peak, roughly; 0 if that is not known.
  };

  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual const Traits& traits() const = 0;

  /// Whether the program has destroyed all that the driver held for it, as cudaDeviceReset does.
  [[nodiscard]] virtual bool was_reset() const { return false; }

  /// The best that is known now. Once it `matters`, a back end may measure it in the background.
  virtual plan::Concurrency concurrency(bool matters) = 0;

  virtual std::shared_ptr<Allocation> allocate(std::size_t bytes) = 0;
  /// It returns null when there is no room.
  virtual std::shared_ptr<void> allocate_pinned(std::size_t bytes) = 0;
  /// Makes host memory usable as the device's own, on a device that shares the host's memory. It
  /// returns null if this range cannot be used so.
  virtual std::shared_ptr<Allocation> view_host(void* memory, std::size_t bytes, bool written) = 0;
  /// Says what kind of memory a raw pointer or a symbol is. For a pointer to device memory, it may
  /// set `allocation` to what holds it.
  virtual Endpoint locate(const Span& span, Allocation::Extent& allocation) = 0;
  /// Returns the device memory that a raw pointer points into, or an empty extent if there is none.
  virtual Allocation::Extent allocation_at(std::uint64_t /*address*/) { return {}; }

  /// The same, but the extent is also empty unless the memory is known to have no second address.
  virtual Allocation::Extent unaliased_memory_at(std::uint64_t /*address*/, Granularity /*unit*/) {
    return {};
  }

  virtual std::shared_ptr<KernelState> compile(std::string_view source, std::string_view name,
                                               std::string_view options) = 0;
  virtual std::shared_ptr<KernelState> find(const NativeKernel& kernel) = 0;
  /// Calls a function that takes a CUDA stream, and returns its work without running it.
  virtual Capture capture(const std::function<void(void*)>& /*function*/,
                          const CudaRuntime& /*runtime*/) {
    return {.refusal = "only CUDA captures work"};
  }

  /// It returns null unless the program runs under `corun run`.
  [[nodiscard]] virtual HeldWorkListener* held_work_listener() const { return nullptr; }

  virtual std::unique_ptr<Executor> make_executor(StagingSize staging) = 0;
};

}  // namespace corun::detail
