// The target for every function that has no hook of its own.

#include "tools/run/cuda/pass_through.hpp"

#include <link.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "kernel/ptx/words.hpp"
#include "support/numbers.hpp"
#include "tools/run/cuda/overtaking.hpp"
#include "tools/run/process.hpp"

namespace corun::run::cuda {
namespace {

// No function of the driver has more words of arguments than this. Those that the caller did not
// pass are whatever lies in the registers and on the stack, and the driver does not look at them.
constexpr std::size_t max_words = 24;
using Words = std::array<std::uintptr_t, max_words>;

// A key that is pushed out of this table costs one more flush.
constinit std::array<std::atomic<std::uint64_t>, 4096> lazy_loads{};

/// Returns a library that gives work to the driver through its private tables, if one is loaded.
std::string library_with_private_calls() {
  std::string found;
  const auto visit = [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
    std::string_view name = info->dlpi_name;
    name.remove_prefix(name.rfind('/') + 1);
    if (!ptx::starts_with_any(
            name, {"libnvoptix", "libnvcuvid", "libnvidia-encode", "libnvidia-opticalflow"})) {
      return 0;
    }
    *static_cast<std::string*>(result) = name;
    return 1;
  };
  dl_iterate_phdr(visit, &found);
  return found;
}

void prepare_for(const Entry& entry, std::uintptr_t first) {
  using enum CallTraits::Effect;
  switch (entry.traits.effect) {
    case begins_capture:
      return begin_capture();
    case shares_memory:
      return note_shared_memory();
    case stops_holding:
      return stop_holding(
          text("Holding stopped at a call of ", entry.name, ", which corun cannot follow."));
    case opens_export_table:
      if (const std::string library = library_with_private_calls(); !library.empty()) {
        stop_holding(text("Holding stopped, because corun cannot see the work of ", library, '.'));
      }
      return;
    case marks_stream:
    case configures_stream:
      for (ContextState* const state : all_states()) {
        state->mark_stream(Call{entry}.stream(reinterpret_cast<CUstream>(first)),
                           entry.traits.effect == marks_stream
                               ? ""
                               : "its stream has attributes or managed memory of its own");
      }
      return;
    case unloads: {
      const std::shared_ptr<Image> image = images().find(reinterpret_cast<const void*>(first));
      for (ContextState* const state : all_states()) state->unload(image.get());
      if (image) images().remove(*image);
      return;
    }
    default:
      return;
  }
}

void conclude(const Entry& entry, CUresult status) {
  using enum CallTraits::Effect;
  const CallTraits::Effect effect = entry.traits.effect;
  // After any other error from cuStreamEndCapture, the capture may be going on.
  const bool has_ended = status == CUDA_SUCCESS ||
                         status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                         status == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  if ((effect == begins_capture && status != CUDA_SUCCESS) ||
      (effect == ends_capture && has_ended)) {
    end_capture();
  }
  if (effect == unloads || effect == destroys_context || effect == resets_device) {
    LazyLoad::forget_all();
  }
  if (effect == starts_driver && status != CUDA_SUCCESS) {
    counts().problem.set(text("The CUDA driver did not start: cuInit gave error ",
                              static_cast<int>(status), ". `corun devices` says why."));
  }
}

/// Makes a call after which a context may be gone.
template <class Real>
CUresult end_context(CallTraits::Effect effect, std::uintptr_t first, Real real) {
  const bool is_by_handle = effect == CallTraits::Effect::destroys_context;
  const auto is_meant = [&](const ContextState& state) {
    return is_by_handle ? state.handle == reinterpret_cast<CUcontext>(first)
                        : state.device() == static_cast<CUdevice>(first);
  };
  // Each context that may end stays locked until the call has returned.
  std::function<CUresult()> call = real;
  for (ContextState* const state : all_states()) {
    state->flush();
    if (is_meant(*state)) call = [=] { return state->end(is_by_handle, call); };
  }
  const CUresult status = call();
  if (status == CUDA_SUCCESS && is_by_handle) images().remove(reinterpret_cast<CUcontext>(first));
  return noted(status);
}

/// Some programs set the same limit before each piece of work, which must not cost them its graphs.
template <class Real>
CUresult set_limit(CUlimit limit, Real real) {
  const auto present = [&] {
    static auto* const get =
        real_driver().find_if_present<decltype(::cuCtxGetLimit)>("cuCtxGetLimit");
    std::size_t value = 0;
    return get != nullptr && get(&value, limit) == CUDA_SUCCESS ? std::optional{value}
                                                                : std::nullopt;
  };
  const std::optional<std::size_t> before = present();
  const CUresult status = pass_anywhere(true, real);
  ContextState* const state = current_state();
  if (state != nullptr && status == CUDA_SUCCESS && (!before || present() != before))
    state->revalidate_all();
  return status;
}

template <class Real>
CUresult dispatch(const Entry& entry, const Words& words, Real real) {
  using enum CallTraits::Kind;
  const CallTraits& traits = entry.traits;
  if (traits.effect == CallTraits::Effect::destroys_context ||
      traits.effect == CallTraits::Effect::resets_device) {
    return end_context(traits.effect, words[0], real);
  }
  if (traits.effect == CallTraits::Effect::sets_limit)
    return set_limit(static_cast<CUlimit>(static_cast<unsigned>(words[0])), real);
  if (traits.code_argument) {
    const LazyLoad load{entry, reinterpret_cast<const void*>(words[*traits.code_argument])};
    return noted(real());
  }
  if (traits.kind == polls) return noted(real());
  if (traits.kind == waits) {
    return timed_wait(current_state(), [&] {
      for (ContextState* const state : all_states()) state->flush();
      return noted(real());
    });
  }
  if (traits.kind == flushes) current_state();  // A program allocates long before it launches.
  if (traits.kind != stream_ordered) return pass_anywhere(traits.kind == unknown, real);
  const std::uintptr_t given = traits.stream_argument < 0 ? 0 : words[traits.stream_argument];
  const StreamUse use{.stream = Call{entry}.stream(reinterpret_cast<CUstream>(given)),
                      .may_wait = traits.may_wait};
  return pass_in(current_state(), use, [&](bool /*is_known*/) { return real(); });
}

template <class Indices>
struct AnyFunction;

/// A function that takes the arguments of any of the driver's, and gives them to that one.
template <std::size_t... Indices>
struct AnyFunction<std::index_sequence<Indices...>> {
  template <std::size_t>
  using Word = std::uintptr_t;

