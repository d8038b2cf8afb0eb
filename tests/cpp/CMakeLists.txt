find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(streamsan_tests ${sources})
target_link_libraries(streamsan_tests PRIVATE streamsan GTest::gmock GTest::gtest_main)
# Optimising the tests would take far longer than running them.
target_compile_options(streamsan_tests PRIVATE -O0)
add_test(NAME streamsan_tests COMMAND streamsan_tests)
