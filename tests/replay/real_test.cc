// `piste redrive` and `APP replay`, run as their users do.
#include "payments.pb.h"
#include "run_piste.h"
#include "support/bank.h"

namespace piste::real {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::SizeIs;

class Mending : public Bank {
 protected:
  Flags Picky(const std::string& fault, Flags flags) const {
    flags.push_back("--set=app.fault=" + fault);
    return Command(PICKY_BANK_PROGRAM, flags);
  }
  Outcome Replay(Flags flags = {}) const {
    flags.insert(flags.begin(), "replay");
    return RunProgram(Command(BALANCES_PROGRAM, flags));
  }

  const std::string letters_ = name_ + ".balances.dead-letters";
};

TEST_F(Mending, RedriveShowsItsPlanAndFeedsARunningAppOnce) {
  Pay(5);
  for (int32_t partition = 0; partition < kPartitions; ++partition)
    kafka_.Send(input_, Payments(3, partition, "odd"));
  ASSERT_EQ(RunProgram(Picky("odd", {"--until-end", "--set=on_error=dead_letter"})).status, 0);
  Child mended = Launch();
  AwaitRunning(mended);

  const Outcome plan = RunPiste({"redrive", name_});
  EXPECT_EQ(plan.status, 3) << plan;
  EXPECT_THAT(plan.out + plan.err,
              AllOf(HasSubstr("3 dead letters to balances/1"), HasSubstr("--yes")));
  EXPECT_THAT(kafka_.Read(output_, 10), SizeIs(10));
  EXPECT_THAT(RunPiste({"redrive", name_, "--processor", "balance"}).err,
              HasSubstr("It has: balances"));

  const Outcome one = RunPiste({"redrive", name_, "--partition", "1", "--yes"});
  EXPECT_EQ(one.status, 0) << one;
  EXPECT_THAT(kafka_.Read(output_, 13), SizeIs(13));
  EXPECT_EQ(RunPiste({"redrive", name_, "--yes"}).status, 0);
  ExpectEachCountedOnce();
  EXPECT_THAT(RunPiste({"redrive", name_, "--yes"}).out, HasSubstr("No dead letter waits"));
  Pay(2);
  ExpectEachCountedOnce();
  EXPECT_EQ(mended.End(SIGTERM), 0);
}

TEST_F(Mending, LettersThatAreDeletedHoldNothingUp) {
  examples::Payment odd;
  odd.set_note("odd");
  kafka_.Send(input_, {{"lost", odd.SerializeAsString()}});
  ASSERT_EQ(RunProgram(Picky("odd", {"--until-end", "--set=on_error=dead_letter"})).status, 0);
  ASSERT_EQ(RunPiste({"redrive", name_, "--yes"}).status, 0);
  kafka_.DeleteTopic(letters_);
  Pay(2);
  const Outcome run = RunProgram(Command(BALANCES_PROGRAM, {"--until-end"}));
  EXPECT_EQ(run.status, 0) << run;
  EXPECT_THAT(run.err, HasSubstr("Going on without its letters"));
  ExpectEachCountedOnce();
}

class MendingWith : public Mending, public ::testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Ownership, MendingWith, ::testing::Values("zookeeper", "kafka"));

TEST_P(MendingWith, ReplayMendsTheStateUnderARunningOwner) {
  const std::string ownership = "--set=ownership=" + GetParam();
  Pay(50);
  Child old_code(Picky("doubles", {ownership}));
  kafka_.Read(output_, 200);
  const Outcome replay = Replay({ownership});
  EXPECT_EQ(replay.status, 0) << replay;
  EXPECT_THAT(replay.err, HasSubstr("the replay is done"));
  old_code.AwaitOutput("running in epoch", 2 * kPartitions);
  EXPECT_EQ(old_code.End(SIGTERM), 0);
  // It has made none of the replay's calls.
  EXPECT_EQ(old_code.Count("replayed up to"), 0);

  Pay(1);
  ASSERT_EQ(RunToEnd({ownership}), 0);
  const std::vector<Message> outputs = kafka_.Read(output_, 202);
  ASSERT_THAT(outputs, SizeIs(202));
  examples::Balance last;
  ASSERT_TRUE(last.ParseFromString(outputs.back().value.value()));
  EXPECT_EQ(std::pair(last.count(), last.cents()), expected().at(*outputs.back().key).back());
}

TEST_F(Mending, AReplayThatIsInterruptedOrEndsEarlyPublishesNothingTwice) {
  Pay(400);
  ASSERT_EQ(RunToEnd(), 0);
  Child slow(Picky("slow", {"replay"}));
  slow.AwaitOutput("replaying, ");
  EXPECT_EQ(slow.End(SIGTERM), 1);
  EXPECT_THAT(slow.output(), HasSubstr("the replay is unfinished"));
  const Outcome early = Replay({"--to", "100"});
  EXPECT_EQ(early.status, 0) << early;
  Pay(5);
  ASSERT_EQ(RunToEnd(), 0);
  ExpectEachCountedOnce();
}

TEST_F(Mending, ReplayRefusesMistakesAndTrimmedInput) {
  EXPECT_THAT(Replay({"--to", "soon"}).err, AllOf(HasSubstr("--to"), HasSubstr("soon")));
  Pay(20);
  ASSERT_EQ(RunToEnd(), 0);
  kafka_.DeleteRecordsBefore(input_, 1, 7);
  const Outcome refused = Replay();
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("partition 1 has lost 7 of the 20 offsets"));
  EXPECT_EQ(Replay({"--partition", "0"}).status, 0);
  Pay(3);
  ASSERT_EQ(RunToEnd(), 0);
  ExpectEachCountedOnce();
  EXPECT_THAT(Replay({"--allow-gaps"}).err, HasSubstr("the replay is done"));
}

}  // namespace
}  // namespace piste::real
