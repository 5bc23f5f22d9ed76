// A Producer on a real broker, judged by a client that shares nothing with it.
#include <piste/piste.h>

#include <atomic>
#include <future>
#include <thread>

#include "kafka/options.h"
#include "support/await.h"
#include "support/cluster.h"
#include "support/kafka_client.h"
#include "support/proxy.h"
#include "unit/assertions.h"

namespace piste::real {
namespace {

using ::testing::Contains;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using Outcome = absl::StatusOr<Delivery>;

bool IsProduce(std::string_view request) { return request.starts_with(std::string(2, '\0')); }

class RealProducer : public ::testing::Test {
 protected:
  void Start(std::vector<std::string> flags = {}, int partitions = 1,
             const KafkaClient::Properties& settings = {}) {
    name_ = UniqueName();
    kafka_.CreateTopic(name_, partitions, settings);
    flags.push_back("--brokers=" + proxy_.address());
    producer_.emplace("sender", flags);
    producer_->LogTo([this](Severity severity, std::string_view message) {
      if (severity != Severity::kError) return;
      errors_.emplace_back(message);
      logged_on_ = std::this_thread::get_id();
    });
    topic_ = producer_->Register<std::string>(name_);
    Must(producer_->Start());
  }

  void Queue(const std::string& value, OnDelivery on_delivery = nullptr) {
    Must(producer_->SendAsync(*topic_, "k", value, {}, std::move(on_delivery)));
  }

  void QueueNumbers(int from, int to) {
    for (int number = from; number < to; ++number) Queue(std::to_string(number));
  }

  void ExpectNumbers(int count) {
    const std::vector<Message> read = kafka_.Read(name_);
    ASSERT_EQ(read.size(), count);
    for (int number = 0; number < count; ++number)
      ASSERT_EQ(read[number].value, std::to_string(number));
  }

