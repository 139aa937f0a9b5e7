#include "backends/cuda/streams.hpp"

#include <algorithm>
#include <utility>

#include "support/warn.hpp"

namespace corun::cuda {

Streams::Streams(Context& context)
    : context_{context},
      driver_{context.driver()},
      link_{context.event()},
      start_{context.event()} {
  streams_.push_back(context.main_stream());
}

Streams::Streams(Context& context, CUstream borrowed)
    : context_{context},
      driver_{context.driver()},
      streams_(1),
      borrowed_{borrowed},
      link_{context.event()},
      start_{context.event()} {}

Streams::~Streams() {
  if (completion_stream_) context_.release(driver_.cuStreamSynchronize, completion_stream_.get());
}

void Streams::record(CUevent event, CUstream stream) const {
  driver_.check(driver_.cuEventRecord(event, stream), "record an event");
}

void Streams::wait(CUstream stream, CUevent event) const {
  driver_.check(driver_.cuStreamWaitEvent(stream, event, 0), "make a stream wait for an event");
}

void Streams::order(CUstream earlier, CUstream later) const {
  record(link_.get(), earlier);
  wait(later, link_.get());
}

CUstream Streams::joined() {
  for (; unjoined_ > 1; --unjoined_) order((*this)[unjoined_ - 1], (*this)[0]);
  if (last_completion_ && !last_completion_->is_done()) wait((*this)[0], last_completion_->ended());
  last_completion_.reset();
  return (*this)[0];
}

void Streams::synchronize() {
  const auto wait_for = [&](std::uint32_t stream) {
    const CUresult status = driver_.cuStreamSynchronize((*this)[stream]);
    if (status == CUDA_SUCCESS) return;
    for (const PooledStream& each : streams_) driver_.cuStreamSynchronize(each.get());
    if (completion_stream_) driver_.cuStreamSynchronize(completion_stream_.get());
    driver_.raise(status, "wait for the work");
  };
  for (; unjoined_ > 1; --unjoined_) wait_for(unjoined_ - 1);
  wait_for(0);
  if (last_completion_) std::exchange(last_completion_, nullptr)->run();
}

// An empty stream says that it is done, although whatever goes into it next has to wait for the
// default stream. An event does wait for that.
void Streams::wait_on_host(std::uint32_t stream) const {
  record(link_.get(), (*this)[stream]);
  driver_.check(driver_.cuEventSynchronize(link_.get()), "wait for the work");
}

bool Streams::is_idle() { return driver_.is_done(driver_.cuStreamQuery(joined())); }

// The default stream itself counts as busy while any stream that it is ordered with is, as stream 0
// may be. Once that has happened, an event that waits only for the default stream is asked first,
// although that may lag a moment behind.
bool Streams::default_stream_is_idle() {
  if (!empty_stream_) {
    if (all_blocking_streams_are_idle()) return true;
    empty_stream_ = context_.main_stream();
  }
  record(link_.get(), empty_stream_.get());
  return driver_.is_done(driver_.cuEventQuery(link_.get())) || all_blocking_streams_are_idle();
}

// To ask the default stream while such a stream captures a graph would spoil the capture.
bool Streams::all_blocking_streams_are_idle() const {
  CUstreamCaptureStatus capture{};
  const CUresult status = driver_.cuStreamIsCapturing(CU_STREAM_LEGACY, &capture);
  if (status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return false;
  driver_.check(status, "ask for the state of the work");
  return driver_.is_done(driver_.cuStreamQuery(CU_STREAM_LEGACY));
}

void Streams::end_with(std::function<void()> work) {
  std::erase_if(completions_, [](const auto& earlier) { return earlier->was_called(); });
  if (!completion_stream_) completion_stream_ = context_.main_stream();
  CUstream stream = completion_stream_.get();
  const auto completion = std::make_shared<HostCompletion>(context_, std::move(work));
  record(completion->may_start(), joined());
  wait(stream, completion->may_start());
  completions_.push_back(completion);
  try {
    driver_.check(driver_.cuLaunchHostFunc(stream, HostCompletion::host_function, completion.get()),
                  "queue a host function");
    record(completion->ended(), stream);
  } catch (const Error&) {
    completion->cancel();  // Nothing could wait for it.
    throw;
  }
  last_completion_ = completion;
}

void Streams::start_early(const Memcpy& transfer) {
  record(start_.get(), joined());
  add(0, transfer);
  start_is_set_ = true;
}

void Streams::open(unsigned streams) {
  signals_used_ = 0;
  try {
    while (streams_.size() < streams) streams_.push_back(context_.side_stream());
  } catch (const Error& error) {
    do_without(error);
  }
}

void Streams::do_without(const Error& error) {
  if (error.code() != Error::Code::out_of_memory) throw error;
  if (!std::exchange(has_warned_, true)) warn(text(error.what(), ", so less work overlaps"));
}

void Streams::fork(unsigned streams) {
  if (!start_is_set_) record(start_.get(), (*this)[0]);
  for (unsigned stream = 1; stream < streams; ++stream) wait((*this)[stream], start_.get());
}

// If the host waits next, it hears sooner from a few streams themselves than through stream 0.
void Streams::join(unsigned streams) {
  constexpr unsigned few = 4;
  start_is_set_ = false;
  unjoined_ = std::max(unjoined_, streams);
  if (streams > few) joined();
}

// A step that can get no event is waited for along with all that follows it in its stream so far.
void Streams::signal(std::uint32_t step, std::uint32_t stream) {
  if (signal_of_step_.size() <= step) signal_of_step_.resize(step + 1);
  try {
    if (signals_used_ == signals_.size()) signals_.push_back(context_.event());
  } catch (const Error& error) {
    do_without(error);
  }
  CUevent event = signals_used_ < signals_.size() ? signals_[signals_used_++].get() : nullptr;
  signal_of_step_[step] = {event, stream};
  if (event != nullptr) record(event, (*this)[stream]);
}

void Streams::await(std::uint32_t step, std::uint32_t stream) {
  const auto [event, from] = signal_of_step_[step];
  event != nullptr ? wait((*this)[stream], event) : order((*this)[from], (*this)[stream]);
}

void Streams::add(std::uint32_t stream, const Launch& launch) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  const auto submit = [&](bool together) {
    const CUlaunchConfig config{
        launch.grid[0],  launch.grid[1],      launch.grid[2],  launch.block[0], launch.block[1],
        launch.block[2], launch.shared_bytes, (*this)[stream], &cooperative,    together ? 1U : 0U};
    return driver_.cuLaunchKernelEx(&config, launch.function, nullptr, launch.extra().data());
  };
  CUresult status = submit(launch.cooperative != Cooperative::no);
  const bool cannot_be =
      status == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE || status == CUDA_ERROR_NOT_SUPPORTED;
  if (cannot_be && launch.cooperative == Cooperative::if_it_fits) status = submit(false);
  if (status != CUDA_SUCCESS) driver_.raise(status, text("launch ", launch.name));
}

void Streams::add(std::uint32_t stream, const Memcpy& transfer) {
  driver_.check(driver_.cuMemcpyAsync(transfer.to, transfer.from, transfer.bytes, (*this)[stream]),
                "copy");
}

void Streams::add(std::uint32_t stream, const Memset& set) {
  CUstream handle = (*this)[stream];
  const auto byte = static_cast<unsigned char>(set.value);
  const CUresult status = set.unit_bytes == 1
                              ? driver_.cuMemsetD8Async(set.to, byte, set.count, handle)
                              : driver_.cuMemsetD32Async(set.to, set.value, set.count, handle);
  driver_.check(status, "fill");
}

void Streams::add(std::uint32_t stream, CUhostFn function, void* data) {
  driver_.check(driver_.cuLaunchHostFunc((*this)[stream], function, data), "queue a host function");
}

}  // namespace corun::cuda
