#include "globals.h"

#include <absl/strings/str_split.h>

#include "api/client/channel.h"
#include "store/base/status_macros.h"

namespace skiff::ctl {

void Globals::AddFlags(Command root) {
  const auto add = [&](const char* flag, const char* value, const char* help, const char* variable,
                       const Command::Reader& reader) {
    root.Add({flag, value, help, /*required=*/false, variable}, reader);
  };
  add("--endpoints", "URL,...", "The servers (default 127.0.0.1:2379)", "ETCDCTL_ENDPOINTS",
      [this](const std::string& text) {
        endpoints = absl::StrSplit(text, ',');
        for (const std::string& endpoint : endpoints) SKIFF_TRY(Channel::CheckEndpoint(endpoint));
        return absl::OkStatus();
      });
  add("--command-timeout", "DURATION", "How long to wait for each answer (default 5s)",
      "ETCDCTL_COMMAND_TIMEOUT", Into(client.timeout));
  add("--dial-timeout", "DURATION", "No effect: the command timeout covers connecting", "",
      [](const std::string&) { return absl::OkStatus(); });
  add("--user", "NAME[:PASSWORD]", "Who to log in as", "ETCDCTL_USER",
      [this](const std::string& text) {
        const size_t colon = text.find(':');
        client.user = text.substr(0, colon);
        if (colon != std::string::npos) client.password = text.substr(colon + 1);
        return absl::OkStatus();
      });
  add("--password", "TEXT", "The user's password", "ETCDCTL_PASSWORD", Into(client.password));
  add("--cacert", "FILE", "The authorities to trust", "ETCDCTL_CACERT", Into(client.ca_file));
  add("--cert", "FILE", "A certificate to show", "ETCDCTL_CERT", Into(client.cert_file));
  add("--key", "FILE", "The certificate's key", "ETCDCTL_KEY", Into(client.key_file));
  add("-w,--write-out", "simple|table|json", "The format of the output (default simple)", "",
      [this](const std::string& text) {
        // etcdctl takes -w=json, and CLI11 leaves the sign in the value.
        const std::string name = text.substr(text.starts_with('=') ? 1 : 0);
        format = name == "json"    ? Format::kJson
                 : name == "table" ? Format::kTable
                                   : Format::kSimple;
        if (format != Format::kSimple || name == "simple") return absl::OkStatus();
        return Expected("simple, table or json", name);
      });
}

}  // namespace skiff::ctl
