skiff_library(skiff_lease
  clock.cc
  lease.cc
  lessor.cc
  lock.cc
  lock_recipe.cc
  machine_keys.cc
  machine_lease_manager.cc
  machine_lease_store.cc
  machine_limits.cc
  machine_queue.cc
  renewing_guard.cc
  session.cc
  snowflake.cc
)
target_link_libraries(skiff_lease PUBLIC skiff_base PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
