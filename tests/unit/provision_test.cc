// Setting up an app's topics on a cluster that is in flux, or that refuses.
#include "unit/scene.h"

namespace piste::test {
namespace {

// It lists a topic that it cannot describe, and lets none grow.
class AwkwardCatalog final : public engine::Catalog {
 public:
  absl::StatusOr<std::vector<std::string>> List() override { return Lines{"bank-Closed"}; }
  absl::StatusOr<engine::Topics> Describe(const Lines& names) override {
    return kafka.Describe(names);
  }
  absl::Status Create(const std::vector<engine::OwnTopic>& topics) override {
    return kafka.Create(topics);
  }
  absl::Status Grow(const std::string& name, int32_t /*partitions*/) override {
    return absl::PermissionDeniedError("cannot set up the topic " + name);
  }

  testing::MemoryKafka kafka;
};

TEST(Provision, NamesTheRightThatAJournalNeedsToGrow) {
  AwkwardCatalog catalog;
  catalog.kafka.CreateTopic("in", 3);
  catalog.kafka.CreateTopic("out", 1);
  catalog.kafka.CreateTopic("app.copy.journal", 2, "compact");
  EXPECT_ERROR(simulator::MakePlan(catalog, WithCopy()).status(),
               "app.copy.journal. Grant Alter on it, or give it 3 partitions");
}

TEST(Provision, IsTriedAgainForAnUndeclaredTopicThatIsListedButNotThere) {
  using Opened = Event<"Opened", std::string>;
  struct Listener : StreamProcessor<Opened> {
    absl::Status Process(const Opened&, Context&) override { return absl::OkStatus(); }
  };
  AwkwardCatalog catalog;
  catalog.kafka.CreateTopic("bank-Opened", 1);
  const auto plan = simulator::MakePlan(catalog, [](App& app) {
    app.Stream<Listener>(
        "p", {app.Register(Events<Opened>("bank", TopicPerEvent(Raw())).AndAllOthers())});
  });
  EXPECT_TRUE(engine::IsTransient(plan.status())) << plan.status();
}

}  // namespace
}  // namespace piste::test
