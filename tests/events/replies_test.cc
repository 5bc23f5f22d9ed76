// Replies and error events.
#include "till.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;

TEST(Reply, CarriesTheKeyAndTheCorrelationIdOrElseTheId) {
  TillScene scene(NameInHeader());
  scene.app.Send(scene.in, "ann", Of<Charge>(1, {.id = "e-1", .correlation_id = "c-1"}));
  scene.app.Send(scene.in, kNoKey, Of<Charge>(2, {.id = "e-2"}));
  ASSERT_OK(scene.app.Drain());
  const auto replies = scene.app.Read<Charged>(scene.out);
  ASSERT_EQ(replies.size(), 2U);
  EXPECT_EQ(replies[0].key, "ann");
  EXPECT_EQ(replies[0].value->meta.correlation_id, "c-1");
  EXPECT_EQ(replies[1].key, std::nullopt);
  EXPECT_EQ(replies[1].value->meta.correlation_id, "e-2");
}

TEST(Reply, GoesWhereTheRequestSaysOnlyIfThatIsAllowed) {
  TillScene scene(MetaAndData());
  const auto web = scene.app.Register(Events<Charged, ChargeFailed>("web", MetaAndData()));
  scene.options.AllowRepliesTo({"web"}).ErrorsTo(scene.out);
  int64_t cents = 0;
  for (const char* topic : {"web", "", "out", "in", "test.till.journal", "test.claims", "nowhere"})
    scene.app.Send(scene.in, "k", Of<Charge>(++cents, {.reply_to = topic}));
  scene.app.Send(scene.in, "k", Of<Charge>(-1, {.reply_to = "web"}));
  ASSERT_OK(scene.app.Drain());
  EXPECT_THAT(CentsIn(scene.app.Read<Charged>(web)), ElementsAre(1));
  EXPECT_THAT(CentsIn(scene.app.Read<Charged>(scene.out)), ElementsAre(2, 3, 4, 5, 6, 7));
  EXPECT_EQ(scene.app.metrics().refused_reply_topics, 4U);
  EXPECT_EQ(scene.app.Read<ChargeFailed>(web).size(), 1U);
  EXPECT_THAT(scene.app.Read<ChargeFailed>(scene.out), IsEmpty());
}

TEST(Reply, AnInternalTopicCannotBeAllowed) {
  for (const char* topic : {"test.claims", "test.till.journal", "test.till.dead-letters",
                            "other.fleet", "other.p.journal", "__consumer_offsets", "_schemas"}) {
    TillScene scene(NameInHeader());
    scene.options.AllowRepliesTo({topic});
    EXPECT_ERROR(scene.app.Drain(), "internal topic") << topic;
  }
}

TEST(Reply, ToAnotherAppsTopicFailsTheRecord) {
  TestApp other;
  std::vector<Charge> seen;
  TestApp app;
  const auto in = app.Register(Events<Charge>("in"));
  app.Stream<Till>("till", {in}, other.Register(Events<Charged, ChargeFailed>("out")), &seen);
  app.Send(in, "k", Charge{});
  EXPECT_ERROR(app.Drain(), "not registered with this App");
}

TEST(Reply, WaitsIfTheSchemaOfATopicThatIsAlsoReadHasNoRoomForTheMetadata) {
  struct Echo : StreamProcessor<Charge> {
    explicit Echo(EventTopic<Charge, Charged> bus) : bus(std::move(bus)) {}
    absl::Status Process(const Charge& charge, Context& context) override {
      return context.Reply(bus, Charged{charge.data, {.version = "2"}});
    }
    EventTopic<Charge, Charged> bus;
  };
  TestApp app({"--set=on_error=dead_letter", "--set=events.bus.version=field:meta.v"});
  const auto bus =
      app.Register(Events<Charge, Charged>("bus", NameAsKey(Avro(SCHEMAS "/keyed/{event}.avsc"))));
  app.Stream<Echo>("p", {bus}, bus);
  app.Send(bus, "k", Charge{});
  EXPECT_ERROR(app.Drain(), "its metadata does not fit the schema: the field meta.v");
  EXPECT_THAT(app.DeadLetters("p"), IsEmpty());
}

