#include "backends/opencl/batch.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "backends/opencl/function.hpp"

namespace corun::opencl {
namespace {

using opencl_c::ArgumentLocation;
using Space = opencl_c::Parameter::Space;

std::size_t values_start(const Launch& launch) {
  return sizeof(opencl_c::NdRange) + launch.argument_count * sizeof(ArgumentLocation);
}

// The alignment is a power of two, and `round_up` would divide for each value of each launch.
std::size_t value_start(std::size_t last_end, const Argument& value) {
  const std::size_t mask = opencl_c::alignment_in_table(value.size) - 1;
  return (last_end + mask) & ~mask;
}

std::size_t record_bytes(const Launch& launch) {
  std::size_t bytes = values_start(launch);
  for (const Argument& argument : launch.arguments()) {
    if (argument.kind == Argument::Kind::value)
      bytes = value_start(bytes, argument) + argument.size;
  }
  return bytes;
}

std::uint64_t key_of(cl_mem buffer) { return reinterpret_cast<std::uintptr_t>(buffer); }

}  // namespace

// A GPU's driver is slow to make a buffer, so there both ends come from pools. The write must be
// from pinned memory, or the driver may hold the caller until the queue gets to it.
JobTable::JobTable(Context& context, std::size_t bytes,
                   const std::function<void(std::byte*)>& write) {
  if (!context.info().shares_host_memory) pinned_ = context.pinned(bytes);
  if (pinned_) pooled_ = context.buffer(bytes);
  if (pooled_) {
    write(static_cast<Pinned*>(pinned_.get())->memory);
    unsent_bytes_ = bytes;
    return;
  }
  std::vector<std::byte> table(bytes);
  write(table.data());
  const Api& api = context.api();
  own_ = create("create a job table", api.clReleaseMemObject, api.clCreateBuffer, context.handle(),
                CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, table.data());
}

cl_mem JobTable::ready_for(const Context& context, cl_command_queue queue) {
  if (own_) return own_.get();
  auto* const buffer = static_cast<cl_mem>(pooled_.get());
  if (unsent_bytes_ > 0) {
    check(context.api().clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, unsent_bytes_,
                                             static_cast<Pinned*>(pinned_.get())->memory, 0,
                                             nullptr, nullptr),
          "send a job table");
    unsent_bytes_ = 0;
  }
  return buffer;
}

Batch::Batch(Context& context, const detail::BatchLaunch& launches)
    : context_{&context}, launches_{launches} {
  const auto& [kernel, block] = *launches[0].configured;
  batched_ = &static_cast<const Function&>(*kernel).batched();
  name_ = kernel->name();
  group_ = batch_group(block);
  for (std::size_t i = 0; i < batched_->parameters.size(); ++i) {
    const Space space = batched_->parameters[i].space;
    if (space == Space::local || (space == Space::constant && batched_->keeps_constant)) {
      shared_.push_back({i, space == Space::local});
    }
  }
  slot_numbers_.reset(batched_->slots + batched_->parameters.size());

  std::size_t count = 0;
  std::size_t bytes = 0;
  for (; count < launches.size() && admit(packed_launch(launches[count]), count == 0); ++count) {
    bytes = std::max(bytes, record_bytes(packed_launch(launches[count])));
  }

  std::vector<std::byte> records(count * bytes);
  std::vector<batch::Job> jobs(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Launch& launch = packed_launch(launches[i]);
    const auto groups = [&](int axis) {
      return static_cast<std::uint32_t>(divide_up(launch.global[axis], group_[axis]));
    };
    jobs[i] = {{groups(0), groups(1), groups(2)}, &records[i * bytes]};
    write_record(launch, &records[i * bytes]);
  }

  // Unpadded, because a return before a barrier is more than some CPU compilers can take.
  layout_ = batch::lay_out(jobs, bytes, 1, batch::Padding::none);
  table_ = JobTable{context, layout_.bytes,
                    [&](std::byte* table) { batch::write_table(layout_, jobs, table); }};
  launches_ = launches.slice(0, count);
}

