// Seeded random programs must leave the same memory under every strategy as on the host.

#include <algorithm>
#include <functional>
#include <random>
#include <span>

#include "conformance/fixture.hpp"
#include "support/seeds.hpp"

namespace corun::testing {
namespace {

constexpr std::uint32_t buffer_count = 5;
constexpr std::uint32_t pitch = 64;
constexpr std::uint32_t buffer_size = 32 * pitch;

/// The device's buffers, as the host computes them, and last the host's own memory.
using Model = std::array<Words, buffer_count + 1>;

struct Machine {
  Queue& queue;
  const std::vector<Buffer<std::uint32_t>>& buffers;
  Words& host;
};

struct Kernels {
  Kernel advance;
  Kernel blend;
  Kernel total;
  Kernel tile;
};

struct Part {
  std::uint32_t buffer;
  std::uint32_t first;
  std::uint32_t size;

  [[nodiscard]] auto on(const Machine& m) const { return m.buffers[buffer].slice(first, size); }
  [[nodiscard]] auto on(Model& model) const {
    return std::span{model[buffer]}.subspan(first, size);
  }
  [[nodiscard]] auto on_host(const Machine& m) const {
    return std::span{m.host}.subspan(first, size);
  }
};

struct Operation {
  std::function<void(const Machine&)> submit;
  std::function<void(Model&)> model;
};

class Generator {
 public:
  Generator(unsigned seed, const Kernels& kernels) : random_{seed}, kernels_{kernels} {}

  Operation next() {
    const std::uint32_t size = 1 + below(below(10) == 0 ? 600 : 60);
    const std::uint32_t choice = below(20);
    if (choice < 5) return advance(part(size));
    if (choice < 10) return blend(size);
    if (choice < 12) return total(size);
    if (choice < 15) return tile();
    if (choice < 17) return copy(size);
    if (choice < 18) return fill(part(size));
    return host_too_ ? through_host(size) : advance(part(size));
  }

 private:
  std::uint32_t below(std::uint32_t limit) { return static_cast<std::uint32_t>(random_() % limit); }

  Part part_of(std::uint32_t buffer, std::uint32_t size) {
    const std::uint32_t first = below(buffer_size - size + 1);
    return {buffer, below(2) == 0 ? first : first / 128 * 128, size};
  }

  Part part(std::uint32_t size) { return part_of(below(buffer_count), size); }

  Part apart_from(const Part& other, std::uint32_t size) {
    for (;;) {
      const Part p = part(size);
      if (p.buffer != other.buffer || p.first >= other.first + other.size ||
          other.first >= p.first + p.size) {
        return p;
      }
    }
  }

  Operation advance(Part x) {
    const std::uint32_t salt = below(1000);
    const Shape shape = blocks(1 + below(3), 32);
    return {[=, &k = kernels_](const Machine& m) {
              m.queue.launch(k.advance, shape, inout(x.on(m)), x.size, salt);
            },
            [=](Model& m) {
              for (std::uint32_t& value : x.on(m)) value = value * 31 + salt;
            }};
  }

  Operation blend(std::uint32_t n) {
    const Part c = part(n);
    const Part a = apart_from(c, n);
    const Part b = apart_from(c, n);
    return {[=, &k = kernels_](const Machine& m) {
              m.queue.launch(k.blend, blocks((n + 31) / 32, 32), in(a.on(m)), in(b.on(m)),
                             out(c.on(m)), n);
            },
            [=](Model& m) {
              for (std::uint32_t i = 0; i < n; ++i) {
                c.on(m)[i] = a.on(m)[i] * 1664525U + (b.on(m)[n - 1 - i] ^ i);
              }
            }};
  }

  Operation total(std::uint32_t n) {
    const Part sum{0, below(4), 1};  // Few targets, so that accumulations meet.
    const Part x = apart_from(sum, n);
    const std::uint32_t groups = (n + 31) / 32;
    return {[=, &k = kernels_](const Machine& m) {
              m.queue.launch(k.total, blocks(groups, 32), in(x.on(m)), accumulate(sum.on(m)), n);
            },
            [=](Model& m) {
              for (std::uint32_t i = 0; i < n; ++i) sum.on(m)[0] += x.on(m)[i] * (i % 32 + 1);
              sum.on(m)[0] += groups * (groups - 1) / 2;
            }};
  }

