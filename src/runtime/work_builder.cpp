#include "runtime/work_builder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/errors.hpp"

namespace corun::detail {
namespace {

using Kind = plan::Task::Kind;
using Memory = Endpoint::Memory;

// A window's first few kernel configs are searched in turn, so that a short one fills no table.
constexpr std::uint32_t unhashed_configs = 4;

graph::Mode graph_mode(Mode mode) {
  using enum graph::Mode;
  static constexpr std::array of_mode{read, write, write, accumulate};
  return of_mode[static_cast<std::size_t>(mode)];
}

bool contains(const Allocation::Extent& extent, std::uint64_t begin, std::uint64_t bytes) {
  const std::uint64_t offset = begin - extent.begin;
  return offset <= extent.bytes && bytes <= extent.bytes - offset;
}

void make_rectangle(const Use& use, graph::Access& access) {
  if (use.pitch < use.bytes) {
    reject("a rectangle's rows are ", use.bytes, " bytes long, but its pitch is ", use.pitch,
           "; the pitch is in bytes");
  }
  if (use.rows > UINT32_MAX || use.pitch > max_bytes / use.rows) {
    reject("a rectangle of ", use.rows, " rows of ", use.pitch, " bytes is larger than any memory");
  }
  if (use.pitch == use.bytes) {
    access.bytes *= use.rows;
  } else {
    access.rows = static_cast<std::uint32_t>(use.rows);
    access.pitch = use.pitch;
  }
}

/// Returns a bit for each argument that declares memory, as `BareLaunch::declared` has them.
std::uint64_t declared_among(std::span<const Argument> arguments) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(arguments.size(), 64); ++i) {
    if (!arguments[i].bare && arguments[i].use_count > 0) bits |= std::uint64_t{1} << i;
  }
  return bits;
}

}  // namespace

WorkBuilder::WorkBuilder(DeviceState& device, const QueueOptions& options)
    : device_{device},
      backend_{device.backend()},
      traits_{backend_.traits()},
      relaxed_math_{options.batch_relaxed_math},
      slot_bytes_{!traits_.stages ? 0 : StagingSize::within(options.staging_bytes).slot_bytes} {}

std::size_t WorkBuilder::ConfigHash::operator()(const ConfigKey& key) const {
  const auto& [x, y, z] = key.block.threads;
  const auto threads = std::uint64_t{x} << 40 ^ std::uint64_t{y} << 20 ^ z;
  return mix(mix(reinterpret_cast<std::uintptr_t>(key.kernel), threads), key.block.variant);
}

void WorkBuilder::end_window(bool keeps_configs) {
  recently_held_ = {};
  last_target_ = last_source_ = {};
  if (keeps_configs) return;
  if (!configs_.empty()) configs_.clear();
  launch_cache_.end_window(work_->kernels);
}

std::shared_ptr<Work> WorkBuilder::exchange(std::shared_ptr<Work> next) {
  if (next) next->slot_bytes = slot_bytes_;
  if (work_) end_window(false);
  for (std::uint32_t i = unhashed_configs; next && i < next->kernels.size(); ++i) {
    configs_[{next->kernels[i].kernel.get(), next->kernels[i].block}] = i;
  }
  return std::exchange(work_, std::move(next));
}

void WorkBuilder::restart(bool release_kernels) {
  const bool keeps_configs = !release_kernels && work_->kernels.size() <= unhashed_configs;
  end_window(keeps_configs);
  keeps_configs ? work_->clear_tasks() : work_->clear();
}

