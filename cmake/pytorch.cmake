# Finds the Python environment's own PyTorch. find_package(Torch) would want nvcc.
execute_process(
  COMMAND ${Python_EXECUTABLE} -P ${PROJECT_SOURCE_DIR}/python/streamsan/_adapter/pytorch.py
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT found)
  message(STATUS "No PyTorch to build an adapter for: streamsan will build one on first use.")
  return()
endif()
list(POP_FRONT found TORCH_VERSION TORCH_BUILD TORCH_DIR)

add_library(streamsan_pytorch_headers INTERFACE)
# RecordFunction has another layout without NDEBUG.
target_compile_definitions(streamsan_pytorch_headers INTERFACE NDEBUG)
target_include_directories(streamsan_pytorch_headers SYSTEM INTERFACE
  ${found} ${CMAKE_CURRENT_LIST_DIR}/host_only)

add_library(streamsan_pytorch INTERFACE)
target_link_libraries(streamsan_pytorch INTERFACE streamsan_pytorch_headers
  ${TORCH_DIR}/lib/libc10.so ${TORCH_DIR}/lib/libc10_cuda.so ${TORCH_DIR}/lib/libtorch_cpu.so)
