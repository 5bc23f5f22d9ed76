// Records and rows of all shapes and sizes, on their way through an app and a real broker.
#include <absl/strings/escaping.h>
#include <absl/time/clock.h>

#include <map>

#include "proto2_messages.pb.h"
#include "support/embedded.h"

namespace piste::real {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Bytes = Topic<std::string>;
using Records = Embedded;

class Mirror : public StreamProcessor<std::string, Deleted<std::string>> {
 public:
  explicit Mirror(Bytes output) : output_(std::move(output)) {}

  absl::Status Process(const std::string& value, Context& context) override {
    return Reflect(value, context);
  }
  absl::Status Process(const Deleted<std::string>& tombstone, Context& context) override {
    return Reflect(tombstone, context);
  }

 private:
  // Records with options and records without take different ways to the broker.
  absl::Status Reflect(const auto& value, Context& context) {
    if (context.headers().empty()) return context.Publish(output_, context.key(), value);
    return context.Publish(output_, context.key(), value, {context.headers(), context.timestamp()});
  }

  Bytes output_;
};

TEST_F(Records, KeysHeadersTimestampsAndTombstonesComeOutInOrder) {
  const std::string input = NewTopic();
  const std::string output = NewTopic();
  const std::vector<Header> headers{{"trace", "1"}, {"trace", ""}, {"null", std::nullopt}};
  const std::vector<Message> sent{
      {"k", "plain"},           {"k", "decorated", 0, 1234, headers},
      {"k", std::nullopt},      {std::string("\0\xff", 2), std::nullopt, 0, 99, headers},
      {std::nullopt, "no key"}, {"", ""}};
  kafka_.Send(input, sent);
  const int64_t started = absl::ToUnixMillis(absl::Now());
  App app(name_, until_end_);
  app.Stream<Mirror>("mirror", {app.Register<std::string>(input)},
                     app.Register<std::string>(output));
  Must(Run(app));

  std::vector<Message> published = kafka_.Read(output);
  for (Message& message : published) {
    if (message.headers.empty()) {
      EXPECT_GE(std::exchange(message.timestamp_ms, 0), started);
    }
  }
  EXPECT_EQ(published, sent);
}

TEST_F(Records, KeysGoWhereOtherClientsPutThem) {
  constexpr int32_t kPartitions = 7;
  // The hashes are published test vectors: Kafka's own for murmur2.
  const auto java = [](int32_t hash) { return (hash & 0x7fffffff) % kPartitions; };
  const auto sarama = [](uint32_t hash) {
    return std::abs(static_cast<int32_t>(hash) % kPartitions);
  };
  const auto librdkafka = [](uint32_t hash) { return static_cast<int32_t>(hash % kPartitions); };
  using Placement = std::map<std::string, int32_t>;
  const std::map<std::string, Placement> expected{
      {"murmur2",
       {{"21", java(-973932308)},
        {"foobar", java(-790332482)},
        {"a-little-bit-long-string", java(-985981536)},
        {"abc", java(479470107)}}},
      {"fnv1a",
       {{"", sarama(0x811c9dc5)}, {"a", sarama(0xe40c292c)}, {"foobar", sarama(0xbf9cf968)}}},
      {"crc32",
       {{"a", librdkafka(0xe8b7be43)},
        {"abc", librdkafka(0x352441c2)},
        {"123456789", librdkafka(0xcbf43926)}}}};

  for (const auto& [partitioner, placement] : expected) {
    const std::string input = NewTopic();
    const std::string output = NewTopic(kPartitions);
    for (const auto& [key, partition] : placement) kafka_.Send(input, {{key, ""}});
    App app(UniqueName(), {"--until-end", "--set=partitioner=" + partitioner});
    app.Stream<Mirror>("mirror", {app.Register<std::string>(input)},
                       app.Register<std::string>(output));
    Must(Run(app));
    Placement found;
    for (const Message& message : kafka_.Read(output)) found[*message.key] = message.partition;
    EXPECT_EQ(found, placement) << partitioner;
  }
}

TEST_F(Records, ProcessorsShareAnInputAndFeedEachOther) {
  App app(name_, until_end_);
  const auto topic = [&] { return app.Register<std::string>(NewTopic()); };
  const Bytes input = topic();
  const Bytes middle = topic();
  const Bytes chained = topic();
  const Bytes direct = topic();
  kafka_.Send(input.name(), {{"k", "a"}, {"k", "b"}});
  app.Stream<Mirror>("second", {middle}, chained);
  app.Stream<Mirror>("first", {input}, middle);
  app.Stream<Mirror>("beside", {input}, direct);
  Must(Run(app));
  EXPECT_THAT(Values(chained.name()), ElementsAre("a", "b"));
  EXPECT_THAT(Values(direct.name()), ElementsAre("a", "b"));
}

TEST_F(Records, ALopsidedBacklogIsMergedByTime) {
  // All of the late input waits for the early one, and is far more than the reader will hold.
  constexpr int kEach = 3000;
  const std::string early = NewTopic();
  const std::string late = NewTopic();
  std::vector<int64_t> expected;
  for (const std::string& topic : {early, late}) {
    std::vector<Message> backlog(kEach, {"k", std::string(10 << 10, 'x')});
    for (Message& message : backlog)
      message.timestamp_ms = expected.emplace_back(std::ssize(expected) + 1);
    kafka_.Send(topic, backlog);
  }

  std::vector<int64_t> seen;
  App app(name_, until_end_);
  app.Stream<Scripted>("merge", {app.Register<std::string>(late), app.Register<std::string>(early)},
                       [&](const std::string&, Context& context) {
                         seen.push_back(absl::ToUnixMillis(context.timestamp()));
                         return absl::OkStatus();
                       });
  Must(Run(app));
  EXPECT_EQ(seen, expected);
}

TEST_F(Records, ATimestampThatTheBrokerWouldRefuseFailsAtTheCall) {
  const std::string input = NewTopic();
  kafka_.Send(input, {{"k", ""}});
  App app(name_, until_end_);
  const Bytes output =
      app.Register<std::string>(NewTopic(1, {{"message.timestamp.after.max.ms", "3600000"}}));
  absl::Status published;
  app.Stream<Scripted>(
      "ahead", {app.Register<std::string>(input)}, [&](const std::string&, Context& context) {
        published = context.Publish(output, "k", "", {.timestamp = absl::Now() + absl::Hours(2)});
        return published;
      });
  EXPECT_THAT(Run(app).ToString(), HasSubstr("partition 0 offset 0"));
  EXPECT_FALSE(published.ok());
}

TEST_F(Records, ASmallQueueTakesACheckpointInRoundsAndRefusesWhatCanNeverFit) {
  const std::string input = NewTopic();
  const std::string output = NewTopic();
  std::vector<std::string> values;
  for (char letter = 'a'; letter <= 'z'; ++letter) values.emplace_back(300, letter);
  const auto publish_all = [&] {
    kafka_.Send(input, {{"k", ""}});
    App app(name_, {"--until-end", "--set=kafka.queue.buffering.max.kbytes=1"});
    const Bytes topic = app.Register<std::string>(output);
    app.Stream<Scripted>("publish", {app.Register<std::string>(input)},
                         [&](const std::string&, Context& context) {
                           absl::Status published;
                           for (const std::string& value : values)
                             published.Update(context.Publish(topic, "k", value));
                           return published;
                         });
    return Run(app);
  };
  Must(publish_all());
  EXPECT_EQ(Values(output), values);

  values.emplace_back(2000, 'x');
  EXPECT_THAT(publish_all().ToString(), HasSubstr("Raise kafka.queue.buffering.max.kbytes"));
}

// Notes the row that a key had before, and stores the one that the record names.
class Swap : public StreamProcessor<std::string> {
 public:
  Swap(const std::map<std::string, std::string>* rows, std::vector<std::string>* former)
      : rows_(rows), former_(former) {}

