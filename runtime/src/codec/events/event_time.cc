#include "codec/events/event_time.h"

#include <absl/strings/numbers.h>

#include <array>
#include <cmath>
#include <utility>

#include <piste/internal/stamped.h>

namespace piste::codec {
namespace {

// In seconds this is the year 5138, and in milliseconds 1973. So a number's size tells its unit.
constexpr double kMostSeconds = 1e11;

std::optional<absl::Time> FromNumber(double number) {
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    // Rounded, or it could fall just short of its millisecond.
    if (number >= 0 && number < per_second * kMostSeconds)
      return absl::FromUnixMicros(std::llround(number * (1e6 / per_second)));
  }
  return std::nullopt;
}

std::optional<absl::Time> Parse(const std::string& text) {
  if (double number = 0; absl::SimpleAtod(text, &number)) return FromNumber(number);
  constexpr std::array kFormats = {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%d %H:%M:%E*S %Ez",
                                   "%Y-%m-%d %H:%M:%E*S UTC", "%a, %d %b %Y %H:%M:%S %z",
                                   "%a, %d %b %Y %H:%M:%S GMT"};
  // A topic keeps to one spelling, so the last that fitted is tried first.
  thread_local size_t format = 0;
  for (size_t tried = 0; tried < kFormats.size(); ++tried) {
    if (absl::Time time; absl::ParseTime(kFormats[format], text, &time, nullptr)) return time;
    format = (format + 1) % kFormats.size();
  }
  return std::nullopt;
}

std::string Spell(absl::Time time, TimeAs style) {
  if (style == TimeAs::kMilliseconds) return std::to_string(absl::ToUnixMillis(time));
  return absl::FormatTime(style == TimeAs::kRfc2822         ? "%a, %d %b %E4Y %H:%M:%S +0000"
                          : style == TimeAs::kRfc3339Spaced ? "%E4Y-%m-%d %H:%M:%E3SZ"
                                                            : "%E4Y-%m-%dT%H:%M:%E3SZ",
                          time, absl::UTCTimeZone());
}

}  // namespace

// Both remember their last answer, since a busy topic has many events in each millisecond.

const std::string& WriteEventTime(absl::Time time, TimeAs style) {
  thread_local std::optional<std::pair<int64_t, TimeAs>> asked;
  thread_local std::string text;
  const std::pair question(absl::ToUnixMillis(time), style);
  if (asked != question) text = Spell(time, style);
  asked = question;
  return text;
}

std::optional<absl::Time> ReadEventTime(std::string_view text) {
  thread_local std::string asked;
  thread_local std::optional<absl::Time> time;
  if (text == asked) return time;
  asked = text;
  time = Parse(asked);
  if (time < absl::UnixEpoch() || time > absl::FromUnixMillis(internal::kLastTime)) time.reset();
  return time;
}

}  // namespace piste::codec
