// Random launches without events, each of which differs little from the one before. They aim at the
// fast path for repeated launches, and at the flushes and finishes that do not reach the driver.

#include <algorithm>
#include <random>

#include "run_opencl/scene.hpp"
#include "support/seeds.hpp"

namespace corun::test {
namespace {

// A buffer has four rows of 16 words. Only `mirror` depends on its work-groups. If it gets too
// little `scratch`, the end of that is likely to lie in `guard`, which it clears.
constexpr const char* repeated_source = R"(
#define PLACE (get_global_id(1) * 16 + get_global_id(0))
kernel void blend(global uint* out, global const uint* in, uchar small, global const uint* optional, ulong wide) {
  out[PLACE] = out[PLACE] * 31 + in[PLACE] + small + (optional ? optional[PLACE] : 7) + (uint)(wide >> 24) + get_work_dim();
}
kernel void mirror(global uint* out, global const uint* in, uint room, local uint* scratch, local uint* guard) {
  size_t items = get_local_size(0) * get_local_size(1);
  size_t item = get_local_id(1) * get_local_size(0) + get_local_id(0);
  scratch[room - 1 - item] = in[PLACE];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (size_t i = item; i < 64; i += items) guard[i] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[PLACE] = out[PLACE] * 33 + scratch[room - items + item];
})";

/// A random program on two in-order queues, which finishes one before it turns to the other.
class RepeatingProgram {
 public:
  RepeatingProgram(unsigned seed, cl_program program)
      : random_{seed},
        blend_{create(clCreateKernel, program, "blend")},
        mirror_{create(clCreateKernel, program, "mirror")} {
    for (cl_command_queue& queue : queues_)
      queue = create(clCreateCommandQueue, rig().context, rig().device, 0);
    for (Cell& cell : cells_) {
      std::ranges::generate(cell.value, std::ref(random_));
      make_buffer(cell);
    }
  }

  void add_command() {
    const std::size_t kind = below(100);
    if (below(4) == 0) change_shape();
    if (kind < 60) return blend();
    if (kind < 88) return mirror();
    if (kind < 91) return replace(cells_[below(cells_.size())]);
    if (kind < 93) return fill(written_cell());
    if (kind < 97) return check(clFlush(queues_[0]));
    if (kind < 98) return read_and_finish(cells_[below(cells_.size())]);
    check(clFinish(queues_[0]));
    std::swap(queues_[0], queues_[1]);
  }

  /// Releases everything, and returns how many reads brought something else than they should.
  std::size_t finish() {
    for (const Cell& cell : cells_) read_and_finish(cell);
    for (const Cell& cell : cells_) {
      for (cl_mem handle : cell.handles) check(clReleaseMemObject(handle));
    }
    for (cl_command_queue queue : queues_) check(clReleaseCommandQueue(queue));
    for (cl_kernel kernel : {blend_, mirror_}) check(clReleaseKernel(kernel));
    return wrong_reads_;
  }

 private:
  using Sides = std::array<std::size_t, 2>;
  static constexpr std::size_t row = 16;
  static constexpr std::size_t cell_bytes = 4 * row * sizeof(cl_uint);

  /// Some words on the device, with a buffer and a sub-buffer of all of it.
  struct Cell {
    std::array<cl_mem, 2> handles{};
    Words value = Words(4 * row);
  };

  std::size_t below(std::size_t end) { return random_() % end; }
  /// The first cell is read-only.
  Cell& written_cell() { return cells_[1 + below(cells_.size() - 1)]; }

  void make_buffer(Cell& cell) {
    const cl_mem_flags access = &cell == cells_.data() ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    cl_mem whole = create(clCreateBuffer, rig().context, access | CL_MEM_COPY_HOST_PTR, cell_bytes,
                          cell.value.data());
    const cl_buffer_region region{0, cell_bytes};
    cell.handles = {whole,
                    create(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region)};
  }

  void change_shape() {
    switch (below(9)) {
      case 0:
        rank_ = 3 - rank_;
        break;
      case 1:
        global_[0] = 12 - global_[0];
        break;
      case 2:
        global_[1] = 3 - global_[1];
        break;
      case 3:
        offset_[0] = 8 - offset_[0];
        break;
      case 4:
        offset_[1] = 2 - offset_[1];
        break;
      case 5:
        local_ = {local_[1], local_[0]};
        break;
      case 6:
        leaves_group_open_ = !leaves_group_open_;
        break;
      case 7:
        room_ = 66 - room_;
        break;
      default:
        has_optional_ = !has_optional_;
    }
  }

  /// Launches a kernel, and calls `update(x, y)` for each work-item unless the launch is invalid.
  template <class Update>
  void launch_with(cl_kernel kernel, const std::size_t* local, const Update& update) {
    const Sides global{global_[0], rank_ == 2 ? global_[1] : 1};
    const Sides offset{offset_[0], rank_ == 2 ? offset_[1] : 0};
    const bool is_valid = local == nullptr || rank_ == 1 || global[1] % local[1] == 0;
    check(clEnqueueNDRangeKernel(queues_[0], kernel, rank_,
                                 offset == Sides{} && below(2) == 0 ? nullptr : offset.data(),
                                 global.data(), local, 0, nullptr, nullptr),
          is_valid ? CL_SUCCESS : CL_INVALID_WORK_GROUP_SIZE);
    for (std::size_t i = 0; is_valid && i < global[0] * global[1]; ++i)
      update(offset[0] + i % global[0], offset[1] + i / global[0]);
  }

