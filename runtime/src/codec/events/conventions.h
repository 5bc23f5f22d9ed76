#pragma once

#include <absl/status/status.h>

#include <array>
#include <string>
#include <string_view>

#include <piste/event.h>

namespace piste::codec {

// Stands for an event's name, in a subject and in the name of a schema file.
inline constexpr std::string_view kEventPlaceholder = "{event}";

// A part of an event's metadata.
struct MetaPart {
  std::string_view name;
  Where Convention::*where;
  std::string EventMeta::*text;  // Null for the time, and for the name's copy.
};

// In the order in which they are written.
inline constexpr std::array<MetaPart, 9> kMetaParts = {{
    {"name", &Convention::name, &EventMeta::name},
    {"name_copy", &Convention::name_copy, nullptr},
    {"version", &Convention::version, &EventMeta::version},
    {"id", &Convention::id, &EventMeta::id},
    {"time", &Convention::time, nullptr},
    {"source", &Convention::source, &EventMeta::source},
    {"instance", &Convention::instance, &EventMeta::instance},
    {"correlation_id", &Convention::correlation_id, &EventMeta::correlation_id},
    {"reply_to", &Convention::reply_to, &EventMeta::reply_to},
}};

// Whether a record can be read only once its event is known, as with bare Avro in a file each.
bool NeedsNameToRead(const Format& format);

absl::Status CheckConvention(const Convention& convention);

}  // namespace piste::codec
