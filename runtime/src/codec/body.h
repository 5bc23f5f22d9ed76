// What a format implements. To add one: a Format::Kind, a Body, and a line in transcoders.cc, which
// does the framing and finds the schema to write with.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <piste/format.h>
#include <piste/internal/transcoder.h>

#include "codec/schemas/schemas.h"
#include "codec/wire.h"

namespace piste::codec {

using internal::EnvelopeField;
using internal::ValueType;

// A record's value, with Confluent's framing taken apart.
struct Frame {
  std::string_view payload;
  registry::SchemaId id;
  bool prefixed = false;
};

class Body {
 public:
  virtual ~Body() = default;

  virtual absl::Status Decode(const Frame& frame, void* value) const = 0;
  virtual absl::Status ReadEnvelope(const Frame& /*frame*/, std::span<const std::string> /*paths*/,
                                    std::span<std::optional<std::string>> /*texts*/) const {
    return absl::InvalidArgumentError("only JSON and Avro have envelopes");
  }

  // What to register if the subject does not exist, and no file is given.
  virtual std::optional<registry::Bundle> OwnSchema() const { return std::nullopt; }
  // Checks the schema to write with, and gives the bytes that follow its id in each frame. No
  // Encode runs meanwhile.
  virtual absl::StatusOr<std::string> Adopt(const registry::Resolved& schema) = 0;
  // Appends to `*bytes`.
  virtual absl::Status Encode(const void* value, std::span<const EnvelopeField> envelope,
                              std::string* bytes) const = 0;
};

struct BodyOptions {
  const ValueType& type;
  const Format::Choices& format;
  const std::optional<registry::Resolved>& schema_from_file;
  const std::shared_ptr<registry::Schemas>& schemas;
};

using MadeBody = absl::StatusOr<std::unique_ptr<Body>>;

MadeBody MakeRawBody(const BodyOptions& options);
MadeBody MakeProtobufBody(const BodyOptions& options);
MadeBody MakeJsonBody(const BodyOptions& options);
MadeBody MakeAvroBody(const BodyOptions& options);

}  // namespace piste::codec
