// A Producer with no broker.
#include <piste/testing.h>

#include <array>
#include <future>

#include "balances/balances.h"
#include "proto3_messages.pb.h"
#include "unit/assertions.h"

namespace piste::test {
namespace {

using ::testing::ElementsAre;
using testing::TestApp;
using testing::TestProducer;

using Charge = Event<"charge", Payment>;
using Refund = Event<"refund", Payment>;

Payment Cents(int64_t cents) {
  Payment payment;
  payment.set_cents(cents);
  return payment;
}

TEST(ProducerKit, FeedsAnAppInEveryFormat) {
  for (const Format& format :
       {Raw(), Json(), Protobuf().Framed(), Protobuf().Framed(SchemaIdIn::kHeader)}) {
    TestApp app;
    app.CreateTopic("payments", 3);
    const auto balances = app.Register<Balance>("balances");
    app.Stream<Balances>("balances", {app.Register<Payment>("payments", format)}, balances);
    TestProducer producer(app);
    const auto payments = producer.Register<Payment>("payments", format);
    ASSERT_OK(producer.Start());

    ASSERT_OK(producer.SendAsync(payments, "ann", Cents(5)));
    EXPECT_EQ(producer.Send(payments, "ann", Cents(7))->offset, 1);
    ASSERT_OK(app.Drain());
    EXPECT_EQ(app.Read(balances).at(1).value->cents(), 12);
    EXPECT_OK(app.CheckCrashes());
  }
}

class Refunder : public StreamProcessor<Charge> {
 public:
  explicit Refunder(EventTopic<Refund> refunds) : refunds_(std::move(refunds)) {}

  absl::Status Process(const Charge& charge, Context& context) override {
    return context.Publish(refunds_, context.key(), Refund{charge.data});
  }

