// Avro as a topic's format.
#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "codec/avro/datum.h"
#include "codec/avro/from_json.h"
#include "codec/avro/schema_check.h"
#include "codec/avro/source.h"
#include "codec/body.h"
#include "codec/json/mapping.h"
#include "errors.h"

namespace piste::codec {
namespace {

using SharedSchema = std::shared_ptr<const avro::Schema>;

constexpr size_t kMaxKeptSchemas = 1000;

class AvroBody final : public Body {
 public:
  AvroBody(json::Mapping mapping, SharedSchema from_file,
           std::shared_ptr<registry::Schemas> schemas)
      : mapping_(std::move(mapping)),
        from_file_(std::move(from_file)),
        schemas_(std::move(schemas)) {}

  absl::Status Decode(const Frame& frame, void* value) const override {
    return Read(frame, &avro::Datum::Read,
                [&](const avro::Source& root) { return mapping_.ReadFrom(root, value); });
  }

  absl::Status ReadEnvelope(const Frame& frame, std::span<const std::string> paths,
                            std::span<std::optional<std::string>> texts) const override {
    return Read(frame, &avro::Datum::ReadAndKeep,
                [&](const avro::Source& root) { return json::ReadEnvelope(root, paths, texts); });
  }

  absl::StatusOr<std::string> Adopt(const registry::Resolved& source) override {
    absl::StatusOr<SharedSchema> schema = avro::Schema::Parse(source);
    if (!schema.ok()) return schema.status();
    if (const json::Shape* shape = mapping_.shape()) {
      PISTE_RETURN_IF_ERROR(
          Within(fmt::format("{} does not fit the schema", mapping_.type_name()),
                 avro::CheckFits(*shape, *(*schema)->root, mapping_.format().path)));
    }
    for_writing_ = *std::move(schema);
    return "";
  }

  absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                      std::string* bytes) const override {
    thread_local std::string text;
    text.clear();
    PISTE_RETURN_IF_ERROR(mapping_.Print(value, envelope, text));
    const absl::StatusOr<json::Element> root = json::Parser::OfThisThread().Parse(text);
    if (!root.ok()) return root.status();
    PISTE_ASSIGN_OR_RETURN(auto* datum, avro::Datum::OfThisThread(*for_writing_));
    const avro::Guide guide(mapping_.format().path, mapping_.shape());
    PISTE_RETURN_IF_ERROR(avro::FillFromJson(*for_writing_->root, *root, guide, datum->Blank()));
    return datum->Write(*bytes);
  }

 private:
  template <class Use>
  absl::Status Read(const Frame& frame,
                    absl::Status (avro::Datum::*read)(const avro::Type&, std::string_view),
                    const Use& use) const {
    const bool framed = mapping_.format().framed;
    PISTE_ASSIGN_OR_RETURN(const avro::Schema* schema,
                           framed ? WritersSchema(frame.id) : from_file_.get());
    PISTE_ASSIGN_OR_RETURN(auto* datum, avro::Datum::OfThisThread(*schema));
    const absl::Status status = (datum->*read)(*schema->root, frame.payload);
    if (status.ok()) return use(avro::Source(*schema->root, datum->value()));
    return Within(!framed && LooksFramed(frame.payload)
                      ? "it starts as Confluent's framing does, so the topic may need Framed(). "
                        "As bare Avro"
                      : "as Avro",
                  status);
  }

  // Valid until this thread's next call. Records mostly have the schema of the one before, and then
  // threads share no lock and no count.
  absl::StatusOr<const avro::Schema*> WritersSchema(const registry::SchemaId& id) const {
    thread_local struct {
      uint64_t body = 0;
      registry::SchemaId id;
      SharedSchema schema;
    } last;
    if (last.body != serial_ || last.id != id) {
      PISTE_ASSIGN_OR_RETURN(SharedSchema schema, LookUp(id));
      last = {serial_, id, std::move(schema)};
    }
    return last.schema.get();
  }

  absl::StatusOr<SharedSchema> LookUp(const registry::SchemaId& id) const {
    {
      const std::shared_lock lock(mutex_);
      if (const auto known = by_id_.find(id); known != by_id_.end()) return known->second;
    }
    const absl::StatusOr<registry::Resolved> source = schemas_->Poll(id);
    if (!source.ok()) return source.status();
    if (source->type != registry::SchemaType::kAvro) {
      return absl::InvalidArgumentError(fmt::format(
          "its schema is {}, and the topic is registered as Avro", NameOf(source->type)));
    }
    absl::StatusOr<SharedSchema> schema = avro::Schema::Parse(*source);
    // A registry takes only valid schemas, so the fault is not the record's.
    if (!schema.ok())
      return absl::UnavailableError("cannot use the registry's schema: " + Cause(schema.status()));
    const std::lock_guard lock(mutex_);
    if (by_id_.size() == kMaxKeptSchemas) by_id_.clear();
    return by_id_[id] = *schema;
  }

  static inline std::atomic<uint64_t> made_ = 0;

  const uint64_t serial_ = ++made_;
  const json::Mapping mapping_;
  const SharedSchema from_file_;
  const std::shared_ptr<registry::Schemas> schemas_;
  SharedSchema for_writing_;
  mutable std::shared_mutex mutex_;
  mutable std::map<registry::SchemaId, SharedSchema> by_id_;
};

}  // namespace

MadeBody MakeAvroBody(const BodyOptions& options) {
  Format::Choices format = options.format;
  format.int64_as = Int64As::kNumber;
  absl::StatusOr<json::Mapping> mapping = json::Mapping::For(options.type, format);
  if (!mapping.ok()) return mapping.status();
  if (format.framed && options.schemas == nullptr) return registry::NoRegistry();
  if (!format.framed && !options.schema_from_file)
    return absl::InvalidArgumentError("bare Avro needs the name of a schema file");
  absl::StatusOr<SharedSchema> from_file = SharedSchema();
  if (options.schema_from_file) from_file = avro::Schema::Parse(*options.schema_from_file);
  PISTE_RETURN_IF_ERROR(Within(format.schema_file, from_file.status()));
  return std::make_unique<AvroBody>(*std::move(mapping), *std::move(from_file), options.schemas);
}

}  // namespace piste::codec
