// Footprints: the memory that a launch may read and write, worked out from its kernel's PTX.
// docs/footprints.md has the rules and the one assumption.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/ptx/module.hpp"

namespace corun::footprint {

/// How much a footprint says. A later grade says less.
enum class Grade : std::uint8_t { ranges, allocations, unknown };

std::string_view name_of(Grade grade);

/// Where a pointer comes from: the bytes of a parameter, or the address of a module variable.
struct Origin {
  bool is_variable = false;
  std::uint32_t index = 0;   ///< Into the kernel's parameters, or into Program::variables.
  std::uint32_t offset = 0;  ///< Where the pointer lies in a parameter that is a struct.

  bool operator==(const Origin&) const = default;
};

/// Memory that a launch may touch: `height` rows of `width` bytes, which start `pitch` apart.
/// A plain range has one row and no pitch. The regions of one launch may overlap.
struct Region {
  std::uint64_t address = 0;
  std::uint64_t width = 0;
  std::uint64_t height = 1;
  std::uint64_t pitch = 0;
  Origin origin;
  bool written = false;  ///< Memory that is written may also be read.
  /// The region stands for the whole of each allocation or module variable that its bytes overlap.
  /// A caller that knows of none there must take the launch for `unknown`.
  bool whole_allocation = false;
};

/// The facts about one launch that its footprint depends on.
struct Launch {
  std::array<std::uint32_t, 3> grid{1, 1, 1};
  std::array<std::uint32_t, 3> block{1, 1, 1};
  std::span<const std::byte> arguments;      ///< Packed as the driver packs them.
  std::span<const std::uint64_t> variables;  ///< The address of each of Program::variables.
};

/// The footprint of one launch.
struct Footprint {
  Grade grade = Grade::unknown;
  std::span<const Region> regions;  ///< Empty if the grade is `unknown`.
  std::string_view reason;  ///< Why the grade is not `ranges`. It lives as the program does.
};

/// One way in which a kernel uses a pointer, whatever the launch.
struct Use {
  enum class Shape : std::uint8_t { range, rectangle, allocation };

  Origin origin;
  bool written = false;
  Shape shape = Shape::range;

  bool operator==(const Use&) const = default;
};

struct Code;

/// A kernel's footprint program. It refers to nothing else, and threads may share it.
struct Program {
  Grade grade = Grade::unknown;  ///< That of a launch whose arithmetic cannot overflow.
  std::string reason;  ///< Why the grade is not `ranges`, as a clause such as "it calls printf".
  std::vector<std::string>
      variables;          ///< Those of its module that it touches, but for the compiler's tables.
  std::vector<Use> uses;  ///< No launch has more regions than this has entries.
  std::shared_ptr<const Code> code;  ///< Null if the grade is `unknown`.

  /// Puts the regions in `storage`, which needs room for one for each use. It allocates nothing.
  /// Arguments, addresses or storage that fall short give `unknown`, as does an invalid grid.
  [[nodiscard]] Footprint evaluate(const Launch& launch, std::span<Region> storage) const noexcept;

  /// `mask` has a byte for each byte of the arguments. This sets to 0xFF those that `evaluate` may
  /// read, so the others make no difference to a footprint.
  void mark_arguments_read(std::span<std::byte> mask) const;
};

/// Analyses a kernel, in bounded time and memory. Bad text gives `unknown`, not an error.
Program analyze(const ptx::Module& module, std::string_view entry);

}  // namespace corun::footprint
