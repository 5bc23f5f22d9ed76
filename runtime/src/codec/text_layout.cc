// Proves that a message's bytes will parse, several times quicker than parsing them.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include <piste/internal/builtin_codecs.h>

#include "codec/utf8.h"
#include "codec/wire.h"

namespace piste::internal {

struct TextLayout {
  struct Field {
    uint64_t number;
    const TextLayout* message;  // Null for a string.
  };

  std::vector<Field> fields;  // By number.
  bool has_extensions = false;
};

namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

// Well within the parser's limit.
constexpr int kSureDepth = 32;

const TextLayout* LayoutOf(const Descriptor& type, std::map<const Descriptor*, TextLayout>& known) {
  const auto [entry, is_new] = known.try_emplace(&type);
  TextLayout& layout = entry->second;
  if (!is_new) return &layout;
  layout.has_extensions = type.extension_range_count() > 0;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    const auto number = static_cast<uint64_t>(field.number());
    if (field.type() == FieldDescriptor::TYPE_STRING) layout.fields.push_back({number, nullptr});
    if (field.type() == FieldDescriptor::TYPE_MESSAGE)
      layout.fields.push_back({number, LayoutOf(*field.message_type(), known)});
  }
  std::ranges::sort(layout.fields, {}, &TextLayout::Field::number);
  return &layout;
}

// How many bytes follow a tag, after any varint, which it takes. Null for a group.
std::optional<uint64_t> TakeSize(uint64_t wire_type, std::string_view& in) {
  switch (wire_type) {
    case Wire::WIRETYPE_VARINT:
      return codec::TakeVarint(in) ? std::optional<uint64_t>(0) : std::nullopt;
    case Wire::WIRETYPE_LENGTH_DELIMITED:
      return codec::TakeVarint(in);
    case Wire::WIRETYPE_FIXED32:
      return sizeof(uint32_t);
    case Wire::WIRETYPE_FIXED64:
      return sizeof(uint64_t);
    default:
      return std::nullopt;
  }
}

bool Walk(const TextLayout& layout, std::string_view in, int depth) {
  if (layout.has_extensions || depth > kSureDepth) return false;
  while (!in.empty()) {
    const uint64_t tag = codec::TakeVarint(in).value_or(0);
    const uint64_t number = tag >> 3;
    const uint64_t wire_type = tag & 7;
    const std::optional<uint64_t> size = TakeSize(wire_type, in);
    if (number == 0 || !size || *size > in.size()) return false;
    const std::string_view body = in.substr(0, *size);
    in.remove_prefix(*size);
    if (wire_type != Wire::WIRETYPE_LENGTH_DELIMITED) continue;
    const auto field =
        std::ranges::lower_bound(layout.fields, number, {}, &TextLayout::Field::number);
    if (field == layout.fields.end() || field->number != number) continue;
    if (!(field->message != nullptr ? Walk(*field->message, body, depth + 1) : codec::IsUtf8(body)))
      return false;
  }
  return true;
}

}  // namespace

const TextLayout* TextLayoutOf(const Message& prototype) {
  const auto* full = dynamic_cast<const google::protobuf::Message*>(&prototype);
  if (full == nullptr) return nullptr;
  static std::mutex mutex;
  static auto& known = *new std::map<const Descriptor*, TextLayout>;
  const std::lock_guard lock(mutex);
  return LayoutOf(*full->GetDescriptor(), known);
}

bool IsSurelyReadable(const TextLayout& layout, std::string_view bytes) {
  return Walk(layout, bytes, 0);
}

}  // namespace piste::internal
