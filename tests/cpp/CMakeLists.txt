find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(streamsan_tests ${sources})
target_link_libraries(streamsan_tests PRIVATE streamsan GTest::gmock GTest::gtest_main)
# Optimising the other tests would take far longer than running them.
target_compile_options(streamsan_tests PRIVATE -O0)
set_source_files_properties(oracle_test.cpp PROPERTIES COMPILE_OPTIONS -O1)
add_test(NAME streamsan_tests COMMAND streamsan_tests)

if(TARGET streamsan_pytorch)
  # The tests build this as a user would. The target only tells the linter how.
  add_library(libtorch_program OBJECT EXCLUDE_FROM_ALL ../native/libtorch_side_stream.cpp)
  target_link_libraries(libtorch_program PRIVATE streamsan_pytorch)
endif()
