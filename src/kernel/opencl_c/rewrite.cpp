#include "kernel/opencl_c/rewrite.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <map>

#include "kernel/opencl_c/prologue.hpp"
#include "support/text.hpp"

namespace corun::opencl_c {
namespace {

using Prefixes = std::initializer_list<std::string_view>;

constexpr std::array<std::string_view, 3> assembly{"asm", "__asm", "__asm__"};

/// These macros could have other values in the rewritten source than in the original.
constexpr std::array<std::string_view, 20> location_macros{
    "__LINE__",          "__FILE__",
    "__FILE_NAME__",     "__BASE_FILE__",
    "__INCLUDE_LEVEL__", "__COUNTER__",
    "__DATE__",          "__TIME__",
    "__TIMESTAMP__",     "__PRETTY_FUNCTION__",
    "__FUNCSIG__",       "__FUNCDNAME__",
    "__builtin_LINE",    "__builtin_COLUMN",
    "__builtin_FILE",    "__builtin_FILE_NAME",
    "__builtin_FUNCSIG", "__builtin_source_location",
    "__has_include",     "__has_include_next"};

/// Vendors' functions with these prefixes can read a work-item's real ids.
constexpr std::array<std::string_view, 12> vendor_id_prefixes{
    "__builtin_amdgcn", "__builtin_IB", "__builtin_r600", "__nvvm_read", "__ockl_get", "__spirv_",
    "_Z12get_",         "_Z13get_",     "_Z14get_",       "_Z15get_",    "_Z17get_",   "_Z20get_"};

/// These names are the common ways for a kernel to notice its work-group.
constexpr std::array<std::string_view, 8> group_functions{
    "barrier",        "work_group_barrier",  "get_local_id",
    "get_local_size", "get_local_linear_id", "get_enqueued_local_size",
    "get_group_id",   "get_num_groups"};

/// The first of `names` that starts with one of the prefixes; empty if none does.
std::string_view find_prefixed(const Names& names, Prefixes prefixes) {
  for (const std::string_view prefix : prefixes) {
    const auto found = names.lower_bound(prefix);
    if (found != names.end() && found->starts_with(prefix)) return *found;
  }
  return {};
}

bool has_any(const Names& names, Prefixes wanted) {
  return std::ranges::any_of(wanted, [&](std::string_view name) { return names.contains(name); });
}

bool is_kernel(std::span<const std::string> kernels, std::string_view name) {
  return std::ranges::find(kernels, name) != kernels.end();
}

/// Token pasting can spell any name, so a kernel that reaches it may reach everything.
Names with_pasting(const SourceIndex& source, Names reached) {
  return reached.contains("##") ? source.reach_of_all() : std::move(reached);
}

Names reach_of_kernel(const SourceIndex& source, std::string_view kernel) {
  Names reached = source.reach(kernel);
  reached.merge(source.reach_of_unnamed());
  return with_pasting(source, std::move(reached));
}

/// Returns all the names that can bear on the kernel's code, be it only through a type or a
/// constant.
Names reach_with_declarations(const SourceIndex& source, std::string_view kernel) {
  Names reached = reach_of_kernel(source, kernel);
  reached.merge(source.reach_of_declarations());
  return with_pasting(source, std::move(reached));
}

bool notices_group(const Names& reached) {
  return reached.contains("##") || has_any(reached, {"barrier", "local", "__local"}) ||
         !find_prefixed(reached, {"get_local_", "get_group_id", "get_num_", "get_enqueued_",
                                  "get_sub_group", "get_max_sub_group", "work_group_", "sub_group_",
                                  "intel_sub_group", "async_work_group", "wait_group_events"})
              .empty();
}

/// Returns the first of `starts` that pasting the source's tokens could spell.
std::string_view find_pasted(const SourceIndex& source, std::span<const std::string_view> starts) {
  Names pieces;
  for (const auto tokens : {source.tokens(), source.option_tokens()}) {
    for (const Token& token : tokens) pieces.insert(token.text);
  }
  for (const std::string_view start : starts) {
    std::vector<bool> spelt(start.size());  // Whether pieces can spell this much of it.
    spelt[0] = true;
    for (std::size_t at = 0; at < start.size(); ++at) {
      if (!spelt[at]) continue;
      if (!find_prefixed(pieces, {start.substr(at)}).empty()) return start;
      for (std::size_t end = at + 1; end < start.size(); ++end) {
        if (pieces.contains(start.substr(at, end - at))) spelt[end] = true;
      }
    }
  }
  return {};
}

bool may_print(const SourceIndex& source, const Names& reached) {
  constexpr std::array<std::string_view, 2> names{"printf", "__builtin_printf"};
  return has_any(reached, {names[0], names[1]}) ||
         (reached.contains("##") && !find_pasted(source, names).empty());
}

/// Not every mention of a kernel's name is a call: it may be a variable's name too.
bool is_called(const SourceIndex& source, std::string_view name) {
  const auto tokens = source.tokens();
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i] == name && tokens[i + 1] == "(" && !source.at_top(i)) return true;
  }
  return false;
}

