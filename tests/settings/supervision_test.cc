// The verbs, daemons, workers, the heartbeat and the choice of processors, on real servers.
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <simdjson.h>

#include "errors.h"
#include "host/descriptor.h"
#include "kafka/admin.h"
#include "support/bank.h"
#include "support/proxy.h"
#include "unit/assertions.h"
#include "unit/scratch_folder.h"

namespace piste::real {
namespace {

using test::Contents;
using ::testing::HasSubstr;
using ::testing::Not;

// An orphan may wait long to be reaped.
bool IsAlive(pid_t pid) {
  const std::string status = Contents(fmt::format("/proc/{}/status", pid));
  return !status.empty() && !absl::StrContains(status, "(zombie)");
}

// What follows the last `label`.
std::string After(const std::string& text, const std::string& label) {
  const size_t at = text.rfind(label);
  if (at == std::string::npos) throw std::runtime_error("there is no " + label);
  return text.substr(at + label.size());
}

// The first of two in a row, below those that the kernel gives to clients.
int TwoFreePorts() {
  const auto is_free = [](int port) {
    const host::Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    return bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
  };
  for (int port = 10000 + getpid() % 8000; port < 20000; ++port) {
    if (is_free(port) && is_free(port + 1)) return port;
  }
  throw std::runtime_error("no two ports are free");
}

class Supervised : public Bank {
 protected:
  struct Outcome {
    int status;
    std::string output;
  };

  void TearDown() override {
    for (const auto& flags : std::vector<Flags>{{"stop"}, {"stop", "-p", pid_file_}}) Run(flags);
  }

  Child Start(Flags flags) const {
    flags.push_back("--state-dir=" + (folder_ / "state").string());
    return Child(Command(SUPERVISED_BANK_PROGRAM, flags));
  }
  Outcome Run(const Flags& flags) const {
    Child child = Start(flags);
    return {child.Wait(), child.output()};
  }
  void ExpectSuccess(const Flags& flags, const std::string& text = "") const {
    const Outcome outcome = Run(flags);
    EXPECT_EQ(outcome.status, 0) << outcome.output;
    EXPECT_THAT(outcome.output, HasSubstr(text));
  }
  void ExpectFailure(const Flags& flags, const std::string& cause) const {
    const Outcome outcome = Run(flags);
    EXPECT_EQ(outcome.status, 1) << outcome.output;
    EXPECT_THAT(outcome.output, HasSubstr(cause));
  }

  pid_t Daemon() const { return std::stoi(Contents(pid_file_)); }
  static pid_t Worker(const std::string& log, int number) {
    return std::stoi(After(log, fmt::format("worker {} is process ", number)));
  }
  void Grow(const std::string& topic, int32_t partitions) {
    kafka::Site site({.brokers = Brokers()}, [](Severity, const std::string&) {});
    Must(Must(kafka::Admin::Open(site))->Grow(topic, partitions));
  }

