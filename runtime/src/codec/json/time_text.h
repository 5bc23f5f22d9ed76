// Timestamps and durations, as proto3's JSON spells them.
#pragma once

#include <google/protobuf/util/time_util.h>

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace piste::codec::json {

using google::protobuf::util::TimeUtil;

inline constexpr int32_t kNanosPerSecond = 1'000'000'000;
inline constexpr std::string_view kSomeTimestamp = "a time such as \"2025-01-31T12:00:00Z\"";

struct Seconds {
  int64_t whole = 0;
  int32_t nanos = 0;
};

inline bool IsTimestamp(Seconds time) {
  return time.whole >= TimeUtil::kTimestampMinSeconds &&
         time.whole <= TimeUtil::kTimestampMaxSeconds && time.nanos >= 0 &&
         time.nanos < kNanosPerSecond;
}

inline bool IsDuration(Seconds time) {
  return time.whole >= TimeUtil::kDurationMinSeconds &&
         time.whole <= TimeUtil::kDurationMaxSeconds && time.nanos > -kNanosPerSecond &&
         time.nanos < kNanosPerSecond && !(time.whole < 0 && time.nanos > 0) &&
         !(time.whole > 0 && time.nanos < 0);
}

// RFC 3339, with any offset.
inline std::optional<Seconds> ParseTimestamp(std::string_view text) {
  google::protobuf::Timestamp parsed;
  if (text.find('\0') != std::string_view::npos ||
      !TimeUtil::FromString(std::string(text), &parsed))
    return std::nullopt;
  const Seconds time{parsed.seconds(), parsed.nanos()};
  return IsTimestamp(time) ? std::optional(time) : std::nullopt;
}

// TimeUtil's parser lets through what is no duration.
inline std::optional<Seconds> ParseDuration(std::string_view text) {
  if (!text.ends_with('s')) return std::nullopt;
  text.remove_suffix(1);
  const int sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0) text.remove_prefix(1);
  const size_t point = text.find('.');
  std::string fraction(point != std::string_view::npos ? text.substr(point + 1) : "0");
  if (fraction.empty() || fraction.size() > 9) return std::nullopt;
  fraction.resize(9, '0');
  const auto parse = [](std::string_view digits, auto& number) {
    return digits.find_first_not_of("0123456789") == std::string_view::npos &&
           std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc();
  };
  Seconds time;
  if (!parse(text.substr(0, point), time.whole) || !parse(fraction, time.nanos))
    return std::nullopt;
  time = {sign * time.whole, sign * time.nanos};
  return IsDuration(time) ? std::optional(time) : std::nullopt;
}

// `Message` is google::protobuf::Timestamp or Duration.
template <class Message>
void AppendTime(Seconds time, std::string& out) {
  Message message;
  message.set_seconds(time.whole);
  message.set_nanos(time.nanos);
  out += '"' + TimeUtil::ToString(message) + '"';
}

}  // namespace piste::codec::json
