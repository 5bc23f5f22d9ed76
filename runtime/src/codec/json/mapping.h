// Between a value and JSON. Avro goes through this too, so that names, numbers and envelopes have
// one set of rules.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "codec/body.h"
#include "codec/json/document.h"
#include "codec/json/shape.h"

namespace piste::codec::json {

class Mapping {
 public:
  static absl::StatusOr<Mapping> For(const ValueType& type, const Format::Choices& format);

  absl::Status Read(std::string_view text, void* value) const;
  // Appends to `out`.
  absl::Status Print(const void* value, std::span<const EnvelopeField> envelope,
                     std::string& out) const;

  // Null for a type with no schema.
  const Shape* shape() const { return shape_; }
  const std::string& type_name() const { return type_.name; }
  const Format::Choices& format() const { return format_; }

 private:
  Mapping(ValueType type, Format::Choices format)
      : type_(std::move(type)), format_(std::move(format)) {}

  absl::Status ReadMessage(Element element, internal::Message& message) const;
  absl::Status PrintValue(const void* value, std::string& out) const;

  ValueType type_;
  Format::Choices format_;
  const Shape* shape_ = nullptr;
  bool has_maps_ = false;
};

// As Transcoder::ReadEnvelope.
absl::Status ReadEnvelope(std::string_view text, std::span<const std::string> paths,
                          std::span<std::optional<std::string>> texts);

// A message is turned to and from JSON as protobuf's bytes, since its generated code parses and
// serialises many times faster than reflection sets and gets. Both append.
absl::Status JsonToWire(const Shape& shape, Element element, std::string& wire);
absl::Status WireToJson(const Shape& shape, std::string_view wire, const Format::Choices& format,
                        std::string& out);

}  // namespace piste::codec::json