// `owner` may lie in the work's own list of kernels, which a new kernel config moves.
inline std::uint32_t WorkBuilder::config_of(const std::shared_ptr<KernelState>& owner,
                                            const BlockShape& block, const LaunchKey& key,
                                            const std::optional<std::uint64_t>& declared) {
  const KernelState& kernel = *owner;
  const LaunchCache::Entry* const cached = launch_cache_.find(kernel, block);
  const std::uint32_t config = cached != nullptr ? cached->config : find_config(owner, block);
  if (cached != nullptr && key.form == 0 && cached->key.kernel == key.kernel) return config;
  if (cached == nullptr || (key.kernel != nullptr && launch_cache_.find(key) == nullptr)) {
    const KernelState::ImplicitAccesses& implicit = kernel.implicit();
    const bool is_plain = !declared && !implicit.unknown && implicit.accesses.empty();
    launch_cache_.add({key, &kernel, block, config, kernel.layout(), declared, is_plain});
  }
  return config;
}

std::uint32_t WorkBuilder::find_config(const std::shared_ptr<KernelState>& kernel,
                                       const BlockShape& block) {
  const ConfigKey key{kernel.get(), block};
  const auto count = static_cast<std::uint32_t>(work_->configs.size());
  for (std::uint32_t i = 0; i < std::min(count, unhashed_configs); ++i) {
    if (work_->kernels[i].kernel == kernel && work_->kernels[i].block == block) return i;
  }
  if (count >= unhashed_configs) {
    const auto [entry, is_new] = configs_.try_emplace(key, count);
    if (!is_new) return entry->second;
  }
  plan::KernelConfig config{kernel->name(), mix(ConfigHash{}(key), relaxed_math_ ? 1 : 0),
                            block.count()};
  kernel->describe(block, relaxed_math_, config);
  work_->configs.push_back(config);
  work_->kernels.push_back({kernel, block});
  return count;
}

void WorkBuilder::add_launch(const std::shared_ptr<KernelState>& kernel, const Geometry& geometry,
                             std::span<const Argument> arguments, std::uint64_t form) {
  const bool opens_fast_path = form != 0 && !keeps_declarations_;
  check_and_append(kernel, geometry, arguments,
                   opens_fast_path ? key_of(kernel.get(), form, geometry) : LaunchKey{});
}

void WorkBuilder::add_launch(const NativeKernel& kernel, const Geometry& geometry,
                             std::span<const Argument> arguments, std::uint64_t form) {
  // CORUN_CHECK needs each argument's declaration, which the fast path does not keep.
  const LaunchKey key = key_of(kernel.host_address, keeps_declarations_ ? 0 : form, geometry);
  if (const LaunchCache::Entry* const cached = launch_cache_.find(kernel)) {
    return check_and_append(work_->kernels[cached->config].kernel, geometry, arguments, key);
  }
  check_and_append(backend_.find(kernel), geometry, arguments, key);
}

void WorkBuilder::check_and_append(const std::shared_ptr<KernelState>& owner,
                                   const Geometry& geometry, std::span<const Argument> arguments,
                                   const LaunchKey& key) {
  KernelState& kernel = *owner;
  const std::size_t detail = work_->details.size();
  const std::size_t configs = work_->configs.size();
  try {
    if (kernel.domain() != traits_.domain) reject("it was compiled for another device");
    std::optional<std::uint64_t> declared;
    if (std::ranges::any_of(arguments, &Argument::bare)) {
      if (traits_.has_pointers) {
        declared = declared_among(arguments);
      } else {
        arguments = declare_buffers(kernel, arguments);
      }
    }
    const bool declares_memory = add_uses(arguments);
    // A launch that is like a cached one comes here if it takes a buffer or a rectangle.
    const LaunchCache::Entry* const alike = key.form != 0 ? launch_cache_.find(key) : nullptr;
    const bool is_known = alike != nullptr && alike->takes(key.grid);
    const auto& [x, y, z] = key.grid;
    const auto [block, blocks] = is_known ? KernelState::CheckedLaunch{alike->block, x * y * z}
                                          : kernel.check(geometry, arguments);
    if (blocks == 0) return abandon_task(detail);

    kernel.pack(geometry, block, arguments, work_->details);
    for (const graph::Access& access : kernel.implicit().accesses) add_access(access);
    if (declared) {
      kernel.footprint_program(false);
      work_->bare_launches.push_back({work_->accesses.tasks(), *declared});
    }
    const std::uint32_t config = is_known ? alike->config : config_of(owner, block, key, declared);
    end_task({Kind::launch, config, blocks, detail},
             declared || !declares_memory || kernel.implicit().unknown);
  } catch (const Error& error) {
    abandon_task(detail);
    fail(error.code(), "cannot launch ", kernel.name(), ": ", error.what());
  } catch (...) {
    abandon_task(detail);
    throw;
  }
  if (keeps_declarations_ || work_->configs.size() > configs) add_declarations(arguments);
}

