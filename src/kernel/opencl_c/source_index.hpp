// An index of which functions and macros of an OpenCL C source mention which names.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/opencl_c/lexer.hpp"
#include "kernel/opencl_c/options.hpp"

namespace corun::opencl_c {

using Names = std::set<std::string_view>;

/// A function's definition, as indices of tokens.
struct Function {
  std::size_t name;  ///< The opening parenthesis follows it.
  std::size_t close_parameters;
  std::size_t open_body;
  std::size_t close_body;
};

/// The functions and macros of a source, in every branch of every #if: which branches count is
/// known only to the driver. It may miss what macros define, so whatever is built on it has to
/// fail to compile in that case, rather than go wrong.
class SourceIndex {
 public:
  /// `options` are the build options, whose -D may also name things.
  SourceIndex(std::string_view text, std::string_view options);
  SourceIndex(const SourceIndex&) = delete;  // Everything points into the text.
  SourceIndex& operator=(const SourceIndex&) = delete;

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Options& options() const { return options_; }
  /// These are the tokens of `options().directives`.
  [[nodiscard]] std::span<const Token> option_tokens() const { return option_tokens_; }
  [[nodiscard]] std::span<const Token> tokens() const { return tokens_; }
  [[nodiscard]] std::span<const Function> functions() const { return functions_; }
  [[nodiscard]] std::string_view name_of(const Function& f) const { return tokens_[f.name].text; }
  [[nodiscard]] bool defines(std::string_view name) const { return mentions_.contains(name); }

  /// Whether a token is outside every function and directive.
  [[nodiscard]] bool at_top(std::size_t token) const { return at_top_[token]; }

  /// Returns the name, and every name (and any `#`, `##` or `{`) that it mentions, itself or
  /// through others.
  [[nodiscard]] Names reach(std::string_view name) const;

  /// Returns what is reached from code that belongs to no known name, such as a function that a
  /// macro writes. Any kernel may reach that code.
  [[nodiscard]] Names reach_of_unnamed() const { return reach({}); }

  /// Returns what is reached from the declarations and conditions outside the source's functions.
  [[nodiscard]] Names reach_of_declarations() const { return reach(declarations); }

  /// Returns every name that anything in the source or the options mentions.
  [[nodiscard]] Names reach_of_all() const;

  /// Whether a token is inside some #if, so that the compiler may never see it.
  [[nodiscard]] bool conditional(std::size_t token) const { return conditional_[token]; }

  /// Whether a directive defines, undefines or tests the name.
  [[nodiscard]] bool preprocesses(std::string_view name) const {
    return macros_.contains(name) || tested_.contains(name);
  }

  [[nodiscard]] const Names& macros() const { return macros_; }
  /// The macros that the options define or undefine.
  [[nodiscard]] const Names& option_macros() const { return option_macros_; }

  /// Whether the source has a variable that keeps its value from launch to launch (OpenCL C 2.0).
  [[nodiscard]] bool has_variables() const { return has_variables_; }

 private:
  /// The owner of what is mentioned outside functions. No name is spelt so.
  static constexpr std::string_view declarations = ";";

  /// An #if that has not ended, with the depths of braces at its start and after its first branch.
  struct Conditional {
    int depth;
    std::optional<int> depth_after;
    bool has_else = false;
  };

  void read_macro(std::span<const Token> words);
  void read_conditional(std::span<const Token> words, int& depth, std::vector<Conditional>& open);
  void lose_track_of_braces();
  void note_declarations(const std::vector<bool>& named);
  bool add_function(std::span<const std::size_t> head, std::size_t open_body);
  void close_function(std::span<const std::size_t> statement, std::size_t close_body);
  void note_unnamed_code();
  void check_for_statics(const Function& function);
  void note_mentions(std::string_view owner, std::span<const Token> tokens);

  std::string text_;
  Options options_;
  std::vector<Token> option_tokens_;
  std::vector<Token> tokens_;
  std::vector<bool> at_top_;
  std::vector<bool> conditional_;
  std::vector<Function> functions_;
  std::map<std::string_view, Names> mentions_;
  Names macros_;
  Names option_macros_;
  Names tested_;
  bool has_variables_ = false;
};

}  // namespace corun::opencl_c
