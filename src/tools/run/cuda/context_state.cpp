#include "tools/run/cuda/context_state.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "intercept/hold_limits.hpp"
#include "support/clock.hpp"
#include "support/scoped.hpp"
#include "tools/run/cuda/interposer.hpp"
#include "tools/run/deadline.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

// No launch costs the host less than this.
constexpr double launch_us = 1.5;

constexpr unsigned forced_ticks_idle = 200;

constexpr std::string_view too_few_launches =
    "there had been too few launches like it to repay holding them";

std::uint64_t blocks_of(const LaunchCall& call) {
  return std::uint64_t{call.grid[0]} * call.grid[1] * call.grid[2];
}

/// Lets the thread wait for the device while another thread captures a graph.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(const Driver& real) : real_{real} { exchange(); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() { exchange(); }

 private:
  void exchange() { real_.cuThreadExchangeStreamCaptureMode(&other_); }

  const Driver& real_;
  CUstreamCaptureMode other_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace

/// Takes the first lock. A tool that the driver calls back may then call the hooks again.
class ContextState::IssueLock {
 public:
  explicit IssueLock(ContextState& state) : lock_{state.issue_mutex_} {}

 private:
  Scoped<bool> inside_{is_inside_hook, true};
  std::scoped_lock<Mutex> lock_;
};

/// Takes both locks, with nothing held.
class ContextState::Exclusive {
 public:
  explicit Exclusive(ContextState& state) : issue_lock_{state}, hold_lock_{state.hold_mutex_} {
    state.is_paused_ = true;
    hold_lock_.unlock();
    state.issue(IssueCause::call, true);
    hold_lock_.lock();
    state.is_paused_ = false;
  }

 private:
  IssueLock issue_lock_;
  std::unique_lock<Mutex> hold_lock_;
};

ContextState::ContextState(Histories& histories) : policy_{histories, launch_us, now_us} {}

void ContextState::open(CUcontext context) {
  const IssueLock lock{*this};
  CUdevice device = 0;
  driver()->check(driver()->cuCtxGetDevice(&device), "query the context");
  driver()->check(driver()->cuCtxGetId(context, &id_), "query the context");
  device_ = device;
  handle = context;
  // This takes a millisecond, which the program's start hides and its first launches would not.
  if (!settings().holds) return;
  despite_failure([&] {
    prepare_to_hold();
    prepare_deadline();
    prepare_analyses();
    prefault();
    if (why_nothing_is_held().empty()) issuer_->build_spare_graphs();
  });
}

void ContextState::prepare_to_hold() {
  // While a window is being issued, whatever is held has come from another thread.
  if (!issuer_)
    issuer_.emplace(context(), streams_, [this] { return has_held_ || issue_mutex_.is_wanted(); });
}

const std::shared_ptr<backend::Context>& ContextState::context() {
  if (!context_) {
    context_ = std::make_shared<backend::Context>(
        driver(), device_, backend::Shared<CUcontext>{handle.load(), [](CUcontext) {}});
  }
  return context_;
}

// A fault is sticky, so the driver reports it again by itself. Any other failure has lost work.
template <class Action>
void ContextState::guarded(Action action) {
  try {
    action();
  } catch (const std::exception& error) {
    has_failed_ = true;
    const auto* const own = dynamic_cast<const Error*>(&error);
    if (own != nullptr && own->code() == Error::Code::device_lost) return;
    const bool lacks_memory = own == nullptr || own->code() == Error::Code::out_of_memory;
    deferred_error_ = lacks_memory ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_LAUNCH_FAILED;
    std::fprintf(stderr, "corun: held work failed, and the next wait will say so: %s\n",
                 error.what());
  }
}

std::string_view ContextState::why_not_held(const LaunchCall& call, const LaunchConfig* config,
                                            const Stream* stream) const {
  if (!call.why_not_held.empty()) return call.why_not_held;
  if (const std::string_view reason = why_nothing_is_held(); !reason.empty()) return reason;
  if (stream == nullptr) {
    return "it is in a per-thread default stream, or in one of another context; give it a stream "
           "of its own";
  }
  if (!stream->why_not_held.empty()) return stream->why_not_held;
  if (config == nullptr) return {};
  if (!config->kernel->why_not_held.empty()) return config->kernel->why_not_held;
  for (std::size_t axis = 0; axis < call.grid.size(); ++axis) {
    if (call.grid[axis] - std::size_t{1} >= largest_grid_[axis]) return "its grid is invalid";
  }
  if (blocks_of(call) >= config->large_blocks && !settings().checks)
    return "its launches fill the device by themselves";
  return {};
}

