#include "codec/transcoders.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <utility>

#include <piste/context.h>

#include "codec/body.h"
#include "codec/json/document.h"
#include "codec/schemas/schema_files.h"
#include "errors.h"
#include "state/record_queue.h"

namespace piste::codec {
namespace {

using internal::Record;
using registry::SchemaType;

struct Known {
  const char* name;
  std::optional<SchemaType> schema_type;
  MadeBody (*make)(const BodyOptions&);
};

Known Lookup(Format::Kind kind) {
  switch (kind) {
    case Format::Kind::kProtobuf:
      return {"protobuf", SchemaType::kProtobuf, MakeProtobufBody};
    case Format::Kind::kJson:
      return {"JSON", SchemaType::kJson, MakeJsonBody};
    case Format::Kind::kAvro:
      return {"Avro", SchemaType::kAvro, MakeAvroBody};
    case Format::Kind::kRaw:
      break;
  }
  return {"raw", std::nullopt, MakeRawBody};
}

// Confluent's framing is one of these marks and an id, before the payload or in a header.
constexpr char kNumberMark = 0;
constexpr char kGuidMark = 1;
constexpr size_t kGuidBytes = 16;
constexpr std::string_view kIdHeader = "__value_schema_id";

bool TakeId(std::string_view& in, registry::SchemaId& id) {
  if (in.empty() || (in[0] != kNumberMark && in[0] != kGuidMark)) return false;
  const size_t size = in[0] == kGuidMark ? kGuidBytes : sizeof(id.number);
  if (in.size() <= size) return false;
  if (in[0] == kGuidMark) {
    id.guid = in.substr(1, size);
  } else {
    Codec<int32_t>::Decode(in.substr(1, size), &id.number).IgnoreError();
  }
  in.remove_prefix(1 + size);
  return true;
}

absl::StatusOr<std::string> MarkedId(const registry::SchemaId& id, SchemaIdIn place) {
  if (place == SchemaIdIn::kPrefix) {
    std::string number;
    PISTE_RETURN_IF_ERROR(Codec<int32_t>::Encode(id.number, &number));
    return kNumberMark + number;
  }
  if (id.guid.size() == kGuidBytes) return kGuidMark + id.guid;
  return absl::FailedPreconditionError(
      "this registry gives schemas no GUID, which the header needs. Use Framed() alone");
}

class FramingTranscoder final : public internal::Transcoder {
 public:
  FramingTranscoder(const std::type_info& identity, Format::Choices format,
                    std::unique_ptr<Body> body, std::optional<registry::Bundle> file,
                    std::shared_ptr<registry::Schemas> schemas)
      : identity_(identity),
        format_(std::move(format)),
        body_(std::move(body)),
        file_(std::move(file)),
        schemas_(std::move(schemas)) {}
  // Or a registry that hangs would hold up the app's end.
  ~FramingTranscoder() override {
    if (attempt_.valid()) schemas_->Cancel();
  }

  const std::type_info& identity() const override { return identity_; }
  bool reads_headers() const override { return format_.framed; }

  absl::Status Decode(const Record& record, void* value) const override {
    Frame frame;
    PISTE_RETURN_IF_ERROR(Unframe(record, frame));
    return body_->Decode(frame, value);
  }

  absl::Status ReadEnvelope(const Record& record, std::span<const std::string> paths,
                            std::span<std::optional<std::string>> texts) const override {
    Frame frame;
    PISTE_RETURN_IF_ERROR(Unframe(record, frame));
    return body_->ReadEnvelope(frame, paths, texts);
  }

  absl::Status PrepareToWrite() const override {
    const std::lock_guard lock(preparing_);
    if (prepared_) return absl::OkStatus();
    if (format_.framed) {
      PISTE_RETURN_IF_ERROR(Within("the subject " + format_.subject, AdoptSubject()));
    } else if (file_) {
      PISTE_RETURN_IF_ERROR(
          Within(format_.schema_file, body_->Adopt(registry::Resolve(*file_)).status()));
    }
    prepared_ = true;
    return absl::OkStatus();
  }

  absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                      std::string* bytes, std::vector<Header>* headers) const override {
    if (!prepared_) PISTE_RETURN_IF_ERROR(PrepareLate());
    // Readers trust this header first, so one that was copied from an input would mislead them.
    std::erase_if(*headers, [](const Header& header) { return header.name == kIdHeader; });
    bytes->clear();
    if (format_.framed && format_.id_in == SchemaIdIn::kHeader) {
      headers->push_back({std::string(kIdHeader), mark_});
    } else if (format_.framed) {
      bytes->append(mark_);
    }
    return body_->Encode(value, envelope, bytes);
  }

