#include "registry/http.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <memory>
#include <utility>

namespace piste::registry {
namespace {

constexpr size_t kMaxResponseBytes = 16 << 20;

template <auto Free>
struct FreedBy {
  void operator()(auto* handle) const { Free(handle); }
};

size_t Gather(char* data, size_t /*one*/, size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > kMaxResponseBytes) return 0;
  body.append(data, size);
  return size;
}

int GiveUpIfSet(void* cancelled, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return *static_cast<const std::atomic<bool>*>(cancelled) ? 1 : 0;
}

void Secure(CURL* curl, const Options& options) {
  for (const auto& [option, value] : {std::pair{CURLOPT_USERNAME, &options.user},
                                      {CURLOPT_PASSWORD, &options.password},
                                      {CURLOPT_CAINFO, &options.ca_file},
                                      {CURLOPT_SSLCERT, &options.certificate_file},
                                      {CURLOPT_SSLKEY, &options.key_file}}) {
    if (!value->empty()) curl_easy_setopt(curl, option, value->c_str());
  }
  // Even if empty, or OpenSSL would ask for it on the terminal.
  curl_easy_setopt(curl, CURLOPT_KEYPASSWD, options.key_password.c_str());
  // Whoever names a CA trusts no other.
  if (!options.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
}

}  // namespace

absl::StatusOr<Response> Exchange(const Options& options, const std::string& url,
                                  const std::string& body, const std::atomic<bool>& cancelled) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  Response response;
  std::array<char, CURL_ERROR_SIZE> detail{};
  const std::unique_ptr<curl_slist, FreedBy<curl_slist_free_all>> headers(curl_slist_append(
      curl_slist_append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"),
      "Accept: application/vnd.schemaregistry.v1+json, application/json"));
  const std::unique_ptr<CURL, FreedBy<curl_easy_cleanup>> handle(
      initialised == CURLE_OK ? curl_easy_init() : nullptr);
  CURL* curl = handle.get();
  if (curl == nullptr) return absl::UnavailableError("libcurl does not start");

  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Gather);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, GiveUpIfSet);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &cancelled);
  Secure(curl, options);

  const CURLcode result = curl_easy_perform(curl);
  if (result == CURLE_WRITE_ERROR)
    return absl::UnavailableError(fmt::format("its answer is over {} bytes", kMaxResponseBytes));
  if (result != CURLE_OK)
    return absl::UnavailableError(detail[0] != '\0' ? detail.data() : curl_easy_strerror(result));
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

std::string Escape(const std::string& text) {
  const std::unique_ptr<char, FreedBy<curl_free>> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  return escaped != nullptr ? escaped.get() : "";
}

}  // namespace piste::registry