  test::ScratchFolder folder_;
  const std::string pid_file_ = folder_ / "bank.pid";
  const std::string log_ = folder_ / "bank.log";
};

TEST_F(Supervised, ADaemonStartsRestartsAndStops) {
  ExpectSuccess({"start", "-d", "-p", pid_file_, "-l", log_}, "runs as process");
  const pid_t first = Daemon();
  EXPECT_EQ(getsid(first), first);
  EXPECT_EQ(Contents(fmt::format("/proc/{}/comm", first)), "supervised_bank\n");
  Pay(10);
  ExpectFailure({"-d", "-p", pid_file_}, fmt::format("running already, as process {}", first));
  ExpectFailure({"restart", "-d", "-p", pid_file_, "--processors=none"}, "no processor \"none\"");
  ExpectFailure({"restart", "-d", "-p", pid_file_, "--set=zookeeper="}, "no ZooKeeper is named");
  ExpectFailure({"restart", "-d", "-p", pid_file_, "--workers=256", "--set=checkpoint.buffer=1GiB"},
                "lower --threads or checkpoint.buffer");
  ExpectFailure({"restart", "-d", "-p", pid_file_, "--workers=per-partition", "--partition=1",
                 "--http=65535"},
                "plus the worker's number");
  ExpectFailure({"restart", "-d", "-p", pid_file_, "--set=kafka.security.protocol=ssl",
                 "--set=kafka.ssl.ca.location=" + (folder_ / "misspelt").string()},
                "ssl.ca.location");
  ExpectEachCountedOnce();
  EXPECT_EQ(Daemon(), first);

  ExpectSuccess({"restart", "-d", "-p", pid_file_, "-l", log_, "--workers=1"});
  EXPECT_FALSE(IsAlive(first));
  const pid_t second = Daemon();
  Pay(10);
  ExpectEachCountedOnce();
  const std::string miswired = "--set=app.output=" + input_;
  ExpectSuccess({"stop", "-p", pid_file_, miswired}, "has stopped");
  EXPECT_FALSE(IsAlive(second));
  EXPECT_FALSE(IsAlive(Worker(Contents(log_), 0)));
  EXPECT_FALSE(std::filesystem::exists(pid_file_));
  EXPECT_THAT(Contents(log_), HasSubstr("[worker 0] balances/1: released"));
  ExpectSuccess({"stop", "-p", pid_file_}, "nothing to stop");
}

TEST_F(Supervised, ADaemonNeedsNoPathsAndIsKilledIfItHangs) {
  ExpectSuccess({"-d"}, "daemon.log");
  const pid_t daemon = std::stoi(Contents(folder_ / "state" / name_ / "daemon.pid"));
  kill(daemon, SIGSTOP);
  ExpectSuccess({"stop", "--set=shutdown.timeout=100ms"}, "is killed");
  EXPECT_FALSE(IsAlive(daemon));
}

TEST_F(Supervised, AFailureToStartIsToldWithItsCause) {
  const std::string missing = "--set=app.input=" + name_ + "-missing";
  ExpectFailure({"-d", "-p", pid_file_, missing}, "-missing does not exist");
  ExpectFailure({"-d", "-p", pid_file_, "--workers=per-partition", missing},
                "worker 0 could not start: the topic " + name_ + "-missing does not exist");
  EXPECT_FALSE(std::filesystem::exists(pid_file_));
  ExpectFailure({"-d", "--set=app.trap=" + (folder_ / "1").string()}, "killed by signal 9");
  ExpectFailure({"--workers=2", "--set=app.trap=" + (folder_ / "2").string()}, "while starting");
  ExpectFailure({"-d", "-l", folder_ / "missing/log"}, "cannot write the log file");
  ExpectFailure({"-d", "-p", folder_ / "missing/pid"}, "cannot use the pid file");
  ExpectFailure({"-p", folder_ / "both", "-l", folder_ / "both"}, "name the same file");
  ExpectFailure({"-d", "-c", "/dev/null"}, "must be a plain file");
  ExpectFailure({"replay", "--workers=2"}, "a replay runs in one process");
  ExpectFailure({"-l", log_, "--threads=0"}, "setting threads");
  EXPECT_THAT(Contents(log_), HasSubstr("setting threads"));
}

TEST_F(Supervised, AStalePidFileGetsNobodyKilled) {
  Child stranger({"sleep", "600"});
  folder_.Write("bank.pid", fmt::format("{}\n", stranger.pid()));
  ExpectSuccess({"stop", "-p", pid_file_}, "nothing to stop");
  {
    const host::Descriptor file(open(pid_file_.c_str(), O_RDWR | O_CLOEXEC));
    ASSERT_EQ(lockf(file.get(), F_TLOCK, 0), 0);
    ExpectFailure({"stop", "-p", pid_file_}, "not built on piste");
  }
  ExpectSuccess({"restart", "-d", "-p", pid_file_});
  const pid_t daemon = Daemon();
  folder_.Write("bank.pid", fmt::format("{}\n", stranger.pid()));
  ExpectSuccess({"stop", "-p", pid_file_}, fmt::format("process {} has stopped", daemon));
  EXPECT_EQ(stranger.End(SIGALRM), 128 + SIGALRM);

  folder_.Write("notes", "threads: 2\n");
  ExpectFailure({"-p", folder_ / "notes"}, "holds something other than");
  std::filesystem::create_symlink(folder_ / "notes", folder_ / "link");
  ExpectFailure({"-p", folder_ / "link"}, "it is a link");
  EXPECT_EQ(Contents(folder_ / "notes"), "threads: 2\n");
}

TEST_F(Supervised, WorkersAreRestartedAndHearTheSupervisorsSignals) {
  Child bank = Start({"--workers=2"});
  bank.AwaitOutput("[worker 0] balances");
  bank.AwaitOutput("[worker 1] balances");
  Pay(20);
  bank.Signal(SIGUSR1);
  bank.AwaitOutput("got SIGUSR1", 2);
  for (const std::string delay : {"100ms", "200ms"}) {
    kill(Worker(bank.output(), 1), SIGKILL);
    bank.AwaitOutput("worker 1 was killed by signal 9 (Killed). It runs again in " + delay);
    Pay(20);
    bank.AwaitOutput("worker 1 is process", delay == "100ms" ? 2 : 3);
    Await("the new worker", [&] {
      return absl::StrContains(After(bank.output(), "worker 1 is process"), "[worker 1] balances");
    });
  }
  ExpectEachCountedOnce();
  for (const char* cache : {"0", "1"})
    EXPECT_TRUE(std::filesystem::exists(folder_ / "state" / name_ / cache));
  EXPECT_EQ(bank.End(SIGTERM), 0);
  for (const int number : {0, 1}) EXPECT_FALSE(IsAlive(Worker(bank.output(), number)));
}

TEST_F(Supervised, EachNewRunBeginsAsTheFirstDid) {
  namespace fs = std::filesystem;
  fs::create_directory(folder_ / "home");
  fs::copy_file(SUPERVISED_BANK_PROGRAM, folder_ / "bank");
  folder_.Write("bank.yaml", "workers: 1\napp.home: home\n");
  Flags command = Command("./bank", {"-d", "-c", "bank.yaml", "-p", "../bank.pid", "-l",
                                     "../bank.log", "--state-dir=state"});
  command.insert(command.begin(), {"env", "-C", folder_.path()});
  Child launcher(command, {{"BANK_PASSWORD", "hunter2"}, {"PISTE_REGISTRY_PASSWORD", "hunter2"}});
  ASSERT_EQ(launcher.Wait(), 0);
  EXPECT_TRUE(fs::exists(folder_ / "home/state" / name_));

  // A release is put in place, and is not yet started.
  fs::remove(folder_ / "bank");
  folder_.Write("bank", "not a program");
  folder_.Write("bank.yaml", "workers: per-partition\napp.home: home\n");
  kill(Worker(Contents(log_), 0), SIGKILL);
  Await("the end", [&] { return absl::StrContains(Contents(log_), "It runs again"); });
  Pay(10);
  ExpectEachCountedOnce();
  const std::string words = Contents(fmt::format("/proc/{}/cmdline", Worker(Contents(log_), 0)));
  EXPECT_THAT(words, HasSubstr("./bank"));
  EXPECT_THAT(words + Contents(log_) + launcher.output(), Not(HasSubstr("hunter2")));
}

TEST_F(Supervised, NoWorkerOutlivesItsSupervisor) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    Child bank = Start({"--workers=per-partition", "--set=shutdown.timeout=500ms"});
    AwaitRunning(bank);
    kill(Worker(bank.output(), 0), SIGSTOP);
    EXPECT_EQ(bank.End(signal), signal == SIGKILL ? 128 + SIGKILL : 1);
    for (const int number : {0, 1})
      Await("the worker's end", [&] { return !IsAlive(Worker(bank.output(), number)); });
  }
}