ContextState::Verdict ContextState::hold(const LaunchCall& call) {
  const Scoped inside{is_inside_hook, true};
  std::unique_lock lock{hold_mutex_};
  LaunchConfig* const config = kernels_.find(call.key);
  Stream* const stream = streams_.find(call.stream);
  const bool may_wait = config == nullptr || config->kernel->may_wait();
  Verdict verdict{why_not_held(call, config, stream),
                  {.stream = call.stream, .may_wait = may_wait},
                  config != nullptr};
  if (!verdict.why_not_held.empty()) return verdict;

  verdict.use.ends_burst = false;
  if (config == nullptr || is_paused_ || has_failed_.load(std::memory_order_relaxed)) {
    verdict.why_not_held =
        "the first launch of each kind passes through, so that the driver checks it";
  } else if (!policy_.should_hold(config->key) && !settings().forced) {
    verdict.why_not_held =
        policy_.span_holds()
            ? "its launches come only a few at a time, between other calls or pauses"
            : "passing its launches through measured faster";
  } else if (!policy_.is_worth_holding() && !settings().forced) {
    verdict.why_not_held = too_few_launches;
  } else if (append(call, *config, *stream)) {
    note_held(lock, *stream, may_wait);
  } else {
    verdict.why_not_held = "its arguments could not be copied";
  }
  return verdict;
}

bool ContextState::append(const LaunchCall& call, LaunchConfig& config, Stream& stream) {
  const ProgramKernel& kernel = *config.kernel;
  const std::size_t detail = window_.details.size();
  const auto add = [&] {
    std::byte* const record =
        window_.details.append(sizeof(detail::LaunchHeader) + kernel.argument_bytes);
    new (record) detail::LaunchHeader{call.grid, config.shared_bytes};
    std::byte* const arguments = record + sizeof(detail::LaunchHeader);
    // Stale bytes in the padding would hide that a window, or a node of a graph, has recurred.
    std::memset(arguments, 0, round_up(kernel.argument_bytes, 8));
    if (call.packed != nullptr) {
      if (call.key.packed_bytes < kernel.argument_bytes) return false;
      std::memcpy(arguments, call.packed, kernel.argument_bytes);
    } else if (!kernel.parameters.empty()) {
      if (call.arguments == nullptr) return false;

      void* const* value = call.arguments;
      for (const ptx::Parameter& parameter : kernel.parameters) {
        if (*value == nullptr) return false;
        copy_small(arguments + parameter.offset, *value++, parameter.size);
      }
    }
    window_.commands.push_back(
        {plan::Task::Kind::launch, &stream, &config, blocks_of(call), detail});
    return true;
  };
  bool is_added = false;
  despite_failure([&] { is_added = add(); });
  if (!is_added) window_.details.truncate(detail);
  return is_added;
}

void ContextState::note_held(std::unique_lock<Mutex>& lock, Stream& stream, bool may_wait) {
  stream.held_in = window_number_;
  stream.unused_since.reset();
  if (may_wait) {
    stream.waiting_held_in = window_number_;
    window_.may_wait = true;
  }
  const bool is_first = window_.commands.size() == 1;
  if (is_first) {
    streams_.cancel_prepare_ahead();
    loop_.note_held();
    window_policy_.note_first_command();
    has_held_ = true;
  }
  window_.has_several_streams |= window_.commands.front().stream != &stream;
  if (!window_.has_launches && window_.commands.back().kind == plan::Task::Kind::launch) {
    window_.has_launches = true;
    window_policy_.note_first_launch();
  }
  const bool is_full = window_policy_.is_full(window_);
  lock.unlock();
  if (is_full || (is_first && !start_deadline())) {
    const IssueLock issuing{*this};
    issue(IssueCause::full, false);
  }
}

