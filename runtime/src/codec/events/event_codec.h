#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string_view>

#include <piste/event.h>

namespace piste::registry {
class Schemas;
}

namespace piste::codec {

// All error events share a schema, and this is its name.
inline constexpr std::string_view kErrorSchema = "event.error";

// Checks all that needs no registry. `schemas` is as for MakeTranscoder.
absl::StatusOr<std::shared_ptr<const internal::EventCodec>> MakeEventCodec(
    const internal::EventsDeclaration& declaration,
    const std::shared_ptr<registry::Schemas>& schemas);

}  // namespace piste::codec
