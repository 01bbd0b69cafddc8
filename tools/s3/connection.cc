#include "s3/connection.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <utility>

#include "store/base/status_macros.h"

namespace skiff::s3 {
namespace {

// Objects differ too much in size for one deadline. A transfer is given up once it stops moving.
constexpr long kConnectSeconds = 5;
constexpr long kLeastBytesPerSecond = 1024;

// An upload seems to stand still while the socket's buffer drains, and while the server stores it.
long StallSeconds(const Request& request) {
  constexpr long kSlowLinkBytesPerSecond = 128 << 10;
  return std::min<long>(5 + std::ssize(request.body) / kSlowLinkBytesPerSecond, 60);
}

struct Download {
  CURL* transfer;
  int64_t max_bytes;
  std::string bytes{};
};

// Taking less than was offered ends the transfer with CURLE_WRITE_ERROR.
size_t Receive(char* data, size_t, size_t size, void* context) {
  Download& download = *static_cast<Download*>(context);
  curl_off_t announced = 0;
  curl_easy_getinfo(download.transfer, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
  const int64_t total = std::max<int64_t>(announced, std::ssize(download.bytes) + size);
  if (total > download.max_bytes) return 0;
  if (download.bytes.empty()) download.bytes.reserve(total);
  download.bytes.append(data, size);
  return size;
}

void SetLimits(CURL* transfer, const Request& request) {
  curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_LIMIT, kLeastBytesPerSecond);
  curl_easy_setopt(transfer, CURLOPT_LOW_SPEED_TIME, StallSeconds(request));
  curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
  // Otherwise giving up waits for a look-up of the host's name to end.
  curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L);
}

void SetAuthorities(CURL* transfer, const Bucket& bucket) {
  if (bucket.ca_file.empty()) return;
  curl_easy_setopt(transfer, CURLOPT_CAINFO, bucket.ca_file.c_str());
  curl_easy_setopt(transfer, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
}

void SetRequest(CURL* transfer, const Request& request, const Bucket& bucket) {
  curl_easy_setopt(transfer, CURLOPT_URL, UrlOf(request, bucket).c_str());
  curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, std::string(request.method).c_str());
  curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(transfer, CURLOPT_USERAGENT, "skiff");
  if (request.method != "PUT") return;
  // Unlike CURLOPT_UPLOAD, this lets libcurl send the body again if the socket had gone stale.
  curl_easy_setopt(transfer, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(request.body)});
  curl_easy_setopt(transfer, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
}

absl::Status Failure(CURLcode result, const char* detail, const Bucket& bucket) {
  const std::string message = absl::StrCat("no answer from ", bucket.url, ": ",
                                           *detail != '\0' ? detail : curl_easy_strerror(result));
  if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
    return absl::FailedPreconditionError(message +
                                         "; AWS_CA_BUNDLE names the authorities to trust");
  }
  return absl::UnavailableError(message);
}

Reply ReplyOf(CURL* transfer, std::string body) {
  long status = 0;
  curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
  curl_header* region = nullptr;
  const bool has_region =
      curl_easy_header(transfer, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &region) == CURLHE_OK;
  return {static_cast<int>(status), has_region ? region->value : "", std::move(body)};
}

}  // namespace

absl::StatusOr<Reply> Connection::Send(const Request& request, const Bucket& bucket,
                                       int cancel_fd) {
  result_ = CURLE_OK;
  char detail[CURL_ERROR_SIZE] = "";
  curl_slist* headers = nullptr;
  CURL* const transfer = curl_easy_init();
  const absl::Cleanup free = [&] {
    curl_easy_cleanup(transfer);
    curl_slist_free_all(headers);
  };
  if (transfer == nullptr || multi_ == nullptr) {
    return absl::UnavailableError("libcurl cannot start a request");
  }
  SetAuthorities(transfer, bucket);
  SetLimits(transfer, request);
  SetRequest(transfer, request, bucket);
  for (const std::string& header : HeadersOf(request, bucket)) {
    headers = curl_slist_append(headers, header.c_str());
    if (headers == nullptr) return absl::UnavailableError("libcurl is out of memory");
  }
  Download download{transfer, request.max_reply_bytes};
  curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, Receive);
  curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, detail);

  SKIFF_TRY(Run(transfer, cancel_fd));
  if (result_ == CURLE_WRITE_ERROR) {
    return absl::DataLossError(absl::StrCat("it has over ", request.max_reply_bytes, " bytes"));
  }
  if (result_ != CURLE_OK) return Failure(result_, detail, bucket);
  return ReplyOf(transfer, std::move(download.bytes));
}

absl::Status Connection::Run(CURL* transfer, int cancel_fd) {
  CURLM* const multi = multi_.get();
  CURLMcode error = curl_multi_add_handle(multi, transfer);
  const absl::Cleanup remove = [&] { curl_multi_remove_handle(multi, transfer); };
  while (error == CURLM_OK) {
    curl_waitfd cancel{.fd = cancel_fd, .events = CURL_WAIT_POLLIN, .revents = 0};
    error = curl_multi_poll(multi, &cancel, 1, /*timeout_ms=*/1000, nullptr);
    if (cancel.revents != 0) return absl::CancelledError("it was cancelled");
    int count = 0;
    if (error == CURLM_OK) error = curl_multi_perform(multi, &count);
    if (const CURLMsg* const done = curl_multi_info_read(multi, &count)) {
      result_ = done->data.result;
      return absl::OkStatus();
    }
  }
  return absl::UnavailableError(curl_multi_strerror(error));
}

}  // namespace skiff::s3
