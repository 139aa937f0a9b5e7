#include "bench/apps/lanes.hpp"
#include "bench/apps/player.hpp"
#include "bench/cuda/api.hpp"

namespace corun::bench::apps {
namespace {

class StreamPlayer final : public Player {
 public:
  explicit StreamPlayer(std::size_t width) {
    while (streams_.size() < width) streams_.push_back(cuda::make_stream());
  }

  void prepare(const Script& script) override {
    seats_ = deal(script, streams_.size());
    used_ = std::ranges::max(seats_, {}, &Seat::lane).lane + 1;
    events_.resize(std::max(events_.size(), seats_.size()));
    for (std::size_t i = 0; i < seats_.size(); ++i) {
      if (seats_[i].signals && !events_[i]) events_[i] = cuda::make_event();
    }
  }

  void submit(const Script& script) override {
    for (std::size_t i = 0; i < seats_.size(); ++i) {
      cudaStream_t stream = streams_[seats_[i].lane].get();
      for (const std::uint32_t earlier : seats_[i].waits) {
        cuda::check(cudaStreamWaitEvent(stream, events_[earlier].get()), "cudaStreamWaitEvent");
      }
      script.operations[i].enqueue(stream);
      if (!seats_[i].signals) continue;
      cuda::check(cudaEventRecord(events_[i].get(), stream), "cudaEventRecord");
    }
  }

  void wait() override {
    for (std::size_t i = 0; i < used_; ++i) cuda::synchronize(streams_[i]);
  }

 private:
  std::vector<cuda::Stream> streams_;
  std::vector<cuda::Event> events_;
  std::vector<Seat> seats_;
  std::size_t used_ = 0;
};

}  // namespace

void add_streams_by_hand(std::vector<Way>& ways, const Stage& stage) {
  for (const std::size_t width : {1, 4, 32}) {
    ways.push_back(way_of("streams_" + std::to_string(width), Group::native, stage,
                          std::make_shared<StreamPlayer>(width)));
  }
}

}  // namespace corun::bench::apps
