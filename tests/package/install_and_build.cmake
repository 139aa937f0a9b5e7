function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${work})
run(${CMAKE_COMMAND} --install ${corun_build} --prefix ${work}/prefix)
# Nothing that is installed may remember where.
file(RENAME ${work}/prefix ${work}/moved)

if(nvcc)
  set(cuda_option -DCMAKE_CUDA_COMPILER=${nvcc} -DCMAKE_CUDA_HOST_COMPILER=${cxx})
endif()
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${work}/consumer -G ${generator}
  -DCMAKE_PREFIX_PATH=${work}/moved -DCMAKE_CXX_COMPILER=${cxx} -DCMAKE_CXX_FLAGS=${cxx_flags}
  -DCMAKE_EXE_LINKER_FLAGS=${linker_flags} ${cuda_option})
run(${CMAKE_COMMAND} --build ${work}/consumer)
