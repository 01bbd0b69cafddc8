cmake_minimum_required(VERSION 3.25)
project(skiff VERSION 0.1.0 DESCRIPTION "etcd for one machine" LANGUAGES C CXX)

option(SKIFF_BUILD_SERVER "Build the gRPC server, the client and the programs" ON)
option(SKIFF_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SKIFF_WERROR "Treat warnings as errors" OFF)

include(cmake/Settings.cmake)
include(cmake/Layers.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)

add_subdirectory(store)
add_subdirectory(lease)
add_subdirectory(raftless)
if(SKIFF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
