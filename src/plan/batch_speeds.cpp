#include "plan/batch_speeds.hpp"

#include <algorithm>
#include <bit>

#include "support/numbers.hpp"

namespace corun::plan {
namespace {

// One-off work pays for no sample.
constexpr unsigned free_windows = 2;
// Other arguments can make a kernel run longer, so that the launches which a batch saves no longer
// make up for its slower code.
constexpr unsigned windows_between_samples = 512;
// A batch takes about as long to start as this many launches, however large it is.
constexpr double start_launches = 5;
// This margin is against noise. A smaller loss is left to tuning.
constexpr double clearly_slower = 1.25;
// A few noisy samples in a hundred make a fast batch look slow.
constexpr unsigned noisy_losses_for_verdict = 3;
// The next sample comes when the time that the last one lost is this share of the time since.
constexpr double share_for_samples = 0.02;

}  // namespace

BatchSpeeds::Key BatchSpeeds::key_of(const KernelConfig& config, const Group& group) {
  return mix(config.identity, std::bit_width(group.size / group.count) / 2);
}

BatchSpeeds::Entry& BatchSpeeds::entry_of(Key key) {
  Entry* const found = entries_.find(key);
  return found != nullptr ? *found : entries_.put(key, {});
}

BatchSpeeds::Advice BatchSpeeds::advise(Key key, std::uint32_t launches, bool may_be_slower,
                                        bool can_sample) {
  const std::scoped_lock lock{mutex_};
  Entry& entry = entry_of(key);
  ++entry.windows;
  entry.launches_due -= launches;
  bool due = may_be_slower || entry.windows > free_windows;
  if (entry.measured) {
    due = entry.slower ? entry.launches_due <= 0 : entry.windows > windows_between_samples;
  }
  const bool wants_sample = due && can_sample && !entry.sampling;
  if (wants_sample) entry.sampling = true;
  return {entry.measured ? entry.slower : may_be_slower, wants_sample};
}

// An idle device waits while the host enqueues the batch, which takes long on OpenCL, but no longer
// than its launches would. A driver that sends several launches at once hides their cost from the
// events, so they count for at least the host's time.
void BatchSpeeds::record(Key key, const Sample& sample) {
  const auto& [launches, batch, separate, scale, launch_us, is_noisy] = sample;
  const double batch_us = batch.events_us - std::max(start_launches * launch_us, batch.enqueue_us);
  const double separate_us = scale * std::max(separate.events_us, separate.enqueue_us);

  const std::scoped_lock lock{mutex_};
  Entry& entry = entry_of(key);
  const bool slower = separate_us > 0 && batch_us > clearly_slower * separate_us;
  if (slower && is_noisy && !entry.slower && ++entry.noisy_losses < noisy_losses_for_verdict) {
    entry.sampling = false;  // The next window takes another.
    return;
  }
  // Each sample that agrees with the last makes it less likely that this was noise.
  entry = {.measured = true, .slower = slower, .patience = entry.slower ? 4 * entry.patience : 1};
  if (slower) {
    entry.launches_due =
        entry.patience * launches * (batch_us / separate_us - 1) / share_for_samples;
  }
}

void BatchSpeeds::cancel(Key key) {
  const std::scoped_lock lock{mutex_};
  entry_of(key).sampling = false;
}

}  // namespace corun::plan
