// Queue::map against hand-written copies, and against the CPU.

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "bench/host/threads.hpp"
#include "bench/host/workloads.hpp"
#include "bench/race.hpp"

namespace corun::bench {
namespace {

/// Leaves a vector's memory untouched, so that all threads can share the page faults.
template <class T>
struct Untouched : std::allocator<T> {
  template <class Element>
  void construct(Element* element) {
    ::new (static_cast<void*>(element)) Element;
  }
};

using Words = std::vector<Word, Untouched<Word>>;

}  // namespace

struct Operands {
  explicit Operands(std::size_t length) : a(length), b(length), c(length) {}
  Words a;
  Words b;
  Words c;
};

namespace {

constexpr std::size_t words_per_mib = (std::size_t{1} << 20U) / sizeof(Word);

Word a_at(std::size_t i) { return static_cast<Word>(i) * 2654435761U; }
Word b_at(std::size_t i) { return static_cast<Word>(i ^ (i >> 9U)); }

void wipe(std::span<Word> words) {
  on_all_threads(words.size(), [&](std::size_t first, std::size_t count) {
    std::ranges::fill(words.subspan(first, count), wiped);
  });
}

/// c = a + b, wherever on the host the arrays are.
struct Sum {
  std::span<Word> a;
  std::span<Word> b;
  std::span<Word> c;

  [[nodiscard]] std::size_t size() const { return c.size(); }

  [[nodiscard]] Sum part(std::size_t first, std::size_t count) const {
    return {a.subspan(first, count), b.subspan(first, count), c.subspan(first, count)};
  }

  void fill() const {
    on_all_threads(size(), [&](std::size_t first, std::size_t count) {
      for (std::size_t i = first; i < first + count; ++i) {
        a[i] = a_at(i);
        b[i] = b_at(i);
        c[i] = wiped;
      }
    });
  }

  void add() const {
    for (std::size_t i = 0; i < size(); ++i) c[i] = a[i] + b[i];
  }

  [[nodiscard]] bool is_right() const {
    return all_right(size(), [&](std::size_t i) { return c[i] == a_at(i) + b_at(i); });
  }
};

/// Device arrays for a sum, or a chunk of one, and the three steps by hand on one stream.
class Lane {
 public:
  Lane(const HostRig& rig, std::size_t stream, std::size_t length)
      : link_{*rig.link}, stream_{stream} {
    for (Buffer<Word>& buffer : buffers_) {
      buffer = rig.device.alloc<Word>(length);
      arrays_.push_back(link_.native(buffer));
    }
  }

  void upload(const Sum& sum) const {
    link_.upload(stream_, arrays_[0], std::as_bytes(sum.a));
    link_.upload(stream_, arrays_[1], std::as_bytes(sum.b));
  }
  void add(const Sum& sum) const {
    link_.launch(stream_, Call::over(sum.size(), Call::Function::add, arrays_));
  }
  void download(const Sum& sum) const {
    link_.download(stream_, std::as_writable_bytes(sum.c), arrays_[2]);
  }
  void run(const Sum& sum) const {
    upload(sum);
    add(sum);
    download(sum);
  }

  void wipe(Queue& queue) const {
    for (const Buffer<Word>& buffer : buffers_) queue.fill(buffer, wiped);
    queue.finish();
  }