 private:
  absl::Status Unframe(const Record& record, Frame& frame) const {
    frame.payload = record.value;
    if (!format_.framed) return absl::OkStatus();
    if (auto header = state::LastHeader(record.packed_headers, kIdHeader); header.data()) {
      if (TakeId(header, frame.id)) return absl::OkStatus();
      return absl::InvalidArgumentError(fmt::format("its header {} holds no id", kIdHeader));
    }
    frame.prefixed = TakeId(frame.payload, frame.id);
    if (frame.prefixed) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the topic is registered as framed, and this record has no schema id before its value or "
        "in a header");
  }

  // A schema that is missing or does not fit is no fault of the record in hand, which must wait. A
  // test has nobody to mend it, and fails at once.
  absl::Status PrepareLate() const {
    absl::Status status = PrepareWithoutWaiting();
    if (status.ok() || (schemas_ != nullptr && schemas_->is_instant())) return status;
    return absl::UnavailableError(Cause(status));
  }

  absl::Status PrepareWithoutWaiting() const {
    if (!format_.framed || schemas_ == nullptr || schemas_->is_instant()) return PrepareToWrite();
    const std::lock_guard lock(attempting_);
    if (!attempt_.valid()) {
      attempt_ = std::async(std::launch::async, [this] { return PrepareToWrite(); });
      attempt_.wait_for(registry::kFirstWait);
    }
    if (attempt_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      return attempt_.get();
    return absl::UnavailableError("the registry has not yet given the subject " + format_.subject);
  }

  absl::Status AdoptSubject() const {
    if (schemas_ == nullptr) return registry::NoRegistry();
    const absl::StatusOr<registry::Resolved> schema =
        file_ ? schemas_->Identify(format_.subject, *file_)
              : schemas_->Latest(format_.subject, body_->OwnSchema());
    if (!schema.ok()) return schema.status();
    const Known known = Lookup(format_.kind);
    if (known.schema_type.value_or(schema->type) != schema->type) {
      return absl::FailedPreconditionError(fmt::format(
          "its schema is {}, and the topic is registered as {}", NameOf(schema->type), known.name));
    }
    const absl::StatusOr<std::string> id = MarkedId(schema->id, format_.id_in);
    if (!id.ok()) return id.status();
    const absl::StatusOr<std::string> after_id = body_->Adopt(*schema);
    if (after_id.ok()) mark_ = *id + *after_id;
    return after_id.status();
  }

  const std::type_info& identity_;
  const Format::Choices format_;
  const std::unique_ptr<Body> body_;
  const std::optional<registry::Bundle> file_;
  const std::shared_ptr<registry::Schemas> schemas_;

  mutable std::mutex preparing_;
  mutable std::atomic<bool> prepared_ = false;
  mutable std::string mark_;
  mutable std::mutex attempting_;
  mutable std::future<absl::Status> attempt_;
};

absl::Status CheckChoices(const Format::Choices& format) {
  const bool is_json = format.kind == Format::Kind::kJson;
  if (!is_json && (format.camel_case || format.int64_as != Int64As::kNumberIfSafe))
    return absl::InvalidArgumentError("CamelCase and Int64 are for JSON alone");
  if (!format.framed && !format.subject.empty())
    return absl::InvalidArgumentError("a Subject is of use only with Framed()");
  if (format.path.empty()) return absl::OkStatus();
  if (!is_json && format.kind != Format::Kind::kAvro)
    return absl::InvalidArgumentError("At is for JSON and Avro alone");
  return json::CheckPath(format.path);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const internal::Transcoder>> MakeTranscoder(
    std::string_view topic, const ValueType& type, const Format& format,
    std::shared_ptr<registry::Schemas> schemas) {
  Format::Choices choices = format.choices();
  PISTE_RETURN_IF_ERROR(CheckChoices(choices));
  if (choices.subject.empty()) choices.subject = fmt::format("{}-value", topic);
  const Known known = Lookup(choices.kind);

  std::optional<registry::Bundle> file;
  std::optional<registry::Resolved> schema;
  if (!choices.schema_file.empty()) {
    absl::StatusOr<registry::Bundle> read = registry::ReadSchemaFile(choices.schema_file);
    if (!read.ok()) return read.status();
    file = *std::move(read);
    schema = registry::Resolve(*file);
    if (known.schema_type.value_or(schema->type) != schema->type) {
      return absl::InvalidArgumentError(
          fmt::format("{} is no {} schema", choices.schema_file, known.name));
    }
  }
  MadeBody body = known.make({type, choices, schema, schemas});
  if (!body.ok()) return body.status();
  return std::make_shared<const FramingTranscoder>(
      *type.identity, std::move(choices), *std::move(body), std::move(file), std::move(schemas));
}

}  // namespace piste::codec
