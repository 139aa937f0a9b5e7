// Random programs on three queues, whose buffers must end as the host works out that they should.

#include <algorithm>
#include <deque>
#include <random>

#include "run_opencl/scene.hpp"
#include "support/seeds.hpp"

namespace corun::test {
namespace {

/// A random program that orders its commands just as much as their memory needs.
class GeneratedProgram {
 public:
  explicit GeneratedProgram(unsigned seed) : random_{seed} {
    for (const cl_command_queue_properties flags : {0, 0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
      queues_.push_back(create(clCreateCommandQueue, rig().context, rig().device, flags));
    }
    const std::size_t step = std::max<std::size_t>(
        info<cl_uint>(clGetDeviceInfo, rig().device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, bytes);
    Words zeros(parts * step / sizeof(cl_uint));
    cl_mem parent =
        create(clCreateBuffer, rig().context, CL_MEM_COPY_HOST_PTR, parts * step, zeros.data());
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      Cell& cell = cells_[i];
      if (i >= parts) {
        cell.handles = {plain_buffer(cell, i % 4 == 0)};
        continue;
      }
      const cl_buffer_region region{i * step, bytes};
      for (int twin = 0; twin < 2; ++twin) {
        cell.handles.push_back(
            create(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region));
      }
    }
    check(clReleaseMemObject(parent));
  }

  void add_command() {
    if (below(6) == 0) queue_ = below(queues_.size());
    Cell& target = cells_[below(cells_.size())];
    Cell& source = cells_[below(cells_.size())];
    const std::size_t kind = below(100);
    if (kind < 45) return absorb(target, source);
    if (kind < 55) return scribble(target);
    if (kind < 63) return reverse(target);
    if (kind < 68) return fill(target);
    if (kind < 74) return copy(target, source);
    if (kind < 80) return write(target);
    if (kind < 87) return read(source, below(5) == 0);
    if (kind < 90) return replace(target);
    if (kind < 92) return check(clEnqueueBarrierWithWaitList(queue(), 0, nullptr, nullptr));
    if (kind < 96) return mark(target);
    if (kind < 98) return check(clFlush(queue()));
    if (kind < 99) return check(clFinish(queue()));
    if (target.writer.event != nullptr) check(clWaitForEvents(1, &target.writer.event));
  }

  /// Releases everything, and returns how many reads brought something else than they should.
  std::size_t finish() {
    for (Cell& cell : cells_) read(cell, false);
    for (cl_command_queue one : queues_) check(clFinish(one));
    for (cl_event event : events_) check(clReleaseEvent(event));
    for (const Cell& cell : cells_) {
      for (cl_mem handle : cell.handles) check(clReleaseMemObject(handle));
    }
    for (cl_command_queue one : queues_) check(clReleaseCommandQueue(one));
    return std::ranges::count_if(reads_,
                                 [](const auto& pair) { return pair.first != pair.second; });
  }

 private:
  static constexpr std::size_t parts = 3;

  struct Use {
    cl_event event = nullptr;
    std::size_t queue = 0;
  };

  /// Some words on the device, which may have several handles, and the commands that last used
  /// them.
  struct Cell {
    std::vector<cl_mem> handles;
    Words value = Words(words);
    Use writer;
    std::vector<Use> readers;
  };

  std::size_t below(std::size_t end) { return random_() % end; }
  cl_uint salt() { return static_cast<cl_uint>(random_()); }
  cl_mem handle_of(const Cell& cell) { return cell.handles[below(cell.handles.size())]; }
  [[nodiscard]] cl_command_queue queue() const { return queues_[queue_]; }

  cl_mem plain_buffer(const Cell& cell, bool uses_host_memory) {
    return create(clCreateBuffer, rig().context,
                  uses_host_memory ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR, bytes,
                  host_memory_.emplace_back(cell.value).data());
  }

  /// Calls `enqueue(wait_count, waits, event)` for a command that writes one cell and reads
  /// another.
  template <class Enqueue>
  void order(Cell* target, Cell* source, Enqueue enqueue) {
    Events waits;
    const auto wait_for = [&](const Use& use) {
      const bool is_implied = use.queue == queue_ && queue_ + 1 < queues_.size();
      if (use.event == nullptr || (is_implied && below(4) != 0)) return;
      if (use.queue != queue_) check(clFlush(queues_[use.queue]));
      if (std::ranges::count(waits, use.event) == 0) waits.push_back(use.event);
    };
    if (source != nullptr) wait_for(source->writer);
    if (target != nullptr) {
      wait_for(target->writer);
      for (const Use& reader : std::exchange(target->readers, {})) wait_for(reader);
    }
    cl_event& event = events_.emplace_back();
    check(enqueue(static_cast<cl_uint>(waits.size()), waits.empty() ? nullptr : waits.data(),
                  &event));
    if (target != nullptr) target->writer = {event, queue_};
    if (source != nullptr && source != target) source->readers.push_back({event, queue_});
  }

  void launch_on(cl_kernel kernel, Cell& target, Cell* source) {
    order(&target, source, [&](auto... tail) {
      return clEnqueueNDRangeKernel(queue(), kernel, 1, nullptr, &words, &group, tail...);
    });
  }

  void absorb(Cell& target, Cell& source) {
    const cl_uint added = salt();
    cl_mem out = handle_of(target);
    set_arguments(rig().absorb, out, &source == &target ? out : handle_of(source), added);
    launch_on(rig().absorb, target, &source);
    for (std::size_t i = 0; i < words; ++i)
      target.value[i] = target.value[i] * 31 + source.value[i] + added;
  }

  void scribble(Cell& target) {
    const cl_uint added = salt();
    set_arguments(rig().scribble, handle_of(target), added);
    launch_on(rig().scribble, target, nullptr);
    for (cl_uint& word : target.value) word = word * 33 + added;
  }

  void reverse(Cell& target) {
    set_arguments(rig().reverse, handle_of(target));
    launch_on(rig().reverse, target, nullptr);
    for (std::size_t i = 0; i < words; i += group)
      std::reverse(&target.value[i], &target.value[i] + group);
  }

  void fill(Cell& target) {
    const cl_uint pattern = salt();
    const std::size_t first = below(words);
    order(&target, nullptr, [&](auto... tail) {
      return clEnqueueFillBuffer(queue(), handle_of(target), &pattern, sizeof pattern,
                                 first * sizeof pattern, bytes - first * sizeof pattern, tail...);
    });
    std::fill_n(&target.value[first], words - first, pattern);
  }

  void copy(Cell& target, Cell& source) {
    if (&target == &source) return;
    order(&target, &source, [&](auto... tail) {
      return clEnqueueCopyBuffer(queue(), handle_of(source), handle_of(target), 0, 0, bytes,
                                 tail...);
    });
    target.value = source.value;
  }

  void write(Cell& target) {
    for (cl_uint& word : target.value) word = salt();
    const cl_uint* const host = host_memory_.emplace_back(target.value).data();
    order(&target, nullptr, [&](auto... tail) {
      return clEnqueueWriteBuffer(queue(), handle_of(target), CL_FALSE, 0, bytes, host, tail...);
    });
  }

  void read(Cell& source, bool blocks) {
    cl_uint* const host = reads_.emplace_back(Words(words), source.value).first.data();
    order(nullptr, &source, [&](auto... tail) {
      return clEnqueueReadBuffer(queue(), handle_of(source), blocks ? CL_TRUE : CL_FALSE, 0, bytes,
                                 host, tail...);
    });
  }

  /// From now on, a marker stands for the commands that have used the cell.
  void mark(Cell& cell) {
    order(&cell, nullptr,
          [&](auto... tail) { return clEnqueueMarkerWithWaitList(queue(), tail...); });
  }

  /// Releases a buffer that commands may still use, and makes a new one in its place.
  void replace(Cell& cell) {
    if (cell.handles.size() > 1) return;
    check(clReleaseMemObject(cell.handles[0]));
    cell = {.handles = {plain_buffer(cell, false)}, .value = cell.value};
  }

  std::mt19937 random_;
  std::vector<cl_command_queue> queues_;  ///< The last one is out of order.
  std::size_t queue_ = 0;
  std::array<Cell, 12> cells_;
  std::deque<cl_event> events_;
  std::deque<Words> host_memory_;
  std::deque<std::pair<Words, Words>> reads_;  ///< Each has what came, and what should have.
};

TEST_F(Scene, GeneratedProgramsGiveTheHostsBits) {
  const unsigned seeds = testing::number_from("CORUN_TEST_SEEDS", 6);
  for (unsigned seed = 0; seed < seeds; ++seed) {
    GeneratedProgram program{seed};
    for (int i = 0; i < 150; ++i) program.add_command();
    EXPECT_EQ(program.finish(), 0U) << "seed " << seed;
  }
}

}  // namespace
}  // namespace corun::test
