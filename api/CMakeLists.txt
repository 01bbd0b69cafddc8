add_subdirectory(proto)

# The client's side of the wire, without RocksDB.
skiff_library(skiff_client
  channel.cc
)
target_link_libraries(skiff_client PUBLIC skiff_base skiff_proto PRIVATE gRPC::grpc++)
