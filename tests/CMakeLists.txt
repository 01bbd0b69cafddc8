find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# Tests are built without optimisation: it halves their compile time, and the libraries keep theirs.
add_compile_options(-O0)

add_subdirectory(support)

# One program per folder, from every source in it and below it.
function(skiff_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE skiff_test_support GTest::gmock_main ${ARGN})
    target_include_directories(${folder}_test PRIVATE ${folder})
    skiff_warnings(${folder}_test)
    # The time limits only catch a hang. Ten thousand power cuts can take twenty minutes.
    gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST TEST_FILTER -*SlowTest.*
      PROPERTIES TIMEOUT 300)
    gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST TEST_FILTER *SlowTest.*
      PROPERTIES TIMEOUT 3600)
  endif()
endfunction()

skiff_test(store skiff_store RocksDB::rocksdb-shared)
skiff_test(lease skiff_raftless)
skiff_test(raftless skiff_raftless RocksDB::rocksdb-shared)
if(SKIFF_BUILD_SERVER)
  find_package(ZLIB REQUIRED)
  skiff_test(api skiff_server PkgConfig::skiff_nghttp2 ZLIB::ZLIB OpenSSL::SSL)
  skiff_test(interface skiff::client skiff::server)
  add_subdirectory(programs)
endif()
if(SKIFF_BUILD_PROGRAMS)
  add_subdirectory(fuzz)
endif()
