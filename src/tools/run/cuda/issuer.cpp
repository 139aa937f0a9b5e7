#include "tools/run/cuda/issuer.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <thread>
#include <utility>

#include "backends/cuda/backend.hpp"
#include "backends/cuda/lowering.hpp"
#include "intercept/hold_limits.hpp"
#include "support/clock.hpp"
#include "support/variable.hpp"
#include "tools/run/cuda/interposer.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

using TaskKind = plan::Task::Kind;
using Batching = plan::KernelConfig::Batching;

// Waiting this long for each command still costs the host less than launching it would.
constexpr double us_to_wait_for_each_command = 1.5;
constexpr double forced_wait_for_quiet_us = 200'000;

constexpr std::size_t max_streams_with_graphs = 32;
// A segment's graph is built once it has come this often. After a full window, more is likely to
// follow.
constexpr unsigned misses_in_full_window = 1;
constexpr unsigned misses_in_last_window = 4;
// The queue needs fewer than this to time a window and to mark its end.
constexpr std::size_t events_for_a_window = 8;

constexpr std::string_view depends_on_others =
    "its launches depend on one another, or on the work between them";
constexpr std::string_view held_with_waiting_kernel =
    "it was held with a kernel that has to keep its place in its stream";

/// Returns a hash of those words of a launch's arguments that could be pointers.
std::uint64_t hash_of_pointers(const Window& window, const Window::Command& launch) {
  const std::size_t arguments = launch.detail + sizeof(detail::LaunchHeader);
  std::uint64_t hash = 0;
  for (const ptx::Parameter& parameter : launch.config->kernel->parameters) {
    for (std::size_t at = 0; at + sizeof hash <= parameter.size; at += sizeof hash) {
      const auto word = window.details.read<std::uint64_t>(arguments + parameter.offset + at);
      // Sizes are mostly smaller than an address, and the bits of a double are larger.
      if (word >> 32 != 0 && word >> 57 == 0) hash = mix(hash, word);
    }
  }
  return hash;
}

/// A graph runs a narrow window faster than streams or small batches do.
bool is_wide(std::size_t tasks, std::size_t levels) {
  constexpr std::size_t few_tasks = 64;
  if (settings().forced) return levels < tasks;
  return tasks >= (tasks <= few_tasks ? 2 : 3) * levels;
}

/// Adds one command to a backend::Streams or a backend::GraphCache.
template <class Target>
void add_command(Target& target, const Window& window, const Window::Command& command) {
  if (command.kind == TaskKind::copy) {
    return target.add(0, backend::lower(window.details.read<detail::Copy>(command.detail)));
  }
  if (command.kind == TaskKind::fill) {
    const auto fill = window.details.read<detail::Fill>(command.detail);
    const auto unit = static_cast<unsigned>(fill.pattern_bytes);
    std::uint32_t value = 0;
    std::memcpy(&value, fill.pattern.data(), unit);
    return target.add(0, backend::Memset{fill.to.at, value, unit, fill.bytes / unit});
  }
  const LaunchConfig& config = *command.config;
  target.add(0, backend::Launch{
                    .name = "a kernel",
                    .function = config.kernel->function,
                    .grid = window.details.read<detail::LaunchHeader>(command.detail).grid,
                    .block = config.block,
                    .shared_bytes = config.shared_bytes,
                    .cooperative = backend::Cooperative::no,
                    .arguments = window.details.at(command.detail) + sizeof(detail::LaunchHeader),
                    .argument_bytes = config.kernel->argument_bytes});
}

}  // namespace

Issuer::Issuer(std::shared_ptr<backend::Context> context, StreamTable& streams,
               std::function<bool()> others_wait)
    : context_{std::move(context)},
      streams_{streams},
      others_wait_{std::move(others_wait)},
      programs_stream_{*context_, CU_STREAM_LEGACY} {}

// The program has made no stream of its own yet, so the legacy stream answers for all its work.
void Issuer::build_spare_graphs() {
  if (settings().forced || !driver()->is_done(driver()->cuStreamQuery(CU_STREAM_LEGACY))) return;
  // The first kernel that the driver is asked about takes it ten times as long as any other.
  const ProgramKernel placeholder{graphs_of(nullptr).build_spares()};
}

