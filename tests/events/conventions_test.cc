// What the conventions read from the wire, and what they put on it.
#include <piste/json.h>

#include "codec/events/event_time.h"
#include "till.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using ::testing::MatchesRegex;

const absl::Time kNoon = absl::FromUnixSeconds(1'551'787'200);  // Of 5 March 2019.
const std::string kKeyed = SCHEMAS "/keyed/{event}.avsc";
const std::string kEnveloped = SCHEMAS "/enveloped/{event}.avsc";

std::string FirstId(TillScene& scene) {
  return scene.app.Read<Charged>(scene.out).at(0).value->meta.id;
}

TEST(MetaAndData, ReadsAndWritesAsHadookenDoes) {
  TillScene scene(MetaAndData());
  scene.app.SendRaw("in", kNoKey,
                    R"({"data":{"cents":7},"meta":{"name":"charge","version":"2.0","uuid":"u-1",)"
                    R"("time":"Tue, 05 Mar 2019 13:00:00 +0100"}})");
  // Its heartbeats have no name.
  scene.app.SendRaw("in", kNoKey, R"({"data":{"index":0},"meta":{"uuid":"u-2"}})");
  ASSERT_OK(scene.app.Drain());
  ASSERT_EQ(scene.seen.size(), 1U);
  EXPECT_EQ(scene.seen[0].meta,
            (EventMeta{.name = "charge", .id = "u-1", .version = "2.0", .time = kNoon}));
  EXPECT_EQ(scene.app.metrics().unknown_events, 1U);

  const auto reply = scene.app.ReadRaw("out").at(0);
  EXPECT_THAT(FirstId(scene),
              MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
  EXPECT_EQ(
      reply.value,
      R"({"meta":{"name":"charged","version":"1.0","uuid":")" + FirstId(scene) +
          R"(","time":"Wed, 01 Jan 2025 00:00:00 +0000","correlation_id":"u-1"},"data":{"cents":7}})");
  EXPECT_THAT(reply.headers, IsEmpty());
}

TEST(MetaAndData, TakesNothingFromTheRecordBefore) {
  TillScene scene(MetaAndData(), {"--set=on_error=skip"});
  const std::string full =
      R"({"meta":{"name":"charge","uuid":"u","time":1551787200},"data":{"cents":1}})";
  for (const std::string& value :
       {full, "[" + full, full, full, std::string(R"({"meta":{"name":"charge"},"data":{}})")})
    scene.app.SendRaw("in", "k", value);
  ASSERT_OK(scene.app.Drain());
  EXPECT_THAT(CentsIn(scene.app.Read<Charged>(scene.out)), ElementsAre(1, 1, 1, 0));
  EXPECT_EQ(scene.seen.back().meta, (EventMeta{.name = "charge", .time = scene.app.now()}));
}

TEST(NameAsKey, ReadsBothOfKaufmannsJsonShapes) {
  TillScene scene(NameAsKey());
  scene.options.AllowRepliesTo({"web"});
  const auto web = scene.app.Register(Events<Charged>("web", NameAsKey()));
  const std::string meta =
      R"("meta":{"callback_id":"c-1","callback_topic":{"partition":0,"topic":"web"},)"
      R"("emitter_service":"Web","emitter_service_id":"w1","message_id":"m-1",)"
      R"("message_name":"charge","timestamp":"2019-03-05 12:00:00.000000Z"})";
  scene.app.SendRaw("in", "charge", "{" + meta + R"(,"payload":{"cents":1}})");
  scene.app.SendRaw("in", "charge#42", R"({"cents":2,)" + meta + "}");
  scene.app.SendRaw("in", "other", "not even JSON");
  ASSERT_OK(scene.app.Drain());
  EXPECT_EQ(scene.seen.at(0).meta,
            (EventMeta{"charge", "m-1", "", kNoon, "Web", "w1", "c-1", "web"}));
  EXPECT_EQ(scene.seen.at(1).meta.name, "charge#42");

  const auto replies = scene.app.Read<Charged>(web);
  ASSERT_THAT(CentsIn(replies), ElementsAre(1, 2));
  EXPECT_EQ(replies[0].key, "charged");
  EXPECT_EQ(
      scene.app.ReadRaw("web")[0].value,
      R"({"meta":{"message_name":"charged","message_id":")" + replies[0].value->meta.id +
          R"(","timestamp":"2025-01-01 00:00:00.000Z","emitter_service":"test",)"
          R"("emitter_service_id":"test.till/0","callback_id":"c-1"},"payload":{"cents":1}})");

  scene.app.SendRaw("in", "charge", R"({"payload":{"cents":"many"}})");
  EXPECT_ERROR(scene.app.Drain(), "the event charge: payload: the field cents");
}

