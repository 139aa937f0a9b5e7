#include "bench/apps/memory.hpp"

#include <algorithm>

#include "bench/apps/kernels.hpp"
#include "support/numbers.hpp"

namespace corun::bench::apps {
namespace {

template <class... Parameters>
void sweep(void (*kernel)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  cuda::launch(kernel, 1024, 256, nullptr, arguments...);
}

void wait_for_sweeps() { cuda::check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize"); }

}  // namespace

void* Memory::take(std::size_t bytes, bool pinned) {
  bytes = round_up(bytes, 256);
  if (chunks_.empty() || chunks_.back().is_pinned != pinned ||
      chunks_.back().size - chunks_.back().used < bytes) {
    const std::size_t size = pinned ? bytes : std::max<std::size_t>(bytes, 64 << 20);
    chunks_.push_back({pinned ? std::shared_ptr<void>{cuda::allocate_pinned(size)}
                              : std::shared_ptr<void>{cuda::allocate(size)},
                       pinned, size});
  }
  Chunk& chunk = chunks_.back();
  void* const array = static_cast<std::byte*>(chunk.memory.get()) + chunk.used;
  chunk.used += bytes;
  start_piece(array);
  return array;
}

void Memory::start_piece(const void* address) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  const auto place = std::ranges::lower_bound(pieces_, start);
  if (place == pieces_.end() || *place != start) pieces_.insert(place, start);
}

void Memory::reset() const {
  unsigned seed = 0;
  for (const Chunk& chunk : chunks_) {
    sweep(fill_with_noise, static_cast<float*>(chunk.memory.get()), chunk.used / sizeof(float),
          ++seed);
  }
  wait_for_sweeps();
}

void Memory::remember() {
  for (Chunk& chunk : chunks_) {
    if (!chunk.remembered) chunk.remembered = cuda::allocate(chunk.used);
    cuda::check(
        cudaMemcpyAsync(chunk.remembered.get(), chunk.memory.get(), chunk.used, cudaMemcpyDefault),
        "cudaMemcpyAsync");
  }
  wait_for_sweeps();
}

bool Memory::is_as_remembered() const {
  const cuda::PinnedMemory flag = cuda::allocate_pinned(sizeof(Word));
  auto* const differs = static_cast<Word*>(flag.get());
  *differs = 0;
  for (const Chunk& chunk : chunks_) {
    sweep(compare, static_cast<const Word*>(chunk.memory.get()),
          static_cast<const Word*>(chunk.remembered.get()), chunk.used / sizeof(Word), differs);
  }
  wait_for_sweeps();
  return *differs == 0;
}

}  // namespace corun::bench::apps
