#pragma once

#include <absl/time/time.h>
#include <fmt/core.h>
#include <cstdint>
#include <string>
#include <string_view>
#include "engine/ports/log.h"

namespace piste::engine {

// What stands for the topic when the rows of this state fall due. No real topic has such a name.
inline std::string DueTopic(const std::string& state) { return "@" + state; }
inline bool IsDueTopic(std::string_view topic) { return topic.starts_with('@'); }
// Many keys' rows may fall due at one time, so in a skip this mark and a key's hash follow.
inline constexpr char kKeyMark = '#';
inline std::string_view StateOfDueTopic(std::string_view topic) {
  return topic.substr(0, topic.find(kKeyMark)).substr(1);
}

// A place in one processor's input. For a row that falls due, the topic is DueTopic and the
// offset is the time.
struct Place {
  std::string processor;
  TopicPartition partition;
  int64_t offset;

  auto operator<=>(const Place&) const = default;
  // As the setting `skip` takes it.
  std::string ToString() const {
    return fmt::format("{}:{}:{}:{}", processor, partition.topic, partition.partition, offset);
  }
  std::string Describe() const {
    if (IsDueTopic(partition.topic)) {
      const size_t mark = partition.topic.find(kKeyMark);
      return fmt::format(
          "a row of \"{}\" that was due at {}{}", StateOfDueTopic(partition.topic),
          absl::FormatTime(absl::FromUnixMillis(offset), absl::UTCTimeZone()),
          mark != std::string::npos ? " for key " + partition.topic.substr(mark) : "");
    }
    return fmt::format("topic {} partition {} offset {}", partition.topic, partition.partition,
                       offset);
  }
};

}  // namespace piste::engine