// For strings of under 64 bytes.
std::string AvroText(const std::string& text) { return static_cast<char>(2 * text.size()) + text; }

TEST(NameAsKey, ReadsAndWritesKaufmannsBareAvro) {
  TillScene scene(NameAsKey(Avro(kKeyed)));
  scene.options.ErrorsTo(scene.out);
  const std::string meta = AvroText("m-1") + AvroText("Web") + AvroText("w1") + "\2" +
                           AvroText("c-1") + AvroText("charge") +
                           AvroText("2019-03-05 12:00:00.000000Z") + '\0';
  scene.app.SendRaw("in", "charge", meta + "\x0e");
  scene.app.SendRaw("in", "charge", meta + "\x01");
  scene.app.SendRaw("in", "has.no.schema", "\xff");
  ASSERT_OK(scene.app.Drain());
  EXPECT_EQ(scene.seen.at(0).meta, (EventMeta{"charge", "m-1", "", kNoon, "Web", "w1", "c-1"}));

  const auto ours = [](const std::string& id, const std::string& name) {
    return AvroText(id) + AvroText("test") + AvroText("test.till/0") + "\2" + AvroText("c-1") +
           AvroText(name) + AvroText("2025-01-01 00:00:00.000Z") + '\0';
  };
  const auto out = scene.app.ReadRaw("out");
  ASSERT_EQ(out.size(), 2U);
  EXPECT_EQ(out[0].value, ours(FirstId(scene), "charged") + "\x0e");
  EXPECT_EQ(out[1].key, "event.error.charge");
  EXPECT_EQ(out[1].value, ours(scene.app.Read<ChargeFailed>(scene.out).at(0).value->meta.id,
                               "event.error.charge") +
                              "\2" + AvroText("negative"));

  // Its errors may be maps.
  scene.app.SendRaw("out", "event.error.charge",
                    meta + "\4\2" + AvroText("a") + AvroText("b") + '\0');
  EXPECT_EQ(scene.app.Read<ChargeFailed>(scene.out).at(1).value->data.error, R"({"a":"b"})");
}

TEST(TopicPerEvent, ReadsAllOfAServicesEventsWithNoHeaders) {
  using Opened = Event<"Opened", nlohmann::json>;
  using Closed = Event<"Closed", nlohmann::json>;
  struct Listener : StreamProcessor<Opened, Unknown> {
    explicit Listener(Lines* lines) : lines(lines) {}
    absl::Status Process(const Opened& event, Context& /*context*/) override {
      lines->push_back(event.data["who"]);
      return absl::OkStatus();
    }
    absl::Status Process(const Unknown& event, Context& /*context*/) override {
      lines->push_back(event.meta.name + " " + std::string(*event.value));
      return absl::OkStatus();
    }
    Lines* lines;
  };
  const Events<Opened, Closed> accounts("my-bank", TopicPerEvent());
  Lines all;
  Lines some;
  TestApp app;
  app.Stream<Listener>("all", {app.Register(accounts)}, &all);
  app.Stream<Listener>("some", {app.Register(accounts.Only<Opened>())}, &some);
  Lines open;
  app.Stream<Listener>("open", {app.Register(accounts.Only<Opened>().AndAllOthers())}, &open);
  app.Send(app.Register(Events<Closed>("my-bank-cards", TopicPerEvent())), "k", Closed{});
  app.Send(app.Register(Events<Closed>("my-banker", TopicPerEvent())), "k", Closed{});
  app.Send(app.Register<std::string>("my-bank-log"), "k", "no event");
  app.SendRaw("my-bank-Opened", kNoKey, R"({"who":"ann"})");
  app.Send(app.Register(accounts), "k", Closed{{{"who", "bob"}}, {.id = "e-2"}});
  ASSERT_OK(app.Drain());
  EXPECT_EQ(all, (Lines{"ann", R"(Closed {"who":"bob"})"}));
  EXPECT_EQ(some, Lines{"ann"});
  EXPECT_EQ(open, all);
  EXPECT_THAT(app.ReadRaw("my-bank-Closed").at(0).headers,
              IsSupersetOf({Header{"event.name", "Closed"}, Header{"event.id", "e-2"}}));
}