 private:
  Link& link_;
  std::size_t stream_;
  std::array<Buffer<Word>, 3> buffers_;
  std::vector<void*> arrays_;
};

std::size_t add_length(const HostRig& rig) {
  const DeviceInfo& device = rig.device.info();
  const unsigned power = (device.is_gpu ? 29 : 26) - (rig.quick ? 5 : 0);
  std::size_t length = std::size_t{1} << power;
  // The baseline holds all three arrays on the device.
  while (3 * length * sizeof(Word) > device.memory_bytes / 2) length /= 2;
  return length;
}

Sum pageable_sum(HostRig& rig) {
  const bool is_new = !rig.operands;
  if (is_new) rig.operands = std::make_shared<Operands>(add_length(rig));
  const Sum sum{rig.operands->a, rig.operands->b, rig.operands->c};
  if (is_new) sum.fill();
  return sum;
}

/// A map on a queue of its own with the default options.
Way map_way(const HostRig& rig, std::string name, Group group,
            const std::function<MapReport(Queue&)>& map) {
  const auto queue = std::make_shared<Queue>(rig.device);
  const auto last = std::make_shared<MapReport>();
  return {.name = std::move(name),
          .group = group,
          .submit = [=] { *last = map(*queue); },
          .report = [=] { return last->text; }};
}

Way map_sum(const HostRig& rig, const Sum& sum) {
  return map_way(rig, "corun", Group::corun, [&](Queue& queue) {
    return rig.link->map_add(queue, elements(sum.size()), sum.a, sum.b, sum.c);
  });
}

Way copy_kernel_copy(Link& link, const Lane& whole, const Sum& sum) {
  return {.name = "copy_kernel_copy",
          .group = Group::native,
          .submit = [&] { whole.run(sum); },
          .wait = [&] { link.finish(1); }};
}

Way kernel_alone(Link& link, const Lane& whole, const Sum& sum) {
  const auto upload = [&] {
    whole.upload(sum);
    link.finish(1);
  };
  const auto download = [&] {
    whole.download(sum);
    link.finish(1);
  };
  return {.name = "kernel_alone",
          .group = Group::floor,
          .submit = [&] { whole.add(sum); },
          .wait = [&] { link.finish(1); },
          .before = upload,
          .after = download};
}

Way upload_only(Link& link, const Lane& whole, const Sum& sum) {
  const auto complete = [&] {
    whole.add(sum);
    whole.download(sum);
    link.finish(1);
  };
  return {.name = "upload_only",
          .group = Group::floor,
          .submit = [&] { whole.upload(sum); },
          .wait = [&] { link.finish(1); },
          .after = complete};
}

/// Chunks dealt over the lanes in turn.
Way chunks(Link& link, std::span<const Lane> lanes, std::size_t mib, const Sum& sum) {
  const auto submit = [lanes, length = mib * words_per_mib, &sum] {
    for (std::size_t i = 0, first = 0; first < sum.size(); ++i, first += length) {
      lanes[i % lanes.size()].run(sum.part(first, std::min(length, sum.size() - first)));
    }
  };
  return {.name = "streams_" + std::to_string(lanes.size()) + "_" + std::to_string(mib) + "mib",
          .group = Group::native,
          .submit = submit,
          .wait = [&link, lanes] { link.finish(lanes.size()); }};
}

Result measure_map(const HostRig& rig, std::size_t length, const Race& race) {
  Result result = measure(race, rig.effort);
  result.figures.push_back({.name = "elements", .value = static_cast<double>(length)});
  return result;
}

/// A map that may use either processor, against each of them alone.
std::vector<Way> either(const HostRig& rig, std::size_t length,
                        const std::function<MapReport(Queue&, const MapDomain&)>& map,
                        const std::function<void(std::size_t, std::size_t)>& on_host) {
  const MapDomain on_device = elements(length);
  const MapDomain on_either = on_device.on_host(on_host);
  return {{.name = "all_cpu_threads",
           .group = Group::native,
           .submit = [=] { on_all_threads(length, on_host); }},
          map_way(rig, "device_only", Group::native, [=](Queue& q) { return map(q, on_device); }),
          map_way(rig, "corun", Group::corun, [=](Queue& q) { return map(q, on_either); })};
}

/// The kernel `churn`. Many words take each step together, so that the compiler can vectorise.
void churn(std::span<const Word> from, std::span<Word> to, int steps) {
  std::array<Word, 64> words{};
  for (std::size_t first = 0; first < from.size(); first += words.size()) {
    const std::size_t count = std::min(words.size(), from.size() - first);
    std::copy_n(&from[first], count, words.begin());
    for (int step = 0; step < steps; ++step) {
      for (Word& v : words) v = (v ^ (v >> 7U)) * 1664525U + 1013904223U;
    }
    std::copy_n(words.begin(), count, &to[first]);
  }
}

}  // namespace

Result host_add(HostRig& rig) {
  const Sum sum = pageable_sum(rig);
  const Lane whole{rig, 0, sum.size()};
  std::vector<Way> ways{copy_kernel_copy(*rig.link, whole, sum), map_sum(rig, sum)};
  if (rig.device.info().shares_host_memory) ways.push_back(kernel_alone(*rig.link, whole, sum));

  Queue queue{rig.device, Strategy::serial};
  const auto wipe_all = [&] {
    wipe(sum.c);
    whole.wipe(queue);
  };
  return measure_map(rig, sum.size(), {ways, wipe_all, [&] { return sum.is_right(); }});
}

Result host_add_pinned(HostRig& rig) {
  const std::size_t length = add_length(rig) / 2;  // Pinning is slow.
  PinnedVector<Word> a(length, rig.device);
  PinnedVector<Word> b(length, rig.device);
  PinnedVector<Word> c(length, rig.device);
  const Sum sum{a, b, c};
  sum.fill();

  const Lane whole{rig, 0, length};
  std::vector<Lane> lanes;
  while (lanes.size() < 4) lanes.emplace_back(rig, lanes.size(), 16 * words_per_mib);
  Link& link = *rig.link;
  const std::vector<Way> ways{copy_kernel_copy(link, whole, sum),
                              chunks(link, std::span{lanes}.first(2), 16, sum),
                              chunks(link, lanes, 4, sum),
                              chunks(link, lanes, 16, sum),
                              map_sum(rig, sum),
                              upload_only(link, whole, sum)};

  Queue queue{rig.device, Strategy::serial};
  const auto wipe_all = [&] {
    wipe(sum.c);
    whole.wipe(queue);
    for (const Lane& lane : lanes) lane.wipe(queue);
  };
  return measure_map(rig, length, {ways, wipe_all, [&] { return sum.is_right(); }});
}

Result host_add_either(HostRig& rig) {
  const Sum sum = pageable_sum(rig);
  const auto map = [&](Queue& queue, const MapDomain& over) {
    return rig.link->map_add(queue, over, sum.a, sum.b, sum.c);
  };
  const auto on_host = [&](std::size_t first, std::size_t count) { sum.part(first, count).add(); };
  return measure_map(rig, sum.size(),
                     {.ways = either(rig, sum.size(), map, on_host),
                      .wipe = [&] { wipe(sum.c); },
                      .is_right = [&] { return sum.is_right(); }});
}

Result host_heavy_either(HostRig& rig) {
  constexpr int steps = 1024;
  const unsigned power = (rig.device.info().is_gpu ? 24 : 18) - (rig.quick ? 3 : 0);
  const std::size_t length = std::size_t{1} << power;
  Words from(length);
  Words to(length);
  Words expected(length);
  wipe(to);
  const auto churn_into = [&](std::span<Word> target, std::size_t first, std::size_t count) {
    churn(std::span{from}.subspan(first, count), target.subspan(first, count), steps);
  };
  on_all_threads(length, [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i) from[i] = a_at(i);
    churn_into(expected, first, count);
  });

  const auto map = [&](Queue& queue, const MapDomain& over) {
    return rig.link->map_churn(queue, over, from, to, steps);
  };
  const auto on_host = [&](std::size_t first, std::size_t count) { churn_into(to, first, count); };
  return measure_map(rig, length,
                     {.ways = either(rig, length, map, on_host),
                      .wipe = [&] { wipe(to); },
                      .is_right = [&] { return to == expected; }});
}

}  // namespace corun::bench
