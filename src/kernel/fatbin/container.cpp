#include "kernel/fatbin/container.hpp"

#include <lz4.h>
#include <zstd.h>
#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "kernel/fatbin/elf.hpp"
#include "kernel/ptx/words.hpp"

namespace corun::fatbin {
namespace {

struct ContainerHeader {
  std::uint32_t magic;
  std::uint16_t version, size;
  std::uint64_t images_size;
};

struct ImageHeader {
  std::uint16_t kind, version;
  std::uint32_t size;
  std::uint64_t padded_size;
  std::uint32_t compressed_size, options_offset;
  std::uint16_t minor, major;
  std::uint32_t architecture, name_offset, name_size;
  std::uint64_t flags, unused, unpacked_size;
};

/// The CUDA runtime is given a wrapper for each container, whose version is 2 for a linked one.
struct FatbinWrapper {
  std::uint32_t magic, version;
  std::uint64_t container, inputs;
};

struct Extent {
  std::uint32_t offset, size;
};

constexpr std::uint32_t container_magic = 0xba55ed50;
constexpr std::uint32_t wrapper_magic = 0x466243b1;
constexpr std::uint64_t lz4_flag = 0x2000, zstd_flag = 0x8000;
constexpr std::uint64_t architecture_specific_flag = 0x100000, family_specific_flag = 0x200000;
constexpr std::uint64_t max_image_bytes = std::uint64_t{1} << 30;

std::optional<Image> read_image(const ImageHeader& fields, Bytes header, Bytes payload) {
  Image image{.kind = Image::Kind{fields.kind},
              .architecture = static_cast<int>(fields.architecture),
              .stored = payload,
              .unpacked_size = fields.unpacked_size};
  if ((fields.flags & architecture_specific_flag) != 0) image.variant = "a";
  if ((fields.flags & family_specific_flag) != 0) image.variant = "f";
  if ((fields.flags & (lz4_flag | zstd_flag)) != 0) {
    image.compression =
        (fields.flags & zstd_flag) != 0 ? Image::Compression::zstd : Image::Compression::lz4;
    image.stored = slice(payload, 0, fields.compressed_size);
  }
  if (image.kind == Image::Kind::ptx && fields.options_offset != 0) {
    // Options that cannot be read must not pass for none.
    if (slice(header, fields.options_offset, sizeof(Extent)).empty()) return std::nullopt;
    const auto extent = read<Extent>(header, fields.options_offset);
    image.options = as_text(slice(header, extent.offset, extent.size));
    if (image.options.size() != extent.size) return std::nullopt;
  }
  return image;
}

std::optional<Container> read_container(Bytes rest) {
  const auto outer = read<ContainerHeader>(rest, 0);
  if (outer.magic != container_magic || outer.size < sizeof outer) return std::nullopt;
  Bytes images = slice(rest, outer.size, outer.images_size);
  if (images.empty()) return std::nullopt;

  Container container{.bytes = rest.first(outer.size + images.size())};
  while (!images.empty()) {
    const auto fields = read<ImageHeader>(images, 0);
    const Bytes header = slice(images, 0, fields.size);
    const Bytes payload = slice(images, fields.size, fields.padded_size);
    if (header.size() < sizeof fields || payload.size() != fields.padded_size) return std::nullopt;
    const auto image = read_image(fields, header, payload);
    if (!image) return std::nullopt;
    container.images.push_back(*image);
    images = images.subspan(header.size() + payload.size());
  }
  return container;
}

std::vector<std::byte> unpack_zstd(Bytes stored, std::size_t size) {
  constexpr std::size_t best_ratio = 32768;  // Four bytes can stand for a block of 128 KiB.
  if (size > stored.size() * best_ratio) return {};
  const auto stated = ZSTD_getFrameContentSize(stored.data(), stored.size());
  if (stated != size && stated != ZSTD_CONTENTSIZE_UNKNOWN) return {};
  std::vector<std::byte> result(size);
  if (ZSTD_decompress(result.data(), size, stored.data(), stored.size()) != size) return {};
  return result;
}

std::vector<std::byte> unpack_lz4(Bytes stored, std::size_t size) {
  constexpr std::size_t best_ratio = 255;
  if (size > stored.size() * best_ratio) return {};
  std::vector<std::byte> result(size);
  const int written =
      LZ4_decompress_safe(as_text(stored).data(), reinterpret_cast<char*>(result.data()),
                          static_cast<int>(stored.size()), static_cast<int>(size));
  if (std::cmp_not_equal(written, size)) return {};
  return result;
}

using ptx::contains;

std::vector<std::string> kernels_in_cubin(Bytes cubin) {
  std::vector<std::string> result;
  for (const Elf::Symbol& symbol : Elf(cubin).symbols()) {
    if (symbol.is_kernel) result.emplace_back(symbol.name);
  }
  return result;
}

/// This is a plain search, so that PTX that cannot be parsed still shows which names it might
/// claim.
std::vector<std::string> kernels_in_ptx(std::string_view text) {
  constexpr std::string_view keyword = ".entry";
  std::vector<std::string> result;
  for (auto at = text.find(keyword); at != std::string_view::npos; at = text.find(keyword, at)) {
    const std::size_t name = text.find_first_not_of(" \t\r\n", at + keyword.size());
    if (name == std::string_view::npos) break;
    at = text.find_first_of("( \t\r\n", name);
    result.emplace_back(text.substr(name, at - name));
  }
  return result;
}

/// libcu++, Thrust and CUB define empty objects in every file that includes them.
bool is_library_tag(const Elf::Symbol& symbol) {
  return symbol.size == 1 && contains(symbol.name, "_ZN") &&
         (contains(symbol.name, "4cuda3std") || contains(symbol.name, "6thrust") ||
          contains(symbol.name, "3cub"));
}

bool is_writable_variable(const Elf::Symbol& symbol) {
  if (!symbol.is_data || is_library_tag(symbol)) return false;
  if (ptx::starts_with_any(symbol.section, {".nv.constant", ".nv.shared"})) return false;
  return !ptx::starts_with_any(symbol.name, {".nv.", "$str", "__unnamed_", "__cudart_"});
}

bool shows_no_variables(Bytes cubin) {
  const auto symbols = Elf(cubin).symbols();
  return !symbols.empty() && std::ranges::none_of(symbols, is_writable_variable);
}

}  // namespace

bool Image::runs_on(int gpu) const {
  if (variant == "a") return gpu == architecture;
  const bool any_generation = kind == Kind::ptx && variant.empty();
  return architecture <= gpu && (any_generation || architecture / 10 == gpu / 10);
}

std::vector<std::byte> Image::unpack() const {
  if (stored.size() > max_image_bytes || unpacked_size > max_image_bytes) return {};
  if (compression == Compression::zstd) return unpack_zstd(stored, unpacked_size);
  if (compression == Compression::lz4) return unpack_lz4(stored, unpacked_size);
  return {stored.begin(), stored.end()};
}

std::vector<Container> read_containers(Bytes section) {
  constexpr std::size_t alignment = 8;  // The linker may pad between containers.
  std::vector<Container> result;
  for (std::size_t at = 0; at < section.size();) {
    auto container = read_container(section.subspan(at));
    const std::size_t size = container ? container->bytes.size() : alignment;
    at += (size + alignment - 1) / alignment * alignment;
    if (container) result.push_back(std::move(*container));
  }
  return result;
}

LoadedContainer container_at(const void* image) {
  const auto* first = static_cast<const std::byte*>(image);
  const auto magic = [&] { return read<std::uint32_t>({first, sizeof(std::uint32_t)}, 0); };
  LoadedContainer found{.is_wrapped = magic() == wrapper_magic};
  if (found.is_wrapped) {
    const auto wrapper = read<FatbinWrapper>({first, sizeof(FatbinWrapper)}, 0);
    found.is_linked = wrapper.version == 2;
    first = reinterpret_cast<const std::byte*>(wrapper.container);
  }
  if (magic() != container_magic) return found;
  const auto header = read<ContainerHeader>({first, sizeof(ContainerHeader)}, 0);
  found.bytes = {first, header.size + header.images_size};
  return found;
}

std::vector<std::uint64_t> linked_containers(const Elf& program) {
  constexpr std::string_view section = ".nvFatBinSegment";
  const Bytes wrappers = program.section(section);
  std::vector<std::uint64_t> result;
  for (std::size_t at = 0; at < wrappers.size(); at += sizeof(std::uint64_t)) {
    auto wrapper = read<FatbinWrapper>(wrappers, at);
    if (wrapper.magic != wrapper_magic || wrapper.version != 2) continue;
    // Some linkers leave the pointer to the loader.
    const std::uint64_t field =
        program.address_of(section) + at + offsetof(FatbinWrapper, container);
    for (const Elf::Relocation& relocation : program.relocations_of(".dyn")) {
      if (relocation.offset == field)
        wrapper.container = relocation.symbol.address + relocation.addend;
    }
    result.push_back(wrapper.container - program.address_of(".nv_fatbin"));
  }
  return result;
}

std::vector<const Image*> Fatbin::images(Image::Kind kind, int architecture) const {
  std::vector<const Image*> result;
  for (const Image& image : container_.images) {
    if (image.kind == kind && (architecture == 0 || image.architecture == architecture)) {
      result.push_back(&image);
    }
  }
  return result;
}

const Image* Fatbin::best_for(Image::Kind kind, int gpu) const {
  const Image* best = nullptr;
  for (const Image* image : images(kind)) {
    if (image->runs_on(gpu) && (best == nullptr || image->architecture > best->architecture)) {
      best = image;
    }
  }
  return best;
}

std::vector<std::string> Fatbin::kernel_names() const {
  // CUDA requires the same kernels for every architecture, so one image speaks for all.
  for (const Image* image : images(Image::Kind::cubin)) {
    if (auto names = kernels_in_cubin(image->unpack()); !names.empty()) return names;
  }
  for (const Image* image : images(Image::Kind::ptx)) {
    if (auto names = kernels_in_ptx(as_text(image->unpack())); !names.empty()) return names;
  }
  return {};
}

std::shared_ptr<const ptx::Module> Fatbin::module(const Image& ptx) {
  auto& module = modules_[&ptx];
  if (!module) module = std::make_shared<const ptx::Module>(std::string(as_text(ptx.unpack())));
  return module;
}

const SharedBytes& Fatbin::machine_code(const Image& cubin) {
  SharedBytes& bytes = cubins_[&cubin];
  if (bytes.empty()) bytes = SharedBytes{cubin.unpack()};
  return bytes;
}

bool Fatbin::may_have_variables(int architecture) {
  const auto [answer, added] = variables_.try_emplace(architecture, true);
  if (added) {
    const auto cubins = images(Image::Kind::cubin, architecture);
    answer->second = cubins.empty() || !std::ranges::all_of(cubins, [](const Image* cubin) {
                       return shows_no_variables(cubin->unpack());
                     });
  }
  return answer->second;
}

}  // namespace corun::fatbin
