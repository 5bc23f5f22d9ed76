// Formats as an app meets them, and the look-up of schemas.
#include <piste/json.h>
#include <piste/testing.h>

#include <atomic>
#include <semaphore>
#include <thread>

#include "formats/coder.h"
#include "payments.pb.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

using examples::Balance;
using testing::TestApp;

template <class T>
class Relay : public StreamProcessor<T> {
 public:
  explicit Relay(Topic<T> output) : output_(std::move(output)) {}

  absl::Status Process(const T& value, Context& context) override {
    return context.Publish(output_, context.key(), value, {.headers = context.headers()});
  }

 private:
  Topic<T> output_;
};

class Topics : public ::testing::Test {
 protected:
  Topics() { folder.Write("parcel.avsc", kParcelSchema); }

  const ScratchFolder folder;
  const std::string schema_file = folder / "parcel.avsc";
};

TEST_F(Topics, TakeAnyFormatInAndAnyOut) {
  const std::vector formats = {
      Raw(),  Protobuf(),      Protobuf().Framed(), Protobuf().Framed(SchemaIdIn::kHeader),
      Json(), Json().Framed(), Avro(schema_file),   Avro(schema_file).Framed(SchemaIdIn::kHeader)};
  const auto parcel = FromText<Parcel>(kFullParcel);
  for (const Format& from : formats) {
    for (const Format& to : formats) {
      TestApp app;
      const auto input = app.Register<Parcel>("in", from);
      const auto output = app.Register<Parcel>("out", to);
      app.Stream<Relay<Parcel>>("relay", {input}, output);
      app.Send(input, "k", parcel);
      ASSERT_OK(app.Drain());
      EXPECT_THAT(*app.Read(output).at(0).value, IsMessage(parcel));
    }
  }
}

TEST(JsonRows, AreWeighedByTheirNodes) {
  const nlohmann::json row{{"a", 1}, {"b", 2}, {"c", {1, 2, 3}}};
  const size_t least = 3 * (sizeof(std::string) + 2 * sizeof(row));
  const size_t weight = internal::HeapBytes(row, row.dump().size());
  EXPECT_THAT(weight, ::testing::AllOf(::testing::Ge(least), ::testing::Le(3 * least)));
}

TEST_F(Topics, AMapsOrderIsNoDifferenceToTheCrashCheck) {
  using Sent = Event<"sent", Parcel>;
  struct Pricer : StreamProcessor<int64_t, Due<Parcel>> {
    Pricer(Topic<Parcel> framed, EventTopic<Sent> events)
        : framed(std::move(framed)), events(std::move(events)) {}
    absl::Status Process(const int64_t& count, Context& context) override {
      Parcel parcel;
      for (int i = 0; i < count; ++i) (*parcel.mutable_prices())[std::to_string(i)] = i;
      sessions.Update(context, [&](Parcel& latest) { latest = parcel; });
      context.Publish(framed, "k", parcel).IgnoreError();
      return context.Publish(events, "k", Sent{parcel});
    }
    absl::Status Process(const Due<Parcel>&, Context&) override { return absl::OkStatus(); }
    Windows<Parcel> sessions{this, "sessions", Sessions{absl::Hours(1)},
                             [](Parcel&, const Parcel&) {}};
    Topic<Parcel> framed;
    EventTopic<Sent> events;
  };
  TestApp app;
  const auto input = app.Register<int64_t>("in");
  app.Stream<Pricer>("pricer", {input}, app.Register<Parcel>("out", Protobuf().Framed()),
                     app.Register(Events<Sent>("events")));
  for (int i = 0; i < 5; ++i) app.Send(input, "k", 30);
  EXPECT_OK(app.CheckCrashes());
}

