# An installed copy first, else a pinned download. All are linked statically or are only headers.
include(CheckCXXSourceCompiles)
include(FetchContent)

add_library(streamsan_dependencies INTERFACE)
target_include_directories(streamsan_dependencies INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(streamsan_dependencies INTERFACE FMT_HEADER_ONLY)
if(STREAMSAN_SANITIZE OR NOT CMAKE_BUILD_TYPE MATCHES Rel)
  target_compile_definitions(streamsan_dependencies INTERFACE STREAMSAN_ASSERTIONS=1)
endif()

# Further arguments go to FetchContent_Declare.
function(download name url)
  FetchContent_Declare(${name} URL ${url} ${ARGN}
    SOURCE_SUBDIR not-built DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

function(use_headers name header url)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    download(${name} ${url})
    set(${name}_INCLUDE_DIR ${${name}_SOURCE_DIR}/include)
  endif()
  target_include_directories(streamsan_dependencies SYSTEM INTERFACE ${${name}_INCLUDE_DIR})
endfunction()

use_headers(fmt fmt/ranges.h https://github.com/fmtlib/fmt/archive/refs/tags/9.1.0.tar.gz)
use_headers(json nlohmann/json.hpp
  https://github.com/nlohmann/json/releases/download/v3.11.2/json.tar.xz)
use_headers(robin_map tsl/robin_map.h
  https://github.com/Tessil/robin-map/archive/refs/tags/v1.2.1.tar.gz)

find_path(ZSTD_INCLUDE_DIR zstd.h)
find_library(ZSTD_LIBRARY libzstd.a)
if(NOT ZSTD_INCLUDE_DIR OR NOT ZSTD_LIBRARY)
  download(zstd https://github.com/facebook/zstd/releases/download/v1.5.4/zstd-1.5.4.tar.gz)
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
