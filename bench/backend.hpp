// What the benchmark needs from CUDA, Metal or OpenCL.
#pragma once

#include <memory>
#include <span>

#include <corun/corun.hpp>

#include "bench/race.hpp"
#include "bench/variant.hpp"
#include "bench/workload.hpp"

namespace corun::bench {

/// No kernel writes this: as a float it is a NaN.
inline constexpr Word wiped = 0xFFFFFFFF;

inline Shape shape_of(const Launch& launch) {
  return blocks({launch.grid()[0], launch.grid()[1]}, {launch.block()[0], launch.block()[1]});
}

/// A workload's arrays on the device. It must outlive the variants that use it.
class Rig {
 public:
  Rig() = default;
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  virtual ~Rig() = default;

  /// The hand-written variants. The first runs the launches one by one, and is the reference.
  virtual Variants native_variants() = 0;
  /// Adds ways that are no variants, such as the peers. They run what `launches` holds at the time.
  virtual void add_other_ways(std::vector<Way>& /*ways*/, const std::vector<Launch>& /*launches*/) {
  }
  /// Gives corun the same launches, on the same memory.
  virtual void submit(Queue& queue, Launches launches) = 0;

  /// Sets every output to `wiped`, and waits.
  virtual void wipe_outputs() = 0;
  /// Every output, end to end. Good until the next call.
  virtual std::span<const Word> read_outputs() = 0;
};

/// The kernels on one device, compiled and prepared.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// The workload and the back end must outlive the result.
  virtual std::unique_ptr<Rig> load(const Workload& workload) = 0;
  virtual void launch_absorb(Queue& queue, const Slice<Word>& table, const Slice<Word>& slot,
                             Word index) = 0;
};

std::unique_ptr<Backend> open_cuda(const Device& device);
std::unique_ptr<Backend> open_metal(const Device& device);
std::unique_ptr<Backend> open_opencl(const Device& device);

/// Owns a vendor's handle. A failure to release one cannot be acted on, so it is dropped.
template <class Handle, auto release>
struct Release {
  using pointer = Handle;
  void operator()(Handle handle) const { release(handle); }
};

template <class Handle, auto release>
using Owned = std::unique_ptr<void, Release<Handle, release>>;

}  // namespace corun::bench
