// A watched worker on servers in memory, where a commit can be held or broken.
#include <gmock/gmock.h>
#include <google/protobuf/descriptor.pb.h>
#include <gtest/gtest.h>
#include <piste/piste.h>

#include "codec/row_json.h"
#include "monitor/chronicler.h"
#include "monitor/options.h"
#include "monitor/worker_watch.h"
#include "payments.pb.h"
#include "simulator/planning.h"
#include "support/await.h"
#include "testing/memory_process.h"

namespace piste::monitor {
namespace {

using std::chrono::steady_clock;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Gt;
using ::testing::Lt;
using testing::MemoryLog;

class Latest : public StreamProcessor<std::string> {
 public:
  absl::Status Process(const std::string& value, Context& context) override {
    rows_.Put(context.key(), value);
    return absl::OkStatus();
  }

 private:
  Table<std::string> rows_{this, "rows"};
};

class Watch : public ::testing::Test {
 protected:
  Watch() {
    kafka_.CreateTopic("in", 1);
    const auto wire = [](App& app) { app.Stream<Latest>("p", {app.Register<std::string>("in")}); };
    plan_ = simulator::MakePlan(kafka_, wire, {{"checkpoint.interval", "1h"}}).value();
  }

  void Launch() {
    crew_.emplace(plan_, ownership_, &disk_, "A", 0, [] {});
    watch_.emplace(
        outpost_, [&](const Observation& seen) { observed_.push_back(seen); }, *crew_, ownership_,
        counters_);
    worker_.emplace(engine::World{plan_, log_, ownership_, &disk_, calls_, *crew_, counters_,
                                  [count = 0]() mutable { return std::to_string(++count); },
                                  [](engine::Severity, const std::string&) {},
                                  [] { return int64_t{1}; }, *watch_},
                    0);
  }

  bool Step() {
    const Time now = steady_clock::now();
    return watch_->Step(*worker_, now, [] { return false; }).step_by <= now;
  }
  void Settle() {
    for (bool news = true; news;) {
      news = Step();
      news |= ownership_.Sync(steady_clock::now());
      news |= disk_.Settle();
      news |= log_.Settle();
    }
  }
  void Commit() {
    worker_->RequestCheckpoint();
    Settle();
  }
  void Send(const std::string& key, const std::string& value) {
    real::Must(kafka_.Produce("", {"in", 0}, {.key = key, .value = value, .timestamp_ms = 1}));
  }
  // Lets the worker process what has been sent, while its commit gets nowhere.
  void ProcessOnly() {
    for (size_t inbox = 0; inbox < log_.inboxes(); ++inbox) log_.Fetch(inbox, SIZE_MAX);
    Step();
  }

  std::shared_ptr<LookUp> Ask(const std::string& key, Time at = steady_clock::now() + kLong) {
    auto look_up = std::make_shared<LookUp>(LookUp{{"p", 0}, "rows", key, at});
    EXPECT_TRUE(outpost_->Ask(look_up));
    Step();
    return look_up;
  }
  static std::string AnswerTo(const std::shared_ptr<LookUp>& look_up) {
    if (look_up->answered.wait_for(Duration()) != std::future_status::ready) return "(waits)";
    const Found found = look_up->answered.get();
    return !found.ok() ? "(refused)" : found->empty() ? "(none)" : found->front().bytes;
  }
  PartitionStatus Status() {
    Picture picture{.taken_at = steady_clock::now(), .leased = true};
    outpost_->AddTo(picture, kLong);
    return picture.partitions.at({"p", 0});
  }

  static constexpr std::chrono::hours kLong{1};

