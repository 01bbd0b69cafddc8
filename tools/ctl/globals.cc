#include "globals.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "api/client/endpoint_pool.h"
#include "api/client/remote_client.h"
#include "failure.h"
#include "lease/waiting.h"
#include "output.h"
#include "password.h"
#include "store/base/status_macros.h"
#include "tls_diagnosis.h"

namespace skiff::ctl {
namespace {

// After this long, and then ever more seldom, we ask why a server does not answer. Waiting will not
// mend a certificate.
constexpr std::chrono::milliseconds kFirstWait{200};

bool IsSecure(const std::string& endpoint) {
  return !absl::AsciiStrToLower(endpoint).starts_with("http:") && !endpoint.starts_with("unix:");
}

void WarnOfUnknownVariables(const Outline& outline) {
  const std::vector<const Parameter*> flags = outline.Flags();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string name(setting.substr(0, setting.find('=')));
    if (!name.starts_with("ETCDCTL_") || name == "ETCDCTL_API") continue;
    if (std::ranges::count(flags, name, &Parameter::variable) > 0) continue;
    Warn(name + " has no effect, since skiffctl does not know it");
  }
}

}  // namespace

void Globals::AddFlags(Command root) {
  const auto add = [&](const char* flag, const char* value, const char* help, const char* variable,
                       const ValueReader& reader) {
    root.Add({flag, value, help, /*required=*/false, variable}, reader);
  };
  add("--endpoints", "URL,...", "The servers (default 127.0.0.1:2379)", "ETCDCTL_ENDPOINTS",
      [this, is_default = true](const std::string& text) mutable {
        if (std::exchange(is_default, false)) endpoints_.clear();
        absl::Status status;
        const std::vector<std::string> listed = absl::StrSplit(text, ',');
        for (const std::string& word : listed) {
          endpoints_.emplace_back(absl::StripAsciiWhitespace(word));
          const absl::Status checked = Channel::CheckEndpoint(endpoints_.back());
          // An earlier error may quote the start of a password that has a comma in it.
          if (word.find('@') != std::string::npos) SKIFF_TRY(checked);
          status.Update(checked);
        }
        return status;
      });
  add("--command-timeout", "DURATION", "How long to wait for each answer (default 5s)",
      "ETCDCTL_COMMAND_TIMEOUT", Into(client_.timeout));
  add("--dial-timeout", "DURATION", "How long to wait to connect (default: the command timeout)",
      "ETCDCTL_DIAL_TIMEOUT", [this](const std::string& text) {
        dial_timeout_ = {};
        if (text == "0" || text == "0s") return absl::OkStatus();
        // Release 0.1.0 takes a bare number, though etcdctl does not.
        if (text.find_first_not_of("0123456789") != std::string::npos) {
          return Into(dial_timeout_)(text);
        }
        Warn("--dial-timeout has no effect without a unit, as in 5s");
        return absl::OkStatus();
      });
  add("--user", "NAME[:PASSWORD]", "Who to log in as", "ETCDCTL_USER", Into(client_.user));
  add("--password", "TEXT", "The user's password (default: ask)", "ETCDCTL_PASSWORD",
      Into(password_));
  add("--cacert", "FILE", "The authorities to trust", "ETCDCTL_CACERT", Into(client_.ca_file));
  add("--cert", "FILE", "A certificate to show", "ETCDCTL_CERT", Into(client_.cert_file));
  add("--key", "FILE", "The certificate's key", "ETCDCTL_KEY", Into(client_.key_file));
  add("-w,--write-out", "simple|table|json", "The format of the output (default simple)",
      "ETCDCTL_WRITE_OUT", Into(format_name_));
  root.AddSwitch("--hex", "Print keys, values and members' ids in hexadecimal", hex_);
}

