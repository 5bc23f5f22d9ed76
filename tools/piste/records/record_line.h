// A record as one line of JSON, which `tail` prints and `produce` reads.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <piste/context.h>

#include "records/topic_format.h"

namespace piste::command {

struct LineRecord {
  std::optional<std::string> key;
  std::optional<std::string> value;
  std::vector<Header> headers;
  std::optional<int64_t> timestamp_ms;
  std::optional<int32_t> partition;
  bool has_offset = false;  // As it has if `tail` printed it.
};

struct LineStyle {
  bool bare = false;      // The line is the value alone.
  std::string key_field;  // If not empty, the key is this field of the value.
};

absl::StatusOr<LineRecord> ParseLine(std::string_view line, const LineStyle& style,
                                     TopicFormat& format);

// `value` is its members for the value, as TopicFormat::Print or Undecoded gives them.
std::string PrintLine(int32_t partition, const internal::Record& record, std::string_view value);
std::string Undecoded(std::string_view bytes, const absl::Status& cause);

}  // namespace piste::command