  KafkaClient kafka_;
  Proxy proxy_{Brokers()};
  std::string name_;
  std::vector<std::string> errors_;
  std::atomic<std::thread::id> logged_on_;
  std::optional<Producer> producer_;
  std::optional<Topic<std::string>> topic_;
};

TEST_F(RealProducer, WritesEachPartOfARecordAsItIs) {
  Start();
  const std::vector<Message> sent{
      {std::string("\0\xff", 2), "value", 0, 1000, {{"a", "1"}, {"a", std::nullopt}, {"b", ""}}},
      {std::nullopt, "", 0, 2000},
      {"", std::nullopt, 0, 3000}};
  int64_t offset = 0;
  for (const Message& message : sent) {
    const std::string_view key = message.key ? *message.key : kNoKey;
    const PublishOptions options{message.headers, absl::FromUnixMillis(message.timestamp_ms)};
    const Outcome outcome = message.value
                                ? producer_->Send(*topic_, key, *message.value, options)
                                : producer_->Send(*topic_, key, Deleted<std::string>(), options);
    EXPECT_EQ(Must(outcome), (Delivery{0, offset++}));
  }
  EXPECT_THAT(kafka_.Read(name_), ElementsAreArray(sent));
}

TEST_F(RealProducer, PlacesKeysAsAnAppDoes) {
  using enum kafka::Partitioner;
  for (const auto& [name, partitioner] :
       {std::pair("murmur2", kMurmur2), {"fnv1a", kFnv1a}, {"crc32", kCrc32}}) {
    Start({std::string("--set=partitioner=") + name}, 7);
    for (const char* key : {"", "a", "21", "foobar", "a-little-bit-long-string"}) {
      EXPECT_EQ(Must(producer_->Send(*topic_, key, "")).partition,
                kafka::PartitionOf(partitioner, key, 7));
    }
    EXPECT_OK(producer_->Send(*topic_, kNoKey, "").status());
  }
}

TEST_F(RealProducer, KeepsEachThreadsOrderThroughAFullQueueAndFlushes) {
  constexpr int kEach = 3000;
  Start({"--set=kafka.queue.buffering.max.messages=200"}, 3);
  std::atomic<int> told = 0;
  std::vector<std::future<void>> threads;
  for (const char* key : {"a", "b", "c", "d"}) {
    threads.push_back(std::async(std::launch::async, [&, key] {
      std::atomic<int> own = 0;
      const OnDelivery count = [&](const Outcome& outcome) { own += outcome.ok() ? 1 : 0; };
      for (int number = 0; number < kEach; number += 2) {
        Must(producer_->SendAsync(*topic_, key, std::to_string(number)));
        Must(producer_->SendAsync(*topic_, key, std::to_string(number + 1), {}, count));
      }
      Must(producer_->Flush());
      told += own;
    }));
  }
  for (auto& thread : threads) thread.get();
  EXPECT_EQ(told, 4 * kEach / 2);
  std::map<std::string, int> next;
  for (const Message& message : kafka_.Read(name_))
    ASSERT_EQ(message.value, std::to_string(next[*message.key]++));
  EXPECT_EQ(next,
            (std::map<std::string, int>{{"a", kEach}, {"b", kEach}, {"c", kEach}, {"d", kEach}}));
}

TEST_F(RealProducer, FlushesAndEndsWithoutWaitingForTheLinger) {
  Start({"--set=kafka.linger.ms=100000"});
  QueueNumbers(0, 10);
  const auto began = Clock::now();
  ASSERT_OK(producer_->Flush());
  EXPECT_LT(Clock::now() - began, kLongestWait);
  QueueNumbers(10, 1000);
  producer_.reset();
  ExpectNumbers(1000);
  EXPECT_TRUE(errors_.empty());
}

TEST_F(RealProducer, FlushIsNotKeptWaitingByLaterRecords) {
  Start();
  std::atomic<bool> flushed = false;
  // Each record's callback sends the next, so the queue is never empty.
  OnDelivery again = [&](const Outcome&) {
    if (!flushed) producer_->SendAsync(*topic_, "k", "", {}, again).IgnoreError();
  };
  Queue("", again);
  EXPECT_OK(producer_->Flush());
  flushed = true;
  EXPECT_OK(producer_->Close());
}

TEST_F(RealProducer, RepeatsNothingWhenAReplyIsLost) {
  Start();
  proxy_.Trap(IsProduce, Proxy::Fate::kLoseReply);
  QueueNumbers(0, 100);
  proxy_.AwaitCatch();
  QueueNumbers(100, 200);
  EXPECT_OK(producer_->Flush());
  ExpectNumbers(200);
}

TEST_F(RealProducer, RefusesAtTheCallWhatTheBrokerWould) {
  Start({}, 1,
        {{"cleanup.policy", "compact"},
         {"max.message.bytes", "2000"},
         {"message.timestamp.after.max.ms", "60000"}});
  EXPECT_ERROR(producer_->SendAsync(*topic_, kNoKey, ""), "needs a key");
  EXPECT_ERROR(producer_->SendAsync(*topic_, "k", RandomBytes(2000)), "max.message.bytes");
  EXPECT_ERROR(producer_->SendAsync(*topic_, "k", "", {{{"h", RandomBytes(2000)}}}),
               "max.message.bytes");
  EXPECT_ERROR(producer_->SendAsync(*topic_, "k", "", {{}, absl::Now() + absl::Hours(1)}),
               "message.timestamp.after.max.ms");
  for (int i = 0; i < 20; ++i) Queue(RandomBytes(1700));
  EXPECT_OK(producer_->Close());
  EXPECT_EQ(kafka_.Read(name_).size(), 20);
  EXPECT_ERROR(producer_->SendAsync(*topic_, "k", ""), "is closed");
}

TEST_F(RealProducer, SaysWhyItCannotStart) {
  const auto refusal = [](const std::vector<std::string>& flags) {
    Producer producer("sender", flags);
    producer.Register<std::string>("absent-" + UniqueName());
    return producer.Start();
  };
  EXPECT_ERROR(refusal({}), "does not exist");
  EXPECT_ERROR(refusal({"--set=brokers="}), "no broker is named");
  EXPECT_ERROR(refusal({"--set=kafka.acks=1"}), "cannot be set");
  EXPECT_ERROR(refusal({"stop"}), "not expected");
  const Port closed;
  EXPECT_ERROR(refusal({"--brokers=" + closed.address()}), "cannot reach Kafka");
}

TEST_F(RealProducer, ACallbackCannotDeadlockOrThrowThrough) {
  Start({"--set=kafka.queue.buffering.max.messages=1"});
  std::vector<absl::Status> got;
  Queue("0", [&](const Outcome&) {
    got = {producer_->Send(*topic_, "k", "x").status(), producer_->Flush(), producer_->Close(),
           producer_->SendAsync(*topic_, "k", "x")};
    throw std::runtime_error("oops");
  });
  QueueNumbers(1, 3);
  ASSERT_OK(producer_->Close());
  ASSERT_EQ(got.size(), 4);
  for (const absl::Status& status : got) EXPECT_ERROR(status, "cannot wait");
  EXPECT_THAT(errors_, Contains(HasSubstr("a delivery callback: exception: oops")));
  ExpectNumbers(3);
}

TEST_F(RealProducer, KeysAndHeadersFillTheQueueToo) {
  const std::string bulk = RandomBytes(30'000);
  const std::vector<Message> shapes{
      {bulk},
      {"k", "", 0, 0, {{"h", bulk}}},
      {"k", "", 0, 0, std::vector<Header>(bulk.size() / sizeof(Header))}};
  for (const Message& shape : shapes) {
    Start({"--set=kafka.queue.buffering.max.kbytes=100"});
    const auto send = [&] {
      return producer_->SendAsync(*topic_, *shape.key, "", {shape.headers});
    };
    // No room comes free during a callback, so it is told when the queue is full.
    std::promise<int> fitted;
    Queue("", [&](const Outcome&) {
      int count = 0;
      while (count < 100 && send().ok()) ++count;
      fitted.set_value(count);
    });
    EXPECT_EQ(fitted.get_future().get(), 4);
    for (int i = 0; i < 20; ++i) ASSERT_OK(send());
    ASSERT_OK(producer_->Close());
    EXPECT_EQ(kafka_.Read(name_).size(), 1 + 4 + 20);
  }
}

TEST_F(RealProducer, RefusesAValueThatWouldWaitForRoomForEver) {
  Start({"--set=kafka.queue.buffering.max.kbytes=1"});
  EXPECT_ERROR(producer_->SendAsync(*topic_, "k", RandomBytes(1025)), "queue.buffering.max.kbytes");
  EXPECT_OK(producer_->Send(*topic_, "k", RandomBytes(1024)).status());
}

TEST_F(RealProducer, TellsOfEveryRecordThatTimesOutAndGoesOn) {
  Start({"--set=kafka.message.timeout.ms=1500"});
  QueueNumbers(0, 1);
  ASSERT_OK(producer_->Flush());
  proxy_.Cut(true);
  Outcome told;
  Queue("lost", [&](const Outcome& outcome) { told = outcome; });
  Queue("lost");
  ASSERT_OK(producer_->SendAsync(*topic_, RandomBytes(5000), "lost"));
  EXPECT_ERROR(producer_->Send(*topic_, "k", "lost").status(), "kafka.message.timeout.ms");
  EXPECT_ERROR(producer_->Flush(), "2 records were not delivered");
  EXPECT_ERROR(told.status(), "cannot send to " + name_);
  EXPECT_THAT(errors_, Contains(HasSubstr("kafka.message.timeout.ms")));

  proxy_.Cut(false);
  Await("a delivery", [&] { return producer_->Send(*topic_, "k", "1").ok(); });
  EXPECT_ERROR(producer_->Close(), "2 records were not delivered");
  EXPECT_EQ(kafka_.Read(name_).back().value, "1");
}

// A log that itself sends would overwrite the record that its thread has encoded and not yet
// queued.
TEST_F(RealProducer, LogsNoLossInTheMiddleOfASend) {
  Start({"--set=kafka.message.timeout.ms=500", "--set=kafka.queue.buffering.max.messages=1"});
  proxy_.Cut(true);
  QueueNumbers(0, 2);
  Await("a line in the log", [&] { return logged_on_ != std::thread::id(); });
  EXPECT_NE(logged_on_.load(), std::this_thread::get_id());
}

// The socket fills, and librdkafka then neither finishes nor gives up a half-sent request.
TEST_F(RealProducer, CloseGivesUpOnASilentBrokerAndAccountsForEveryRecord) {
  Start({"--set=shutdown.timeout=500ms"}, 8);
  proxy_.Trap(IsProduce, Proxy::Fate::kHold);
  const std::string value = RandomBytes(100'000);
  std::atomic<int> queued = 0;
  std::atomic<int> failed = 0;
  std::atomic<int> in_doubt = 0;
  const OnDelivery count = [&](const Outcome& outcome) {
    failed += outcome.ok() ? 0 : 1;
    in_doubt += absl::IsDeadlineExceeded(outcome.status()) ? 1 : 0;
  };
  auto sending = std::async(std::launch::async, [&] {
    for (;; ++queued) {
      absl::Status status = producer_->SendAsync(*topic_, std::to_string(queued), value, {},
                                                 queued % 2 == 0 ? count : nullptr);
      if (!status.ok()) return status;
    }
  });
  const int room = (16 << 20) / static_cast<int>(value.size());
  Await("a full queue", [&] { return queued >= room; });
  proxy_.AwaitCatch();

  const absl::Status closed = producer_->Close();
  EXPECT_ERROR(sending.get(), "is closed");
  EXPECT_EQ(queued, room);
  EXPECT_EQ(failed, (room + 1) / 2);
  EXPECT_GT(in_doubt, 0);
  EXPECT_ERROR(closed, std::to_string(room / 2) + " records were not delivered");
  EXPECT_ERROR(closed, "shutdown.timeout");
  producer_.reset();
  EXPECT_THAT(errors_, Contains(std::string(closed.message())));
}

TEST_F(RealProducer, TellsOfATopicThatHasBeenDeleted) {
  Start({"--set=kafka.topic.metadata.propagation.max.ms=100"});
  kafka_.DeleteTopic(name_);
  EXPECT_ERROR(producer_->Send(*topic_, "k", "").status(), "has been deleted");
}

// It cannot share its cluster.
using ProducerServerAway = RealProducer;

TEST_F(ProducerServerAway, RecordsWaitForAKilledBrokerAndArriveOnceInOrder) {
  Start();
  QueueNumbers(0, 5000);
  {
    const Outage outage("kill", "kafka");
    QueueNumbers(5000, 10'000);
  }
  EXPECT_OK(producer_->Flush());
  ExpectNumbers(10'000);
}

}  // namespace
}  // namespace piste::real
