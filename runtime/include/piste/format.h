// How a topic's values are written. Give one to App::Register:
//
//   app.Register<Payment>("payments", piste::Json());
//   app.Register<Payment>("payments", piste::Avro());               // with the schema registry
//   app.Register<Payment>("payments", piste::Protobuf().Framed());
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace piste {

// Where Confluent's framing puts the id of a record's schema. Either is read.
enum class SchemaIdIn { kPrefix, kHeader };

// How 64-bit integers are written in JSON. JavaScript rounds a number beyond 2^53.
enum class Int64As { kNumberIfSafe, kNumber, kString };

class Format {
 public:
  enum class Kind { kRaw, kProtobuf, kJson, kAvro };

  struct Choices {
    Kind kind = Kind::kRaw;
    bool framed = false;
    SchemaIdIn id_in = SchemaIdIn::kPrefix;
    std::string schema_file;
    std::string subject;
    std::string path;
    bool camel_case = false;
    Int64As int64_as = Int64As::kNumberIfSafe;

    bool operator==(const Choices&) const = default;
  };

  explicit Format(Choices choices) : choices_(std::move(choices)) {}

  // Each record carries the id of its schema in the registry.
  [[nodiscard]] Format Framed(SchemaIdIn place = SchemaIdIn::kPrefix) const {
    return With(&Choices::framed, true).With(&Choices::id_in, place);
  }
  // Writes with this schema, not with the latest of the subject.
  [[nodiscard]] Format SchemaFile(std::string_view file) const {
    return With(&Choices::schema_file, file);
  }
  // In place of <topic>-value.
  [[nodiscard]] Format Subject(std::string_view subject) const {
    return With(&Choices::subject, subject);
  }
  // JSON and Avro: the value is this field of an envelope, such as "data" or "body.payload".
  [[nodiscard]] Format At(std::string_view path) const { return With(&Choices::path, path); }
  // JSON: writes timeMs, not time_ms. Either is read.
  [[nodiscard]] Format CamelCase() const { return With(&Choices::camel_case, true); }
  [[nodiscard]] Format Int64(Int64As style) const { return With(&Choices::int64_as, style); }

  const Choices& choices() const { return choices_; }
  bool operator==(const Format&) const = default;

 private:
  template <class Choice, class Value>
  Format With(Choice Choices::*choice, Value value) const {
    Format changed = *this;
    changed.choices_.*choice = value;
    return changed;
  }

  Choices choices_;
};

// What the type's Codec gives: for std::string, the bytes themselves. This is the default.
inline Format Raw() { return Format({.kind = Format::Kind::kRaw}); }

inline Format Protobuf() { return Format({.kind = Format::Kind::kProtobuf}); }

// For a protobuf message, whose fields are matched by name, or for a type from <piste/json.h>.
inline Format Json() { return Format({.kind = Format::Kind::kJson}); }

// For the same types. Framed: each record is read with the schema that it names.
inline Format Avro() { return Format({.kind = Format::Kind::kAvro}).Framed(); }

// Bare unless Framed() is added: every record has the schema in this .avsc file.
inline Format Avro(std::string_view schema_file) {
  return Format({.kind = Format::Kind::kAvro}).SchemaFile(schema_file);
}

}  // namespace piste