// Where there are no footprints, a bare slice counts as a whole, and a struct holds no pointers.
std::span<const Argument> WorkBuilder::declare_buffers(const KernelState& kernel,
                                                       std::span<const Argument> arguments) {
  declared_arguments_.assign(arguments.begin(), arguments.end());
  declared_uses_.resize(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Argument& argument = declared_arguments_[i];
    if (!argument.bare || argument.use_count == 0) continue;
    argument.bare = false;
    Use& use = declared_uses_[i] = *argument.uses;
    const Allocation* const buffer = use.base.allocation;
    const bool is_ours = buffer != nullptr && buffer->domain() == traits_.domain;
    use.mode = is_ours && kernel.only_reads(i, *buffer) ? Mode::in : Mode::inout;
    argument.uses = &use;
  }
  return declared_arguments_;
}

[[gnu::always_inline]] inline bool WorkBuilder::add_uses(std::span<const Argument> arguments) {
  bool declared = false;
  for (const Argument& argument : arguments) {
    try {
      if (argument.kind > Argument::Kind::local)
        reject("chunk_length and chunk_offset are for map");
      for (const Use& use : std::span{argument.uses, argument.use_count}) {
        if (!traits_.has_pointers && use.base.allocation == nullptr && use.base.at != 0) {
          reject("this device has no raw pointers; pass a Buffer or a slice of one");
        }
        if (!argument.bare) {
          add_use(use);
          declared = true;
        } else if (use.base.allocation != nullptr) {
          hold(*use.base.allocation);
        }
      }
    } catch (const Error& error) {
      fail(error.code(), "argument ", &argument - arguments.data() + 1, ": ", error.what());
    }
  }
  return declared;
}

const LaunchCache::Entry* WorkBuilder::recall_launch(const LaunchKey& key) {
  return launch_cache_.recall(key, [this](const auto& kernel, const BlockShape& block) {
    return find_config(kernel, block);
  });
}

[[gnu::flatten]] ArgumentSlot WorkBuilder::add_cached_launch(const LaunchKey& key,
                                                             std::span<const PlainRange> ranges,
                                                             bool may_recall) {
  static_assert(max_bytes <= call_order_token, "a plain range must not reach a token");
  const LaunchCache::Entry* entry = launch_cache_.find(key);
  if (entry == nullptr && may_recall) entry = recall_launch(key);
  if (entry == nullptr || !entry->takes(key.grid)) return {};

  Work& work = *work_;
  const std::size_t detail = work.details.size();
  try {
    const ArgumentSlot slot{entry->layout->add(key.grid, key.shared_bytes, work.details),
                            entry->layout->offsets.data()};
    graph::Access* next = work.accesses.extend(ranges.size());
    for (const auto& [begin, bytes, mode] : ranges) *next++ = {begin, bytes, graph_mode(mode)};
    bool barrier = false;
    if (!entry->is_plain) {
      const KernelState::ImplicitAccesses& implicit = entry->kernel->implicit();
      for (const graph::Access& access : implicit.accesses) work.accesses.add(access);
      if (entry->declared) work.bare_launches.push_back({work.accesses.tasks(), *entry->declared});
      barrier = entry->declared || implicit.unknown;
    }
    const auto& [x, y, z] = key.grid;
    work.add_task({Kind::launch, entry->config, x * y * z, detail}, barrier);
    return slot;
  } catch (...) {
    abandon_task(detail);
    throw;
  }
}

