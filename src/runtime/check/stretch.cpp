#include "runtime/check/stretch.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/check/findings.hpp"
#include "support/numbers.hpp"

namespace corun::detail::check {
namespace {

// A verdict takes three such series. A kernel that picks one of two results by chance passes them
// less than once in 10^9 times.
constexpr int runs_in_a_series = 12;
constexpr int runs_to_convict = 3;

Bytes gather(const Bytes& image, const Ranges& ranges) {
  Bytes bytes;
  for (const Range& range : ranges)
    bytes.insert(bytes.end(), image.data() + range.begin, image.data() + range.end);
  return bytes;
}

}  // namespace

Stretch::Stretch(const Work& work, std::span<Operation> operations, Backend& backend,
                 Runner& runner, bool margins)
    : work_{work},
      operations_{operations},
      runner_{runner},
      mirror_{backend, runner, operations, margins && operations.front().reversible},
      first_{mirror_.image()},
      other_{operations.size() > 1 ? first_ : Bytes{}} {}

Stretch::Finding Stretch::run() {
  const std::optional<Surprise> surprise = run_in_order();
  if (surprise) {
    while (done_ < operations_.size()) runner_.run(work_, operations_[done_++].task);
    mirror_.look(mirror_.watched());
  }
  const Bytes last = mirror_.image();
  const auto restore = [&](const Ranges& ranges) {
    mirror_.look(ranges);
    mirror_.set(ranges, last);
  };
  try {
    Finding finding = examine(surprise);
    // Only in a program that is wrong may undeclared memory be rewound.
    restore(finding ? mirror_.watched() : mirror_.written());
    return finding;
  } catch (...) {
    restore(mirror_.written());
    throw;
  }
}

// Memory is compared before each declared use too, which might cover up a stray write.
std::optional<Stretch::Surprise> Stretch::run_in_order() {
  for (Operation& operation : operations_) {
    if (const auto change = mirror_.look(operation.declared)) return Surprise{*change};
    runner_.run(work_, operations_[done_++].task);
    if (const auto change = mirror_.look(operation.declared, operation.written))
      return Surprise{*change, &operation};
    keep_results(operation);
  }
  if (const auto change = mirror_.look(mirror_.watched())) return Surprise{*change};
  return std::nullopt;
}

void Stretch::keep_results(Operation& operation) {
  const Bytes& now = mirror_.image();
  for (Claim& claim : operation.claims) {
    if (claim.written()) claim.result = gather(now, claim.bytes);
  }
  ++recorded_;
  if (other_.empty()) return;
  // Whole pointers, so that a kernel that reads this finds only values that were really there.
  for (const Range& range : operation.written) {
    for (std::uint64_t at = range.begin, end = 0; at < range.end; at = end) {
      end = std::min(round_up(at + 1, sizeof(void*)), range.end);
      if (std::memcmp(&now[at], &first_[at], end - at) != 0)
        std::memcpy(&other_[at], &now[at], end - at);
    }
  }
}

Stretch::Finding Stretch::examine(const std::optional<Surprise>& surprise) {
  if (surprise) return explain(*surprise, false);
  // A lone launch has no other order to fear, only its batched form.
  if (operations_.size() == 1) return operations_[0].batched ? replay(first_) : std::nullopt;
  Finding finding = replay(first_);
  return finding || met_a_stranger_ ? finding : replay(other_);
}

Stretch::Finding Stretch::replay(const Bytes& background) {
  serial_ = first_;
  mirror_.set(mirror_.written(), background);
  for (const Operation& operation : operations_) {
    if (const auto change = mirror_.look(operation.declared)) return explain({*change}, true);
    if (operation.is_launch()) {
      if (const auto change = run_again(operation, operation.batched))
        return explain({*change, &operation}, true);
      for (const Claim& claim : operation.claims) {
        if (!claim.written() || gather(mirror_.image(), claim.bytes) == claim.result) continue;
        if (Finding finding = explain(operation, claim, background)) return finding;
      }
      mirror_.set(operation.declared, background);
    }
    advance(operation);
  }
  const auto change = mirror_.look(mirror_.watched());
  return change ? explain({*change}, true) : std::nullopt;
}

void Stretch::advance(const Operation& operation) {
  for (const Claim& claim : operation.claims) {
    if (!claim.written()) continue;
    const unsigned char* next = claim.result.data();
    for (const Range& range : claim.bytes) {
      std::memcpy(&serial_[range.begin], next, range.size());
      next += range.size();
    }
  }
}

std::optional<Change> Stretch::run_again(const Operation& launch, bool batched) {
  mirror_.set(launch.declared, serial_);
  runner_.run(work_, launch.task, batched);
  return mirror_.look(launch.declared, launch.written);
}

Stretch::Finding Stretch::explain(const Surprise& surprise, bool as_replayed) {
  const Change& change = surprise.change;
  const std::uint64_t address = mirror_.address_of(change.at);
  if (const Operation* launch = surprise.launch) {
    const auto has_it = [&](const Claim& claim) { return claim.bytes.contains(change.at); };
    return writes_input(*launch, *std::ranges::find_if(launch->claims, has_it), address);
  }
  if (const Operation* launch = find_writer(change, as_replayed))
    return writes_undeclared(*launch, address, operations_);
  met_a_stranger_ = true;
  return std::nullopt;
}

// The word may be in use outside corun, so it gets its value back if no launch turns out to write
// it.
const Operation* Stretch::find_writer(const Change& change, bool as_replayed) {
  if (!operations_.front().reversible) return nullptr;
  const Ranges word{{change.word}};
  mirror_.look(word);
  Change back = change;
  std::memcpy(back.before.data(), &mirror_.image()[change.word.begin], change.word.size());
  const auto writes_it = [&](const Operation& launch) {
    for (int run = 0; run < runs_to_convict; ++run) {
      mirror_.undo(change);
      run_again(launch, as_replayed && launch.batched);
      if (mirror_.look(word, launch.declared)) continue;
      mirror_.undo(back);
      return false;
    }
    return true;
  };

  serial_ = first_;
  for (const Operation& operation : operations_.first(recorded_)) {
    if (operation.is_launch() && writes_it(operation)) return &operation;
    advance(operation);
  }
  return nullptr;
}

// The launch is to blame only if it gives one result time after time with this background, and
// another with that of serial order. A kernel that is not deterministic fails to.
Stretch::Finding Stretch::explain(const Operation& launch, const Claim& result,
                                  const Bytes& background) {
  const std::optional<Bytes> here = steady_result(launch, result, launch.batched);
  if (!here || here == result.result) return std::nullopt;

  mirror_.set(mirror_.written(), serial_);
  const std::optional<Bytes> in_order = steady_result(launch, result, launch.batched);
  const bool batch_differs = in_order == here && launch.batched &&
                             result.use.mode != Mode::accumulate &&
                             steady_result(launch, result, false) == result.result;
  mirror_.set(mirror_.written(), background);
  if (batch_differs) return differs_in_a_batch(launch, result);
  if (!in_order || in_order == here || steady_result(launch, result, launch.batched) != here)
    return std::nullopt;
  return reads_undeclared(launch, result, find_input(launch, result, background, *in_order),
                          operations_);
}

std::optional<Bytes> Stretch::steady_result(const Operation& launch, const Claim& result,
                                            bool batched) {
  std::optional<Bytes> steady;
  for (int run = 0; run < runs_in_a_series; ++run) {
    run_again(launch, batched);
    Bytes now = gather(mirror_.image(), result.bytes);
    if (steady && now != *steady) return std::nullopt;
    steady = std::move(now);
  }
  return steady;
}

// Bisects for the word at which the background, laid over memory from below, changes the result.
std::uint64_t Stretch::find_input(const Operation& launch, const Claim& result,
                                  const Bytes& background, const Bytes& in_order) {
  const Ranges undeclared = mirror_.written().without(launch.declared);
  Range words{0, divide_up(first_.size(), word_bytes)};
  while (words.size() > 1) {
    const std::uint64_t middle = words.begin + words.size() / 2;
    mirror_.set(undeclared.within({0, middle * word_bytes}), background);
    mirror_.set(undeclared.within({middle * word_bytes, first_.size()}), serial_);
    run_again(launch, launch.batched);
    (gather(mirror_.image(), result.bytes) == in_order ? words.begin : words.end) = middle;
  }
  const Ranges found = undeclared.within({words.begin * word_bytes, words.end * word_bytes});
  if (found.empty()) throw Unchecked{"a kernel's result changed for no reason that could be found"};
  return mirror_.address_of(found.begin()->begin);
}

}  // namespace corun::detail::check
