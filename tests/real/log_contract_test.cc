// What the engine may count on from engine::Log and engine::Catalog. The real adapters and the ones
// in memory pass the same tests, so the simulator's world cannot drift from Kafka.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "kafka/kafka_log.h"
#include "support/await.h"
#include "support/cluster.h"
#include "support/kafka_client.h"
#include "testing/memory_log.h"

namespace piste::real {
namespace {

using engine::Headers;
using engine::Inbox;
using engine::Record;
using engine::TopicPartition;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::StoredRecord;

// A cluster with a log on it, and what others can do to that cluster.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual engine::Catalog& catalog() = 0;
  virtual engine::Log& OpenLog(const engine::Plan& plan) = 0;
  // Lets time pass for the log.
  virtual void Pump() = 0;

  virtual void CreateTopic(const std::string& name, int32_t partitions) = 0;
  virtual void DeleteTopic(const std::string& name) = 0;
  virtual void DeleteRecordsBefore(const TopicPartition& partition, int64_t offset) = 0;
  virtual void LetCompact(const TopicPartition& partition) = 0;
  virtual int64_t GroupOffset(const std::string& group, const TopicPartition& partition) = 0;
  // Another writer sends one record, and leaves its transaction open.
  virtual void BeginRival(const std::string& writer, const TopicPartition& to,
                          const std::string& value) = 0;
  // Gives whether the cluster agreed.
  virtual bool EndRival(bool commit) = 0;
};

class RealBackend final : public Backend {
 public:
  ~RealBackend() override { site_.Close(); }

  engine::Catalog& catalog() override { return *admin_; }
  engine::Log& OpenLog(const engine::Plan& plan) override {
    log_ = Must(kafka::KafkaLog::Open(site_, *admin_, plan, [] {}));
    return *log_;
  }
  void Pump() override { log_->Poll(true); }

  void CreateTopic(const std::string& name, int32_t partitions) override {
    client_.CreateTopic(name, partitions);
  }
  void DeleteTopic(const std::string& name) override { client_.DeleteTopic(name); }
  void DeleteRecordsBefore(const TopicPartition& partition, int64_t offset) override {
    client_.DeleteRecordsBefore(partition.topic, partition.partition, offset);
  }
  void LetCompact(const TopicPartition& /*partition*/) override {}  // The cleaner comes by itself.
  int64_t GroupOffset(const std::string& group, const TopicPartition& partition) override {
    return client_.GroupOffset(group, partition.topic, partition.partition);
  }
  void BeginRival(const std::string& writer, const TopicPartition& to,
                  const std::string& value) override {
    rival_.emplace(writer).Send(to.topic, {{"rival", value, to.partition}});
  }
  bool EndRival(bool commit) override {
    try {
      rival_->EndTransaction(commit);
      return true;
    } catch (const std::runtime_error&) {
      return false;
    }
  }

 private:
  KafkaClient client_;
  std::optional<KafkaClient> rival_;
  kafka::Site site_{{.brokers = Brokers()}, [](engine::Severity, const std::string&) {}};
  std::unique_ptr<kafka::Admin> admin_ = Must(kafka::Admin::Open(site_));
  std::unique_ptr<kafka::KafkaLog> log_;
};

class MemoryBackend final : public Backend {
 public:
  engine::Catalog& catalog() override { return kafka_; }
  engine::Log& OpenLog(const engine::Plan& /*plan*/) override { return log_; }
  void Pump() override { log_.Settle(); }

  void CreateTopic(const std::string& name, int32_t partitions) override {
    kafka_.CreateTopic(name, partitions);
  }
  void DeleteTopic(const std::string& name) override { kafka_.DeleteTopic(name); }
  void DeleteRecordsBefore(const TopicPartition& partition, int64_t offset) override {
    kafka_.DeleteRecordsBefore(partition, offset);
  }
  void LetCompact(const TopicPartition& partition) override {
    kafka_.Compact(partition, INT64_MAX);
  }
  int64_t GroupOffset(const std::string& group, const TopicPartition& partition) override {
    return kafka_.group_offsets.at(group).at(partition);
  }
  void BeginRival(const std::string& writer, const TopicPartition& to,
                  const std::string& value) override {
    kafka_.InitWriter(rival_ = writer);
    Must(kafka_.Produce(writer, to, {.key = "rival", .value = value}));
  }
  bool EndRival(bool commit) override { return kafka_.EndTransaction(rival_, commit).ok(); }

