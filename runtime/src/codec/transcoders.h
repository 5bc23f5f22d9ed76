#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string_view>

#include <piste/format.h>
#include <piste/internal/transcoder.h>

namespace piste::registry {
class Schemas;
}

namespace piste::codec {

// Checks all that needs no registry. `schemas` is null if there is none, and may serve many topics.
absl::StatusOr<std::shared_ptr<const internal::Transcoder>> MakeTranscoder(
    std::string_view topic, const internal::ValueType& type, const Format& format,
    std::shared_ptr<registry::Schemas> schemas);

}  // namespace piste::codec
