// What the user may choose about the Kafka clients.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/numbers.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace piste::kafka {

using Properties = std::map<std::string, std::string>;

enum class Partitioner { kMurmur2, kFnv1a, kCrc32 };

struct Options {
  std::string brokers;
  Properties properties;
  Partitioner partitioner = Partitioner::kMurmur2;
};

inline absl::Status NoBrokers() {
  return absl::InvalidArgumentError(
      "no broker is named. Give --brokers HOST:PORT, or set KAFKA_BROKERS");
}

template <class Number>
Number NumberOr(const std::string& text, Number fallback) {
  Number number;
  return absl::SimpleAtoi(text, &number) ? number : fallback;
}

// librdkafka has several names for some properties.
std::string MainNameOf(const std::string& name);

// In place of any earlier value, also one under another of librdkafka's names for it.
void SetProperty(const std::string& name, const std::string& value, Properties& properties);

// Refuses a property that librdkafka would refuse, or that would break the guarantee. The error
// never holds a secret.
absl::Status CheckProperty(const std::string& name, const std::string& value);

// For a key that is not null.
int32_t PartitionOf(Partitioner partitioner, std::string_view key, int32_t partitions);

}  // namespace piste::kafka
