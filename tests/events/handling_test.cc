// How events reach their overloads: names, hooks and repeats.
#include <set>

#include "till.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;

using Ping = Event<"ping", std::string>;
using Note = Event<"note", int64_t>;
const Events<Charge, Ping, Note> kMixed("in");

// It has no overload for Note.
class Diarist
    : public StreamProcessor<Charge, Deleted<Charge>, Ping, Unknown, std::string, Due<bool>> {
 public:
  explicit Diarist(Lines* lines) : lines_(lines) {}

  absl::Status Process(const Charge& charge, Context& /*context*/) override {
    return charge.data.cents() < 0 ? absl::InternalError("negative") : Write("charge");
  }
  absl::Status Process(const Deleted<Charge>& /*deleted*/, Context& /*context*/) override {
    return Write("deleted");
  }
  absl::Status Process(const Ping& ping, Context& /*context*/) override { return Write(ping.data); }
  absl::Status Process(const Unknown& unknown, Context& /*context*/) override {
    return Write("unknown " + unknown.meta.name + " " +
                 std::string(unknown.value.value_or("null")));
  }
  absl::Status Process(const std::string& text, Context& context) override {
    timers_.Set(context.key(), context.event_time() + absl::Seconds(1), true);
    return Write(text);
  }
  absl::Status Process(const Due<bool>& /*due*/, Context& /*context*/) override {
    return Write("due");
  }

 protected:
  absl::Status Write(std::string line) {
    lines_->push_back(std::move(line));
    return absl::OkStatus();
  }

 private:
  Lines* lines_;
  Timers<bool> timers_{this, "timers"};
};

class Hooked : public Diarist {
 public:
  using Diarist::Diarist;

 private:
  absl::Status Enter(const EventMeta& meta, Context& /*context*/) { return Write("<" + meta.name); }
  absl::Status Leave(const EventMeta& /*meta*/, Context& /*context*/) { return Write(">"); }

  Before enter_{this, &Hooked::Enter};
  Before check_{this,
                [](const EventMeta& meta, Context& /*context*/) {
                  return meta.version == "9" ? absl::InternalError("too new") : absl::OkStatus();
                },
                Only<Charge>()};
  After leave_{this, &Hooked::Leave, Except<Ping, Unknown>()};
};

TEST(Dispatch, GivesEachEventToItsOverloadAndTheRestToUnknown) {
  Lines lines;
  TestApp app;
  const auto in = app.Register(kMixed);
  app.Stream<Diarist>("p", {in}, &lines);
  app.Send(in, "k", Of<Charge>(1));
  app.Send(in, "k", Ping{"hello"});
  app.SendRaw("in", "k", "no number", {.headers = {{"event.name", "note"}}});
  app.SendRaw("in", "k", "x", {.headers = {{"event.name", "new"}}});
  app.SendRaw("in", "k", "y");
  app.SendRaw("in", "k", std::nullopt);
  app.SendRaw("in", "k", std::nullopt, {.headers = {{"event.name", "charge"}}});
  ASSERT_OK(app.Drain());
  EXPECT_EQ(lines, (Lines{"charge", "hello", "unknown note no number", "unknown new x",
                          "unknown  y", "unknown  null", "deleted"}));
  EXPECT_EQ(app.metrics().unknown_events, 4U);

  app.SendRaw("in", "k", std::nullopt, {.headers = {{"event.name", "ping"}}});
  EXPECT_ERROR(app.Drain(), "Deleted<piste::Event<\"ping\"");
}

TEST(Dispatch, SkipsWhatIsNotHandledButNotWhatCannotBeRead) {
  TillScene scene(MetaAndData());
  scene.app.SendRaw("in", "k", R"({"meta":{"name":"other"},"data":5})");
  scene.app.SendRaw("in", "k", std::nullopt);
  scene.app.Send(scene.in, "k", Of<Charge>(1));
  ASSERT_OK(scene.app.Drain());
  EXPECT_EQ(scene.seen.size(), 1U);
  EXPECT_EQ(scene.app.metrics().unknown_events, 2U);
  scene.app.SendRaw("in", "k", R"({"meta":{"name":"charge")");
  EXPECT_ERROR(scene.app.Drain(), "topic in partition 0 offset 3");
}

TEST(Dispatch, AnOverloadThatNoInputCanReachIsRefused) {
  Lines lines;
  TestApp app;
  app.Stream<Diarist>("p", {app.Register(Events<Charge, Event<"ping", int64_t>>("in"))}, &lines);
  EXPECT_ERROR(app.Drain(), "it lists the event ping, which none of its inputs declares");
}