bool Batch::admit(const Launch& launch, bool first) {
  const auto arguments = launch.arguments();
  std::size_t local_bytes = batched_->own_local_bytes;
  for (const SharedParameter& shared : shared_) {
    const Argument& argument = arguments[shared.index];
    if (!first && !shared.local && argument.location.buffer != shared.buffer) return false;
    if (shared.local) local_bytes += std::max(shared.bytes, argument.size);
  }
  if (!first && local_bytes > context_->limits().local_bytes) return false;

  const std::size_t slots_before = slots_.size();
  for (const Argument& argument : arguments) {
    cl_mem buffer = argument.location.buffer;
    if (buffer != nullptr && slot_numbers_.number(key_of(buffer)) == slots_.size())
      slots_.push_back(buffer);
  }
  if (slots_.size() > batched_->slots) {
    slots_.resize(slots_before);
    return false;
  }
  for (SharedParameter& shared : shared_) {
    shared.bytes = std::max(shared.bytes, arguments[shared.index].size);
    shared.buffer = arguments[shared.index].location.buffer;
  }
  return true;
}

void Batch::write_record(const Launch& launch, std::byte* record) {
  const opencl_c::NdRange sizes{{launch.global[0], launch.global[1], launch.global[2]},
                                {launch.offset[0], launch.offset[1], launch.offset[2]},
                                launch.rank};
  std::memcpy(record, &sizes, sizeof sizes);
  std::byte* next_place = record + sizeof sizes;
  std::size_t next_value = values_start(launch);
  for (const Argument& argument : launch.arguments()) {
    ArgumentLocation place{ArgumentLocation::null_slot};
    if (argument.kind == Argument::Kind::value) {
      next_value = value_start(next_value, argument);
      place = {next_value};
      copy_small(record + next_value, launch.bytes_of(argument), argument.size);
      next_value += argument.size;
    } else if (argument.location.buffer != nullptr) {
      place = ArgumentLocation::of_buffer(slot_numbers_.number(key_of(argument.location.buffer)),
                                          argument.location.offset);
    }
    std::memcpy(next_place, &place, sizeof place);
    next_place += sizeof place;
  }
}

bool Batch::enqueue(Queues& queues, std::uint32_t stream) {
  cl_command_queue queue = queues[stream];
  const Api& api = context_->api();
  Batched::Handle& handle = *batched_->handle;
  const std::scoped_lock lock{handle.mutex};
  cl_uint index = 0;
  const auto set = [&](std::size_t size, const void* value) {
    const cl_int status = api.clSetKernelArg(handle.kernel.get(), index++, size, value);
    if (status != CL_SUCCESS) raise(status, text("set the arguments of a batch of ", name_));
  };
  const auto set_buffer = [&](cl_mem buffer) {
    set(sizeof(cl_mem), static_cast<const void*>(&buffer));
  };

  const auto first = static_cast<cl_uint>(layout_.first_arguments);
  set_buffer(table_.ready_for(*context_, queue));
  set(sizeof first, &first);
  set(sizeof layout_.stride, &layout_.stride);
  for (const SharedParameter& shared : shared_)
    shared.local ? set(shared.bytes, nullptr) : set_buffer(shared.buffer);
  // The last batch's buffers may be gone by now.
  handle.slots_set = std::max(handle.slots_set, slots_.size());
  for (std::size_t i = 0; i < handle.slots_set; ++i)
    set_buffer(i < slots_.size() ? slots_[i] : nullptr);
  handle.slots_set = slots_.size();

  const std::array global{layout_.real_blocks * group_[0], group_[1], group_[2]};
  cl_int status =
      queues.launch(stream, handle.kernel.get(), {3, {}, global, group_}, handle.history);
  if (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE) return false;
  // At once, so that it runs while the next batch is put together.
  if (status == CL_SUCCESS) status = api.clFlush(queue);
  if (status != CL_SUCCESS) raise(status, text("launch a batch of ", name_));
  return true;
}

}  // namespace corun::opencl