bool reaches_assembly(const Names& reached) {
  return std::ranges::any_of(assembly, [&](auto word) { return reached.contains(word); });
}

/// Assembly under an #if is mostly for another vendor, and is left for the compiler to find.
bool has_certain_assembly(const SourceIndex& source) {
  for (std::size_t i = 0; i < source.tokens().size(); ++i) {
    if (!source.conditional(i) && std::ranges::count(assembly, source.tokens()[i].text) > 0)
      return true;
  }
  return std::ranges::any_of(source.option_tokens(), [](const Token& token) {
    return std::ranges::count(assembly, token.text) > 0;
  });
}

/// Returns why building the index's text may not give the original program, or an empty string.
std::string find_difference(const SourceIndex& source, const Names& reached) {
  const Options& options = source.options();
  if (!options.unknown.empty()) {
    return text("it is built with ", options.unknown, ", which the rewriter cannot follow");
  }
  std::string_view odd = odd_spelling(source.text(), source.tokens());
  if (!odd.empty()) return text("its source has ", odd);
  odd = odd_spelling(options.directives, source.option_tokens());
  if (!odd.empty()) return text("its options have ", odd);
  if (reached.contains("_Pragma") && source.text().find("\"once\"") != std::string::npos) {
    return "its source has _Pragma(\"once\"); write #pragma once";
  }

  const auto* const named =
      std::ranges::find_if(location_macros, [&](auto name) { return reached.contains(name); });
  std::string_view location = named != location_macros.end() ? *named : "";
  if (location.empty() && reached.contains("##")) location = find_pasted(source, location_macros);
  return location.empty() ? ""
                          : text("it depends on where or when it was compiled, through ", location);
}

/// A macro of the user's that would change the code that the rewriter adds; empty if none.
std::string_view find_clash(const SourceIndex& source) {
  // Redefining the keywords among these changes no result, and the added code checks the sizes of
  // the types.
  const Names harmless{"static", "inline", "const", "restrict", "char", "uint", "ulong", "size_t"};
  const std::string added = prelude({});
  for (const Token& token : tokenize(added)) {
    if (!source.option_macros().contains(token.text) || harmless.contains(token.text)) continue;
    return *source.option_macros().find(token.text);
  }
  for (const std::string_view name :
       {"if", "return", "sizeof", "struct", "typedef", "__packed__", "__aligned__", "CORUN_AXIS",
        "CORUN_INLINE", "CORUN_PAST", "CORUN_REWRITTEN", "CORUN_SLOTS"}) {
    if (source.macros().contains(name) || (name.starts_with("CORUN") && source.preprocesses(name)))
      return name;
  }
  return find_prefixed(source.macros(), {"corun_"});
}

bool asks_for_job(const SourceIndex& source, std::string_view name) {
  const Names reached = source.reach(name);
  return std::ranges::any_of(job_functions, [&](auto f) { return reached.contains(f); });
}