TEST(Dispatch, EventTimeMayComeFromTheMetadata) {
  struct Clocked : StreamProcessor<Charge> {
    explicit Clocked(absl::Time* time) : time(time) {}
    absl::Status Process(const Charge& /*charge*/, Context& context) override {
      *time = context.event_time();
      return absl::OkStatus();
    }
    absl::Time* time;
  };
  absl::Time time;
  TestApp app;
  const auto in = app.Register(kMixed);
  app.Stream<Clocked>("p", {in}, &time).EventTime(in);
  app.Send(in, "k", Of<Charge>(1, {.time = app.now() - absl::Hours(1)}));
  ASSERT_OK(app.Drain());
  EXPECT_EQ(time, app.now() - absl::Hours(1));
}

TEST(Hooks, RunRoundEveryHandlerThatTheirFiltersAllow) {
  Lines lines;
  TestApp app({"--set=on_error=skip"});
  const auto in = app.Register(kMixed);
  const auto plain = app.Register<std::string>("plain");
  app.Stream<Hooked>("p", {in, plain}, &lines);
  app.Send(in, "k", Of<Charge>(1));
  app.Send(in, "k", Ping{"pong", {.version = "9"}});
  app.Send(in, "k", Of<Charge>(1, {.version = "9"}));
  app.Send(in, "k", Of<Charge>(-1));
  app.SendRaw("in", "k", "x", {.headers = {{"event.name", "new"}}});
  app.Send(plain, "k", "text");
  ASSERT_OK(app.Advance(absl::Seconds(5)));
  EXPECT_EQ(lines, (Lines{"<charge", "charge", ">", "<ping", "pong", "<charge", "<charge", "<new",
                          "unknown new x", "<", "text", ">", "<", "due", ">"}));
  EXPECT_EQ(app.metrics().skipped_records, 2U);
}

class Adder : public StreamProcessor<Charge> {
 public:
  absl::Status Process(const Charge& charge, Context& /*context*/) override {
    *sum_.Mutable() += charge.data.cents();
    return absl::OkStatus();
  }

 private:
  absl::Status Limit(const EventMeta& /*meta*/, Context& /*context*/) {
    return sum_.Get() > 5000 ? absl::OutOfRangeError("too much") : absl::OkStatus();
  }

  Value<int64_t> sum_{this, "sum"};
  After limit_{this, &Adder::Limit};
  DropRepeats repeats_{this, "seen", Ttl{absl::Hours(1)}};
};

class Repeats : public ::testing::Test {
 protected:
  Repeats() { app.Stream<Adder>("p", {in}).OnFailure(ErrorPolicy::kSkip); }

  int64_t SumAfter(const std::string& id, int64_t cents) {
    app.Send(in, "k", Of<Charge>(cents, {.id = id}));
    EXPECT_OK(app.Drain());
    return app.ValueOf<int64_t>("p", "sum");
  }

  TestApp app;
  EventTopic<Charge, Ping, Note> in = app.Register(kMixed);
};

TEST_F(Repeats, AreDroppedAcrossACrashUntilTheTtlHasPassed) {
  EXPECT_EQ(SumAfter("a", 1), 1);
  EXPECT_EQ(SumAfter("b", 10), 11);
  app.Crash();
  ASSERT_OK(app.Advance(absl::Minutes(59)));
  EXPECT_EQ(SumAfter("a", 100), 11);
  EXPECT_EQ(app.metrics().repeated_events, 1U);
  ASSERT_OK(app.Advance(absl::Minutes(2)));
  EXPECT_THAT(app.Rows<bool>("p", "seen"), IsEmpty());
  EXPECT_EQ(SumAfter("a", 1000), 1011);
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Repeats, AnEventThatFailedOrWasNotCommittedIsNotSeen) {
  EXPECT_EQ(SumAfter("a", 9000), 0);
  EXPECT_EQ(SumAfter("a", 1), 1);
  app.Send(in, "k", Of<Charge>(10, {.id = "b"}));
  ASSERT_OK(app.Step());
  app.Crash();
  EXPECT_EQ(SumAfter("c", 100), 111);
}

