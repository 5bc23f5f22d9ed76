// What a view shows, and when, as its topic and its owners change.
#include "unit/joins.h"
#include "unit/scene.h"

namespace piste::test {
namespace {

// Its codec is away, as a registry can be, when the test says so.
struct Remote {
  static inline absl::StatusCode away = absl::StatusCode::kOk;
  int64_t number = 0;
};

}  // namespace
}  // namespace piste::test

template <>
struct piste::Codec<piste::test::Remote> {
  static std::string Name() { return "remote"; }
  static absl::Status Encode(const test::Remote&, std::string*) { return absl::OkStatus(); }
  static absl::Status Decode(std::string_view bytes, test::Remote* value) {
    if (test::Remote::away != absl::StatusCode::kOk)
      return {test::Remote::away, "the registry is away"};
    return Codec<int64_t>::Decode(bytes, &value->number);
  }
};

namespace piste::test {
namespace {

class Views : public Scene {
 protected:
  void CreateRates(int32_t partitions = 1) { kafka.CreateTopic("rates", partitions, "compact"); }
  void SetRate(std::string_view key, std::optional<int64_t> rate, int32_t partition = 0,
               int64_t timestamp_ms = 1) {
    Send(key, rate, {"rates", partition}, timestamp_ms);
  }
  void Pay(std::string_view key, int32_t partition = 0) {
    Send(key, 1, {"in", partition});
    Run(seconds(1));
  }
  // It stays open until the writer "upstream" ends it.
  void SetRateInTransaction(std::string_view key, int64_t rate) {
    kafka.InitWriter("upstream");
    ASSERT_OK(kafka.Produce("upstream", {"rates", 0}, {key, Encoded(rate)}).status());
  }
};

class EitherView : public Views, public ::testing::WithParamInterface<ViewScope> {
 protected:
  EitherView() { CreateRates(); }

  const Wire convert_ = WithConvert({GetParam()});
};

INSTANTIATE_TEST_SUITE_P(, EitherView, ::testing::Values(kCoPartitioned, kGlobal),
                         [](const auto& info) {
                           return info.param == kGlobal ? "Global" : "CoPartitioned";
                         });

TEST_P(EitherView, IsLoadedBeforeRestoreAndOlderInput) {
  Send("x", 10);
  for (const auto& [key, rate] : {std::pair("x", 2), {"y", 3}, {"x", 4}, {"z", 5}})
    SetRate(key, rate, 0, 99);
  SetRate("y", std::nullopt);
  size_t size = 0;
  Start("A", WithConvert({GetParam(), [&](const auto& rates) { size = rates.size(); }}));
  Run(seconds(1));
  EXPECT_EQ(size, 2U);
  EXPECT_EQ(Read(), Lines{"x=40"});
}

TEST_P(EitherView, FollowsUpdatesAndTombstonesAheadOfInput) {
  Start("A", convert_);
  Pay("x");
  SetRate("x", 2);
  Pay("x");
  SetRate("x", std::nullopt);
  Pay("x");
  EXPECT_EQ(Read(), (Lines{"x=-1", "x=2", "x=-1"}));
}

TEST_P(EitherView, KeepsNullAndEmptyKeysApart) {
  SetRate("", 2);
  SetRate(kNoKey, 3);
  Start("A", convert_);
  Pay("");
  Pay(kNoKey);
  EXPECT_EQ(Read(), (Lines{"=2", "null=-1"}));
}

TEST_P(EitherView, WaitsForWhatLiesBehindAnOpenTransaction) {
  SetRateInTransaction("y", 9);
  SetRate("x", 2);
  Start("A", convert_);
  Pay("x");
  Run(seconds(3));
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("view of rates: loading, 0 rows so far")));
  ASSERT_OK(kafka.EndTransaction("upstream", false));
  Pay("y");
  EXPECT_EQ(Read(), (Lines{"x=2", "y=-1"}));
}

