#include "batch/ptx/calls.hpp"

#include <algorithm>
#include <cstddef>

namespace corun::ptx {

Callers callers_in(const Kernel& kernel) {
  Callers result;
  for (const Body& body : kernel.bodies) {
    for (const Statement& statement : body.statements) {
      const Name* name = statement.callee();
      const Function* callee = name == nullptr ? nullptr : kernel.module.function(name->text);
      if (callee != nullptr && !callee->body.empty()) result[callee].push_back(&body.function);
    }
  }
  return result;
}

// Takes away functions that call none that is left. What stays is in a cycle, or leads to one.
bool is_recursive(const Kernel& kernel) {
  Callers callers = callers_in(kernel);
  std::unordered_map<const Function*, std::size_t> calls_left;
  for (const auto& [callee, sites] : callers) {
    for (const Function* caller : sites) ++calls_left[caller];
  }
  std::vector<const Function*> gone;
  for (const Body& body : kernel.bodies) {
    if (!calls_left.contains(&body.function)) gone.push_back(&body.function);
  }
  for (std::size_t i = 0; i < gone.size(); ++i) {
    for (const Function* caller : callers[gone[i]]) {
      if (--calls_left[caller] == 0) gone.push_back(caller);
    }
  }
  return gone.size() < kernel.bodies.size();
}

bool has_open_stack(const Kernel& kernel) {
  return is_recursive(kernel) || std::ranges::any_of(kernel.bodies, [](const Body& body) {
           return std::ranges::count(body.statements, "alloca", &Statement::opcode) > 0;
         });
}

}  // namespace corun::ptx
