#include "bench/measure.hpp"

#include <algorithm>
#include <stdexcept>
#include <vector>

namespace corun::bench {
namespace {

std::vector<Word> reference_outputs(const Workload& workload, Rig& rig, Variant& serial) {
  rig.wipe_outputs();
  serial.submit(workload.shuffled(0));
  serial.wait();
  const std::span<const Word> outputs = rig.read_outputs();
  if (std::ranges::find(outputs, wiped) != outputs.end()) {
    throw std::runtime_error{"the serial run left some of its output unwritten"};
  }
  return {outputs.begin(), outputs.end()};
}

}  // namespace

Result measure(const Workload& workload, Rig& rig, const Variants& variants, const Effort& effort,
               const AddWays& add) {
  const std::vector<Word> expected = reference_outputs(workload, rig, *variants.front());
  std::vector<Launch> launches;
  // Each seed is a new order of the jobs, so every launch has other sizes and pointers than the
  // launch in its place had the last time.
  Race race{.wipe = [&] { rig.wipe_outputs(); },
            .is_right = [&] { return std::ranges::equal(rig.read_outputs(), expected); },
            .shuffle = [&](unsigned seed) { launches = workload.shuffled(seed); }};
  for (const auto& variant : variants) {
    race.ways.push_back({.name = variant->name(),
                         .group = variant->group(),
                         .submit = [&] { variant->submit(launches); },
                         .wait = [&] { variant->wait(); },
                         .report = [&] { return variant->report(); },
                         .clean_up = [&] { variant->clean_up(); }});
  }
  if (add) add(race.ways, launches);
  return measure(race, effort);
}

}  // namespace corun::bench
