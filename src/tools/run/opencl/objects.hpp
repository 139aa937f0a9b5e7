// What the interposer keeps for each of the program's OpenCL objects. The interposer's lock guards
// all of it that is not atomic.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tools/run/opencl/kernel_code.hpp"

namespace corun::run::opencl {

/// The end of one window.
struct WindowEnd {
  const Device* device;
  bool is_issued = false;
  /// Once the window is issued, this completes when all its commands have.
  Owned<cl_event> event{nullptr, nullptr};
  /// This user event is made if a proxy is used while there is no `event`, because the window is
  /// still being issued or has failed. It ends as the window does.
  Owned<cl_event> substitute{nullptr, nullptr};
  std::atomic<bool> is_reached = false;  ///< A wait has shown that it is complete.
};

/// A context, with the devices that have been opened in it.
struct Context {
  /// A device is null if the library cannot work on it.
  std::map<cl_device_id, std::shared_ptr<Device>> devices;
  /// These windows have proxies that an extension's function may give to the driver.
  std::set<std::shared_ptr<WindowEnd>> exposed_windows;
};

/// A command queue.
struct Queue {
  cl_command_queue handle;
  cl_context context_handle;
  cl_device_id device_handle;
  cl_command_queue_properties properties;
  bool is_on_gpu;
  std::shared_ptr<Context> context;
  Device* device = nullptr;  ///< It is null until a kernel has been worth preparing for it.

  /// The queue's next command has to wait for this issued window, which took some of its commands.
  std::shared_ptr<WindowEnd> last_window;
  std::uint64_t window = 0;  ///< This is the last window, issued or not, that has commands of it.
  std::uint64_t passed = 0;  ///< This counts the commands that the driver has been given.
  unsigned passing = 0;      ///< This many are on their way there now.
  /// Launches that continue a chain are counted apart, one at a time, because they end without the
  /// lock. This grows by one before each goes to the driver, and by one after.
  std::atomic<std::uint64_t> chained_steps = 0;
  std::uint64_t awaited = 0;   ///< The device's next window already comes after this many of them.
  std::uint64_t flushed = 0;   ///< The interposer has flushed this many of them.
  std::uint64_t finished = 0;  ///< The driver's clFinish has waited for this many of them.
  /// An event keeps its queue alive, so the first proxy that is a user event takes this.
  Owned<cl_command_queue> reference{nullptr, nullptr};

  [[nodiscard]] std::uint64_t all_passed() const { return passed + chained_steps / 2; }
  [[nodiscard]] bool is_passing_chain() const { return chained_steps % 2 != 0; }
  [[nodiscard]] bool is_passing() const { return passing > 0 || is_passing_chain(); }

  [[nodiscard]] bool is_in_order() const {
    return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  }
};

/// A buffer or a sub-buffer.
struct MemObject {
  cl_mem handle;
  cl_context context;
  cl_mem_flags flags;
  /// This is its place in the planner's address space. A sub-buffer lies within its parent, and a
  /// buffer that uses the program's memory has that address, so all overlaps show.
  detail::Allocation::Extent extent;
  std::shared_ptr<MemObject> parent;

  std::shared_ptr<detail::Allocation> memory;  ///< It holds no reference to the `cl_mem`.
  std::uint64_t number = 0;                    ///< A buffer that is made later has a greater one.
  bool is_used = false;      ///< The driver has taken a command on it, and so has allocated it.
  std::uint64_t window = 0;  ///< This is the last window that used it, or a part of it.
  std::uint64_t span = 0;    ///< This is the last span in which a launch took it.

  MemObject& root() { return parent ? *parent : *this; }
  [[nodiscard]] const MemObject& root() const { return parent ? *parent : *this; }
  [[nodiscard]] bool uses_host_memory() const { return extent.begin < detail::call_order_token; }
};

/// A program, and the kernels of its last build.
struct Program {
  cl_program handle;
  cl_context context;
  std::string_view obstacle;  ///< This says why no launch of its kernels may be held.
  std::string inlined;        ///< This is its source, with its includes as they were at the build.
  std::map<std::string, std::shared_ptr<KernelCode>> kernels;
};

/// What `clSetKernelArg` was given. Only the kernel's parameter tells what it means.
struct KernelArgument {
  enum class Kind : std::uint8_t { unset, null, bytes, svm };

  Kind kind = Kind::unset;
  std::size_t size = 0;
  std::string bytes;
  /// It is set if the bytes are the handle of a buffer. The program may release that, so read it
  /// only through `Interposer::arguments_of`.
  MemObject* buffer = nullptr;
  std::uint64_t buffers_made = 0;  ///< The program had made this many when it set the argument.
};

/// A kernel object.
struct Kernel {
  std::shared_ptr<Program> program;
  std::shared_ptr<KernelCode> code;
  std::vector<KernelArgument> arguments;
  bool has_execution_info = false;    ///< It may reach memory that is not among its arguments.
  bool had_too_few_launches = false;  ///< This is why its last launch that passed through did so.
  static constexpr std::uint64_t unchecked = UINT64_MAX;
  /// The registry of buffers had counted this many removals when the arguments were last checked.
  /// It is `unchecked` if one has been set since, and its buffer has not been looked up.
  std::uint64_t buffer_removals = 0;
  /// Each launch takes this and puts it back, which saves the atomic operations of a copy.
  std::shared_ptr<PreparedKernel> last_prepared;
};

/// The event of a held command. The program gets a marker's event or a user event, so its handle is
/// one that the driver knows, and the hooks put the end of its window in its place.
struct Proxy {
  std::shared_ptr<WindowEnd> end;
  std::shared_ptr<Queue> queue;
  cl_command_type type;
};

/// A proxy's event until the program gets it, which it does not if the command is refused.
using NewProxyEvent = Owned<cl_event>;

}  // namespace corun::run::opencl
