add_executable(skiffctl
  command_line.cc
  machine_id_commands.cc
  main.cc
  output.cc
)
target_link_libraries(skiffctl PRIVATE skiff_client skiff_lease absl::time CLI11::CLI11)
target_compile_definitions(skiffctl PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
skiff_warnings(skiffctl)
# CLI11 is slow to optimise, and parses only one line.
set_source_files_properties(command_line.cc PROPERTIES COMPILE_OPTIONS -O0)