/// Whether code that the rewriter changes may end up in the argument of a macro.
bool may_pass_job_to_macro(const SourceIndex& source) {
  Names passed;
  for (const auto tokens : {source.tokens(), source.option_tokens()}) {
    std::array<int, 2> nestings{};  // The code and the current directive count apart.
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      const Token& token = tokens[i];
      const Token& before = tokens[i - 1];
      if (nestings[1] > 0 && (token.starts_directive || !token.in_directive)) return true;
      int& nesting = nestings[token.in_directive ? 1 : 0];
      // In a macro's body, any name may be a parameter that stands for a macro.
      const bool opens = nesting > 0 || before == ")" || before.in_directive ||
                         source.macros().contains(before.text);
      if (token == "(" && opens) ++nesting;
      if (token == ")" && nesting > 0) --nesting;
      if (nesting > 0 && token.kind == Token::Kind::name) passed.insert(token.text);
    }
    if (nestings[1] > 0) return true;
  }
  return std::ranges::any_of(passed, [&](auto name) { return asks_for_job(source, name); });
}

// A batch declares the parameters again in the body, where their types must mean the same.
bool has_macro_in_head(const SourceIndex& source, const Function& function) {
  const auto tokens = source.tokens();
  for (std::size_t i = function.name; i < function.open_body; ++i) {
    if (tokens[i].starts_directive && (tokens[i + 1] == "define" || tokens[i + 1] == "undef"))
      return true;
  }
  return false;
}

std::string find_refusal(const SourceIndex& source, std::string_view kernel,
                         std::span<const std::string> kernels, const Names& reached) {
  const auto named = [&](const Function& function) { return source.name_of(function) == kernel; };
  if (std::ranges::none_of(source.functions(), named)) {
    return "a macro writes its definition, or a file that was not found holds it";
  }
  if (source.has_variables()) return has_variables_refusal;
  for (const Function& function : source.functions()) {
    if (named(function) && has_macro_in_head(source, function))
      return "a macro is defined or undefined between its name and its body";
  }
  for (const std::string_view name : job_functions) {
    if (source.defines(name)) return text("its source or an option defines ", name);
    if (source.preprocesses(name)) return text("its source undefines or tests for ", name);
  }
  if (const std::string_view name = find_clash(source); !name.empty()) {
    return text("its source or an option makes a macro of ", name, ", which a batch needs");
  }
  for (const std::string_view name : source.reach(kernel)) {
    if (name != kernel && is_kernel(kernels, name) && is_called(source, name)) {
      return text("it calls the kernel ", name);
    }
  }
  if (reaches_assembly(reached) && has_certain_assembly(source)) return "it has inline assembly";
  if (reached.contains("enqueue_kernel")) return "it launches kernels";
  if (reached.contains("#") && may_pass_job_to_macro(source))
    return "a macro may make a string of code that a batch would change";
  std::string_view builtin =
      find_prefixed(reached, {"__builtin_amdgcn", "__builtin_IB", "__builtin_r600", "_Z", "__nvvm",
                              "__ockl", "__spirv", "__builtin_types_compatible_p", "corun_"});
  if (builtin.empty() && reached.contains("##")) builtin = find_pasted(source, vendor_id_prefixes);
  return builtin.empty() ? "" : text("it may use ", builtin, ", which the rewriter does not know");
}

/// Replacements for tokens, applied in one pass. What lies between tokens is kept.
class Edits {
 public:
  explicit Edits(const SourceIndex& source) : source_{source}, tokens_{source.tokens()} {}

  void replace(std::size_t token, std::string with) { edits_[token] = std::move(with); }

  /// Directives are kept, because they may belong to an #if that started outside.
  void erase_between(std::size_t open, std::size_t close) {
    bool loop_hint = false;  // It would be an error without its loop.
    for (std::size_t i = open + 1; i < close; ++i) {
      if (tokens_[i].starts_directive) {
        loop_hint = is(i + 1, "pragma") &&
                    (is(i + 2, "unroll") || is(i + 2, "nounroll") || is(i + 3, "loop"));
      }
      if (!tokens_[i].in_directive || loop_hint) replace(i, "");
    }
  }

