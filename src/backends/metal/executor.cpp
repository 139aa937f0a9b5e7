#include "backends/metal/executor.hpp"

#include <algorithm>
#include <utility>

#include "backends/metal/function.hpp"
#include "backends/metal/transfer.hpp"

namespace corun::metal {
namespace {

/// Whether a command needs the host to act in its turn.
bool uses_host(const detail::Command& command) {
  if (const auto* copy = std::get_if<detail::Copy>(&command)) return needs_host(*copy);
  if (const auto* fill = std::get_if<detail::Fill>(&command)) return needs_host(*fill);
  return !std::holds_alternative<detail::KernelLaunch>(command);
}

/// Encodes a command list. A command buffer runs only once, so a plan is encoded anew for each run.
class Executable final : public detail::Executable {
 public:
  Executable(std::shared_ptr<Context> context, Encoder& encoder, detail::CommandList commands)
      : context_{std::move(context)}, encoder_{encoder}, commands_{std::move(commands)} {}

  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  // Once the device is lost, the runtime frees work without waiting, yet this queue still uses it.
  ~Executable() override {
    if (end_) end_->progress()->outcome(end_->position());
  }

  detail::RunResult run(const detail::RunHints& /*hints*/) override {
    const AutoreleasePool pool;
    encoded_ = 0;
    try {
      for (std::span left{commands_.schedule().steps}; !left.empty();) {
        const auto end = std::ranges::upper_bound(left, left[0].level, {}, &plan::Step::level);
        encode_level({left.begin(), end});
        left = {end, left.end()};
      }
    } catch (const Error& error) {
      submit();
      detail::fail_after(encoded_, commands_.schedule().order.size(), error);
    } catch (...) {  // From a library call of the user's, who gets back just what was thrown.
      submit();
      throw;
    }
    submit();
    return {.device_launches = commands_.schedule().launches};
  }

 private:
  // The runtime gives a host function's exception to the tickets that cover it and keeps the queue
  // usable. A failed command buffer needs the same, so each run ends with a call that throws it.
  void submit() {
    encoder_.submit();
    end_ = encoder_.record_event();
    commands_.host_calls().note_enqueued();
    end_->progress()->when_reached(end_->position(),
                                   [&calls = commands_.host_calls()](const auto& failure) {
                                     calls.run([&](void* /*stream*/) {
                                       if (failure) throw Error{*failure};
                                     });
                                   });
  }

  // Each turn of the host's ends a command buffer, so a level's host steps all go first.
  void encode_level(std::span<const plan::Step> steps) {
    encoder_.next_level();
    for (const bool on_host : {true, false}) {
      for (const plan::Step& step : steps) {
        const detail::Command& command =
            commands_.commands()[&step - commands_.schedule().steps.data()];
        if (uses_host(command) != on_host) continue;
        std::visit([this](const auto& typed) { this->add(typed); }, command);
        ++encoded_;
      }
    }
  }

  void add(const detail::KernelLaunch& launch) {
    static_cast<const Function&>(*launch.configured->kernel)
        .dispatch(encoder_, *reinterpret_cast<const Launch*>(launch.packed));
  }

  void add(const detail::Copy& copy) { encode(context_, encoder_, copy); }
  void add(const detail::Fill& fill) { encode(context_, encoder_, fill); }
  void add(const detail::LibraryCall& call) { encoder_.lend(*call.enqueue); }

  // The calls are matched with their runs by number, so one that is skipped is counted too.
  void add(const detail::HostCall& call) {
    encoder_.on_host([call] { call.run(); }, [call] { call.calls->run([](void* /*stream*/) {}); });
    call.calls->note_enqueued();
  }

  // This back end offers no batches, staging or early starts, so it never gets their commands.
  template <class Other>
  void add(const Other& /*command*/) {
    fail(Error::Code::driver, "the Metal back end was given a command that it does not offer");
  }

  std::shared_ptr<Context> context_;
  Encoder& encoder_;
  detail::CommandList commands_;
  std::size_t encoded_ = 0;
  std::shared_ptr<Event> end_;  ///< Of its last run.
};

MTL::CommandQueue& queue_of(void* stream) {
  if (stream == nullptr) reject("cannot enter a null MTLCommandQueue");
  return *static_cast<MTL::CommandQueue*>(stream);
}

/// A queue's command queue and encoder on a Metal device.
class Executor final : public detail::Executor {
 public:
  explicit Executor(std::shared_ptr<Context> context)
      : context_{std::move(context)},
        queue_{context_->device()},
        encoder_{context_->device(), queue_} {}

  std::unique_ptr<detail::Executable> build_once(detail::CommandList commands) override {
    return std::make_unique<Executable>(context_, encoder_, std::move(commands));
  }

  std::shared_ptr<detail::Event> record_event(bool /*timed*/) override {
    return queue_.record_event();
  }

  void synchronize() override { queue_.synchronize(); }

  [[nodiscard]] double setup_us() const override { return 0; }

  bool wait_event(const detail::Event& event) override {
    const auto* own = dynamic_cast<const Event*>(&event);
    if (own == nullptr) return false;
    queue_.wait_event(*own);
    return true;
  }

  void wait_native_event(void* /*event*/) override {
    reject("on Metal, wait for an event in a command queue of your own, and use `on`");
  }

  void wait_stream(void* stream) override {
    const AutoreleasePool pool;
    queue_.wait_queue(queue_of(stream));
  }

  // The event is always the latest.
  void make_stream_wait(void* stream, const detail::Event& /*event*/) override {
    const AutoreleasePool pool;
    queue_.make_wait(queue_of(stream));
  }

 private:
  std::shared_ptr<Context> context_;
  OrderedQueue queue_;
  Encoder encoder_;
};

}  // namespace

std::unique_ptr<detail::Executor> make_executor(std::shared_ptr<Context> context) {
  const AutoreleasePool pool;
  return std::make_unique<Executor>(std::move(context));
}

}  // namespace corun::metal