 private:
  testing::MemoryKafka kafka_;
  testing::MemoryLog log_{kafka_, kafka::Partitioner::kMurmur2};
  std::string rival_;
};

std::unique_ptr<Backend> MakeBackend(const std::string& kind) {
  if (kind == "Real") return std::make_unique<RealBackend>();
  return std::make_unique<MemoryBackend>();
}

engine::Write WriteOf(const TopicPartition& to, const std::vector<Record>& records) {
  engine::Write write{to};
  for (const Record& record : records) write.records.Push(record);
  return write;
}

std::vector<std::string> Values(const std::vector<StoredRecord>& records) {
  std::vector<std::string> values;
  values.reserve(records.size());
  for (const StoredRecord& record : records) values.push_back(record.value.value_or("null"));
  return values;
}

constexpr size_t kSegmentBytes = size_t{1} << 20;

class CatalogContract : public ::testing::TestWithParam<std::string> {
 protected:
  const std::string name_ = UniqueName();
  const std::unique_ptr<Backend> backend_ = MakeBackend(GetParam());
  engine::Catalog& catalog_ = backend_->catalog();
};

TEST_P(CatalogContract, DescribesOnlyTopicsThatExist) {
  backend_->CreateTopic(name_, 3);
  const engine::Topics topics = Must(catalog_.Describe({name_, name_ + "-missing"}));
  ASSERT_EQ(topics.size(), 1U);
  EXPECT_EQ(topics.at(name_).partitions, 3);
  EXPECT_EQ(topics.at(name_).cleanup_policy, "delete");
  EXPECT_GT(topics.at(name_).max_record_bytes, 1'000'000U);
  EXPECT_LT(topics.at(name_).max_record_bytes, 1U << 20);
}

TEST_P(CatalogContract, CreatesAndGrowsEvenIfAnotherWasFirst) {
  for (int time = 0; time < 2; ++time) Must(catalog_.Create({{name_, 2, kSegmentBytes}}));
  EXPECT_EQ(Must(catalog_.Describe({name_})).at(name_).partitions, 2);
  EXPECT_EQ(Must(catalog_.Describe({name_})).at(name_).cleanup_policy, "compact");
  for (const int32_t partitions : {4, 4, 3}) Must(catalog_.Grow(name_, partitions));
  EXPECT_EQ(Must(catalog_.Describe({name_})).at(name_).partitions, 4);
}

class LogContract : public ::testing::TestWithParam<std::string> {
 protected:
  LogContract() {
    backend_->CreateTopic(plain_.topic, 2);
    Must(backend_->catalog().Create({{compacted_.topic, 1, kSegmentBytes}}));
    plan_.claims = compacted_;
    plan_.topics = Must(backend_->catalog().Describe({plain_.topic, compacted_.topic}));
    plan_.streams.push_back(
        {.wiring = {.name = "reader", .inputs = {{plain_.topic}}}, .journal = compacted_.topic});
    log_ = &backend_->OpenLog(plan_);
    Must(Answer(log_->OpenWriter(writer_)));
  }

  void PumpUntil(const std::string& what, absl::FunctionRef<bool()> condition) {
    Await(what, [&] {
      backend_->Pump();
      return condition();
    });
  }

  template <class Result>
  Result Answer(engine::Reply<Result> reply) {
    PumpUntil("a reply", [&] { return reply.ready(); });
    return reply.Take();
  }

  absl::StatusOr<engine::Receipt> Commit(const TopicPartition& to,
                                         const std::vector<Record>& records) {
    engine::Transaction transaction;
    transaction.push_back(WriteOf(to, records));
    return Answer(log_->Commit(std::move(transaction)));
  }

  std::vector<StoredRecord> ReadUpTo(Inbox& inbox, int64_t end) {
    std::vector<StoredRecord> records;
    PumpUntil("the inbox to reach " + std::to_string(end), [&] {
      Must(inbox.error);
      for (StoredRecord& record : testing::TakeRecords(inbox.records))
        records.push_back(std::move(record));
      return inbox.next_offset >= end && inbox.unread == 0;
    });
    return records;
  }

  std::vector<StoredRecord> ReadUpTo(const TopicPartition& partition, int64_t end) {
    return ReadUpTo(*log_->ReadInternal(partition, 0, Headers::kRead), end);
  }

