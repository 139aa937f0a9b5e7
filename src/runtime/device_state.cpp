#include "runtime/device_state.hpp"

#include <set>

#include "runtime/timeline.hpp"
#include "support/text.hpp"

namespace corun::detail {

void DeviceState::watch(const std::shared_ptr<Timeline>& timeline) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(timelines_, [](const auto& watched) { return watched.expired(); });
  timelines_.push_back(timeline);
}

void DeviceState::mark_lost(const Error& fault) {
  const std::scoped_lock lock{mutex_};
  if (lost()) return;

  std::set<std::string> kernels;
  for (const auto& watched : timelines_) {
    if (const auto timeline = watched.lock()) timeline->name_kernels_in_flight(kernels);
  }
  obituary_ = text(backend_->info().id, " is lost: ", fault.what(), ". ");
  if (kernels.empty()) {
    obituary_ += "corun had no kernel in flight, so the fault is in other work on this device";
  } else {
    const char* separator = "Kernels in flight: ";
    for (const std::string& name : kernels) obituary_ += std::exchange(separator, ", ") + name;
  }
  lost_.store(true, std::memory_order_release);
}

}  // namespace corun::detail
