// A standby that reads the journal a little at a time still gets warm.
#include "unit/scene.h"

namespace piste::test {
namespace {

const engine::TopicPartition kFollowed{"app.sums.journal", 0};

class Following : public Scene {
 protected:
  void Checkpoint(std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) Send(key, 1);
    Run(seconds(2));
  }

  // Steps a new standby only when it has news or wishes it. Gives whether it comes to rest, warm.
  bool GetsWarm(size_t records_per_fetch, size_t table_bytes = size_t{1} << 20) {
    engine::Plan plan = Plan(WithSums()).value();
    plan.policy.table_bytes = table_bytes;
    testing::MemoryFiles files;
    testing::MemoryProcess standby(
        plan, "Z", std::make_unique<MemoryLog>(kafka, kafka::Partitioner::kMurmur2), zookeeper,
        [](engine::Severity, const std::string&) {}, &files);
    const engine::Time now;
    bool news = true;
    for (int steps = 0; news && steps < 1000; ++steps) {
      news = standby.worker.Step(now, [] { return false; }).step_by <= now;
      news |= standby.ownership.Sync(now);
      news |= standby.disk->Settle();
      MemoryLog& log = *standby.log;
      for (; log.busy(MemoryLog::kMeasures); news = true) log.Advance(MemoryLog::kMeasures);
      if (log.inboxes() > 0) news |= log.Fetch(0, records_per_fetch);
    }
    const engine::Replica* replica = standby.worker.slots().front().replica();
    return !news && replica != nullptr && replica->warm();
  }
};

TEST_F(Following, GoesPastAStartRecordWhosePositionIsCompactedAway) {
  Actor& first = Start("A");
  Checkpoint({"x"});
  Stop(first);
  Start("B");
  Checkpoint({"y"});
  kafka.Compact(kFollowed, INT64_MAX);
  EXPECT_TRUE(GetsWarm(1));
}

TEST_F(Following, GoesPastACheckpointThatTheCleanerHasTakenRowsFrom) {
  Start("A");
  Checkpoint({"x", "y"});
  const int64_t first_position = kafka.Committed(kFollowed).back().offset;
  Checkpoint({"x"});
  kafka.Compact(kFollowed, INT64_MAX, 0, first_position);
  EXPECT_TRUE(GetsWarm(1));
}

TEST_F(Following, IsTriedAgainLaterIfTheJournalDoesNotAddUp) {
  Start("A");
  Checkpoint({"x"});
  const std::string stray("Rsums\0stray", 11);
  ASSERT_OK(kafka.Produce("", kFollowed, {.key = stray, .value = Encoded(1)}).status());
  Checkpoint({"x"});
  Start("B");
  Run(seconds(5));
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("warm standby"))));
  ASSERT_OK(kafka.Produce("", kFollowed, {.key = stray}).status());
  Checkpoint({"x"});
  Run(seconds(30));
  EXPECT_THAT(TakeStory(), Contains("B logs sums/0: warm standby, with 1 rows"));
}

TEST_F(Following, GoesOnOnceItsRowsHaveSpilled) {
  Start("A");
  for (int key = 0; key < 40; ++key) Send(std::to_string(key), 1);
  Run(seconds(2));
  EXPECT_TRUE(GetsWarm(30, 100));
}

}  // namespace
}  // namespace piste::test
