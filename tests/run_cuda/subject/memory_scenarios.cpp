// Scenarios about copies, and about memory that is freed while work is pending.

#include <cstring>

#include "run_cuda/subject/kernels.hpp"
#include "run_cuda/subject/scenario.hpp"

namespace corun::subject {
namespace {

void copies_and_memsets_among_launches() {
  Workload work;
  const Buffer spare{work.buffer.count()};
  for (unsigned pass = 0; pass < 4; ++pass) {
    work.launch();
    for (unsigned i = 0; i < Workload::stream_count; ++i) {
      const Slice words = work.slice(i);
      const Slice saved = spare.part(std::size_t{i} * words.count(), words.count());
      copy(work.streams[i], saved, words);
      fill(work.streams[i], words.part(pass, 3), i);
      cuMemsetD8Async(saved.address + 1, 0x5A, 2, work.streams[i]);
      saved.expected[0] = (saved.expected[0] & 0xFF0000FF) | 0x5A5A00;
      kernels().blend(work.streams[i], words, words, saved);
    }
  }
  work.finish();
  spare.free();
}

void pageable_source_changes_at_once() {
  Workload work;
  for (unsigned i = 0; i < Workload::stream_count; ++i) {
    work.launch();
    upload(work.streams[i], work.slice(i).part(1, 9), i);
  }
  work.launch();
  work.finish();
}

void staged_copies() {
  // The size is no multiple of a page, and staging starts after about 64 MiB.
  const Buffer large{(std::size_t{9} << 18) + 3};
  CUstream stream = new_stream(CU_STREAM_DEFAULT);
  std::vector<unsigned> host(large.count());
  const auto touch_ends = [&](unsigned salt) {
    for (unsigned i = 0; i < 6; ++i) {
      kernels().advance(stream, large.part(std::size_t{i} * ((large.count() - 8) / 5), 8), salt);
    }
  };
  for (unsigned pass = 0; pass < 3; ++pass) {
    touch_ends(pass);
    upload(stream, large.part(pass, large.count() - 2 * pass), pass);
    touch_ends(pass);
    cuMemcpyDtoH(host.data(), large.address, large.bytes());
    large.compare(host.data());

    touch_ends(pass);
    cuMemcpyHtoD(large.address, host.data(), large.bytes());
    std::memcpy(large.expected.data(), host.data(), large.bytes());
    std::memset(host.data(), 0xEE, large.bytes());
    touch_ends(pass);
    // A download to pageable memory has ended when the call returns.
    cuMemcpyDtoHAsync(host.data(), large.address, large.bytes(), stream);
    large.compare(host.data());
  }
  allow_misuse("cuMemcpyHtoD,cuMemcpyDtoH");
  expect(cuMemcpyHtoD.unchecked(large.address + (4 << 20), host.data(), large.bytes()) ==
             CUDA_ERROR_INVALID_VALUE,
         "an upload past the end is refused");
  expect(cuMemcpyDtoH.unchecked(host.data(), large.address + (4 << 20), large.bytes()) ==
             CUDA_ERROR_INVALID_VALUE,
         "a download past the end is refused");
  large.compare(host.data());
  large.check(stream);
  cuStreamDestroy(stream);
  large.free();
}

// The smaller copies earn slots of 2 MiB, which the larger ones replace by slots of 4 MiB.
void staged_copies_that_grow() {
  const Buffer small{(std::size_t{4} << 18) + 5};
  CUstream first = new_stream();
  CUstream second = new_stream();
  for (unsigned pass = 0; pass < 5; ++pass) {
    upload(first, small, pass);
    small.check(first);
  }
  const Buffer large{(std::size_t{9} << 18) + 3};
  for (unsigned pass = 0; pass < 2; ++pass) {
    // This upload is still using its slots when the next begins.
    upload(first, small, 10 + pass);
    upload(second, large, 20 + pass);
    large.check(second);
    small.check(first);
  }
  cuStreamDestroy(first);
  cuStreamDestroy(second);
  small.free();
  large.free();
}

void freeing_with_work_pending() {
  Workload work;
  for (const auto kind : {Buffer::Kind::device, Buffer::Kind::managed, Buffer::Kind::mapped}) {
    const Buffer input{Workload::slice_words, kind};
    work.launch();
    for (unsigned i = 0; i < Workload::stream_count; ++i) {
      kernels().blend(work.streams[i], work.slice(i), work.slice(i), input);
    }
    input.free();
  }
  work.finish();
}

void stream_ordered_allocation() {
  Workload work;
  for (unsigned pass = 0; pass < 3; ++pass) {
    work.launch();
    for (unsigned i = 0; i < Workload::stream_count; ++i) {
      std::vector<unsigned> words(Workload::slice_words);
      Slice scratch{0, words};
      cuMemAllocAsync(&scratch.address, scratch.bytes(), work.streams[i]);
      copy(work.streams[i], scratch, work.slice(i));
      for (unsigned step = 0; step < 4; ++step) kernels().advance(work.streams[i], scratch, step);
      kernels().blend(work.streams[i], work.slice(i), work.slice(i), scratch);
      cuMemFreeAsync(scratch.address, work.streams[i]);
    }
  }
  work.finish();
}

// If a memset or a copy issued the held work, then nothing would be batched.
void transfers_of_pooled_memory_are_held() {
  CUstream stream = new_stream();
  const Buffer words{256, Buffer::Kind::pooled, 1, stream};
  for (unsigned i = 0; i < 16; ++i) {
    const Slice part = words.part(16UL * i, 8);
    const Slice spare = words.part(16UL * i + 8, 8);
    kernels().advance(stream, part, i);
    i % 2 == 0 ? fill(stream, spare, i) : copy(stream, spare, part);
  }
  words.check(stream);
  words.free(stream);
  cuStreamSynchronize(stream);
  cuStreamDestroy(stream);
}

void destroying_a_texture() {
  if (on_stand_in()) throw Skipped{"the stand-in has no textures"};
  const auto create = look_up<decltype(::cuTexObjectCreate)>("cuTexObjectCreate");
  const auto destroy = look_up<decltype(::cuTexObjectDestroy)>("cuTexObjectDestroy");
  const Buffer texels{8};
  const Buffer words{64};
  CUDA_RESOURCE_DESC resource{.resType = CU_RESOURCE_TYPE_LINEAR};
  resource.res.linear = {texels.address, CU_AD_FORMAT_UNSIGNED_INT32, 1, texels.bytes()};
  const CUDA_TEXTURE_DESC sampling{.flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject texture = 0;
  create(&texture, &resource, &sampling, nullptr);
  for (unsigned i = 0; i < 24; ++i) {
    if (i % 4 == 0) kernels().advance(nullptr, texels, i);
    const Slice part = words.part(i % 8 * 8UL, 8);
    kernels().launch("advance_by_texture", nullptr, {1, 8}, part.address, 8U, texture);
    for (unsigned k = 0; k < 8; ++k) part.expected[k] = mix(part.expected[k], texels.expected[k]);
  }
  destroy(texture);
  words.check(nullptr);
  words.free();
  texels.free();
}

}  // namespace

std::vector<Scenario> memory_scenarios() {
  using enum Scenario::Shows;
  return {{"copies_and_memsets_among_launches", copies_and_memsets_among_launches, holding},
          {"pageable_source_changes_at_once", pageable_source_changes_at_once, batches},
          {"staged_copies", staged_copies, staging},
          {"staged_copies_that_grow", staged_copies_that_grow, staging, Scenario::Process::alone},
          {"freeing_with_work_pending", freeing_with_work_pending, holding},
          {"stream_ordered_allocation", stream_ordered_allocation, holding},
          {"transfers_of_pooled_memory_are_held", transfers_of_pooled_memory_are_held, batches},
          {"destroying_a_texture", destroying_a_texture, holding}};
}

}  // namespace corun::subject