template <class Detail>
bool ContextState::hold_transfer(plan::Task::Kind kind, const Detail& detail,
                                 CUstream stream_handle) {
  const Scoped inside{is_inside_hook, true};
  std::unique_lock lock{hold_mutex_};
  Stream* const stream = streams_.find(stream_handle);
  if (stream == nullptr || !stream->why_not_held.empty() || is_paused_ || has_failed_ ||
      !why_nothing_is_held().empty()) {
    return false;
  }
  try {
    const std::size_t offset = window_.details.size();
    std::memcpy(window_.details.append(sizeof detail), &detail, sizeof detail);
    window_.commands.push_back({kind, stream, nullptr, detail.bytes, offset});
    window_.has_transfers = true;
  } catch (const std::bad_alloc&) {
    return false;
  }
  note_held(lock, *stream, false);
  return true;
}

bool ContextState::owns(CUdeviceptr address, std::size_t bytes) const {
  const Memory memory = Memory::at(address);
  return memory.is_device && memory.holds(address, bytes) &&
         (memory.pool != nullptr ? memory.device == device_ : memory.context == handle);
}

// A transfer is held only to keep the launches around it together, and only if it cannot fail.
// The first command of a window is held only if the last window was planned with transfers.
bool ContextState::hold(const detail::Copy& copy, CUstream stream) {
  const CUdeviceptr to = copy.to.place.at;
  const CUdeviceptr from = copy.from.place.at;
  return (has_held_ || expects_transfers_) && copy.bytes - 1 < hold_limits::max_transfer_bytes &&
         std::max(to, from) - std::min(to, from) >= copy.bytes && owns(from, copy.bytes) &&
         owns(to, copy.bytes) && hold_transfer(plan::Task::Kind::copy, copy, stream);
}

bool ContextState::hold(const detail::Fill& fill, CUstream stream) {
  return (has_held_ || expects_transfers_) && fill.bytes - 1 < hold_limits::max_transfer_bytes &&
         fill.to.at % fill.pattern_bytes == 0 && owns(fill.to.at, fill.bytes) &&
         hold_transfer(plan::Task::Kind::fill, fill, stream);
}

void ContextState::follow_loop(const Verdict& verdict) {
  if (!loop_.note_launch(verdict.was_prepared_ahead) || settings().forced)
    return streams_.cancel_prepare_ahead();
  const std::scoped_lock tables{hold_mutex_};
  // A query of a window would invalidate a capture, and held work has to come first.
  Stream* const stream = streams_.find(verdict.use.stream);
  if (stream != nullptr && !has_held_ && why_nothing_is_held().empty())
    streams_.prepare_ahead(*stream);
}

void ContextState::note_synchronous_launch(const LaunchCall& call) {
  const Scoped inside{is_inside_hook, true};
  std::unique_lock lock{hold_mutex_};
  const LaunchConfig* const config = kernels_.find(call.key);
  const std::string_view reason = why_not_held(call, config, streams_.find(call.stream));
  lock.unlock();
  note_passed(call,
              {.why_not_held = reason.empty() ? "the program waits after every launch" : reason,
               .use = {.stream = call.stream, .ends_burst = !reason.empty()},
               .is_known = config != nullptr,
               .was_prepared_ahead = true});
}

void ContextState::note_passed(const LaunchCall& call, const Verdict& verdict) {
  const IssueLock lock{*this};
  counts().device_launches.add(1);
  // Without this, the kernel's launches merely go on passing through.
  despite_failure([&] {
    ProgramKernel& kernel = kernels_.kernel_of(call.key.handle);
    kernel.note_unbatched(1, verdict.why_not_held);
    follow_loop(verdict);
    if (verdict.use.ends_burst) return;
    if (!verdict.is_known) {
      // Nothing is held until there is all that issuing it in order needs.
      prepare_to_hold();
      const backend::Limits& limits = context_->limits();
      const std::scoped_lock tables{hold_mutex_};
      largest_grid_ = limits.grid_sides;
      kernels_.add_config(call.key, limits);
    }
    if (has_failed_.load(std::memory_order_relaxed)) has_failed_ = false;
    // Starting an analysis takes the program's time too, so it waits until holding could pay.
    if (++kernel.small_launches < launches_worth_analysis || kernel.wants_analysis() ||
        verdict.why_not_held == too_few_launches) {
      return;
    }
    kernel.analyse();
    is_preparing_ = true;
    start_deadline();
  });
}

