#include "simulator/planted_bugs.h"

#include <map>
#include <utility>

namespace piste::simulator {
namespace {

using engine::Receipt;
using engine::TopicPartition;
using testing::StoredRecord;

// Trusts ZooKeeper: an earlier owner's writer is left alone.
class NoFence final : public NarratedLog {
 public:
  using NarratedLog::NarratedLog;

  Reply<> OpenWriter(const std::string& writer) override {
    own_writer_ = writer;
    return NarratedLog::OpenWriter(writer);
  }

  Reply<> Fence(const std::string& writer) override {
    if (writer == own_writer_) return NarratedLog::Fence(writer);
    auto reply = Reply<>::Pending();
    reply.Give(absl::OkStatus());
    return reply;
  }

 private:
  std::string own_writer_;
};

// Writes no start record, and takes the journal's stable offset for its end.
class NoStartRecord final : public NarratedLog {
 public:
  using NarratedLog::NarratedLog;

  std::unique_ptr<engine::Inbox> ReadInternal(const TopicPartition& partition,
                                              int64_t from) override {
    if (!partition.topic.ends_with(".journal")) return NarratedLog::ReadInternal(partition, from);
    auto inbox = std::make_unique<engine::Inbox>();
    for (const StoredRecord& record : kafka_.Committed(partition)) {
      inbox->records.Push(record.view());
    }
    inbox->records.Push(
        {.key = state::EncodeKey({state::JournalKey::kStart}), .value = "", .offset = kEpoch});
    return inbox;
  }

 private:
  static constexpr int64_t kEpoch = int64_t{1} << 40;

  Steps CommitSteps(engine::Transaction transaction,
                    const std::shared_ptr<Receipt>& receipt) override {
    for (size_t i = 0; i < transaction.size(); ++i) {
      if (!IsStartRecord(transaction[i])) continue;
      testing::TakeRecords(transaction[i].records);
      (*receipt)[i] = kEpoch;
    }
    return NarratedLog::CommitSteps(std::move(transaction), receipt);
  }
};

// Writes each position record plainly, just before the transaction ends.
class PositionOutsideTransaction final : public NarratedLog {
 public:
  using NarratedLog::NarratedLog;

 private:
  Steps CommitSteps(engine::Transaction transaction,
                    const std::shared_ptr<Receipt>& receipt) override {
    Steps positions;
    for (engine::Write& write : transaction) {
      if (write.to.partition == engine::Write::kByKey || IsStartRecord(write)) continue;
      std::vector<StoredRecord> records = testing::TakeRecords(write.records);
      positions.emplace_back([&kafka = kafka_, to = write.to, position = records.back()] {
        return kafka.Produce("", to, position.view()).status();
      });
      records.pop_back();
      for (const StoredRecord& record : records) write.records.Push(record.view());
    }
    Steps steps = NarratedLog::CommitSteps(std::move(transaction), receipt);
    steps.insert(steps.end() - 1, positions.begin(), positions.end());
    return steps;
  }
};

// Sends a commit again when only the answer to its end is missing.
class DoubtTakenAsFailure final : public NarratedLog {
 public:
  using NarratedLog::NarratedLog;

  Reply<> OpenWriter(const std::string& writer) override {
    last_commit_.clear();
    return NarratedLog::OpenWriter(writer);
  }

  Steps Interrupt(Lane lane) override {
    if (lane != kCommits || last_commit_.empty() || !steps_left(lane).empty()) {
      return NarratedLog::Interrupt(lane);
    }
    steps_left(lane) = last_commit_;
    return {};
  }

 private:
  Steps CommitSteps(engine::Transaction transaction,
                    const std::shared_ptr<Receipt>& receipt) override {
    last_commit_ = NarratedLog::CommitSteps(std::move(transaction), receipt);
    return last_commit_;
  }

  Steps last_commit_;
};

template <class Log>
std::unique_ptr<NarratedLog> Make(testing::MemoryKafka& kafka, const Narrator& narrator) {
  return std::make_unique<Log>(kafka, narrator);
}

}  // namespace

std::unique_ptr<NarratedLog> MakeSoundLog(testing::MemoryKafka& kafka, const Narrator& narrator) {
  return Make<NarratedLog>(kafka, narrator);
}

MakeLog PlantedBug(std::string_view name) {
  if (name == "no_fence") return Make<NoFence>;
  if (name == "no_start_record") return Make<NoStartRecord>;
  if (name == "position_outside_transaction") return Make<PositionOutsideTransaction>;
  if (name == "doubt_taken_as_failure") return Make<DoubtTakenAsFailure>;
  return nullptr;
}

}  // namespace piste::simulator
