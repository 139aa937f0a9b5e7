#include "runtime/map/chunks.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "runtime/internal.hpp"
#include "support/clock.hpp"

namespace corun::detail {
namespace {

constexpr std::size_t longest_ring = 8;
constexpr std::size_t shortest_ring = 2;
// Just under a staging slot, so that each array's chunk is one transfer.
constexpr std::size_t usual_chunk_bytes = (std::size_t{8} << 20) - 4096;
// Pinned memory needs no slot, and each transfer leaves the link idle for a moment.
constexpr std::size_t pinned_chunk_bytes = std::size_t{24} << 20;
constexpr std::size_t min_chunk_bytes = std::size_t{1} << 20;
// This is within what any OpenCL device promises for one buffer.
constexpr std::size_t in_place_chunk_bytes = std::size_t{128} << 20;

bool is_read(Mode mode) { return mode != Mode::out; }
bool is_written(Mode mode) { return mode != Mode::in; }

}  // namespace

Chunks::Chunks(QueueState& queue, std::shared_ptr<KernelState> kernel, const Domain& domain,
               std::span<const Argument> arguments)
    : queue_{queue},
      backend_{queue.device()->backend()},
      kernel_{std::move(kernel)},
      domain_{domain},
      arguments_{arguments.begin(), arguments.end()} {
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    if (arguments_[i].bare) reject("argument ", i + 1, " is bare, but a map needs declarations");
    if (arguments_[i].kind == Argument::Kind::pointer) add_array(i);
  }
  if (domain.rows == 0 || domain.width == 0) return;
  if (arrays_.empty()) reject("none of its arguments is a host array");
  check_overlaps();
  in_place_ = backend_.info().shares_host_memory && domain.halo == 0;
  size_chunks();

  for (const Argument& argument : arguments_) {
    const bool is_length = argument.kind == Argument::Kind::chunk_length;
    if (!is_length && argument.kind != Argument::Kind::chunk_offset) continue;
    const std::size_t largest =
        is_length ? std::min(domain.rows, chunk_rows_ + 2 * domain.halo) : domain.rows - 1;
    if (largest > argument.scale) {
      reject("a chunk's ", is_length ? "length" : "offset", " can be ", largest,
             ", which its type cannot hold");
    }
  }
}

void Chunks::add_array(std::size_t position) {
  const Use& use = *arguments_[position].uses;
  const Span span{use.base, use.bytes};
  Allocation::Extent unused{};
  const Endpoint::Memory memory = use.base.allocation != nullptr
                                      ? Endpoint::Memory::device
                                      : backend_.locate(span, unused).memory;
  if (memory == Endpoint::Memory::device) {
    if (is_written(use.mode) && domain_.halo > 0) {
      reject("argument ", position + 1,
             " is written and not cut into chunks, so a halo would count twice in it");
    }
    return;
  }
  const std::size_t each = arguments_[position].scale;
  std::size_t wanted = 0;
  if (use.first != 0 || use.rows != 1 || use.mode == Mode::accumulate) {
    reject("argument ", position + 1,
           ": a host array is in(), out() or inout(), with a plain count");
  }
  if (__builtin_mul_overflow(domain_.rows, domain_.width, &wanted) || use.bytes / each != wanted) {
    reject("argument ", position + 1, " has ", use.bytes / each, " elements, but the map is over ",
           domain_.rows, domain_.two_dimensional ? text(" rows of ", domain_.width) : "");
  }
  arrays_.push_back({position, Endpoint{use.base, {}}.host(), domain_.width * each, use.mode,
                     memory == Endpoint::Memory::pinned || queue_.device()->is_lent_pinned(span)});
}

void Chunks::check_overlaps() {
  for (const Array& a : arrays_) {
    for (const Array& b : arrays_) {
      const bool overlap = a.host < b.host + domain_.rows * b.row_bytes &&
                           b.host < a.host + domain_.rows * a.row_bytes;
      if (!overlap || !is_written(a.mode) || (&a == &b && a.mode == Mode::out)) continue;
      if (a.host != b.host || a.row_bytes != b.row_bytes || (&a != &b && is_written(b.mode))) {
        reject(
            "arguments ", std::min(a.argument, b.argument) + 1, " and ",
            std::max(a.argument, b.argument) + 1,
            " overlap; an output may be the very same array as an input, or apart from all others");
      }
      overwrites_input_ = true;
    }
  }
}

