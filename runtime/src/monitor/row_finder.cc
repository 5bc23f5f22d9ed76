#include "monitor/row_finder.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <utility>

#include "codec/json/document.h"
#include "codec/row_json.h"
#include "errors.h"

namespace piste::monitor {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kLongestWait(5);
constexpr std::chrono::milliseconds kNoticeClosingWithin(50);
constexpr auto kParameters =
    std::to_array<std::string_view>({"processor", "table", "key", "key_base64", "partition"});

std::optional<std::string> Get(const Parameters& parameters, const char* name) {
  const auto found = parameters.find(name);
  return found != parameters.end() ? std::optional(found->second) : std::nullopt;
}

// A parameter that is out of place may be a token, so none is repeated.
absl::Status CheckNames(const Parameters& parameters) {
  const auto is_proper = [&](const auto& parameter) {
    return std::ranges::count(kParameters, parameter.first) > 0 &&
           parameters.count(parameter.first) == 1;
  };
  if (std::ranges::all_of(parameters, is_proper) && parameters.contains("processor") &&
      parameters.contains("table")) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "expected /state?processor=P&table=T&key=K, each once and with nothing else but partition=N. "
      "A binary key goes as key_base64");
}

absl::StatusOr<std::string> KeyIn(const Parameters& parameters, const stored::State& table) {
  const std::optional<std::string> plain = Get(parameters, "key");
  std::optional<std::string> encoded = Get(parameters, "key_base64");
  if (table.kind() == stored::State::VALUE) {
    if (plain.value_or("").empty() && !encoded) return "";
    return absl::InvalidArgumentError(fmt::format("{} is a Value, and has no keys", table.name()));
  }
  if (plain.has_value() == encoded.has_value())
    return absl::InvalidArgumentError("give either key or key_base64");
  if (plain) return *plain;
  // In a query, a + that is not escaped arrives as a space.
  std::ranges::replace(*encoded, ' ', '+');
  std::string key;
  if (absl::Base64Unescape(*encoded, &key) || absl::WebSafeBase64Unescape(*encoded, &key))
    return key;
  return absl::InvalidArgumentError("key_base64 is not base64");
}

template <class Things, class NameOf>
std::string List(const Things& things, NameOf name_of) {
  std::string names;
  for (const auto& thing : things)
    names += fmt::format("{}{}", names.empty() ? "" : ", ", std::invoke(name_of, thing));
  return names.empty() ? "none" : names;
}

Response Hit(const PartitionId& partition, const stored::State& table,
             const std::vector<StoredRow>& rows) {
  const google::protobuf::Descriptor* message =
      google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(table.type());
  std::string json = fmt::format(R"({{"processor":"{}","partition":{},"table":"{}",)",
                                 partition.processor, partition.number, table.name());
  if (table.kind() != stored::State::WINDOWS) {
    // The row's members go on in the same object.
    return {200,
            json + codec::RowToJson(table, rows[0].key, rows[0].bytes, message).substr(1) + '\n'};
  }
  json += R"("windows":[)";
  for (const StoredRow& row : rows)
    json += codec::RowToJson(table, row.key, row.bytes, message) + ',';
  codec::json::Close(']', json);
  return {200, json + "}\n"};
}

Response Miss(const absl::Status& cause, const Picture& picture, const PartitionId& partition) {
  const engine::Seat* seat = picture.SeatOf(partition);
  if (seat != nullptr && seat->tenure == 0) {
    return MissResponse(421, fmt::format("another process owns {}", partition.ToString()), picture,
                        partition);
  }
  return MissResponse(
      503,
      fmt::format("{} cannot answer: {}. Ask again, or read the journal with `piste state get`",
                  partition.ToString(), Cause(cause)),
      picture, partition);
}

std::vector<engine::Member> OthersWhoRun(const std::string& processor, const engine::Fleet& fleet) {
  std::vector<engine::Member> members;
  for (const auto& [name, member] : fleet.members) {
    if (!member.leaving && member.processors.contains(processor)) members.push_back(member);
  }
  return members;
}

}  // namespace

Response RowFinder::Find(const Parameters& parameters) {
  const absl::Cleanup leave = [&] { --under_way_; };
  if (++under_way_ > kMostAtOnce)
    return Refusal(429, fmt::format("{} look-ups are under way. Ask again", kMostAtOnce));
  const std::shared_ptr<const Board::Layout> layout = board_.layout();
  if (layout->ownership == nullptr) return Refusal(503, "the app is starting");
  const std::string processor = Get(parameters, "processor").value_or("");
  if (!layout->processors.contains(processor)) {
    const auto others = OthersWhoRun(processor, *layout->ownership->fleet());
    if (!others.empty()) return ReferralResponse("other processes run that processor", others);
  }
  const absl::StatusOr<Query> query = Parse(parameters);
  return query.ok() ? Search(*query) : Refusal(400, Cause(query.status()));
}