TEST_F(Topics, TakeJsonWithNoSchema) {
  TestApp app;
  app.AddSchema("out-value", schema_file);
  const auto input = app.Register<nlohmann::json>("in", Json().At("data"));
  const auto output = app.Register<nlohmann::json>("out", Avro());
  app.Stream<Relay<nlohmann::json>>("relay", {input}, output);
  app.SendRaw(
      "in", "k",
      R"({"data": {"id": "a", "weightGrams": 9007199254740993, "labels": [], "prices": {"x": 1},
                                      "digest": "eHk=", "fragile": true, "photo": ""}})");
  ASSERT_OK(app.Drain());
  const nlohmann::json read = *app.Read(output).at(0).value;
  EXPECT_EQ(read["weightGrams"].get<int64_t>(), 9007199254740993);
  EXPECT_EQ(read["stamp"], "/w==");
  EXPECT_TRUE(read["note"].is_null());

  app.Send(input, "k", {{"stray", 1}});
  EXPECT_ERROR(app.Drain(), "field stray: the schema has no place for it");
  nlohmann::json value;
  EXPECT_ERROR(Codec<nlohmann::json>::Decode(Repeat("[", 200) + Repeat("]", 200), &value),
               "deeper than 100");
}

TEST_F(Topics, AreViewedInTheirFormat) {
  class Joiner : public StreamProcessor<int64_t> {
   public:
    explicit Joiner(Topic<int64_t> output) : output_(std::move(output)) {}
    absl::Status Process(const int64_t& /*unused*/, Context& context) override {
      return context.Publish(output_, context.key(), balances_.Find(context.key())->cents());
    }

   private:
    Topic<int64_t> output_;
    View<Balance> balances_{this, "balances"};
  };
  TestApp app;
  app.Register<Balance>("balances", Json());
  const auto input = app.Register<int64_t>("in");
  const auto output = app.Register<int64_t>("out");
  app.Stream<Joiner>("join", {input}, output);
  app.SendRaw("balances", "k", R"({"cents": 7})");
  app.Send(input, "k", 0);
  ASSERT_OK(app.Drain());
  EXPECT_EQ(app.Read(output).at(0).value, 7);
}

template <class T = Balance>
absl::Status StartWith(const Format& output) {
  TestApp app;
  app.Stream<Relay<T>>("relay", {app.Register<T>("in")}, app.Register<T>("out", output));
  return app.Drain();
}

TEST_F(Topics, HaveTheirMistakesFoundAtStart) {
  EXPECT_ERROR(StartWith(Avro()),
               "cannot write to out: the subject out-value: the registry has no such");
  EXPECT_ERROR(StartWith(Avro(schema_file)), "piste.examples.Balance does not fit the schema");
  EXPECT_ERROR(StartWith(Avro("absent.avsc")), "absent.avsc: No such file");
  EXPECT_ERROR(StartWith(Json().SchemaFile(schema_file)), "is no JSON schema");
  EXPECT_ERROR(StartWith(Protobuf().At("data")), "for JSON and Avro alone");
  EXPECT_ERROR(StartWith(Json().At("a..b")), "is no path");
  EXPECT_ERROR(StartWith<int64_t>(Json()), "int64 is neither");

  TestApp app;
  app.Stream<Relay<Balance>>("relay", {app.Register<Balance>("t")},
                             app.Register<Balance>("t", Json()));
  EXPECT_ERROR(app.Drain(), "registered with two formats");
}

TEST(Framing, NamesAMessageByItsPlaceInTheRegisteredFile) {
  const auto frame = [](const std::string& messages) {
    Coder<Parcel::Label> coder(Protobuf().Framed(),
                               "syntax = 'proto3'; package piste.test;" + messages,
                               registry::SchemaType::kProtobuf);
    const absl::Status status = coder.Encode({});
    return status.ok() ? coder.bytes : Cause(status);
  };
  EXPECT_EQ(frame("enum E { A = 0; } message M {} message Parcel { map<string, string> m = 1; "
                  "message Label { string text = 1; } }"),
            Framed("\4\2\0"s));
  EXPECT_THAT(frame("message Parcel {}"), HasSubstr("has no message piste.test.Parcel.Label"));
  EXPECT_THAT(frame("message Parcel { message Label { int32 text = 1; } }"),
              HasSubstr("another type for the field"));

  Coder<Everything> with_maps(Protobuf().Framed());
  EXPECT_OK(with_maps.Encode({}));

  Coder<examples::Payment> first(Protobuf().Framed());
  ASSERT_OK(first.Encode({}));
  EXPECT_EQ(first.bytes, Framed("\0"s));
  EXPECT_OK(first.Decode(first.bytes));
  ASSERT_OK(first.Decode(Framed("\2\0\x10\7"s)));
  EXPECT_EQ(first.value.cents(), 7);
  EXPECT_ERROR(first.Decode(Framed("\xFE\xFF\xFF\xFF\7")), "no message index");
}

