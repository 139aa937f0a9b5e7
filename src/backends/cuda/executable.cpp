#include "backends/cuda/executable.hpp"

#include <type_traits>

#include "backends/cuda/lowering.hpp"

namespace corun::cuda {

void Executable::prepare_replay(Executable* previous) {
  const Context::Current current{*context_};
  replayed_ = true;
  commands_.for_each<detail::BatchLaunch>([&](const auto& launches) {
    batches_.push_back(Batch::make(*context_, launches, executor_.jobs_));
  });
  choose_route(false);
  if (can_be_graph()) {
    build_graph(previous != nullptr ? previous->graph_ : Graph{});
  } else if (commands_.schedule().choice.graph) {
    why_no_graph_ = "there was no pinned memory for its copies";
  }
}

void Executable::choose_route(bool caller_waits) {
  if (commands_.schedule().staged_steps == 0) return;
  route_ = executor_.staging_.choose(commands_, caller_waits);
  if (route_ != Route::buffer) return;
  if (buffer_.emplace(*context_, executor_.staging_, commands_).has_memory()) return;
  buffer_.reset();
  route_ = Route::slots;
}

void Executable::begin_staging(const detail::RunHints& hints) {
  const plan::Schedule& schedule = commands_.schedule();
  if (!replayed_) choose_route(hints.caller_waits);
  executor_.staging_.rewind();
  if (!commands_.has_staged_copy(true)) return;
  if (buffer_) pack_uploads(hints);
  // For a lone step, waiting for the stream costs less than asking about two streams.
  sources_are_final_ = route_ == Route::driver && schedule.host_at_ends &&
                       (schedule.steps.size() > 1 || hints.sources_are_final) &&
                       can_read_sources(hints);
}

bool Executable::can_be_graph() const {
  const plan::Schedule& schedule = commands_.schedule();
  return schedule.choice.graph && (schedule.staged_steps == 0 || buffer_);
}

void Executable::build_graph(const Graph& previous) {
  try {
    GraphBuilder builder;
    enqueue_all(builder);
    graph_ = update_or_instantiate(*context_, builder.nodes(), previous);
  } catch (const Error& error) {
    // Streams can run whatever a graph cannot hold, or else say which step is at fault.
    if (error.code() == Error::Code::device_lost) throw;
    why_no_graph_ = error.what();
  }
}

detail::RunResult Executable::run(const detail::RunHints& hints) {
  const Context::Current current{*context_};
  const plan::Schedule& schedule = commands_.schedule();
  Streams& streams = executor_.streams_;
  CUstream first_stream = streams.joined();
  executor_.job_tables_.note_join();
  if (!commands_.started_early()) streams.forget_early_start();
  for (; replayed_ && uploaded_ < batches_.size(); ++uploaded_) {
    if (const std::optional<Batch>& batch = batches_[uploaded_]) batch->upload(streams, 0);
  }

  if (schedule.staged_steps > 0) begin_staging(hints);

  if (graph_.instance) {
    const Driver& driver = context_->driver();
    driver.check(driver.cuGraphLaunch(graph_.instance.get(), first_stream), "launch a graph");
  } else if (can_be_graph() && !replayed_) {
    enqueue_all(executor_.graph_cache_);
    result_.graphed_launches = executor_.graph_cache_.graphed_launches();
  } else {
    enqueue_all(streams);
  }
  if (buffer_ && commands_.has_staged_copy(false)) unpack_downloads(hints);
  result_.fallbacks.why_no_graph = why_no_graph_;
  return result_;
}

void Executable::add_to_capture(CUstream stream) {
  const Context::Current current{*context_};
  Streams capturing{*context_, stream};
  enqueue_all(capturing);
}

// An earlier run of a plan may still be reading the buffer, so a plan waits for all of its queue.
bool Executable::can_read_sources(const detail::RunHints& hints) {
  Streams& streams = executor_.streams_;
  return ((hints.sources_are_final && !replayed_) || streams.is_idle()) &&
         streams.default_stream_is_idle();
}

void Executable::pack_uploads(const detail::RunHints& hints) {
  if (can_read_sources(hints)) return buffer_->move_on_host(true);
  const auto pack = [](void* buffer) { static_cast<StagingBuffer*>(buffer)->move_on_host(true); };
  executor_.streams_.add(0, pack, &*buffer_);
  executor_.streams_.forget_early_start();  // The other streams must fork after the packing.
}

void Executable::unpack_downloads(const detail::RunHints& hints) {
  Streams& streams = executor_.streams_;
  if (hints.caller_waits) {
    streams.synchronize();
    executor_.has_just_waited_ = true;
    return buffer_->move_on_host(false);
  }
  streams.end_with([buffer = &*buffer_] { buffer->move_on_host(false); });
}

template <class Target>
void Executable::enqueue_all(Target& target) {
  result_ = {};
  next_batch_ = next_staged_copy_ = 0;
  commands_.enqueue(target, [&](std::uint32_t stream, const auto& command) {
    this->add(target, stream, command);
  });
}

template <class Target>
void Executable::add(Target& target, std::uint32_t stream, const detail::KernelLaunch& launch) {
  target.add(stream, lower(*context_, launch));
  ++result_.device_launches;
}

template <class Target>
void Executable::add(Target& target, std::uint32_t stream, const detail::BatchLaunch& launches) {
  if (next_batch_ == batches_.size()) {
    batches_.push_back(
        Batch::make(*context_, launches, executor_.jobs_, &executor_.job_tables_, stream));
  }
  if (const std::optional<Batch>& batch = batches_[next_batch_++]) {
    if (!replayed_) batch->upload(target, stream);
    target.add(stream, batch->launch());
    ++result_.device_launches;
    return;
  }
  for (std::size_t i = 0; i < launches.size(); ++i) add(target, stream, launches[i]);
  result_.fallbacks.unbatched_launches += launches.size();
  result_.fallbacks.why_unbatched = "there was no memory for the table of their arguments";
}

template <class Target>
void Executable::add(Target& target, std::uint32_t stream, const detail::Copy& copy) {
  target.add(stream, lower(copy));
}

template <class Target>
void Executable::add(Target& target, std::uint32_t stream, const detail::Fill& fill) {
  add_fill(*context_, target, stream, fill);
}

template <class Target>
void Executable::add(Target& target, std::uint32_t stream, const detail::StagedCopy& copy) {
  if (buffer_) return buffer_->send(target, stream, next_staged_copy_++);
  if (route_ == Route::driver) {
    result_.extra_transfers += copy.pieces().size() - 1;
    return executor_.staging_.send_directly(stream, copy, sources_are_final_);
  }
  staged_copies_.reserve(commands_.schedule().staged_steps);
  if (next_staged_copy_ == staged_copies_.size()) staged_copies_.emplace_back(*context_, copy);
  executor_.staging_.send(stream, staged_copies_[next_staged_copy_++]);
}

// The planner puts no call in a graph, so the target of these two is always the streams.

template <class Target>
void Executable::add(Target& target, std::uint32_t stream, const detail::LibraryCall& call) {
  if constexpr (std::is_same_v<Target, Streams>) {
    (*call.enqueue)(target[stream]);
  } else {
    (*call.enqueue)(executor_.streams_[stream]);
  }
}

template <class Target>
void Executable::add(Target& /*target*/, std::uint32_t stream, const detail::HostCall& call) {
  const auto run = [](void* data) { static_cast<const detail::HostCall*>(data)->run(); };
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the driver only hands it back
  executor_.streams_.add(stream, run, const_cast<detail::HostCall*>(&call));
  call.calls->note_enqueued();
}

}  // namespace corun::cuda
