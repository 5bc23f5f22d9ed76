// Named events on real servers.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <optional>

#include "service/planning/blueprint.h"
#include "service/process/partition_watch.h"
#include "support/child.h"
#include "support/embedded.h"
#include "unit/open_app.h"
#include "unit/scratch_folder.h"

namespace piste::real {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

Message Enveloped(const std::string& name, const std::string& uuid, const std::string& data) {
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

  const Message deposit = Enveloped("deposit", "d-1", R"({"cents":100})");
  kafka.Send(topic("billing"), {deposit, Enveloped("audit", "a-1", "null")});
  kafka.Send(topic("orders"), {Enveloped("place_order", "o-1", R"({"id":"book","cents":70})")});
  EXPECT_THAT(
      *kafka.Read(topic("outcomes"), 1).at(0).value,
      AllOf(HasSubstr(R"("name":"order_paid")"), HasSubstr(R"("data":{"id":"book","cents":70})")));

  billing->End(SIGKILL);
  kafka.Send(topic("billing"), {deposit});
  kafka.Send(topic("orders"), {Enveloped("place_order", "o-2", R"({"id":"lamp","cents":70})")});
  billing.emplace(start_billing);
  const std::vector<Message> outcomes = kafka.Read(topic("outcomes"), 2);
  ASSERT_EQ(outcomes.size(), 2U);
  EXPECT_THAT(*outcomes[1].value,
              HasSubstr(R"("data":{"order_id":"lamp","reason":"not enough credit"})"));

  const std::vector<Message> receipts = kafka.Read(topic("receipts"), 2);
  ASSERT_EQ(receipts.size(), 2U);
  EXPECT_THAT(*receipts[1].value, AllOf(HasSubstr(R"("name":"event.error.charge")"),
                                        HasSubstr(R"("correlation_id":"ann/lamp")")));
  EXPECT_EQ(kafka.Read(topic("billing") + ".billing.dead-letters", 1).size(), 1U);
  EXPECT_EQ(shop.End(SIGTERM), 0);
  EXPECT_EQ(billing->End(SIGTERM), 0);
}

using Opened = Event<"Opened", std::string>;

class Auditor : public StreamProcessor<Opened, Unknown> {
 public:
  explicit Auditor(Topic<std::string> log) : log_(std::move(log)) {}

  absl::Status Process(const Opened& event, Context& context) override {
    return context.Publish(log_, "k", event.data);
  }
  absl::Status Process(const Unknown& event, Context& context) override {
    return context.Publish(log_, "k", event.meta.name + " " + std::string(*event.value));
  }

 private:
  Topic<std::string> log_;
};

using AllOfAService = Embedded;

TEST_F(AllOfAService, NewTopicsAreFoundAndKeepTheirPlaceWithAnOwnerThatLacksThem) {
  const std::string log = NewTopic();
  const auto wire = [&](App& app) {
    const Events<Opened> service(name_, TopicPerEvent(Raw()));
    app.Stream<Auditor>("p", {app.Register(service.AndAllOthers())},
                        app.Register<std::string>(log));
  };
  const std::string opened = name_ + "-Opened";
  const std::string closed = name_ + "-Closed";
  kafka_.CreateTopic(opened, 1);
  {
    App app(name_, {"--set=log.level=warning"});
    wire(app);
    Must(app.Start());
    kafka_.CreateTopic(closed, 2);
    kafka_.Send(closed, {{"k", "a", 0}, {"k", "b", 1}});
    EXPECT_THAT(Values(log, 2), UnorderedElementsAre("Closed a", "Closed b"));
  }
  kafka_.Send(opened, {{"k", "c"}});
  kafka_.Send(closed, {{"k", "d", 0}});
  {
    App app(name_, until_end_);
    wire(app);
    app.Register<std::string>(closed);  // So that it is no input of this process.
    ASSERT_EQ(Run(app), absl::OkStatus());
    EXPECT_EQ(Values(log, 3).size(), 3U);
  }
  App app(name_, until_end_);
  wire(app);
  ASSERT_EQ(Run(app), absl::OkStatus());
  EXPECT_THAT(Values(log, 4), UnorderedElementsAre("Closed a", "Closed b", "c", "Closed d"));
}

TEST_F(AllOfAService, EachPartitionOfANewTopicIsToHaveAWorker) {
  test::OpenApp app(name_, until_end_);
  const Events<Opened> events(name_, TopicPerEvent(Raw()));
  app.Stream<Auditor>("p", {app.Register(events.AndAllOthers())},
                      app.Register<std::string>(NewTopic()));
  kafka_.CreateTopic(name_ + "-Opened", 1);
  const service::PartitionWatch watch(app.blueprint().settings,
                                      Must(service::Draft(app.blueprint())),
                                      [](engine::Severity, const std::string&) {});
  Await("the declared topic", [&] { return Must(watch.partitions()).size() == 1; });
  kafka_.CreateTopic(name_ + "-Closed", 3);
  Await("the new topic", [&] { return Must(watch.partitions()).size() > 1; });
  EXPECT_EQ(Must(watch.partitions()), (std::set<int32_t>{0, 1, 2}));
}

}  // namespace
}  // namespace piste::real