  const std::string writer_ = UniqueName();
  const TopicPartition plain_{writer_ + "-plain", 0};
  const TopicPartition compacted_{writer_ + "-compacted", 0};
  engine::Plan plan_;
  const std::unique_ptr<Backend> backend_ = MakeBackend(GetParam());
  engine::Log* log_;
};

TEST_P(LogContract, AReceiptHasEachWritesLastOffsetAndMarkersTakeOne) {
  engine::Transaction transaction;
  transaction.push_back(WriteOf(plain_, {{"k", "a"}, {"k", "b"}}));
  // Java's murmur2 puts this key in partition 1 of 2.
  transaction.push_back(WriteOf({plain_.topic, engine::Write::kByKey}, {{"abc", "by key"}}));
  transaction.push_back(WriteOf(compacted_, {{"k", "c"}}));
  EXPECT_THAT(Must(Answer(log_->Commit(std::move(transaction)))),
              ElementsAre(1, internal::kNoOffset, 0));
  EXPECT_THAT(Must(Commit(plain_, {{"k", "d"}})), ElementsAre(3));

  const std::unique_ptr<Inbox> inbox = log_->ReadInput("reader", plain_, 1, Headers::kRead);
  const std::vector<StoredRecord> records = ReadUpTo(*inbox, 5);
  ASSERT_THAT(Values(records), ElementsAre("b", "d"));
  EXPECT_EQ(records[1].offset, 3);
  EXPECT_EQ(inbox->next_offset, 5);
  EXPECT_THAT(Values(ReadUpTo({plain_.topic, 1}, 2)), ElementsAre("by key"));
}

TEST_P(LogContract, ATransactionOfManyBatchesKeepsEachPartitionsOrder) {
  // A small record could fit where the large one before it does not.
  std::vector<std::string> values(60);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::to_string(i).append(i % 2 * 300'000, '.');
  std::vector<Record> records;
  records.reserve(values.size());
  for (const std::string& value : values) records.push_back({"abc", value});
  engine::Transaction transaction;
  transaction.push_back(WriteOf({plain_.topic, engine::Write::kByKey}, records));
  for (auto first = records.begin(); first != records.end(); first += 20)
    transaction.push_back(WriteOf(plain_, {first, first + 20}));
  EXPECT_THAT(Must(Answer(log_->Commit(std::move(transaction)))),
              ElementsAre(internal::kNoOffset, 19, 39, 59));
  // Not EXPECT_EQ, which would print them.
  for (const int32_t partition : {0, 1})
    EXPECT_TRUE(Values(ReadUpTo({plain_.topic, partition}, 61)) == values) << partition;
}

TEST_P(LogContract, HeadersAreLeftOutOnlyIfAsked) {
  std::string headers;
  state::PackHeader("name", "value", headers);
  Must(Commit(plain_, {{"k", "a", headers}}));
  for (const Headers wish : {Headers::kRead, Headers::kLeftOut}) {
    for (const auto& inbox :
         {log_->ReadInput("reader", plain_, 0, wish), log_->ReadInternal(plain_, 0, wish)}) {
      EXPECT_EQ(ReadUpTo(*inbox, 2).at(0).packed_headers, wish == Headers::kRead ? headers : "");
    }
  }
}

TEST_P(LogContract, AppendsKeepTheOrderOfTheCalls) {
  std::vector<engine::Reply<absl::StatusOr<int64_t>>> replies;
  std::vector<std::string> sent;
  for (int i = 0; i < 20; ++i) {
    sent.insert(sent.end(), 2, std::to_string(i));
    replies.push_back(log_->Append(WriteOf(compacted_, {{"k", sent.back()}, {"l", sent.back()}})));
  }
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Must(Answer(replies[i])), 2 * i + 1);
  EXPECT_EQ(Values(ReadUpTo(compacted_, 40)), sent);
}

TEST_P(LogContract, AReaderPassesOverAbortedRecords) {
  backend_->BeginRival(UniqueName(), plain_, "aborted");
  ASSERT_TRUE(backend_->EndRival(false));
  EXPECT_THAT(ReadUpTo(plain_, 2), IsEmpty());
  Must(Commit(plain_, {{"k", "committed"}}));
  EXPECT_THAT(Values(ReadUpTo(plain_, 4)), ElementsAre("committed"));
}

TEST_P(LogContract, AnOpenTransactionHoldsReadersBackButNotMeasure) {
  Must(Answer(log_->Append(WriteOf(compacted_, {{"k", "before"}}))));
  backend_->BeginRival(UniqueName(), compacted_, "open");
  Must(Answer(log_->Append(WriteOf(compacted_, {{"k", "after"}}))));

  const engine::Extent extent = Must(Answer(log_->Measure(compacted_)));
  EXPECT_EQ(extent.begin, 0);
  EXPECT_EQ(extent.end, 3);
  const std::unique_ptr<Inbox> inbox = log_->ReadInternal(compacted_, 0, Headers::kRead);
  EXPECT_THAT(Values(ReadUpTo(*inbox, 1)), ElementsAre("before"));
  EXPECT_EQ(inbox->next_offset, 1);

  ASSERT_TRUE(backend_->EndRival(true));
  EXPECT_THAT(Values(ReadUpTo(*inbox, 4)), ElementsAre("open", "after"));
}

TEST_P(LogContract, FencingAbortsAnOpenTransactionBeforeItAnswers) {
  const std::string rival = UniqueName();
  backend_->BeginRival(rival, plain_, "stale");
  Must(Answer(log_->Fence(rival)));
  EXPECT_THAT(Must(Commit(plain_, {{"k", "fresh"}})), ElementsAre(2));
  EXPECT_FALSE(backend_->EndRival(true));
  EXPECT_THAT(Values(ReadUpTo(plain_, 4)), ElementsAre("fresh"));
}

TEST_P(LogContract, AFencedWriterCannotCommitButItsSuccessorCan) {
  Must(Commit(plain_, {{"k", "before"}}));
  Must(Answer(log_->Fence(writer_)));
  const absl::Status refusal = Commit(plain_, {{"k", "fenced"}}).status();
  EXPECT_TRUE(engine::IsTransient(refusal)) << refusal;

  Must(Answer(log_->OpenWriter(UniqueName())));
  const int64_t last = Must(Commit(plain_, {{"k", "after"}})).front();
  EXPECT_THAT(Values(ReadUpTo(plain_, last + 1)), ElementsAre("before", "after"));
}

TEST_P(LogContract, NullAndEmptyHeadersAndTimestampsSurvive) {
  const std::vector<Header> headers{{"a", "1"}, {"a", ""}, {"null", std::nullopt}, {"", "2"}};
  std::string packed;
  state::PackHeaders(headers, packed);
  const std::string_view binary("\0\xff", 2);
  std::vector<Record> sent;
  for (const std::string_view key : {std::string_view(), std::string_view(""), binary}) {
    for (const std::string_view value : {std::string_view(), std::string_view(""), binary}) {
      sent.push_back({key, value});
      sent.push_back({.key = key, .value = value, .packed_headers = packed, .timestamp_ms = 1234});
    }
  }
  Must(Commit(plain_, sent));

  const std::vector<StoredRecord> read = ReadUpTo(plain_, std::ssize(sent));
  ASSERT_EQ(read.size(), sent.size());
  for (size_t i = 0; i < sent.size(); ++i) {
    SCOPED_TRACE(i);
    const StoredRecord expected = StoredRecord::From(sent[i]);
    EXPECT_EQ(read[i].key, expected.key);
    EXPECT_EQ(read[i].value, expected.value);
    EXPECT_EQ(read[i].packed_headers, expected.packed_headers);
    EXPECT_GT(read[i].timestamp_ms, 0);
    EXPECT_EQ(read[i].timestamp_ms == 1234, expected.timestamp_ms == 1234);
  }
}

TEST_P(LogContract, AnOffsetOutOfRangeIsATransientErrorAndNeverAJump) {
  Must(Commit(plain_, {{"k", "a"}, {"k", "b"}, {"k", "c"}}));
  backend_->DeleteRecordsBefore(plain_, 2);
  EXPECT_EQ(Must(Answer(log_->Measure(plain_))).begin, 2);
  for (const int64_t from : {1, 100}) {
    const std::unique_ptr<Inbox> inbox = log_->ReadInput("reader", plain_, from, Headers::kRead);
    PumpUntil("an error", [&] { return !inbox->error.ok(); });
    EXPECT_TRUE(engine::IsTransient(inbox->error)) << inbox->error;
    EXPECT_TRUE(inbox->records.empty());
  }
  EXPECT_THAT(Values(ReadUpTo(*log_->ReadInput("reader", plain_, 2, Headers::kRead), 4)),
              ElementsAre("c"));
}

TEST_P(LogContract, ADeletedTopicBreaksItsReaderAndIsNotFound) {
  Must(Commit(plain_, {{"k", "a"}}));
  const std::unique_ptr<Inbox> inbox = log_->ReadInput("reader", plain_, 0, Headers::kRead);
  ReadUpTo(*inbox, 2);
  backend_->DeleteTopic(plain_.topic);

  PumpUntil("an error", [&] { return !inbox->error.ok(); });
  // Either makes the engine look at the topic again.
  EXPECT_TRUE(engine::IsTransient(inbox->error) || absl::IsAborted(inbox->error)) << inbox->error;
  // A broker may serve the partition for a moment after it has stopped listing the topic.
  absl::Status measured;
  Await("Measure to fail", [&] {
    measured = Answer(log_->Measure(plain_)).status();
    return !measured.ok();
  });
  EXPECT_EQ(measured.code(), absl::StatusCode::kNotFound);
  EXPECT_EQ(Commit(plain_, {{"k", "b"}}).status().code(), absl::StatusCode::kNotFound);
}

TEST_P(LogContract, CompactionKeepsTheLastCommittedValueAtItsOffset) {
  Must(Commit(compacted_, {{"kept", "old"}, {"erased", "old"}, {"rival", "committed"}}));
  const int64_t tombstone = Must(Commit(compacted_, {{"kept", "new"}, {.key = "erased"}})).front();
  backend_->BeginRival(UniqueName(), compacted_, "aborted");
  ASSERT_TRUE(backend_->EndRival(false));
  // The newest segment is never cleaned, so another must begin.
  int64_t last = 0;
  for (const char* key : {"filler 1", "filler 2"})
    last = Must(Commit(compacted_, {{key, RandomBytes(kSegmentBytes * 2 / 3)}})).front();

  std::vector<StoredRecord> records;
  Await("the cleaner", [&] {
    backend_->LetCompact(compacted_);
    records = ReadUpTo(compacted_, last + 1);
    return records.size() <= 5;
  });
  ASSERT_EQ(records.size(), 5U);
  records.resize(3);
  EXPECT_THAT(Values(records), ElementsAre("committed", "new", "null"));
  EXPECT_EQ(records.back().offset, tombstone);
}

TEST_P(LogContract, GroupOffsetsChangeOnlyWhereTheyAreGiven) {
  const TopicPartition other{plain_.topic, 1};
  Must(Answer(log_->CopyOffsets(writer_, {{plain_, 7}, {other, 8}})));
  Must(Answer(log_->CopyOffsets(writer_, {{plain_, 3}})));
  EXPECT_EQ(backend_->GroupOffset(writer_, plain_), 3);
  EXPECT_EQ(backend_->GroupOffset(writer_, other), 8);
}

TEST_P(LogContract, RecordsWithNoKeyAreSpreadEvenlyOverSmallCommits) {
  for (int commit = 0; commit < 6; ++commit) {
    engine::Transaction transaction;
    transaction.push_back(WriteOf({plain_.topic, engine::Write::kByKey}, {{.value = "output"}}));
    transaction.push_back(WriteOf(compacted_, {{"k", "position"}}));
    Must(Answer(log_->Commit(std::move(transaction))));
  }
  for (const int32_t partition : {0, 1}) {
    const int64_t last = Must(Commit({plain_.topic, partition}, {{"k", "last"}})).front();
    EXPECT_THAT(Values(ReadUpTo({plain_.topic, partition}, last + 1)),
                ElementsAre("output", "output", "output", "last"));
  }
}

// What the log in memory has no counterpart of.
class RealLog : public LogContract {};

TEST_P(RealLog, AWriteToAPartitionThatDoesNotExistIsRefused) {
  EXPECT_THAT(Commit({plain_.topic, 2}, {{"k", "v"}}).status().ToString(),
              ::testing::HasSubstr("no partition 2"));
}

TEST_P(RealLog, AFailedCommitIsNotBlamedOnADeletedTopicThatItDidNotWrite) {
  backend_->DeleteTopic(compacted_.topic);
  backend_->DeleteTopic(plain_.topic);
  EXPECT_THAT(Commit(plain_, {{"k", "v"}}).status().ToString(),
              ::testing::HasSubstr(plain_.topic + " has been deleted"));
}

TEST_P(RealLog, APartitionIsMeasuredThoughAnotherHasNoLeader) {
  auto leaderless = log_->Measure({plain_.topic, 2});
  EXPECT_EQ(Must(Answer(log_->Measure(plain_))).end, 0);
  EXPECT_FALSE(Answer(std::move(leaderless)).ok());
}

constexpr auto kNameOfBackend = [](const auto& info) { return info.param; };
INSTANTIATE_TEST_SUITE_P(, CatalogContract, ::testing::Values("Real", "Memory"), kNameOfBackend);
INSTANTIATE_TEST_SUITE_P(, LogContract, ::testing::Values("Real", "Memory"), kNameOfBackend);
INSTANTIATE_TEST_SUITE_P(, RealLog, ::testing::Values("Real"), kNameOfBackend);

}  // namespace
}  // namespace piste::real
