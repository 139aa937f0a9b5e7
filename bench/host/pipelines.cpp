// Jobs that each upload, launch and download: corun against hand-written streams.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/host/threads.hpp"
#include "bench/host/workloads.hpp"
#include "bench/race.hpp"

namespace corun::bench {
namespace {

/// The inputs and then the output, on both sides.
struct Job {
  std::vector<std::span<float>> host;
  std::vector<Buffer<float>> device;
  Call call;
  std::vector<float> expected;

  [[nodiscard]] std::size_t inputs() const { return host.size() - 1; }
};

Job make_job(const HostRig& rig, std::vector<std::span<float>> host, Call call) {
  Job job{.host = std::move(host), .call = std::move(call)};
  for (const std::span<float> array : job.host) {
    job.device.push_back(rig.device.alloc<float>(array.size()));
    job.call.arrays.push_back(rig.link->native(job.device.back()));
  }
  return job;
}

class Pipeline {
 public:
  Pipeline(const HostRig& rig, std::vector<Job> jobs)
      : rig_{rig}, link_{*rig.link}, jobs_{std::move(jobs)}, queue_{rig.device} {
    shuffle(0);
  }

  /// Jobs dealt over streams in turn.
  Way streams(std::size_t width) {
    return by_hand("streams_" + std::to_string(width), width, [this, width] {
      for (std::size_t i = 0; i < order_.size(); ++i) {
        upload(i % width, *order_[i]);
        link_.launch(i % width, order_[i]->call);
        download(i % width, *order_[i]);
      }
    });
  }

  /// A download to pageable memory blocks the host, so this leaves them all until the end.
  Way downloads_last(std::size_t width) {
    return by_hand("streams_" + std::to_string(width) + "_downloads_last", width, [this, width] {
      for (std::size_t i = 0; i < order_.size(); ++i) {
        upload(i % width, *order_[i]);
        link_.launch(i % width, order_[i]->call);
      }
      for (std::size_t i = 0; i < order_.size(); ++i) download(i % width, *order_[i]);
    });
  }

  /// Uploads keep their order on one stream, so the first job is not slowed by the second's.
  Way upload_stream() {
    return by_hand("upload_stream", 2, [this] {
      for (const Job* job : order_) {
        upload(0, *job);
        link_.follow(1, 0);
        link_.launch(1, job->call);
        download(1, *job);
      }
    });
  }

  /// Every output must equal that of one stream, bit for bit.
  Result race_against(std::vector<Way> ways) {
    run_reference();
    ways.push_back({.name = "corun",
                    .group = Group::corun,
                    .submit = [this] { submit(); },
                    .wait = [this] { queue_.finish(); },
                    .report = [this] { return report(); }});
    return measure({.ways = std::move(ways),
                    .wipe = [this] { wipe(); },
                    .is_right = [this] { return is_right(); },
                    .shuffle = [this](unsigned seed) { shuffle(seed); }},
                   rig_.effort);
  }

 private:
  Way by_hand(std::string name, std::size_t width, std::function<void()> submit) {
    return {.name = std::move(name),
            .group = Group::native,
            .submit = std::move(submit),
            .wait = [this, width] { link_.finish(width); }};
  }

  void upload(std::size_t stream, const Job& job) {
    for (std::size_t i = 0; i < job.inputs(); ++i) {
      link_.upload(stream, job.call.arrays[i], std::as_bytes(job.host[i]));
    }
  }

  void download(std::size_t stream, const Job& job) {
    link_.download(stream, std::as_writable_bytes(job.host.back()), job.call.arrays.back());
  }

  void submit() {
    for (const Job* job : order_) {
      for (std::size_t i = 0; i < job->inputs(); ++i) queue_.copy(job->device[i], job->host[i]);
      link_.submit(queue_, job->call, job->device);
      queue_.copy(job->host.back(), job->device.back());
    }
  }

  [[nodiscard]] std::string report() const {
    const Stats stats = queue_.stats();
    return "Over all runs, " + std::to_string(stats.launches) + " launches reached the device as " +
           std::to_string(stats.device_launches) + ", and " + std::to_string(stats.copies) +
           " staged copies as " + std::to_string(stats.transfers) + ".\n";
  }