TEST(Reply, FailsTheRecordIfNoEventIsInHand) {
  struct Confused : StreamProcessor<Charge, std::string> {
    explicit Confused(Answers answers) : answers(std::move(answers)) {}
    absl::Status Process(const Charge& /*charge*/, Context& /*context*/) override {
      return absl::OkStatus();
    }
    absl::Status Process(const std::string& /*text*/, Context& context) override {
      context.Reply(answers, Charged{}).IgnoreError();
      return absl::OkStatus();
    }
    Answers answers;
  };
  TestApp app;
  const auto in = app.Register(Events<Charge>("in"));
  const auto plain = app.Register<std::string>("plain");
  app.Stream<Confused>("p", {in, plain}, app.Register(Events<Charged, ChargeFailed>("out")));
  app.Send(in, "k", Charge{});
  app.Send(plain, "k", "text");
  EXPECT_ERROR(app.Drain(), "only the handler of an event can Reply");
}

TEST(ErrorEvent, GoesToTheInputsTopicBesideADeadLetter) {
  TillScene scene(NameInHeader(), {"--set=on_error=event"});
  scene.app.Send(scene.in, "ann", Of<Charge>(-1, {.id = "e-1"}));
  scene.app.SendRaw("in", "bob", "\xff", {.headers = {{"event.name", "charge"}}});
  ASSERT_OK(scene.app.Step(2));
  scene.app.Crash();
  ASSERT_OK(scene.app.Drain());

  const auto records = scene.app.ReadRaw("in");
  ASSERT_EQ(records.size(), 4U);
  EXPECT_EQ(records[2].key, "ann");
  EXPECT_EQ(records[2].value, "\x0a\x08negative");
  EXPECT_THAT(records[2].headers, Contains(Header{"event.name", "event.error.charge"}));
  EXPECT_THAT(records[2].headers, Contains(Header{"event.correlation_id", "e-1"}));
  EXPECT_THAT(*records[3].value, HasSubstr("the event charge: "));
  EXPECT_THAT(scene.app.ReadRaw("out"), IsEmpty());
  const auto letters = scene.app.DeadLetters("till");
  ASSERT_EQ(letters.size(), 2U);
  EXPECT_EQ(letters[0].value, records[0].value);
}

// Flush makes it one that is rebuilt after each failure.
class Grump : public StreamProcessor<Charge, ChargeFailed, Unknown> {
 public:
  explicit Grump(absl::Status cause) : cause_(std::move(cause)) {}
  absl::Status Process(const Charge& /*event*/, Context& /*context*/) override { return cause_; }
  absl::Status Process(const ChargeFailed& /*event*/, Context& /*context*/) override {
    return cause_;
  }
  absl::Status Process(const Unknown& /*event*/, Context& /*context*/) override { return cause_; }
  absl::Status Flush(const Checkpoint& /*checkpoint*/) override { return absl::OkStatus(); }

 private:
  absl::Status cause_;
};

struct GrumpScene {
  explicit GrumpScene(const absl::Status& cause) {
    app.Stream<Grump>("p", {bus}, cause).OnFailure(ErrorPolicy::kEvent);
  }

  TestApp app;
  EventTopic<Charge, ChargeFailed> bus =
      app.Register(Events<Charge, ChargeFailed>("bus", MetaAndData()));
};

TEST(ErrorEvent, IsNeverAboutAnErrorEventOrARecordWithNoName) {
  GrumpScene scene(absl::InternalError("no"));
  scene.app.Send(scene.bus, "k", Charge{});
  scene.app.SendRaw("bus", "k", R"({"meta":{"name":"odd"}})");
  scene.app.SendRaw("bus", "k", "{}");
  scene.app.SendRaw("bus", "k", "no JSON");
  ASSERT_OK(scene.app.Drain());
  const auto records = scene.app.ReadRaw("bus");
  ASSERT_EQ(records.size(), 6U);
  EXPECT_THAT(*records[4].value, HasSubstr(R"("name":"event.error.charge")"));
  EXPECT_THAT(*records[4].value, HasSubstr(R"("data":{"error":"no"})"));
  EXPECT_THAT(*records[5].value, HasSubstr(R"("name":"event.error.odd")"));
  EXPECT_EQ(scene.app.DeadLetters("p").size(), 6U);
  EXPECT_EQ(scene.app.metrics().error_events, 2U);
}

TEST(ErrorEvent, HoldsAnyCauseAsBriefText) {
  const auto told = [](const std::string& cause) {
    GrumpScene scene(absl::InternalError(cause));
    scene.app.Send(scene.bus, "k", Charge{});
    EXPECT_OK(scene.app.Drain());
    return scene.app.Read<ChargeFailed>(scene.bus).at(0).value->data.error;
  };
  EXPECT_EQ(told("a\xff"), "a\\xff");
  EXPECT_EQ(told(std::string(2047, 'x') + "é and more"), std::string(2047, 'x'));
}