void ContextState::issue(IssueCause cause, bool ends_burst) {
  if (!has_held_ && !ends_burst) return;
  std::unique_lock lock{hold_mutex_};
  if (ends_burst) policy_.end_burst();
  if (window_.commands.empty()) return;
  std::swap(window_, issuing_);
  ++window_number_;
  has_held_ = false;
  size_at_last_tick_ = ticks_held_ = ticks_idle_ = 0;
  const Issuer::Hints hints = window_policy_.hints_for(issuing_, cause);
  lock.unlock();
  count_pooled_streams();

  Issuer::Outcome outcome;
  guarded([&] {
    const backend::Context::Current current{*context()};
    outcome = issuer_->issue(issuing_, hints);
  });
  if (outcome.is_provisional) is_preparing_ = true;
  if (outcome.was_planned) kernels_.unload_forgotten();  // No work can be waiting now.
  lock.lock();
  window_policy_.learn(issuing_, cause, outcome);
  // The policy does not time transfers that come by themselves, so they must not go on being held.
  const bool was_cut = cause == IssueCause::full || cause == IssueCause::slow_host;
  expects_transfers_ =
      outcome.was_planned && issuing_.has_transfers && (issuing_.has_launches || was_cut);
  issuing_.clear();
}

bool ContextState::begin_call(const StreamUse& use) {
  const IssueLock lock{*this};
  Stream* const stream = streams_.look_up(use.stream);
  if (stream == nullptr || !stream->is_live) return false;
  issue(IssueCause::call, use.ends_burst);
  if (use.kind == StreamUse::Kind::waits) {
    guarded([&] { streams_.prepare_wait(*stream); });
  } else if (use.kind == StreamUse::Kind::queries) {
    guarded([&] { streams_.prepare_query(*stream); });
  } else {
    guarded([&] { streams_.prepare(*stream, use.may_wait); });
    ++streams_.calls_in_progress;
    const std::scoped_lock tables{hold_mutex_};
    stream->unused_since.reset();
  }
  return true;
}

bool ContextState::is_unused(CUstream stream_handle) {
  const IssueLock lock{*this};
  const std::scoped_lock tables{hold_mutex_};
  const Stream* const stream = streams_.look_up(stream_handle);
  return stream != nullptr && streams_.is_unused(*stream);
}

void ContextState::begin_unknown_call(bool enqueues) {
  const IssueLock lock{*this};
  issue(IssueCause::call, true);
  if (enqueues) guarded([&] { streams_.prepare_all(); });
  if (issuer_) issuer_->forget_allocations();
  ++streams_.calls_in_progress;
}

void ContextState::flush(bool waits) {
  const IssueLock lock{*this};
  issue(IssueCause::call, true);
  if (!waits) return;
  guarded([&] { streams_.wait_for_window(); });
  // A capture may begin now, during which the driver would refuse a query of a window's end.
  streams_.forget_windows();
}

CUresult ContextState::note_wait(double began_us) {
  if (!loop_.note_wait()) {
    const Scoped inside{is_inside_hook, true};
    const std::scoped_lock lock{hold_mutex_};
    policy_.note_wait(began_us);
    window_policy_.note_wait();
  }
  // A wait that succeeds shows that no earlier error was sticky.
  if (has_failed_.load(std::memory_order_relaxed)) has_failed_ = false;
  return deferred_error_ == CUDA_SUCCESS ? CUDA_SUCCESS : deferred_error_.exchange(CUDA_SUCCESS);
}