  /// Puts `item` first in the list that the parenthesis opens.
  void prepend(std::size_t open, std::string_view item) {
    const bool is_void = is(open + 1, "void") && is(open + 2, ")");
    if (is_void) replace(open + 1, "");
    replace(open, text('(', item, is_void || is(open + 1, ")") ? "" : ", "));
  }

  [[nodiscard]] bool is(std::size_t token, std::string_view word) const {
    return token < tokens_.size() && tokens_[token] == word;
  }

  [[nodiscard]] std::string apply() const {
    std::string result;
    const char* copied = source_.text().data();
    for (const auto& [token, with] : edits_) {
      const std::string_view old = tokens_[token].text;
      result.append(copied, old.data()).append(with);
      copied = old.data() + old.size();
    }
    return result.append(copied, source_.text().data() + source_.text().size());
  }

 private:
  const SourceIndex& source_;
  std::span<const Token> tokens_;
  std::map<std::size_t, std::string> edits_;
};

/// Gives the job to each helper that asks for a work-item's ids, at its declarations and its calls.
void pass_job_to_callees(const SourceIndex& source, const RewriteOptions& options, Edits& edits) {
  Names helpers;
  for (const Function& function : source.functions()) {
    const std::string_view name = source.name_of(function);
    if (!is_kernel(options.kernels, name) && asks_for_job(source, name)) helpers.insert(name);
  }
  for (std::size_t i = 0; i < source.tokens().size(); ++i) {
    if (!edits.is(i + 1, "(") || !helpers.contains(source.tokens()[i].text)) continue;
    edits.prepend(i + 1, source.at_top(i) ? "const corun_Job* corun_job" : "corun_job");
  }
}

void forbid_inclusions(const SourceIndex& source, Edits& edits) {
  for (std::size_t i = 0; i < source.tokens().size(); ++i) {
    if (is_inclusion(source.tokens(), i)) edits.replace(i, "error corun could not read");
  }
}

/// Makes compile errors of what must not be in the batched kernel, but which an #if may leave out.
void plant_errors(const SourceIndex& source, std::string_view kernel, Edits& edits) {
  forbid_inclusions(source, edits);
  if (!reaches_assembly(reach_with_declarations(source, kernel))) return;
  const auto tokens = source.tokens();
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (std::ranges::count(assembly, tokens[i].text) > 0)
      edits.replace(i, "corun_cannot_batch_assembly");
  }
}

std::string redefinition(std::string_view name, std::string_view as) {
  return text("#undef ", name, "\n#define ", name, ' ', as, '\n');
}

/// Has the compiler confirm that the kernel cannot notice its group. The helpers that could are
/// emptied and renamed. Returns macros that make an error of any use that is left.
std::string forbid_groups(const SourceIndex& source, const RewriteOptions& options, Edits& edits) {
  for (const Function& function : source.functions()) {
    const std::string_view name = source.name_of(function);
    if (is_kernel(options.kernels, name) || !notices_group(source.reach(name))) continue;
    edits.replace(function.name, text("corun_unused_", name));
    edits.erase_between(function.open_body, function.close_body);
  }
  std::string macros;
  for (const std::string_view name : group_functions) {
    if (source.preprocesses(name) || source.defines(name)) continue;
    macros += redefinition(name, text("corun_forbidden_", name));
    macros += text("uint corun_forbidden_", name, "(uint) __attribute__((__unavailable__));\n");
  }
  return macros;
}

/// Macros that make errors of what pasted tokens may spell, and of pointers that would change their
/// address space where that could choose another function.
std::string forbid_unseen_uses(const SourceIndex& source, const RewriteOptions& options) {
  const Names reached = reach_with_declarations(source, options.kernel);
  std::string macros;
  if (reached.contains("##")) {
    for (const std::string_view word : assembly)
      macros += redefinition(word, "corun_cannot_batch_assembly");
  }
  if (!options.keep_constant &&
      has_any(reached, {"overloadable", "__overloadable__", "_Generic"}) &&
      std::ranges::count(options.parameters, Parameter::Space::constant, &Parameter::space) > 0) {
    macros += "#error its constant pointers must stay so\n";
  }
  return macros;
}

