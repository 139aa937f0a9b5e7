#include "faults/stage.hpp"

#include <chrono>
#include <numeric>
#include <stdexcept>
#include <thread>

namespace corun::faults {
namespace {

constexpr std::uint32_t move_words = 64;
constexpr std::size_t row_words = 256;

const Words& first_values() {
  static const Words values = counting(Stage::rows * row_words);
  return values;
}

}  // namespace

Kernel compile_step(const Device& device) {
  const std::string& id = device.info().id;
  std::string head = R"(
    __kernel void step_on(__global const uint* from, __global uint* to, uint n, uint salt) {
      const uint i = get_global_id(0);)";
  if (id.starts_with("cuda")) {
    head = R"(
      __global__ void step_on(const unsigned* from, unsigned* to, unsigned n, unsigned salt) {
        const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;)";
  } else if (id.starts_with("metal")) {
    head = R"(
      #include <metal_stdlib>
      kernel void step_on(device const uint* from, device uint* to, constant uint& n,
                          constant uint& salt, uint i [[thread_position_in_grid]]) {)";
  }
  return device.compile(head + "\nif (i < n) to[i] = from[i] * 31 + salt; }", "step_on");
}

Words counting(std::size_t count) {
  Words words(count);
  std::iota(words.begin(), words.end(), 0U);
  return words;
}

void require(bool condition, const char* complaint) {
  if (!condition) throw std::logic_error{complaint};
}

void Stage::set() {
  if (!device) device = Device::open(id);
  if (!kernel) kernel = compile_step(*device);
  for (auto& buffer : buffers) {
    if (buffer.size() == 0) buffer = device->alloc<std::uint32_t>(row_words);
  }
  if (!queue) queue.emplace(*device, scenario.options);
}

void Stage::upload() {
  for (std::size_t row = 0; row < rows; ++row) {
    const std::uint32_t* const values = &first_values()[row * row_words];
    model[row].assign(values, values + row_words);
    queue->copy(buffers[row], values, row_words);
  }
}

void Stage::give(Queue& to, std::span<const Move> moves) const {
  for (const Move& move : moves) {
    const std::size_t read =
        move.kind == Move::Kind::overlapping_step ? 2 * move_words : move_words;
    const auto source = buffers[move.from.row].slice(move.from.first, read);
    const auto target = buffers[move.to.row].slice(move.to.first, move_words);
    if (move.kind == Move::Kind::copy) {
      to.copy(target, source);
    } else if (move.kind == Move::Kind::fill) {
      to.fill(target, move.salt);
    } else {
      to.launch(*kernel, one_each(move_words), in(source), out(target), move_words, move.salt);
    }
  }
}

void Stage::predict(std::span<const Move> moves) {
  for (const Move& move : moves) {
    for (std::size_t i = 0; i < move_words; ++i) {
      std::uint32_t word = model[move.from.row][move.from.first + i];
      if (move.kind != Move::Kind::copy) {
        word = move.kind == Move::Kind::fill ? move.salt : stepped(word, move.salt);
      }
      model[move.to.row][move.to.first + i] = word;
    }
  }
}

void Stage::download(Queue& by) {
  rows_seen = 0;
  const auto look = [this] {
    std::this_thread::sleep_for(std::chrono::microseconds{300});
    if (over) ran_late = true;
    ++rows_seen;
  };
  for (std::size_t row = 0; row < rows; ++row) {
    results[row].assign(row_words, 0);
    by.copy(results[row], buffers[row]);
    by.call(unordered, look, in(results[row].data(), row_words));
  }
}

void Stage::check_results() const {
  require(rows_seen == rows, "a host function was lost silently");
  require(results == model, "the results are silently wrong");
}

void Stage::finish(Queue& which) {
  waiting = true;
  which.finish();
  waiting = false;
}

void Stage::wait(const Ticket& ticket) {
  waiting = true;
  ticket.wait();
  waiting = false;
}

}  // namespace corun::faults
