cmake_minimum_required(VERSION 3.24)
project(run_model LANGUAGES CXX)

find_package(torch_ext REQUIRED)

add_executable(run_model run_model.cpp)
target_link_libraries(run_model PRIVATE torch_ext::torch_ext)
