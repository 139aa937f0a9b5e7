// Compiles batched CUDA kernels for the interposer; compile_protocol.hpp says how they talk.
#pragma once

#include <filesystem>

#include "intercept/child.hpp"
#include "support/file_descriptor.hpp"
#include "tools/run/session/disk_cache.hpp"

namespace corun::run {

/// A process that takes requests for as long as this object lives. It forks for each one. What has
/// been asked for is finished and cached even after the command has ended, so that the next run of
/// a short program finds it.
class CompileServer {
 public:
  /// Requests wait from now on, so the program need not wait for `start`. It throws
  /// std::system_error.
  explicit CompileServer(const std::filesystem::path& folder);

  /// This process must have no other thread. If it returns false, all requests fail.
  bool start(const DiskCache& cache, const intercept::BlockedSignals& signals);

 private:
  std::filesystem::path folder_;
  FileDescriptor listener_;
  FileDescriptor lifeline_;  ///< The server ends when this end of a pipe is closed.
};

}  // namespace corun::run
