# An installed copy first, else a pinned download. All are linked statically or are only headers.
include(CheckCXXSourceCompiles)

add_library(streamsan_dependencies INTERFACE)
target_include_directories(streamsan_dependencies INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(streamsan_dependencies INTERFACE FMT_HEADER_ONLY)
if(STREAMSAN_SANITIZE OR NOT CMAKE_BUILD_TYPE MATCHES Rel)
  target_compile_definitions(streamsan_dependencies INTERFACE STREAMSAN_ASSERTIONS=1)
endif()

function(use_headers name header)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    download(${name} ${ARGN})
    set(${name}_INCLUDE_DIR ${${name}_SOURCE_DIR}/include)
    set(${name}_INCLUDE_DIR ${${name}_INCLUDE_DIR} PARENT_SCOPE)
  endif()
  target_include_directories(streamsan_dependencies SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

use_headers(fmt fmt/ranges.h fmt-9.1.0.tar.gz
  https://github.com/fmtlib/fmt/archive/refs/tags/9.1.0.tar.gz
  5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2)
use_headers(json nlohmann/json.hpp json-3.11.2.tar.gz
  https://github.com/nlohmann/json/archive/refs/tags/v3.11.2.tar.gz
  d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
use_headers(robin_map tsl/robin_map.h robin-map-1.2.1.tar.gz
  https://github.com/Tessil/robin-map/archive/refs/tags/v1.2.1.tar.gz
  2b54d2c1de2f73bea5c51d5dcbd64813a08caf1bfddcfdeee40ab74e9599e8e3)

find_path(ZSTD_INCLUDE_DIR zstd.h)
find_library(ZSTD_LIBRARY libzstd.a)
if(NOT ZSTD_INCLUDE_DIR OR NOT ZSTD_LIBRARY)
  download(zstd zstd-1.5.4.tar.gz https://github.com/facebook/zstd/archive/refs/tags/v1.5.4.tar.gz
    35ad983197f8f8eb0c963877bf8be50490a0b3df54b4edeb8399ba8a8b2f60a4)
  set(ZSTD_INCLUDE_DIR ${zstd_SOURCE_DIR}/lib)
  file(GLOB sources ${ZSTD_INCLUDE_DIR}/common/*.c ${ZSTD_INCLUDE_DIR}/*compress/*.c)
  add_library(zstd STATIC ${sources})
  target_compile_definitions(zstd PRIVATE ZSTD_DISABLE_ASM)
  set_target_properties(zstd PROPERTIES UNITY_BUILD OFF)
  set(ZSTD_LIBRARY zstd)
endif()
target_include_directories(streamsan_dependencies SYSTEM INTERFACE ${ZSTD_INCLUDE_DIR})

# GCC ships libbacktrace. Without it, native stacks have no file and line.
set(CMAKE_REQUIRED_LIBRARIES backtrace)
check_cxx_source_compiles("#include <backtrace.h>
  int main() { return backtrace_create_state(nullptr, 1, nullptr, nullptr) == nullptr; }"
  STREAMSAN_HAVE_BACKTRACE)
unset(CMAKE_REQUIRED_LIBRARIES)
