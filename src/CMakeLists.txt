function(add_part target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(${target} PRIVATE ${sources})
endfunction()

function(ship target)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
  install(TARGETS ${target} LIBRARY DESTINATION streamsan)
endfunction()

# The only recorder of a process. It links neither PyTorch, Python nor CUDA.
add_library(streamsan SHARED
  cuda/demangle.cpp cuda/module_image.cpp cuda/pointer_flow.cpp cuda/ptx.cpp)
foreach(folder core recording report recorder)
  add_part(streamsan ${folder})
endforeach()
target_link_libraries(streamsan PUBLIC streamsan_dependencies PRIVATE ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
# Exit handlers and driver callbacks point into it.
target_link_options(streamsan PRIVATE LINKER:-z,nodelete)
ship(streamsan)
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
endif()

if(STREAMSAN_PYTHON)
  Python_add_library(_native MODULE WITH_SOABI python/native_module.cpp python/python_stacks.cpp)
  target_link_libraries(_native PRIVATE streamsan)
  target_compile_definitions(_native PRIVATE
    STREAMSAN_VERSION="${PROJECT_VERSION}" STREAMSAN_TORCH_VERSION="${TORCH_VERSION}"
    STREAMSAN_HAVE_CUDA=$<BOOL:${TORCH_DIR}> STREAMSAN_CUDA_MAJOR=$<IF:$<BOOL:${TORCH_DIR}>,${CUDA_MAJOR},0>)
  ship(_native)
  if(NOT SKBUILD)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/python/streamsan DESTINATION . PATTERN __pycache__ EXCLUDE)
  endif()
endif()
