# The adapter: the libraries that are compiled against one build of PyTorch. The package carries
# their sources, and builds them on first use. If PyTorch is here already, they are built now.
# Both ways follow libraries.json.

read_source(${PROJECT_SOURCE_DIR}/python/streamsan/_adapter/libraries.json libraries)

# Gives an empty list for a field that the library lacks.
function(read_field library field variable)
  string(JSON value ERROR_VARIABLE is_missing GET "${libraries}" ${library} ${field})
  if(is_missing)
    set(value "")
  endif()
  string(REGEX MATCHALL "[a-zA-Z0-9_./-]+" value "${value}")
  set(${variable} ${value} PARENT_SCOPE)
endfunction()

function(stand_in_for target soname)
  set_target_properties(${target} PROPERTIES NO_SONAME ON)
  target_link_options(${target} PRIVATE LINKER:-soname,${soname})
  ship(${target} ${CMAKE_CURRENT_SOURCE_DIR}/virtual/exports.map)
endfunction()

function(add_adapter_library name)
  foreach(field folders links soname)
    read_field(${name} ${field} ${field})
  endforeach()
  set(target streamsan_${name})
  add_library(${target} SHARED)
  foreach(folder ${folders})
    add_part(${target} ${folder})
  endforeach()
  list(TRANSFORM links PREPEND streamsan_)
  target_link_libraries(${target} PRIVATE streamsan_pytorch_headers streamsan ${links})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  if(soname)
    stand_in_for(${target} ${soname})
  else()
    ship(${target})
  endif()
endfunction()

# A module needs the adapter's library by name only: the package loads the right one before it.
function(link_adapter module name)
  file(CONFIGURE OUTPUT empty.c CONTENT "")
  add_library(name_of_${name} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(name_of_${name} PROPERTIES
    OUTPUT_NAME streamsan_${name} LIBRARY_OUTPUT_DIRECTORY names EXPORT_COMPILE_COMMANDS OFF)
  target_link_options(${module} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(${module} PRIVATE streamsan name_of_${name})
endfunction()

set(device_library "")
foreach(file memory random functions accumulators merges)
  read_source(${CMAKE_CURRENT_SOURCE_DIR}/fusion/kernels/device/${file}.cuh text)
  string(REGEX MATCH "\n//: .*" parts "${text}")
  string(APPEND device_library "${parts}")
endforeach()
write_literal("${device_library}" ${CMAKE_CURRENT_BINARY_DIR}/device_library.inc)

set(sources streamsan/_adapter/sources)
string(JSON count LENGTH "${libraries}")
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON name MEMBER "${libraries}" ${index})
  read_field(${name} folders folders)
  foreach(folder ${folders})
    install(DIRECTORY ${folder}/ DESTINATION ${sources}/src/${folder})
  endforeach()
  if(TORCH_DIR)
    add_adapter_library(${name})
  endif()
endforeach()
install(DIRECTORY analysis base capture event_file events report session
  DESTINATION ${sources}/src FILES_MATCHING PATTERN *.h PATTERN *.inc)
install(DIRECTORY virtual/device DESTINATION ${sources}/src/virtual FILES_MATCHING PATTERN *.h)
install(FILES virtual/executor/launch.h virtual/executor/module.h
  DESTINATION ${sources}/src/virtual/executor)
install(FILES ptx/fat_binary.h ptx/module_image.h DESTINATION ${sources}/src/ptx)
install(FILES cuda/calls/functions.inc DESTINATION ${sources}/src/cuda/calls)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/device_library.inc DESTINATION ${sources}/src)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/exports.map DESTINATION ${sources})
install(FILES virtual/exports.map DESTINATION ${sources}/src/virtual)
# The adapter shares hash maps with the core, so it needs the very same headers.
install(DIRECTORY ${fmt_INCLUDE_DIR}/fmt ${robin_map_INCLUDE_DIR}/tsl
  ${PROJECT_SOURCE_DIR}/cmake/host_only/crt DESTINATION ${sources}/third_party)

if(TORCH_DIR)
  file(CONFIGURE OUTPUT built_for.txt CONTENT "${TORCH_BUILD}")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/built_for.txt DESTINATION streamsan/_adapter)
endif()
