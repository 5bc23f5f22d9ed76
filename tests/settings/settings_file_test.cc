// The settings file, the environment and the verbs, and the page that describes them.
#include <absl/strings/str_replace.h>

#include <cstdlib>
#include <sstream>

#include <piste/app.h>

#include "errors.h"
#include "host/memory_limit.h"
#include "service/planning/blueprint.h"
#include "service/process/supervisor.h"
#include "service/settings/flags.h"
#include "unit/assertions.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

using namespace std::chrono_literals;
using Verb = service::Command::Verb;

class Sources : public ::testing::Test {
 protected:
  ~Sources() override {
    for (const std::string& name : variables_) unsetenv(name.c_str());
  }

  void SetVariable(const std::string& name, const std::string& value) {
    setenv(variables_.emplace_back(name).c_str(), value.c_str(), 1);
  }
  absl::Status Configure(const Lines& flags, service::Program program = service::Program::kApp) {
    settings = service::DefaultSettings();
    return service::Configure(program, flags, settings, help);
  }
  absl::Status Read(const std::string& text, Lines flags = {}) {
    folder.Write("bank.yaml", text);
    flags.push_back("--config=" + file);
    return Configure(flags);
  }

  ScratchFolder folder;
  const std::string file = folder / "bank.yaml";
  service::Settings settings;
  std::string help;

 private:
  Lines variables_;
};

const std::string kLayers = R"(# Shared
threads: 2
standbys: 2
checkpoint:
  interval: 2s
partition: [0, 3]
cache: off
kafka: {client.id: bank, compression: {type: gzip}}

environments:
  development:
  production:
    standbys: 3
    checkpoint.interval: 3s
    app: {greeting: "grüß: dich"}
)";

TEST_F(Sources, FlagsOverrideVariablesOverrideTheSectionOverridesTheRest) {
  ASSERT_OK(Read(kLayers));
  EXPECT_EQ(settings.policy.standbys, 2);
  EXPECT_EQ(settings.policy.partitions, (std::set<int32_t>{0, 3}));
  EXPECT_FALSE(settings.cache);
  EXPECT_EQ(settings.kafka.properties.at("compression.type"), "gzip");
  ASSERT_OK(Read(kLayers, {"-e", "development"}));
  EXPECT_EQ(settings.policy.interval, 2s);

  SetVariable("PISTE_CONFIG", file);
  SetVariable("PISTE_ENVIRONMENT", "production");
  SetVariable("PISTE_CHECKPOINT_INTERVAL", "4s");
  SetVariable("PISTE_APP_LOW_MARK", "7");
  for (const auto program : {service::Program::kApp, service::Program::kClient}) {
    ASSERT_OK(Configure({}, program));
    EXPECT_EQ(settings.policy.workers, 2);
    EXPECT_EQ(settings.policy.standbys, 3);
    EXPECT_EQ(settings.policy.interval, 4s);
    EXPECT_EQ(settings.app.at("low_mark"), "7");
    ASSERT_OK(Configure({"--set=checkpoint.interval=5s", "-e", "development"}, program));
    EXPECT_EQ(settings.policy.standbys, 2);
    EXPECT_EQ(settings.policy.interval, 5s);
  }
}

