cmake_minimum_required(VERSION 3.24)
project(named_streams LANGUAGES CXX)

find_package(streamsan 0.1 REQUIRED)
find_package(CUDAToolkit REQUIRED)

add_executable(named_streams named_streams.cpp)
target_compile_options(named_streams PRIVATE -g)
target_link_libraries(named_streams PRIVATE streamsan::streamsan CUDA::cudart)
