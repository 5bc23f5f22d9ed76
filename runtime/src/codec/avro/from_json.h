// Avro is written from JSON, as which a message, its envelope, a schema's defaults and a value with
// no schema all meet.
#pragma once

#include <absl/status/status.h>
#include <avro.h>

#include "codec/avro/guide.h"
#include "codec/avro/schema.h"

namespace piste::codec::avro {

absl::Status FillFromJson(const Type& root, json::Element element, const Guide& guide,
                          avro_value_t* value);

}  // namespace piste::codec::avro