absl::StatusOr<RowFinder::Query> RowFinder::Parse(const Parameters& parameters) const {
  PISTE_RETURN_IF_ERROR(CheckNames(parameters));
  const std::shared_ptr<const Board::Layout> layout = board_.layout();
  const auto processor = layout->processors.find(*Get(parameters, "processor"));
  if (processor == layout->processors.end()) {
    return absl::InvalidArgumentError(
        "there is no such processor. This process runs " +
        List(layout->processors, [](const auto& known) { return known.first; }));
  }
  const auto& [partitions, tables] = processor->second;
  const auto table = std::ranges::find(tables, *Get(parameters, "table"), &stored::State::name);
  if (table == tables.end()) {
    return absl::InvalidArgumentError(fmt::format(
        "there is no such table. {} has {}", processor->first, List(tables, &stored::State::name)));
  }
  absl::StatusOr<std::string> key = KeyIn(parameters, *table);
  if (!key.ok()) return key.status();

  Query query{processor->first, partitions, *table, *std::move(key)};
  const std::optional<std::string> given = Get(parameters, "partition");
  if (!given && (table->kind() != stored::State::VALUE || partitions == 1)) return query;
  int32_t& number = query.partition.emplace();
  if (given && absl::SimpleAtoi(*given, &number) && number >= 0 && number < partitions)
    return query;
  return absl::InvalidArgumentError(fmt::format("give a partition from 0 to {}", partitions - 1));
}

// The producers may use another partitioner, and a table's keys need not be the records'. So the
// key's own partition is only the first to be asked.
Response RowFinder::Search(const Query& query) const {
  const Picture picture = board_.TakePicture();
  const PartitionId home{query.processor, query.partition.value_or(kafka::PartitionOf(
                                              partitioner_, query.key, query.partitions))};
  const Found at_home = Ask(query, picture, {home}).at(home);
  if (at_home.ok() && !at_home->empty()) return Hit(home, query.table, *at_home);

  std::vector<PartitionId> others;
  for (int32_t number = 0; number < query.partitions && !query.partition; ++number) {
    if (number != home.number) others.push_back({query.processor, number});
  }
  std::vector<PartitionId> unsearched;
  for (const auto& [partition, found] : Ask(query, picture, others)) {
    if (!found.ok()) unsearched.push_back(partition);
    if (found.ok() && !found->empty()) return Hit(partition, query.table, *found);
  }
  return at_home.ok() ? MissResponse(404, "there is no such row", picture, home, unsearched)
                      : Miss(at_home.status(), picture, home);
}

std::map<PartitionId, Found> RowFinder::Ask(const Query& query, const Picture& picture,
                                            const std::vector<PartitionId>& partitions) const {
  const std::shared_ptr<const Board::Layout> layout = board_.layout();
  std::map<PartitionId, Found> answers;
  std::vector<std::shared_ptr<LookUp>> asked;
  for (const PartitionId& partition : partitions) {
    const Condition condition = picture.partitions.at(partition).condition;
    answers[partition] =
        absl::UnavailableError(condition < Condition::kRunning
                                   ? "nobody owns it just now"
                                   : fmt::format("its condition is \"{}\"", NameOf(condition)));
    if (condition != Condition::kRunning && condition != Condition::kRetrying) continue;
    const auto look_up = std::make_shared<LookUp>(
        LookUp{partition, query.table.name(), query.key, steady_clock::now()});
    const auto takes_it = [&](const auto& outpost) { return outpost->Ask(look_up); };
    if (std::ranges::any_of(layout->outposts, takes_it)) asked.push_back(look_up);
  }
  for (const auto& look_up : asked) answers[look_up->partition] = Await(*look_up);
  return answers;
}

Found RowFinder::Await(LookUp& look_up) const {
  const Time deadline = look_up.asked_at + kLongestWait;
  do {
    const Time until = std::min(deadline, steady_clock::now() + kNoticeClosingWithin);
    if (look_up.answered.wait_until(until) == std::future_status::ready)
      return look_up.answered.get();
  } while (!closed_ && steady_clock::now() < deadline);
  return absl::UnavailableError("no checkpoint has committed in time");
}

}  // namespace piste::monitor