TEST(NameInHeader, WritesItsOwnHeadersInPlaceOfCopiedOnes) {
  TillScene scene(NameInHeader());
  scene.app.Send(scene.in, "k", Of<Charge>(1, {.id = "e-1", .version = "3", .time = kNoon}),
                 {.headers = {{"trace", "t"}, {"event.name", "old"}, {"event.reply_to", "old"}}});
  const auto record = scene.app.ReadRaw("in").at(0);
  EXPECT_EQ(record.value, "\x08\x01");
  EXPECT_EQ(record.headers, (std::vector<Header>{{"trace", "t"},
                                                 {"event.name", "charge"},
                                                 {"event.version", "3"},
                                                 {"event.id", "e-1"},
                                                 {"event.time", "2019-03-05T12:00:00.000Z"},
                                                 {"event.source", "test"}}));
}

TEST(Conventions, EachCarriesRequestsRepliesAndErrorsInEachFormat) {
  const std::vector<Convention> conventions = {NameInHeader(),
                                               NameInHeader(Protobuf().Framed()),
                                               NameInHeader(Json()),
                                               NameInHeader(Json().Framed(SchemaIdIn::kHeader)),
                                               MetaAndData(),
                                               MetaAndData(Json().Framed()),
                                               MetaAndData(Avro()),
                                               MetaAndData(Avro(kEnveloped).Framed()),
                                               NameAsKey(),
                                               NameAsKey(Avro(kKeyed)),
                                               NameAsKey(Avro(kKeyed).Framed().Subject("{event}")),
                                               TopicPerEvent(),
                                               TopicPerEvent(Protobuf().Framed())};
  for (size_t i = 0; i < conventions.size(); ++i) {
    SCOPED_TRACE(i);
    TillScene scene(conventions[i]);
    scene.options.ErrorsTo(scene.out);
    if (conventions[i] == MetaAndData(Avro())) {
      scene.app.AddSchema("in-charge", SCHEMAS "/enveloped/charge.avsc");
      scene.app.AddSchema("out-charged", SCHEMAS "/enveloped/charged.avsc");
      scene.app.AddSchema("out-event.error", SCHEMAS "/enveloped/event.error.avsc");
    }
    scene.app.Send(scene.in, "k", Of<Charge>(5, {.id = "good", .time = kNoon}));
    scene.app.Send(scene.in, "k", Of<Charge>(-5, {.id = "bad"}));
    ASSERT_OK(scene.app.Drain());
    EXPECT_EQ(scene.seen.at(0).meta.time, kNoon);
    const auto replies = scene.app.Read<Charged>(scene.out);
    ASSERT_THAT(CentsIn(replies), ElementsAre(5));
    EXPECT_EQ(replies[0].value->meta.correlation_id, "good");
    const auto errors = scene.app.Read<ChargeFailed>(scene.out);
    ASSERT_EQ(errors.size(), 1U);
    EXPECT_EQ(errors[0].value->meta.correlation_id, "bad");
    EXPECT_EQ(errors[0].value->data.error, "negative");
    EXPECT_OK(scene.app.CheckCrashes());
  }
}

TEST(Conventions, SettingsMoveTheirPartsAndRenameTheTopic) {
  TillScene scene(MetaAndData(),
                  {"--set=events.in.name=field:head.type", "--set=events.in.id=header:x-id",
                   "--set=events.in.data=field:body.value", "--set=events.in.topic=prod.in"});
  scene.app.SendRaw("prod.in", "k", R"({"head":{"type":"charge"},"body":{"value":{"cents":3}}})",
                    {.headers = {{"x-id", "e-1"}}});
  ASSERT_OK(scene.app.Drain());
  EXPECT_EQ(scene.seen.at(0).data.cents(), 3);
  EXPECT_EQ(scene.seen.at(0).meta.id, "e-1");
  EXPECT_EQ(scene.seen.at(0).meta.time, scene.app.now());
}

