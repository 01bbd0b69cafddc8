# Against an installed Skiff:   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
# Or building it from source:   cmake -B build -DSKIFF_GIT_URL=URL
cmake_minimum_required(VERSION 3.25)
project(embed CXX)

set(SKIFF_GIT_URL "" CACHE STRING "Skiff's repository")
set(SKIFF_GIT_TAG main CACHE STRING "A branch, tag or commit of it")

if(SKIFF_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(skiff GIT_REPOSITORY ${SKIFF_GIT_URL} GIT_TAG ${SKIFF_GIT_TAG})
  FetchContent_MakeAvailable(skiff)
else()
  find_package(skiff REQUIRED)
endif()

add_executable(embed embed.cc)
target_link_libraries(embed PRIVATE skiff::skiff)