// The first stream that runs graphs gets the spares.
backend::GraphCache& Issuer::graphs_of(CUstream stream) {
  if (auto unclaimed = graphs_.extract(nullptr)) {
    unclaimed.key() = stream;
    graphs_.insert(std::move(unclaimed));
  }
  using enum backend::GraphCache::Recurrence;
  return graphs_
      .try_emplace(stream, *context_, programs_stream_, settings().forced ? known : unknown,
                   [this] { return may_build_graph(); })
      .first->second;
}

// Spares that no stream has claimed have none of the program's kernels yet.
void Issuer::forget_graphs() {
  std::erase_if(graphs_, [](const auto& entry) { return entry.first != nullptr; });
}

Issuer::Outcome Issuer::issue(Window& window, const Hints& hints) {
  contents_.take(window);
  backlog_.note_window(
      !hints.ends_burst() && contents_.members.size() == 1 ? contents_.members[0] : nullptr,
      window.commands.size());
  Outcome outcome;
  const std::string_view why_in_order = try_to_plan(window, hints, outcome);
  outcome.was_planned = why_in_order.empty();
  const auto count_launches = [&] {
    for (const Tally& tally : contents_.tallies) {
      ProgramKernel& kernel = *tally.config->kernel;
      kernel.note_batched(tally.batched);
      const bool is_the_cause = why_in_order == held_with_waiting_kernel && kernel.may_wait();
      kernel.note_unbatched(tally.launches - tally.batched, is_the_cause ? kernel.why_in_order()
                                                            : !tally.why_not.empty() ? tally.why_not
                                                            : outcome.was_planned
                                                                ? depends_on_others
                                                                : why_in_order);
    }
  };
  try {
    outcome.was_planned ? run_planned(window) : run_in_order(window, hints);
  } catch (...) {
    count_launches();
    throw;
  }
  count_launches();
  return outcome;
}

// This is only a hint, which needs no analysis. A chain takes the same few arrays again and again.
bool Issuer::looks_independent(const Window& window) const {
  constexpr std::size_t many = 4;
  std::vector<std::vector<std::uint64_t>> seen(contents_.tallies.size());
  for (const Window::Command& command : window.commands) {
    if (command.config == nullptr) continue;
    const std::uint64_t pointers = hash_of_pointers(window, command);
    std::vector<std::uint64_t>& known = seen[command.config->index];
    if (std::ranges::count(known, pointers) == 0) known.push_back(pointers);
    if (known.size() == many) return true;
  }
  return false;
}

bool Issuer::prepare_kernels(double patience_us) {
  const double until_us = now_us() + patience_us;
  for (;;) {
    bool is_busy = false;
    bool ends_soon = false;
    for (const Tally& tally : contents_.tallies) {
      is_busy |= tally.config->kernel->advance(context_);
      ends_soon |= tally.config->kernel->ends_soon();
    }
    if (settings().forced ? !is_busy : !ends_soon || now_us() >= until_us) return is_busy;
    std::this_thread::sleep_for(std::chrono::microseconds{20});
  }
}

template <class IsDone>
void Issuer::wait_for_backlog(const Hints& hints, IsDone is_done) {
  static const bool has_usual_queues = environment_variable("CUDA_SCALE_LAUNCH_QUEUES").empty();
  // Only the program's own thread finds a window full.
  if (!hints.is_full || !has_usual_queues) return;
  backlog_.wait([&] { return streams_.is_idle(*contents_.members[0]); },
                [&] { return streams_.calls_in_progress > 0 || others_wait_() || is_done(); });
}

// The device has work while the context is not quiet, so this wait leaves it no less busy.
bool Issuer::wait_until_quiet(double patience_us) {
  const double until_us = now_us() + patience_us;
  while (!streams_.is_quiet()) {
    if (now_us() >= until_us) return false;
    std::this_thread::yield();
  }
  return true;
}

