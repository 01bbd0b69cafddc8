find_package(spdlog CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

add_executable(skiffd
  auto_tls.cc
  config.cc
  config_file.cc
  flag_table.cc
  flag_values.cc
  flags.cc
  log.cc
  main.cc
  systemd.cc
  urls.cc
)
skiff_expose_folder(skiffd)
skiff_warnings(skiffd)
target_compile_definitions(skiffd PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
target_link_libraries(skiffd PRIVATE
  skiff_client skiff_server absl::synchronization absl::time gRPC::gpr nlohmann_json::nlohmann_json
  OpenSSL::Crypto spdlog::spdlog $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
# These run once, at the start, and are slow to optimise.
set_source_files_properties(auto_tls.cc config.cc config_file.cc flag_table.cc flag_values.cc flags.cc
  PROPERTIES COMPILE_OPTIONS -O0)