void WorkBuilder::end_repeated_launch(std::size_t task, std::uint64_t blocks, std::size_t detail,
                                      bool declares_memory) {
  const std::uint32_t config = work_->tasks[task].config;
  const KernelState::ImplicitAccesses& implicit = work_->kernels[config].kernel->implicit();
  for (const graph::Access& access : implicit.accesses) add_access(access);
  end_task({Kind::launch, config, blocks, detail}, !declares_memory || implicit.unknown);
}

void WorkBuilder::add_declarations(std::span<const Argument> arguments) {
  const std::uint32_t task = work_->accesses.tasks() - 1;
  for (std::uint32_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].bare) continue;
    const std::span uses{arguments[i].uses, arguments[i].use_count};
    for (std::uint32_t j = 0; j < uses.size(); ++j)
      work_->declarations.push_back({task, i + 1, uses.size() > 1 ? j + 1 : 0, uses[j]});
  }
}

void WorkBuilder::add_copy(const Span& to, const Span& from) {
  if (to.bytes != from.bytes) {
    reject("cannot copy ", from.bytes, " bytes to a destination of ", to.bytes,
           "; slice one of them, or give a count");
  }
  if (to.bytes == 0) return;
  Allocation::Extent target_memory = last_target_;
  Allocation::Extent source_memory = last_source_;
  const Copy copy{locate(to, target_memory), locate(from, source_memory), to.bytes};
  const std::uint64_t target = flat_address(copy.to.place);
  const std::uint64_t source = flat_address(copy.from.place);
  if (std::max(target, source) - std::min(target, source) < copy.bytes) {
    reject("cannot copy ", copy.bytes, " bytes: the source and the destination overlap");
  }
  const bool from_host = copy.from.memory != Memory::device;
  const bool pageable = copy.to.memory == Memory::pageable || copy.from.memory == Memory::pageable;
  if (from_host && copy.to.memory != Memory::device) {
    return all_or_nothing([&] {
      add_ends(copy, false);
      add_host_call([copy](void*) { std::memcpy(copy.to.host(), copy.from.host(), copy.bytes); });
    });
  }

  // A staged copy goes in chunks that each fit a slot, so that one is packed while the last is
  // sent.
  const bool staged = pageable && slot_bytes_ > 0;
  const std::size_t chunk = staged ? slot_bytes_ - 2 * plan::pack_alignment : copy.bytes;
  const Kind kind = staged ? (from_host ? Kind::upload : Kind::download)
                           : (from_host && slot_bytes_ > 0 ? Kind::pinned_upload : Kind::copy);
  // Both ends are in range by now, so only the first chunk can be rejected.
  for (std::size_t done = 0; done < copy.bytes; done += chunk) {
    Copy part{copy.to, copy.from, std::min(chunk, copy.bytes - done)};
    part.to.place.at += done;
    part.from.place.at += done;
    all_or_nothing([&] {
      add_ends(part, to.symbol != nullptr);
      add_task(kind, part);
    });
  }
  last_target_ = target_memory;
  last_source_ = source_memory;
}

void WorkBuilder::add_fill(const Span& to, std::span<const std::byte> pattern) {
  if (to.bytes == 0) return;
  Allocation::Extent target_memory = last_target_;
  all_or_nothing([&] {
    const Endpoint target = locate(to, target_memory);
    add_target(target.place, to.bytes, to.symbol != nullptr);
    Fill fill{target.place, to.bytes, {}, pattern.size()};
    std::ranges::copy(pattern, fill.pattern.begin());
    if (target.memory == Memory::device) return add_task(Kind::fill, fill);
    const auto fill_on_host = [fill, first = target.host()](void*) {
      // What is filled so far is the source for the next part, until that would leave the cache.
      constexpr std::size_t longest_part = std::size_t{16} << 10;
      std::memcpy(first, fill.pattern.data(), fill.pattern_bytes);
      for (std::size_t at = fill.pattern_bytes, part = 0; at < fill.bytes; at += part) {
        part = std::min({at, longest_part, fill.bytes - at});
        std::memcpy(first + at, first, part);
      }
    };
    add_host_call(fill_on_host);
  });
  last_target_ = target_memory;
}

