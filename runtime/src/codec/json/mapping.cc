#include "codec/json/mapping.h"

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>

#include <algorithm>

#include "codec/limits.h"
#include "errors.h"

namespace piste::codec::json {
namespace {

namespace pb = google::protobuf;

// With maps in order of key, so that equal messages give equal records.
bool SerializeInOrder(const internal::Message& message, std::string& wire) {
  pb::io::StringOutputStream stream(&wire);
  pb::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  return message.SerializePartialToCodedStream(&coded);
}

struct Leaf {
  std::string_view path;
  const EnvelopeField* field;  // Null for the value.
};

absl::Status AppendField(const EnvelopeField& field, std::string& out) {
  if (const auto* number = std::get_if<int64_t>(&field.value)) {
    AppendNumber(*number, out);
  } else if (!AppendString(std::get<std::string_view>(field.value), out)) {
    return absl::InvalidArgumentError(fmt::format("the field {} is not UTF-8", field.path));
  }
  return absl::OkStatus();
}

// Writes the objects that the leaves' paths imply, with members in order of first mention.
absl::Status AppendNested(std::span<Leaf> leaves, absl::FunctionRef<absl::Status()> append_value,
                          std::string& out) {
  if (leaves.size() == 1 && leaves[0].path.empty())
    return leaves[0].field != nullptr ? AppendField(*leaves[0].field, out) : append_value();
  out.push_back('{');
  while (!leaves.empty()) {
    const auto first_name = [](const Leaf& leaf) {
      return leaf.path.substr(0, leaf.path.find('.'));
    };
    const std::string_view name = first_name(leaves[0]);
    // As std::stable_partition, which allocates.
    auto others = leaves.begin();
    for (auto leaf = others; leaf != leaves.end(); ++leaf) {
      if (first_name(*leaf) == name) std::rotate(others++, leaf, leaf + 1);
    }
    if (name.empty() || !AppendString(name, out))
      return absl::InvalidArgumentError("the envelope's paths overlap, or one is no path");
    out.push_back(':');
    const std::span group(leaves.begin(), others);
    for (Leaf& leaf : group) TakeName(leaf.path);
    PISTE_RETURN_IF_ERROR(AppendNested(group, append_value, out));
    out.push_back(',');
    leaves = leaves.subspan(group.size());
  }
  Close('}', out);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSupported(const Shape& root) {
  for (const Shape* shape : Reachable(root)) {
    if (shape->descriptor->extension_range_count() > 0 ||
        std::ranges::count(shape->fields, FieldType::TYPE_GROUP, &Field::type) > 0) {
      return absl::InvalidArgumentError(
          fmt::format("{} has extensions or groups, which only protobuf can carry",
                      shape->descriptor->full_name()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Mapping> Mapping::For(const ValueType& type, const Format::Choices& format) {
  Mapping mapping(type, format);
  if (type.is_json) return mapping;
  const auto* message = dynamic_cast<const pb::Message*>(type.prototype);
  if (message == nullptr) {
    return absl::InvalidArgumentError(
        fmt::format("JSON and Avro need a protobuf message with a descriptor, or nlohmann::json "
                    "from <piste/json.h>, and {} is neither",
                    type.name));
  }
  mapping.shape_ = &ShapeOf(*message->GetDescriptor());
  PISTE_RETURN_IF_ERROR(CheckSupported(*mapping.shape_));
  for (const Shape* shape : Reachable(*mapping.shape_))
    mapping.has_maps_ |= std::ranges::any_of(shape->fields, &Field::is_map);
  return mapping;
}

absl::Status Mapping::Read(std::string_view text, void* value) const {
  if (shape_ == nullptr && format_.path.empty()) return type_.decode(text, value);
  const absl::StatusOr<Element> root = Parser::OfThisThread().Parse(text);
  return root.ok() ? ReadFrom(Source(*root), value) : root.status();
}

std::string& Mapping::Scratch() {
  thread_local std::string bytes;
  bytes.clear();
  return bytes;
}

absl::Status Mapping::Decode(std::string_view bytes, void* value) const {
  return shape_ != nullptr ? internal::DecodeMessage(bytes, type_.as_message(value))
                           : type_.decode(bytes, value);
}

absl::Status Mapping::Print(const void* value, std::span<const EnvelopeField> envelope,
                            std::string& out) const {
  if (envelope.empty() && format_.path.empty()) return PrintValue(value, out);
  absl::InlinedVector<Leaf, 10> leaves;
  for (const EnvelopeField& field : envelope) leaves.push_back({field.path, &field});
  leaves.push_back({format_.path, nullptr});
  const auto append_value = [&] { return PrintValue(value, out); };
  return AppendNested(leaves, append_value, out);
}

absl::Status Mapping::PrintValue(const void* value, std::string& out) const {
  std::string& wire = Scratch();
  if (shape_ == nullptr) {
    PISTE_RETURN_IF_ERROR(type_.encode(value, &wire));
    out += wire;
    return absl::OkStatus();
  }
  const internal::Message& message = *type_.as_message(const_cast<void*>(value));
  // EncodeMessage is quicker, and words any error.
  if (!has_maps_ || !message.IsInitialized() || !SerializeInOrder(message, wire))
    PISTE_RETURN_IF_ERROR(internal::EncodeMessage(message, nullptr, &wire));
  PISTE_RETURN_IF_ERROR(WireToJson(*shape_, wire, format_, out));
  if (out.size() <= kMaxValueBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("its JSON has {} bytes, and the limit is {}", out.size(), kMaxValueBytes));
}

absl::Status JsonToWire(const Shape& shape, Element element, std::string& wire) {
  return WireWriter::Write(shape, Source(element), wire);
}

}  // namespace piste::codec::json