void Chunks::size_chunks() {
  std::size_t widest = 1;
  std::size_t all = 0;
  for (const Array& array : arrays_) {
    widest = std::max(widest, array.row_bytes);
    all += array.row_bytes;
  }
  const std::size_t halo = std::min(domain_.halo, domain_.rows);
  // Short arrays are still cut in eight, so that their phases overlap.
  const std::size_t most =
      std::ranges::all_of(arrays_, &Array::pinned) ? pinned_chunk_bytes : usual_chunk_bytes;
  const std::size_t bytes = in_place_
                                ? in_place_chunk_bytes
                                : std::clamp(domain_.rows * widest / 8, min_chunk_bytes, most);
  // A chunk is no shorter than its halo, so only its neighbours need its rows.
  const std::size_t least = std::max<std::size_t>(halo, 1);
  chunk_rows_ = std::max(bytes / widest - std::min(2 * halo, bytes / widest), least);
  if (!in_place_) {
    const std::size_t room = domain_.device_bytes / std::max(all, widest);
    if (room / shortest_ring < least + 2 * halo) {
      reject("it needs ", shortest_ring * (least + 2 * halo) * all,
             " bytes of device memory, but may use ", domain_.device_bytes);
    }
    ring_size_ = std::clamp(room / (chunk_rows_ + 2 * halo), shortest_ring, longest_ring);
    chunk_rows_ = std::min(chunk_rows_, room / ring_size_ - 2 * halo);
  }
  // A round number leaves the kernel a good choice of block.
  const std::size_t round = std::min<std::size_t>(std::bit_floor(chunk_rows_), 1024);
  chunk_rows_ = std::max(chunk_rows_ / round * round, least);
}

std::size_t Chunks::upload_bytes_per_row() const {
  std::size_t bytes = 0;
  for (const Array& array : arrays_) bytes += is_read(array.mode) ? array.row_bytes : 0;
  return bytes;
}

std::size_t Chunks::download_bytes_per_row() const {
  std::size_t bytes = 0;
  for (const Array& array : arrays_) bytes += is_written(array.mode) ? array.row_bytes : 0;
  return bytes;
}

std::uint64_t Chunks::signature() const {
  std::uint64_t hash = mix(mix(std::bit_width(domain_.rows), domain_.width), domain_.halo);
  hash = mix(mix(hash, chunk_rows_), domain_.on_host.target_type().hash_code());
  for (const Array& array : arrays_) hash = mix(hash, 2 * array.row_bytes + (array.pinned ? 1 : 0));
  // A number may set how much work an element is.
  for (const Argument& argument : arguments_) {
    if (argument.value == nullptr) continue;
    const std::string_view bytes{static_cast<const char*>(argument.value), argument.size};
    hash = mix(hash, std::hash<std::string_view>{}(bytes));
  }
  return hash;
}

Chunks::Chunk Chunks::chunk_at(std::size_t first, std::size_t end) {
  end = std::min(end, first + chunk_rows_);
  return {next_turn_++, first, end, first - std::min(first, domain_.halo),
          end + std::min(domain_.rows - end, domain_.halo)};
}

Allocation& Chunks::buffer(Array& array, const Chunk& chunk) {
  if (array.ring.empty()) {
    const double start = now_us();
    const std::size_t halo = std::min(domain_.halo, domain_.rows);
    const std::size_t bytes = std::min(domain_.rows, chunk_rows_ + 2 * halo) * array.row_bytes;
    array.ring.resize(std::min<std::size_t>(ring_size_, divide_up(domain_.rows, chunk_rows_)));
    for (auto& allocation : array.ring) allocation = backend_.allocate(bytes);
    setup_us_ += now_us() - start;
  }
  return *array.ring[chunk.turn % array.ring.size()];
}

void Chunks::upload(const Chunk& chunk) {
  for (Array& array : arrays_) {
    Allocation& target = buffer(array, chunk);
    if (!is_read(array.mode)) continue;
    const std::size_t bytes = (chunk.high - chunk.low) * array.row_bytes;
    const Span from{place_of(array.host + chunk.low * array.row_bytes), bytes};
    queue_.add([&](WorkBuilder& to) { to.add_copy({{&target, 0}, bytes}, from); });
  }
}

void Chunks::download(const Chunk& chunk) {
  for (Array& array : arrays_) {
    if (!is_written(array.mode)) continue;
    const std::size_t bytes = (chunk.end - chunk.first) * array.row_bytes;
    const Span from{{&buffer(array, chunk), (chunk.first - chunk.low) * array.row_bytes}, bytes};
    queue_.add([&](WorkBuilder& to) {
      to.add_copy({place_of(array.host + chunk.first * array.row_bytes), bytes}, from);
    });
  }
}

