#include "kernel/opencl_c/options.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "support/text.hpp"

namespace corun::opencl_c {
namespace {

struct Word {
  std::string text;  ///< Without its quotes and backslashes.
  /// A driver that has other rules for quotes could find more options in it, or fewer.
  bool ambiguous = false;
};

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

std::vector<Word> words_of(std::string_view options) {
  std::vector<Word> words;
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (is_space(options[i])) continue;
    Word& word = words.emplace_back();
    char quote = 0;
    for (bool escaped = false; i < options.size(); ++i) {
      const char c = options[i];
      if (is_space(c) && quote == 0 && !escaped) break;
      if (!escaped && (c == quote || (quote == 0 && (c == '"' || c == '\'')))) {
        quote = quote == 0 ? c : '\0';
      } else if (c != '\\' && c != '"' && c != '\'') {
        word.ambiguous |= std::isalpha(static_cast<unsigned char>(c)) != 0 &&
                          (word.text.ends_with(" -") || word.text.ends_with(" --"));
        word.text += is_space(c) ? ' ' : c;
      }
      escaped = !escaped && c == '\\';
    }
    word.ambiguous |= quote != 0;
  }
  return words;
}

bool starts_with_any(std::string_view word, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return word.starts_with(prefix); });
}

/// Whether an option bears only on warnings, on the code that is made, or on the version of C.
bool leaves_source_alone(std::string_view word) {
  if (word.starts_with("-cl-std")) return word.find('+') == std::string_view::npos;
  if (word.starts_with("-W")) return word.find(',') == std::string_view::npos;
  return word == "-w" || word == "-g" || (word.starts_with("-O") && word.size() <= 3) ||
         starts_with_any(word, {"-cl-", "-nv-"});
}

std::string definition(std::string macro) {
  // A slash could start a comment, which the quotes that are gone may have kept from being one.
  std::ranges::replace(macro, '/', ' ');
  if (const std::size_t equals = macro.find('='); equals != std::string::npos) macro[equals] = ' ';
  return text("#define ", macro, '\n');
}

}  // namespace

Options read_options(std::string_view options) {
  Options result;
  const std::vector<Word> words = words_of(options);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& option = word->text;
    bool known = !word->ambiguous;
    if (starts_with_any(option, {"-D", "-U", "-I"})) {
      const bool apart = option.size() == 2 && word + 1 != words.end();
      const std::string value = apart ? (++word)->text : option.substr(2);
      known = !word->ambiguous;
      if (option[1] == 'D') result.directives += definition(value);
      if (option[1] == 'U') result.directives += text("#undef ", value, '\n');
      if (option[1] == 'I') result.folders.push_back(value);
    } else {
      known = known && leaves_source_alone(option);
    }
    if (!known && result.unknown.empty()) result.unknown = text('"', word->text, '"');
    result.is_version_2 |= starts_with_any(option, {"-cl-std=CL2", "-cl-std=cl2"});
    result.allows_variables |= !known || (option.starts_with("-cl-std") &&
                                          !starts_with_any(option, {"-cl-std=CL1", "-cl-std=cl1"}));
  }
  return result;
}

}  // namespace corun::opencl_c
