find_package(spdlog CONFIG REQUIRED)

add_executable(skiffd
  config.cc
  flags.cc
  log.cc
  main.cc
)
skiff_expose_folder(skiffd)
skiff_warnings(skiffd)
target_compile_definitions(skiffd PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
target_link_libraries(skiffd PRIVATE skiff_server absl::synchronization absl::time spdlog::spdlog)
