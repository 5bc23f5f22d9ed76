#include "kafka/options.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "kafka/handles.h"
#include "nearest.h"

namespace piste::kafka {
namespace {

struct Reserved {
  std::string_view name;
  std::string_view reason;
};

constexpr std::string_view kWrites = "exactly-once needs idempotent writes that all replicas have";
constexpr std::string_view kOffsets = "offsets are committed with the state, in the journal";
constexpr std::string_view kGroup = "piste shares out partitions itself, under the app's --name";
constexpr std::string_view kBrokers = "use --brokers";

constexpr auto kReserved = std::to_array<Reserved>({
    {"acks", kWrites},
    {"request.required.acks", kWrites},
    {"enable.idempotence", kWrites},
    {"queuing.strategy", kWrites},
    {"delivery.report.only.error", kWrites},
    {"transactional.id", "each writer needs an id that is never used again"},
    {"isolation.level", "aborted records must never be processed"},
    {"enable.auto.commit", kOffsets},
    {"auto.commit.enable", kOffsets},
    {"enable.auto.offset.store", kOffsets},
    {"auto.offset.reset", "it would pass over lost records in silence. Use `start` or `skip`"},
    {"enable.partition.eof", "piste must know where each input ends"},
    {"consume.callback.max.messages", "piste bounds its own buffers"},
    {"statistics.interval.ms", "nothing reads the statistics, so they would pile up"},
    {"allow.auto.create.topics", "a misspelt or deleted topic must not be made up"},
    {"group.id", kGroup},
    {"group.instance.id", kGroup},
    {"group.protocol", kGroup},
    {"partitioner", "use the setting `partitioner`"},
    {"bootstrap.servers", kBrokers},
    {"metadata.broker.list", kBrokers},
    {"test.mock.num.brokers", kBrokers},
});

bool MayBeSecret(const std::string& name) {
  return std::ranges::any_of(std::array{"password", "secret", "key", "config", "assertion"},
                             [&](const char* word) { return absl::StrContains(name, word); });
}

// librdkafka lists its properties only as a table in Markdown, with the names in its first column.
std::vector<std::string> PropertyRows() {
  std::string table(size_t{256} << 10, '\0');
  if (FILE* stream = fmemopen(table.data(), table.size(), "w")) {
    rd_kafka_conf_properties_show(stream);
    std::fclose(stream);
  }
  std::vector<std::string> rows = absl::StrSplit(table.c_str(), '\n');
  std::erase_if(rows, [](const std::string& row) { return !absl::StrContains(row, " | "); });
  return rows;
}

std::vector<std::string> PropertyNames() {
  std::vector<std::string> names = PropertyRows();
  for (std::string& name : names) name.resize(name.find(' '));
  return names;
}

// librdkafka takes a topic's property with or without this prefix.
std::string WithoutTopicPrefix(const std::string& name) {
  return std::string(absl::StripPrefix(name, "topic."));
}

}  // namespace

std::string MainNameOf(const std::string& name) {
  constexpr std::string_view kAlias = "Alias for `";
  static const auto& rows = *new std::vector(PropertyRows());
  std::string bare = WithoutTopicPrefix(name);
  for (const std::string& row : rows) {
    if (!row.starts_with(bare + ' ') || !absl::StrContains(row, std::string(kAlias))) continue;
    const size_t start = row.find(kAlias) + kAlias.size();
    return row.substr(start, row.find('`', start) - start);
  }
  return bare;
}

void SetProperty(const std::string& name, const std::string& value, Properties& properties) {
  const std::string main_name = MainNameOf(name);
  std::erase_if(properties,
                [&](const auto& other) { return MainNameOf(other.first) == main_name; });
  properties[name] = value;
}

absl::Status CheckProperty(const std::string& name, const std::string& value) {
  if (const auto* reserved =
          std::ranges::find(kReserved, WithoutTopicPrefix(name), &Reserved::name);
      reserved != kReserved.end()) {
    return absl::InvalidArgumentError(fmt::format("it cannot be set: {}", reserved->reason));
  }
  std::array<char, 512> error{};
  const Conf conf(rd_kafka_conf_new());
  const auto result =
      rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size());
  if (result == RD_KAFKA_CONF_OK) return absl::OkStatus();
  if (result == RD_KAFKA_CONF_UNKNOWN) {
    return absl::InvalidArgumentError(
        fmt::format("librdkafka {} has no such property.{} See its CONFIGURATION.md",
                    rd_kafka_version_str(), Suggestion(name, PropertyNames())));
  }
  return absl::InvalidArgumentError(MayBeSecret(name) ? "librdkafka refuses its value"
                                                      : error.data());
}

int32_t PartitionOf(Partitioner partitioner, std::string_view key, int32_t partitions) {
  const auto hash = partitioner == Partitioner::kMurmur2 ? rd_kafka_msg_partitioner_murmur2
                    : partitioner == Partitioner::kFnv1a ? rd_kafka_msg_partitioner_fnv1a
                                                         : rd_kafka_msg_partitioner_consistent;
  return hash(nullptr, key.data(), key.size(), partitions, nullptr, nullptr);
}

}  // namespace piste::kafka
