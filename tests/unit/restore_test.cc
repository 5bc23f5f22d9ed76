// What a new owner finds in the journal, and the journals that it refuses.
#include "engine/takeover/claims.h"
#include "piste_journal.pb.h"
#include "state/journal_keys.h"
#include "unit/scene.h"

namespace piste::test {
namespace {

using state::JournalKey;

const engine::TopicPartition kJournal{"app.sums.journal", 0};

class Restore : public Scene {
 protected:
  // Leaves x=1 in the journal.
  void RunOnce(const Wire& wire = WithSums()) {
    Send("x", 1);
    Stop(Start("A", wire));
    TakeStory();
  }

  // What a new owner publishes for x+2.
  std::string NextSum() {
    Send("x", 2);
    Stop(Start("Z"));
    return Read().back();
  }

  void Forge(const JournalKey& key, std::string_view value, const std::string& writer = "") {
    ASSERT_OK(kafka.Produce(writer, kJournal, {state::EncodeKey(key), value}).status());
  }

  void AlterPosition(const std::function<void(stored::Position&)>& alter) {
    stored::Position position;
    ASSERT_TRUE(position.ParseFromString(*kafka.Committed(kJournal).back().value));
    alter(position);
    Forge({JournalKey::kPosition}, position.SerializeAsString());
  }

  absl::Status Refusal(const Wire& wire = WithSums()) {
    Send("x", 2);
    const Actor& b = Start("B", wire);
    EXPECT_TRUE(b.exited());
    EXPECT_EQ(b.records(), 0U);
    return b.result();
  }
};

TEST_F(Restore, EndsOnAnEmptyJournal) { EXPECT_EQ(NextSum(), "x=2"); }

TEST_F(Restore, EndsAfterAnAbortedTransactionAndIgnoresIt) {
  RunOnce();
  kafka.InitWriter("dead");
  Forge({JournalKey::kRow, "sums", "x"}, Encoded(100), "dead");
  ASSERT_OK(kafka.EndTransaction("dead", false));
  EXPECT_EQ(NextSum(), "x=3");
}

TEST_F(Restore, WaitsForACommitWhoseMarkersAreLate) {
  Actor& a = Start("A");
  Send("x", 1);
  Run();
  markers_held = true;
  Stop(a);
  const Actor& b = Start("B");
  Run(seconds(3));
  EXPECT_EQ(b.records(), 0U);

  markers_held = false;
  Send("x", 2);
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=3"}));
}

TEST_F(Restore, IsNotHeldUpByTheOldOwnersOpenTransaction) {
  RunOnce();
  Actor& b = Start("B");
  b.stalled = {MemoryLog::kCommits};
  Send("x", 10);
  Run(seconds(1));
  for (int step = 0; step < 3; ++step) b.process->log->Advance(MemoryLog::kCommits);
  ASSERT_LT(kafka.StableOffset(kJournal), kafka.Measure(kJournal)->end);
  Kill(b);
  NextSum();
  EXPECT_EQ(Read(), (Lines{"x=1", "x=11", "x=13"}));
}

TEST_F(Restore, KeepsTheLastValueOfAKeySetErasedAndSetAgain) {
  RunOnce();
  Send("x", 10);
  Send("x", std::nullopt);
  Send("x", 100);
  Stop(Start("B"));
  EXPECT_EQ(NextSum(), "x=102");
}

TEST_F(Restore, KeepsADeletedKeyDeletedWhenItsTombstoneExpires) {
  RunOnce();
  Send("x", std::nullopt);
  Stop(Start("B"));
  kafka.Compact(kJournal, INT64_MAX, INT64_MAX);
  EXPECT_EQ(NextSum(), "x=2");
}

TEST_F(Restore, ReadsAgainWhenATombstoneExpiresUnderIt) {
  RunOnce();
  Send("x", std::nullopt);
  Stop(Start("B"));
  Actor& c = Launch("C");
  RunUntil("C reads app.sums.journal/0");
  c.process->log->Fetch(0, 2);  // The first start record, and x=1.
  kafka.Compact(kJournal, INT64_MAX, INT64_MAX);
  Send("x", 2);
  Run(seconds(1));
  EXPECT_THAT(TakeStory(), Contains("C reads app.sums.journal/0").Times(2));
  EXPECT_EQ(Read().back(), "x=2");
}

TEST_F(Restore, RefusesAVanishedJournal) {
  RunOnce();
  kafka.DeleteTopic(kJournal.topic);
  EXPECT_ERROR(Refusal(), "app.sums.journal is refused: it has been deleted or replaced");
}

TEST_F(Restore, RefusesAnotherAppsJournal) {
  RunOnce();
  AlterPosition([](stored::Position& position) { position.set_journal_id("foreign"); });
  EXPECT_ERROR(Refusal(), "deleted or replaced");
}

TEST_F(Restore, RefusesARowThatPisteDidNotWrite) {
  RunOnce();
  Forge({JournalKey::kRow, "sums", "y"}, Encoded(5));
  EXPECT_ERROR(Refusal(), "it holds 2 rows, but its last checkpoint counted 1");
}

TEST_F(Restore, RefusesARowThatDoesNotDecode) {
  RunOnce();
  Forge({JournalKey::kRow, "sums", "x"}, "?");
  EXPECT_ERROR(Refusal(), "1 rows of Table<int64> \"sums\" cannot be read");
}

TEST_F(Restore, RefusesADamagedPosition) {
  RunOnce();
  Forge({JournalKey::kPosition}, "\xff");
  EXPECT_ERROR(Refusal(), "its position record is damaged");
}

TEST_F(Restore, RefusesAJournalInANewerFormat) {
  RunOnce();
  AlterPosition([](stored::Position& position) { position.set_format(state::kFormat + 1); });
  EXPECT_ERROR(Refusal(), "Build with a newer piste");
}

TEST_F(Restore, RefusesClaimsInANewerFormat) {
  RunOnce();
  stored::Claim claim;
  claim.set_format(state::kFormat + 1);
  ASSERT_OK(kafka.Produce("", {"app.claims", 0}, {"claim/sums/0/new", claim.SerializeAsString()})
                .status());
  EXPECT_ERROR(Refusal(), "Build with a newer piste");
}

TEST_F(Restore, RefusesARenamedProcessor) {
  RunOnce();
  EXPECT_ERROR(Refusal(WithSums(nullptr, "renamed")), "\"renamed\" is new, while \"sums\" has run");
}

TEST_F(Restore, AcceptsANewProcessorBesideTheOldOne) {
  RunOnce();
  Stop(Start("B", [](App& app) {
    WithSums()(app);
    WithCopy()(app);
  }));
  EXPECT_EQ(Read(), (Lines{"x=1", "x=1"}));
}

TEST_F(Restore, RefusesAnotherInput) {
  RunOnce();
  kafka.CreateTopic("other", 1);
  const Wire rewired = [](App& app) {
    app.Stream<Sums>("sums", {app.Register<int64_t>("other")}, app.Register<int64_t>("out"));
  };
  EXPECT_ERROR(Refusal(rewired), "built from the topic in, which is no longer an input");
}

class TextSums : public StreamProcessor<int64_t> {
 public:
  absl::Status Process(const int64_t&, Context&) override { return absl::OkStatus(); }

