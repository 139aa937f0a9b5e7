#include "backends/cuda/function.hpp"

#include <utility>

#include "support/variable.hpp"

namespace corun::cuda {

Function::Function(const Context& context, CUfunction function, Shared<CUmodule> module_owner)
    : handle{function},
      owner{std::move(module_owner)},
      max_threads(attribute(context, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)),
      registers(attribute(context, CU_FUNC_ATTRIBUTE_NUM_REGS)),
      static_shared_bytes(attribute(context, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)),
      local_bytes(attribute(context, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)) {}

int Function::attribute(const Context& context, CUfunction_attribute which) const {
  int value = 0;
  const Driver& driver = context.driver();
  driver.check(driver.cuFuncGetAttribute(&value, which, handle), "query a kernel");
  return value;
}

std::string Function::name(const Context& context) const {
  const char* found = nullptr;
  const Driver& driver = context.driver();
  driver.check(driver.cuFuncGetName(&found, handle), "read a kernel's name");
  return found;
}

fatbin::KernelCode Function::code_in(fatbin::DeviceCode& file, const Context& context,
                                     std::string_view entry) const {
  fatbin::KernelCode code = file.find(entry, attribute(context, CU_FUNC_ATTRIBUTE_PTX_VERSION),
                                      attribute(context, CU_FUNC_ATTRIBUTE_BINARY_VERSION));
  if (environment_variable("CUDA_FORCE_PTX_JIT") == "1") code.cubin = {};
  return code;
}

void Function::allow_shared_bytes(const Context& context, std::size_t dynamic_bytes) const {
  constexpr std::size_t without_asking = std::size_t{48} << 10;
  constexpr auto limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  if (static_shared_bytes + dynamic_bytes <= without_asking ||
      std::cmp_less_equal(dynamic_bytes, attribute(context, limit))) {
    return;
  }
  // All of it at once, so that two threads cannot lower each other's limit.
  const auto most = static_cast<int>(context.limits().shared_bytes_per_block - static_shared_bytes);
  const Driver& driver = context.driver();
  driver.check(driver.cuFuncSetAttribute(handle, limit, most), "raise a kernel's shared memory");
}

std::vector<ptx::Parameter> parameters_of(const Driver& driver, CUfunction function) {
  for (std::vector<ptx::Parameter> all;;) {
    ptx::Parameter next;
    const CUresult status =
        driver.cuFuncGetParamInfo(function, all.size(), &next.offset, &next.size);
    // Only this error says that the list has ended.
    if (status == CUDA_ERROR_INVALID_VALUE) return all;
    driver.check(status, "read a kernel's parameters");
    all.push_back(next);
  }
}

Function find_function(const Context& context, const Shared<CUmodule>& module, const char* name) {
  CUfunction function = nullptr;
  const Driver& driver = context.driver();
  driver.check(driver.cuModuleGetFunction(&function, module.get(), name), text("find ", name));
  return {context, function, module};
}

}  // namespace corun::cuda
