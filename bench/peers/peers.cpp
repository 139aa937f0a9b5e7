#include "bench/peers/peers.hpp"

namespace corun::bench::apps {

void add_peers([[maybe_unused]] std::vector<Way>& ways, [[maybe_unused]] const Stage& stage) {
#ifdef CORUN_BENCH_PEERS
  add_cudastf(ways, stage);
  add_taskflow(ways, stage);
#endif
}

}  // namespace corun::bench::apps
