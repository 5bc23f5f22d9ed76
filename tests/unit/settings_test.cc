// Flags, settings and names: what they mean, and what a mistake in them is told.
#include <cstdlib>

#include <piste/testing.h>

#include "service/settings/flags.h"
#include "unit/scene.h"

namespace piste::test {
namespace {

class Flags : public ::testing::Test {
 protected:
  absl::Status Apply(const Lines& flags) { return service::ApplyFlags(flags, settings, help); }
  absl::Status Set(const std::string& assignment) { return Apply({"--set", assignment}); }

  absl::Status ApplyVariable(const char* name, const char* value) {
    setenv(name, value, 1);
    absl::Status status = service::ApplyEnvironment(settings);
    unsetenv(name);
    return status;
  }

  service::Settings settings = service::DefaultSettings();
  std::string help;
};

TEST_F(Flags, ReachTheSettings) {
  ASSERT_OK(Apply({"--brokers", "a:1, b:2", "--zookeeper=z:3/root", "--name", "other",
                   "--partition", "2,0", "--until-end", "--set", "checkpoint.interval=250ms",
                   "--set", "checkpoint.buffer=2MiB", "--set", "skip=p:t:1:2,p:t:1:3", "--set",
                   "app.query=a=b", "--set", "kafka.compression.type=lz4"}));
  EXPECT_EQ(settings.kafka.brokers, "a:1,b:2");
  EXPECT_EQ(settings.zookeeper.address, "z:3/root");
  EXPECT_EQ(settings.name, "other");
  EXPECT_EQ(settings.policy.partitions, (std::set<int32_t>{0, 2}));
  EXPECT_TRUE(settings.policy.until_end);
  EXPECT_EQ(settings.policy.interval, milliseconds(250));
  EXPECT_EQ(settings.policy.buffer_bytes, size_t{2} << 20);
  EXPECT_TRUE(settings.policy.skips.contains({"p", {"t", 1}, 3}));
  EXPECT_EQ(settings.app.at("query"), "a=b");
  EXPECT_EQ(settings.kafka.properties.at("compression.type"), "lz4");
}

TEST_F(Flags, EveryDefaultIsValidAndInTheHelp) {
  EXPECT_FALSE(Apply({"--help"}).ok());
  for (const service::Setting& setting : service::KnownSettings()) {
    const std::string assignment = std::string(setting.key) + "=" + std::string(setting.fallback);
    EXPECT_THAT(help, HasSubstr(assignment));
    if (setting.fallback.empty()) continue;
    EXPECT_OK(Set(assignment));
  }
}

TEST_F(Flags, OverrideTheEnvironment) {
  ASSERT_OK(ApplyVariable("MICROSERVICE_NAME", "variable"));
  ASSERT_OK(ApplyVariable("PISTE_KAFKA_SASL_PASSWORD", "hunter2"));
  EXPECT_EQ(settings.name, "variable");
  EXPECT_EQ(settings.kafka.properties.at("sasl.password"), "hunter2");
  ASSERT_OK(Apply({"--name", "flag"}));
  EXPECT_EQ(settings.name, "flag");
  EXPECT_ERROR(ApplyVariable("PISTE_KAFKA_ACKS", "1"), "PISTE_KAFKA_ACKS: setting kafka.acks");
}

TEST_F(Flags, AMistakeSaysWhatWasExpected) {
  EXPECT_ERROR(Set("checkpoint.intervall=1s"), "unknown setting \"checkpoint.intervall\"");
  for (const std::string value : {"5", "0s", "-1s", "inf", "25h", ""}) {
    EXPECT_ERROR(Set("checkpoint.interval=" + value), "checkpoint.interval: expected a duration");
  }
  for (const std::string value : {"1", "2GiB", "-1MiB", "lots", "", "99999999999999999999GiB"}) {
    EXPECT_ERROR(Set("checkpoint.buffer=" + value), "expected a size from 1KiB to 1GiB");
  }
  for (const std::string value : {"", ",", "-1", "one"}) {
    EXPECT_ERROR(Apply({"--partition", value}), "expected partition numbers");
  }
  EXPECT_ERROR(Set("start=newest"), "expected earliest or latest, not \"newest\"");
  EXPECT_ERROR(Set("skip=p:t:1"), "expected PROCESSOR:TOPIC:PARTITION:OFFSET");
  EXPECT_ERROR(Set("start"), "--set takes KEY=VALUE");
  EXPECT_ERROR(Set("kafka.no.such=1"), "has no such property");
  EXPECT_ERROR(Apply({"--broker", "a:1"}), "the flag --broker is not expected");
  EXPECT_ERROR(Apply({"--brokers"}), "--help lists the flags");
}

TEST_F(Flags, ReachTheFleetAndTheCache) {
  ASSERT_OK(ApplyVariable("PISTE_STATE_DIR", "/variable"));
  EXPECT_EQ(settings.state_dir, "/variable");
  ASSERT_OK(Apply({"--threads", "3", "--state-dir", "/flag", "--set=standbys=2", "--set=cache=off",
                   "--set=cache.interval=1m", "--set=memory=2GiB", "--set=ownership=kafka",
                   "--set=group.session_timeout=10s"}));
  EXPECT_EQ(settings.policy.workers, 3);
  EXPECT_EQ(settings.state_dir, "/flag");
  EXPECT_EQ(settings.policy.standbys, 2);
  EXPECT_FALSE(settings.cache);
  EXPECT_EQ(settings.policy.cache_interval, seconds(60));
  EXPECT_EQ(settings.memory_bytes, size_t{2} << 30);
  EXPECT_EQ(settings.ownership, service::OwnershipKind::kKafka);
  EXPECT_EQ(settings.group_session_timeout, seconds(10));
}

TEST_F(Flags, AMistakeAboutTheFleetOrTheCacheSaysWhatWasExpected) {
  for (const std::string value : {"0", "257", "-1", "many", ""})
    EXPECT_ERROR(Apply({"--threads", value}), "threads: expected a number from 1 to 256");
  for (const std::string value : {"512", "95MiB", "-1GiB", "50%", ""})
    EXPECT_ERROR(Set("memory=" + value), "memory: expected a size from 96MiB to 64TiB");
  EXPECT_ERROR(Set("standbys=-1"), "expected a number from 0 to 16");
  EXPECT_ERROR(Set("ownership=etcd"), "expected zookeeper or kafka");
  EXPECT_ERROR(Set("cache=true"), "expected on or off");
  EXPECT_ERROR(Set("cache.interval=0s"), "expected a duration from 1ms");
  EXPECT_ERROR(Set("state_dir="), "expected a folder");
}

TEST_F(Flags, MemoryDefaultsToAShareOfTheLimit) {
  constexpr size_t kLimit = size_t{3} << 30;
  engine::Policy by_default = settings.policy;
  ASSERT_OK(service::Apportion(settings, kLimit, by_default));
  ASSERT_OK(Set("memory=2GiB"));
  engine::Policy given = settings.policy;
  ASSERT_OK(service::Apportion(settings, 10 * kLimit, given));
  EXPECT_EQ(by_default.table_bytes, given.table_bytes);
}

TEST_F(Flags, APropertyThatWouldBreakTheGuaranteeIsRefusedByName) {
  for (const std::string name :
       {"acks", "topic.acks", "request.required.acks", "enable.idempotence", "transactional.id",
        "isolation.level", "enable.auto.commit", "auto.offset.reset", "group.id", "partitioner",
        "bootstrap.servers", "allow.auto.create.topics"}) {
    EXPECT_ERROR(Set("kafka." + name + "=1"), "setting kafka." + name + ": it cannot be set");
  }
}

TEST_F(Flags, AnErrorNeverRepeatsASecret) {
  for (const Lines& flags : std::vector<Lines>{
           {"--set", "zookeeper.digest=hunter2"},
           {"--set", "zookeeper.digets=user:hunter2"},
           {"--set", "kafka.sasl.pasword=hunter2"},
           {"--set", "kafka.sasl.password", "hunter2"},
           {"--set", "kafka.sasl.password=", "hunter2"},
           {"--set", "kafka.sasl.password:hunter2"},
           {"--set", "kafka.sasl.password:hunter2=="},
           {"--set", "kafka.sasl.password hunter2=="},
           {"--set", "kafka.enable.sasl.oauthbearer.unsecure.jwt", "--password=hunter2"},
           {"--brokers", "user:hunter2@host:1"},
           {"--password", "hunter2"},
       }) {
    const absl::Status status = Apply(flags);
    EXPECT_FALSE(status.ok()) << flags[1];
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
}

class Wired : public Scene {
 protected:
  absl::Status Refusal(const Wire& wire, const Settings& settings = {}) {
    return Plan(wire, settings).status();
  }
  static Wire WithTopic(const std::string& name) {
    return [name](App& app) {
      WithSums()(app);
      app.Register<std::string>(name);
    };
  }
};

TEST_F(Wired, NamesMustSuitTopicsAndPaths) {
  for (const std::string& name : Lines{"", "..", "a/b", "a b", "\xc3\xa9", std::string(300, 'a')}) {
    EXPECT_ERROR(Refusal(WithSums(), {{"name", name}}), "cannot name an app");
    EXPECT_ERROR(Refusal(WithSums(nullptr, name)), "cannot name a processor");
    EXPECT_ERROR(Refusal(WithTopic(name)), "cannot name a topic");
  }
  EXPECT_ERROR(Refusal(WithSums(nullptr, "a.b")), "cannot name a processor");
  EXPECT_OK(Refusal(WithSums(nullptr, "a_B-1"), {{"name", "a.b"}}));
}

TEST_F(Wired, TopicsMustExistAndHaveOneType) {
  EXPECT_ERROR(Refusal(WithTopic("missing")), "the topic missing does not exist");
  EXPECT_ERROR(Refusal(WithTopic("in")), "in is registered both as int64 and as bytes");
  EXPECT_ERROR(Refusal(WithTopic("app.claims")), "is piste's own topic");
  EXPECT_ERROR(Refusal(WithTopic("app.sums.journal")), "is piste's own topic");
  EXPECT_EQ(kafka.CountPartitions("app.claims"), 0);
}

TEST_F(Wired, ProcessorsNeedOwnNamesAndInputs) {
  EXPECT_ERROR(Refusal([](App&) {}), "the app has no processor");
  const Wire no_input = [](App& app) { app.Stream<Copy>("p", {}, app.Register<int64_t>("out")); };
  EXPECT_ERROR(Refusal(no_input), "\"p\" has no input");
  const Wire input_twice = [](App& app) {
    const auto in = app.Register<int64_t>("in");
    app.Stream<Copy>("p", {in, in}, in);
  };
  EXPECT_ERROR(Refusal(input_twice), "the input \"in\" is given twice");
  const Wire name_twice = [](App& app) {
    WithSums()(app);
    WithSums()(app);
  };
  EXPECT_ERROR(Refusal(name_twice), "the processor name \"sums\" is given twice");
}

TEST_F(Wired, SettingsMustFitTheApp) {
  EXPECT_ERROR(Refusal(WithSums(), {{"app.inptu", "x"}}), "unknown setting \"app.inptu\"");
  EXPECT_ERROR(Refusal(WithSums(), {{"partition", "1"}}), "--partition 1 does not exist");
}

TEST_F(Wired, MemoryCoversTablesBuffersAndEveryProcessorsPrefetch) {
  constexpr int kProcessors = 20;
  const Wire many = [](App& app) {
    for (int i = 0; i < kProcessors; ++i) WithSums(nullptr, "p" + std::to_string(i))(app);
  };
  const engine::Policy policy = Plan(many, {{"memory", "256MiB"}, {"threads", "2"}}).value().policy;
  const size_t worker = 2 * policy.buffer_bytes + (kProcessors + 1) * policy.inbox_bytes;
  EXPECT_LT(policy.table_bytes + policy.cache_bytes + 2 * worker, size_t{256} << 20);
  EXPECT_GT(policy.table_bytes, size_t{100} << 20);
}

TEST_F(Wired, MemoryMustLeaveRoomForTables) {
  EXPECT_ERROR(Refusal(WithSums(), {{"memory", "96MiB"}, {"threads", "16"}}),
               "`memory` is 96 MiB, and the buffers of 16 threads alone");
  EXPECT_ERROR(Refusal(WithSums(), {{"memory", "96MiB"}, {"checkpoint.buffer", "64MiB"}}),
               "lower --threads or checkpoint.buffer");
}

class TwoValues : public StreamProcessor<int64_t> {
 public:
  TwoValues(const std::string& name, bool change) : second_(this, name) {
    if (change) second_.Mutable();
  }
  absl::Status Process(const int64_t&, Context&) override { return absl::OkStatus(); }

 private:
  Value<int64_t> first_{this, "first"};
  Value<int64_t> second_;
};

TEST_F(Wired, StateNeedsOwnNamesAndIsNotForTheConstructor) {
  const auto with = [](const std::string& name, bool change) -> Wire {
    return
        [=](App& app) { app.Stream<TwoValues>("p", {app.Register<int64_t>("in")}, name, change); };
  };
  EXPECT_ERROR(Refusal(with("first", false)), "the state name \"first\" is given twice");
  EXPECT_ERROR(Refusal(with("", false)), "cannot name state");
  EXPECT_ERROR(Refusal(with("second", true)), "Do that in Restore");
}

TEST(TestAppFlags, AMistakeComesBackFromTheFirstRun) {
  testing::TestApp app({"--set", "start=never"});
  WithSums()(app);
  EXPECT_ERROR(app.Drain(), "setting start");
}

}  // namespace
}  // namespace piste::test