void Chunks::launch(const Chunk& chunk) {
  std::vector<Place> places;
  places.reserve(arrays_.size());
  for (Array& array : arrays_) places.push_back({&buffer(array, chunk), 0});
  launch(chunk, places);
}

void Chunks::launch(const Chunk& chunk, std::span<const Place> places) {
  static_assert(std::endian::native == std::endian::little, "a number's first bytes stand for it");
  const std::uint64_t length = chunk.high - chunk.low;
  const std::uint64_t offset = chunk.low;
  std::vector<Argument> arguments = arguments_;
  for (Argument& argument : arguments) {
    if (argument.kind == Argument::Kind::chunk_length)
      argument = {Argument::Kind::integer, argument.size, &length};
    if (argument.kind == Argument::Kind::chunk_offset)
      argument = {Argument::Kind::integer, argument.size, &offset};
  }
  std::vector<Use> uses(arrays_.size());
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    uses[i] = {.base = places[i], .bytes = length * arrays_[i].row_bytes, .mode = arrays_[i].mode};
    arguments[arrays_[i].argument].uses = &uses[i];
  }
  const Shape shape = domain_.shape             ? domain_.shape(length)
                      : domain_.two_dimensional ? items({domain_.width, length})
                                                : items(length);
  queue_.add(
      [&](WorkBuilder& to) { to.add_launch(kernel_, Internal::geometry(shape), arguments); });
}

bool Chunks::run_in_place(const Chunk& chunk) {
  std::map<const std::byte*, std::shared_ptr<Allocation>> views;  // One for each distinct array.
  std::vector<Place> places;
  for (const Array& array : arrays_) {
    const bool written = std::ranges::any_of(
        arrays_, [&](const Array& a) { return a.host == array.host && is_written(a.mode); });
    const std::size_t bytes = (chunk.end - chunk.first) * array.row_bytes;
    std::byte* const host = array.host + chunk.first * array.row_bytes;
    auto& view = views[host];
    if (!view || view->bytes() < bytes) view = backend_.view_host(host, bytes, written);
    if (!view) return false;
    queue_.add([&](WorkBuilder& to) { to.work().held.push_back(view); });
    places.push_back({view.get(), 0});
  }
  launch(chunk, places);
  queue_.finish();
  // The driver may keep a copy, which it must give up when the memory is mapped.
  for (const Array& array : arrays_) {
    Allocation& view = *views[array.host + chunk.first * array.row_bytes];
    if (is_written(array.mode)) view.map(0, view.bytes());
  }
  return true;
}

void Chunks::stop_running_in_place() {
  queue_.finish();
  in_place_ = false;
  size_chunks();
}

void Chunks::run(std::size_t first, std::size_t end) {
  std::optional<Chunk> previous;
  while (first < end) {
    const Chunk chunk = chunk_at(first, end);
    if (in_place_) {
      if (run_in_place(chunk)) {
        first = chunk.end;
      } else {
        stop_running_in_place();
      }
      continue;
    }
    first = chunk.end;
    // A halo has to be read before the last chunk's results replace it.
    upload(chunk);
    if (previous) download(*std::exchange(previous, std::nullopt));
    launch(chunk);
    if (reads_own_results()) {
      previous = chunk;
    } else {
      download(chunk);
    }
  }
  if (previous) download(*previous);
  finish();
}

// A long map times its first ranges of rows, so those must go the way that the rest will.
void Chunks::finish() {
  const std::size_t bytes = domain_.rows * (upload_bytes_per_row() + download_bytes_per_row());
  queue_.finish(bytes <= plan::max_buffered_bytes ? QueueState::Copying::by_caller
                                                  : QueueState::Copying::staged);
}

PhaseSample Chunks::sample(std::size_t first, std::size_t end) {
  std::vector<Chunk> chunks;
  for (std::size_t at = first; at < end; at = chunks.back().end)
    chunks.push_back(chunk_at(at, end));
  const auto timed = [&](auto phase) {
    const double start = now_us() - setup_us_ - queue_.setup_us();
    for (const Chunk& chunk : chunks) phase(chunk);
    finish();
    return now_us() - setup_us_ - queue_.setup_us() - start;
  };
  return {.rows = end - first,
          .upload_us = timed([&](const Chunk& chunk) { upload(chunk); }),
          .kernel_us = timed([&](const Chunk& chunk) { launch(chunk); }),
          .download_us = timed([&](const Chunk& chunk) { download(chunk); })};
}

}  // namespace corun::detail
