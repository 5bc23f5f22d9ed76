#include "registry/remote_registry.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "codec/json/document.h"
#include "codec/schemas/schemas.h"
#include "errors.h"
#include "registry/http.h"

namespace piste::registry {
namespace {

namespace json = codec::json;
using json::Element;
using json::Member;
using json::Quoted;

constexpr int64_t kNoSubject = 40401;
constexpr int64_t kNoSchema = 40403;

std::string ToJson(const Schema& schema) {
  std::string references = "[";
  for (const Reference& reference : schema.references) {
    references += fmt::format(R"({{"name":{},"subject":{},"version":{}}},)", Quoted(reference.name),
                              Quoted(reference.subject), reference.version);
  }
  json::Close(']', references);
  return fmt::format(R"({{"schemaType":"{}","schema":{},"references":{}}})", NameOf(schema.type),
                     Quoted(schema.text), references);
}

std::optional<int32_t> Int32(Element object, std::string_view name) {
  const auto number = Member<int64_t>(object, name);
  if (!number || !std::in_range<int32_t>(*number)) return std::nullopt;
  return static_cast<int32_t>(*number);
}

std::optional<Schema> ReadSchema(Element answer) {
  const auto text = Member<std::string_view>(answer, "schema");
  if (!text) return std::nullopt;
  Schema schema{.text = std::string(*text)};
  const std::string_view type = Member<std::string_view>(answer, "schemaType").value_or("AVRO");
  if (type == NameOf(SchemaType::kJson)) schema.type = SchemaType::kJson;
  if (type == NameOf(SchemaType::kProtobuf)) schema.type = SchemaType::kProtobuf;
  if (type != NameOf(schema.type)) return std::nullopt;
  for (const Element reference : json::Items(answer, "references")) {
    const auto name = Member<std::string_view>(reference, "name");
    const auto subject = Member<std::string_view>(reference, "subject");
    const auto version = Int32(reference, "version");
    if (!name || !subject || !version) return std::nullopt;
    schema.references.push_back({std::string(*name), std::string(*subject), *version});
  }
  return schema;
}

std::string GuidBytes(std::string_view text) {
  std::string digits(text);
  std::erase(digits, '-');
  std::string bytes(digits.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    uint8_t byte = 0;
    const char* pair = &digits[2 * i];
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return "";
    bytes[i] = static_cast<char>(byte);
  }
  return bytes;
}

std::string GuidText(const std::string& bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const size_t place : {20, 16, 12, 8}) text.insert(place, 1, '-');
  return text;
}

std::optional<Version> ReadVersion(Element answer) {
  std::optional<Schema> schema = ReadSchema(answer);
  const auto id = Int32(answer, "id");
  const auto number = Int32(answer, "version");
  if (!schema || !id || !number) return std::nullopt;
  return Version{*std::move(schema),
                 {*id, GuidBytes(Member<std::string_view>(answer, "guid").value_or(""))},
                 *number};
}

struct Verdict {
  absl::Status status;
};

std::optional<Verdict> ReadVerdict(Element answer) {
  const auto compatible = Member<bool>(answer, "is_compatible");
  if (!compatible) return std::nullopt;
  if (*compatible) return Verdict();
  std::string reasons = "it is not compatible with the subject's versions";
  for (const Element message : json::Items(answer, "messages"))
    reasons += fmt::format("\n  {:.500}", json::As<std::string_view>(message).value_or(""));
  return Verdict{absl::FailedPreconditionError(reasons)};
}

// A proxy or a wrong URL gives 404 too, so only the registry's own codes are believed.
absl::Status Refusal(long status, const absl::StatusOr<Element>& answer) {
  if (status == 401 || status == 403) {
    return absl::UnavailableError(fmt::format(
        "it refuses access, with HTTP {}. Check registry.user and registry.password", status));
  }
  const auto code = answer.ok() ? Member<int64_t>(*answer, "error_code") : std::nullopt;
  if (!code) return absl::UnavailableError(fmt::format("it answers HTTP {}", status));
  const std::string message = fmt::format(
      "{:.1000} (error {})", Member<std::string_view>(*answer, "message").value_or(""), *code);
  if (status == 404 && *code >= kNoSubject && *code <= kNoSchema)
    return absl::NotFoundError(message);
  if (status == 409) return absl::FailedPreconditionError(message);
  return status == 422 ? absl::InvalidArgumentError(message) : absl::UnavailableError(message);
}

class RemoteRegistry final : public Registry {
 public:
  explicit RemoteRegistry(Options options) : options_(std::move(options)) {}