void WorkBuilder::add_call(Call call, bool in_order, std::span<const Use> uses) {
  if (call.api != Api::host && call.api != traits_.api) {
    reject("the called function takes a stream of another API than ", backend_.info().id, "'s");
  }
  all_or_nothing([&] {
    for (const Use& use : uses) add_use(use);
    if (in_order) add_access({call_order_token, 1, graph::Mode::write});
    work_->calls.push_back(std::move(call));
    end_task({.kind = Kind::call, .detail = work_->calls.size() - 1}, uses.empty());
  });
}

void WorkBuilder::add_captured(const Capture& capture, bool in_order, std::span<const Use> uses) {
  // Memory that they all write keeps a call's commands in their order.
  const auto is_written = [](const Use& use) {
    return (use.mode == Mode::out || use.mode == Mode::inout) && use.bytes > 0 && use.rows > 0;
  };
  in_order = in_order || (capture.commands.size() > 1 && std::ranges::none_of(uses, is_written));
  if (!capture.commands.empty()) work_->held.push_back(capture.owner);
  for (const Capture::Command& command : capture.commands) {
    all_or_nothing([&] {
      if (in_order) add_access({call_order_token, 1, graph::Mode::write});
      if (const auto* launch = std::get_if<Capture::Launch>(&command)) {
        return add_captured_launch(*launch, uses);
      }
      for (const Use& use : uses) add_use(use);
      if (const auto* copy = std::get_if<Copy>(&command)) {
        add_ends(*copy, false);
        return add_task(Kind::copy, *copy, uses.empty());
      }
      const Fill& fill = std::get<Fill>(command);
      add_target(fill.to, fill.bytes, false);
      add_task(Kind::fill, fill, uses.empty());
    });
  }
}

// The first argument declares the memory of the whole call. With none, the launch is a barrier.
void WorkBuilder::add_captured_launch(const Capture::Launch& launch, std::span<const Use> uses) {
  std::vector<Argument> arguments;
  arguments.reserve(launch.arguments.size());
  for (const std::vector<std::byte>& value : launch.arguments) {
    arguments.push_back({Argument::Kind::bytes, value.size(), value.data(), uses.data(),
                         arguments.empty() ? uses.size() : 0});
  }
  // A barrier has to keep the call's buffers alive too.
  if (arguments.empty()) {
    for (const Use& use : uses) add_use(use);
  }
  check_and_append(launch.kernel, launch.geometry, arguments, {});
}

Endpoint WorkBuilder::locate(const Span& span, Allocation::Extent& device_memory) {
  if (span.place.allocation != nullptr ||
      (span.symbol == nullptr && contains(device_memory, span.place.at, span.bytes))) {
    return {span.place, Memory::device};
  }
  const Endpoint found = backend_.locate(span, device_memory);
  return found.memory == Memory::pageable && device_.is_lent_pinned(span)
             ? Endpoint{span.place, Memory::pinned}
             : found;
}

void WorkBuilder::add_ends(const Copy& copy, bool to_symbol) {
  add_target(copy.to.place, copy.bytes, to_symbol);
  add_use({.base = copy.from.place, .bytes = copy.bytes, .mode = Mode::in});
}

void WorkBuilder::add_target(const Place& place, std::size_t bytes, bool is_symbol) {
  add_use({.base = place, .bytes = bytes, .mode = Mode::out});
  // Kernels whose variables cannot be listed read this token. Writes to symbols need no order among
  // themselves, which is just what `accumulate` says.
  if (is_symbol) add_access({symbols_token, 1, graph::Mode::accumulate});
}

