#pragma once

#include "bench/apps/player.hpp"

namespace corun::bench::apps {

void add_cudastf(std::vector<Way>& ways, const Stage& stage);
void add_taskflow(std::vector<Way>& ways, const Stage& stage);

}  // namespace corun::bench::apps
