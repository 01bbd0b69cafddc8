add_executable(skiffctl
  child.cc
  command_line.cc
  globals.cc
  hold.cc
  key_commands.cc
  lease_commands.cc
  machine_id_commands.cc
  main.cc
  output.cc
  repair_commands.cc
  snapshot_commands.cc
  status_command.cc
)
target_link_libraries(skiffctl PRIVATE
  skiff_client skiff_raftless absl::time CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(skiffctl PRIVATE SKIFF_VERSION="${PROJECT_VERSION}")
skiff_warnings(skiffctl)
# The libraries do the work. This code is slow to optimise, and would gain nothing.
target_compile_options(skiffctl PRIVATE -O0)