TEST_F(Supervised, EachWorkerHasItsOwnPort) {
  const int port = TwoFreePorts();
  Child bank = Start({"--workers=2", fmt::format("--http={}", port)});
  for (const int number : {0, 1})
    bank.AwaitOutput(
        fmt::format("[worker {}] serving http://127.0.0.1:{}/", number, port + number));
  EXPECT_EQ(bank.End(SIGINT), 0);
  ExpectFailure({"--workers=per-partition", "--partition=1", "--http=65535"},
                "the worker's number");
}

TEST_F(Supervised, EachNewPartitionGetsAWorker) {
  const std::string topic = name_ + "-glanced";
  kafka_.CreateTopic(topic, 1);
  Child bank =
      Start({"--workers=per-partition", "--set=app.glance=" + topic, "--processors=glance"});
  bank.AwaitOutput("[worker 0] glance/0: running");
  EXPECT_EQ(bank.Count("is process"), 1);
  Grow(topic, 2);
  bank.AwaitOutput("[worker 1] glance/1: running");
  EXPECT_EQ(bank.Count("[worker 0] glance/1"), 0);
  EXPECT_EQ(bank.End(SIGTERM), 0);
}

TEST_F(Supervised, WorkersEndWithTheInputOrItsFailure) {
  Pay(10);
  ExpectSuccess({"--workers=per-partition", "--until-end"}, "[worker 1] balances/1: running");
  ExpectEachCountedOnce();
  kafka_.Send(input_, {{"key", "\xff no payment", 1}});
  ExpectFailure({"--workers=per-partition", "--until-end"}, "worker 1 exited with status 1");
}

TEST_F(Supervised, AWorkerThatKeepsCrashingIsGivenUpBeforeTheEnd) {
  const std::string topic = name_ + "-glanced";
  kafka_.CreateTopic(topic, 1);
  kafka_.Send(topic, {{"key", "crash"}});
  Child bank = Start({"--workers=1", "--until-end", "--set=app.glance=" + topic,
                      "--processors=glance", kShortSession});
  EXPECT_EQ(bank.Wait(), 1);
  EXPECT_EQ(bank.Count("worker 0 is process"), 5);
  EXPECT_THAT(bank.output(), HasSubstr("error worker 0 was killed by signal 9"));
}

