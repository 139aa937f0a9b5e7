#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "backends/cuda/graph_cache.hpp"
#include "backends/cuda/job_table_cache.hpp"
#include "backends/cuda/staging.hpp"
#include "backends/cuda/streams.hpp"
#include "hal/backend.hpp"
#include "kernel/job_table.hpp"

namespace corun::cuda {

/// A queue's streams, staging slots and graph cache on a CUDA device.
class Executor final : public detail::Executor {
 public:
  /// The context must be current.
  Executor(std::shared_ptr<Context> context, detail::StagingSize staging);

  std::unique_ptr<detail::Executable> build_once(detail::CommandList commands) override;
  std::unique_ptr<detail::Executable> build(detail::CommandList commands,
                                            detail::Executable* previous) override;
  bool run_short(const detail::Work& work, const detail::RunHints& hints) override;
  bool start_early(const detail::Copy& copy) override;
  std::shared_ptr<detail::Event> record_event(bool timed) override;
  void synchronize() override;
  [[nodiscard]] double setup_us() const override { return staging_.setup_us(); }
  bool wait_event(const detail::Event& event) override;
  void wait_native_event(void* event) override;
  void wait_stream(void* stream) override;
  void make_stream_wait(void* stream, const detail::Event& event) override;
  bool is_capturing(void* stream) override;
  void add_to_capture(void* stream, detail::CommandList&& commands) override;

 private:
  friend class Executable;

  std::shared_ptr<Context> context_;
  Streams streams_;
  Staging staging_;
  GraphCache graph_cache_{*context_, streams_};
  JobTableCache job_tables_;
  std::vector<batch::Job> jobs_;
  /// This is recorded again if nobody else has it any more.
  std::shared_ptr<detail::Event> last_event_;

  bool has_just_waited_ = false;  ///< A run has done the wait that `finish` asks for next.
};

}  // namespace corun::cuda
