cmake_minimum_required(VERSION 3.24)
project(torch_ext LANGUAGES CXX)

option(EXT_WERROR "Treat compiler warnings as errors" OFF)
set(EXT_SANITIZE "" CACHE STRING "What -fsanitize= gets, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${EXT_WERROR})

find_program(CCACHE ccache)
if(CCACHE)
  # With paths relative to the source, another checkout reuses this one's objects. The same
  # path can be a link to another PyTorch, so its version is part of the key.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_EXTRAFILES=${TORCH_ROOT}/version.py CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

foreach(dependency cuda openmp python torch)
  include(third_party/${dependency}.cmake)
endforeach()

# A fused multiply-add across two operators would make fused results differ from unfused ones.
add_compile_options(-ffp-contract=off -fno-semantic-interposition)
# GCC 12 takes its own intrinsics and c10::SmallVector's inline storage for uninitialised.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
include_directories(csrc)
if(EXT_SANITIZE)
  # The check of dynamic types needs type information that PyTorch does not export.
  add_compile_options(-fsanitize=${EXT_SANITIZE} -fno-sanitize=vptr -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${EXT_SANITIZE})
endif()

file(GLOB device_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/csrc
     csrc/math/*.h csrc/targets/cuda/device/*.cuh)
list(TRANSFORM device_headers PREPEND csrc/ OUTPUT_VARIABLE device_header_files)
add_custom_command(
  OUTPUT embedded_headers.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/csrc "-DHEADERS=${device_headers}"
          -DOUTPUT=embedded_headers.cpp -P ${PROJECT_SOURCE_DIR}/csrc/targets/cuda/compile/embed_headers.cmake
  DEPENDS ${device_header_files} csrc/targets/cuda/compile/embed_headers.cmake
  VERBATIM)

# Files of one folder share most headers and templates. Their private names must differ.
function(compile_each_folder_at_once target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/csrc OUTPUT_VARIABLE folder)
    cmake_path(REMOVE_FILENAME folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Parsing ATen's headers would be half of each operator file's time.
file(GLOB_RECURSE aten_sources CONFIGURE_DEPENDS csrc/aten/*.cpp)
add_library(aten OBJECT ${aten_sources})
compile_each_folder_at_once(aten ${aten_sources})
target_link_libraries(aten PRIVATE torch::torch_cpu)
target_precompile_headers(aten PRIVATE <ATen/core/Tensor.h> <ATen/TensorIterator.h> <torch/library.h>)
target_compile_options(aten PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)

# The core knows no Python, so that a LibTorch program can link it.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/engine/*.cpp csrc/runtime/*.cpp csrc/targets/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/host/simd/[^/]+$")
add_library(torch_ext SHARED ${core_sources} embedded_headers.cpp)
# The host's loops are left apart: how much GCC inlines depends on the size of a unit.
list(FILTER core_sources EXCLUDE REGEX "/targets/host/")
compile_each_folder_at_once(torch_ext ${core_sources})
target_link_libraries(torch_ext PUBLIC torch::torch_cpu torch::c10 PRIVATE aten OpenMP::OpenMP_CXX cuda::loader)
target_link_options(torch_ext PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)

# At -O2, GCC vectorizes no loop of unknown length.
set_source_files_properties(csrc/targets/host/tiles/strided.cpp PROPERTIES COMPILE_OPTIONS -O3)

# Its loops are unrolled by hand, and full of the intrinsics that GCC 12 misjudges.
set_source_files_properties(csrc/targets/host/simd/product_kernels.cpp PROPERTIES COMPILE_OPTIONS "-O2;-Wno-uninitialized")
# These have such intrinsics in functions that are not inlined.
set_source_files_properties(csrc/targets/host/simd/bag_kernels.cpp csrc/targets/host/simd/tile_kernels.cpp
                            PROPERTIES COMPILE_OPTIONS -Wno-uninitialized)

file(GLOB simd_sources CONFIGURE_DEPENDS csrc/targets/host/simd/*.cpp)
function(add_instruction_set name)
  add_library(simd_${name} OBJECT ${simd_sources})
  target_compile_definitions(simd_${name} PRIVATE EXT_ISA=${name})
  target_compile_options(simd_${name} PRIVATE -O3 -fopenmp-simd -fno-math-errno -fno-trapping-math ${ARGN})
  target_link_libraries(simd_${name} PRIVATE torch::c10)
  target_link_libraries(torch_ext PRIVATE simd_${name})
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c -mprefer-vector-width=512)
endif()

Python_add_library(_C MODULE WITH_SOABI csrc/python/module.cpp)
target_link_libraries(_C PRIVATE torch_ext torch::torch_python)
target_compile_options(_C PRIVATE -O1 -fvisibility=hidden)

set_target_properties(torch_ext PROPERTIES INSTALL_RPATH "$ORIGIN/../../torch/lib")
set_target_properties(_C PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS torch_ext LIBRARY DESTINATION lib)
configure_file(csrc/torch_extConfig.cmake.in torch_extConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/torch_extConfig.cmake DESTINATION lib/cmake/torch_ext)
install(TARGETS _C LIBRARY DESTINATION .)

# Only so that clang-tidy has its command; test/aarch64/Makefile builds it.
file(GLOB digests test/aarch64/*.cpp)
if(digests)
  add_library(digests OBJECT EXCLUDE_FROM_ALL ${digests})
  target_link_libraries(digests PRIVATE torch::c10)
endif()