TEST_P(EitherView, OfAWarmStandbyCatchesUpAtTheTakeover) {
  SetRate("x", 2);
  Actor& a = Start("A", convert_);
  Start("B", convert_);
  Pay("x");
  ASSERT_THAT(TakeStory(), Contains(HasSubstr("B logs convert/0: warm standby")));
  SetRateInTransaction("x", 3);
  Kill(a);
  Pay("x");
  EXPECT_EQ(Read(), Lines{"x=2"});
  ASSERT_OK(kafka.EndTransaction("upstream", true));
  Run(seconds(1));
  EXPECT_EQ(Read(), (Lines{"x=2", "x=3"}));
}

TEST_P(EitherView, MustBeLoadedForAStandbyToBeWarm) {
  Start("A", convert_);
  Pay("x");
  SetRateInTransaction("x", 3);
  Start("B", convert_);
  EXPECT_THAT(TakeStory(), Not(Contains(HasSubstr("warm standby"))));
  ASSERT_OK(kafka.EndTransaction("upstream", true));
  Run();
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("B logs convert/0: warm standby")));
}

TEST_P(EitherView, WaitsForADeletedTopicAndLoadsTheNewOne) {
  SetRate("old", 2);
  Actor& a = Start("A", convert_);
  kafka.DeleteTopic("rates");
  Run();
  Pay("old");
  Pay("new");
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("waiting for its topic to be made again")).Times(1));
  CreateRates();
  SetRate("new", 3);
  Run(seconds(2));
  EXPECT_EQ(Read(), (Lines{"old=-1", "new=3"}));
  EXPECT_OK(a.result());
}

TEST_P(EitherView, ForgetsATopicThatWasMadeAgainLongerOrShorter) {
  SetRate("old", 2);
  Actor& a = Start("A", convert_);
  for (const int64_t records : {3, 2, 1}) {
    kafka.DeleteTopic("rates");
    CreateRates();
    for (int64_t i = 0; i < records; ++i) SetRate("new", records);
    a.process->log->InterruptInputs();
    Run();
    Pay("new");
  }
  Pay("old");
  EXPECT_EQ(Read(), (Lines{"new=3", "new=2", "new=1", "old=-1"}));
}

TEST_P(EitherView, FailsOnlyTheRecordsThatAskForAnUnreadableValue) {
  for (const char* key : {"bad", "mended"})
    ASSERT_OK(kafka.Produce("", {"rates", 0}, {key, "?"}).status());
  SetRate("mended", 2);
  Actor& a = Start("A", convert_);
  Pay("mended");
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("does not decode")).Times(1));
  Pay("bad");
  EXPECT_EQ(Read(), Lines{"mended=2"});
  EXPECT_ERROR(a.result(), "topic rates partition 0 offset 0 does not decode");
}

TEST_P(EitherView, LetsARunEndWhileItsTopicGoesOn) {
  SetRate("x", 2);
  Send("x", 1);
  Actor& a = Start("A", convert_, {{"until_end", "true"}});
  EXPECT_TRUE(a.exited());
  EXPECT_OK(a.result());
  EXPECT_EQ(Read(), Lines{"x=2"});
}

