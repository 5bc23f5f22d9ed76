#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "codec/avro/schema.h"

namespace piste::codec::avro {

// The library believes every length and count, and recurses as deep as the bytes say. So it is
// given only bytes that this has found to be whole and within the limits. Gives how many values
// they hold.
absl::StatusOr<size_t> CheckBounds(const Type& root, std::string_view bytes);

}  // namespace piste::codec::avro
