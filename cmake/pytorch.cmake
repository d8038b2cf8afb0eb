# Finds the Python environment's own PyTorch. find_package(Torch) would want nvcc.
execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/locate_pytorch.py
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT found)
  message(WARNING "No CUDA build of PyTorch: this streamsan will only check recordings. "
    "If you have one, install with --no-build-isolation.")
  return()
endif()
list(POP_FRONT found TORCH_VERSION TORCH_DIR)

set(toolkit $ENV{CUDA_HOME} /usr/local/cuda)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${found} PATHS ${toolkit} PATH_SUFFIXES include REQUIRED)
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${found} PATHS ${toolkit}
  PATH_SUFFIXES include extras/CUPTI/include REQUIRED)
file(STRINGS ${CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION ")
string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" CUDA_MAJOR "${version}")
if(CUDA_MAJOR LESS 13)
  message(FATAL_ERROR "streamsan needs a PyTorch for CUDA 13, but this one is for CUDA ${CUDA_MAJOR}.")
endif()

add_library(streamsan_cuda_headers INTERFACE)
target_include_directories(streamsan_cuda_headers SYSTEM INTERFACE
  ${CUDA_INCLUDE_DIR} ${CUPTI_INCLUDE_DIR} ${found})
if(NOT EXISTS ${CUDA_INCLUDE_DIR}/crt/host_defines.h)
  target_include_directories(streamsan_cuda_headers SYSTEM INTERFACE ${CMAKE_CURRENT_LIST_DIR}/host_only)
endif()

add_library(streamsan_pytorch INTERFACE)
# RecordFunction has another layout without NDEBUG.
target_compile_definitions(streamsan_pytorch INTERFACE NDEBUG)
target_include_directories(streamsan_pytorch SYSTEM INTERFACE
  ${TORCH_DIR}/include ${TORCH_DIR}/include/torch/csrc/api/include)
target_link_libraries(streamsan_pytorch INTERFACE streamsan_cuda_headers
  ${TORCH_DIR}/lib/libc10.so ${TORCH_DIR}/lib/libc10_cuda.so ${TORCH_DIR}/lib/libtorch_cpu.so)
