skiff_library(skiff_lease
  clock.cc
  lease.cc
)
target_link_libraries(skiff_lease PUBLIC skiff_base PRIVATE nlohmann_json::nlohmann_json)
