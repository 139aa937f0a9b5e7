#include "run_cuda/subject/generator.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

constexpr unsigned buffer_words = 64;
constexpr unsigned max_streams = 24;

/// A vector clock: for each stream ever made, how many of its commands are known to come before.
struct Clock {
  unsigned ticks[max_streams]{};

  void merge(const Clock& other) {
    for (unsigned i = 0; i < max_streams; ++i) ticks[i] = std::max(ticks[i], other.ticks[i]);
  }
};

/// One thread's random program. Before each command it adds only the order that the command needs,
/// so whatever order an interposer loses is likely to matter.
class Program {
 public:
  /// Other programs may use `shared`, a non-blocking stream, and the legacy stream meanwhile.
  Program(unsigned seed, CUstream shared) : random_{seed} {
    streams_ = {{.handle = nullptr, .blocking = true}, {.handle = shared}};
    for (unsigned count = below(7); count > 0; --count) add_stream();
    uses_legacy_ = one_in(2);
    host_memory_ = one_in(3);
    for (unsigned count = 2 + below(5); count > 0; --count) buffers_.push_back(new_buffer());
    events_.resize(3);
    for (Event& event : events_) event.handle = new_event(one_in(2) ? 0 : CU_EVENT_DISABLE_TIMING);
  }

  std::uint64_t run() {
    for (unsigned steps = 4 + below(12); steps > 0; --steps) step();
    for (unsigned i = 0; i < buffers_.size(); ++i) check({i, 0, buffer_words});
    for (unsigned i = 0; i < buffers_.size(); ++i) free_buffer(i);
    for (unsigned i = 2; i < streams_.size(); ++i) {
      if (!streams_[i].destroyed) cuStreamDestroy(streams_[i].handle);
    }
    for (const Event& event : events_) cuEventDestroy(event.handle);
    cuCtxSynchronize();
    pointers_.free();
    return hash_;
  }

 private:
  struct Stream {
    CUstream handle;
    bool blocking = false;
    bool destroyed = false;
    Clock clock;
  };
  struct Event {
    CUevent handle = nullptr;
    Clock clock;
  };
  struct Range {
    unsigned buffer;
    unsigned first;
    unsigned count;

    [[nodiscard]] bool overlaps(const Range& other) const {
      return buffer == other.buffer && first < other.first + other.count &&
             other.first < first + count;
    }
  };
  struct Access {
    Range range;
    bool writes;
    unsigned stream = 0;
    unsigned tick = 0;
  };

  unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }
  bool one_in(unsigned count) { return below(count) == 0; }
  Slice slice(const Range& range) { return buffers_[range.buffer].part(range.first, range.count); }

  Range any_range(unsigned count) {
    const unsigned first =
        one_in(2) ? below(buffer_words / count) * count : below(buffer_words - count + 1);
    return {below(buffers_.size()), first, count};
  }

  Range range_apart_from(const Range& other, unsigned count) {
    for (;;) {
      if (const Range range = any_range(count); !range.overlaps(other)) return range;
    }
  }

  unsigned any_stream() {
    for (;;) {
      const unsigned i = below(streams_.size());
      if (!streams_[i].destroyed && (i != 0 || uses_legacy_)) return i;
    }
  }

  void add_stream() {
    const bool blocking = one_in(2);
    const unsigned flags = blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    CUstream handle = nullptr;
    if (one_in(8)) {
      cuStreamCreateWithPriority(&handle, flags, -1);
    } else {
      handle = new_stream(flags);
    }
    streams_.push_back({.handle = handle, .blocking = blocking});
  }

  /// Returns what the stream's next command would follow.
  [[nodiscard]] Clock implied_for(unsigned i) const {
    Clock clock = streams_[i].clock;
    clock.merge(host_);
    if (streams_[i].blocking) clock.merge(streams_[0].clock);
    for (const Stream& other : streams_) {
      if (i == 0 && other.blocking) clock.merge(other.clock);
    }
    return clock;
  }

  /// Call it when the stream is given a command.
  Clock& next_on(unsigned i) { return streams_[i].clock = implied_for(i); }

  void record(Event& event, unsigned i) {
    cuEventRecord(event.handle, streams_[i].handle);
    event.clock = next_on(i);
  }

  void wait(unsigned i, const Event& event) {
    cuStreamWaitEvent(streams_[i].handle, event.handle, 0);
    next_on(i).merge(event.clock);
  }

  void synchronize(unsigned i) {
    if (streams_[i].destroyed || one_in(4)) {
      cuCtxSynchronize();
      for (const Stream& stream : streams_) host_.merge(stream.clock);
    } else if (one_in(3)) {
      record(events_[0], i);
      cuEventSynchronize(events_[0].handle);
      host_.merge(events_[0].clock);
    } else {
      cuStreamSynchronize(streams_[i].handle);
      host_.merge(streams_[i].clock);
    }
  }

  /// Orders the stream's next command after all that conflicts with it, and returns the stream.
  CUstream prepare(unsigned i, std::initializer_list<Access> accesses) {
    Clock known = implied_for(i);
    for (const Access& earlier : accesses_) {
      if (earlier.tick <= known.ticks[earlier.stream]) continue;
      for (const Access& access : accesses) {
        if (!(access.writes || earlier.writes) || !access.range.overlaps(earlier.range)) continue;
        if (streams_[earlier.stream].destroyed || one_in(8)) {
          synchronize(earlier.stream);
        } else {
          Event& event = events_[below(events_.size())];
          record(event, earlier.stream);
          wait(i, event);
        }
        known = implied_for(i);
        break;
      }
    }
    const unsigned tick = ++next_on(i).ticks[i];
    for (const Access& access : accesses)
      accesses_.push_back({access.range, access.writes, i, tick});
    return streams_[i].handle;
  }

  Buffer new_buffer() {
    using enum Buffer::Kind;
    const Buffer::Kind kind = host_memory_ && one_in(3) ? (one_in(2) ? mapped : managed)
                              : one_in(5)               ? pooled
                                                        : device;
    CUstream stream = streams_[any_stream()].handle;
    Buffer buffer{buffer_words, kind, below(1000), stream};
    if (kind == pooled) cuStreamSynchronize(stream);
    return buffer;
  }

  void free_buffer(unsigned index) {
    const Buffer& buffer = buffers_[index];
    // Other memory is freed by a call that waits for the device.
    const bool is_ordered = buffer.kind() == Buffer::Kind::pooled;
    buffer.free(is_ordered ? prepare(any_stream(), {{{index, 0, buffer_words}, true}}) : nullptr);
    std::erase_if(accesses_, [&](const Access& access) { return access.range.buffer == index; });
  }

  void check(const Range& range) {
    const unsigned i = any_stream();
    hash_ = hash_ * 31 + slice(range).check(prepare(i, {{range, false}}));
    host_.merge(streams_[i].clock);
  }

  void indirect_command(unsigned i, const Range& out) {
    if (pointers_used_ == pointers_.count() / 2) return;
    const CUdeviceptr pointer = pointers_.address + sizeof(CUdeviceptr) * pointers_used_++;
    const Slice words = slice(out);
    CUstream stream = prepare(i, {{out, true}});
    if (one_in(4)) {
      cuMemcpyHtoDAsync(pointer, &words.address, sizeof words.address, stream);
    } else {
      cuMemsetD32Async(pointer, static_cast<unsigned>(words.address), 1, stream);
      kernels().launch("store", stream, {}, pointer + 4,
                       static_cast<unsigned>(words.address >> 32));
    }
    kernels().advance_indirectly(stream, words, pointer);
  }

  static constexpr unsigned command_kinds = 14;

  void command(unsigned kind, unsigned i, const Range& out) {
    const Launcher& launcher = kernels();
    const Slice words = slice(out);
    const Range input = range_apart_from(out, out.count);
    const auto alone = [&] { return prepare(i, {{out, true}}); };
    const auto with_input = [&] { return prepare(i, {{out, true}, {input, false}}); };
    const unsigned salt = below(1000);
    switch (kind) {
      case 0:
        return launcher.blend(with_input(), words, words, slice(input));
      case 1: {
        const Range second = salt % 2 == 0 ? input : range_apart_from(out, out.count);
        CUstream stream = prepare(i, {{out, true}, {input, false}, {second, false}});
        return launcher.blend(stream, words, slice(input), slice(second));
      }
      case 2: {
        const unsigned width = 1 + salt % std::min(out.count, 3U);
        return launcher.advance_tile(alone(), words, width + salt % 4, width);
      }
      case 3:
        if (out.count != 8) break;
        return launcher.reverse(alone(), words);
      case 4:
        return launcher.add_up(with_input(), words.part(0, 1), slice(input));
      case 5:
        return launcher.gather(with_input(), words, slice(input));
      case 6:
        return launcher.advance_displaced(alone(), words, slice(input).address);
      case 7:
        return indirect_command(i, out);
      case 8:
        return fill(alone(), words.part(0, 1 + salt % out.count), salt);
      case 9:
        return copy(with_input(), words, slice(input));
      case 10:
        if (salt % 4 != 0) break;
        return upload(alone(), words.part(0, 1 + salt % out.count), salt);
      default:
        break;
    }
    launcher.advance(alone(), words, salt);
  }

  /// A burst has a few kinds of commands. They go to neighbouring slices, to one slice, or
  /// anywhere.
  void burst() {
    const std::array kinds{below(command_kinds), below(command_kinds), below(command_kinds)};
    const unsigned kind_count = 1 + below(3);
    const unsigned pattern = below(4);
    const unsigned count = one_in(2) ? 8 : 1 + below(16);
    const unsigned slices = buffer_words / count;
    const Range start = any_range(count);
    std::vector<unsigned> streams(one_in(2) ? 1 : 1 + below(8));
    for (unsigned& stream : streams) stream = any_stream();
    const unsigned length = one_in(60) ? 300 + below(900) : 1 + below(24);
    for (unsigned n = 0; n < length; ++n) {
      const unsigned item = n / kind_count % slices;
      const Range out = pattern == 0   ? start
                        : pattern == 1 ? any_range(count)
                                       : Range{start.buffer, item * count, count};
      command(kinds[n % kind_count], streams[item % streams.size()], out);
      if (n % 64 == 63) forget_ordered_accesses();
    }
  }

  /// Waits after each launch, for long enough that its stream is prepared ahead. The stream's last
  /// launch comes after other work and another wait, which may have undone that.
  void synchronous_loop() {
    const unsigned i = any_stream();
    const auto launch = [&] {
      const Range out = any_range(8);
      kernels().advance(prepare(i, {{out, true}}), slice(out), below(1000));
    };
    forget_ordered_accesses();
    for (unsigned turns = 34 + below(8); turns > 0; --turns) {
      launch();
      cuStreamSynchronize(streams_[i].handle);
      host_.merge(streams_[i].clock);
    }
    step();
    synchronize(any_stream());
    if (!streams_[i].destroyed) launch();
  }

  /// A long burst would otherwise take quadratic time.
  void forget_ordered_accesses() {
    std::vector<Access> kept;
    std::ranges::reverse(accesses_);
    for (const Access& access : accesses_) {
      const auto repeats = [&](const Access& later) {
        return later.stream == access.stream && later.writes >= access.writes &&
               later.range.buffer == access.range.buffer &&
               later.range.first == access.range.first && later.range.count == access.range.count;
      };
      if (access.tick > host_.ticks[access.stream] && std::ranges::none_of(kept, repeats)) {
        kept.push_back(access);
      }
    }
    accesses_.assign(kept.rbegin(), kept.rend());
  }

  void replace_stream() {
    const unsigned i = any_stream();
    if (i < 2 || streams_.size() == max_streams) return;
    cuStreamDestroy(streams_[i].handle);
    streams_[i].destroyed = true;
    add_stream();
  }

  void step() {
    switch (below(16)) {
      case 0:
        return check(any_range(1 + below(buffer_words)));
      case 1:
        return synchronize(any_stream());
      case 2: {
        const unsigned i = any_stream();
        return record(events_[below(events_.size())], i);
      }
      case 3: {
        const Event& event = events_[below(events_.size())];
        const unsigned i = any_stream();
        // The event may never have been recorded, so nothing relies on this wait.
        return cuStreamWaitEvent(streams_[i].handle, event.handle, 0);
      }
      case 4:
      case 5:
        return replace_stream();
      case 6: {
        const unsigned index = below(buffers_.size());
        free_buffer(index);
        buffers_[index] = new_buffer();
        return;
      }
      case 7:
        return on_threads(1, [&](unsigned /*thread*/) { burst(); });
      case 8:
        return one_in(2) ? synchronous_loop() : burst();
      default:
        return burst();
    }
  }

  std::mt19937 random_;
  bool uses_legacy_ = false;
  bool host_memory_ = false;
  /// The first is the legacy stream, and the second the shared one.
  std::vector<Stream> streams_;
  std::vector<Event> events_;
  std::vector<Buffer> buffers_;
  Buffer pointers_{256};
  unsigned pointers_used_ = 0;
  std::vector<Access> accesses_;
  Clock host_;
  std::uint64_t hash_ = 0;
};

}  // namespace

std::uint64_t run_generated(unsigned seed) {
  CUstream shared = new_stream();
  std::array<std::uint64_t, 3> hashes{};
  const auto run = [&](unsigned thread) {
    hashes[thread] = Program{3 * seed + thread, shared}.run();
  };
  if (seed % 8 == 7) {
    on_threads(3, run);
  } else {
    run(0);
  }
  cuStreamDestroy(shared);
  return hashes[0] ^ hashes[1] ^ hashes[2];
}

}  // namespace corun::subject
