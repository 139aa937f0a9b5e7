#include "runtime/environment.hpp"

#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "support/errors.hpp"

namespace corun::detail {
namespace {

template <class T>
T setting(const char* variable, T otherwise,
          std::initializer_list<std::pair<std::string_view, T>> choices) {
  const char* const given = std::getenv(variable);
  if (given == nullptr || *given == '\0') return otherwise;
  std::string names;
  for (const auto& [name, value] : choices) {
    if (name == given) return value;
    names += text(names.empty() ? "" : ", ", name);
  }
  reject(variable, " is \"", given, "\", but must be one of: ", names);
}

}  // namespace

QueueOptions with_forced_strategy(QueueOptions options) {
  options.strategy = setting("CORUN_STRATEGY", options.strategy,
                             {{"automatic", Strategy::automatic},
                              {"serial", Strategy::serial},
                              {"streams", Strategy::streams},
                              {"graph", Strategy::graph},
                              {"batch", Strategy::batch}});
  return options;
}

bool check_is_wanted() { return setting("CORUN_CHECK", false, {{"0", false}, {"1", true}}); }

}  // namespace corun::detail
