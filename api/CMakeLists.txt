add_subdirectory(proto)

# What the client and the server share.
skiff_library(skiff_wire
  errors.cc
  url.cc
)
target_link_libraries(skiff_wire PUBLIC skiff_lease skiff_proto)

# The client's side of the wire, without RocksDB.
skiff_library(skiff_client
  channel.cc
  channel_target.cc
  client_wire.cc
  endpoints.cc
  remote_client.cc
  remote_watcher.cc
)
target_link_libraries(skiff_client PUBLIC skiff_wire PRIVATE gRPC::grpc++)

find_package(Boost 1.81 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(skiff_nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)

skiff_library(skiff_server
  acceptor.cc
  auth_service.cc
  backend.cc
  call_metadata.cc
  claims.cc
  cluster_service.cc
  contender.cc
  election_service.cc
  entrances.cc
  follower.cc
  gateway.cc
  gateway_call.cc
  grpc/grpc_call.cc
  grpc/grpc_headers.cc
  grpc/grpc_router.cc
  grpc/message_reader.cc
  health_service.cc
  http/http1_connection.cc
  http/http2_exchange.cc
  http2/http2_connection.cc
  http2/http2_stream.cc
  http_parser.cc
  http_routes.cc
  http_text.cc
  kv_encoding.cc
  kv_service.cc
  kv_wire.cc
  lease_service.cc
  listener.cc
  lock_service.cc
  machine_id_service.cc
  maintenance_service.cc
  method.cc
  method_metrics.cc
  metrics.cc
  metrics_text.cc
  net/connection.cc
  net/event_loop.cc
  net/protocol_mux.cc
  net/stream_socket.cc
  node_service.cc
  probes.cc
  process_metrics.cc
  proto_json.cc
  range_stream.cc
  reflection_service.cc
  rpc/call.cc
  server.cc
  services.cc
  snapshot_service.cc
  tls.cc
  tls_material.cc
  waiting_room.cc
  watch_service.cc
)
target_link_libraries(skiff_server
  PUBLIC skiff_raftless skiff_wire
  PRIVATE OpenSSL::Crypto OpenSSL::SSL PkgConfig::skiff_nghttp2 ZLIB::ZLIB
          $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(metrics.cc node_service.cc PROPERTIES
  COMPILE_DEFINITIONS SKIFF_VERSION="${PROJECT_VERSION}")
