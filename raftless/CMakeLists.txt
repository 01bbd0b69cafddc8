skiff_library(skiff_raftless
  admission_controller.cc
  ageing_queue.cc
)
target_link_libraries(skiff_raftless PUBLIC skiff_lease)
