// The fatbin format, in which nvcc stores the PTX and machine code of a source file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernel/fatbin/elf.hpp"
#include "kernel/ptx/module.hpp"

namespace corun::fatbin {

/// One build of a source file's device code.
struct Image {
  enum class Kind : std::uint16_t { ptx = 1, cubin = 2, link_time_code = 8 };
  enum class Compression { none, lz4, zstd };

  Kind kind = Kind::ptx;
  int architecture = 0;      ///< 90 for sm_90 and compute_90.
  std::string_view variant;  ///< "a" for sm_90a.
  std::string_view options;  ///< For PTX: what nvcc passes to ptxas.
  Compression compression = Compression::none;
  Bytes stored;
  std::uint64_t unpacked_size = 0;

  /// Whether a GPU of that architecture can run it, or have it compiled.
  [[nodiscard]] bool runs_on(int gpu) const;

  /// Returns the decompressed image, or nothing if it is damaged or unreasonably large.
  [[nodiscard]] std::vector<std::byte> unpack() const;
};

/// One fatbin: the images of one source file, or of one device link.
struct Container {
  Bytes bytes;
  std::vector<Image> images;
};

/// The container that a program gives to the CUDA driver, by itself or in the runtime's wrapper.
struct LoadedContainer {
  Bytes bytes;  ///< This is empty if the image is something else, such as a cubin or PTX.
  bool is_wrapped = false;
  bool is_linked = false;  ///< The device linker made it, so its PTX is elsewhere in the file.
};

/// The image comes without its size, so it must be one that the driver has accepted.
LoadedContainer container_at(const void* image);

/// Returns the well-formed containers in a section.
std::vector<Container> read_containers(Bytes section);

/// Returns the offsets, in a program's `.nv_fatbin` section, of the containers that the device
/// linker made.
std::vector<std::uint64_t> linked_containers(const Elf& program);

/// A container, and what has been unpacked from it so far.
class Fatbin {
 public:
  enum class Origin : std::uint8_t {
    compiler,
    relocatable,  ///< It was compiled with -rdc, so what runs is in the linker's fatbin.
    linker,
  };

  Fatbin(Container container, Origin origin) : container_(std::move(container)), origin_(origin) {}

  [[nodiscard]] Bytes bytes() const { return container_.bytes; }
  [[nodiscard]] bool relocatable() const { return origin_ == Origin::relocatable; }
  [[nodiscard]] bool made_by_linker() const { return origin_ == Origin::linker; }

  /// An architecture of 0 stands for all of them.
  [[nodiscard]] std::vector<const Image*> images(Image::Kind kind, int architecture = 0) const;

  /// Returns the latest image of that kind that a GPU of the architecture can use, or null.
  [[nodiscard]] const Image* best_for(Image::Kind kind, int gpu) const;

  [[nodiscard]] std::vector<std::string> kernel_names() const;
  std::shared_ptr<const ptx::Module> module(const Image& ptx);
  const SharedBytes& machine_code(const Image& cubin);

  /// False only if there is machine code for the architecture and it shows no writable variable.
  bool may_have_variables(int architecture);

 private:
  Container container_;
  Origin origin_;
  std::map<const Image*, std::shared_ptr<const ptx::Module>> modules_;
  std::map<const Image*, SharedBytes> cubins_;
  std::map<int, bool> variables_;
};

}  // namespace corun::fatbin
