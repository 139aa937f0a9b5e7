#include "batch/opencl_c/includes.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <optional>
#include <sstream>
#include <vector>

#include "batch/opencl_c/lexer.hpp"
#include "support/text.hpp"

namespace corun::opencl_c {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_bytes = std::size_t{16} << 20;
constexpr std::size_t least_file_cost = 4096;  // Or tiny files could be read millions of times.
constexpr std::size_t deepest = 64;

std::vector<fs::path> folders_in(std::string_view options) {
  std::vector<fs::path> folders;
  std::istringstream words{std::string{options}};
  for (std::string word; words >> std::quoted(word);) {
    if (!word.starts_with("-I")) continue;
    std::string folder = word.substr(2);
    if (folder.empty()) words >> std::quoted(folder);
    std::erase(folder, '"');
    folders.emplace_back(folder);
  }
  return folders;
}

std::optional<fs::path> existing(const fs::path& path) {
  std::error_code missing;
  fs::path real = fs::canonical(path, missing);
  if (missing || !fs::is_regular_file(real, missing) || fs::file_size(real, missing) > most_bytes) {
    return std::nullopt;
  }
  return real;
}

/// Whether one `#ifndef X` and `#define X` hold the whole file.
bool has_guard(const std::vector<Token>& tokens) {
  if (tokens.size() < 6 || tokens[1] != "ifndef" || tokens[4] != "define" ||
      tokens[2].text != tokens[5].text) {
    return false;
  }
  int depth = 0;
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    if (!tokens[i - 1].starts_directive) continue;
    const std::string_view kind = tokens[i].text;
    if (kind.starts_with("if")) ++depth;
    if (kind.starts_with("el") && depth == 1) return false;
    if (kind == "endif" && --depth == 0) return i + 1 == tokens.size();
  }
  return false;
}

class Inliner {
 public:
  explicit Inliner(std::string_view options) : folders_{folders_in(options)} {}

  std::string take() { return std::move(result_); }

  void append(std::string_view source) {
    if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
    const std::vector<Token> tokens = tokenize(source);
    const char* copied = source.data();
    for (std::size_t i = 0; i + 2 < tokens.size(); ++i) {
      if (!tokens[i].starts_directive || tokens[i + 1] != "include") continue;
      const std::string_view rest = source.substr(tokens[i + 2].text.data() - source.data());
      const bool quoted = rest[0] == '"';
      const std::size_t close = rest.find_first_of("\">\n", 1);
      if ((!quoted && rest[0] != '<') || close == std::string_view::npos) continue;
      if (bytes_read_ > most_bytes || open_.size() > deepest) break;
      const auto file = find(rest.substr(1, close - 1), quoted);
      if (!file) continue;
      result_.append(copied, tokens[i].text.data());
      append_file(*file);
      copied = rest.data() + close + 1;
    }
    result_.append(copied, source.data() + source.size());
  }

 private:
  [[nodiscard]] std::optional<fs::path> find(std::string_view name, bool quoted) const {
    if (quoted && !open_.empty()) {
      if (auto beside = existing(open_.back().parent_path() / name)) return beside;
    }
    auto here = existing(name);
    for (const fs::path& folder : folders_) {
      // Drivers differ on whether the working folder comes before these.
      if (auto found = existing(folder / name))
        return !here || here == found ? found : std::nullopt;
    }
    return here;
  }

  void append_file(const fs::path& file) {
    std::ostringstream stream;
    stream << std::ifstream{file, std::ios::binary}.rdbuf();
    const std::string source = stream.str();
    bytes_read_ += std::max(source.size(), least_file_cost);
    const std::vector<Token> tokens = tokenize(source);
    const bool once = std::ranges::adjacent_find(tokens, [](const Token& a, const Token& b) {
                        return a.in_directive && a == "pragma" && b == "once";
                      }) != tokens.end();
    // Without a guard, a file that includes itself may mean something else each time.
    const auto times_open = std::ranges::count(open_, file);
    if (times_open > 0 && (once || has_guard(tokens))) return;
    if (times_open > 1) {
      result_ += text("#include \"", file.string(), '"');
      return;
    }
    const std::string guard = text("CORUN_ONCE_", fs::hash_value(file));
    if (once) result_ += text("#ifndef ", guard, "\n#define ", guard, '\n');
    open_.push_back(file);
    append(source);
    open_.pop_back();
    result_ += once ? "\n#endif\n" : "\n";
  }

  std::vector<fs::path> folders_;
  std::vector<fs::path> open_;
  std::size_t bytes_read_ = 0;
  std::string result_;
};

}  // namespace

std::string inline_includes(std::string_view source, std::string_view options) {
  Inliner inliner{options};
  inliner.append(source);
  return inliner.take();
}

}  // namespace corun::opencl_c
