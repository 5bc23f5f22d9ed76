// The app that the simulator runs. "ledger" keeps a row for each key, from two inputs, and
// publishes an entry for each record. "audit" reads those entries, and publishes a digest of each
// key's history. Every output depends on all that came before it, so any slip shows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <piste/app.h>

#include "simulator/dice.h"

namespace piste::simulator {

inline constexpr const char* kCommands = "commands";
inline constexpr const char* kAmounts = "amounts";
inline constexpr const char* kEntries = "entries";
inline constexpr const char* kAudits = "audits";

// Commands that concern the whole table: make many rows, erase most, and only look.
inline constexpr std::string_view kSow = "sow";
inline constexpr std::string_view kWeed = "weed";
inline constexpr std::string_view kSurvey = "survey";
inline constexpr int kSownRows = 24;

void WireLedger(App& app);

// The value of a new input record. A tombstone erases its key's row.
std::optional<std::string> InventValue(std::string_view topic, bool large_rows, Dice& dice);
// Whether the ledger fails on a record with this value.
bool Fails(std::string_view topic, const std::optional<std::string>& value);

// What the ledger publishes for a record.
struct Entry {
  static std::optional<Entry> Parse(const std::string& text);
  std::string ToString() const;

  int32_t partition = 0;
  int64_t number = 0;  // From 1, in the order of processing.
  std::string topic;
  int64_t offset = 0;
  size_t rows = 0;
  size_t former_row = 0;  // A digest of the key's row, or for a survey of all rows.
};

// The arithmetic, which the model shares.
size_t Digest(std::string_view bytes);
std::string NextRow(std::string_view row, std::string_view command);
std::string SownKey(std::string_view key, int number);
bool IsWeed(std::string_view row);
// It does not depend on the order of the rows.
template <class Rows>
std::string Survey(const Rows& rows) {
  size_t sum = 0;
  for (const auto& [key, row] : rows) sum += Digest(key) * (Digest(row) | 1);
  return std::to_string(sum);
}
std::string AmountCommand(int64_t amount);

}  // namespace piste::simulator