  testing::MemoryKafka kafka_;
  testing::MemoryZooKeeper zookeeper_;
  testing::MemoryFiles files_;
  engine::Plan plan_;
  MemoryLog log_{kafka_, kafka::Partitioner::kMurmur2};
  testing::MemoryOwnership ownership_{zookeeper_, "A"};
  testing::MemoryDisk disk_{files_};
  testing::MemoryPool calls_;
  engine::Counters counters_;
  const std::shared_ptr<Outpost> outpost_ = std::make_shared<Outpost>([] {});
  std::vector<Observation> observed_;
  std::optional<engine::Crew> crew_;
  std::optional<WorkerWatch> watch_;
  std::optional<engine::Worker> worker_;
};

TEST_F(Watch, ARowIsShownAsItWasCutAndOnlyOnceThatHasCommitted) {
  Launch();
  Settle();
  Send("k", "cut");
  Settle();
  const auto look_up = Ask("k");
  EXPECT_EQ(AnswerTo(look_up), "(waits)");

  worker_->RequestCheckpoint();
  Step();
  const auto during_commit = Ask("k");
  Send("k", "later");
  ProcessOnly();
  ASSERT_EQ(counters_.records, 2U);
  EXPECT_EQ(AnswerTo(look_up), "(waits)");
  EXPECT_EQ(AnswerTo(during_commit), "(waits)");

  Settle();
  EXPECT_EQ(AnswerTo(look_up), "cut");
  EXPECT_EQ(AnswerTo(during_commit), "cut");
  EXPECT_EQ(AnswerTo(Ask("k")), "(waits)");
  Commit();
  EXPECT_EQ(AnswerTo(Ask("k")), "later");
  EXPECT_EQ(AnswerTo(Ask("other")), "(none)");
}

TEST_F(Watch, ARowWhoseCommitFailsIsNotShown) {
  Launch();
  Settle();
  Send("k", "lost");
  Settle();
  const auto look_up = Ask("k");
  worker_->RequestCheckpoint();
  Step();
  log_.Interrupt(MemoryLog::kCommits);
  Step();
  EXPECT_EQ(AnswerTo(look_up), "(refused)");
}

TEST_F(Watch, ALookUpThatHasWaitedBringsTheCheckpointForward) {
  Launch();
  Settle();
  Send("k", "v");
  Settle();
  const auto look_up = Ask("k", steady_clock::now() - std::chrono::seconds(1));
  Settle();
  EXPECT_EQ(AnswerTo(look_up), "v");
}

TEST_F(Watch, ALookUpThatHasWaitedAsksForACheckpointDuringACommitToo) {
  Launch();
  Settle();
  Send("k", "cut");
  Settle();
  worker_->RequestCheckpoint();
  Step();
  Send("k", "later");
  ProcessOnly();
  const auto look_up = Ask("k", steady_clock::now() - std::chrono::seconds(1));
  // The step that ends one commit starts the next, as it does on a busy thread.
  for (int commit = 0; commit < 2; ++commit) {
    log_.Settle();
    Step();
  }
  EXPECT_EQ(AnswerTo(look_up), "later");
}

TEST_F(Watch, SpilledRowsAreFound) {
  constexpr int kRows = 4000;
  const std::string padding(1000, '.');
  plan_.policy.table_bytes = size_t{1} << 20;
  Launch();
  Settle();
  for (int row = 0; row < kRows; ++row) {
    Send(std::to_string(row), std::to_string(row) + padding);
    if (row % 100 != 99) continue;
    Settle();
    Commit();
  }
  Commit();
  ASSERT_EQ(counters_.records, kRows);
  ASSERT_LT(crew_->memory().used(), kRows * padding.size() / 2);
  for (int row = 0; row < kRows; row += 97)
    ASSERT_EQ(AnswerTo(Ask(std::to_string(row))), std::to_string(row) + padding);
}

TEST_F(Watch, ARestoreShowsItsProgress) {
  constexpr int kRows = 200;
  {
    testing::MemoryProcess before(plan_, "B",
                                  std::make_unique<MemoryLog>(kafka_, kafka::Partitioner::kMurmur2),
                                  zookeeper_, [](engine::Severity, const std::string&) {});
    for (int row = 0; row < kRows; ++row) Send(std::to_string(row), "v");
    before.Settle(steady_clock::now());
    before.worker.Stop();
    before.Settle(steady_clock::now());
    zookeeper_.EndSession(before.ownership.session());
  }
  Launch();
  for (int round = 0; round < 100; ++round) {
    Step();
    ownership_.Sync(steady_clock::now());
    disk_.Settle();
    for (const auto lane : {MemoryLog::kCommits, MemoryLog::kClaims, MemoryLog::kMeasures}) {
      if (log_.busy(lane)) log_.Advance(lane);
    }
    for (size_t inbox = 0; inbox < log_.inboxes(); ++inbox) log_.Fetch(inbox, 1);
  }
  EXPECT_EQ(Status().condition, Condition::kRestoring);
  real::Await("word of the progress", [&] { return Step(), Status().share_restored > 0.25; });
  EXPECT_LT(Status().share_restored, 0.5);
  EXPECT_EQ(AnswerTo(Ask("1")), "(refused)");

  Settle();
  EXPECT_EQ(Status().condition, Condition::kRunning);
  EXPECT_THAT(observed_, Contains(AllOf(::testing::Field(&Observation::kind, Observation::kRestore),
                                        ::testing::Field(&Observation::count, kRows))));
}

TEST_F(Watch, WithoutTheLeaseAPartitionIsPaused) {
  Launch();
  Settle();
  Picture picture{.taken_at = steady_clock::now(), .starting = false, .leased = false};
  outpost_->AddTo(picture, kLong);
  EXPECT_EQ(picture.partitions.at({"p", 0}).condition, Condition::kPaused);
  EXPECT_EQ(picture.health().status, "paused");
  EXPECT_TRUE(picture.health().alive);
  EXPECT_FALSE(picture.health().ready);
}

TEST_F(Watch, TheChartsGoOnWhileTheBrokersDoNotAnswer) {
  outpost_->Leave(
      {.partitions = {
           {{"p", 0}, {.condition = Condition::kStopped, .offsets = {{{"in", 0}, 0}}}}}});
  Board board(kLong);
  board.Set({.outposts = {outpost_}, .ownership = &ownership_});
  const std::atomic<uint64_t> records = 0;
  std::optional<Chronicler> chronicler;
  std::promise<void> outage;  // It ends first.
  const auto measure = [over = outage.get_future().share()](const auto&, const auto&) {
    over.wait();
    return std::map<int32_t, absl::StatusOr<engine::Extent>>{{0, absl::UnavailableError("away")}};
  };
  chronicler.emplace(board, records, measure, engine::TopicPartition{"app.claims", 0},
                     [](const Observation&) {});
  real::Await("a second's figures", [&] { return !board.history().empty(); });
}

TEST(Sampler, FewOfManyQuickRecordsAreTimedAndTheyStandForAll) {
  constexpr uint64_t kRecords = 2'000'000;
  engine::Counters counters;
  Sampler sampler(counters);
  uint64_t samples = 0;
  uint64_t stood_for = 0;
  for (; counters.records < kRecords; ++counters.records) {
    if (!counters.timing_due()) continue;
    internal::Stopwatch stopwatch = sampler.Start();
    stopwatch.Enter(internal::Phase::kHandle);
    stopwatch.Enter(internal::Phase::kIdle);
    sampler.Report(stopwatch, {}, [&](const Observation& seen) {
      ++samples;
      stood_for += seen.count;
    });
  }
  EXPECT_LT(samples, kRecords / 1000);
  EXPECT_THAT(stood_for, AllOf(Gt(kRecords * 9 / 10), Lt(kRecords + 1)));

  sampler.NoticeLull(steady_clock::now() + std::chrono::seconds(1));
  EXPECT_TRUE(counters.timing_due());
}

std::string Json(const std::string& type, const std::string& bytes,
                 const google::protobuf::Descriptor* message = nullptr) {
  stored::State table;
  table.set_type(type);
  return codec::RowToJson(table, "k", bytes, message);
}

TEST(RowJson, WhatCannotBeDecodedIsShownAsItsBytes) {
  const auto* balance = examples::Balance::descriptor();
  EXPECT_EQ(Json("", "\x10\x02\x08\x01", balance), R"({"key":"k","value":{"cents":1,"count":2}})");
  EXPECT_EQ(Json("", "\xff", balance), R"({"key":"k","value_base64":"/w=="})");
  EXPECT_EQ(Json("int8", "\xff"), R"({"key":"k","value":-1})");
  EXPECT_EQ(Json("int64", "abc"), R"({"key":"k","value":"abc"})");
  EXPECT_EQ(Json("json", "[1, 2.50]"), R"({"key":"k","value":[1,2.50]})");
  const auto* extensible = google::protobuf::FileOptions::descriptor();
  EXPECT_EQ(Json("", "\x0a\x01\x61", extensible), R"({"key":"k","value_base64":"CgFh"})");
  EXPECT_EQ(Json("bytes", "[1]"), R"({"key":"k","value":"[1]"})");
  EXPECT_EQ(Json("Own", "12"), R"({"key":"k","value":"12"})");
}

TEST(HttpAddress, IsLoopbackUnlessAHostIsNamed) {
  EXPECT_EQ(ParseAddress("80")->ToString(), "127.0.0.1:80");
  EXPECT_EQ(ParseAddress(":80")->ToString(), "127.0.0.1:80");
  EXPECT_EQ(ParseAddress("[::]:0")->ToString(), "[::]:0");
  for (const char* bad : {"localhost", "65536", "-1", "::1:80", "http://a:80", "a:b@c:80", "a:"})
    EXPECT_EQ(ParseAddress(bad), std::nullopt) << bad;
}

TEST(HttpToken, IsOneThatAHeaderCarriesUnchanged) {
  EXPECT_TRUE(CheckToken("0123456789+/=_-.~%41").ok());
  for (const char* bad : {"short", "0123456789 abcdef"}) EXPECT_FALSE(CheckToken(bad).ok()) << bad;
}

TEST(HttpAddress, IsAnnouncedToTheFleet) {
  const std::string json = R"({"format":1,"host":"a","workers":1,"http":"a:8080"})";
  const engine::Member member{.host = "a", .http = "a:8080"};
  EXPECT_EQ(engine::DecodeMember(json), member);
  EXPECT_EQ(engine::EncodeMember(member), json);
}

}  // namespace
}  // namespace piste::monitor
