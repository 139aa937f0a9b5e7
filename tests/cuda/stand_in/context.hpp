// The stand-in's devices and contexts.
#pragma once

#include "cuda/stand_in/state.hpp"

namespace corun::cuda_stand_in {

struct Stream;

inline constexpr int device_count = 2;
inline constexpr int greatest_priority = -5;
inline constexpr std::size_t device_bytes = std::size_t{2} << 30;

/// A CUDA context. A primary one keeps its handle through a reset, and gets a new id.
struct Context : Object {
  static constexpr const char* name = "context";

  int device = 0;
  /// This is 0 while a primary context is not active.
  std::uint64_t id = 0;
  int retains = 0;
  std::size_t stack_bytes = 1024;
  /// After a kernel's fault, all work in the context fails with this.
  CUresult fault = CUDA_SUCCESS;
  std::shared_ptr<Stream> legacy_stream;
  /// These are the streams that keep their order with the legacy stream.
  std::vector<std::shared_ptr<Stream>> blocking_streams;
  /// This comes after all work that the context has been given.
  Clock clock;

  void check_fault() const {
    if (fault != CUDA_SUCCESS) answer(fault);
  }
};

int attribute(CUdevice_attribute which);

/// Returns this thread's context, which must exist and be active.
std::shared_ptr<Context> current_context();

/// Returns the same, and ends the call if a kernel has faulted in it.
std::shared_ptr<Context> working_context();

void require_current(const Object& object);

void release_leaked_contexts();

}  // namespace corun::cuda_stand_in