/// Marks the definition at this token, to confirm that the compiler sees it. Line numbers stay the
/// same.
std::string mark_as_rewritten(const SourceIndex& source, std::size_t token) {
  const auto breaks = std::count(source.text().data(), source.tokens()[token].text.data(), '\n');
  return text("\n#ifdef __attribute__\n#error __attribute__ is a macro\n#endif",
              "\n#define CORUN_REWRITTEN\n#line ", breaks + 1, '\n');
}

}  // namespace

std::string relaxed_math_in(const std::string& options) {
  for (const char* option : {"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations",
                             "-cl-finite-math-only", "-cl-no-signed-zeros", "-cl-mad-enable"}) {
    if (options.find(option) == std::string::npos) continue;
    return text("with ", option,
                " a batch might round differently; set batch_relaxed_math to allow that");
  }
  return {};
}

Inspection inspect(const SourceIndex& source, std::string_view kernel,
                   std::span<const std::string> kernels) {
  const Names reached = reach_with_declarations(source, kernel);
  const std::string difference = find_difference(source, reached);
  return {difference.empty() ? find_refusal(source, kernel, kernels, reached) : difference,
          notices_group(reach_of_kernel(source, kernel)), !difference.empty(),
          may_print(source, reached)};
}

std::string rewrite(const SourceIndex& source, const RewriteOptions& options) {
  Edits edits{source};
  plant_errors(source, options.kernel, edits);
  pass_job_to_callees(source, options, edits);
  const bool guarded = !notices_group(reach_of_kernel(source, options.kernel));
  const std::string forbidden =
      forbid_unseen_uses(source, options) + (guarded ? forbid_groups(source, options, edits) : "");
  for (const Function& function : source.functions()) {
    const std::string_view name = source.name_of(function);
    if (!is_kernel(options.kernels, name)) continue;
    edits.erase_between(function.name + 1, function.close_parameters);
    if (name == options.kernel) {
      edits.replace(function.name + 1, '(' + batched_parameters(options) +
                                           mark_as_rewritten(source, function.name + 1));
      edits.replace(function.open_body, '{' + prologue(options, guarded));
    } else {
      // Emptied, to spare the compiler, and renamed, so that no call reaches the empty one.
      edits.replace(function.name, text("corun_unused_", name));
      edits.replace(function.name + 1, "(int corun_unused");
      edits.erase_between(function.open_body, function.close_body);
    }
  }
  // A prototype would contradict the new parameters.
  for (std::size_t i = 0; i < source.tokens().size(); ++i) {
    const bool defined = std::ranges::count(source.functions(), i, &Function::name) > 0;
    if (source.at_top(i) && edits.is(i, options.kernel) && edits.is(i + 1, "(") && !defined) {
      edits.replace(i, "corun_prototype");
    }
  }
  return prelude(options) + forbidden + "#line 1\n" + edits.apply() +
         "\n\n#ifndef CORUN_REWRITTEN\n#error a macro writes its definition\n#endif\n";
}

std::string without_inclusions(const SourceIndex& source) {
  Edits edits{source};
  forbid_inclusions(source, edits);
  return edits.apply();
}

std::string without_empty_kernels(const SourceIndex& source, std::span<const std::string> kernels) {
  Edits edits{source};
  for (const Function& function : source.functions()) {
    const std::size_t open = function.name + 1;
    const bool empty =
        edits.is(open + 1, ")") || (edits.is(open + 1, "void") && edits.is(open + 2, ")"));
    if (empty && is_kernel(kernels, source.name_of(function)))
      edits.prepend(open, "int corun_unused");
  }
  return edits.apply();
}

}  // namespace corun::opencl_c
