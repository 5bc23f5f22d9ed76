// The example's two services, as processes on real servers.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <optional>

#include "support/child.h"
#include "support/cluster.h"
#include "support/kafka_client.h"
#include "unit/scratch_folder.h"

namespace piste::real {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

Message Event(const std::string& name, const std::string& uuid, const std::string& data) {
  return {"ann",
          fmt::format(R"({{"meta":{{"name":"{}","uuid":"{}"}},"data":{}}})", name, uuid, data)};
}

TEST(Checkout, TwoServicesTalkByEventsAcrossAKill) {
  const std::string name = UniqueName();
  const test::ScratchFolder folder;
  KafkaClient kafka;
  const auto topic = [&](const std::string& own) { return name + "-" + own; };
  for (const char* own : {"orders", "billing", "receipts", "outcomes"})
    kafka.CreateTopic(topic(own), 1);
  const auto command = [&](const char* program, const std::string& service,
                           const std::vector<std::string>& topics) {
    std::vector<std::string> words{program, "--name=" + topic(service), "--threads=1",
                                   "--state-dir=" + folder.path().string()};
    for (const std::string& own : topics)
      words.push_back(fmt::format("--set=events.{}.topic={}", own, topic(own)));
    return words;
  };
  const auto start_billing = command(BILLING_PROGRAM, "billing", {"billing", "receipts"});
  std::optional<Child> billing(start_billing);
  Child shop(command(SHOP_PROGRAM, "shop", {"orders", "billing", "receipts", "outcomes"}));

  const Message deposit = Event("deposit", "d-1", R"({"cents":100})");
  kafka.Send(topic("billing"), {deposit, Event("audit", "a-1", "null")});
  kafka.Send(topic("orders"), {Event("place_order", "o-1", R"({"id":"book","cents":70})")});
  EXPECT_THAT(
      *kafka.Read(topic("outcomes"), 1).at(0).value,
      AllOf(HasSubstr(R"("name":"order_paid")"), HasSubstr(R"("data":{"id":"book","cents":70})")));

  billing->End(SIGKILL);
  kafka.Send(topic("billing"), {deposit});
  kafka.Send(topic("orders"), {Event("place_order", "o-2", R"({"id":"lamp","cents":70})")});
  billing.emplace(start_billing);
  const std::vector<Message> outcomes = kafka.Read(topic("outcomes"), 2);
  ASSERT_EQ(outcomes.size(), 2U);
  EXPECT_THAT(*outcomes[1].value,
              HasSubstr(R"("data":{"order_id":"lamp","reason":"not enough credit"})"));

  const std::vector<Message> receipts = kafka.Read(topic("receipts"), 2);
  ASSERT_EQ(receipts.size(), 2U);
  EXPECT_THAT(*receipts[1].value, AllOf(HasSubstr(R"("name":"event.error.charge")"),
                                        HasSubstr(R"("correlation_id":"lamp")")));
  EXPECT_EQ(kafka.Read(topic("billing") + ".billing.dead-letters", 1).size(), 1U);
  EXPECT_EQ(shop.End(SIGTERM), 0);
  EXPECT_EQ(billing->End(SIGTERM), 0);
}

}  // namespace
}  // namespace piste::real
