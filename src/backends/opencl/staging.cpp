#include "backends/opencl/staging.hpp"

#include <utility>
#include <vector>

#include "backends/opencl/memory.hpp"
#include "support/clock.hpp"

namespace corun::opencl {
namespace {

using Piece = detail::Parcel::Piece;

/// OpenCL cannot scatter, but pieces that are neighbours at both ends can go as one.
std::vector<Piece> joined(std::span<const Piece> pieces) {
  std::vector<Piece> runs;
  for (const Piece& piece : pieces) {
    const bool continues = !runs.empty() &&
                           runs.back().device.allocation == piece.device.allocation &&
                           runs.back().device.at + runs.back().bytes == piece.device.at &&
                           runs.back().offset + runs.back().bytes == piece.offset;
    if (continues) {
      runs.back().bytes += piece.bytes;
    } else {
      runs.push_back(piece);
    }
  }
  return runs;
}

}  // namespace

std::shared_ptr<void> allocate_pinned(const std::shared_ptr<Context>& context, std::size_t bytes) {
  const Api& api = context->api();
  cl_int status = CL_SUCCESS;
  cl_mem handle =
      api.clCreateBuffer(context->handle(), CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status);
  if (status != CL_SUCCESS) return nullptr;
  const std::shared_ptr<_cl_mem> buffer{handle, api.clReleaseMemObject};
  void* memory =
      api.clEnqueueMapBuffer(context->queue().get(), handle, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                             bytes, 0, nullptr, nullptr, &status);
  if (status != CL_SUCCESS) return nullptr;
  return {memory, [context, buffer](void* mapped) {
            const CommandQueue queue = context->queue();  // The one that mapped it is in stock.
            context->api().clEnqueueUnmapMemObject(queue.get(), buffer.get(), mapped, 0, nullptr,
                                                   nullptr);
            context->api().clFinish(queue.get());
          }};
}

void transfer(const Context& context, cl_command_queue queue, bool upload,
              const detail::Place& device, std::byte* host, std::size_t bytes) {
  const Api& api = context.api();
  auto [buffer, offset] = spot_of(device);
  check(upload ? api.clEnqueueWriteBuffer(queue, buffer, CL_FALSE, offset, bytes, host, 0, nullptr,
                                          nullptr)
               : api.clEnqueueReadBuffer(queue, buffer, CL_FALSE, offset, bytes, host, 0, nullptr,
                                         nullptr),
        upload ? "copy to the device" : "copy to the host");
}

void Staging::send(std::uint32_t lane, detail::Parcel parcel) {
  cl_command_queue queue = queues_[lane];
  const bool upload = parcel.upload();
  Slot* const slot =
      slots_.next(parcel.bytes(), [&](std::size_t slot_bytes) -> std::optional<Slot> {
        const double start = now_us();
        auto memory = allocate_pinned(context_, slot_bytes);
        setup_us_ += now_us() - start;
        return memory ? std::optional<Slot>{Slot{std::move(memory)}} : std::nullopt;
      });
  if (slot == nullptr) {
    for (const Piece& piece : parcel.pieces())
      transfer(*context_, queue, upload, piece.device, piece.host, piece.bytes);
    return;
  }

  auto* const memory = static_cast<std::byte*>(slot->memory.get());
  const std::vector<Piece> runs = joined(parcel.pieces());
  const auto on_host = [shared = std::make_shared<detail::Parcel>(std::move(parcel)), memory,
                        &crew = context_->crew()] { shared->move(memory, crew); };
  if (slot->free) context_->wait(queue, slot->free.get());
  if (upload) queues_.call_on_host(lane, on_host);
  for (const Piece& run : runs)
    transfer(*context_, queue, upload, run.device, memory + run.offset, run.bytes);
  if (!upload) queues_.call_on_host(lane, on_host);
  slot->free = context_->mark(queue);
}

}  // namespace corun::opencl
