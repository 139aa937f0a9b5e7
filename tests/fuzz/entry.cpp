#include <cstddef>
#include <cstdint>

#include "fuzz/fuzz.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  corun::fuzz::CORUN_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}

// Few changes of single bytes get past a lexer, so half of those to a text are of whole words.
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                    unsigned seed) {
  std::string text{reinterpret_cast<const char*>(data), size};
  if (seed % 2 == 0 || text.find('\0') != std::string::npos)
    return LLVMFuzzerMutate(data, size, room);
  std::mt19937 random{seed};
  corun::fuzz::edit_text(text, random);
  return text.copy(reinterpret_cast<char*>(data), room);
}
}
// NOLINTEND(readability-identifier-naming)
