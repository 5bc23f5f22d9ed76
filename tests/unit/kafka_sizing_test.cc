// How much a producer sends at once, and how many replicas a topic gets.
#include <gtest/gtest.h>

#include <string>

#include "kafka/admin.h"
#include "kafka/producing.h"
#include "kafka/ration.h"

namespace piste::kafka {
namespace {

TEST(Ration, ATopicWithASmallLimitHoldsBackOnlyItself) {
  const engine::Topics topics{{"small", {.partitions = 1, .max_record_bytes = 2000}},
                              {"usual", {.partitions = 1, .max_record_bytes = 1'040'000}}};
  const size_t batch_bytes =
      std::stoul(ProducerRole(topics, Pace::kInRounds, "writer").defaults.at("batch.size"));
  const auto admitted = [&](const std::string& topic, size_t record_bytes) {
    Ration ration({.records = 16'000, .bytes = batch_bytes});
    Ration::OfTopic& share = ration.For(topic, 1, topics.at(topic).max_record_bytes);
    const std::string value(record_bytes, 'x');
    int count = 0;
    while (share.Admit({.value = value}, 0)) ++count;
    return count;
  };
  EXPECT_EQ(admitted("small", 976), 2);
  EXPECT_EQ(admitted("small", 2000), 1);
  EXPECT_EQ(admitted("usual", 976), 1000);
  EXPECT_EQ(admitted("usual", 900'000), 5);
}

TEST(Replicas, CountBrokersThatAreDown) {
  const auto replicas = [](const char* usual, const char* of_transaction_log, int live_brokers) {
    return ReplicasFor({{"default.replication.factor", usual},
                        {"transaction.state.log.replication.factor", of_transaction_log}},
                       live_brokers);
  };
  EXPECT_EQ(replicas("1", "1", 1), 1);
  EXPECT_EQ(replicas("1", "3", 2), 3);
  EXPECT_EQ(replicas("1", "5", 9), 3);
  EXPECT_EQ(replicas("4", "3", 9), 4);
  EXPECT_EQ(ReplicasFor({}, 2), 2);
}

}  // namespace
}  // namespace piste::kafka
