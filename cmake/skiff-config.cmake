# find_package(skiff) gives skiff::skiff. Where gRPC is installed, it also gives skiff::client and
# skiff::server; name either as a component to require it.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_dependency(OpenSSL 3)
find_dependency(RocksDB CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/skiff-embedded.cmake)

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/skiff-wire.cmake)
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE QUIET)
  endif()
  find_package(gRPC CONFIG QUIET)
  if(Protobuf_FOUND AND gRPC_FOUND)
    include(${CMAKE_CURRENT_LIST_DIR}/skiff-wire.cmake)
  endif()
endif()

foreach(component IN LISTS skiff_FIND_COMPONENTS)
  if(TARGET skiff::${component})
    set(skiff_${component}_FOUND TRUE)
  elseif(skiff_FIND_REQUIRED_${component})
    set(skiff_FOUND FALSE)
    set(skiff_NOT_FOUND_MESSAGE
      "There is no skiff::${component}. The client and the server need gRPC and Protobuf.")
  endif()
endforeach()
