// What a kernel's PTX says about its parameters, its variables and whether it can be batched.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/ptx/module.hpp"

namespace corun::ptx {

/// A __device__, __constant__ or __managed__ variable that a kernel, or anything it calls, reaches.
struct Variable {
  std::string name;
  bool written = true;  ///< It is false only if the kernel provably never writes it.

  bool operator==(const Variable&) const = default;
};

/// The position of one parameter in a kernel's packed arguments.
struct Parameter {
  std::size_t offset = 0;
  std::size_t size = 0;
  char type = 'b';  ///< As PTX begins it: 'f', 's' or 'u' for a number, and 'b' for untyped bytes.

  /// Two parameters are equal if their offsets and sizes are.
  bool operator==(const Parameter& other) const {
    return offset == other.offset && size == other.size;
  }
};

/// The facts about one kernel. Its reasons are clauses about the kernel, such as "it uses thread
/// block clusters".
struct Inspection {
  std::vector<Variable> variables;
  bool opaque = false;  ///< It may reach variables that are not listed. Implies a refusal.
  std::string refusal;  ///< Why it cannot be batched; empty if it can.
  /// Why one real block may not run several of a job's blocks; empty if it may.
  std::string why_not_coarsened;
  /// It holds a product that ptxas may or may not fuse with the next operation, or an approximation
  /// that it may or may not work out itself. Batching can change
  /// that, so such a kernel may be batched only with its rounding made explicit.
  bool fusable = false;
  bool grid_sync = false;  ///< It synchronizes its grid, and so needs a cooperative launch.
  /// It may run code that was not read, and that could synchronize its grid.
  bool may_hide_grid_sync = false;
  /// Its own module leaves that open. Either a pointer to a function may lead to a grid sync in the
  /// module, or it is a debug build, which finds the grid's barrier even to ask for a thread's
  /// rank.
  bool grid_sync_is_uncertain = false;
  bool may_wait = false;     ///< It could be polling memory for another block's signal.
  bool has_effects = false;  ///< It calls printf, malloc or free.
  /// It has few instructions, and no loop, call or sleep, so a block ends within microseconds.
  bool is_short = false;
  /// Recursion or alloca makes the size of its stack unknown, so its frames must not grow.
  bool dynamic_stack = false;
  std::vector<Parameter> parameters;
};

/// Says what a kernel touches and whether it can be batched. Bad text is a refusal, not an error.
Inspection inspect(const Module& module, std::string_view entry);

/// Whether two modules hold the same code for a kernel, the compiler's numbering of names aside.
/// False if it reaches variables, because each module has its own.
bool interchangeable(const Module& a, const Module& b, std::string_view entry);

/// The same for two builds of one source file, such as for sm_90 and sm_90a. Only one of them is
/// loaded, so the kernel may reach variables.
bool compiled_alike(const Module& a, const Module& b, std::string_view entry);

}  // namespace corun::ptx
