#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/opencl/batched.hpp"
#include "backends/opencl/launch.hpp"
#include "backends/opencl/program.hpp"
#include "backends/opencl/queues.hpp"
#include "backends/opencl/signature.hpp"
#include "hal/geometry.hpp"
#include "hal/kernel.hpp"
#include "kernel/opencl_c/rewrite.hpp"

namespace corun::opencl {

/// Returns the work-group of a batch. It is the launches' own, or one of our choosing where they
/// left it open.
std::array<std::size_t, 3> batch_group(const detail::BlockShape& block);

/// An OpenCL kernel, with its batched form and the checks of its launches.
class Function final : public detail::KernelState {
 public:
  /// `handle` is ours alone, so that setting its arguments disturbs nobody.
  Function(std::shared_ptr<Context> context, Owned<cl_kernel> handle, std::string name,
           Source source, std::vector<Parameter> parameters);

  CheckedLaunch check(const detail::Geometry& geometry,
                      std::span<const detail::Argument> arguments) override;
  void pack(const detail::Geometry& geometry, const detail::BlockShape& block,
            std::span<const detail::Argument> arguments, Arena& arena) override;
  void describe(const detail::BlockShape& block, bool relaxed_math,
                plan::KernelConfig& config) const override;
  void compile_batched(bool wait) override;
  [[nodiscard]] bool only_reads(std::size_t argument,
                                const detail::Allocation& buffer) const override;
  std::shared_ptr<detail::Allocation> symbol(std::string_view variable) override;

  /// This is the part of `check` that does not depend on the arguments.
  [[nodiscard]] CheckedLaunch check_shape(const detail::Geometry& geometry) const;

  /// Call this only after `describe` has said that batching is ready.
  [[nodiscard]] const Batched& batched() const { return *batched_.get(); }

  /// Runs one launch by itself.
  void enqueue(Queues& queues, std::uint32_t stream, const Launch& launch,
               const detail::BlockShape& block);

 private:
  void check_arguments(std::span<const detail::Argument> arguments);
  void build_shifted();
  [[nodiscard]] std::string_view refusal(const detail::BlockShape& block, bool relaxed_math,
                                         const Batched* compiled) const;

  std::shared_ptr<Context> context_;
  Source source_;
  opencl_c::Inspection inspection_;
  std::string relaxed_options_;  ///< Why its build options rule batching out, unless it is allowed.
  std::vector<Parameter> parameters_;
  detail::BlockLimits block_limits_;
  std::array<std::size_t, 3> required_block_;  ///< It is zeros without reqd_work_group_size.
  std::size_t own_local_bytes_;
  /// This is a hash of the last list of arguments that passed the checks.
  std::atomic<std::uint64_t> checked_ = 0;

  std::mutex mutex_;  ///< Setting arguments and enqueueing must be one step.
  Owned<cl_kernel> handle_;
  /// Takes an offset with each pointer and calls the kernel. Built when a launch first needs it.
  Owned<cl_kernel> shifted_{nullptr, nullptr};
  LaunchHistory history_;
  LaunchHistory shifted_history_;
  detail::BackgroundCompile<Batched> batched_;
};

}  // namespace corun::opencl
