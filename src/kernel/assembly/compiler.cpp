#include "kernel/assembly/compiler.hpp"

#include "kernel/ptx/inspect.hpp"
#include "kernel/ptx/rewrite.hpp"
#include "support/text.hpp"

namespace corun::batch {

BatchCompiler::BatchCompiler(const fatbin::KernelCode& code, std::string_view entry,
                             const Assemblers& assemblers,
                             const std::optional<Assembler>& preferred)
    : original_{*code.ptx, entry, code.cubin, code.target, code.cubin_options},
      assemblers_{assemblers.all()} {
  if (preferred) assemblers_.insert(assemblers_.begin(), *preferred);
  const ptx::Inspection inspection =
      code.inspection ? *code.inspection : ptx::inspect(original_.module, entry);
  if (inspection.dynamic_stack) {
    frames_ = fatbin::stack_frames(running_code(original_, assemblers), entry);
  }
  if (inspection.fusable) rounding_.emplace(original_, assemblers);
  why_not_coarsened_ =
      rounding_ ? ptx::inspect(module(), entry).why_not_coarsened : inspection.why_not_coarsened;
}

const ptx::Module& BatchCompiler::module() const {
  return rounding_ ? rounding_->module() : original_.module;
}

Cubin BatchCompiler::compile(const std::map<std::string, std::uint64_t>& addresses,
                             unsigned max_registers) const {
  const std::string name = ptx::batched_name(original_.entry);
  const std::string batched = ptx::rewrite(module(), original_.entry,
                                           {why_not_coarsened_.empty(), addresses, max_registers});
  Cubin cubin = rounding_ && !rounding_->is_complete() ? rounding_->assemble(batched, name)
                                                       : assemble(batched);
  if (frames_ && !fatbin::takes_no_more_stack(fatbin::stack_frames(cubin, name), *frames_)) {
    throw Refusal("it recurses or uses alloca, and its calls could take more stack in a batch");
  }
  return cubin;
}

// The driver may be too old for something that the PTX uses, and a toolkit may not be.
Cubin BatchCompiler::assemble(const std::string& ptx) const {
  std::optional<std::string> message;
  for (const Assembler& assembler : assemblers_) {
    try {
      return assembler.assemble(ptx, {"-arch=" + original_.target});
    } catch (const AssemblyError& error) {
      if (!message) message = error.what();
    }
  }
  throw Refusal(text("its batched form does not compile: ",
                     message.value_or("neither a CUDA driver nor a toolkit is installed")));
}

}  // namespace corun::batch
