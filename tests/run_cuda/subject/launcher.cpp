#include "run_cuda/subject/launcher.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "run_cuda/subject/kernels.hpp"

namespace corun::subject {
namespace {

std::vector<char> read_fatbin() {
  namespace fs = std::filesystem;
  const fs::path file = fs::canonical("/proc/self/exe").replace_filename("kernels.fatbin");
  std::vector<char> image(fs::file_size(file));
  std::ifstream{file, std::ios::binary}.read(image.data(), std::ssize(image));
  return image;
}

}  // namespace

Shape shape_for(const Slice& words) { return {(words.count() + 7) / 8, 8}; }

void expect_advance(const Slice& words, unsigned salt) {
  for (unsigned& word : words.expected) word = mix(word, salt);
}

Launcher::Launcher(Form form) {
  std::vector<char> image = read_fatbin();
  // NVIDIA's runtime gives the driver this wrapper, which nvcc makes.
  const struct {
    int magic;
    int version;
    const void* fatbin;
    const void* unused;
  } wrapper{0x466243B1, 1, image.data(), nullptr};
  if (form == Form::module) {
    cuModuleLoadData(&module_, image.data());
  } else {
    cuLibraryLoadData(&library_, &wrapper, nullptr, nullptr, 0, nullptr, nullptr, 0);
  }
  std::memset(image.data(), 0xEE, image.size());

  for (const char* name :
       {"advance", "blend", "advance_tile", "reverse", "add_up", "gather", "advance_displaced",
        "advance_indirectly", "advance_by_constant", "advance_by_variable", "advance_slowly",
        "advance_by_texture", "advance_recursively", "store", "store_at", "print", "await",
        "await_and_copy", "meet"}) {
    if (form == Form::module) {
      cuModuleGetFunction(&functions_[name], module_, name);
    } else {
      cuLibraryGetKernel(reinterpret_cast<CUkernel*>(&functions_[name]), library_, name);
    }
  }
}

void Launcher::unload() const {
  if (module_ != nullptr) return cuModuleUnload(module_);
  cuLibraryUnload(library_);
}

CUdeviceptr Launcher::variable(const char* name) const {
  CUdeviceptr address = 0;
  if (module_ != nullptr) {
    cuModuleGetGlobal(&address, nullptr, module_, name);
  } else {
    cuLibraryGetGlobal(&address, nullptr, library_, name);
  }
  return address;
}

void Launcher::advance(CUstream stream, const Slice& words, unsigned salt) const {
  launch("advance", stream, shape_for(words), words.address, words.count(), salt);
  expect_advance(words, salt);
}

void Launcher::blend(CUstream stream, const Slice& out, const Slice& a, const Slice& b) const {
  launch("blend", stream, {2, 4}, out.address, a.address, b.address, out.count());
  for (unsigned i = 0; i < out.count(); ++i) out.expected[i] = mix(a.expected[i], b.expected[i]);
}

void Launcher::advance_tile(CUstream stream, const Slice& words, unsigned pitch,
                            unsigned width) const {
  const unsigned height = (words.count() - width) / pitch + 1;
  launch("advance_tile", stream, {(width + 3) / 4, 4, 0, (height + 1) / 2, 2}, words.address, pitch,
         width, height, width);
  for (std::size_t y = 0; y < height; ++y) expect_advance(words.part(y * pitch, width), width);
}

void Launcher::reverse(CUstream stream, const Slice& words) const {
  launch("reverse", stream, {1, words.count(), static_cast<unsigned>(words.bytes())},
         words.address);
  std::ranges::reverse(words.expected);
}

void Launcher::add_up(CUstream stream, const Slice& sum, const Slice& words) const {
  launch("add_up", stream, shape_for(words), sum.address, words.address, words.count());
  for (const unsigned word : words.expected) sum.expected[0] += word;
}

void Launcher::gather(CUstream stream, const Slice& out, const Slice& table) const {
  launch("gather", stream, shape_for(out), out.address, out.count(), table.address, table.count());
  for (unsigned& word : out.expected) word = mix(word, table.expected[word % table.count()]);
}

void Launcher::advance_displaced(CUstream stream, const Slice& words, CUdeviceptr base) const {
  const long long distance = static_cast<long long>(words.address - base) / 4;
  launch("advance_displaced", stream, shape_for(words),
         Displaced{base, distance, words.count(), 3});
  expect_advance(words, 3);
}

void Launcher::advance_indirectly(CUstream stream, const Slice& words, CUdeviceptr pointer) const {
  launch("advance_indirectly", stream, shape_for(words), pointer, words.count(), 5U);
  expect_advance(words, 5);
}

void Launcher::advance_slowly(CUstream stream, const Slice& word, unsigned steps) const {
  launch("advance_slowly", stream, {}, word.address, steps);
  for (unsigned step = 0; step < steps; ++step) word.expected[0] = mix(word.expected[0], step);
}

void Launcher::store(CUstream stream, const Slice& word, unsigned value) const {
  launch("store", stream, {}, word.address, value);
  word.expected[0] = value;
}

}  // namespace corun::subject
