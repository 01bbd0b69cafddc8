skiff_library(skiff_test_support
  temp_dir.cc
)
target_link_libraries(skiff_test_support PUBLIC skiff_lease GTest::gmock)
