// Finds, in a program's file, the PTX from which a kernel's running code was made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/fatbin/bytes.hpp"
#include "kernel/ptx/inspect.hpp"
#include "kernel/ptx/module.hpp"

namespace corun::fatbin {

/// What a program's file says about one of its kernels.
struct KernelCode {
  /// This is null unless it is certainly the source of the running image.
  std::shared_ptr<const ptx::Module> ptx;
  /// This is what `ptx::inspect` says of the kernel, if finding it took that.
  std::optional<ptx::Inspection> inspection;
  /// Why `ptx` is null, with the nvcc flag that would help.
  std::string missing;
  bool lacks_ptx = false;  ///< The build merely left the right PTX out.
  /// Why assembling `ptx` afresh might change results. It is still right for listing variables.
  std::string refusal;
  /// When `ptx` is null: false only if the machine code shows no writable __device__ variable.
  bool may_have_variables = true;
  /// Whether it synchronizes its grid in code that `ptx` does not show. Nothing if it may do so, in
  /// any code, but that is not certain.
  std::optional<bool> grid_sync = false;
  /// The running code is built for this target, such as "sm_90a".
  std::string target;
  /// The machine code that ptxas made of `ptx`, for a kernel that is fusable or has a dynamic
  /// stack, and the options that shaped it. Empty if the driver compiles the PTX.
  SharedBytes cubin;
  std::vector<std::string> cubin_options;
};

/// Returns the ptxas target that turns PTX with this `.target` into code of that architecture.
std::string build_target(std::string_view ptx_target, int architecture);

/// The device code of one executable, shared library, object or fatbin. Several threads may call
/// `find` at once, but nothing else is thread-safe.
class DeviceCode {
 public:
  /// A file that is unreadable or malformed has no kernels.
  static DeviceCode from_file(const std::string& path);
  /// Reads a file that is in memory, and that must outlive the result.
  static DeviceCode from_bytes(std::span<const std::byte> file);

  DeviceCode(DeviceCode&&) noexcept;
  DeviceCode& operator=(DeviceCode&&) noexcept;
  ~DeviceCode();

  bool has(std::string_view kernel);
  /// Returns the names in the order of the file.
  const std::vector<std::string>& kernels();
  /// Returns the latest architecture that any of the code is for, or 0 if there is no code.
  int latest_architecture();

  /// The versions are CU_FUNC_ATTRIBUTE_PTX_VERSION and CU_FUNC_ATTRIBUTE_BINARY_VERSION of the
  /// function that really runs.
  KernelCode find(std::string_view kernel, int ptx_version, int binary_version);

  /// Finds the code that the driver would pick on a GPU of that architecture.
  KernelCode find_for(std::string_view kernel, int gpu);

  /// Returns a whole fatbin for cuModuleLoadData, which lives as long as this object. It is empty
  /// if the kernel is absent or ambiguous.
  std::span<const std::byte> container_of(std::string_view kernel);

  /// Returns the kernel whose host stub, which has the same name, is at that address of the file.
  /// The result is empty if there is none, or if the file is stripped.
  std::string kernel_at(std::uint64_t address);

 private:
  struct Contents;
  explicit DeviceCode(std::unique_ptr<Contents> contents);

  std::unique_ptr<Contents> contents_;
};

/// The batched kernel is assembled with default options. Returns the first of the original's ptxas
/// options whose absence could change a result, or nothing if all are harmless.
std::string first_risky_option(std::string_view options, bool fusable, bool has_cubin);

/// Returns those of the harmless options that ptxas needs to make the same machine code again.
std::vector<std::string> codegen_options(std::string_view options);

}  // namespace corun::fatbin
