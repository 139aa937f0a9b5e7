#include "kernel/footprint/control_flow.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <string_view>
#include <utility>

#include "kernel/ptx/words.hpp"
#include "support/text.hpp"

namespace corun::footprint {
namespace {

constexpr std::size_t max_call_depth = 32;

/// The labels of one copy of a function. Inline assembly may use a name again in other braces.
class Labels {
 public:
  Labels(const ptx::Body& body, std::vector<BasicBlock>& blocks) {
    std::size_t scope = 0;
    for (const ptx::Statement& statement : body.statements) {
      if (statement.text == "{") {
        parents_.push_back(scope);
        scope = parents_.size() - 1;
      } else if (statement.text == "}") {
        scope = parents_[scope];
      } else if (statement.kind == ptx::Statement::Kind::label) {
        if (!blocks_.try_emplace({scope, statement.label_name()}, blocks.size()).second) {
          throw Unknown("it has two labels of one name");
        }
        blocks.emplace_back();
      }
      scopes_.push_back(scope);
    }
  }

  /// The block that a name stands for in the statement of that index.
  [[nodiscard]] std::size_t find(std::size_t statement, std::string_view name,
                                 Budget& budget) const {
    for (std::size_t scope = scopes_[statement];; scope = parents_[scope]) {
      budget.spend(1);
      if (const auto found = blocks_.find({scope, name}); found != blocks_.end()) {
        return found->second;
      }
      if (scope == 0) throw Unknown("it jumps to a label that it does not have");
    }
  }

 private:
  std::vector<std::size_t> parents_{0};
  std::vector<std::size_t> scopes_;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> blocks_;
};

/// Cuts a kernel into basic blocks, and copies each function to where it is called.
class Inliner {
 public:
  Inliner(const ptx::Kernel& kernel, ControlFlow& flow, Budget& budget)
      : flow_(flow), budget_(budget) {
    for (const ptx::Body& body : kernel.bodies) bodies_[body.function.name] = &body;
    add_body(kernel.entry(), {}, no_block);
  }

 private:
  using Bindings = std::map<const ptx::Declaration*, std::size_t>;

  std::size_t new_block() {
    budget_.spend(50);
    flow_.blocks.emplace_back();
    return flow_.blocks.size() - 1;
  }

  std::size_t new_frame(const ptx::Body& body, const Bindings& bindings) {
    budget_.spend(20 * (body.statements.size() + body.name_count));
    std::vector<std::size_t>& frame = flow_.frames.emplace_back(body.name_count);
    std::iota(frame.begin(), frame.end(), flow_.register_count);
    flow_.register_count += body.name_count;
    for_each_name(body, [&](const ptx::Statement&, const ptx::Name& name) {
      budget_.spend(1);
      const auto bound = bindings.find(name.declaration);
      if (bound != bindings.end()) frame[name.id] = bound->second;
    });
    return flow_.frames.size() - 1;
  }

  /// Returns the first block of the copy, whose `ret` goes to `continuation`.
  std::size_t add_body(const ptx::Body& body, const Bindings& bindings, std::size_t continuation) {
    if (std::ranges::find(callers_, &body) != callers_.end()) throw Unknown("it is recursive");
    if (callers_.size() == max_call_depth) throw Unknown("it is too large to analyse");
    callers_.push_back(&body);
    const std::size_t frame = new_frame(body, bindings);
    const std::size_t first = new_block();
    const Labels labels{body, flow_.blocks};
    std::size_t current = first;
    for (std::size_t i = 0; i < body.statements.size(); ++i) {
      const ptx::Statement& statement = body.statements[i];
      const Step step{&statement, frame};
      if (statement.kind == ptx::Statement::Kind::label) {
        current = flow_.blocks[current].taken = labels.find(i, statement.label_name(), budget_);
      } else if (ptx::one_of(statement.opcode, {"bra", "call", "ret", "exit", "trap"})) {
        const std::size_t next = new_block();
        std::size_t target = statement.opcode == "ret" ? continuation : no_block;
        if (statement.opcode == "call") target = add_call(step, next);
        if (statement.opcode == "bra") {
          target = labels.find(i, statement.operands.size() == 1 ? statement.operands[0].text : "",
                               budget_);
        }
        end_block(flow_.blocks[current], step, target, next);
        current = next;
      } else if (statement.is_instruction()) {
        flow_.blocks[current].steps.push_back(step);
      }
    }
    flow_.blocks[current].taken = continuation;
    callers_.pop_back();
    return first;
  }

  static void end_block(BasicBlock& block, Step jump, std::size_t target, std::size_t next) {
    block.taken = target;
    if (jump.statement->guard.names.empty() || target == next) return;
    block.branch = jump;
    block.not_taken = next;
  }