TEST_F(Repeats, EventsWithNoIdAreAllKeptAndLongIdsAreToldApart) {
  for (int i = 0; i < 2; ++i)
    app.SendRaw("in", "k", "\x08\x01", {.headers = {{"event.name", "charge"}}});
  const std::string huge(100'000, 'x');
  EXPECT_EQ(SumAfter(huge + "a", 10), 12);
  EXPECT_EQ(SumAfter(huge + "b", 10), 22);
  EXPECT_EQ(SumAfter(huge + "a", 10), 22);
  EXPECT_THAT(app.Rows<bool>("p", "seen"),
              Contains(::testing::Pair("2909657c-04d2-847f-83cc-91cef97f8be7", true)));
}

TEST(DropRepeats, NeedsEventsThatHaveIds) {
  TestApp app({"--set=events.in.id=none"});
  app.Stream<Adder>("p", {app.Register(kMixed)});
  EXPECT_ERROR(app.Drain(), "no input whose events have ids");
}

// Readers drop repeats by these ids, so they must be the same in every version.
TEST(EventIds, AreTheReleasedOnesAndNothingIsLeftOfTheEventBefore) {
  struct Twice : StreamProcessor<std::string> {
    explicit Twice(Answers answers) : out(std::move(answers)) {}
    absl::Status Process(const std::string&, Context& context) override {
      context
          .Publish(out, "k", Of<Charged>(1, {.correlation_id = "c"}),
                   {{{"trace", std::nullopt}}, absl::FromUnixSeconds(5)})
          .IgnoreError();
      return context.Publish(out, "k", Charged());
    }
    Answers out;
  };
  TestApp app;
  const auto in = app.Register<std::string>("in");
  const Answers out = app.Register(Events<Charged, ChargeFailed>("out"));
  app.Stream<Twice>("p", {in}, out);
  app.Send(in, "k", "", {.timestamp = absl::FromUnixMillis(1234)});
  ASSERT_OK(app.Drain());
  const auto records = app.ReadRaw("out");
  ASSERT_EQ(records.size(), 2U);
  EXPECT_THAT(records[0].headers,
              Contains(Header{"event.id", "c0be01ea-f76f-854e-a80f-2bcf9c609253"}));
  EXPECT_THAT(records[1].headers,
              ElementsAre(Header{"event.name", "charged"},
                          Header{"event.id", "3a770bd5-babb-8a27-885d-4a03e7e973ba"},
                          ::testing::Field(&Header::name, "event.time"),
                          ::testing::Field(&Header::name, "event.source")));
  EXPECT_EQ(records[1].value, "");
  EXPECT_NE(records[1].timestamp, records[0].timestamp);
}

TEST(EventTime, OfATombstoneMovesNoClockIfItWouldBeInTheValue) {
  struct Recent : StreamProcessor<Charge, Deleted<Charge>> {
    absl::Status Process(const Charge& /*charge*/, Context& /*context*/) override {
      seen.Put("k", true);
      return absl::OkStatus();
    }
    absl::Status Process(const Deleted<Charge>& /*none*/, Context& /*context*/) override {
      return absl::OkStatus();
    }
    Table<bool> seen{this, "seen", Ttl{absl::Minutes(1)}};
  };
  TestApp app;
  const auto in = app.Register(Events<Charge>("in", NameAsKey()));
  app.Stream<Recent>("p", {in}).EventTime(in);
  app.Send(in, "k", Of<Charge>(1, {.time = app.now() - absl::Hours(1)}));
  for (int i = 0; i < 5; ++i) app.SendRaw("in", "charge", std::nullopt);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.Rows<bool>("p", "seen").size(), 1U);
}

TEST(EventIds, DifferForLateSessionsThatCloseTogether) {
  struct Visits : StreamProcessor<std::string, Due<bool>> {
    explicit Visits(EventTopic<Ping> out) : out(std::move(out)) {}
    absl::Status Process(const std::string& /*text*/, Context& context) override {
      sessions.Update(context, [](bool& /*value*/) {});
      return absl::OkStatus();
    }
    absl::Status Process(const Due<bool>& /*due*/, Context& context) override {
      return context.Publish(out, "k", Ping{});
    }
    EventTopic<Ping> out;
    Windows<bool> sessions{
        this, "sessions", Sessions{absl::Seconds(10)}, [](bool&, bool) {}, {absl::Seconds(5)}};
  };
  TestApp app;
  const auto in = app.Register<std::string>("in");
  const auto out = app.Register(Events<Ping>("out"));
  app.Stream<Visits>("p", {in}, out);
  for (const int second : {100, 100, 100, 1, 50})
    app.Send(in, "k", "", {.timestamp = absl::FromUnixSeconds(second)});
  ASSERT_OK(app.Advance(absl::Minutes(1)));
  std::set<std::string> ids;
  for (const auto& output : app.Read<Ping>(out)) ids.insert(output.value->meta.id);
  EXPECT_EQ(ids.size(), 3U);
}

