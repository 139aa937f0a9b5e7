# The settings that every target of ours shares.

# In a run path, the folder of the file itself.
set(CORUN_ORIGIN $ORIGIN)
if(APPLE)
  set(CORUN_ORIGIN @loader_path)
endif()

function(corun_configure target)
  set(warnings -Wall -Wextra -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
  # In a unity build, one file's private names would be shadowed in the next, and GCC takes each
  # file for a header.
  if(NOT CORUN_UNITY)
    list(APPEND warnings -Wshadow)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(APPEND warnings -Wshadow=local -Wno-subobject-linkage)
  endif()
  # It would warn of what libstdc++ 12 itself uses in stable_sort.
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER 19)
    list(APPEND warnings -Wno-deprecated-declarations)
  endif()
  if(CORUN_WERROR)
    list(APPEND warnings -Werror)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
  endif()
  list(JOIN warnings "," host_warnings)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${host_warnings}>")
  # GCC would clear each small struct with a string instruction, which is slow to start.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-mmemset-strategy=vector_loop:256:noalign$<COMMA>libcall:-1:noalign>")
  endif()
  if(CMAKE_CXX_FLAGS MATCHES -fsanitize= AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:CXX>:-fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/cmake/sanitizer_ignores.txt>)
  endif()
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF
    CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON
    UNITY_BUILD ${CORUN_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  set_property(GLOBAL APPEND PROPERTY CORUN_TARGETS ${target})
endfunction()

# One folder of src/: a static library with hidden symbols, included as "folder/file.hpp".
function(corun_add_part target)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  add_library(${target} STATIC ${part_SOURCES})
  corun_configure(${target})
  target_include_directories(${target} PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PUBLIC ${part_USES})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# Keeps files out of a unity build: their private names clash, or a test links another in their place.
function(corun_compile_alone)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# For code that shares a process with a recorder, where no sanitizer's run-time library can be.
# Undefined behaviour needs none, and stops the program.
function(corun_without_sanitizer_runtime)
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
    return()
  endif()
  set(options -fno-sanitize=all)
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang AND CMAKE_CXX_FLAGS MATCHES undefined)
    list(APPEND options -fsanitize=undefined -fno-sanitize=vptr -fsanitize-trap=undefined)
  endif()
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${options}>")
    target_link_options(${target} PRIVATE -fno-sanitize=all)
  endforeach()
endfunction()

function(corun_add_program target)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" "SOURCES;USES")
  add_executable(${target} ${program_SOURCES})
  corun_configure(${target})
  target_link_libraries(${target} PRIVATE ${program_USES})
  # A build folder still runs after it is copied to another machine.
  set_target_properties(${target} PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
endfunction()
