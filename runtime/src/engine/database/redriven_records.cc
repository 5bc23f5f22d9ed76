#include "engine/database/redriven_records.h"

#include <fmt/core.h>
#include "errors.h"

namespace piste::engine {
namespace {

std::string KeyOf(uint64_t number) { return fmt::format("r{}", number); }

std::string_view OrNull(bool present, const std::string& bytes) {
  return present ? bytes : std::string_view();
}

}  // namespace

void RedrivenRecords::Add(const Record* record, uint64_t records, int64_t next_offset,
                          stored::DatabaseProgress& progress) {
  stored::RedrivenRecord redriven;
  redriven.set_records(records);
  redriven.set_next_offset(next_offset);
  if (record != nullptr) {
    redriven.set_offset(record->offset);
    redriven.set_timestamp_ms(record->timestamp_ms);
    if (!IsNull(record->key)) redriven.set_key(std::string(record->key));
    if (!IsNull(record->value)) redriven.set_value(std::string(record->value));
    for (const Header& header : state::UnpackHeaders(record->packed_headers)) {
      stored::RedrivenRecord::Header& kept = *redriven.add_headers();
      kept.set_name(header.name);
      if (header.value) kept.set_value(*header.value);
    }
  }
  *rows_.Mutable(KeyOf(progress.redriven_to())) = redriven.SerializeAsString();
  progress.set_redriven_to(progress.redriven_to() + 1);
}

absl::Status RedrivenRecords::Forget(stored::DatabaseProgress& progress) {
  while (progress.redriven_from() < progress.redriven_to()) {
    const absl::StatusOr<stored::RedrivenRecord> oldest = Read(progress.redriven_from());
    if (!oldest.ok() || oldest->next_offset() >= progress.retained_from()) return oldest.status();
    rows_.Erase(KeyOf(progress.redriven_from()));
    progress.set_redriven_from(progress.redriven_from() + 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<stored::RedrivenRecord> RedrivenRecords::Read(uint64_t number) const {
  const std::string* row = rows_.Find(KeyOf(number));
  stored::RedrivenRecord redriven;
  if (row != nullptr && redriven.ParseFromString(*row)) return redriven;
  return absl::DataLossError("the journal's list of redriven records is damaged");
}

absl::StatusOr<uint64_t> RedrivenRecords::FirstAfter(
    uint64_t records, const stored::DatabaseProgress& progress) const {
  uint64_t first = progress.redriven_to();
  for (; first > progress.redriven_from(); --first) {
    PISTE_ASSIGN_OR_RETURN(const stored::RedrivenRecord before, Read(first - 1));
    if (before.records() < records) break;
  }
  return first;
}

Record RecordOf(const stored::RedrivenRecord& redriven, std::string& headers) {
  for (const stored::RedrivenRecord::Header& header : redriven.headers())
    state::PackHeader(header.name(), OrNull(header.has_value(), header.value()), headers);
  return {OrNull(redriven.has_key(), redriven.key()),
          OrNull(redriven.has_value(), redriven.value()), headers, redriven.offset(),
          redriven.timestamp_ms()};
}

}  // namespace piste::engine
