find_package(CLI11 CONFIG REQUIRED)

add_subdirectory(ctl)
add_subdirectory(daemon)
