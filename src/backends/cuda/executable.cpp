#include "backends/cuda/executable.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/walk.hpp"

namespace corun::cuda {
namespace {

using Kind = plan::Task::Kind;

Launch single_launch(const Context& context, const detail::Work& work, const plan::Task& task) {
  const Kernel& kernel = kernel_of(work, task);
  const auto record = work.details.read<LaunchRecord>(task.detail);
  kernel.function().allow_shared_bytes(context, record.shared_bytes);
  return {.kernel = &kernel,
          .name = kernel.name(),
          .function = kernel.function().handle,
          .grid = record.grid,
          .block = work.launchers[task.family].block.threads,
          .shared_bytes = record.shared_bytes,
          .cooperative = kernel.cooperative(),
          .arguments = work.details.at(task.detail + sizeof record),
          .argument_bytes = kernel.argument_bytes()};
}

/// The driver sets bytes or words. A longer pattern takes one strided pass for each of its units.
template <class Lanes>
void add_fill(Lanes& lanes, std::uint32_t lane, const detail::Fill& fill) {
  const CUdeviceptr to = detail::flat_address(fill.to);
  auto pattern = fill.pattern;
  std::size_t period = fill.pattern_bytes;
  while (period > 1 && std::memcmp(pattern.data(), &pattern[period / 2], period / 2) == 0) {
    period /= 2;
  }
  const bool in_words = period > 1 && to % 4 == 0 && fill.bytes % 4 == 0;
  if (in_words && period == 2) {
    std::memcpy(&pattern[2], pattern.data(), 2);
    period = 4;
  }
  const unsigned unit_bytes = in_words ? 4 : 1;
  for (std::size_t at = 0; at < period; at += unit_bytes) {
    std::uint32_t value = 0;
    std::memcpy(&value, &pattern[at], unit_bytes);
    lanes.add(lane, Set{to + at, value, unit_bytes, fill.bytes / period, period});
  }
}

}  // namespace

Executable::Executable(Executor& executor, const detail::Work& work, const plan::Schedule& schedule)
    : context_{executor.context_}, executor_{executor}, work_{work}, schedule_{schedule} {
  for (const detail::Call& call : work.calls) host_calls_.push_back({&work, &call});
}

void Executable::prepare_replay(Executable* previous) {
  const Context::Current current{*context_};
  replayed_ = true;
  for (const plan::Step& step : schedule_.steps) {
    if (step.batch) add_batch(step);
  }
  if (schedule_.choice.graph) build_graph(previous != nullptr ? previous->graph_ : Graph{});
}

void Executable::add_batch(const plan::Step& step) {
  batches_.push_back(Batch::make(*context_, work_, schedule_.tasks_of(step), schedule_.choice.runs,
                                 executor_.jobs_));
}

void Executable::build_graph(const Graph& previous) {
  try {
    GraphBuilder builder{*context_};
    enqueue_all(builder);
    graph_ = builder.instantiate(previous);
  } catch (const Error& error) {
    // Streams can run whatever a graph cannot hold, or else say which step is at fault.
    if (error.code() == Error::Code::device_lost) throw;
  }
}

std::uint64_t Executable::run() {
  const Context::Current current{*context_};
  Streams& streams = executor_.streams_;
  CUstream first_lane = streams.joined();
  if (!work_.has_head_start) streams.forget_early_start();
  for (; replayed_ && uploaded_ < batches_.size(); ++uploaded_) {
    if (const std::optional<Batch>& batch = batches_[uploaded_]) streams.add(0, batch->upload());
  }

  if (graph_.instance) {
    const Driver& driver = context_->driver();
    driver.check(driver.cuGraphLaunch(graph_.instance.get(), first_lane), "launch a graph");
  } else if (schedule_.choice.graph && !replayed_) {
    executor_.relay_.begin(work_);
    enqueue_all(executor_.relay_);
  } else {
    enqueue_all(streams);
  }
  return launches_;
}

template <class Lanes>
void Executable::enqueue_all(Lanes& lanes) {
  launches_ = 0;
  next_batch_ = next_shipment_ = 0;
  detail::walk(schedule_, lanes, [&](const plan::Step& step) { enqueue(lanes, step); });
}

template <class Lanes>
void Executable::enqueue(Lanes& lanes, const plan::Step& step) {
  if (plan::is_staged(work_.tasks[schedule_.order[step.first]].kind)) return send(step);
  if (step.batch) {
    if (next_batch_ == batches_.size()) add_batch(step);
    if (const std::optional<Batch>& batch = batches_[next_batch_++]) {
      if (!replayed_) lanes.add(step.lane, batch->upload());
      lanes.add(step.lane, batch->launch());
      ++launches_;
      return;
    }
  }
  // A batch with no memory for its table runs one by one, too.
  for (const auto task : schedule_.tasks_of(step)) {
    if (task != 0 || !work_.has_head_start) enqueue(lanes, step.lane, work_.tasks[task]);
  }
}

template <class Lanes>
void Executable::enqueue(Lanes& lanes, std::uint32_t lane, const plan::Task& task) {
  if (task.kind == Kind::launch) {
    lanes.add(lane, single_launch(*context_, work_, task));
    ++launches_;
  } else if (task.kind == Kind::fill) {
    add_fill(lanes, lane, work_.details.read<detail::Fill>(task.detail));
  } else if (task.kind == Kind::copy || task.kind == Kind::inbound) {
    const auto copy = work_.details.read<detail::Copy>(task.detail);
    lanes.add(lane, Transfer{detail::flat_address(copy.to.place),
                             detail::flat_address(copy.from.place), copy.bytes});
  } else {
    call(lane, task.detail);
  }
}

// The planner puts neither of these two in a graph.
void Executable::send(const plan::Step& step) {
  if (next_shipment_ == shipments_.size())
    shipments_.emplace_back(*context_, work_, schedule_.tasks_of(step));
  executor_.staging_.send(step.lane, shipments_[next_shipment_++]);
}

void Executable::call(std::uint32_t lane, std::size_t index) {
  Streams& streams = executor_.streams_;
  const detail::Call& wanted = work_.calls[index];
  if (wanted.api != detail::Api::host) return wanted.function(streams[lane]);
  const auto on_host = [](void* data) {
    const auto& [work, call] = *static_cast<const HostCall*>(data);
    work->host_calls.run(call->function);
  };
  streams.add(lane, on_host, &host_calls_[index]);
  work_.host_calls.note_enqueued();
}

}  // namespace corun::cuda
