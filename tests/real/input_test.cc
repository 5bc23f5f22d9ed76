// Where reading starts, how far it has got, and what happens when the input is not as it should be.
#include <fmt/core.h>

#include "support/bank.h"

namespace piste::real {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Input : public Bank {
 protected:
  // Payments that must never count.
  void SendStrays(int count) { kafka_.Send(input_, std::vector<Message>(count, {"stray", ""})); }

  void LoseTenRecords() {
    SendStrays(10);
    kafka_.DeleteRecordsBefore(input_, 0, kafka_.End(input_, 0));
  }

  void Recreate(int payments) {
    kafka_.DeleteTopic(input_);
    kafka_.CreateTopic(input_, kPartitions);
    kafka_.Send(input_, Payments(payments, 0));
  }

  void ExpectStopThenSkip(Child& bank, const std::string& cause) {
    bank.AwaitOutput("balances/0: stopped");
    EXPECT_THAT(bank.output(), AllOf(HasSubstr(cause), HasSubstr(Skip(0, kFirstPayments))));
    EXPECT_EQ(bank.End(SIGTERM), 1);
    EXPECT_EQ(std::ssize(kafka_.Read(output_)), kFirstPayments);
    EXPECT_EQ(RunToEnd({"--set", Skip(0, kFirstPayments)}), 0);
    ExpectEachCountedOnce();
  }

  static constexpr int kFirstPayments = 20;
};

TEST_F(Input, TheGroupShowsNoLagWhenIdleOnTransactionalInput) {
  Child bank = Launch();
  KafkaClient committer(UniqueName());
  committer.Send(input_, Payments(10, 0));
  committer.EndTransaction(true);
  KafkaClient aborter(UniqueName());
  aborter.Send(input_, {{"aborted", "", 0}, {"aborted", "", 1}});
  aborter.EndTransaction(false);

  const std::string group = name_ + ".balances";
  Await("the group to pass the markers", [&] {
    return kafka_.GroupOffset(group, input_, 0) == 13 && kafka_.GroupOffset(group, input_, 1) == 2;
  });
  EXPECT_EQ(kafka_.End(input_, 0), 13);
  ExpectEachCountedOnce();
}

TEST_F(Input, StartLatestPassesOverOldRecordsOnlyTheFirstTime) {
  SendStrays(10);
  ASSERT_EQ(RunToEnd({"--set=start=latest"}), 0);
  Pay(10);
  ASSERT_EQ(RunToEnd({"--set=start=latest"}), 0);
  ExpectEachCountedOnce();
}

TEST_F(Input, ABadRecordStopsOnlyItsPartition) {
  Pay(5);
  kafka_.Send(input_, {{"bad", "\xff\xff"}});
  Pay(5);
  Child bank = Launch({"--until-end"});
  EXPECT_EQ(bank.Wait(), 1);
  EXPECT_THAT(bank.output(), HasSubstr(fmt::format("topic {} partition 0 offset 5", input_)));
  EXPECT_EQ(kafka_.Read(output_).size(), 15U);

  EXPECT_EQ(RunToEnd({"--set", Skip(0, 5)}), 0);
  ExpectEachCountedOnce();
}

TEST_F(Input, RetentionPassesAStoppedApp) {
  kafka_.Send(input_, Payments(kFirstPayments, 0));
  ASSERT_EQ(RunToEnd(), 0);
  LoseTenRecords();
  kafka_.Send(input_, Payments(5, 0));
  Child bank = Launch();
  ExpectStopThenSkip(bank, "10 records (offsets 20 to 29)");
}

TEST_F(Input, RetentionThatRemovesOnlyProcessedRecordsIsHarmless) {
  kafka_.Send(input_, Payments(kFirstPayments, 0));
  ASSERT_EQ(RunToEnd(), 0);
  kafka_.DeleteRecordsBefore(input_, 0, kFirstPayments);
  Pay(5);
  EXPECT_EQ(RunToEnd(), 0);
  ExpectEachCountedOnce();
}

// The app is frozen so that the change falls between two of its fetches, and keeps its seats.
class RunningInput : public Input {
 protected:
  RunningInput() {
    kafka_.Send(input_, Payments(kFirstPayments, 0));
    ExpectEachCountedOnce();
    bank_.Signal(SIGSTOP);
    bank_.AwaitFrozen();
    // Nothing shows that the fetch in flight has been answered, and a busy broker's timer is late.
    AwaitSilence(std::chrono::milliseconds(250));
  }

  static void AwaitSilence(Clock::duration silence) {
    const auto end = Clock::now() + silence;
    Await("the silence to pass", [&] { return Clock::now() >= end; });
  }

  // The fetch in flight is answered soon, and so holds nothing that is sent later.
  Child bank_ = Launch({"--set=zookeeper.session_timeout=30s", "--set=kafka.fetch.wait.max.ms=1"});
};

TEST_F(RunningInput, RetentionPassesIt) {
  LoseTenRecords();
  kafka_.Send(input_, Payments(5, 0));
  bank_.Signal(SIGCONT);
  ExpectStopThenSkip(bank_, "10 records (offsets 20 to 29)");
}

TEST_F(RunningInput, ItsTopicIsMadeAgainShorter) {
  Recreate(kFirstPayments / 2);
  bank_.Signal(SIGCONT);
  ExpectStopThenSkip(bank_, "deleted and made again");
}

TEST_F(RunningInput, ItsTopicIsMadeAgainLonger) {
  // No error tells the app of this one. It looks again only after a silence as long as this.
  Recreate(kFirstPayments * 2);
  AwaitSilence(std::chrono::seconds(1));
  bank_.Signal(SIGCONT);
  ExpectStopThenSkip(bank_, "deleted and made again");
}

TEST_F(Input, TheTopicIsMadeAgainAtOnceUnderAFetchingApp) {
  Child bank = Launch();
  kafka_.Send(input_, Payments(kFirstPayments, 0));
  ExpectEachCountedOnce();
  Recreate(kFirstPayments * 2);
  ExpectStopThenSkip(bank, "deleted and made again");
}

TEST_F(Input, TheTopicIsMadeAgainShorterUnderAStoppedApp) {
  kafka_.Send(input_, Payments(kFirstPayments, 0));
  ASSERT_EQ(RunToEnd(), 0);
  Recreate(kFirstPayments / 2);
  Child bank = Launch();
  ExpectStopThenSkip(bank, "deleted and made again");
}

TEST_F(Input, TheTopicIsMadeAgainLongerUnderAStoppedApp) {
  kafka_.Send(input_, Payments(kFirstPayments, 0));
  ASSERT_EQ(RunToEnd(), 0);
  Recreate(kFirstPayments * 2);
  Child bank = Launch();
  ExpectStopThenSkip(bank, "deleted and made again");
}

TEST_F(Input, ALongBacklogBehindASlowHandlerStaysInKafka) {
  Child bank = LaunchScripted({}, kLeanSanitizer);
  AwaitRunning(bank);
  const size_t idle = bank.PeakMemoryMiB();
  const std::string slow_and_large = "take 1ms" + std::string(10 << 10, ' ');
  for (int round = 0; round < 16; ++round) {  // 160 MiB in all.
    kafka_.Send(input_, Payments(1024, round % kPartitions, slow_and_large));
  }
  kafka_.Read(output_, 1000);
  EXPECT_LT(bank.PeakMemoryMiB() - idle, 64 * kSanitizerOverhead);
  EXPECT_EQ(bank.End(SIGTERM), 0);
  kafka_.DeleteTopic(input_);
}

}  // namespace
}  // namespace piste::real
