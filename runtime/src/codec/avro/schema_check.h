#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "codec/avro/schema.h"
#include "codec/json/shape.h"

namespace piste::codec::avro {

// Whether each field of a message has a place in the schema at `path`, and each field there a
// value.
absl::Status CheckFits(const json::Shape& shape, const Type& root, std::string_view path);

}  // namespace piste::codec::avro
