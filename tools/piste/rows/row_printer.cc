#include "rows/row_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "codec/row_json.h"
#include "records/value.h"

namespace piste::command {
namespace {

namespace json = codec::json;

constexpr size_t kBytesPerTable = size_t{1} << 20;
constexpr auto kColumns =
    std::to_array<const char*>({"processor", "partition", "state", "key", "start", "end", "late",
                                "due", "changed", "value", "sessions"});

// A table escapes bytes in its own way, which is easier to read than base64.
std::map<std::string, Cell> CellsOf(const std::string& row) {
  const absl::StatusOr<json::Element> root = json::Parser::OfThisThread().Parse(row);
  if (!root.ok()) return {{"value", Json{row}}};  // It is beyond the parser's limits.
  std::map<std::string, Cell> cells;
  const json::Object members = *json::As<json::Object>(*root);
  for (const auto [name, member] : members) {
    Cell& cell = cells[std::string(name.substr(0, name.find("_base64")))];
    if (name.ends_with("_base64")) {
      cell = *json::Base64(member);
    } else if (const auto text = json::As<std::string_view>(member)) {
      cell = std::string(*text);
    } else if (const auto number = json::As<int64_t>(member); number && name != "value") {
      cell = *number;
    } else {
      cell = Json{json::ExactText(row, name, member)};
    }
  }
  return cells;
}

}  // namespace

void RowPrinter::Print(const engine::PartitionId& partition, const stored::State& state,
                       std::string_view key, std::string_view bytes) {
  ++printed_;
  const std::string row =
      fmt::format(R"({{"processor":{},"partition":{},"state":{},{})",
                  json::Quoted(partition.processor), partition.number, json::Quoted(state.name()),
                  codec::RowToJson(state, key, bytes, MessageOf(state)).substr(1));
  if (console_.json()) return console_.Print(Json{row});
  waiting_.push_back(CellsOf(row));
  waiting_bytes_ += row.size();
  if (waiting_bytes_ > kBytesPerTable) PrintTable();
}

const google::protobuf::Descriptor* RowPrinter::MessageOf(const stored::State& state) {
  const std::string& type = state.type();
  const auto [entry, is_new] = messages_.try_emplace(type);
  if (!is_new || type == "bytes" || type == "json" || NumberValue(type) != nullptr)
    return entry->second;
  entry->second = protos_.Find(type);
  if (entry->second == nullptr) {
    console_.Note(fmt::format(R"("{}" holds {}. If that is a message, give its file with --proto.)",
                              state.name(), type));
  }
  return entry->second;
}

void RowPrinter::PrintTable() {
  if (waiting_.empty()) return;
  Table table;
  table.rows.resize(waiting_.size());
  for (const std::string column : kColumns) {
    if (std::ranges::none_of(waiting_, [&](const auto& row) { return row.contains(column); }))
      continue;
    table.columns.push_back(column);
    for (size_t i = 0; i < waiting_.size(); ++i)
      table.rows[i].push_back(std::move(waiting_[i][column]));
  }
  console_.Print(table);
  waiting_.clear();
  waiting_bytes_ = 0;
}

}  // namespace piste::command
