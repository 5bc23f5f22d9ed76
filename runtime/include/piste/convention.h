// Where a record holds an event's name and metadata. Start from a preset, and change any member:
//
//   piste::Convention ours = piste::MetaAndData(piste::Json().At("body"));
//   ours.name = piste::InField("head.type");
#pragma once

#include <string>
#include <string_view>

#include <piste/format.h>

namespace piste {

// A part of a record. What is kept nowhere is neither read nor written.
struct Where {
  enum Kind { kNowhere, kHeader, kField, kKey, kTopic };

  Kind kind = kNowhere;
  std::string name{};

  bool operator==(const Where&) const = default;
};

inline Where InHeader(std::string_view name) { return {Where::kHeader, std::string(name)}; }
// JSON and Avro: a field of the envelope, such as "meta.name". Format::At says where the data is.
inline Where InField(std::string_view path) { return {Where::kField, std::string(path)}; }
// For the name alone. The key that Publish is given is then not used.
inline Where InKey() { return {Where::kKey}; }
// For the name alone: each event has the topic <service>-<name>.
inline Where InTopic() { return {Where::kTopic}; }

// How a time is written. All are read.
enum class TimeAs {
  kRfc3339,        // 2025-01-01T12:00:00.000Z
  kRfc3339Spaced,  // 2025-01-01 12:00:00.000Z
  kRfc2822,        // Wed, 01 Jan 2025 12:00:00 +0000
  kMilliseconds,   // Since 1970, as a number.
};

// EventMeta explains the parts.
struct Convention {
  // In its Subject and its SchemaFile, {event} stands for each event's name.
  Format format = Raw();
  Where name{};
  Where name_copy{};  // Written, and never read.
  Where id{};
  Where version{};
  Where time{};
  Where source{};
  Where instance{};
  Where correlation_id{};
  Where reply_to{};
  TimeAs time_as = TimeAs::kRfc3339;
  std::string default_version{};
  // JSON: a record that lacks the field for the data is read as the data itself.
  bool data_may_be_flat = false;
  // With "#", a record named "paid#7" is the event "paid", unless "paid#7" is declared.
  std::string suffix_mark{};

  bool operator==(const Convention&) const = default;
};

// All is in the headers event.name, event.id and so on, so the value may have any format.
Convention NameInHeader(const Format& format = Raw());

// Hadooken's: {"meta": {"name", "version", "uuid", "time"}, "data": ...}.
Convention MetaAndData(const Format& format = Json());

// KaufmannEx's: the key is the name, and the value is {"meta": {...}, "payload": ...}.
Convention NameAsKey(const Format& format = Json());

// The topic is <service>-<name>, the value is the data, and the rest is in headers.
Convention TopicPerEvent(const Format& format = Json());

}  // namespace piste