// Inlined for a plain range that is valid, of which a launch has several.
[[gnu::always_inline]] inline void WorkBuilder::add_use(const Use& use) {
  if (use.rows != 1 || use.bytes == 0) return add_any_use(use);
  std::uint64_t begin = use.base.at + use.first;
  if (Allocation* const allocation = use.base.allocation) {
    hold(*allocation);
    if (!contains({0, allocation->bytes()}, begin, use.bytes)) return add_any_use(use);
    begin += allocation->begin();
  } else if (use.base.at == 0 || begin >= call_order_token) {
    return add_any_use(use);
  }
  add_access({begin, use.bytes, graph_mode(use.mode)}, use.base.allocation);
}

void WorkBuilder::add_any_use(const Use& use) {
  Allocation* const allocation = use.base.allocation;
  if (allocation != nullptr) hold(*allocation);
  if (use.bytes == 0 || use.rows == 0) return;

  graph::Access access{flat_address(use.base) + use.first, use.bytes, graph_mode(use.mode)};
  if (use.rows > 1) make_rectangle(use, access);
  if (allocation != nullptr) {
    const std::uint64_t offset = access.begin - allocation->begin();
    const std::uint64_t bytes = access.end() - access.begin;
    if (!contains({0, allocation->bytes()}, offset, bytes)) {
      reject(bytes, " bytes from byte ", static_cast<std::int64_t>(offset),
             " are out of range: the buffer has ", allocation->bytes());
    }
  } else if (use.base.at == 0) {
    reject("a null pointer is said to have ", use.bytes, " bytes behind it");
  } else if (access.begin >= call_order_token) {
    reject("a range starts outside the address space");
  }
  add_access(access, allocation);
}

// It is inlined because a copy of an access that was just stored in parts would stall.
[[gnu::always_inline]] inline void WorkBuilder::add_access(const graph::Access& access,
                                                           const Allocation* allocation) {
  work_->accesses.add(access);
  if (traits_.shares_allocations) return;
  if (allocation == nullptr) return work_->stream_accesses.add(access);
  const auto mode = access.mode == graph::Mode::read ? access.mode : graph::Mode::write;
  work_->stream_accesses.add({allocation->whole().begin, allocation->whole().bytes, mode});
}

[[gnu::always_inline]] inline void WorkBuilder::hold(Allocation& allocation) {
  const auto slot = mix(0, reinterpret_cast<std::uintptr_t>(&allocation)) % recently_held_.size();
  if (recently_held_[slot] == &allocation) return;
  add_to_held(allocation);
  recently_held_[slot] = &allocation;
}

void WorkBuilder::add_to_held(Allocation& allocation) {
  if (allocation.domain() != traits_.domain) reject("the buffer belongs to another device");
  work_->held.push_back(allocation.shared_from_this());
}

void WorkBuilder::add_host_call(std::function<void(void*)> function) {
  work_->calls.push_back({Api::host, std::move(function)});
  end_task({.kind = Kind::call, .detail = work_->calls.size() - 1}, false);
}

template <class Detail>
void WorkBuilder::add_task(Kind kind, const Detail& detail, bool barrier) {
  const std::size_t offset = work_->details.size();
  std::memcpy(work_->details.append(sizeof detail), &detail, sizeof detail);
  end_task({.kind = kind, .size = detail.bytes, .detail = offset}, barrier);
}

[[gnu::always_inline]] inline void WorkBuilder::end_task(const plan::Task& task, bool barrier) {
  work_->add_task(task, barrier);
  if (!traits_.shares_allocations) work_->stream_accesses.end_task(barrier);
}

void WorkBuilder::abandon_task(std::size_t details_size) {
  work_->details.truncate(details_size);
  work_->accesses.abandon_task();
  work_->stream_accesses.abandon_task();
  std::vector<BareLaunch>& bare = work_->bare_launches;
  if (!bare.empty() && bare.back().task == work_->accesses.tasks()) bare.pop_back();
}

}  // namespace corun::detail
