#include "engine/task/dead_letter.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

constexpr size_t kMaxCauseBytes = 2048;

std::optional<int64_t> NumberIn(std::string_view headers, std::string_view name) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(std::string(state::LastHeader(headers, name)), &number))
    return std::nullopt;
  return number;
}

Due<std::string> DueOf(const Record& record) {
  const auto time_in = [&](std::string_view name) {
    return absl::FromUnixMillis(NumberIn(record.packed_headers, name).value_or(record.offset));
  };
  return {.value = std::string(record.value),
          .start = time_in("piste.start"),
          .end = time_in("piste.end"),
          .late = NumberIn(record.packed_headers, "piste.late") == 1};
}

}  // namespace

std::string BriefCause(const absl::Status& cause) {
  std::string text = Cause(cause);
  size_t size = std::min(text.size(), kMaxCauseBytes);
  // Not within a character of UTF-8, which has up to three bytes after its first.
  while (size > kMaxCauseBytes - 3 && (text[size] & 0xC0) == 0x80) --size;
  text.resize(size);
  return text;
}

std::string DeadLetterHeaders(const Place& place, const Record& record, const absl::Status& cause,
                              bool muted) {
  std::string headers(record.packed_headers);
  state::PackHeader("piste.format", std::to_string(state::kFormat), headers);
  state::PackHeader("piste.topic", place.partition.topic, headers);
  state::PackHeader("piste.partition", std::to_string(place.partition.partition), headers);
  state::PackHeader("piste.offset", std::to_string(place.offset), headers);
  state::PackHeader("piste.timestamp", std::to_string(record.timestamp_ms), headers);
  state::PackHeader("piste.code", absl::StatusCodeToString(cause.code()), headers);
  state::PackHeader("piste.cause", BriefCause(cause), headers);
  if (muted) state::PackHeader("piste.muted", "1", headers);
  return headers;
}

std::string WindowHeaders(const Due<std::string>& due) {
  std::string headers;
  if (due.start == due.end) return headers;
  state::PackHeader("piste.start", std::to_string(absl::ToUnixMillis(due.start)), headers);
  state::PackHeader("piste.end", std::to_string(absl::ToUnixMillis(due.end)), headers);
  if (due.late) state::PackHeader("piste.late", "1", headers);
  return headers;
}

std::optional<Letter> OpenLetter(const Record& dead_letter) {
  // The record may have been another processor's letter, with such headers of its own.
  const std::vector<Header> all = state::UnpackHeaders(dead_letter.packed_headers);
  const auto last_format =
      std::ranges::find(all.rbegin(), all.rend(), "piste.format", &Header::name);
  if (last_format == all.rend()) return std::nullopt;
  const auto first_added = std::prev(last_format.base());
  std::string added;
  state::PackHeaders({first_added, all.end()}, added);
  const std::optional<int64_t> format = NumberIn(added, "piste.format");
  const std::optional<int64_t> offset = NumberIn(added, "piste.offset");
  const std::optional<int64_t> timestamp = NumberIn(added, "piste.timestamp");
  if (!format || *format > state::kFormat || !offset || !timestamp) return std::nullopt;

  Letter letter{.topic = std::string(state::LastHeader(added, "piste.topic")),
                .headers = std::make_unique<std::string>(),
                .muted = NumberIn(added, "piste.muted") == 1,
                .own_offset = dead_letter.offset};
  state::PackHeaders({all.begin(), first_added}, *letter.headers);
  letter.record = {dead_letter.key, dead_letter.value, *letter.headers, *offset, *timestamp};
  if (IsDueTopic(letter.topic)) letter.due = DueOf(letter.record);
  return letter;
}

}  // namespace piste::engine