std::optional<CUresult> ContextState::stage(CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                                            CUstream stream, bool is_async) {
  const std::unique_lock copier_lock{copier_mutex_, std::try_to_lock};
  if (!copier_lock || has_failed_ || !why_nothing_is_held().empty()) return {};
  const bool uploads = owns(to, bytes);
  const CUdeviceptr host = uploads ? from : to;
  if ((!uploads && !owns(from, bytes)) || host == 0 || !Memory::at(host).is_pageable ||
      !Memory::at(host + bytes - 1).is_pageable) {
    return {};
  }
  despite_failure([&] {
    const IssueLock lock{*this};
    if (!copier_) copier_.emplace(context());
    // The caller's own call is in progress, and has enqueued nothing yet.
    const Scoped own{streams_.calls_to_ignore, 1U};
    // A capture may have begun before the lock was taken, and these calls would invalidate it.
    if (!copier_->earns_slots(bytes) || !why_nothing_is_held().empty()) return;
    // The stream may be found idle, but the copy will be in it whatever fails here.
    bool is_quiet = false;
    despite_failure([&] { is_quiet = streams_.is_quiet(); });
    streams_.look_up(stream)->needs_join = true;
    if (is_quiet) copier_->add_slots();
  });
  if (!copier_ || !copier_->has_slots()) return {};

  const Driver& real = *driver();
  auto* const host_bytes = static_cast<std::byte*>(backend::plain_pointer(host));
  // Another thread may begin a capture, which a wait in any other mode would invalidate.
  const RelaxedCaptureMode relaxed{real};
  try {
    // Work that is still in the stream may be about to write the source.
    if (uploads) real.check(real.cuStreamSynchronize(stream), "wait");
    uploads ? copier_->upload(to, host_bytes, bytes, stream)
            : copier_->download(host_bytes, from, bytes, stream);
  } catch (const std::exception&) {
    return {};  // The driver's own copy now either repeats all of it, or gives the right error.
  }
  counts().staged_bytes.add(bytes);
  return is_async ? CUDA_SUCCESS : real.cuStreamSynchronize(stream);
}

CUstream ContextState::reuse_stream(unsigned flags) {
  const IssueLock lock{*this};
  if (flags > CU_STREAM_NON_BLOCKING || has_failed_ || !why_nothing_is_held().empty())
    return nullptr;
  const Stream* stream = nullptr;
  despite_failure(
      [&] { stream = streams_.take_from_pool(flags == CU_STREAM_DEFAULT, window_number_); });
  if (stream == nullptr) return nullptr;
  ++streams_to_count_;
  if (!has_held_) count_pooled_streams();
  return stream->handle;
}

void ContextState::count_pooled_streams() {
  if (streams_to_count_ > 0) counts().pooled_streams.add(std::exchange(streams_to_count_, 0));
}

void ContextState::add_stream(CUstream stream, unsigned flags, int priority) {
  const IssueLock lock{*this};
  const std::scoped_lock tables{hold_mutex_};
  guarded([&] {
    streams_.add({.handle = stream,
                  .is_blocking = (flags & CU_STREAM_NON_BLOCKING) == 0,
                  .why_not_held = priority != 0 ? "its stream has a priority" : "",
                  .is_reusable = priority == 0 && flags <= CU_STREAM_NON_BLOCKING});
  });
}

// A stream that has really been destroyed cannot be asked whether its work has ended. So that is
// done only once no window can be planned any more.
std::optional<CUresult> ContextState::destroy_stream(CUstream stream_handle) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  {
    const IssueLock lock{*this};
    Stream* const stream = streams_.look_up(stream_handle);
    if (stream == nullptr || stream->is_legacy()) return {};
    if (!stream->is_live) return CUDA_ERROR_INVALID_HANDLE;
    // A query shows a fault, which this call has to return too, but it would invalidate a capture.
    const bool holds = why_nothing_is_held().empty();
    const CUresult status = !holds        ? driver()->cuStreamIsCapturing(stream_handle, &capture)
                            : has_failed_ ? driver()->cuStreamQuery(stream_handle)
                                          : CUDA_SUCCESS;
    if ((status == CUDA_SUCCESS || status == CUDA_ERROR_NOT_READY) &&
        capture == CU_STREAM_CAPTURE_STATUS_NONE && (holds || !has_stopped_holding())) {
      despite_failure([&] {
        streams_.give_to_pool(*stream);
        if (!streams_.pool_needs_trimming() || !why_nothing_is_held().empty()) return;
        const std::scoped_lock tables{hold_mutex_};
        streams_.trim_pool(window_number_);
      });
      return CUDA_SUCCESS;
    }
  }
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    stop_holding("Holding stopped, because the program destroyed a stream during its capture.");
  }
  const Exclusive lock{*this};
  const Stream* const stream = streams_.look_up(stream_handle);
  const CUresult status = driver()->cuStreamDestroy(stream_handle);
  if (status == CUDA_SUCCESS && stream != nullptr) streams_.remove(*stream);
  return status;
}

