#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include <piste/event.h>

namespace piste::registry {
class Schemas;
}

namespace piste::codec {

// Checks all that needs no registry. `schemas` is as for MakeTranscoder.
absl::StatusOr<std::shared_ptr<const internal::EventCodec>> MakeEventCodec(
    const internal::EventsDeclaration& declaration,
    const std::shared_ptr<registry::Schemas>& schemas);

}  // namespace piste::codec
