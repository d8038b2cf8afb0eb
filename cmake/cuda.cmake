# The headers of the driver and of CUPTI. Those of CUDA 13 describe the drivers for CUDA 12 too.
# NVIDIA's Python packages come first, then a toolkit, then a pinned download.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(';'.join(sys.path[1:]))"
  OUTPUT_VARIABLE packages OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM packages APPEND /nvidia/cu13)

set(driver_headers)
foreach(root ${packages} $ENV{CUDA_HOME} /usr/local/cuda)
  file(GLOB cupti ${root}/include/cupti.h ${root}/extras/CUPTI/include/cupti.h)
  if(cupti AND EXISTS ${root}/include/cuda.h)
    file(STRINGS ${root}/include/cuda.h is_13 REGEX "^#define CUDA_VERSION 13")
    if(is_13)
      list(TRANSFORM cupti REPLACE "/cupti.h$" "")
      set(driver_headers ${root}/include ${cupti})
      break()
    endif()
  endif()
endforeach()
if(NOT driver_headers)
  download_wheel(cuda_runtime
    nvidia_cuda_runtime-13.2.86-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl
    3498247680dfddce31bad102af7e3e26fc795342a3cac64722bb0fa95e7f60f0)
  download_wheel(cupti nvidia_cuda_cupti-13.2.86-py3-none-manylinux_2_25_x86_64.whl
    8fa29f15dd8336181f961764d9d95236fc6b931dd0c8fcf8cd70aab0c310b586)
  set(driver_headers ${cuda_runtime_SOURCE_DIR} ${cupti_SOURCE_DIR})
  list(TRANSFORM driver_headers APPEND /nvidia/cu13/include)
endif()

add_library(streamsan_driver_headers INTERFACE)
target_include_directories(streamsan_driver_headers SYSTEM INTERFACE
  ${driver_headers} ${CMAKE_CURRENT_LIST_DIR}/host_only)
