skiff_library(skiff_lease
  clock.cc
  lease.cc
  lessor.cc
  lock_recipe.cc
  machine_keys.cc
  machine_lease_manager.cc
  machine_lease_store.cc
  machine_limits.cc
  machine_queue.cc
)
target_link_libraries(skiff_lease PUBLIC skiff_base PRIVATE nlohmann_json::nlohmann_json)
