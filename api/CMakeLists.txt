add_subdirectory(proto)

# The client's side of the wire, without RocksDB.
skiff_library(skiff_client
  channel.cc
  channel_target.cc
  client_wire.cc
  endpoints.cc
  errors.cc
  remote_client.cc
  remote_watcher.cc
  url.cc
)
target_link_libraries(skiff_client PUBLIC skiff_lease skiff_proto PRIVATE gRPC::grpc++)

find_package(Boost 1.81 CONFIG REQUIRED)

skiff_library(skiff_server
  acceptor.cc
  auth_service.cc
  backend.cc
  call_metadata.cc
  claims.cc
  cluster_service.cc
  cork.cc
  contender.cc
  election_service.cc
  entrances.cc
  event_loop.cc
  follower.cc
  gateway.cc
  gateway_call.cc
  grpc_calls.cc
  grpc_loop.cc
  grpc_transport.cc
  health_service.cc
  http2_pinger.cc
  http_parser.cc
  http_routes.cc
  http_session.cc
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
  node_service.cc
  probes.cc
  process_metrics.cc
  proto_json.cc
  range_stream.cc
  reception.cc
  reflection_service.cc
  relay.cc
  server.cc
  services.cc
  snapshot_service.cc
  tls.cc
  tls_material.cc
  waiting_room.cc
  watch_service.cc
)
target_link_libraries(skiff_server
  PUBLIC skiff_raftless
  PRIVATE skiff_client gRPC::grpc++ OpenSSL::Crypto OpenSSL::SSL
          $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_source_files_properties(metrics.cc node_service.cc PROPERTIES
  COMPILE_DEFINITIONS SKIFF_VERSION="${PROJECT_VERSION}")