  std::size_t add_call(Step call, std::size_t continuation) {
    const ptx::Statement& statement = *call.statement;
    const ptx::Name* callee = statement.callee();
    if (callee == nullptr) throw Unknown("it calls a function through a pointer");
    // A failed assertion ends the launch with a fault.
    if (callee->text == "__assertfail" && !bodies_.contains(callee->text)) return no_block;
    const auto body = bodies_.find(callee->text);
    if (body == bodies_.end()) {
      throw Unknown(text("it calls ", callee->text == "vprintf" ? "printf" : callee->text));
    }
    const ptx::Function& function = body->second->function;

    std::vector<const ptx::Declaration*> formals;
    for (const auto* list : {&function.results, &function.parameters}) {
      for (const ptx::Declaration& formal : *list) formals.push_back(&formal);
    }
    Bindings bindings;
    std::vector<std::size_t> actuals;
    bool understood = !function.entry;
    for (const ptx::Operand& operand : statement.operands) {
      for (const ptx::Name& name : operand.names) {
        if (&name == callee) continue;
        const std::size_t actual = flow_.register_of(call, name);
        understood &= name.scope == ptx::Scope::local && name.in(".param") &&
                      actuals.size() < formals.size() &&
                      formals[actuals.size()]->space == ".param" &&
                      std::ranges::find(actuals, actual) == actuals.end();
        budget_.spend(actuals.size());
        if (understood) bindings[formals[actuals.size()]] = actual;
        actuals.push_back(actual);
      }
    }
    if (!understood || actuals.size() != formals.size()) {
      throw Unknown(text("it passes values to ", callee->text, " other than as .param variables"));
    }
    return add_body(*body->second, bindings, continuation);
  }

  ControlFlow& flow_;
  Budget& budget_;
  std::map<std::string_view, const ptx::Body*> bodies_;
  std::vector<const ptx::Body*> callers_;
};

/// Keeps the blocks that the first reaches, in reverse postorder, and finds their predecessors.
void sort_blocks(std::vector<BasicBlock>& blocks) {
  std::vector<std::size_t> postorder;
  std::vector<bool> seen(blocks.size());
  seen[0] = true;
  for (std::vector<std::size_t> stack{0}; !stack.empty();) {
    const BasicBlock& block = blocks[stack.back()];
    const auto is_new = [&](std::size_t index) { return index != no_block && !seen[index]; };
    const std::size_t next = is_new(block.taken) ? block.taken : block.not_taken;
    if (is_new(next)) {
      seen[next] = true;
      stack.push_back(next);
    } else {
      postorder.push_back(stack.back());
      stack.pop_back();
    }
  }
  std::vector<std::size_t> position(blocks.size());
  std::vector<BasicBlock> sorted;
  for (std::size_t i = postorder.size(); i-- > 0;) {
    position[postorder[i]] = sorted.size();
    sorted.push_back(std::move(blocks[postorder[i]]));
  }
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    for (std::size_t* successor : {&sorted[i].taken, &sorted[i].not_taken}) {
      if (*successor == no_block) continue;
      *successor = position[*successor];
      sorted[*successor].predecessors.push_back(i);
    }
  }
  blocks = std::move(sorted);
}

/// One pass over the forward edges is enough for a reducible graph, and find_loops refuses others.
void find_dominators(std::vector<BasicBlock>& blocks, Budget& budget) {
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    std::size_t common = blocks[i].predecessors[0];
    for (std::size_t other : blocks[i].predecessors) {
      while (other < i && other != common) {
        budget.spend(1);
        std::size_t& later = other > common ? other : common;
        later = blocks[later].dominator;
      }
    }
    blocks[i].dominator = common;
  }
}

/// Outer loops come first, so each block ends up with its innermost.
void find_loops(ControlFlow& flow, Budget& budget) {
  flow.loops.push_back({std::vector<std::size_t>(flow.blocks.size())});
  std::iota(flow.loops[0].blocks.begin(), flow.loops[0].blocks.end(), 0);
  for (std::size_t header = 0; header < flow.blocks.size(); ++header) {
    std::vector<std::size_t> pending = flow.blocks[header].predecessors;
    std::erase_if(pending, [&](std::size_t block) { return block < header; });
    if (pending.empty()) continue;
    for (const std::size_t latch : pending) {
      if (!flow.dominates(header, latch, budget)) throw Unknown("it jumps into a loop");
    }
    Loop loop{{header}, std::exchange(flow.blocks[header].loop, flow.loops.size())};
    while (!pending.empty()) {
      const std::size_t index = pending.back();
      pending.pop_back();
      budget.spend(10);
      BasicBlock& block = flow.blocks[index];
      if (std::exchange(block.loop, flow.loops.size()) == flow.loops.size()) continue;
      loop.blocks.push_back(index);
      pending.insert(pending.end(), block.predecessors.begin(), block.predecessors.end());
    }
    std::ranges::sort(loop.blocks);
    flow.loops.push_back(std::move(loop));
  }
}

}  // namespace

ControlFlow::ControlFlow(const ptx::Kernel& kernel, Budget& budget) {
  const Inliner inliner{kernel, *this, budget};
  sort_blocks(blocks);
  find_dominators(blocks, budget);
  find_loops(*this, budget);
}

bool ControlFlow::dominates(std::size_t a, std::size_t b, Budget& budget) const {
  for (; b > a; b = blocks[b].dominator) budget.spend(1);
  return a == b;
}

}  // namespace corun::footprint
