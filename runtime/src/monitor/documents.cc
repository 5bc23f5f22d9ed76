#include "monitor/documents.h"

#include <absl/strings/ascii.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace piste::monitor {
namespace {

using Json = nlohmann::ordered_json;

Response Respond(int status, const Json& json) {
  return {status, json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'};
}

Json Name(const PartitionId& id) { return {{"processor", id.processor}, {"partition", id.number}}; }

Json Describe(const engine::Member& member) {
  Json json{{"host", member.host}, {"pid", member.pid}};
  if (!member.http.empty()) json["http"] = member.http;
  return json;
}

Json OwnerOf(const Picture& picture, const PartitionId& id) {
  const engine::Seat* seat = picture.SeatOf(id);
  if (seat == nullptr) return nullptr;
  const bool self = seat->tenure != 0;
  const auto member = picture.fleet->members.find(self ? picture.fleet->self : seat->member);
  Json json = member != picture.fleet->members.end() ? Describe(member->second)
                                                     : Json{{"name", seat->holder}};
  json["self"] = self;
  return json;
}

Json StandbysOf(const Picture& picture, const PartitionId& id) {
  const engine::Seat* seat = picture.SeatOf(id);
  Json standbys = Json::array();
  for (const auto& [name, member] : picture.fleet->members) {
    const bool self = name == picture.fleet->self;
    const bool owner = seat != nullptr && (seat->tenure != 0 ? self : name == seat->member);
    if (owner || !member.copies.contains(id)) continue;
    Json& json = standbys.emplace_back(Describe(member));
    json["self"] = self;
    json["warm"] = member.copies.at(id) == engine::Warmth::kWarm;
  }
  return standbys;
}

Json Describe(const Picture& picture, const PartitionId& id, bool trusted) {
  const PartitionStatus& status = picture.partitions.at(id);
  Json json = Name(id);
  json["condition"] = NameOf(status.condition);
  if (trusted && !status.cause.empty()) json["cause"] = status.cause;
  if (status.condition == Condition::kRestoring || status.condition == Condition::kWarming)
    json["restored"] = std::floor(status.share_restored * 1000) / 1000;
  if (status.condition >= Condition::kRestoring && status.calling_since != Time::max()) {
    json["call_ms"] = (picture.taken_at - status.calling_since) / std::chrono::milliseconds(1);
  }
  return json;
}

Json DescribeFully(const Picture& picture, const PartitionId& id, bool trusted) {
  const PartitionStatus& status = picture.partitions.at(id);
  Json json = Describe(picture, id, trusted);
  json["owner"] = OwnerOf(picture, id);
  json["standbys"] = StandbysOf(picture, id);
  if (status.owned()) json["records"] = status.records;
  if (status.lag) json["lag"] = *status.lag;
  if (status.has_copy) {
    json["rows"] = status.rows;
    json["memory_bytes"] = status.memory_bytes;
  }
  return json;
}

Json Describe(const Incident& incident, bool trusted) {
  Json json = incident.partition.processor.empty() ? Json::object() : Name(incident.partition);
  json["at_ms"] = absl::ToUnixMillis(incident.at);
  json["outcome"] = NameOf(incident.outcome);
  json["times"] = incident.times;
  if (!incident.topic.empty()) {
    json["topic"] = incident.topic;
    json["offset"] = incident.offset;
  }
  if (trusted) json["message"] = incident.message;
  return json;
}

Json TablesOf(const Board::Layout& layout) {
  Json tables = Json::array();
  for (const auto& [name, processor] : layout.processors) {
    for (const stored::State& table : processor.tables) {
      tables.push_back({{"processor", name},
                        {"table", table.name()},
                        {"kind", absl::AsciiStrToLower(stored::State::Kind_Name(table.kind()))},
                        {"type", table.type()}});
    }
  }
  return tables;
}

}  // namespace

Response Refusal(int status, std::string_view error) { return Respond(status, {{"error", error}}); }

Response ProbeResponse(Probe probe, const Picture& picture, bool trusted) {
  const Health health = picture.health();
  Json json{{"status", health.status}, {"partitions", Json::array()}};
  for (const auto& [id, status] : picture.partitions) {
    if (status.condition > Condition::kRunning)
      json["partitions"].push_back(Describe(picture, id, trusted));
  }
  return Respond((probe == Probe::kAlive ? health.alive : health.ready) ? 200 : 503, json);
}

Response StatusResponse(const std::string& app, const Board& board, bool trusted) {
  const Picture picture = board.TakePicture();
  Json json{{"app", app},
            {"status", picture.health().status},
            {"trusted", trusted},
            {"tables", TablesOf(*board.layout())}};
  for (const char* list : {"members", "partitions", "errors", "history"})
    json[list] = Json::array();
  for (const auto& [name, member] : picture.fleet->members) {
    if (!member.borrowed.empty()) continue;  // It is a command.
    json["members"].emplace_back(Describe(member))["self"] = name == picture.fleet->self;
  }
  for (const auto& [id, status] : picture.partitions)
    json["partitions"].push_back(DescribeFully(picture, id, trusted));
  for (const Incident& incident : board.incidents())
    json["errors"].push_back(Describe(incident, trusted));
  for (const Moment& moment : board.history()) {
    json["history"].push_back({absl::ToUnixMillis(moment.at),
                               std::round(moment.records_per_second * 10) / 10, moment.lag});
  }
  return Respond(200, json);
}

Response MissResponse(int status, std::string_view error, const Picture& picture,
                      const PartitionId& partition, const std::vector<PartitionId>& unsearched) {
  Json json{{"error", error}};
  json.update(Name(partition));
  json["owner"] = OwnerOf(picture, partition);
  for (const PartitionId& id : unsearched)
    json["unsearched"].push_back({{"partition", id.number}, {"owner", OwnerOf(picture, id)}});
  return Respond(status, json);
}

Response ReferralResponse(std::string_view error, const std::vector<engine::Member>& members) {
  Json json{{"error", error}};
  for (const engine::Member& member : members) json["run_by"].push_back(Describe(member));
  return Respond(421, json);
}

}  // namespace piste::monitor