  Operation tile() {
    const std::uint32_t buffer = below(buffer_count);
    const std::uint32_t w = 1 + below(20);
    const std::uint32_t h = 1 + below(12);
    const std::uint32_t x = below(pitch - w + 1);
    const std::uint32_t y = below(buffer_size / pitch - h + 1);
    return {[=, &k = kernels_](const Machine& m) {
              m.queue.launch(k.tile, blocks({(w + 7) / 8, (h + 3) / 4}, {8, 4}),
                             inout(m.buffers[buffer], rect(x, y, w, h, 4 * pitch)), pitch, x, y, w,
                             h);
            },
            [=](Model& m) {
              for (std::uint32_t i = 0; i < w * h; ++i) {
                std::uint32_t& pixel = m[buffer][(y + i / w) * pitch + x + i % w];
                pixel = pixel * 7 + i;
              }
            }};
  }

  Operation copy(std::uint32_t size) {
    const Part to = part(size);
    const Part from = apart_from(to, size);
    return {[=](const Machine& m) { m.queue.copy(to.on(m), from.on(m)); },
            [=](Model& m) { std::ranges::copy(from.on(m), to.on(m).begin()); }};
  }

  Operation fill(Part x) {
    const auto value = static_cast<std::uint32_t>(random_());
    return {[=](const Machine& m) { m.queue.fill(x.on(m), value); },
            [=](Model& m) { std::ranges::fill(x.on(m), value); }};
  }

  Operation through_host(std::uint32_t size) {
    const Part host = part_of(buffer_count, size);
    const Part x = part(size);
    const std::uint32_t choice = below(3);
    if (choice == 0) {
      return {[=](const Machine& m) { m.queue.copy(host.on_host(m), x.on(m)); },
              [=](Model& m) { std::ranges::copy(x.on(m), host.on(m).begin()); }};
    }
    if (choice == 1) {
      return {[=](const Machine& m) { m.queue.copy(x.on(m), host.on_host(m)); },
              [=](Model& m) { std::ranges::copy(host.on(m), x.on(m).begin()); }};
    }
    return {[=](const Machine& m) {
              const std::span values = host.on_host(m);
              m.queue.call(
                  unordered, [values] { std::ranges::reverse(values); }, inout(values));
            },
            [=](Model& m) { std::ranges::reverse(host.on(m)); }};
  }

  std::mt19937 random_;
  const Kernels& kernels_;
  bool host_too_ = below(2) == 0;  // Only programs that leave the host out can be graphs.
};

Model first_state() {
  Model model;
  std::mt19937 random{7};
  for (Words& words : model) {
    words.resize(buffer_size);
    std::ranges::generate(words, [&] { return static_cast<std::uint32_t>(random()); });
  }
  return model;
}

/// Runs the program `runs` times, afresh or as a plan, and returns the memory that it leaves.
Model run(const Device& device, const QueueOptions& options, std::span<const Operation> program,
          int runs, bool as_plan) {
  Model memory = first_state();
  std::vector<Buffer<std::uint32_t>> buffers;
  Queue queue{device, options};
  for (std::uint32_t i = 0; i < buffer_count; ++i) {
    queue.copy(buffers.emplace_back(device.alloc<std::uint32_t>(buffer_size)), memory[i]);
  }
  const auto submit = [&] {
    for (const Operation& operation : program) operation.submit({queue, buffers, memory.back()});
  };
  const Plan plan = as_plan ? queue.record(submit) : Plan{};
  for (int i = 0; i < runs; ++i) {
    as_plan ? queue.run(plan) : submit();
    if (i % 3 != 0) queue.finish();
  }
  for (std::uint32_t i = 0; i < buffer_count; ++i) queue.copy(memory[i], buffers[i]);
  queue.finish();
  return memory;
}

TEST_P(Conformance, RandomProgramsGiveTheSameBitsUnderEveryStrategy) {
  const Kernels kernels{kernel("advance"), kernel("blend"), kernel("total"), kernel("tile")};
  // More for a soak test, or fewer under a slow checker.
  const unsigned seeds = number_from("CORUN_TEST_SEEDS", 16);
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Generator generator{seed, kernels};
    std::vector<Operation> program(150);
    std::ranges::generate(program, [&] { return generator.next(); });

    for (const Strategy strategy : all_strategies) {
      // Enough runs for tuning to go through its candidates.
      const int runs = strategy == Strategy::automatic && seed % 3 == 1 ? 24 : 2;
      Model expected = first_state();
      for (int i = 0; i < runs; ++i) {
        for (const Operation& operation : program) operation.model(expected);
      }
      const QueueOptions options{strategy, seed % 4 == 3 ? 37U : 4096U};
      for (const bool as_plan : {false, true}) {
        ASSERT_TRUE(run(device(), options, program, runs, as_plan) == expected)
            << "seed " << seed << ", strategy " << static_cast<int>(strategy) << ", plan "
            << as_plan;
      }
    }
  }
}

}  // namespace
}  // namespace corun::testing