TEST_F(Sources, AFileReadsTheSameHoweverItWasSaved) {
  for (const std::string& text :
       {kLayers, "\xef\xbb\xbf" + kLayers, absl::StrReplaceAll(kLayers, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(kLayers, {{"\n", "\r"}}),
        absl::StrReplaceAll(kLayers, {{"\n", " \t\n\n"}}), kLayers.substr(0, kLayers.size() - 1),
        "---\n" + kLayers + "...\n", kLayers + "---\n"}) {
    ASSERT_OK(Read(text, {"-e", "production"})) << text;
    EXPECT_EQ(settings.policy.workers, 2);
    EXPECT_FALSE(settings.cache);
    EXPECT_EQ(settings.app.at("greeting"), "grüß: dich");
  }
  ASSERT_OK(
      Read(std::string("\xff\xfet\0h\0r\0e\0a\0d\0s\0:\0 \0"
                       "5\0\n\0",
                       24)));
  EXPECT_EQ(settings.policy.workers, 5);
  for (const std::string text : {"", "\n", "# nothing yet\n", "environments:\n"})
    EXPECT_OK(Read(text));
}

TEST_F(Sources, ASectionMayMergeOthers) {
  ASSERT_OK(Read(R"(environments:
  small: &small {threads: 2, standbys: 2, cache: off}
  large: &large {threads: 8}
  production:
    standbys: 3
    <<: [*large, *small]
)",
                 {"-e", "production"}));
  EXPECT_EQ(settings.policy.workers, 8);
  EXPECT_EQ(settings.policy.standbys, 3);
  EXPECT_FALSE(settings.cache);
}

TEST_F(Sources, AMistakeInTheFileIsToldWithItsLine) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"\ntreads: 2", ":2: unknown setting \"treads\". Did you mean \"threads\"?"},
           {"log:\n  level: loud", ":2: setting log.level: expected info or warning or error"},
           {"environments:\n  unused:\n    threads: 0", ":3: setting threads: expected a number"},
           {"threads: 2\nthreads: 3", ":2: this"},
           {"log: {level: info}\nlog.level: error", ":2: this sets what an earlier line has set"},
           {"threads:\ncache: off", ":1: this key has no value"},
           {"threads: 2\n  cache: off", ":2: this is not YAML"},
           {"threads=2", ":1: expected lines of KEY: VALUE"},
           {"- threads: 2", ":1: expected lines of KEY: VALUE"},
           {"partition: [[1]]", ":1: expected a list of plain values"},
           {"name: \"bank\nthreads: 2\n", ":3: a quote is still open"},
           {"threads: 2\n---\ncache: off", ":3: more follows the first YAML document"},
           {"  threads: 2\ncache: off", ":2: more follows the first YAML document"},
           {",", ":1: more follows"},
           {"environments: [a]", ":1: expected a line \"NAME:\""}}) {
    EXPECT_ERROR(Read(text), file + error) << text;
  }
  EXPECT_ERROR(Read(kLayers, {"-e", "prod"}),
               "no environment \"prod\". Did you mean \"production\"?");
  EXPECT_ERROR(Configure({"-e", "production"}), "Give -c FILE");
  EXPECT_ERROR(Configure({"-c", folder / "none"}), "No such file");
  EXPECT_ERROR(Configure({"-c", folder.path()}), "Is a directory");
  EXPECT_ERROR(Configure({"-c", ""}), "cannot read the settings file");

  folder.Write("bank.yaml", "\napp: {inptu: a}");
  App app("bank", {"-c", file});
  app.Setting("input");
  EXPECT_ERROR(app.Start(),
               file + ":2: unknown setting \"app.inptu\". Did you mean \"app.input\"?");
}

