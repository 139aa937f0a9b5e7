#include "batch/ptx/runs.hpp"

#include <algorithm>
#include <string_view>

#include "batch/ptx/flow.hpp"
#include "batch/ptx/fusion.hpp"
#include "batch/ptx/words.hpp"

namespace corun::ptx {
namespace {

/// Accesses that are meant to be seen by, or to see, another thread while both run.
bool signals(const Statement& statement) {
  const auto has_any = [&](Words modifiers) {
    return std::ranges::any_of(modifiers, [&](auto modifier) { return statement.has(modifier); });
  };
  if (has_any({".volatile", ".acquire", ".release", ".acq_rel", ".mmio"})) return true;
  if (statement.opcode == "ld") return has_any({".relaxed", ".cv", ".cg"});
  return statement.opcode == "st" && statement.has(".relaxed");
}

std::string_view obstacle_in(const Body& body, const Statement& statement) {
  if (statement.effect == Effect::barrier) return "it has a barrier";
  if (statement.effect == Effect::collective) return "the threads of a warp work together";
  if (statement.effect == Effect::fence) return "it has a memory fence";
  if (signals(statement)) return "it has volatile or ordered memory accesses";
  if (statement.opcode == "nanosleep") return "it waits";
  if (statement.opcode == "alloca") return "it allocates on the stack";
  if (statement.opcode == "exit" && !body.function.entry) return "a function it calls can exit";
  return {};
}

bool uses_atomic_result(const Body& body) {
  Flow results(body);
  for (const Statement& statement : body.statements) {
    if (statement.opcode == "atom" && statement.has_result()) results.mark(statement.operands[0]);
  }
  return std::ranges::any_of(body.statements, [&](const Statement& statement) {
    return results.reaches_source(statement);
  });
}

bool uses_shared_memory(const Body& body) {
  bool found = false;
  for_each_name(body, [&](const Statement& statement, const Name& name) {
    found |= name.in(".shared") || statement.has(".shared");
  });
  return found;
}

}  // namespace

std::string find_obstacle_to_runs(const Kernel& kernel) {
  for (const Body& body : kernel.bodies) {
    if (uses_shared_memory(body)) return "it uses shared memory";
    for (const Statement& statement : body.statements) {
      const std::string_view obstacle = obstacle_in(body, statement);
      if (!obstacle.empty()) return std::string(obstacle);
    }
    if (uses_atomic_result(body)) return "it uses the result of an atomic operation";
  }
  return is_fusable(kernel) ? "a loop could change which multiplies and adds are fused" : "";
}

bool may_poll(const Kernel& kernel) {
  return std::ranges::any_of(kernel.bodies, [](const Body& body) {
    return uses_atomic_result(body) || std::ranges::any_of(body.statements, [](const Statement& s) {
             return signals(s) && !s.has(".shared");
           });
  });
}

}  // namespace corun::ptx
