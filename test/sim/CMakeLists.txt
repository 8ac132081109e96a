cmake_minimum_required(VERSION 3.24)
project(simulator CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE)
  # With paths relative to the checkout, another one reuses this one's objects.
  cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${root} ${CCACHE})
endif()

# Optimizing the driver would only lengthen the build. It is linked last, so that the linker keeps
# the optimized copy of any inline function that it shares with the interpreter.
file(GLOB interpreter_sources CONFIGURE_DEPENDS isa/*.cpp machine/*.cpp ptx/*.cpp)
file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.cpp)
set_source_files_properties(${interpreter_sources} PROPERTIES COMPILE_OPTIONS -O2)
add_library(cuda SHARED ${interpreter_sources} ${driver_sources})
set_target_properties(cuda PROPERTIES SUFFIX .so.1)

# These take the include path and the options below from the driver.
function(add_stand_in name version)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(${name} SHARED ${sources})
  set_target_properties(${name} PROPERTIES SUFFIX .so.${version})
  target_link_libraries(${name} PRIVATE cuda ${CMAKE_DL_LIBS})
endfunction()

add_stand_in(cublas 13)
add_stand_in(cufft 12)
add_stand_in(cusolver 12)
set_source_files_properties(cublas/gemm.cpp cufft/transform.cpp PROPERTIES COMPILE_OPTIONS -O2)

target_include_directories(cuda PUBLIC .)
target_compile_options(cuda PUBLIC -Wall -Wextra -Werror)

# PTX integers wrap, and each floating-point operation rounds once, in a mode chosen at run time.
target_compile_options(cuda PUBLIC -fwrapv -ffp-contract=off -frounding-math -fno-math-errno)

# Vector instructions and a hardware fused multiply-add change the speed, never a result.
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }" has_avx2)
if(has_avx2)
  target_compile_options(cuda PUBLIC -march=x86-64-v3)
endif()