  absl::Status Process(const std::string& row_name, Context& context) override {
    test::Order* order = orders_.Mutable(context.key());
    former_->push_back(order->note());
    order->set_id(context.offset());
    order->set_note(rows_->at(row_name));
    return absl::OkStatus();
  }

 private:
  const std::map<std::string, std::string>* rows_;
  std::vector<std::string>* former_;
  Table<test::Order> orders_{this, "orders"};
};

TEST_F(Records, AProto2RowOfManyMegabytesGrowsAndShrinksAcrossRestarts) {
  const auto text = [](size_t size) { return absl::Base64Escape(RandomBytes(size)); };
  const std::map<std::string, std::string> rows{
      {"huge", text(4 << 20)}, {"large", text(1 << 20)}, {"small", "s"}};
  const std::string input = NewTopic();
  std::vector<std::string> former;
  for (const char* row_name : {"huge", "large", "small", "small"}) {
    kafka_.Send(input, {{"k", row_name}});
    App app(name_, until_end_);
    app.Stream<Swap>("swap", {app.Register<std::string>(input)}, &rows, &former);
    Must(Run(app));
  }
  // Not EXPECT_EQ, which would print them.
  EXPECT_TRUE(former == std::vector<std::string>({"", rows.at("huge"), rows.at("large"), "s"}));
}

// The parameter is the output topic's max.message.bytes.
class RecordLimit : public Embedded, public ::testing::WithParamInterface<size_t> {
 protected:
  absl::Status PublishAll(const std::vector<std::string>& values) {
    App app(UniqueName(), {"--until-end", "--set=log.level=error"});
    const Bytes output = app.Register<std::string>(output_);
    app.Stream<Scripted>("publish", {app.Register<std::string>(input_)},
                         [&](const std::string&, Context& context) {
                           for (const std::string& value : values)
                             last_publish_ = context.Publish(output, kNoKey, value);
                           return absl::OkStatus();
                         });
    return Run(app);
  }

  const std::string input_ = NewTopic();
  const std::string output_ = NewTopic(1, {{"max.message.bytes", std::to_string(GetParam())}});
  absl::Status last_publish_;
};

TEST_P(RecordLimit, OneByteTooManyFailsAtTheCallAndTheLargestRecordCommits) {
  kafka_.Send(input_, {{"k", ""}});
  EXPECT_FALSE(PublishAll({std::string(GetParam(), 'x')}).ok());
  const std::string refusal(last_publish_.message());
  ASSERT_THAT(refusal, HasSubstr("max.message.bytes"));
  const size_t room = std::stoul(refusal.substr(refusal.rfind(' ')));
  EXPECT_GT(room + 512, GetParam() * 99 / 100);

  EXPECT_FALSE(PublishAll({std::string(room + 1, 'x')}).ok());
  EXPECT_FALSE(last_publish_.ok());

  // The small ones must not be batched into more than the limit either.
  std::vector<std::string> values{RandomBytes(room), RandomBytes(room)};
  for (int i = 0; i < 400; ++i) values.push_back(RandomBytes(room / 200));
  Must(PublishAll(values));
  EXPECT_TRUE(Values(output_) == values);
}

INSTANTIATE_TEST_SUITE_P(, RecordLimit, ::testing::Values(2000, 1'048'588, 3'000'000),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace piste::real
