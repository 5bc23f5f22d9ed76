// Between a value and JSON. Avro keeps to the same rules for names, numbers and envelopes.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "codec/body.h"
#include "codec/json/document.h"
#include "codec/json/shape.h"
#include "codec/json/wire_writer.h"
#include "errors.h"

namespace piste::codec::json {

class Mapping {
 public:
  static absl::StatusOr<Mapping> For(const ValueType& type, const Format::Choices& format);

  absl::Status Read(std::string_view text, void* value) const;
  // `root` is the whole record, as a json::Source or an avro::Source.
  absl::Status ReadFrom(const auto& root, void* value) const {
    const auto source = root.Find(format_.path);
    if (!source) return absl::InvalidArgumentError(fmt::format("it has no field {}", format_.path));
    std::string& bytes = Scratch();
    absl::Status status =
        shape_ != nullptr ? WireWriter::Write(*shape_, *source, bytes) : source->AppendJson(bytes);
    if (status.ok()) status = Decode(bytes, value);
    return format_.path.empty() ? status : Within(format_.path, status);
  }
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

  // Empty, and this thread's.
  static std::string& Scratch();
  // From protobuf's bytes, or from JSON for a type with no schema.
  absl::Status Decode(std::string_view bytes, void* value) const;
  absl::Status PrintValue(const void* value, std::string& out) const;

  ValueType type_;
  Format::Choices format_;
  const Shape* shape_ = nullptr;
  bool has_maps_ = false;
};

// As Transcoder::ReadEnvelope. `root` is as for Mapping::ReadFrom.
absl::Status ReadEnvelope(const auto& root, std::span<const std::string> paths,
                          std::span<std::optional<std::string>> texts) {
  for (size_t i = 0; i < paths.size(); ++i) {
    const auto field = root.Find(paths[i]);
    if (!field || field->is_null()) {
      texts[i].reset();
    } else if (const auto text = field->is_string() ? field->Text() : std::nullopt) {
      texts[i] = *text;
    } else {
      const absl::StatusOr<Element> element = field->AsJson();
      if (!element.ok()) return Within(paths[i], element.status());
      // Avro's bytes, for one, are a string only as JSON.
      texts[i] =
          element->is_string() ? std::string(*As<std::string_view>(*element)) : Text(*element);
    }
  }
  return absl::OkStatus();
}

// Whether the next two can convert it.
absl::Status CheckSupported(const Shape& root);
// Both append. WireWriter says why a message goes by way of protobuf's bytes.
absl::Status JsonToWire(const Shape& shape, Element element, std::string& wire);
absl::Status WireToJson(const Shape& shape, std::string_view wire, const Format::Choices& format,
                        std::string& out);

}  // namespace piste::codec::json
