// The commands as users run them, beside a running app.
#include <fmt/core.h>

#include "run_piste.h"
#include "support/bank.h"

namespace piste::real {
namespace {

using ::testing::HasSubstr;

// A plain consumer of the rest of the world.
class Consumer {
 public:
  explicit Consumer(const std::string& group) {
    rd_kafka_conf_t* conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", Brokers().c_str(), nullptr, 0);
    rd_kafka_conf_set(conf, "group.id", group.c_str(), nullptr, 0);
    rd_kafka_conf_set(conf, "enable.auto.commit", "false", nullptr, 0);
    handle_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf, nullptr, 0));
  }

  void Commit(const std::string& topic, int32_t partition, int64_t offset) {
    const kafka::PartitionList list = kafka::NewPartitionList();
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
    Await("a commit", [&] { return rd_kafka_commit(handle_.get(), list.get(), 0) == 0; });
  }

  void Join(const std::string& topic) {
    const kafka::PartitionList list = kafka::NewPartitionList();
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
    rd_kafka_subscribe(handle_.get(), list.get());
    Await("an assignment", [&] {
      rd_kafka_topic_partition_list_t* assigned = nullptr;
      rd_kafka_assignment(handle_.get(), &assigned);
      return assigned != nullptr && kafka::PartitionList(assigned)->cnt > 0;
    });
  }

 private:
  KafkaClient::Handle handle_;
};

class Commands : public Bank {
 protected:
  Outcome Piste(const std::string& verb, Flags flags = {}) const {
    flags.insert(flags.begin(), {verb, name_});
    return RunPiste(flags);
  }

  // Gives its stdout.
  std::string Do(const std::string& verb, Flags flags = {}) const {
    if (verb != "status") flags.emplace_back("--yes");
    const Outcome outcome = Piste(verb, flags);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  void ExpectRefusal(const std::string& verb, Flags flags, const std::string& text) const {
    flags.emplace_back("--yes");
    const Outcome outcome = Piste(verb, flags);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(text));
  }

  Message Garbage(int32_t partition) const { return {"k", "\xff\xff", partition}; }
};

class EitherOwnership : public Commands, public ::testing::WithParamInterface<std::string> {};

TEST_P(EitherOwnership, PinnedOwnersStepAsideForSkipAndResetAndReturn) {
  const std::string ownership = "--set=ownership=" + GetParam();
  Child first = Launch({ownership, "--partition=0"});
  Child second = Launch({ownership, "--partition=1"});
  Pay(5);
  kafka_.Send(input_, {Garbage(1)});
  Pay(5);
  second.AwaitOutput(
      fmt::format("piste skip {} --processor balances --partition 1 --offset 5", name_));

  const std::string status = Do("status", {"--json"});
  EXPECT_THAT(status, HasSubstr(fmt::format(":{}\"", second.pid())));
  EXPECT_THAT(status, HasSubstr(R"("state":"stopped")"));
  EXPECT_THAT(status, HasSubstr(R"("next_offset":5,"end_offset":11,"lag":6)"));

  EXPECT_EQ(Piste("skip").status, 3);
  EXPECT_EQ(second.Count("stepping aside"), 0);
  EXPECT_EQ(Piste("skip", {"--processor", "", "--yes"}).status, 2);
  EXPECT_EQ(Piste("reset", {"--to=end", "--keep-state", "--topic", "", "--yes"}).status, 2);
  Do("skip");
  ExpectEachCountedOnce();
  EXPECT_EQ(first.Count("stepping aside"), 0);

  Do("reset", {"--to=2001-01-01", "--clear-state"});
  // A reset withdraws the skip, so the record stops the partition again.
  second.AwaitOutput("--offset 5", 2);
  Do("skip");
  const std::vector<Message> outputs = kafka_.Read(output_, 2 * payments());
  std::map<std::optional<std::string>, int> times;
  for (const Message& output : outputs) ++times[output.value];
  EXPECT_THAT(times, ::testing::Each(::testing::Pair(::testing::_, 2)));
  EXPECT_EQ(first.Count("moved") + second.Count("moved"), 0);
}

INSTANTIATE_TEST_SUITE_P(Commands, EitherOwnership, ::testing::Values("zookeeper", "kafka"),
                         [](const auto& info) { return info.param; });

