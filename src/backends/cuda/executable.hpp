#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/batch.hpp"
#include "backends/cuda/executor.hpp"
#include "backends/cuda/graph_builder.hpp"
#include "backends/cuda/staging.hpp"
#include "hal/backend.hpp"

namespace corun::cuda {

/// Turns a command list into driver calls. Their `Target` is Streams, a GraphBuilder or a
/// GraphCache.
class Executable final : public detail::Executable {
 public:
  Executable(Executor& executor, detail::CommandList commands)
      : context_{executor.context_}, executor_{executor}, commands_{std::move(commands)} {}

  /// Does now what every run would repeat. Without it, each batch's table is written only when its
  /// turn comes, so that the device starts on the earlier steps meanwhile.
  void prepare_replay(Executable* previous);

  detail::RunResult run(const detail::RunHints& hints) override;

  /// The commands must need nothing that this object or the executor owns, which a graph outlives.
  void add_to_capture(CUstream stream);

 private:
  using Route = Staging::Route;

  template <class Target>
  void enqueue_all(Target& target);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::KernelLaunch& launch);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::BatchLaunch& launches);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::Copy& copy);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::Fill& fill);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::StagedCopy& copy);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::LibraryCall& call);
  template <class Target>
  void add(Target& target, std::uint32_t stream, const detail::HostCall& call);
  template <class Target>
  void add(Target& /*target*/, std::uint32_t /*stream*/, const detail::StartedCopy& /*copy*/) {}

  void choose_route(bool caller_waits);
  /// Readies the copies of pageable memory for this run.
  void begin_staging(const detail::RunHints& hints);
  [[nodiscard]] bool can_be_graph() const;
  void build_graph(const Graph& previous);
  /// Whether no earlier work can still change what these commands upload.
  bool can_read_sources(const detail::RunHints& hints);
  void pack_uploads(const detail::RunHints& hints);
  void unpack_downloads(const detail::RunHints& hints);

  std::shared_ptr<Context> context_;
  Executor& executor_;
  detail::CommandList commands_;
  bool replayed_ = false;

  std::vector<std::optional<Batch>> batches_;  ///< There is one for each BatchLaunch.
  std::size_t next_batch_ = 0;
  std::size_t uploaded_ = 0;  ///< This many of `batches_` have their table on the device.

  /// With slots, there is one for each staged copy. The driver has their addresses.
  std::vector<StagedCopy> staged_copies_;
  std::size_t next_staged_copy_ = 0;
  Route route_ = Route::slots;
  std::optional<StagingBuffer> buffer_;  ///< This is empty unless the route is `buffer`.
  bool sources_are_final_ = false;

  Graph graph_;
  std::string why_no_graph_;
  detail::RunResult result_;
};

}  // namespace corun::cuda
