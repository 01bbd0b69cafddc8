find_package(CURL 7.87 REQUIRED)
find_package(pugixml CONFIG REQUIRED)

# Only the programs link this, so that one which embeds a node needs neither library.
skiff_library(skiff_s3
  bucket.cc
  client.cc
  connection.cc
  location.cc
  reply.cc
  request.cc
  s3_store.cc
)
target_link_libraries(skiff_s3
  PUBLIC skiff_raftless
  PRIVATE absl::cleanup absl::str_format absl::synchronization absl::time CURL::libcurl
          OpenSSL::Crypto pugixml::pugixml)