 private:
  EventTopic<Refund> refunds_;
};

TEST(ProducerKit, ATopicOfItsOwnDoesNotFailTheCrashCheck) {
  TestApp app;
  app.CreateTopic("audit", 16);
  const auto balances = app.Register<Balance>("balances");
  app.Stream<Balances>("balances", {app.Register<Payment>("payments")}, balances);
  TestProducer producer(app);
  const auto audit = producer.Register<Payment>("audit");
  ASSERT_OK(producer.Start());
  ASSERT_NE(producer.Send(audit, "ann", Cents(7))->partition, 0);
  EXPECT_OK(app.CheckCrashes());
}

TEST(ProducerKit, OneDeclarationOfEventsServesSenderAndReceiver) {
  for (const Convention& convention :
       {NameInHeader(), MetaAndData(), NameAsKey(), TopicPerEvent()}) {
    const Events<Charge> billing("billing", convention);
    TestApp app;
    const auto refunds = app.Register(Events<Refund>("refunds"));
    app.Stream<Refunder>("refunder", {app.Register(billing)}, refunds);
    TestProducer producer(app, {"--name=till"});
    const auto charges = producer.Register(billing);
    ASSERT_OK(producer.Start());

    ASSERT_OK(producer.Send(charges, "ann", Charge{Cents(5)}, {{{"trace", "7"}}}).status());
    ASSERT_OK(producer.SendAsync(charges, "ann", Charge{Cents(7), {.id = "mine"}}));
    ASSERT_OK(app.Drain());
    EXPECT_EQ(app.Read<Refund>(refunds).at(1).value->data.cents(), 7);
    const auto sent = app.Read<Charge>(charges);
    EXPECT_THAT(sent.at(0).headers, Contains(Header{"trace", "7"}));
    EXPECT_THAT(sent.at(0).value->meta.id, Not(IsEmpty()));
    EXPECT_EQ(sent.at(0).value->meta.time, app.now());
    EXPECT_EQ(sent.at(1).value->meta.id, "mine");
    if (convention.source != Where()) {
      EXPECT_EQ(sent.at(0).value->meta.source, "till");
    }
  }
}

// Most messages are judged without being parsed, so the two ways must agree.
TEST(ProducerKit, RefusesExactlyTheMessagesThatWouldNotParse) {
  TestProducer producer;
  const auto documents = producer.Register<Document>("documents");
  ASSERT_OK(producer.Start());
  std::map<bool, int> verdicts;
  const auto judge = [&](const Document& document) {
    const bool parses = Document().ParseFromString(document.SerializeAsString());
    EXPECT_EQ(producer.SendAsync(documents, "k", document).ok(), parses);
    ++verdicts[parses];
  };
  for (const char* text : {"a", "\xc3\xa9", "\xef\xbf\xbf", "\xf4\x8f\xbf\xbf", "\x80", "\xc3",
                           "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    for (const size_t before : {0, 7, 9, 100}) {
      const std::string padded = std::string(before, 'x') + text;
      std::array<Document, 4> places;
      places[0].set_title(padded);
      places[1].set_body(padded);
      (*places[2].mutable_counts())[padded] = -1;
      places[3].mutable_child()->mutable_child()->set_title(padded);
      for (const Document& document : places) judge(document);
    }
  }
  Document deep;
  Document* innermost = &deep;
  for (int depth = 0; depth < 102; ++depth) {
    innermost = innermost->mutable_child();
    judge(deep);
  }
  EXPECT_EQ(verdicts[false], 5 * 4 * 3 + 2);
  EXPECT_EQ(producer.app().Read(documents).size(), verdicts[true]);
}

TEST(ProducerKit, ShowsWhatWasSent) {
  TestProducer producer;
  const auto notes = producer.Register<std::string>("notes");
  ASSERT_OK(producer.Start());
  const absl::Time then = absl::FromUnixSeconds(1000);
  ASSERT_OK(producer.SendAsync(notes, kNoKey, {}, {{{"trace", "7"}}, then}));
  ASSERT_OK(producer.SendAsync(notes, "", Deleted<std::string>()));

  const auto sent = producer.app().Read(notes);
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(sent[0].key, std::nullopt);
  EXPECT_EQ(sent[0].value, "");
  EXPECT_THAT(sent[0].headers, ElementsAre(Header{"trace", "7"}));
  EXPECT_EQ(sent[0].timestamp, then);
  EXPECT_EQ(sent[1].key, "");
  EXPECT_EQ(sent[1].value, std::nullopt);
  EXPECT_EQ(sent[1].timestamp, producer.app().now());
}

TEST(ProducerKit, FailsDeliveriesOnRequest) {
  TestProducer producer;
  const auto numbers = producer.Register<int64_t>("numbers");
  ASSERT_OK(producer.Start());
  producer.FailDeliveries(absl::UnavailableError("away"));
  EXPECT_EQ(producer.Send(numbers, "k", 1).status(),
            absl::UnavailableError("cannot send to numbers: away"));
  std::promise<absl::Status> told;
  ASSERT_OK(producer.SendAsync(numbers, "k", 2, {},
                               [&](const auto& delivery) { told.set_value(delivery.status()); }));
  EXPECT_ERROR(told.get_future().get(), "away");
  EXPECT_OK(producer.Flush());

  ASSERT_OK(producer.SendAsync(numbers, "k", 3));
  producer.FailDeliveries(absl::OkStatus());
  ASSERT_OK(producer.SendAsync(numbers, "k", 4));
  EXPECT_ERROR(producer.Flush(), "1 record was not delivered: cannot send to numbers: away");
  EXPECT_ERROR(producer.Close(), "1 record was not delivered");
  ASSERT_EQ(producer.app().Read(numbers).size(), 1);
  EXPECT_EQ(producer.app().Read(numbers)[0].value, 4);
}

TEST(ProducerKit, NamesEachMistake) {
  TestProducer producer;
  EXPECT_ERROR(producer.Start(), "has no topic");
  const auto payments = producer.Register<Payment>("payments");
  EXPECT_ERROR(producer.SendAsync(payments, "k", {}), "has not been started");
  ASSERT_OK(producer.Start());
  EXPECT_ERROR(producer.Start(), "starts only once");
  EXPECT_ERROR(producer.SendAsync(producer.Register<Payment>("late"), "k", {}), "before Start");
  EXPECT_ERROR(producer.SendAsync(TestApp().Register<Payment>("payments"), "k", {}),
               "not registered with this Producer");

  Payment bad;
  bad.set_note("\xff");
  EXPECT_ERROR(producer.SendAsync(payments, "k", bad), "cannot send to payments");
  bad.set_note(std::string(2 << 20, 'x'));
  EXPECT_ERROR(producer.SendAsync(payments, "k", bad), "max.message.bytes");
  absl::Status waited;
  ASSERT_OK(
      producer.SendAsync(payments, "k", {}, {}, [&](const auto&) { waited = producer.Flush(); }));
  EXPECT_OK(producer.Close());
  EXPECT_ERROR(waited, "cannot wait for its own Producer");
  EXPECT_ERROR(producer.SendAsync(payments, "k", {}), "is closed");
  EXPECT_EQ(producer.app().Read(payments).size(), 1);

  TestProducer twice;
  twice.Register<Payment>("payments");
  twice.Register<Balance>("payments");
  EXPECT_ERROR(twice.Start(), "registered both as");
  TestProducer misspelt({"--set=app.topik=x"});
  misspelt.Register<Payment>(misspelt.Setting("topic", "payments"));
  EXPECT_ERROR(misspelt.Start(), "app.topik");
  TestProducer schemaless;
  schemaless.Register<Payment>("payments", Avro());
  EXPECT_ERROR(schemaless.Start(), "payments-value");
  TestProducer eventless;
  eventless.Register(Events<Charge>("billing", MetaAndData(Avro().At("data"))));
  EXPECT_ERROR(eventless.Start(), "billing-charge");
}

}  // namespace
}  // namespace piste::test