TEST(EventIds, DifferForEachEventAndSurviveACrash) {
  struct Chatter : StreamProcessor<std::string, Due<bool>> {
    explicit Chatter(EventTopic<Ping> out) : out(std::move(out)) {}
    absl::Status Process(const std::string& /*text*/, Context& context) override {
      for (Timers<bool>* timers : {&one, &other}) timers->Set("k", absl::FromUnixSeconds(1), true);
      return Twice(context);
    }
    absl::Status Process(const Due<bool>& /*due*/, Context& context) override {
      return Twice(context);
    }
    absl::Status Twice(Context& context) {
      context.Publish(out, "k", Ping{}).IgnoreError();
      return context.Publish(out, "k", Ping{});
    }
    EventTopic<Ping> out;
    Timers<bool> one{this, "one"};
    Timers<bool> other{this, "other"};
  };
  TestApp app;
  const auto in = app.Register<std::string>("in");
  const auto out = app.Register(Events<Ping>("out"));
  app.Stream<Chatter>("p", {in}, out);
  for (int i = 0; i < 3; ++i) {
    app.Send(in, "k", "same");
    ASSERT_OK(app.Advance(absl::Seconds(2)));
  }
  std::set<std::string> ids;
  for (const auto& output : app.Read<Ping>(out)) ids.insert(output.value->meta.id);
  EXPECT_EQ(ids.size(), 18U);
  EXPECT_OK(app.CheckCrashes());
}

struct Store {
  std::string position;
  int64_t sum = 0;
  int64_t hooked = 0;
};

class Ledger : public DatabaseProcessor<Charge, Unknown> {
 public:
  Ledger(Store* store, Answers answers) : store_(store), answers_(std::move(answers)) {}

  absl::StatusOr<std::string> Restore(Partition& /*partition*/) override {
    draft_ = *store_;
    return draft_.position;
  }
  absl::Status Process(const Charge& charge, Context& context) override {
    draft_.sum += charge.data.cents();
    return Answer(answers_, charge, context);
  }
  absl::Status Process(const Unknown& /*unknown*/, Context& /*context*/) override {
    return absl::OkStatus();
  }
  absl::Status Flush(const Checkpoint& checkpoint) override {
    draft_.position = checkpoint.position();
    *store_ = draft_;
    return absl::OkStatus();
  }

 private:
  absl::Status Tally(const EventMeta& /*meta*/, Context& /*context*/) {
    ++draft_.hooked;
    return absl::OkStatus();
  }

  Store* store_;
  Store draft_;
  Answers answers_;
  Before tally_{this, &Ledger::Tally, Only<Charge>()};
};

TEST(DatabaseEvents, AreReplayedWithHooksAndAnsweredOnce) {
  Store store;
  TestApp app;
  const auto in = app.Register(kMixed);
  const auto out = app.Register(Events<Charged, ChargeFailed>("out"));
  app.Stream<Ledger>("p", {in}, &store, out).ErrorsTo(out);
  app.Send(in, "k", Of<Charge>(1));
  ASSERT_OK(app.Drain());
  const Store backup = store;
  app.Send(in, "k", Of<Charge>(-10));
  app.Send(in, "k", Ping{});
  app.Send(in, "k", Of<Charge>(100));
  ASSERT_OK(app.Drain());
  app.Crash();
  store = backup;
  ASSERT_OK(app.Drain());
  EXPECT_EQ(store.sum, 101);
  EXPECT_EQ(store.hooked, 2);
  EXPECT_THAT(CentsIn(app.Read<Charged>(out)), ElementsAre(1, 100));
  EXPECT_EQ(app.Read<ChargeFailed>(out).size(), 1U);
}

TEST(DatabaseEvents, MustComeFromOneTopic) {
  Store store;
  TestApp app;
  app.Stream<Ledger>("p", {app.Register(Events<Charge, Ping>("in", TopicPerEvent(Raw())))}, &store,
                     app.Register(Events<Charged, ChargeFailed>("out")));
  EXPECT_ERROR(app.Drain(), "Choose one with Events::Only");
}

}  // namespace
}  // namespace piste::test
