#include "bench/corun_variants.hpp"

#include <optional>

namespace corun::bench {
namespace {

class Submit final : public Variant {
 public:
  Submit(const Device& device, Rig& rig)
      : Variant{"corun", Group::corun}, rig_{rig}, queue_{device} {}

  void submit(Launches launches) override { rig_.submit(queue_, launches); }
  void wait() override { queue_.finish(); }

  [[nodiscard]] std::string report() const override {
    const Stats stats = queue_.stats();
    return "Over all runs, " + std::to_string(stats.launches) + " launches reached the device as " +
           std::to_string(stats.device_launches) + ".\n";
  }

 private:
  Rig& rig_;
  Queue queue_;
};

class Replay final : public Variant {
 public:
  Replay(const Device& device, Rig& rig)
      : Variant{"corun_replay", Group::corun_replay}, rig_{rig}, queue_{device} {}

  void submit(Launches launches) override {
    if (!plan_) plan_ = queue_.record([&] { rig_.submit(queue_, launches); });
    queue_.run(*plan_);
  }
  void wait() override { queue_.finish(); }
  [[nodiscard]] std::string report() const override { return plan_ ? plan_->report() : ""; }

 private:
  Rig& rig_;
  Queue queue_;
  std::optional<Plan> plan_;
};

}  // namespace

void add_corun_variants(Variants& variants, const Device& device, Rig& rig) {
  variants.push_back(std::make_unique<Submit>(device, rig));
  variants.push_back(std::make_unique<Replay>(device, rig));
}

}  // namespace corun::bench