TEST_P(EitherView, CountsAgainstMemoryWhileItIsHeld) {
  Actor& a = Start("A", convert_);
  const engine::MemoryBudget& memory = a.process->crew.memory();
  const size_t before = memory.used();
  for (int i = 0; i < 1000; ++i) SetRate(std::string(200, 'k') + std::to_string(i), i);
  Run();
  EXPECT_GT(memory.used(), before + 200'000);
  kafka.DeleteTopic("rates");
  Run();
  EXPECT_LE(memory.used(), before);
}

TEST_F(Views, TakeTheirMemoryFromTheTables) {
  engine::MemoryBudget memory(1000);
  engine::MemoryBudget::Account table(memory);
  table.Set(engine::MemoryBudget::kOwned, 500);
  EXPECT_EQ(table.excess(), 0U);
  memory.MoveUnspillable(0, 700);
  EXPECT_GT(table.excess(), 200U);
}

TEST_F(Views, ACoPartitionedOneShowsOnePartitionAndAGlobalOneAll) {
  kafka.CreateTopic("in", 2);
  CreateRates(2);
  SetRate("x", 1, 0);
  SetRate("y", 1, 1);
  SetRate("z", 1, 1);
  using Sizes = std::multiset<size_t>;
  for (const auto& [scope, expected] :
       {std::pair(kCoPartitioned, Sizes{1, 2}), {kGlobal, {3, 3}}}) {
    Sizes sizes;
    const auto note = [&](const View<int64_t>& rates) { sizes.insert(rates.size()); };
    Stop(Start(scope == kGlobal ? "B" : "A", WithConvert({scope, note})));
    EXPECT_EQ(sizes, expected);
  }
}

TEST_F(Views, AGlobalOneHasOneCopyForAllProcessorsAndPartitions) {
  kafka.CreateTopic("in", 3);
  CreateRates(2);
  SetRate("x", 1, 1);
  std::vector<const int64_t*> found;
  const Convert::Options options{kGlobal, [&](auto& rates) { found.push_back(rates.Find("x")); }};
  Start("A", [&](App& app) {
    for (const char* name : {"one", "two"}) {
      app.Stream<Convert>(name, {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                          options);
    }
  });
  ASSERT_EQ(found.size(), 6U);
  EXPECT_NE(found[0], nullptr);
  EXPECT_THAT(found, ::testing::Each(found[0]));
}

TEST_F(Views, TheLaterRecordWinsForAKeyThatHasMovedToAnotherPartition) {
  CreateRates(2);
  SetRate("moved", 3, 0, 20);
  SetRate("moved", 2, 1, 10);
  SetRate("erased", std::nullopt, 0, 20);
  SetRate("erased", 2, 1, 10);
  Start("A", WithConvert({kGlobal}));
  Pay("moved");
  Pay("erased");
  EXPECT_EQ(Read(), (Lines{"moved=3", "erased=-1"}));
}

class RemoteConvert : public StreamProcessor<int64_t> {
 public:
  explicit RemoteConvert(Topic<int64_t> output) : output_(std::move(output)) {}

  absl::Status Process(const int64_t&, Context& context) override {
    return context.Publish(output_, context.key(), rates_.Find(context.key())->number);
  }

 private:
  Topic<int64_t> output_;
  View<Remote> rates_{this, "rates"};
};

void WireRemote(App& app) {
  app.Stream<RemoteConvert>("convert", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"));
}

TEST_F(Views, InputWaitsWhileAViewsCodecIsUnavailable) {
  CreateRates();
  SetRate("x", 2);
  Start("A", WireRemote);
  Remote::away = absl::StatusCode::kUnavailable;
  SetRate("x", 3);
  Pay("x");
  Remote::away = absl::StatusCode::kDeadlineExceeded;
  Run(seconds(2));
  Remote::away = absl::StatusCode::kOk;
  EXPECT_THAT(Read(), IsEmpty());
  EXPECT_THAT(TakeStory(), Contains(HasSubstr("the registry is away")).Times(1));
  Run(seconds(10));
  EXPECT_EQ(Read(), Lines{"x=3"});
}

TEST_F(Views, WiringMistakesAreRefusedAtStart) {
  EXPECT_ERROR(Plan(WithConvert()).status(), "the topic rates does not exist");
  kafka.CreateTopic("rates", 2);
  EXPECT_ERROR(Plan(WithConvert()).status(), "rates has cleanup.policy=delete");
  kafka.MakeCompacted("rates");
  EXPECT_ERROR(Plan(WithConvert()).status(), "in has 1 and rates has 2");
  EXPECT_OK(Plan(WithConvert({kGlobal})).status());
  const auto mistyped = [](App& app) {
    app.Register<int64_t>("rates");
    WireRemote(app);
  };
  EXPECT_ERROR(Plan(mistyped).status(), "the topic rates is viewed as remote");
}

TEST_F(Views, AConstructorCannotReadOne) {
  struct Hasty : StreamProcessor<int64_t> {
    absl::Status Process(const int64_t&, Context&) override { return absl::OkStatus(); }
    View<int64_t> rates{this, "rates"};
    size_t size = rates.size();
  };
  const auto wire = [](App& app) { app.Stream<Hasty>("hasty", {app.Register<int64_t>("in")}); };
  EXPECT_ERROR(Plan(wire).status(), "the view of rates is not loaded");
}

}  // namespace
}  // namespace piste::test
