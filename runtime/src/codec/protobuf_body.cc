// Protobuf, and raw bytes: the formats whose payload is what the type's Codec gives.
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "codec/body.h"
#include "codec/limits.h"
#include "codec/proto_text.h"
#include "codec/wire.h"
#include "errors.h"

namespace piste::codec {
namespace {

namespace pb = google::protobuf;

class RawBody : public Body {
 public:
  explicit RawBody(ValueType type) : type_(std::move(type)) {}

  absl::Status Decode(const Frame& frame, void* value) const override {
    return type_.decode(frame.payload, value);
  }

  absl::StatusOr<std::string> Adopt(const registry::Resolved& /*schema*/) override { return ""; }

  absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                      std::string* bytes) const override {
    if (!envelope.empty()) return absl::InvalidArgumentError("only JSON and Avro have envelopes");
    if (bytes->empty()) return type_.encode(value, bytes);
    std::string payload;
    PISTE_RETURN_IF_ERROR(type_.encode(value, &payload));
    bytes->append(payload);
    return absl::OkStatus();
  }

 protected:
  const ValueType type_;
};

// After the id comes the message's place in its file: a count, then an index for each level.
bool SkipPath(std::string_view& in) {
  const int64_t count = TakeZigzag(in).value_or(-1);
  if (count < 0 || count > kMaxDepth) return false;
  for (int64_t i = 0; i < count; ++i) {
    if (TakeZigzag(in).value_or(-1) < 0) return false;
  }
  return true;
}

std::string EncodePath(const std::vector<int>& path) {
  std::string bytes;
  if (path == std::vector{0}) return {'\0'};
  AppendVarint(Zigzag(std::ssize(path)), bytes);
  for (const int index : path) AppendVarint(Zigzag(index), bytes);
  return bytes;
}

const pb::DescriptorProto* FindMessage(const pb::RepeatedPtrField<pb::DescriptorProto>& messages,
                                       const std::string& scope, std::string_view wanted,
                                       std::vector<int>& path) {
  path.push_back(0);
  for (const pb::DescriptorProto& message : messages) {
    // A registry counts what the file's author wrote, which a map's entry type is not.
    if (message.options().map_entry()) continue;
    const std::string name = scope + message.name();
    if (name == wanted) return &message;
    if (const auto* nested = FindMessage(message.nested_type(), name + ".", wanted, path))
      return nested;
    ++path.back();
  }
  path.pop_back();
  return nullptr;
}

std::string_view LastName(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool SameType(const pb::FieldDescriptor& ours, const pb::FieldDescriptorProto& theirs,
              const pb::DescriptorProto& owner) {
  if (ours.is_repeated() != (theirs.label() == pb::FieldDescriptorProto::LABEL_REPEATED))
    return false;
  if (ours.is_map()) {
    const auto entry = std::ranges::find_if(owner.nested_type(), [&](const auto& type) {
      return type.name() == LastName(theirs.type_name());
    });
    return entry != owner.nested_type().end() && entry->field_size() == 2 &&
           SameType(*ours.message_type()->field(0), entry->field(0), owner) &&
           SameType(*ours.message_type()->field(1), entry->field(1), owner);
  }
  if (ours.message_type() != nullptr)
    return LastName(theirs.type_name()) == ours.message_type()->name();
  if (ours.enum_type() != nullptr) return LastName(theirs.type_name()) == ours.enum_type()->name();
  return theirs.has_type() && static_cast<int>(ours.type()) == static_cast<int>(theirs.type());
}

absl::Status CheckFields(const pb::Descriptor& ours, const pb::DescriptorProto& theirs) {
  for (int i = 0; i < ours.field_count(); ++i) {
    const pb::FieldDescriptor& field = *ours.field(i);
    const auto same = std::ranges::find(theirs.field(), field.number(),
                                        [](const auto& other) { return other.number(); });
    if (same != theirs.field().end() && SameType(field, *same, theirs)) continue;
    return absl::FailedPreconditionError(
        fmt::format("its schema has {} for the field {} = {}. Register the app's .proto file",
                    same == theirs.field().end() ? "no place" : "another type", field.full_name(),
                    field.number()));
  }
  return absl::OkStatus();
}

size_t AddWithImports(const pb::FileDescriptor& file, registry::Bundle& bundle) {
  const std::string_view name = file.name();
  const auto known = std::ranges::find(bundle, name, &registry::Draft::subject);
  if (known != bundle.end()) return known - bundle.begin();
  registry::Draft draft{.subject = std::string(name),
                        .type = registry::SchemaType::kProtobuf,
                        .text = file.DebugString()};
  for (int i = 0; i < file.dependency_count(); ++i) {
    const pb::FileDescriptor& import = *file.dependency(i);
    if (IsBuiltInProto(import.name())) continue;
    draft.needs.push_back({std::string(import.name()), AddWithImports(import, bundle)});
  }
  bundle.push_back(std::move(draft));
  return bundle.size() - 1;
}

class ProtobufBody final : public RawBody {
 public:
  ProtobufBody(const ValueType& type, const pb::Descriptor& descriptor)
      : RawBody(type), descriptor_(descriptor) {}

  absl::Status Decode(const Frame& frame, void* value) const override {
    std::string_view payload = frame.payload;
    if (frame.prefixed && !SkipPath(payload)) {
      return absl::InvalidArgumentError(
          "no message index follows its schema id, so it is not framed protobuf");
    }
    return type_.decode(payload, value);
  }

  std::optional<registry::Bundle> OwnSchema() const override {
    registry::Bundle bundle;
    AddWithImports(*descriptor_.file(), bundle);
    return bundle;
  }

  absl::StatusOr<std::string> Adopt(const registry::Resolved& schema) override {
    const absl::StatusOr<pb::FileDescriptorProto> file = ParseProto(schema.text);
    if (!file.ok()) return file.status();
    std::vector<int> path;
    const pb::DescriptorProto* message = FindMessage(
        file->message_type(), file->has_package() ? file->package() + "." : "", type_.name, path);
    if (message == nullptr)
      return absl::FailedPreconditionError(fmt::format("its schema has no message {}", type_.name));
    PISTE_RETURN_IF_ERROR(CheckFields(descriptor_, *message));
    return EncodePath(path);
  }

 private:
  const pb::Descriptor& descriptor_;
};

struct FirstError final : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view message) override {
#else
  void AddError(int line, int /*column*/, const std::string& message) override {
#endif
    status.Update(absl::InvalidArgumentError(fmt::format("line {}: {}", line + 1, message)));
  }