TEST(ErrorEvent, LeavesOutASuffixThatItsReadersWouldNotKnow) {
  TillScene scene(NameAsKey());
  const auto errors = scene.app.Register(Events<ChargeFailed>("errors", NameInHeader()));
  scene.options.ErrorsTo(errors);
  scene.app.SendRaw("in", "charge#42", R"({"cents":-1})");
  ASSERT_OK(scene.app.Drain());
  EXPECT_EQ(scene.app.Read<ChargeFailed>(errors).size(), 1U);
}

TEST(ErrorEvent, IsNotSentForWhatIsTriedAgain) {
  GrumpScene scene(absl::UnavailableError("later"));
  scene.app.Send(scene.bus, "k", Charge{});
  EXPECT_ERROR(scene.app.Drain(), "later");
  EXPECT_EQ(scene.app.ReadRaw("bus").size(), 1U);
}

TEST(ErrorEvent, ThatCannotBeWrittenLeavesTheDeadLetterAndIsTold) {
  TillScene scene(NameInHeader());
  Lines errors;
  scene.app.OnError([&](const Error& error) { errors.emplace_back(error.status.message()); });
  scene.options.ErrorsTo(scene.app.Register(Events<ChargeFailed>("errors", MetaAndData())));
  scene.app.Send(scene.in, "k", Of<Charge>(-1, {.id = "\xff"}));
  scene.app.Send(scene.in, "k", Of<Charge>(2));
  ASSERT_OK(scene.app.Drain());
  EXPECT_THAT(errors, ElementsAre(HasSubstr("negative, and it has no error event")));
  EXPECT_EQ(scene.app.DeadLetters("till").size(), 1U);
  EXPECT_THAT(CentsIn(scene.app.Read<Charged>(scene.out)), ElementsAre(2));
}

TEST(ErrorEvent, NeedsEventsUnlessItIsOnlyTheAppsDefault) {
  struct Plain : StreamProcessor<std::string> {
    absl::Status Process(const std::string& /*text*/, Context& /*context*/) override {
      return absl::InternalError("no");
    }
  };
  TillScene named(NameInHeader(), {"--set=on_error.plain=event"});
  named.app.Stream<Plain>("plain", {named.app.Register<std::string>("texts")});
  EXPECT_ERROR(named.app.Drain(), "on_error=event needs an input of events");

  TillScene all(NameInHeader(), {"--set=on_error=event"});
  all.app.Stream<Plain>("plain", {all.app.Register<std::string>("texts")});
  all.app.SendRaw("texts", "k", "text");
  ASSERT_OK(all.app.Drain());
  EXPECT_EQ(all.app.DeadLetters("plain").size(), 1U);
}

TEST(ConcurrentEvents, HaveHooksRepliesAndErrorEvents) {
  class Slow : public ConcurrentProcessor<Charge> {
   public:
    explicit Slow(Answers answers) : answers_(std::move(answers)) {}
    absl::Status Process(const Charge& charge, Context& context) const override {
      return Answer(answers_, charge, context);
    }

   private:
    absl::Status Check(const EventMeta& meta, Context& /*context*/) const {
      return meta.version == "9" ? absl::InternalError("too new") : absl::OkStatus();
    }
    Answers answers_;
    Before check_{this, &Slow::Check};
  };
  TestApp app;
  const auto in = app.Register(Events<Charge>("in"));
  const auto out = app.Register(Events<Charged, ChargeFailed>("out"));
  app.Stream<Slow>("p", {in}, out).ErrorsTo(out);
  app.Send(in, "a", Of<Charge>(1));
  app.Send(in, "b", Of<Charge>(2, {.id = "e-2", .version = "9"}));
  app.Send(in, "c", Of<Charge>(3));
  ASSERT_OK(app.Drain());
  EXPECT_THAT(CentsIn(app.Read<Charged>(out)), ElementsAre(1, 3));
  const auto errors = app.Read<ChargeFailed>(out);
  ASSERT_EQ(errors.size(), 1U);
  EXPECT_EQ(errors[0].value->meta.correlation_id, "e-2");
  EXPECT_OK(app.CheckCrashes());
}

}  // namespace
}  // namespace piste::test
