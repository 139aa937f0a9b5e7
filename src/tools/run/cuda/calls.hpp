// What each function of the CUDA driver means for held work, by its name.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace corun::run::cuda {

/// How a call is passed through.
struct CallTraits {
  enum class Kind : std::uint8_t {
    unknown,  ///< It may put any work in any stream.
    direct,   ///< Held work cannot affect it, nor it held work, so the program calls it unhooked.
    polls,    ///< It needs no flush either, but a fault may show in its result.
    flushes,  ///< It must come after held work, and enqueues nothing.
    waits,    ///< It waits for work that has been issued.
    stream_ordered,  ///< It puts work in one stream.
  };

  /// What the interposer must do besides.
  enum class Effect : std::uint8_t {
    none,
    starts_driver,
    begins_capture,
    ends_capture,
    unloads,            ///< Its first argument is a module or a library.
    destroys_context,   ///< Its first argument is the context.
    resets_device,      ///< Its first argument is a device, whose primary context may end.
    marks_stream,       ///< Its first argument is a stream that is no longer like a new one.
    configures_stream,  ///< Besides, work in that stream may now run differently from other work.
    sets_limit,         ///< Its first argument is a limit, which graphs may keep from their build.
    shares_memory,      ///< Other devices or processes may watch device memory from now on.
    opens_export_table,
    stops_holding,  ///< The interposer cannot follow what it does.
  };

  static constexpr std::int8_t default_stream = -1;

  Kind kind = Kind::unknown;
  Effect effect = Effect::none;
  /// These two describe stream-ordered work. Work may wait if it could depend on what the host or
  /// another stream does later.
  std::int8_t stream_argument = default_stream;
  bool may_wait = true;
  /// If the call may load code lazily, this argument is the library, module or kernel that has it.
  std::optional<std::uint8_t> code_argument;
  bool per_thread = false;  ///< Stream 0 is the per-thread default stream, and not the legacy one.
};

/// Returns a symbol without its suffix `_ptsz` or `_ptds`.
std::string_view without_stream_suffix(std::string_view symbol);

/// `is_exact` is false for a name from cuGetProcAddress, which tells nothing about the arguments.
/// This allocates nothing, so the dynamic linker may call it.
CallTraits traits_of(std::string_view symbol, bool is_exact);

}  // namespace corun::run::cuda
