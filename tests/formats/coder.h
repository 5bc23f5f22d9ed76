// A transcoder with its type, and a registry in memory.
#pragma once

#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <piste/context.h>

#include "codec/schemas/schemas.h"
#include "codec/transcoders.h"
#include "errors.h"
#include "everything.pb.h"
#include "state/record_queue.h"
#include "testing/memory_registry.h"
#include "unit/assertions.h"

namespace piste::test {

using namespace std::string_literals;

inline constexpr const char* kParcelSchema = R"({
  "type": "record", "name": "Parcel", "namespace": "post", "fields": [
    {"name": "id", "type": "string"},
    {"name": "weightGrams", "type": "long"},
    {"name": "note", "type": ["null", "string"], "default": null},
    {"name": "colour", "type": ["null", {"type": "enum", "name": "Colour", "symbols": ["RED", "GREEN"]}]},
    {"name": "labels", "type": {"type": "array", "items":
      {"type": "record", "name": "Label", "fields": [{"name": "text", "type": "string"}]}}},
    {"name": "prices", "type": {"type": "map", "values": "double"}},
    {"name": "digest", "type": {"type": "fixed", "name": "Digest", "size": 2}},
    {"name": "sent_at", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
    {"name": "inner", "type": ["null", "Parcel"]},
    {"name": "fragile", "type": "boolean"},
    {"name": "photo", "type": "bytes"},
    {"name": "stamp", "type": "bytes", "default": "\u00ff"}]})";

inline constexpr const char* kFullParcel = R"(
  id: "p\0001" weight_grams: -9007199254740993 note: "" colour: GREEN labels { text: "é" } labels {}
  prices { key: "a" value: 0.1 } prices { key: "b" value: inf } digest: "\377\000" fragile: true
  sent_at { seconds: -1 nanos: 999999000 } inner { digest: "xy" } photo: "\001")";

template <class T>
T FromText(const std::string& text) {
  T message;
  if (!google::protobuf::TextFormat::ParseFromString(text, &message))
    throw std::invalid_argument(text);
  return message;
}

MATCHER_P(IsMessage, expected, expected.ShortDebugString()) {
  return google::protobuf::util::MessageDifferencer::Equals(arg, expected);
}

template <class T>
class Coder {
 public:
  // `schema`, if given, is the subject's first version, and has the id 1.
  explicit Coder(const Format& format, const std::string& schema = "",
                 registry::SchemaType type = registry::SchemaType::kAvro) {
    if (!schema.empty()) registry->Register("t-value", {type, schema}).IgnoreError();
    auto made = codec::MakeTranscoder("t", internal::ValueTypeOf<T>(), format,
                                      std::make_shared<registry::Schemas>(registry, true));
    if (!made.ok()) throw std::invalid_argument(Cause(made.status()));
    transcoder = *std::move(made);
  }

  absl::Status Decode(std::string_view bytes) {
    std::string packed;
    state::PackHeaders(headers, packed);
    return transcoder->Decode({.value = bytes, .packed_headers = packed}, &value);
  }

  absl::Status Encode(const T& given, const std::vector<internal::EnvelopeField>& envelope = {}) {
    return transcoder->Encode(&given, envelope, &bytes, &headers);
  }

  std::shared_ptr<testing::MemoryRegistry> registry = std::make_shared<testing::MemoryRegistry>();
  std::shared_ptr<const internal::Transcoder> transcoder;
  T value;
  std::string bytes;
  std::vector<Header> headers;
};

inline std::string Framed(const std::string& payload, char id = 1) {
  return "\0\0\0\0"s + id + payload;
}

inline std::string Repeat(const std::string& text, size_t times) {
  std::string repeated;
  for (size_t i = 0; i < times; ++i) repeated += text;
  return repeated;
}

}  // namespace piste::test