std::string_view Issuer::try_to_plan(Window& window, const Hints& hints, Outcome& outcome) try {
  const std::size_t commands = window.commands.size();
  if (hints.is_chain) return depends_on_others;
  if (commands < 2 && !settings().checks) return "it was held by itself";
  outcome.looks_independent = looks_independent(window);
  const double patience_us = outcome.looks_independent ? hints.patience_us : 0;
  for (const Tally& tally : contents_.tallies) {
    ProgramKernel& kernel = *tally.config->kernel;
    kernel.small_launches += tally.launches;
    if (kernel.small_launches < launches_worth_analysis && patience_us == 0 && !settings().forced)
      continue;
    // What a short program asks for now, it finds in the cache when it next runs.
    outcome.looks_independent || settings().forced ? kernel.compile() : kernel.analyse();
  }
  outcome.is_provisional = prepare_kernels(patience_us);
  const auto are_analysed = [&] {
    if (outcome.is_provisional) outcome.is_provisional = prepare_kernels(0);
    return std::ranges::none_of(contents_.tallies, [](const Tally& tally) {
      return tally.config->kernel->is_being_analysed();
    });
  };
  if (outcome.looks_independent) wait_for_backlog(hints, are_analysed);
  const auto may_wait = [](const Tally& tally) { return tally.config->kernel->may_wait(); };
  if (std::ranges::any_of(contents_.tallies, may_wait)) return held_with_waiting_kernel;
  if (const std::string_view reason = build_work(window, outcome); !reason.empty()) return reason;

  // Earlier commands may have ended unseen, so only the window itself proves that the program is
  // ahead.
  if (commands >= hold_limits::driver_queue)
    wait_for_backlog(hints, [&] { return streams_.is_quiet(); });
  if (!wait_until_quiet(settings().forced
                            ? forced_wait_for_quiet_us
                            : us_to_wait_for_each_command * static_cast<double>(commands))) {
    take_back(window);
    return "other work was running that may wait for it or watch it";
  }
  outcome.is_provisional |= load_batched_forms(queue_->window());
  return {};
} catch (const std::exception&) {
  // Nothing has been enqueued yet. If the device has faulted, the launches will say so.
  if (queue_ && window.details.size() == 0) take_back(window);
  return "corun could not get the memory or the handles to plan it";
}

// A batched form takes a millisecond to load, so it is wanted only for launches that can share it.
bool Issuer::load_batched_forms(detail::Work& work) {
  bool is_busy = false;
  for (Tally& tally : contents_.tallies) {
    if (!can_share_batch_[tally.planned_config] && !settings().forced) continue;
    ProgramKernel& own = *tally.config->kernel;
    own.compile();
    is_busy |= own.advance(context_);
    own.load_batched_form(*context_);
    plan::KernelConfig& config = work.configs[tally.planned_config];
    const auto& [kernel, block] = work.kernels[tally.planned_config];
    kernel->describe(block, false, config);
    if (config.batching == Batching::refused) tally.why_not = config.reason;
    if (config.batching == Batching::not_compiled) tally.why_not = not_ready;
  }
  return is_busy;
}

void Issuer::open_queue() {
  const auto device = std::make_shared<detail::DeviceState>(backend::make_backend(context_));
  translator_.emplace(*device, *context_, contents_);
  queue_.emplace(device, QueueOptions{});
  queue_->set_observer([this](const auto& /*groups*/, const auto& schedule, const auto& result) {
    count(schedule, result);
  });
}

// On success the queue's window has the work, and with it the details of `window`.
std::string_view Issuer::build_work(Window& window, Outcome& outcome) {
  if (!queue_) open_queue();
  context_->reserve_events(events_for_a_window);
  detail::Work& work = queue_->window();
  work.clear();
  std::swap(work.details, window.details);
  const bool is_stale = std::exchange(has_stale_allocations_, streams_.calls_in_progress > 0) ||
                        has_stale_allocations_;
  translator_->translate(window, work, is_stale);
  can_share_batch_.assign(work.configs.size(), settings().checks);
  if (settings().checks) return {};
  const plan::LevelGroups& groups = queue_->group_window();
  outcome.levels = groups.levels();
  for (const plan::Group& group : groups.groups()) {
    if (plan::wants_batch(group, plan::Choice::Batch::all)) can_share_batch_[group.config] = true;
  }
  if (is_wide(work.tasks.size(), outcome.levels)) return {};
  outcome.was_chain = true;
  take_back(window);
  return depends_on_others;
}

// The queue would run any task that is left in it when it is destroyed.
void Issuer::take_back(Window& window) {
  detail::Work& work = queue_->window();
  std::swap(work.details, window.details);
  work.clear();
}