TEST(Conventions, MistakesAreToldAtStart) {
  const auto start = [](const Convention& convention, const std::string& setting = "") {
    return TillScene(convention, setting.empty() ? Lines{} : Lines{"--set=" + setting}).app.Drain();
  };
  EXPECT_ERROR(start({}), "does not say where an event's name is");
  EXPECT_ERROR(start({.format = Protobuf(), .name = InField("a")}), "only JSON and Avro");
  EXPECT_ERROR(start({.format = Json(), .name = InField("a")}), "Add Format::At");
  EXPECT_ERROR(start(MetaAndData(Avro(kEnveloped))), "the name cannot be inside it");
  EXPECT_ERROR(start(MetaAndData(Avro())), "the event charged: the subject out-charged");
  EXPECT_ERROR(start(NameAsKey(Avro(SCHEMAS "/{event}.avsc"))), "charge.avsc");
  EXPECT_ERROR(start(NameAsKey(Avro(kKeyed)), "events.out.version=field:meta.v"),
               "its metadata does not fit the schema: the field meta.v");
  EXPECT_ERROR(start(MetaAndData(), "events.in.id=field:meta"), "overlaps");
  EXPECT_ERROR(start(MetaAndData(), "events.in.id=field:data.id"), "overlaps the data");
  EXPECT_ERROR(start(MetaAndData(), "events.in.id=field:a..b"), "is no path");
  EXPECT_ERROR(start(MetaAndData(), "events.in.id=key"), "only the name can be in the key");
  EXPECT_ERROR(start(MetaAndData(), "events.in.id=meta.id"), "give field:PATH");
  EXPECT_ERROR(start(MetaAndData(), "events.in.uuid=none"), "an event's parts are");
  EXPECT_ERROR(start(MetaAndData(), "events.inn.id=none"), "names no topic of events");
  EXPECT_ERROR(start(MetaAndData(), "events.inn.topic=x"), "names no topic of events");

  TillScene renamed(MetaAndData(), {"--set=events.in.topic=prod", "--set=events.prod.id=none"});
  EXPECT_ERROR(renamed.app.Drain(), "events.prod.id names no topic of events");
  TillScene twice(MetaAndData());
  twice.app.Register(Events<Charge>("in", NameAsKey()));
  EXPECT_ERROR(twice.app.Drain(), "two conventions");
  TillScene open(MetaAndData());
  open.app.Register(Events<Charge>("more").AndAllOthers());
  EXPECT_ERROR(open.app.Drain(), "only with TopicPerEvent");
  TillScene plain(MetaAndData());
  plain.app.Register<Amount>("in");
  EXPECT_ERROR(plain.app.Drain(), "both as named events and as");
}

TEST(EventTime, IsReadInEachUsualSpelling) {
  for (const char* text :
       {"2019-03-05T12:00:00Z", "2019-03-05T13:00:00.000+01:00", "2019-03-05 12:00:00.000000Z",
        "2019-03-05 13:00:00 +0100", "2019-03-05 12:00:00 UTC", "Tue, 5 Mar 2019 12:00:00 -0000",
        "Tue, 05 Mar 2019 12:00:00 GMT", "1551787200", "1551787200.0", "1551787200000",
        "1551787200000000", "1551787200000000000"})
    EXPECT_EQ(codec::ReadEventTime(text), kNoon) << text;
  for (const char* text : {"", "noon", "-1", "nan", "inf", "1e300", "infinite-future"})
    EXPECT_EQ(codec::ReadEventTime(text), std::nullopt) << text;

  for (int millis = 100; millis < 1000; ++millis) {
    const absl::Time exact = kNoon + absl::Milliseconds(millis);
    ASSERT_EQ(codec::ReadEventTime("1551787200" + std::to_string(millis)), exact);
    ASSERT_EQ(codec::ReadEventTime("1551787200." + std::to_string(millis)), exact);
  }

  Convention convention = MetaAndData();
  convention.time_as = TimeAs::kMilliseconds;
  TillScene scene(convention);
  scene.app.Send(scene.in, "k", Of<Charge>(1, {.time = kNoon}));
  EXPECT_THAT(*scene.app.ReadRaw("in").at(0).value, HasSubstr(R"("time":1551787200000})"));
}

}  // namespace
}  // namespace piste::test