TEST_F(Sources, AMistakeInTheFileNeverRepeatsASecret) {
  for (const std::string text : {"zookeeper.digest: hunter2",
                                 "registry.pasword: hunter2",
                                 "registry.password: *hunter2",
                                 "registry.password: &hunter2",
                                 "registry.password: !hunter2",
                                 "registry.password: {hunter2}",
                                 "registry.password: !hunter2 x",
                                 "registry.password: \"hunter2",
                                 "registry.password:hunter2",
                                 "registry.password: \"\\Uhunter2x\"",
                                 "registry.password: hunter2: x",
                                 "http.token: hunter2",
                                 "registry.password=hunter2: x",
                                 "registry: {password: a,hunter2}",
                                 "threads: 2\n  password hunter2",
                                 "kafka.log.queue: true\n  password=hunter2",
                                 "kafka.compression.type: lz4\n  hunter2",
                                 "kafka.debug: all\n  hunter2",
                                 "skip: a\n  hunter2",
                                 "brokers: user:hunter2@host:1",
                                 "%YAML hunter2\n---\n"}) {
    const absl::Status status = Read(text);
    EXPECT_ERROR(status, file + ":") << text;
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
}

TEST_F(Sources, AFlagIsNotTakenForAValueThatIsMissing) {
  for (const std::string flag : {"--name=", "--threads", "--state-dir", "-c", "-e", "-l", "--to"}) {
    const absl::Status status = Configure({"replay", flag, "--set=registry.password=hunter2"});
    EXPECT_ERROR(status, "its value is missing") << flag;
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
  EXPECT_ERROR(Configure({"-p", "-d"}), "--pid-file: its value is missing");
}

TEST_F(Sources, SizeNestingAndAliasesHaveLimits) {
  EXPECT_OK(Read("#" + std::string((256 << 10) - 1, 'x')));
  EXPECT_ERROR(Read("#" + std::string(256 << 10, 'x')), "larger than 256 KiB");
  EXPECT_ERROR(Read("app: " + std::string(100000, '[')), "deeper than 16 levels");
  EXPECT_ERROR(Read("app: &loop {a: *loop}"), "deeper than 16 levels");
  EXPECT_ERROR(Read("app: &loop {<<: *loop}"), "deeper than 16 levels");
  std::string laughs = "app:\n  l0: &l0 {a: ha}\n";
  for (int i = 1; i < 12; ++i)
    laughs += fmt::format("  l{0}: &l{0} {{a: *l{1}, b: *l{1}, c: *l{1}, d: *l{1}}}\n", i, i - 1);
  EXPECT_ERROR(Read(laughs), "over 10000 values or 1 MiB");
  EXPECT_ERROR(Read("app: {a: &a " + std::string(200000, 'x') + ", b: [*a, *a, *a, *a, *a]}"),
               "over 10000 values or 1 MiB");
}

TEST_F(Sources, ASlipSuggestsTheNearestName) {
  EXPECT_ERROR(Configure({"--set=checkpoint_interval=1s"}), "mean \"checkpoint.interval\"?");
  EXPECT_ERROR(Configure({"--set=linger=1s"}), "mean \"checkpoint.linger\"?");
  EXPECT_ERROR(Configure({"--set=kafka.sasl.pasword=x"}), "mean \"sasl.password\"?");
  EXPECT_ERROR(Configure({"--set=colour=red"}), "\"colour\". --help");
  EXPECT_ERROR(Configure({"--wokrers", "2"}), "mean \"--workers\"?");
  EXPECT_ERROR(Configure({"sotp"}), "mean \"stop\"?");
  SetVariable("PISTE_HOME", "/another/program's");
  SetVariable("PISTE_THREAD", "");
  EXPECT_OK(Configure({}));
  SetVariable("PISTE_THREAD", "2");
  EXPECT_ERROR(Configure({}), "unknown variable PISTE_THREAD. Did you mean PISTE_THREADS?");
}

struct Idle : ConcurrentProcessor<std::string> {
  absl::Status Process(const std::string&, Context&) const override { return absl::OkStatus(); }
};

// The plan's streams "mail-out" and "audit".
absl::StatusOr<engine::Plan> DraftTwo(const Lines& flags) {
  struct OpenApp : App {
    using App::App;
    using App::blueprint;
  } app("app", flags);
  for (const char* name : {"mail-out", "audit"})
    app.Stream<Idle>(name, {app.Register<std::string>("in")});
  return service::Draft(app.blueprint());
}

TEST_F(Sources, AVariableMayBeForOneProcessor) {
  folder.Write("bank.yaml", "concurrency.mail-out: 2\nconcurrency.audit: 3");
  SetVariable("PISTE_CONCURRENCY_MAIL_OUT", "4");
  SetVariable("PISTE_ON_ERROR_AUDIT", "skip");
  const engine::Plan plan = DraftTwo({"-c", file, "--set=on_error=dead_letter"}).value();
  EXPECT_EQ(plan.streams[0].concurrency, 4U);
  EXPECT_EQ(plan.streams[1].concurrency, 3U);
  EXPECT_EQ(plan.streams[0].wiring.on_error, ErrorPolicy::kDeadLetter);
  EXPECT_EQ(plan.streams[1].wiring.on_error, ErrorPolicy::kSkip);
  EXPECT_EQ(DraftTwo({"--set=concurrency.mail-out=5"})->streams[0].concurrency, 5U);
  EXPECT_ERROR(DraftTwo({"--set=on_error.AUDIT=skip"}).status(), "names no processor");

  SetVariable("PISTE_ON_ERROR_AUDITS", "skip");
  EXPECT_ERROR(DraftTwo({}).status(), "PISTE_ON_ERROR_AUDITS names no processor of this app");
  SetVariable("PISTE_CONCURRENCY_AUDIT", "many");
  EXPECT_ERROR(DraftTwo({}).status(), "PISTE_CONCURRENCY_AUDIT: ");
}

TEST_F(Sources, APlatformsLinksToServicesAreNoSettings) {
  for (const std::string stem : {"PISTE", "PISTE_HTTP", "PISTE_KAFKA", "PISTE_KAFKA_HEADLESS",
                                 "PISTE_APP", "PISTE_REGISTRY", "PISTE_ZOOKEEPER"}) {
    for (const char* part : {"_PORT", "_PORT_9092_TCP"})
      SetVariable(stem + part, "tcp://127.0.0.1:9092");
    for (const char* part : {"_SERVICE_HOST", "_SERVICE_PORT", "_SERVICE_PORT_CLIENT",
                             "_PORT_9092_TCP_ADDR", "_PORT_53_UDP_PROTO", "_ENV_LANG"})
      SetVariable(stem + part, "1");
    SetVariable(stem + "_NAME", "/bank/link");
  }
  SetVariable("PISTE_KAFKA_CLIENT_ID", "bank");
  SetVariable("PISTE_APP_FEED_PORT", "tcp://127.0.0.1:5555");
  ASSERT_OK(Configure({}));
  EXPECT_EQ(settings.name, "");
  EXPECT_THAT(settings.kafka.properties, ::testing::ElementsAre(::testing::Key("client.id")));
  EXPECT_THAT(settings.app, ::testing::ElementsAre(::testing::Key("feed_port")));
}

TEST_F(Sources, AKafkaPropertyIsOverriddenUnderItsOtherNameToo) {
  using ::testing::Pair;
  SetVariable("PISTE_KAFKA_SASL_MECHANISM", "SCRAM-SHA-512");
  ASSERT_OK(
      Read("kafka: {sasl.mechanisms: PLAIN, compression.type: gzip, topic.message.timeout.ms: 900}",
           {"--set=kafka.compression.codec=none", "--set=kafka.delivery.timeout.ms=800"}));
  EXPECT_THAT(
      settings.kafka.properties,
      ::testing::ElementsAre(Pair("compression.codec", "none"), Pair("delivery.timeout.ms", "800"),
                             Pair("sasl.mechanism", "SCRAM-SHA-512")));
}

TEST_F(Sources, WorkersDivideTheDefaultMemory) {
  const auto memory = [&](const Lines& flags, int32_t workers) {
    EXPECT_OK(Configure(flags));
    EXPECT_OK(service::BecomeWorker({host::Role::kWorker, 0, workers}, settings));
    return settings.memory_bytes;
  };
  EXPECT_NEAR(memory({}, 2), host::MemoryLimit() / 3.0, 4);
  EXPECT_EQ(memory({}, 1 << 20), 96 << 20);
  EXPECT_EQ(memory({"--set=memory=1GiB"}, 2), 1 << 30);
}

TEST_F(Sources, AVerbMayStandAnywhereAmongTheFlags) {
  ASSERT_OK(Configure({"-p", "stop"}));
  EXPECT_EQ(settings.command.verb, Verb::kStart);
  ASSERT_OK(Configure({"--set", "threads=2", "restart", "-d", "--workers", "per-partition"}));
  EXPECT_EQ(settings.command.verb, Verb::kRestart);
  EXPECT_TRUE(settings.command.daemon);
  EXPECT_EQ(settings.supervision.workers, service::Supervision::kPerPartition);
  ASSERT_OK(Configure({"replay", "--to", "12", "--until-end", "--publish"}));
  EXPECT_EQ(settings.command.verb, Verb::kReplay);
  EXPECT_EQ(settings.command.replay_to, "12");
  EXPECT_TRUE(settings.command.replay_publishes);

  EXPECT_ERROR(Configure({"start", "stop"}), "give one verb");
  EXPECT_ERROR(Configure({"--publish"}), "--publish is not expected");
  EXPECT_ERROR(Configure({"replay", "--to", ""}), "--to");
  EXPECT_ERROR(Configure({"stop"}, service::Program::kClient), "not expected");
  EXPECT_ERROR(Configure({"--workers", "-1"}), "per-partition or a number up to 256");
  for (const Lines& flags : std::vector<Lines>{{"stop"}, {"-d"}, {"-p", "x"}, {"--workers=2"}})
    EXPECT_ERROR(App("bank", flags).Start(), "need a program that calls App::Main");
}

TEST(Backoff, DoublesUpToHalfAMinuteUntilARunLasts) {
  service::Backoff backoff;
  EXPECT_EQ(backoff.After(0s), 100ms);
  EXPECT_EQ(backoff.After(59s), 200ms);
  for (int i = 0; i < 100; ++i) backoff.After(0s);
  EXPECT_EQ(backoff.After(0s), 30s);
  EXPECT_EQ(backoff.After(60s), 100ms);
}

std::string Page(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(DOCS "/" + name).rdbuf();
  return text.str();
}

// From after the first `opening` up to the next `closing`.
std::string Between(const std::string& text, const std::string& opening,
                    const std::string& closing) {
  const size_t start = text.find(opening);
  if (start == std::string::npos) throw std::runtime_error("the page lacks " + opening);
  const std::string rest = text.substr(start + opening.size());
  return rest.substr(0, rest.find(closing));
}

TEST(Reference, HasTheTableOfSettings) {
  const auto code = [](std::string_view text) {
    return text.empty() ? "" : fmt::format("`{}` ", text);
  };
  std::string rows;
  for (const service::Setting& setting : service::KnownSettings()) {
    rows +=
        fmt::format("\n| {}| {}| {}{}| {} |", code(setting.key), code(setting.fallback),
                    code(absl::StrReplaceAll(std::string(setting.flag), {{",--", ", --"}})),
                    code(setting.variable),
                    absl::StrReplaceAll(std::string(setting.help), {{"<", "&lt;"}, {"|", "\\|"}}));
  }
  const std::string heading = "| Setting | Default | Also | Meaning |\n|---|---|---|---|";
  const std::string page = Page("settings.md");
  const std::string listed = Between(page, heading, "\n\n");
  if (std::getenv("PISTE_TEST_REWRITE") != nullptr)
    std::ofstream(DOCS "/settings.md")
        << absl::StrReplaceAll(page, {{heading + listed, heading + rows}});
  EXPECT_EQ(listed, rows) << "Run this test with PISTE_TEST_REWRITE=1 to rewrite the page's table.";
}

TEST_F(Sources, TheManualsFilesAreValid) {
  EXPECT_OK(Read(Between(Page("settings.md"), "```yaml\n", "```"), {"-e", "production"}));
  EXPECT_OK(Read(Between(Page("running.md"), "  bank.yaml: |\n", "---")));
  EXPECT_FALSE(settings.http.address.empty());
}

}  // namespace
}  // namespace piste::test