TEST(Framing, SaysSoWhenATopicIsRegisteredTheWrongWay) {
  Balance balance;
  EXPECT_ERROR(Codec<Balance>::Decode(Framed("\0\x08\7"s), &balance), "piste::Protobuf().Framed()");
  EXPECT_ERROR(Coder<Balance>(Json()).Decode(Framed("{}")), "piste::Json().Framed()");
  EXPECT_ERROR(Coder<Balance>(Json().Framed()).Decode("{\"cents\": 1}"), "has no schema id");
}

TEST(Framing, GoesRoundRawBytes) {
  Coder<std::string> coder(Raw().Framed(), "\"string\"");
  ASSERT_OK(coder.Encode("abc"));
  EXPECT_EQ(coder.bytes, Framed("abc"));
  ASSERT_OK(coder.Decode(coder.bytes));
  EXPECT_EQ(coder.value, "abc");
}

// Answers once for each permit.
struct SlowRegistry : testing::MemoryRegistry {
  absl::StatusOr<registry::Schema> Fetch(const registry::SchemaId& id) override {
    ++fetches;
    permits.acquire();
    return MemoryRegistry::Fetch(id);
  }
  absl::StatusOr<registry::Version> Get(const std::string& subject, int32_t version) override {
    permits.acquire();
    return MemoryRegistry::Get(subject, version);
  }
  void Cancel() override { permits.release(100); }
  bool is_instant() const override { return false; }

  std::counting_semaphore<> permits{0};
  std::atomic<int> fetches = 0;
};

template <class Call>
absl::Status OnceAvailable(const Call& call) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  absl::Status status = call();
  for (; absl::IsUnavailable(status) && std::chrono::steady_clock::now() < deadline;
       status = call())
    std::this_thread::yield();
  return status;
}

TEST(LookUps, DoNotBlockAndAreMadeOnce) {
  const auto slow = std::make_shared<SlowRegistry>();
  ASSERT_OK(slow->Register("t-value", {.text = kParcelSchema}));
  Coder<Parcel> coder(Avro());
  coder.transcoder = *codec::MakeTranscoder("t", internal::ValueTypeOf<Parcel>(), Avro(),
                                            std::make_shared<registry::Schemas>(slow, false));
  const auto write = [&] { return coder.Encode(FromText<Parcel>(kFullParcel)); };
  const auto read = [&] { return coder.Decode(coder.bytes); };
  const auto read_unknown = [&] { return coder.Decode(Framed("", 9)); };

  EXPECT_TRUE(absl::IsUnavailable(write()));
  slow->permits.release();
  ASSERT_OK(OnceAvailable(write));
  EXPECT_TRUE(absl::IsUnavailable(read()));
  slow->permits.release();
  ASSERT_OK(OnceAvailable(read));

  EXPECT_TRUE(absl::IsUnavailable(read_unknown()));
  EXPECT_OK(read());
  slow->permits.release(2);
  EXPECT_ERROR(OnceAvailable(read_unknown), "it names the schema 9, which the registry lacks");
  EXPECT_TRUE(absl::IsNotFound(read_unknown()));
  // A first "no" is not believed.
  EXPECT_EQ(slow->fetches, 3);
}

TEST(LookUps, ASchemaThatDoesNotFitIsNoFaultOfTheRecord) {
  const auto slow = std::make_shared<SlowRegistry>();
  ASSERT_OK(
      slow->Register("t-value", {.text = R"({"type": "record", "name": "R", "fields": []})"}));
  slow->permits.release(100);
  Coder<Parcel> coder(Avro());
  coder.transcoder = *codec::MakeTranscoder("t", internal::ValueTypeOf<Parcel>(), Avro(),
                                            std::make_shared<registry::Schemas>(slow, false));
  absl::Status status;
  do {
    status = coder.Encode({});
  } while (Cause(status).find("not yet") != std::string::npos);
  EXPECT_TRUE(absl::IsUnavailable(status)) << status;
}

}  // namespace
}  // namespace piste::test