  // A launch may not write a buffer beside its own sub-buffer, so it takes the same kind of each.
  void blend() {
    Cell& out = written_cell();
    const Cell& in = cells_[below(cells_.size())];
    const Cell& optional = cells_[below(2)];
    const std::size_t kind = below(2);
    const auto small = static_cast<cl_uchar>(random_());
    const cl_ulong wide = cl_ulong{random_()} << 24;
    set_arguments(blend_, out.handles[kind], in.handles[kind], small,
                  has_optional_ ? optional.handles[kind] : nullptr, wide);
    launch_with(blend_, leaves_group_open_ ? nullptr : local_.data(),
                [&](std::size_t x, std::size_t y) {
                  const std::size_t i = y * row + x;
                  out.value[i] = out.value[i] * 31 + in.value[i] + small +
                                 (has_optional_ ? optional.value[i] : 7) +
                                 static_cast<cl_uint>(wide >> 24) + rank_;
                });
  }

  void mirror() {
    Cell& out = written_cell();
    const Cell& in = cells_[below(cells_.size())];
    const std::size_t kind = below(2);
    set_arguments(mirror_, out.handles[kind], in.handles[kind], room_);
    check(clSetKernelArg(mirror_, 3, room_ * sizeof(cl_uint), nullptr));
    check(clSetKernelArg(mirror_, 4, 64 * sizeof(cl_uint), nullptr));
    // A side of a work-group is 1 or 2, and every offset is even.
    launch_with(mirror_, local_.data(), [&, before = in.value](std::size_t x, std::size_t y) {
      const std::size_t mirrored =
          (rank_ == 2 ? y ^ (local_[1] - 1) : y) * row + (x ^ (local_[0] - 1));
      out.value[y * row + x] = out.value[y * row + x] * 33 + before[mirrored];
    });
  }

  void fill(Cell& cell) {
    const auto pattern = static_cast<cl_uint>(random_());
    check(clEnqueueFillBuffer(queues_[0], cell.handles[0], &pattern, sizeof pattern, 0, cell_bytes,
                              0, nullptr, nullptr));
    std::ranges::fill(cell.value, pattern);
  }

  /// Releases buffers that launches may still use, and makes new ones in their place.
  void replace(Cell& cell) {
    for (cl_mem handle : cell.handles) check(clReleaseMemObject(handle));
    make_buffer(cell);
  }

  // Launches follow the read, so that the queue's last commands are held ones.
  void read_and_finish(const Cell& cell) {
    const Words expected = cell.value;
    Words found(expected.size());
    check(clEnqueueReadBuffer(queues_[0], cell.handles[0], CL_FALSE, 0, cell_bytes, found.data(), 0,
                              nullptr, nullptr));
    blend();
    check(clFinish(queues_[0]));
    if (found != expected) ++wrong_reads_;
  }

  std::mt19937 random_;
  cl_kernel blend_;
  cl_kernel mirror_;
  std::array<cl_command_queue, 2> queues_{};  ///< The first one is in use.
  std::array<Cell, 10> cells_;
  std::size_t wrong_reads_ = 0;

  cl_uint rank_ = 2;
  Sides global_{4, 2};
  Sides offset_{};
  Sides local_{2, 1};
  bool leaves_group_open_ = false;
  cl_uint room_ = 2;  ///< `mirror` has this many words of local memory.
  bool has_optional_ = false;
};

TEST_F(Scene, GeneratedRepeatedLaunchesGiveTheHostsBits) {
  const unsigned seeds = testing::number_from("CORUN_TEST_SEEDS", 6);
  cl_program program = rig().build(repeated_source);
  for (unsigned seed = 0; seed < seeds; ++seed) {
    RepeatingProgram repeating{seed, program};
    for (int i = 0; i < 400; ++i) repeating.add_command();
    EXPECT_EQ(repeating.finish(), 0U) << "seed " << seed;
  }
  check(clReleaseProgram(program));
}

// PoCL takes a side of 0 for 1.
TEST_F(Scene, AWorkGroupWithASideOfZeroIsNotOneThatIsLeftOpen) {
  if (!rig().is_pocl) GTEST_SKIP() << "skipped: Oclgrind and NVIDIA's driver divide by that side";
  cl_program program =
      rig().build("kernel void sides(global uint* p) { p[get_global_id(0)] = get_local_size(0); }");
  cl_kernel kernel = create(clCreateKernel, program, "sides");
  const auto launch_on = [&](cl_mem buffer, const std::size_t* local) {
    set_arguments(kernel, buffer);
    return clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &words, local, 0, nullptr, nullptr);
  };
  const std::size_t zero = 0;
  cl_mem alone = new_buffer();
  cl_mem among_others = new_buffer();
  const cl_int status = launch_on(alone, &zero);
  wave();
  for (int i = 0; i < 3; ++i) check(launch_on(new_buffer(), nullptr));
  check(launch_on(among_others, &zero), status);
  EXPECT_EQ(read(among_others), read(alone));
  check(clReleaseKernel(kernel));
  check(clReleaseProgram(program));
}

}  // namespace
}  // namespace corun::test
