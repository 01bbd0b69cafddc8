find_package(spdlog CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(skiff_yaml REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)

skiff_library(skiff_daemon
  auto_tls.cc
  config.cc
  config_file.cc
  flag_table.cc
  flag_values.cc
  flags.cc
  library_logs.cc
  log.cc
  open_node.cc
  systemd.cc
  urls.cc
  yaml_repair.cc
  yaml_tree.cc
)
target_link_libraries(skiff_daemon
  PUBLIC skiff_server
  PRIVATE skiff_s3 absl::time $<TARGET_NAME_IF_EXISTS:absl::log_initialize>
          $<TARGET_NAME_IF_EXISTS:absl::log_sink_registry> nlohmann_json::nlohmann_json OpenSSL::Crypto
          spdlog::spdlog_header_only PkgConfig::skiff_yaml)
# Debian has no static spdlog or fmt, so both are compiled into the one file that uses them.
target_compile_definitions(skiff_daemon PRIVATE FMT_HEADER_ONLY)

add_executable(skiffd main.cc)
skiff_warnings(skiffd)
target_compile_definitions(skiffd PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
target_link_libraries(skiffd PRIVATE skiff_daemon)
# The shared library looks up a thread-local counter for every comparison of two keys, which costs a
# tenth of the rate of puts.
set_target_properties(skiffd PROPERTIES SKIFF_STATIC_ROCKSDB ON)

# Much of the daemon's memory is freed by another thread than took it, which glibc does slowly and
# wastefully. Sanitizers bring their own allocator.
find_library(SKIFF_JEMALLOC jemalloc)
if(SKIFF_JEMALLOC AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_link_libraries(skiffd PRIVATE ${SKIFF_JEMALLOC})
endif()