TEST_F(Supervised, AProcessRunsOnlyTheProcessorsThatAreChosen) {
  const std::string letters = name_ + ".balances.dead-letters";
  const auto only = [&](const std::string& processor) -> Flags {
    return {"--until-end", "--set=app.glance=" + letters, "--set=on_error.balances=dead_letter",
            "--processors=" + processor};
  };
  Pay(10);
  // It reads the dead letters of a processor that has never run.
  const Outcome first = Run(only("glance"));
  EXPECT_EQ(first.status, 0) << first.output;
  EXPECT_THAT(first.output, HasSubstr("glance/1: running"));
  EXPECT_EQ(kafka_.End(output_, 0), 0);
  // A new processor, while one that has run is absent, would look like a rename.
  const Outcome second = Run(only("balances"));
  EXPECT_EQ(second.status, 0) << second.output;
  EXPECT_THAT(second.output, Not(HasSubstr("glance/")));
  ExpectEachCountedOnce();
  // That the other's keys have moved is the other's trouble.
  Grow(input_, kPartitions + 1);
  ExpectSuccess(only("glance"), "glance/2: running");
  ExpectFailure(only("balances"), "keys have moved");
  ExpectFailure(only("balance"), "Did you mean \"balances\"?");
}

TEST_F(Supervised, EachWorkerSendsHeartbeats) {
  const std::string topic = name_ + "-beats";
  const std::string flag = "--set=heartbeat.topic=" + topic;
  ExpectFailure({flag}, "heartbeat.topic: the topic " + topic + " does not exist");
  ExpectFailure({"--set=heartbeat.topic=" + input_}, "Name another topic");
  kafka_.CreateTopic(topic, 1);
  Child bank = Start({flag, "--set=heartbeat.interval=100ms", "--workers=1"});
  Await("three beats", [&] { return kafka_.End(topic, 0) >= 3; });
  EXPECT_EQ(bank.End(SIGTERM), 0);

  simdjson::dom::parser parser;
  int64_t sequence = -1;
  for (const Message& message : kafka_.Read(topic)) {
    const simdjson::dom::element beat = parser.parse(message.value.value());
    const pid_t pid = Worker(bank.output(), 0);
    EXPECT_EQ(message.key, fmt::format("{}/{}/{}", name_, std::string_view(beat["host"]), pid));
    EXPECT_EQ(std::string_view(beat["app"]), name_);
    EXPECT_EQ(int64_t(beat["pid"]), pid);
    EXPECT_EQ(int64_t(beat["worker"]), 0);
    EXPECT_EQ(simdjson::minify(beat["processors"]), R"(["balances"])");
    EXPECT_EQ(int64_t(beat["interval_ms"]), 100);
    EXPECT_LE(std::string_view(beat["started"]), std::string_view(beat["time"]));
    EXPECT_GT(int64_t(beat["sequence"]), sequence);
    sequence = beat["sequence"];
  }
}

TEST_F(Supervised, TheHeartbeatGoesOnAfterAnOutage) {
  const std::string topic = name_ + "-beats";
  kafka_.CreateTopic(topic, 1);
  Proxy proxy(Brokers());
  Child bank = Start({"--brokers=" + proxy.address(), "--set=heartbeat.topic=" + topic,
                      "--set=heartbeat.interval=100ms", "--set=kafka.message.timeout.ms=1000"});
  AwaitRunning(bank);
  Await("a beat", [&] { return kafka_.End(topic, 0) > 0; });
  proxy.Cut(true);
  bank.AwaitOutput("the heartbeat is not getting through");
  const int64_t before = kafka_.End(topic, 0);
  proxy.Cut(false);
  Await("more beats", [&] { return kafka_.End(topic, 0) >= before + 3; });
  EXPECT_EQ(bank.End(SIGTERM), 0);

  // Those that fell due meanwhile were not saved up.
  const std::vector<Message> beats = kafka_.Read(topic);
  simdjson::dom::parser parser;
  EXPECT_GT(int64_t(parser.parse(beats.back().value.value())["sequence"]), std::ssize(beats));
}

TEST_F(Supervised, EveryMessageGoesTheSameWay) {
  kafka_.Send(input_, {{"key", "\xff no payment", 1}});
  const auto lines = [&](const std::string& setting) -> std::vector<std::string> {
    const Outcome outcome =
        Run({"--until-end", "--workers=1", "--set=kafka.debug=eos", "--set=" + setting});
    for (const char* text : {"librdkafka: ", "running in epoch", "offset 0", "worker 0 exited"})
      EXPECT_THAT(outcome.output, HasSubstr(text));
    return absl::StrSplit(outcome.output, '\n', absl::SkipEmpty());
  };
  simdjson::dom::parser parser;
  for (const std::string& line : lines("log.format=json"))
    EXPECT_TRUE(parser.parse(line)["message"].is_string()) << line;
  EXPECT_THAT(lines("app.logger=on"), ::testing::Each(::testing::StartsWith("own: ")));
  ExpectSuccess({"-v"}, "bank 2.5\npiste ");
}

}  // namespace
}  // namespace piste::real