TEST_F(Commands, OwnersReturnWhenACommandIsKilled) {
  Child free = Launch({"--partition=0"});
  Child frozen = Launch({"--partition=1"});
  Pay(5);
  ExpectEachCountedOnce();
  // So the command is still waiting for one partition when it is killed.
  frozen.Signal(SIGSTOP);
  Child command(
      {PISTE_PROGRAM, "reset", name_, "--to=start", "--clear-state", "--yes", kShortSession});
  free.AwaitOutput("stepping aside");
  command.End(SIGKILL);
  frozen.Signal(SIGCONT);
  Pay(5);
  ExpectEachCountedOnce();
}

TEST_F(Commands, ARenamedProcessorKeepsItsStateLettersAndOffsets) {
  Child old_build = Launch({"--set=on_error=dead_letter"});
  kafka_.Send(input_, {Garbage(1)});
  Pay(5);
  ExpectEachCountedOnce();
  const std::vector<Message> letters = kafka_.Read(name_ + ".balances.dead-letters", 1);

  Do("rename", {"--processor=balances", "--to=totals"});
  EXPECT_NE(old_build.Wait(), 0);
  EXPECT_THAT(old_build.output(), HasSubstr("has been renamed to \"totals\""));
  EXPECT_EQ(kafka_.Read(name_ + ".totals.dead-letters", 1), letters);
  EXPECT_EQ(kafka_.GroupOffset(name_ + ".totals", input_, 1), 6);
  EXPECT_LT(kafka_.GroupOffset(name_ + ".balances", input_, 1), 0);
  EXPECT_EQ(kafka_.CountPartitions(name_ + ".balances.journal"), 0);

  Pay(5);
  EXPECT_EQ(Child(Command(RENAMED_BANK_PROGRAM, {"--until-end"})).Wait(), 0);
  ExpectEachCountedOnce();
  Do("drop", {"--processor=totals"});
  EXPECT_EQ(kafka_.CountPartitions(name_ + ".totals.dead-letters"), 0);
  EXPECT_LT(kafka_.GroupOffset(name_ + ".totals", input_, 1), 0);
}

TEST_F(Commands, AnIdleGroupIsImportedBeforeTheFirstStart) {
  const std::string group = UniqueName();
  const Flags flags{"--processor=balances", "--group=" + group};
  ExpectRefusal("import", flags, "has no positions");
  kafka_.Send(input_, {Garbage(0), Garbage(0)});
  Pay(5);
  {
    Consumer old(group);
    old.Commit(input_, 0, 2);
    old.Join(input_);
    ExpectRefusal("import", flags, "still active");
  }
  Do("import", flags);
  EXPECT_EQ(RunToEnd({"--set=start=latest"}), 0);
  ExpectEachCountedOnce();
  EXPECT_THAT(Do("import", flags), HasSubstr("Nothing to do"));
}

TEST_F(Commands, EpeeIsImportedFromAfterItsLastProcessedOffset) {
  const auto zookeeper = ConnectAsStranger();
  const std::string client = UniqueName();
  const Flags flags{"--processor=balances", "--epee=" + client};
  ExpectRefusal("import", flags, "Check the client id");
  kafka_.Send(input_, {Garbage(0), Garbage(1), Garbage(1)});
  Pay(5);
  const std::string folder = fmt::format("/epee/{}/{}/", client, input_);
  Must(zookeeper->CreateEphemeral(folder + "0", "0"));
  Must(zookeeper->CreateEphemeral(folder + "1", "{}"));
  ExpectRefusal("import", flags, "is not as Epee writes it");
  Must(zookeeper->Delete(folder + "1"));
  Must(zookeeper->CreateEphemeral(folder + "1", "1"));
  Do("import", flags);
  EXPECT_EQ(RunToEnd(), 0);
  ExpectEachCountedOnce();
}

TEST_F(Commands, TheAppSaysThatMovingItsGroupHasNoEffect) {
  Pay(5);
  EXPECT_EQ(RunToEnd(), 0);
  Consumer(name_ + ".balances").Commit(input_, 1, 2);
  Child bank = Launch();
  bank.AwaitOutput("piste reset " + name_);
  Await("the offset to be put back",
        [&] { return kafka_.GroupOffset(name_ + ".balances", input_, 1) == 5; });
  EXPECT_EQ(bank.Count("The journal rules"), 1);
  ExpectEachCountedOnce();
}

}  // namespace
}  // namespace piste::real
