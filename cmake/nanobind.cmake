# nanobind, as a static library. The environment's copy comes first, else a pinned download.
# -Dnanobind_ROOT=FOLDER names any other copy of the Python package `nanobind`.
set(version 3.1.0)

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE installed OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind ${version} CONFIG QUIET HINTS ${installed})
if(NOT nanobind_FOUND)
  download_wheel(nanobind_wheel nanobind-${version}-py3-none-any.whl
    96984dbe8154ffb86e653b1b60aaeed6985c710c5e75ad0279eb87943c66292d)
  find_package(nanobind ${version} CONFIG REQUIRED
    PATHS ${nanobind_wheel_SOURCE_DIR}/nanobind/cmake NO_DEFAULT_PATH)
endif()

nanobind_build_library(nanobind-static AS_SYSINCLUDE)
# A domain of our own keeps our types and settings apart from those of the program's other modules.
target_compile_definitions(nanobind-static INTERFACE NB_DOMAIN=streamsan)
# No hot call goes through it, so it is built for a short build, and the linter leaves it alone.
target_compile_options(nanobind-static PRIVATE -O1)
set_target_properties(nanobind-static PROPERTIES
  UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
