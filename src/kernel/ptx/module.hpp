// The top level of a PTX module: its target, its variables and the signatures of its functions.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kernel/ptx/lexer.hpp"

namespace corun::ptx {

/// One name that a declaration introduces: a variable, a parameter or a numbered set of registers.
struct Declaration {
  std::string_view name;
  std::string_view space;  ///< ".global", ".param", ".reg", ...
  std::string_view type;   ///< ".align 4 .b8"
  std::size_t size = 0;    ///< In bytes; 0 for an array of unstated length.
  std::size_t alignment = 0;
  std::size_t name_count = 0;    ///< 8 for `%r<8>`, which declares %r0 to %r7.
  std::string_view dimensions;   ///< "[4][4]"
  std::string_view initializer;  ///< What follows "=".
  bool holds_address = false;    ///< The initializer names a variable or a function.
  bool external = false;
};

/// An `.entry` or a `.func`, whose body is still text.
struct Function {
  std::string_view name;
  bool entry = false;
  bool weak = false;
  std::string_view text;       ///< All of it, from its linkage on.
  std::string_view signature;  ///< From ".func" or ".entry" to the end of the parameters.
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::vector<std::string_view> directives;  ///< ".maxntid 256, 1, 1"
  std::string_view body;  ///< With its braces; empty if the function is defined elsewhere.
};

/// A parsed PTX module. It is immutable, so any number of threads and kernels can share one.
/// Function bodies stay text until a kernel needs them.
class Module {
 public:
  /// Malformed text does not throw: error() says what is wrong with it.
  explicit Module(std::string text);

  // Everything below points into the text.
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const std::string& text() const { return text_; }
  const std::string& error() const { return error_; }

  std::string_view version() const { return version_; }  ///< "9.0"
  std::string_view target() const { return target_; }    ///< "sm_90a"
  bool debug() const { return debug_; }

  /// The kernels that it defines, in order.
  const std::vector<std::string_view>& kernels() const { return kernels_; }

  /// These return null if the module has none of that name.
  const Function* function(std::string_view name) const;
  const Declaration* variable(std::string_view name) const;

  /// These are all its functions and all its variables, by name.
  const auto& functions() const { return functions_; }
  const auto& variables() const { return variables_; }

 private:
  void parse();

  std::string text_;
  std::string error_;
  std::string_view version_;
  std::string_view target_;
  bool debug_ = false;
  std::vector<std::string_view> kernels_;
  std::unordered_map<std::string_view, Function> functions_;
  std::unordered_map<std::string_view, Declaration> variables_;
};

bool is_state_space(std::string_view word);

/// Reads a statement that declares one name or several, up to and including its semicolon.
std::vector<Declaration> parse_declarations(Lexer& lexer);

}  // namespace corun::ptx