  absl::StatusOr<Schema> Fetch(const SchemaId& id) override {
    return Call(id.guid.empty() ? fmt::format("/schemas/ids/{}", id.number)
                                : fmt::format("/schemas/guids/{}", GuidText(id.guid)),
                "", ReadSchema);
  }

  absl::StatusOr<Version> Get(const std::string& subject, int32_t version) override {
    // A schema may refer to a version that has since been soft-deleted.
    const std::string which =
        version == kLatest ? "latest" : fmt::format("{}?deleted=true", version);
    return Call(fmt::format("/subjects/{}/versions/{}", Escape(subject), which), "", ReadVersion);
  }

  absl::StatusOr<Version> Find(const std::string& subject, const Schema& schema) override {
    return Call(fmt::format("/subjects/{}", Escape(subject)), ToJson(schema), ReadVersion);
  }

  absl::Status Register(const std::string& subject, const Schema& schema) override {
    const auto read_id = +[](Element answer) { return Int32(answer, "id"); };
    return Call(fmt::format("/subjects/{}/versions", Escape(subject)), ToJson(schema), read_id)
        .status();
  }

  absl::Status CheckCompatible(const std::string& subject, const Schema& schema) override {
    // With no version in the path, the check is the one that registering makes, transitive or not.
    const absl::StatusOr<Verdict> verdict =
        Call(fmt::format("/compatibility/subjects/{}/versions?verbose=true", Escape(subject)),
             ToJson(schema), ReadVerdict);
    if (verdict.ok()) return verdict->status;
    return absl::IsNotFound(verdict.status()) ? absl::OkStatus() : verdict.status();
  }

  void Cancel() override { cancelled_ = true; }

 private:
  template <class T>
  absl::StatusOr<T> Call(const std::string& path, const std::string& body,
                         std::optional<T> (*read)(Element)) {
    absl::Status failure = NoRegistry();
    const size_t first = preferred_;
    for (size_t i = 0; i < options_.urls.size() && !cancelled_; ++i) {
      const size_t index = (first + i) % options_.urls.size();
      absl::StatusOr<T> result = CallOne(options_.urls[index] + path, body, read);
      if (!absl::IsUnavailable(result.status())) {
        preferred_ = index;
        return result;
      }
      failure = Within("the schema registry at " + options_.urls[index], result.status());
    }
    return failure;
  }

  template <class T>
  absl::StatusOr<T> CallOne(const std::string& url, const std::string& body,
                            std::optional<T> (*read)(Element)) {
    const absl::StatusOr<Response> response = Exchange(options_, url, body, cancelled_);
    if (!response.ok()) return response.status();
    json::Parser parser;
    const absl::StatusOr<Element> answer = parser.Parse(response->body);
    if (response->status != 200) return Refusal(response->status, answer);
    if (std::optional<T> result = answer.ok() ? read(*answer) : std::nullopt)
      return *std::move(result);
    return absl::UnavailableError("its answer is not that of a schema registry");
  }

  const Options options_;
  std::atomic<size_t> preferred_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

std::shared_ptr<Registry> OpenRemote(const Options& options) {
  return std::make_shared<RemoteRegistry>(options);
}

std::shared_ptr<Schemas> OpenSchemas(const Options& options) {
  if (options.urls.empty()) return nullptr;
  return std::make_shared<Schemas>(OpenRemote(options), options.auto_register);
}

}  // namespace piste::registry
