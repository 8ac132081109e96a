cmake_minimum_required(VERSION 3.24)
project(simulator CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp isa/*.cpp machine/*.cpp ptx/*.cpp)
add_library(cuda SHARED ${sources})
set_target_properties(cuda PROPERTIES SUFFIX .so.1)
target_include_directories(cuda PRIVATE .)
target_compile_options(cuda PRIVATE -O2 -Wall -Wextra -Werror)

# PTX integers wrap, and each floating-point operation rounds once, in a mode chosen at run time.
target_compile_options(cuda PRIVATE -fwrapv -ffp-contract=off -frounding-math -fno-math-errno)
