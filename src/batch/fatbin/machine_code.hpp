#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "batch/fatbin/elf.hpp"

namespace corun::fatbin {

/// The encoding is not documented; these are the architectures checked against nvdisasm.
inline bool has_known_encoding(const Elf& cubin) {
  constexpr std::array known{75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
  return std::ranges::count(known, cubin.cuda_architecture()) > 0;
}

inline constexpr std::size_t instruction_size = 16;

/// ptxas alone appends what a kernel calls to its section; a linker leaves each in its own.
inline std::vector<std::string> code_sections(const Elf& elf, std::string_view kernel) {
  std::vector<std::string> result{".text." + std::string(kernel)};
  for (std::size_t i = 0; i < result.size(); ++i) {
    for (const Elf::Symbol& symbol : elf.references_of(result[i])) {
      if (symbol.section.starts_with(".text.") && std::ranges::count(result, symbol.section) == 0) {
        result.emplace_back(symbol.section);
      }
    }
  }
  return result;
}

}  // namespace corun::fatbin
