// What a scenario works with, and the checks on its results.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <corun/corun.hpp>

#include "faults/ledger.hpp"

namespace corun::faults {

using Words = std::vector<std::uint32_t>;

/// `step_on(from, to, n, salt)`, which sets each `to[i]` to `stepped(from[i], salt)`.
Kernel compile_step(const Device& device);
inline std::uint32_t stepped(std::uint32_t word, std::uint32_t salt) { return word * 31 + salt; }
inline Shape one_each(std::size_t count) { return blocks((count + 31) / 32, 32); }
Words counting(std::size_t count);

/// Throws what corun never does, so that a wrong result cannot pass for a reported failure.
void require(bool condition, const char* complaint);

/// An operation on 64 words of the stage's rows.
struct Move {
  enum class Kind : std::uint8_t { step, overlapping_step, copy, fill };
  struct Spot {
    std::size_t row;
    std::size_t first;
  };

  Kind kind;
  Spot from;
  Spot to;
  std::uint32_t salt;
};

struct Stage;

struct Scenario {
  const char* name;
  void (*play)(Stage&);
  QueueOptions options;
  Disguise disguise;
  bool from_the_start = false;  ///< Setting the stage may fail too.
};
std::span<const Scenario> scenarios();

/// It outlives a failure, so that the scenario can be played again with the same queues and plan.
struct Stage {
  static constexpr std::size_t rows = 6;

  /// Makes whatever is missing.
  void set();

  /// Gives the rows their first values, on the device and in the model.
  void upload();
  void give(Queue& to, std::span<const Move> moves) const;
  void predict(std::span<const Move> moves);
  /// Each row is followed by a slow host function, which should be over when a wait is.
  void download(Queue& by);
  void check_results() const;

  void finish(Queue& which);
  void wait(const Ticket& ticket);

  std::string id;
  const Scenario& scenario;
  std::optional<Kernel> kernel;

  bool waiting = false;  ///< It is in a call that has to report the queue's first failure.
  std::atomic<bool> over = false;
  std::atomic<bool> ran_late = false;
  std::atomic<std::size_t> rows_seen = 0;
  std::array<Words, rows> model;
  std::array<Words, rows> results;
  Words host;

  std::optional<Device> device;
  std::array<Buffer<std::uint32_t>, rows> buffers;
  std::optional<PinnedVector<std::uint32_t>> pinned;
  std::optional<Plan> plan;
  std::optional<Queue> queue;
  std::optional<Queue> other;
};

}  // namespace corun::faults
