#include "codec/events/event_time.h"

#include <absl/strings/numbers.h>

#include <piste/internal/stamped.h>

namespace piste::codec {
namespace {

// In seconds this is the year 5138, and in milliseconds 1973. So a number's size tells its unit.
constexpr double kMostSeconds = 1e11;

std::optional<absl::Time> Parse(const std::string& text) {
  if (double number = 0; absl::SimpleAtod(text, &number)) {
    if (!(number >= 0)) return std::nullopt;
    return absl::UnixEpoch() + (number < kMostSeconds          ? absl::Seconds(number)
                                : number < 1000 * kMostSeconds ? absl::Milliseconds(number)
                                                               : absl::Microseconds(number));
  }
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%d %H:%M:%E*S %Ez", "%Y-%m-%d %H:%M:%E*S UTC",
        "%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

}  // namespace

std::string WriteEventTime(absl::Time time, TimeAs style) {
  if (style == TimeAs::kMilliseconds) return std::to_string(absl::ToUnixMillis(time));
  return absl::FormatTime(style == TimeAs::kRfc2822         ? "%a, %d %b %E4Y %H:%M:%S +0000"
                          : style == TimeAs::kRfc3339Spaced ? "%E4Y-%m-%d %H:%M:%E3SZ"
                                                            : "%E4Y-%m-%dT%H:%M:%E3SZ",
                          time, absl::UTCTimeZone());
}

std::optional<absl::Time> ReadEventTime(const std::string& text) {
  const std::optional<absl::Time> time = Parse(text);
  const bool in_range =
      time >= absl::UnixEpoch() && time <= absl::FromUnixMillis(internal::kLastTime);
  return in_range ? time : std::nullopt;
}

}  // namespace piste::codec