  void shuffle(unsigned seed) {
    order_.clear();
    for (const Job& job : jobs_) order_.push_back(&job);
    std::shuffle(order_.begin(), order_.end(), std::mt19937{seed});
  }

  void wipe() {
    const auto nan = std::bit_cast<float>(wiped);
    Queue queue{rig_.device, Strategy::serial};
    for (const Job& job : jobs_) {
      for (const Buffer<float>& buffer : job.device) queue.fill(buffer, nan);
    }
    queue.finish();
    on_all_threads(jobs_.size(), [&](std::size_t first, std::size_t count) {
      for (const Job& job : std::span{jobs_}.subspan(first, count)) {
        std::ranges::fill(job.host.back(), nan);
      }
    });
  }

  void run_reference() {
    wipe();
    const Way serial = streams(1);
    serial.submit();
    serial.wait();
    const bool written = all_right(jobs_.size(), [&](std::size_t i) {
      Job& job = jobs_[i];
      job.expected.assign(job.host.back().begin(), job.host.back().end());
      return std::ranges::none_of(job.expected, [](float v) { return std::isnan(v); });
    });
    if (!written) throw std::runtime_error{"the serial run left some of its output unwritten"};
  }

  [[nodiscard]] bool is_right() const {
    return all_right(jobs_.size(), [&](std::size_t i) {
      const auto output = std::as_bytes(jobs_[i].host.back());
      return std::memcmp(output.data(), jobs_[i].expected.data(), output.size()) == 0;
    });
  }

  const HostRig& rig_;
  Link& link_;
  std::vector<Job> jobs_;
  std::vector<const Job*> order_;
  Queue queue_;
};

void fill_with_noise(std::span<float> array, std::size_t seed) {
  std::minstd_rand random{static_cast<unsigned>(seed + 1)};
  for (float& v : array) v = static_cast<float>(random()) * 0x1p-31F;
}

template <class Allocator>
Result two_frames(const HostRig& rig, const Allocator& allocator) {
  constexpr std::size_t values = 960 * 540 * 3;
  std::vector<std::vector<float, Allocator>> arrays;
  while (arrays.size() < 8) {
    arrays.emplace_back(values, allocator);
    fill_with_noise(arrays.back(), arrays.size());
  }
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < arrays.size(); i += 4) {
    jobs.push_back(make_job(rig, {arrays[i], arrays[i + 1], arrays[i + 2], arrays[i + 3]},
                            Call::over(values, Call::Function::multiply, {})));
  }
  Pipeline pipeline{rig, std::move(jobs)};
  return pipeline.race_against({pipeline.streams(1), pipeline.streams(2),
                                pipeline.downloads_last(2), pipeline.upload_stream()});
}

}  // namespace

Result images_host(HostRig& rig) {
  Workload images = std::ranges::find(recipes(), "images-medium", &Recipe::name)->make();
  if (rig.quick && !rig.device.info().is_gpu) images.cut_at(6'000'000);
  std::vector<std::vector<float>> arrays(images.arrays.size());
  on_all_threads(arrays.size(), [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i) {
      arrays[i].resize(images.arrays[i].words);
      if (!images.arrays[i].is_output) fill_with_noise(arrays[i], i);
    }
  });

  std::vector<Job> jobs;
  for (const std::vector<Launch>& image : images.jobs) {
    const Launch& blur = image.front();
    jobs.push_back(make_job(rig, {arrays[blur.src], arrays[blur.dst]},
                            {.function = Call::Function::blur,
                             .numbers = {blur.width, blur.height},
                             .grid = blur.grid(),
                             .block = blur.block()}));
  }
  Pipeline pipeline{rig, std::move(jobs)};
  return pipeline.race_against({pipeline.streams(1), pipeline.streams(8),
                                pipeline.streams(Link::stream_count), pipeline.downloads_last(8)});
}

Result two_streams(HostRig& rig) { return two_frames(rig, PinnedAllocator<float>{rig.device}); }
Result two_streams_pageable(HostRig& rig) { return two_frames(rig, std::allocator<float>{}); }

}  // namespace corun::bench
