# The target `static`: skiffd and skiffctl from the same objects as ever, linked with the archives
# that tools/package has put in SKIFF_STATIC_ROOT.

# This is defined in every build, so that the linter can find its flags.
add_library(skiff_static_start OBJECT EXCLUDE_FROM_ALL packaging/static/start.cc)
skiff_warnings(skiff_static_start)
if(NOT IS_DIRECTORY "${SKIFF_STATIC_ROOT}")
  return()
endif()

set(library_dir ${SKIFF_STATIC_ROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
file(GLOB libraries CONFIGURE_DEPENDS ${library_dir}/libabsl_*.a)
foreach(name address_sorting bz2 cares crypt crypto curl gpr grpc grpc++ jemalloc_pic lz4 nghttp2
             protobuf pugixml re2 rocksdb snappy ssl upb yaml z zstd)
  list(APPEND libraries ${library_dir}/lib${name}.a)
endforeach()
foreach(name admission base client daemon lease proto raftless s3 server store wire)
  list(APPEND libraries $<TARGET_FILE:skiff_${name}>)
endforeach()

set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)  # Or CMake takes the linker's list of inputs for itself.
add_custom_target(static)
foreach(program skiffd skiffctl)
  set(target ${program}_static)
  add_executable(${target} EXCLUDE_FROM_ALL
    $<TARGET_OBJECTS:${program}> $<TARGET_OBJECTS:skiff_static_start>)
  set_target_properties(${target} PROPERTIES
    LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${SKIFF_STATIC_ROOT}/..)
  target_link_libraries(${target} PRIVATE -Wl,--start-group ${libraries} -latomic -Wl,--end-group)
  target_link_options(${target} PRIVATE
    -fuse-ld=bfd -static-pie -s --sysroot=${SKIFF_STATIC_ROOT} -B${library_dir} -L${library_dir}
    LINKER:--gc-sections,-z,relro,-z,now
    # glibc warns that getaddrinfo needs shared libraries, which start.cc sees to.
    LINKER:--no-warnings
    # The licences come from this list of what was linked.
    LINKER:--dependency-file=${SKIFF_STATIC_ROOT}/../${program}.inputs)
  add_dependencies(static ${target})
endforeach()
