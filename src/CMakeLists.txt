function(add_part target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(${target} PRIVATE ${sources})
endfunction()

function(ship target)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  if(ARGN)
    set(exports ${ARGN})
  endif()
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  install(TARGETS ${target} LIBRARY DESTINATION streamsan)
endfunction()

# Once loaded, it answers to the name of the library that it stands in for.
function(add_stand_in target folder soname)
  add_library(${target} SHARED)
  add_part(${target} ${folder})
  target_link_libraries(${target} PRIVATE streamsan streamsan_cuda_headers)
  target_compile_definitions(${target} PRIVATE STREAMSAN_CUDA_MAJOR=${CUDA_MAJOR})
  set_target_properties(${target} PROPERTIES NO_SONAME ON)
  target_link_options(${target} PRIVATE LINKER:-soname,${soname})
  ship(${target} ${CMAKE_CURRENT_SOURCE_DIR}/virtual/exports.map)
endfunction()

# The only recorder of a process. It links neither PyTorch, Python nor CUDA.
add_library(streamsan SHARED
  cuda/demangle.cpp cuda/module_image.cpp cuda/pointer_flow.cpp cuda/ptx.cpp)
foreach(folder core recording report recorder)
  add_part(streamsan ${folder})
endforeach()
embed_page(${CMAKE_CURRENT_SOURCE_DIR}/report/page ${CMAKE_CURRENT_BINARY_DIR}/page.inc)
target_include_directories(streamsan PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(streamsan PUBLIC streamsan_dependencies PRIVATE ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
# Exit handlers and driver callbacks point into it.
target_link_options(streamsan PRIVATE LINKER:-z,nodelete)
ship(streamsan)
if(NOT STREAMSAN_SANITIZE)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT can_inline_across_files LANGUAGES CXX)
  set_target_properties(streamsan PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${can_inline_across_files})
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION streamsan)

if(TORCH_DIR)
  add_part(streamsan cuda)
  target_link_libraries(streamsan PRIVATE streamsan_cuda_headers)
  if(STREAMSAN_HAVE_BACKTRACE)
    target_compile_definitions(streamsan PRIVATE STREAMSAN_HAVE_BACKTRACE)
    target_link_libraries(streamsan PRIVATE backtrace)
  endif()

  add_library(streamsan_torch SHARED)
  add_part(streamsan_torch torch)
  target_link_libraries(streamsan_torch PUBLIC streamsan streamsan_pytorch)
  ship(streamsan_torch)

  Python_add_library(_torch MODULE WITH_SOABI python/torch_module.cpp python/method_hooks.cpp)
  target_link_libraries(_torch PRIVATE streamsan_torch)
  ship(_torch)

  add_library(streamsan_ops SHARED)
  add_part(streamsan_ops ops)
  target_link_libraries(streamsan_ops PRIVATE streamsan_dependencies streamsan_pytorch)
  ship(streamsan_ops)

  add_stand_in(streamsan_virtual_cuda virtual/runtime libcuda.so.1)
  add_stand_in(streamsan_virtual_nvml virtual/nvml libnvidia-ml.so.1)
  Python_add_library(_virtual MODULE WITH_SOABI python/virtual_module.cpp)
  add_part(_virtual virtual/redirection)
  target_link_libraries(_virtual PRIVATE streamsan streamsan_pytorch streamsan_virtual_cuda)
  ship(_virtual)

  if(STREAMSAN_SURVEY)
    Python_add_library(_survey MODULE WITH_SOABI
      python/survey_module.cpp virtual/redirection/call_traits.cpp)
    target_link_libraries(_survey PRIVATE streamsan streamsan_pytorch)
    ship(_survey)
  endif()
endif()

if(STREAMSAN_PYTHON)
  Python_add_library(_native MODULE WITH_SOABI python/native_module.cpp python/python_stacks.cpp
    python/next_instruction.cpp python/report_functions.cpp python/sync_mode_functions.cpp
    python/warning_filters.c)
  target_link_libraries(_native PRIVATE streamsan)
  target_compile_definitions(_native PRIVATE
    STREAMSAN_VERSION="${PROJECT_VERSION}" STREAMSAN_TORCH_VERSION="${TORCH_VERSION}"
    STREAMSAN_HAVE_CUDA=$<BOOL:${TORCH_DIR}> STREAMSAN_CUDA_MAJOR=$<IF:$<BOOL:${TORCH_DIR}>,${CUDA_MAJOR},0>)
  ship(_native)
  if(NOT SKBUILD)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/streamsan DESTINATION . PATTERN __pycache__ EXCLUDE)
  endif()
endif()
