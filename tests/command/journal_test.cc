// Reading a journal while its owner writes and Kafka compacts, at moments that no broker would
// keep.
#include "admin/journal.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "testing/memory_servers.h"

namespace piste::test {
namespace {

using Rows = std::map<std::string, std::string>;

class BusyJournal : public ::testing::Test {
 protected:
  BusyJournal() { kafka_.CreateTopic(journal_.topic, 1, "compact"); }

  // Rewrites the one row, and leaves no older record of it.
  void CheckpointAndCompact() {
    const std::string number = std::to_string(++checkpoints_);
    for (const std::string& key : {row_, position_})
      ASSERT_TRUE(kafka_.Produce("", journal_, {.key = key, .value = number}).ok());
    kafka_.Compact(journal_, INT64_MAX);
  }

  // `meanwhile` is called before each answer from Kafka, which takes so long.
  absl::StatusOr<Rows> Read(engine::Duration answer, const std::function<void()>& meanwhile) {
    testing::MemoryServers servers(kafka_, zookeeper_, "reader", [&] {
      meanwhile();
      return now_ += answer;
    });
    PISTE_ASSIGN_OR_RETURN(const auto app,
                           admin::Connection::Open(servers, "app", admin::Connection::kPerhapsNew));
    Rows rows;
    PISTE_RETURN_IF_ERROR(admin::ReadJournal(*app, {"sums", 0}, [&](const engine::Record& record) {
      rows[std::string(record.key)] = record.value;
      return absl::OkStatus();
    }));
    return rows;
  }

  const std::string row_ = state::EncodeKey({state::JournalKey::kRow, "totals", "north"});
  const std::string position_ = state::EncodeKey({state::JournalKey::kPosition});

 private:
  const engine::TopicPartition journal_{"app.sums.journal", 0};
  testing::MemoryKafka kafka_;
  testing::MemoryZooKeeper zookeeper_;
  engine::Time now_;
  int checkpoints_ = 0;
};

TEST_F(BusyJournal, HidesNoRowWheneverItIsCompacted) {
  CheckpointAndCompact();
  for (int moment = 0; moment < 12; ++moment) {
    int step = 0;
    absl::StatusOr<Rows> rows = Read(std::chrono::milliseconds(1), [&] {
      if (step++ == moment) CheckpointAndCompact();
    });
    ASSERT_TRUE(rows.ok()) << rows.status();
    ASSERT_TRUE(rows->contains(row_)) << "at step " << moment;
    EXPECT_EQ(rows->at(row_), (*rows)[position_]) << "at step " << moment;
  }
}

TEST_F(BusyJournal, HidesNoRowFromASlowReaderThatFallsBehindForAWhile) {
  CheckpointAndCompact();
  int step = 0;
  const absl::StatusOr<Rows> rows = Read(std::chrono::seconds(3), [&] {
    if (step++ < 20) CheckpointAndCompact();
  });
  ASSERT_TRUE(rows.ok()) << rows.status();
  EXPECT_EQ(*rows, (Rows{{row_, "21"}, {position_, "21"}}));
}

TEST_F(BusyJournal, FailsAReaderThatNeverCatchesUp) {
  const absl::Status read = Read(std::chrono::seconds(3), [&] { CheckpointAndCompact(); }).status();
  EXPECT_THAT(read.ToString(), ::testing::HasSubstr("grows as fast as it can be read"));
}

}  // namespace
}  // namespace piste::test
