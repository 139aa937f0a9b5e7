// Kernels that are built otherwise than the tests that launch them.
#pragma once

#include <corun/corun.hpp>

namespace corun::testing {

using TestKernel = void (*)(float*, int);

// without_ptx.cu and without_ptx_stateful.cu: machine code only.
TestKernel machine_code_kernel();
void set_machine_code_gain(Queue& queue, const float& gain);
void take_machine_code_number(Queue& queue, int* number);

// unfused.cu: assembled with fusing turned off.
TestKernel unfused_kernel();

// unfused.cu and origin_test.cu each have a static kernel named `twin`.
TestKernel other_twin();

}  // namespace corun::testing

// library.cu: a shared library with a static CUDA runtime of its own.
void library_launches(corun::Queue& queue, float* x, int n);
corun::testing::TestKernel library_plain_kernel();
corun::testing::TestKernel library_stateful_kernel();

// stripped_library.cu: another, without a table of symbols.
corun::testing::TestKernel stripped_library_kernel();
