#include "backends/cuda/executor.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "backends/cuda/executable.hpp"
#include "backends/cuda/lowering.hpp"

namespace corun::cuda {
namespace {

/// A CUDA event, or the end of a host completion.
class Event final : public detail::Event {
 public:
  Event(std::shared_ptr<Context> context, bool timed)
      : context_{std::move(context)}, event_{context_->event(timed)} {}

  /// The end of a host completion, which whoever asks for it does, if nobody else has yet.
  Event(std::shared_ptr<Context> context, std::shared_ptr<HostCompletion> completion)
      : context_{std::move(context)}, completion_{std::move(completion)} {}

  [[nodiscard]] CUevent event() const { return completion_ ? completion_->ended() : event_.get(); }

  [[nodiscard]] bool reached() const override {
    const Context::Current current{*context_};
    if (!driver().is_done(driver().cuEventQuery(device_end()))) return false;
    if (completion_) completion_->run();
    return true;
  }

  void wait() const override {
    const Context::Current current{*context_};
    driver().check(driver().cuEventSynchronize(device_end()), "wait for the work");
    if (completion_) completion_->run();
  }

  [[nodiscard]] double microseconds_since(const detail::Event& earlier) const override {
    const Context::Current current{*context_};
    float milliseconds = 0;
    driver().check(driver().cuEventElapsedTime(&milliseconds,
                                               static_cast<const Event&>(earlier).event(), event()),
                   "time the work");
    return 1000.0 * milliseconds;
  }

 private:
  [[nodiscard]] const Driver& driver() const { return context_->driver(); }
  [[nodiscard]] CUevent device_end() const {
    return completion_ ? completion_->may_start() : event();
  }

  std::shared_ptr<Context> context_;
  PooledEvent event_;
  std::shared_ptr<HostCompletion> completion_;
};

}  // namespace

Executor::Executor(std::shared_ptr<Context> context, detail::StagingSize staging)
    : context_{std::move(context)}, streams_{*context_}, staging_{*context_, streams_, staging} {}

std::unique_ptr<detail::Executable> Executor::build_once(detail::CommandList commands) {
  return std::make_unique<Executable>(*this, std::move(commands));
}

std::unique_ptr<detail::Executable> Executor::build(detail::CommandList commands,
                                                    detail::Executable* previous) {
  auto executable = std::make_unique<Executable>(*this, std::move(commands));
  executable->prepare_replay(static_cast<Executable*>(previous));
  return executable;
}

// Only an upload that comes first is sure to have no task before it that changes its source.
bool Executor::run_short(const detail::Work& work, const detail::RunHints& hints) {
  using Kind = plan::Task::Kind;
  const plan::Task& first = work.tasks.front();
  const bool uploads = first.kind == Kind::upload && first.size <= plan::small_transfer_bytes;
  const auto needs_host = [](const plan::Task& task) {
    return plan::is_staged(task.kind) || task.kind == Kind::call;
  };
  if (work.started_early || (uploads && !hints.sources_are_final) ||
      std::any_of(work.tasks.begin() + (uploads ? 1 : 0), work.tasks.end(), needs_host)) {
    return false;
  }
  const Context::Current current{*context_};
  std::optional<Memcpy> upload;
  if (uploads) {
    upload =
        staging_.read_at_once(work.details.read<detail::Copy>(first.detail), hints.caller_waits);
    if (!upload) return false;
  }
  streams_.joined();
  streams_.forget_early_start();
  std::size_t done = 0;
  try {
    for (const plan::Task& task : work.tasks) {
      if (task.kind == Kind::launch) {
        streams_.add(0, lower(*context_, detail::launch_of(work, task)));
      } else if (task.kind == Kind::fill) {
        add_fill(*context_, streams_, 0, work.details.read<detail::Fill>(task.detail));
      } else if (done == 0 && upload) {
        streams_.add(0, *upload);
      } else {
        streams_.add(0, lower(work.details.read<detail::Copy>(task.detail)));
      }
      ++done;
    }
  } catch (const Error& error) {
    detail::fail_after(done, work.tasks.size(), error);
  }
  return true;
}

bool Executor::start_early(const detail::Copy& copy) {
  try {
    const Context::Current current{*context_};
    streams_.start_early(lower(copy));
    return true;
  } catch (const Error&) {
    return false;  // It will fail again in its turn, where there is a ticket to tell.
  }
}

std::shared_ptr<detail::Event> Executor::record_event(bool timed) {
  has_just_waited_ = false;
  const Context::Current current{*context_};
  if (!timed && streams_.last_completion()) {
    return std::make_shared<Event>(context_, streams_.last_completion());
  }
  if (!timed && last_event_.use_count() != 1)
    last_event_ = std::make_shared<Event>(context_, false);
  auto event = timed ? std::make_shared<Event>(context_, true) : last_event_;
  streams_.record(static_cast<const Event&>(*event).event(), streams_.joined());
  return event;
}

void Executor::synchronize() {
  if (std::exchange(has_just_waited_, false)) return;
  context_->check_not_reset();
  const Context::Current current{*context_, std::nothrow};
  streams_.synchronize();
}

bool Executor::wait_event(const detail::Event& event) {
  const auto* own = dynamic_cast<const Event*>(&event);
  if (own != nullptr) wait_native_event(own->event());
  return own != nullptr;
}

void Executor::wait_native_event(void* event) {
  const Context::Current current{*context_};
  streams_.wait(streams_.joined(), static_cast<CUevent>(event));
}

bool Executor::is_capturing(void* stream) {
  const Context::Current current{*context_};
  const Driver& driver = context_->driver();
  CUstreamCaptureStatus capture{};
  driver.check(driver.cuStreamIsCapturing(static_cast<CUstream>(stream), &capture),
               "use the stream");
  return capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Executor::add_to_capture(void* stream, detail::CommandList&& commands) {
  Executable{*this, std::move(commands)}.add_to_capture(static_cast<CUstream>(stream));
}

void Executor::wait_stream(void* stream) {
  const Context::Current current{*context_};
  if (is_capturing(stream)) {
    reject("corun's work cannot be captured into a graph; record a Plan instead");
  }
  streams_.order(static_cast<CUstream>(stream), streams_.joined());
}

void Executor::make_stream_wait(void* stream, const detail::Event& event) {
  const Context::Current current{*context_};
  streams_.wait(static_cast<CUstream>(stream), static_cast<const Event&>(event).event());
}

}  // namespace corun::cuda
