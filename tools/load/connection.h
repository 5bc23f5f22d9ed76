// What the clients in client.h share.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "load/client.h"

namespace load {

using Config = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;
using ErrorText = std::array<char, 512>;

struct Extent {
  int64_t start = 0;
  int64_t end = 0;  // The last stable offset.
};

[[noreturn]] void Fail(std::string_view action, std::string_view cause);

Config MakeConfig(Properties properties);
Client Connect(rd_kafka_type_t type, Config config);
TopicHandle OpenTopic(rd_kafka_t* client, const std::string& name);
int CountPartitions(rd_kafka_t* client, const std::string& name);
Extent QueryExtent(rd_kafka_t* client, const std::string& topic, int partition);

}  // namespace load
