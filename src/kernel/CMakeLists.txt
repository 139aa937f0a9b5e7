corun_add_part(corun_ptx SOURCES
  ptx/body.cpp ptx/calls.cpp ptx/coarsening.cpp ptx/explicit_rounding.cpp ptx/fusion.cpp
  ptx/grid.cpp ptx/inspect.cpp ptx/kernel.cpp ptx/lexer.cpp ptx/module.cpp ptx/opcodes.cpp
  ptx/opencl.cpp ptx/place.cpp ptx/refusal.cpp ptx/rewrite.cpp ptx/taint.cpp ptx/variables.cpp)

corun_add_part(corun_footprint SOURCES
  footprint/analyze.cpp footprint/arithmetic.cpp footprint/bounds.cpp footprint/builder.cpp
  footprint/control_flow.cpp footprint/evaluate.cpp footprint/execution.cpp footprint/facts.cpp
  footprint/instructions.cpp footprint/memory_instructions.cpp footprint/pointers.cpp
  footprint/polynomial.cpp footprint/values.cpp footprint/waiting.cpp
  USES corun_ptx)

corun_add_part(corun_fatbin SOURCES
  fatbin/arithmetic.cpp fatbin/container.cpp fatbin/device_code.cpp fatbin/elf.cpp
  fatbin/line_table.cpp fatbin/machine_code.cpp fatbin/mapped_file.cpp
  USES corun_ptx corun_zstd corun_lz4)

corun_add_part(corun_opencl_c SOURCES
  opencl_c/declarations.cpp opencl_c/includes.cpp opencl_c/lexer.cpp opencl_c/options.cpp
  opencl_c/prologue.cpp opencl_c/read_only.cpp opencl_c/rewrite.cpp opencl_c/source_index.cpp)

corun_add_part(corun_assembly SOURCES
  assembly/assembler.cpp assembly/compiler.cpp assembly/observed_rounding.cpp assembly/rounding.cpp
  verdict.cpp
  USES corun_fatbin corun_opencl_c corun_support ${CMAKE_DL_LIBS})