absl::Status Globals::CheckFormat(const Outline& outline) {
  const std::set<Trait>& traits = outline.command().traits;
  const bool has_table = traits.contains(Trait::kTable);
  const bool has_json = !traits.contains(Trait::kNoJson);
  // etcdctl takes -w=json, and CLI11 leaves the sign in the value.
  const std::string name = format_name_.substr(format_name_.starts_with('=') ? 1 : 0);
  if (name == "table" && has_table) {
    format_ = Format::kTable;
  } else if (name == "json" && has_json) {
    format_ = Format::kJson;
  } else if (name != "simple") {
    const std::string problem =
        absl::StrCat("-w: ", outline.CommandName(), " has no format \"", name, "\", only simple",
                     has_table ? ", table" : "", has_json ? ", json" : "");
    // The first release's commands all took these two names, and did not read the variable.
    const bool was_accepted =
        !traits.contains(Trait::kEtcdctlExitCodes) &&
        (name == "table" || name == "json" ||
         std::ranges::count(outline.given_flags, outline.FindFlag("-w")) == 0);
    if (!was_accepted) return Fail(Failure::kBadFormat, problem);
    Warn(problem + "; using simple");
  }
  const Trait needed = wants_json() ? Trait::kHexInJson : Trait::kHex;
  if (hex_ && !traits.contains(needed)) {
    Warn(absl::StrCat("--hex has no effect on ", outline.CommandName(), " -w ", name));
  }
  return absl::OkStatus();
}

absl::Status Globals::ApplyTo(const Outline& outline) {
  WarnOfUnknownVariables(outline);
  SKIFF_TRY(CheckFormat(outline));
  // Scripts for etcdctl give the same flags to every command, so these are not errors.
  const auto warn_of = [&](std::initializer_list<const char*> flags, const std::string& reason) {
    for (const char* flag : flags) {
      if (std::ranges::count(outline.given_flags, outline.FindFlag(flag)) == 0) continue;
      Warn(absl::StrCat(flag, " has no effect, since ", reason));
    }
  };
  const bool reads_directory =
      std::ranges::count(outline.given_flags, outline.FindFlag("--data-dir")) > 0;
  if (reads_directory || outline.command().traits.contains(Trait::kOffline)) {
    warn_of({"--endpoints", "--command-timeout", "--dial-timeout", "--user", "--password",
             "--cacert", "--cert", "--key"},
            "no server is called");
    return absl::OkStatus();
  }
  if (std::ranges::none_of(endpoints_, IsSecure)) {
    warn_of({"--cacert", "--cert", "--key"}, "no endpoint is https or unixs");
  }

  // As in etcdctl, a name can have a colon in it only if the password is given apart.
  const size_t colon = client_.user.find(':');
  if (password_ && (!password_->empty() || colon == std::string::npos)) {
    client_.password = *password_;
  } else if (colon != std::string::npos) {
    client_.password = client_.user.substr(colon + 1);
    client_.user.resize(colon);
  } else if (!client_.user.empty()) {
    SKIFF_ASSIGN(client_.password, ReadPassword("Password: "));
  }
  return absl::OkStatus();
}

absl::Status Globals::Reach(EndpointPool& pool, const std::vector<std::string>& servers) const {
  using std::chrono::steady_clock;
  const Deadline deadline = FromNow(dial_timeout_.count() > 0 ? dial_timeout_ : client_.timeout);
  absl::Status failure;
  for (std::chrono::milliseconds wait = kFirstWait;; wait *= 2) {
    const absl::Status status = pool.Reach(std::min(deadline, FromNow(wait)));
    if (status.ok()) return absl::OkStatus();
    // Report the failure that used up the time, rather than the timeout.
    if (failure.ok() || !absl::IsDeadlineExceeded(status)) failure = status;
    const bool is_last = steady_clock::now() >= deadline;
    size_t refusals = 0;
    for (size_t i = 0; i < servers.size() && !absl::IsDeadlineExceeded(failure); ++i) {
      if (const auto cause = DiagnoseTls(pool.channel(i).url(), client_, is_last)) {
        ++refusals;
        failure = absl::UnavailableError(absl::StrCat(servers[i], " ", *cause));
      }
    }
    if (is_last || refusals == servers.size()) return failure;
  }
}

absl::StatusOr<std::shared_ptr<EndpointPool>> Globals::Open(
    const std::vector<std::string>& servers) const {
  SKIFF_ASSIGN(std::shared_ptr<EndpointPool> pool, EndpointPool::Open(servers, client_));
  absl::Status status = Reach(*pool, servers);
  if (status.ok()) status = pool->Token(pool->NewDeadline()).status();
  if (status.ok()) return pool;
  return client_.user.empty() ? status : Fail(Failure::kLogin, status.message());
}

absl::StatusOr<std::unique_ptr<Client>> Globals::Connect() const {
  SKIFF_ASSIGN(std::shared_ptr<EndpointPool> pool, Open());
  return ClientOf(std::move(pool));
}

}  // namespace skiff::ctl
