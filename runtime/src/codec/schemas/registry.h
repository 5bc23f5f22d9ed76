// A schema registry with Confluent's interface, as piste uses it.
#pragma once

#include <absl/status/statusor.h>

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace piste::registry {

enum class SchemaType { kAvro, kJson, kProtobuf };

inline const char* NameOf(SchemaType type) {
  return type == SchemaType::kAvro ? "AVRO" : type == SchemaType::kJson ? "JSON" : "PROTOBUF";
}

struct Reference {
  std::string name;  // As the schema that refers to it spells it.
  std::string subject;
  int32_t version = 0;

  bool operator==(const Reference&) const = default;
};

struct Schema {
  SchemaType type = SchemaType::kAvro;
  std::string text;
  std::vector<Reference> references;

  bool operator==(const Schema&) const = default;
};

// A record names its schema by one of the two.
struct SchemaId {
  int32_t number = 0;
  std::string guid;  // 16 bytes, or none.

  auto operator<=>(const SchemaId&) const = default;
};

struct Version {
  Schema schema;
  SchemaId id;
  int32_t number = 0;
};

// Calls block, and any thread may make them. NotFound is the registry's own word that it has no
// such thing. Unavailable is all that says nothing about the schema: no answer, a refused password,
// an answer that makes no sense.
class Registry {
 public:
  static constexpr int32_t kLatest = -1;

  virtual ~Registry() = default;

  virtual absl::StatusOr<Schema> Fetch(const SchemaId& id) = 0;
  virtual absl::StatusOr<Version> Get(const std::string& subject, int32_t version) = 0;
  virtual absl::StatusOr<Version> Find(const std::string& subject, const Schema& schema) = 0;
  // Registering a schema again changes nothing.
  virtual absl::Status Register(const std::string& subject, const Schema& schema) = 0;
  // FailedPrecondition, with the registry's reasons, if the subject would not take the schema.
  virtual absl::Status CheckCompatible(const std::string& subject, const Schema& schema) = 0;
  // Makes calls, both running and later ones, end soon.
  virtual void Cancel() {}
  // True if calls never wait, so that they need no thread.
  virtual bool is_instant() const { return false; }
};

}  // namespace piste::registry
