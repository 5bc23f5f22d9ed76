// Schemas on disk: Avro in .avsc, protobuf in .proto, and JSON Schema in .json.
//
// A file's subject is its name without the extension, as in payments-value.avsc. For a .proto file
// whose name ends in neither -value nor -key, it is the path that others import, which is where
// Confluent's clients look.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "codec/schemas/schemas.h"

namespace piste::registry {

// Without a byte order mark, and with plain line ends.
absl::StatusOr<std::string> ReadSchemaText(const std::string& path);

// The file, and what it refers to, which is looked for in its folder and below.
absl::StatusOr<Bundle> ReadSchemaFile(const std::string& path);

// Every schema in the folder and below.
absl::StatusOr<Bundle> ReadSchemaFolder(const std::string& path);

// An Avro draft as one schema with no references. It is in avro_names.cc.
absl::StatusOr<std::string> InlineAvro(const Bundle& bundle, const Draft& draft);

}  // namespace piste::registry
