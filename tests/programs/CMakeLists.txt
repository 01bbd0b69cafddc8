# Programs that use only the public interface: the examples, and helpers for the Go tests.

# No warning is turned off here, so that these prove the public headers clean.
add_compile_options(-Wall -Wextra $<$<BOOL:${SKIFF_WERROR}>:-Werror>)

set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
file(GLOB sources CONFIGURE_DEPENDS *.cc ${examples}/*.cc ${examples}/embed/*.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE skiff::skiff skiff::client skiff::server)
endforeach()

# Every C++ snippet in the documents must compile, each in a namespace of its own.
file(GLOB documents CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
add_custom_command(
  OUTPUT snippets.cc
  COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk ${documents} > snippets.cc
  DEPENDS snippets.awk ${documents}
  VERBATIM)
add_library(snippets OBJECT snippets.cc)
target_link_libraries(snippets PRIVATE skiff::client skiff::server)

# Programs that were written against a release, and never change. tests/go/release runs them, and
# builds embed/ as a project of its own.
foreach(name every_name leader_election service_discovery snowflake_ids)
  add_executable(${name}-0.1.0 0.1.0/${name}.cc)
  target_link_libraries(${name}-0.1.0 PRIVATE skiff::skiff skiff::client)
  skiff_warnings(${name}-0.1.0)
endforeach()
target_sources(every_name-0.1.0 PRIVATE 0.1.0/snippets.cc)
target_link_libraries(every_name-0.1.0 PRIVATE skiff::server)