void Issuer::count(const plan::Schedule& schedule, const detail::RunResult& result) {
  counts().graphed_launches.add(result.graphed_launches);
  std::uint64_t left = schedule.batched_launches - result.fallbacks.unbatched_launches;
  for (const plan::Step& step : schedule.steps) {
    if (!step.batch) continue;
    for (const std::uint32_t task : schedule.tasks_of(step)) {
      Tally& tally = contents_.tallies[planned_->commands[task].config->index];
      if (left == 0) {
        tally.why_not = result.fallbacks.why_unbatched;
        continue;
      }
      ++tally.batched;
      --left;
    }
  }
}

void Issuer::run_planned(const Window& window) {
  planned_ = &window;
  // The check compares whole allocations, parts of which other streams may be writing.
  if (settings().checks) driver()->check(driver()->cuCtxSynchronize(), "wait");
  streams_.join(contents_.members, queue_->executor());
  const std::shared_ptr<detail::TicketState> ticket = queue_->flush();
  streams_.note_window(contents_.members, queue_->executor(), ticket->event);
  if (!settings().checks) return ticket->tracker->report(ticket->position, ticket.get());

  for (Tally& tally : contents_.tallies) tally.why_not = "--check runs launches one by one";
  try {
    queue_->finish();
  } catch (const Error& error) {
    if (error.code() != Error::Code::check) throw;
    if (counts().finding.get().empty()) counts().finding.set(error.what());
  }
}

void Issuer::run_as_graphs(const Window& window, std::span<const Window::Command> commands,
                           const Stream& stream, const Hints& hints) {
  const auto add_all = [&](auto& target) {
    for (const Window::Command& command : commands) {
      if (command.stream == &stream) add_command(target, window, command);
    }
  };
  programs_stream_.borrow(stream.handle);
  if (graphs_.size() >= max_streams_with_graphs && !graphs_.contains(stream.handle)) {
    return add_all(programs_stream_);
  }
  backend::GraphCache& graphs = graphs_of(stream.handle);
  const unsigned misses = hints.is_full ? misses_in_full_window : misses_in_last_window;
  graphs.open(1, settings().forced ? 0 : misses);
  if (hints.is_full || hints.follows_full_window) graphs.start_with_full_segment();
  add_all(graphs);
  graphs.join(1);
  counts().graphed_launches.add(graphs.graphed_launches());
}

bool Issuer::prepare_streams() {
  const bool may_wait = std::ranges::any_of(
      contents_.tallies, [](const Tally& tally) { return tally.config->kernel->may_wait(); });
  for (Stream* const member : contents_.members) streams_.prepare(*member, may_wait);
  return may_wait;
}

// A build may wait for running work, which must not be waiting for this thread. A stream that is
// found idle here is about to get more of the window, so it has to be prepared again.
bool Issuer::may_build_graph() {
  bool is_quiet = false;
  despite_failure([&] { is_quiet = wait_until_quiet(std::exchange(build_patience_us_, 0)); });
  prepare_streams();
  return is_quiet;
}

void Issuer::run_in_order(const Window& window, const Hints& hints) {
  const bool may_wait = prepare_streams();
  build_patience_us_ = settings().forced ? forced_wait_for_quiet_us : 0;
  const bool may_use_graphs = hints.may_recur && !contents_.mixes_legacy_and_blocking();
  for (std::span rest{window.commands}; !rest.empty();) {
    std::span slice = rest.first(std::min(rest.size(), hold_limits::max_overtaking));
    std::span<Stream* const> members = contents_.members;
    // Streams share the device's queues, so a kernel that waits can hold up what it overtakes.
    if (may_wait) {
      members = {&slice.front().stream, 1};
      slice = {slice.begin(), std::ranges::find_if(slice, [&](const Window::Command& command) {
                 return command.stream != members.front();
               })};
    }
    rest = rest.subspan(slice.size());
    if (may_use_graphs && slice.size() >= hold_limits::min_graph_commands * members.size()) {
      for (const Stream* const member : members) run_as_graphs(window, slice, *member, hints);
      continue;
    }
    for (const Window::Command& command : slice) {
      programs_stream_.borrow(command.stream->handle);
      add_command(programs_stream_, window, command);
    }
  }
}

}  // namespace corun::run::cuda
