#include "runtime/check/operation.hpp"

#include <algorithm>
#include <span>

namespace corun::detail::check {
namespace {

bool is_token(const graph::Access& access) {
  return access.begin == call_order_token || access.begin == symbols_token;
}

Claim claim_of(const Declaration& declaration, Backend& backend) {
  Claim claim{declaration.use, declaration.argument, declaration.part};
  const Allocation* const buffer = claim.use.base.allocation;
  const Range hull = claim.hull();
  const auto [begin, bytes] = buffer != nullptr
                                  ? Allocation::Extent{buffer->begin(), buffer->bytes()}
                                  : backend.allocation_at(hull.begin);
  if (const Range home{begin, begin + bytes}; hull.within(home) == hull) claim.home = home;
  return claim;
}

Claim target_of(const Work& work, const plan::Task& task, Backend& backend) {
  const Place place = task.kind == plan::Task::Kind::fill
                          ? work.details.read<Fill>(task.detail).to
                          : work.details.read<Copy>(task.detail).to.place;
  return claim_of({.use = {.base = place, .bytes = task.size, .mode = Mode::out}}, backend);
}

void add_variables(const KernelState& kernel, Operation& launch) {
  for (const graph::Access& access : kernel.hidden().accesses) {
    if (is_token(access)) continue;
    const Mode mode = access.mode == graph::Mode::read ? Mode::in : Mode::inout;
    launch.claims.push_back(
        {.use = {.base = {nullptr, access.begin}, .bytes = access.bytes, .mode = mode},
         .home = {access.begin, access.end()}});
  }
}

}  // namespace

std::vector<Operation> operations_of(const Work& work, Backend& backend,
                                     std::uint64_t launches_before) {
  std::vector<Operation> operations(work.tasks.size());
  for (const Declaration& declaration : work.declarations) {
    if (declaration.use.bytes == 0 || declaration.use.rows == 0) continue;
    operations[declaration.task].claims.push_back(claim_of(declaration, backend));
  }
  for (std::uint32_t index = 0; index < operations.size(); ++index) {
    const plan::Task& task = work.tasks[index];
    Operation& operation = operations[index];
    operation.task = index;
    operation.checked = task.kind != plan::Task::Kind::call && !work.accesses.is_barrier(index);
    // A token stands for state that has no address.
    operation.reversible =
        operation.checked && std::ranges::none_of(work.accesses.of(index), [](const auto& access) {
          return is_token(access) && access.mode != graph::Mode::read;
        });

    if (task.kind == plan::Task::Kind::launch) {
      const KernelState& kernel = *work.launchers[task.family].kernel;
      operation.launch = ++launches_before;
      operation.kernel = kernel.name();
      add_variables(kernel, operation);
      const auto out_of_reach = [](const Claim& claim) { return claim.home.empty(); };
      if (kernel.hidden().has_effects || std::ranges::any_of(operation.claims, out_of_reach))
        operation.reversible = false;
    } else if (operation.checked) {
      operation.claims.push_back(target_of(work, task, backend));
    }
  }
  return operations;
}

}  // namespace corun::detail::check
