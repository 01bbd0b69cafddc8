add_library(fuzz_targets STATIC
  request_targets.cc storage_targets.cc text_targets.cc transport_targets.cc)
target_link_libraries(fuzz_targets PUBLIC skiff_daemon skiff_test_support PRIVATE ZLIB::ZLIB)

add_executable(fuzz_test mutation_test.cc)
target_link_libraries(fuzz_test PRIVATE fuzz_targets GTest::gmock_main)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)

# It is compiled in every build, and linked where there is a libFuzzer.
add_library(fuzz_entry OBJECT fuzzer.cc)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets -fsanitize=fuzzer)
endif()

foreach(target IN ITEMS fuzz_targets fuzz_test fuzz_entry)
  skiff_warnings(${target})
endforeach()
