#include "tools/run/cuda/interposer.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "support/scoped.hpp"
#include "tools/run/cuda/context_state.hpp"
#include "tools/run/cuda/entry_points.hpp"
#include "tools/run/deadline.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

constinit std::mutex states_mutex;
constinit std::array<ContextState*, 64> states{};
constinit std::atomic<std::size_t> state_count = 0;

constinit std::atomic<bool> is_forked = false;
constinit std::atomic<bool> is_stopped = false;
constinit std::atomic<int> captures = 0;
constinit std::atomic<bool> memory_is_shared = false;

void finish_all() {
  for (ContextState* const state : all_states()) state->flush(true);
}

// The handlers that shut the runtime and the driver down were registered earlier, and so run later.
void stop_at_exit() {
  if (bypasses_hooks()) return;
  is_stopped = true;
  finish_all();
}

DeadlineTimer& deadline() {
  static DeadlineTimer timer{[] {
    bool has_work = false;
    for (ContextState* const state : all_states()) has_work |= state->tick();
    return has_work;
  }};
  return timer;
}

ContextState* find_state(CUcontext context) {
  for (ContextState* const state : all_states()) {
    if (state->handle == context) return state;
  }
  return nullptr;
}

ContextState* open_state(CUcontext context) {
  const Scoped inside{is_inside_hook, true};
  const std::scoped_lock lock{states_mutex};
  if (ContextState* const opened = find_state(context)) return opened;
  ContextState* state = find_state(nullptr);
  if (state == nullptr) {
    if (state_count == states.size())
      reject("the program has more than ", states.size(), " contexts");
    if (state_count == 0) pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    // Only the first context's histories are kept for the next run.
    state = new ContextState{state_count == 0 ? counts().histories : *new Histories{}};
    states[state_count] = state;
    ++state_count;
  }
  state->open(context);
  return state;
}

}  // namespace

bool bypasses_hooks() { return is_inside_hook || is_forked.load(std::memory_order_relaxed); }

CUcontext current_context() {
  static auto* const get_current =
      real_driver().find<decltype(::cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  return get_current(&context) == CUDA_SUCCESS ? context : nullptr;
}

ContextState* current_state() {
  CUcontext context = bypasses_hooks() ? nullptr : current_context();
  if (context == nullptr) return nullptr;
  if (ContextState* const state = find_state(context)) return state;
  if (is_stopped) return nullptr;
  try {
    return open_state(context);
  } catch (const std::exception& error) {
    // After a reset or a fault, the call that follows fails as well.
    const auto* const own = dynamic_cast<const Error*>(&error);
    if (own == nullptr || own->code() != Error::Code::device_lost) {
      stop_holding(text("CUDA work passed through unchanged, because ", error.what(), '.'));
    }
    return nullptr;
  }
}

std::span<ContextState* const> all_states() { return {states.data(), state_count}; }

std::string_view why_nothing_is_held() {
  if (has_stopped_holding()) return "holding was turned off";
  if (captures > 0) return "the program was capturing a graph of its own";
  return {};
}

void stop_holding(const std::string& sentence) {
  if (is_stopped.exchange(true)) return;
  counts().problem.set(sentence);
  if (!bypasses_hooks()) finish_all();
}

bool has_stopped_holding() { return is_stopped || !settings().holds; }

void begin_capture() {
  ++captures;
  finish_all();
}

void end_capture() { --captures; }

void note_shared_memory() {
  if (!memory_is_shared.exchange(true)) finish_all();
}

bool shares_memory() { return memory_is_shared; }

void prepare_deadline() { deadline().wake(); }

bool start_deadline() try {
  [[maybe_unused]] static const bool stops_at_exit = (call_at_exit(stop_at_exit), true);
  deadline().wake();
  return true;
} catch (const std::exception& error) {
  is_stopped = true;
  counts().problem.set(
      text("CUDA work passed through unchanged, because no thread starts: ", error.what(), '.'));
  return false;
}

}  // namespace corun::run::cuda