void ContextState::mark_stream(CUstream stream_handle, std::string_view why_not_held) {
  const IssueLock lock{*this};
  const std::scoped_lock tables{hold_mutex_};
  Stream* const stream = streams_.look_up(stream_handle);
  if (stream == nullptr) return;
  stream->is_reusable = false;
  if (!why_not_held.empty()) stream->why_not_held = why_not_held;
}

void ContextState::revalidate_beyond(std::uint64_t name_hash, std::uint32_t shared_bytes) {
  const Scoped inside{is_inside_hook, true};
  if (const std::scoped_lock tables{hold_mutex_}; !kernels_.exceeds(name_hash, shared_bytes))
    return;
  const Exclusive lock{*this};
  kernels_.forget_configs_beyond(name_hash, shared_bytes);
}

// A kernel may now need clusters. Graphs keep the attributes and the stack size of their build.
void ContextState::revalidate_all() {
  const Exclusive lock{*this};
  kernels_.clear();
  if (issuer_) issuer_->forget_graphs();
}

void ContextState::unload(const Image* image) {
  const Exclusive lock{*this};
  if (kernels_.forget_kernels_of(image) && issuer_) issuer_->forget_graphs();
}

// No other thread may be using a context that ends, so the copier needs no lock here.
void ContextState::release() {
  expects_transfers_ = false;
  copier_.reset();
  streams_.forget_windows();
  issuer_.reset();
  kernels_.clear();
  kernels_.unload_forgotten();
  context_.reset();
}

// A destroyed context's handle is dead, so the interposer's objects in it go first. A primary
// context's handle stays valid, and the context may live on with kernels that a free would wait
// for. Its objects go afterwards, when they can tell that they have nothing to release.
CUresult ContextState::end(bool is_destroyed, const std::function<CUresult()>& call) {
  const Exclusive lock{*this};
  guarded([&] {
    streams_.wait_for_window();
    if (is_destroyed && copier_) copier_->drain();
  });
  if (is_destroyed) release();
  const CUresult status = call();
  unsigned long long id = 0;
  if (status != CUDA_SUCCESS || handle == nullptr ||
      (!is_destroyed && driver()->cuCtxGetId(handle, &id) == CUDA_SUCCESS && id == id_)) {
    return status;
  }
  release();
  images().remove(handle.load());
  streams_.clear();
  has_failed_ = false;
  deferred_error_ = CUDA_SUCCESS;
  handle = nullptr;
  return status;
}

bool ContextState::tick() {
  if (!has_held_ && !is_preparing_) return false;
  const std::unique_lock issuing{issue_mutex_, std::try_to_lock};
  if (!issuing) return true;
  const Scoped inside{is_inside_hook, true};
  if (is_preparing_.exchange(false) && context_ && why_nothing_is_held().empty()) {
    despite_failure([&] {
      const backend::Context::Current current{*context_};
      if (kernels_.advance(context_)) is_preparing_ = true;
    });
  }

  std::unique_lock lock{hold_mutex_};
  if (window_.commands.empty()) return true;
  const std::size_t arrived =
      window_.commands.size() - std::exchange(size_at_last_tick_, window_.commands.size());
  ticks_idle_ = arrived == 0 ? ticks_idle_ + 1 : 0;
  const bool is_idle = ticks_idle_ >= (settings().forced ? forced_ticks_idle : 1);
  // The window's first tick may have come at any time after its first command.
  ++ticks_held_;
  const bool is_slow =
      !settings().forced && ticks_held_ > 1 &&
      (arrived < hold_limits::slow_commands_in_tick || ticks_held_ > hold_limits::max_ticks_held);
  lock.unlock();
  if (is_idle || is_slow) issue(is_idle ? IssueCause::deadline : IssueCause::slow_host, is_idle);
  return true;
}

}  // namespace corun::run::cuda
