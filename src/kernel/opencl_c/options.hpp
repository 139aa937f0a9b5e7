// Parses the build options of an OpenCL program.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace corun::opencl_c {

/// What a program's build options mean for its source.
struct Options {
  /// A #define or #undef line for each -D and -U. Drivers differ on quotes, so these lines are not
  /// for a compiler: they only mention every name that the driver could see there.
  std::string directives;
  std::vector<std::string> folders;  ///< From -I.
  /// The first option that could change the source in some other way; empty if there is none.
  std::string unknown;
  /// Whether the language may be one with variables of program scope.
  bool allows_variables = false;
  /// The language is OpenCL C 2, which has them even where the device says that it has none.
  bool is_version_2 = false;
};

Options read_options(std::string_view options);

}  // namespace corun::opencl_c