 private:
  Table<std::string> sums_{this, "sums"};
};

TEST_F(Restore, RefusesStateOfAnotherType) {
  RunOnce();
  EXPECT_ERROR(
      Refusal([](App& app) { app.Stream<TextSums>("sums", {app.Register<int64_t>("in")}); }),
      "it holds Table<int64> \"sums\", but the processor declares Table<bytes> \"sums\"");
}

TEST_F(Restore, RefusesStateThatIsNoLongerDeclared) {
  RunOnce();
  const Wire stateless = [](App& app) {
    app.Stream<Copy>("sums", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
  };
  EXPECT_ERROR(Refusal(stateless), "declares no state of that name");
}

TEST_F(Restore, RefusesStateAfterItsInputHasGainedPartitions) {
  RunOnce();
  ASSERT_OK(kafka.Grow("in", 2));
  EXPECT_ERROR(Plan(WithSums()).status(), "keys have moved");
  ASSERT_OK(kafka.Grow(kJournal.topic, 2));
  EXPECT_ERROR(Start("B", WithSums(), {{"partition", "0"}}).result(), "keys have moved");
}

TEST_F(Restore, RefusesOwnTopicsThatRetentionWouldCut) {
  kafka.CreateTopic(kJournal.topic, 1, "compact,delete");
  EXPECT_ERROR(Plan(WithSums()).status(), "app.sums.journal has cleanup.policy=compact,delete");
  kafka.DeleteTopic("app.claims");
  kafka.CreateTopic("app.claims", 1, "delete");
  EXPECT_ERROR(Plan(WithCopy()).status(), "app.claims has cleanup.policy=delete");
}

}  // namespace
}  // namespace piste::test
