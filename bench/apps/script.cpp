#include "bench/apps/script.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "bench/cuda/api.hpp"

namespace corun::bench::apps {
namespace {

/// The operations that touch one piece of memory, in order, and whether each writes it.
using Visits = std::vector<std::pair<std::uint32_t, bool>>;

std::vector<Visits> visits_of(std::span<const Operation> operations,
                              std::span<const std::uintptr_t> pieces) {
  std::vector<Visits> all(pieces.size());
  for (std::uint32_t index = 0; index < operations.size(); ++index) {
    for (const detail::Use& use : operations[index].uses) {
      // Rectangles lie in one piece, or side by side, so the first row tells which.
      const std::uintptr_t first = use.base.at + use.first;
      auto piece = std::ranges::upper_bound(pieces, first) - 1;
      for (; piece != pieces.end() && *piece < first + use.bytes; ++piece) {
        Visits& visits = all[piece - pieces.begin()];
        if (visits.empty() || visits.back().first != index) visits.emplace_back(index, false);
        visits.back().second |= use.mode != detail::Mode::in;
      }
    }
  }
  return all;
}

void add_edges(std::span<Operation> operations, const Visits& visits) {
  std::vector<std::uint32_t> writer;
  std::vector<std::uint32_t> readers;
  for (const auto& [index, writes] : visits) {
    const auto& blockers = writes && !readers.empty() ? readers : writer;
    std::vector<std::uint32_t>& after = operations[index].after;
    after.insert(after.end(), blockers.begin(), blockers.end());
    if (writes) {
      writer.assign(1, index);
      readers.clear();
    } else {
      readers.push_back(index);
    }
  }
}

}  // namespace

std::array<void*, Operation::most_arguments> Operation::argument_pointers() const {
  std::array<void*, most_arguments> pointers{};
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    pointers[i] = const_cast<Argument*>(&arguments[i]);  // NOLINT(*-const-cast): only read
  }
  return pointers;
}

void Operation::enqueue(cudaStream_t stream) const {
  switch (kind) {
    case Kind::launch:
      return cuda::check(
          cudaLaunchKernel(kernel, grid, block, argument_pointers().data(), 0, stream),
          "cudaLaunchKernel");
    case Kind::copy:
      return cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream),
                         "cudaMemcpyAsync");
    case Kind::clear:
      return cuda::check(cudaMemsetAsync(to, 0, bytes, stream), "cudaMemsetAsync");
    case Kind::call:
      return call(stream);
  }
}

void Script::copy(void* to, const void* from, std::size_t bytes) {
  operations.push_back({.kind = Operation::Kind::copy,
                        .to = to,
                        .from = from,
                        .bytes = bytes,
                        .uses = {out(to, bytes), in(from, bytes)}});
}

void Script::clear(void* to, std::size_t bytes) {
  operations.push_back(
      {.kind = Operation::Kind::clear, .to = to, .bytes = bytes, .uses = {out(to, bytes)}});
}

void Script::connect(std::span<const std::uintptr_t> pieces) {
  // Pieces that are only read need no token, and pieces that are used alike share one.
  std::map<Visits, std::uint32_t> distinct;
  for (Visits& visits : visits_of(operations, pieces)) {
    if (std::ranges::none_of(visits, &Visits::value_type::second)) continue;
    const auto [entry, is_new] = distinct.try_emplace(std::move(visits), tokens);
    if (!is_new) continue;
    for (const auto& [index, writes] : entry->first) {
      operations[index].touches.push_back({tokens, writes});
    }
    add_edges(operations, entry->first);
    ++tokens;
  }
  // The latest first, which is the one to share a stream with.
  for (Operation& operation : operations) {
    std::vector<std::uint32_t>& after = operation.after;
    std::ranges::sort(after, std::greater{});
    after.erase(std::ranges::unique(after).begin(), after.end());
  }
}

}  // namespace corun::bench::apps
