find_package(benchmark CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET libnghttp2)

add_executable(skiff-bench
  embedded.cc
  growth.cc
  h2_client.cc
  key_loads.cc
  lease_loads.cc
  limits.cc
  main.cc
  measure.cc
  report.cc
  served.cc
  watch_loads.cc
)
target_link_libraries(skiff-bench PRIVATE
  skiff_raftless gRPC::grpc++ PkgConfig::nghttp2 RocksDB::rocksdb-shared)
skiff_warnings(skiff-bench)

add_executable(skiff-microbench micro.cc)
target_link_libraries(skiff-microbench PRIVATE skiff::skiff benchmark::benchmark_main)
skiff_warnings(skiff-microbench)
