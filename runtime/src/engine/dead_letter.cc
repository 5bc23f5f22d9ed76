#include "engine/dead_letter.h"

#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

constexpr size_t kMaxCauseBytes = 2048;

}  // namespace

std::string DeadLetterHeaders(const Place& place, const Record& record, const absl::Status& cause) {
  std::string headers(record.packed_headers);
  state::PackHeader("piste.format", std::to_string(state::kFormat), headers);
  state::PackHeader("piste.topic", place.partition.topic, headers);
  state::PackHeader("piste.partition", std::to_string(place.partition.partition), headers);
  state::PackHeader("piste.offset", std::to_string(place.offset), headers);
  state::PackHeader("piste.timestamp", std::to_string(record.timestamp_ms), headers);
  state::PackHeader("piste.code", absl::StatusCodeToString(cause.code()), headers);
  state::PackHeader("piste.cause", Cause(cause).substr(0, kMaxCauseBytes), headers);
  return headers;
}

}  // namespace piste::engine