  // NOLINTNEXTLINE(bugprone-exception-escape): nothing may unwind through the program's frames
  static CUresult enter(double first, double second, double entry_address,
                        Word<Indices>... words) noexcept {
    const Entry& entry = *std::bit_cast<const Entry*>(entry_address);
    const Words all{words...};
    const auto real = [&] { return Call{entry}(first, second, all[Indices]...); };
    if (bypasses_hooks()) return real();
    check_call(entry, all[0], all[1], all[2]);
    prepare_for(entry, all[0]);
    const CUresult status = dispatch(entry, all, real);
    conclude(entry, status);
    return status;
  }
};

}  // namespace

LazyLoad::LazyLoad(const Entry& entry, const void* code, const char* name) {
  if (bypasses_hooks()) return;
  std::uint64_t key = name != nullptr ? std::hash<std::string_view>{}(name) : 0;
  for (const void* const part : std::array<const void*, 3>{&entry, code, current_context()}) {
    key = mix(key, reinterpret_cast<std::uintptr_t>(part));
  }
  if (lazy_loads[key % lazy_loads.size()] == key) return;
  new_key_ = key;
  for (ContextState* const state : all_states()) state->flush();
}

LazyLoad::~LazyLoad() {
  if (new_key_ != 0) lazy_loads[new_key_ % lazy_loads.size()] = new_key_;
}

void LazyLoad::forget_all() {
  for (auto& key : lazy_loads) key.store(0, std::memory_order_relaxed);
}

void* pass_through_target() {
  return reinterpret_cast<void*>(&AnyFunction<std::make_index_sequence<max_words>>::enter);
}

}  // namespace corun::run::cuda
