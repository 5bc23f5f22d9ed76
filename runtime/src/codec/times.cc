// The stored forms of times and spans, and the checks on durations.
#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include <piste/internal/fixed_windows.h>
#include <piste/internal/stamped.h>

namespace piste::internal {
namespace {

constexpr int64_t kMostWindowsForATime = 10'000;
constexpr size_t kNumberBytes = sizeof(int64_t);

}  // namespace

int64_t CheckedMillis(absl::Duration duration, int64_t least_ms, std::string_view what) {
  const int64_t millis = absl::ToInt64Milliseconds(duration);
  if (millis >= least_ms && duration <= absl::Hours(24 * 36'525) &&
      duration == absl::Milliseconds(millis)) {
    return millis;
  }
  throw std::invalid_argument(
      fmt::format("{} must be whole milliseconds, from {} ms to 100 years, and not {}", what,
                  least_ms, absl::FormatDuration(duration)));
}

void AppendNumber(int64_t number, std::string& bytes) {
  std::array<char, kNumberBytes> raw{};
  for (size_t i = 0; i < raw.size(); ++i) raw[i] = static_cast<char>(number >> (56 - 8 * i));
  bytes.append(raw.data(), raw.size());
}

int64_t TakeLastNumber(std::string_view& bytes) {
  int64_t number = 0;
  Codec<int64_t>::Decode(bytes.substr(bytes.size() - kNumberBytes), &number).IgnoreError();
  bytes.remove_suffix(kNumberBytes);
  return number;
}

absl::Status CutShort() { return absl::DataLossError("the row is cut short"); }

void Span::AppendTo(std::string& bytes) const {
  AppendNumber(start, bytes);
  AppendNumber(2 * end + (late ? 1 : 0), bytes);
}

Span Span::TakeLast(std::string_view& bytes) {
  const int64_t end_and_late = TakeLastNumber(bytes);
  return {TakeLastNumber(bytes), end_and_late / 2, end_and_late % 2 == 1};
}

Hops::Hops(absl::Duration size, absl::Duration hop)
    : size_ms(CheckedMillis(size, 1, "a window's size")),
      hop_ms(CheckedMillis(hop, 1, "a window's hop")) {
  if (hop_ms > size_ms || size_ms > hop_ms * kMostWindowsForATime) {
    throw std::invalid_argument(
        fmt::format("a window's size must be from 1 to {} hops, and {} is not that many of {}",
                    kMostWindowsForATime, absl::FormatDuration(size), absl::FormatDuration(hop)));
  }
}

}  // namespace piste::internal
