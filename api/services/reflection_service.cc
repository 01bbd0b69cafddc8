// gRPC's own implementation would start a pool of threads, and knows only generated services.

#include <absl/strings/match.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <memory>
#include <set>
#include <string>
#include <utility>

#include "api/services/services.h"
#include "skiff/proto/reflection.pb.h"

namespace skiff {
namespace {

namespace pb = grpc::reflection::v1;
using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using ServiceNames = std::set<std::string>;

// The pool also holds the schemas of a program that embeds us, which are not ours to show.
bool IsOurs(const FileDescriptor* file) {
  return file != nullptr && absl::StartsWith(file->name(), "skiff/proto/");
}

void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    pb::FileDescriptorResponse& files) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto description;
  file.CopyTo(&description);
  files.add_file_descriptor_proto(description.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i)
    AddWithImports(*file.dependency(i), added, files);
}

pb::ServerReflectionResponse Answer(const ServiceNames& services,
                                    const pb::ServerReflectionRequest& request) {
  pb::ServerReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  if (request.has_list_services()) {
    for (const std::string& name : services) {
      response.mutable_list_services_response()->add_service()->set_name(name);
    }
    return response;
  }

  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  const bool wants_extensions = request.has_all_extension_numbers_of_type();
  const FileDescriptor* file =
      request.has_file_by_filename() ? pool.FindFileByName(request.file_by_filename())
      : wants_extensions ? pool.FindFileContainingSymbol(request.all_extension_numbers_of_type())
                         : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (!IsOurs(file)) {
    response.mutable_error_response()->set_error_code(
        static_cast<int>(absl::StatusCode::kNotFound));
    response.mutable_error_response()->set_error_message("no such file, symbol or extension");
  } else if (wants_extensions) {
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());
  } else {
    std::set<const FileDescriptor*> added;
    AddWithImports(*file, added, *response.mutable_file_descriptor_response());
  }
  return response;
}

class ReflectionHandler final : public StreamHandler {
 public:
  ReflectionHandler(ServiceNames services, Stream& stream)
      : StreamHandler(stream), services_(std::move(services)) {}

  void OnMessage(std::string_view bytes) override {
    pb::ServerReflectionRequest request;
    if (absl::Status parsed = Parse(bytes, request); !parsed.ok()) return stream().Finish(parsed);
    stream().Write(Answer(services_, request).SerializeAsString());
  }
  void OnWritten() override { stream().Read(); }
  void OnHalfClose() override { stream().Finish(absl::OkStatus()); }

 private:
  const ServiceNames services_;
};

}  // namespace

Methods ReflectionService(const Methods& others) {
  ServiceNames services = {"grpc.reflection.v1.ServerReflection"};
  for (const Method& method : others) {
    services.insert(method.path.substr(1, method.path.rfind('/') - 1));
  }
  const auto start = [services](ServerContext&, Stream& stream) {
    return std::make_shared<ReflectionHandler>(services, stream);
  };
  return {
      {.path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", .stream = start},
      {.path = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", .stream = start},
  };
}

}  // namespace skiff
