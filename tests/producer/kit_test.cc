// A Producer with no broker.
#include <piste/testing.h>

#include <future>

#include "balances/balances.h"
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
}

}  // namespace
}  // namespace piste::test