  absl::Status status;
};

// Protobuf's parser recurses without a limit of its own.
bool NestsTooDeep(std::string_view text) {
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  pb::io::Tokenizer tokens(&stream, &ignored);
  int depth = 0;
  while (depth <= kMaxDepth && tokens.Next()) {
    if (tokens.current().text == "{") ++depth;
    if (tokens.current().text == "}" && depth > 0) --depth;
  }
  return depth > kMaxDepth;
}

}  // namespace

absl::StatusOr<pb::FileDescriptorProto> ParseProto(std::string_view text) {
  if (NestsTooDeep(text))
    return absl::InvalidArgumentError(fmt::format("it nests deeper than {}", kMaxDepth));
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError errors;
  pb::io::Tokenizer tokens(&stream, &errors);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&errors);
  pb::FileDescriptorProto file;
  if (!parser.Parse(&tokens, &file)) errors.status.Update(absl::InvalidArgumentError("bad syntax"));
  if (errors.status.ok()) return file;
  return Within("it is no .proto file", errors.status);
}

MadeBody MakeRawBody(const BodyOptions& options) {
  // Without its message index, nobody else could read a framed message.
  if (options.type.prototype != nullptr && options.format.framed) return MakeProtobufBody(options);
  return std::make_unique<RawBody>(options.type);
}

MadeBody MakeProtobufBody(const BodyOptions& options) {
  const auto* message = dynamic_cast<const pb::Message*>(options.type.prototype);
  if (message != nullptr)
    return std::make_unique<ProtobufBody>(options.type, *message->GetDescriptor());
  if (options.type.prototype != nullptr && !options.format.framed) return MakeRawBody(options);
  return absl::InvalidArgumentError(
      fmt::format("{} is no protobuf message with a descriptor", options.type.name));
}

}  // namespace piste::codec
