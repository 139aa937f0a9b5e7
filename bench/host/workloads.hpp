// The workloads whose data starts and ends in host memory.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "bench/host/link.hpp"
#include "bench/measure.hpp"

namespace corun::bench {

struct Operands;

/// What these workloads share.
struct HostRig {
  Device device;
  std::unique_ptr<Link> link;
  bool quick;
  Effort effort;
  /// Kept from one workload to the next, since touching gigabytes for the first time is slow.
  std::shared_ptr<Operands> operands;
};

Result host_add(HostRig& rig);
Result host_add_pinned(HostRig& rig);
Result host_add_either(HostRig& rig);
Result host_heavy_either(HostRig& rig);
Result images_host(HostRig& rig);
Result two_streams(HostRig& rig);
Result two_streams_pageable(HostRig& rig);

struct HostRecipe {
  std::string_view name;
  std::string_view summary;
  Result (*run)(HostRig&);
};

inline constexpr HostRecipe host_recipes[] = {
    {"host-add", "map c = a + b over 2^29 words (a CPU: 2^26) in std::vectors", host_add},
    {"host-add-pinned", "host-add from pinned memory, at half the length: 2^28", host_add_pinned},
    {"host-add-either", "host-add, with a host version for map to choose", host_add_either},
    {"host-heavy-either", "map 1,024 steps a word over 2^24 (a CPU: 2^18), with a host version",
     host_heavy_either},
    {"images-host", "upload, blur and download 1,000 pageable images, sides 64-512", images_host},
    {"two-streams", "two 960x540 frames of RGB floats, each the product of three; pinned",
     two_streams},
    {"two-streams-pageable", "two-streams from ordinary memory", two_streams_pageable},
};

}  // namespace corun::bench
