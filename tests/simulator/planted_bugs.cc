#include "simulator/planted_bugs.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "piste_cache.pb.h"

namespace piste::simulator {
namespace {

using engine::Receipt;
using engine::TopicPartition;
using testing::MemoryDisk;
using testing::MemoryFiles;
using testing::MemoryKafka;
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

// Does not wait to read its start record, and takes the journal's stable offset for its end.
class NoStartRecord final : public NarratedLog {
 public:
  using NarratedLog::NarratedLog;

  std::unique_ptr<engine::Inbox> ReadInternal(const TopicPartition& partition, int64_t from,
                                              engine::Headers headers) override {
    std::unique_ptr<engine::Inbox> inbox = NarratedLog::ReadInternal(partition, from, headers);
    (*inboxes_)[partition] = inbox.get();
    return inbox;
  }

 private:
  using Inboxes = std::map<TopicPartition, engine::Inbox*>;

  Steps CommitSteps(engine::Transaction transaction,
                    const std::shared_ptr<Receipt>& receipt) override {
    Steps leaps;
    for (size_t i = 0; i < transaction.size(); ++i) {
      if (!IsStartRecord(transaction[i])) continue;
      // A step may outlive the log.
      leaps.emplace_back(
          [this, alive = std::weak_ptr(inboxes_), to = transaction[i].to, receipt, i] {
            if (!alive.expired() && reading(to)) LeapTo((*receipt)[i], to, *inboxes_->at(to));
            return absl::OkStatus();
          });
    }
    Steps steps = NarratedLog::CommitSteps(std::move(transaction), receipt);
    steps.insert(steps.end(), leaps.begin(), leaps.end());
    return steps;
  }

  void LeapTo(int64_t epoch, const TopicPartition& journal, engine::Inbox& inbox) {
    kafka_.Fetch(journal, SIZE_MAX, inbox);
    if (!inbox.error.ok() || inbox.next_offset > epoch) return;
    inbox.records.Push(
        {.key = state::EncodeKey({state::JournalKey::kStart}), .value = "", .offset = epoch});
    inbox.next_offset = epoch + 1;
  }

  const std::shared_ptr<Inboxes> inboxes_ = std::make_shared<Inboxes>();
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

// Goes on from a cache that holds rows whose tombstones have expired. Only the row count can tell,
// so they are left out of it.
class TrustStaleCache final : public MemoryDisk {
 public:
  TrustStaleCache(MemoryFiles& files, const MemoryKafka& kafka)
      : MemoryDisk(files), files_(files), kafka_(kafka) {}

  engine::Reply<absl::StatusOr<std::unique_ptr<engine::Cache>>> Open(
      const engine::PartitionId& partition, Contents contents) override {
    std::set<std::string> journaled;
    const TopicPartition journal{"app." + partition.processor + ".journal", partition.number};
    for (const StoredRecord& record : kafka_.Committed(journal)) {
      const state::JournalKey key = *state::DecodeKey(*record.key);
      journaled.insert(std::string(key.state).append(1, '\0').append(key.row));
    }
    MemoryFiles::Partition& cached = files_.partitions[partition];
    if (stored::CacheMark mark; mark.ParseFromString(cached.mark)) {
      for (stored::CacheMark::Table& table : *mark.mutable_tables()) {
        table.set_rows(std::ranges::count_if(cached.rows, [&](const auto& row) {
          return row.first.starts_with(table.name()) && journaled.contains(row.first);
        }));
      }
      cached.mark = mark.SerializeAsString();
    }
    return MemoryDisk::Open(partition, contents);
  }

 private:
  MemoryFiles& files_;
  const MemoryKafka& kafka_;
};

template <class Log>
Adapters WithLog() {
  return {
      [](MemoryKafka& kafka, const Narrator& narrator) -> std::unique_ptr<NarratedLog> {
        return std::make_unique<Log>(kafka, narrator);
      },
      [](MemoryFiles& files, const MemoryKafka&) { return std::make_unique<MemoryDisk>(files); }};
}

template <class Disk>
Adapters WithDisk() {
  return {SoundAdapters().make_log,
          [](MemoryFiles& files, const MemoryKafka& kafka) -> std::unique_ptr<MemoryDisk> {
            return std::make_unique<Disk>(files, kafka);
          }};
}

}  // namespace

Adapters SoundAdapters() { return WithLog<NarratedLog>(); }

std::optional<Adapters> PlantedBug(std::string_view name) {
  if (name == "no_fence") return WithLog<NoFence>();
  if (name == "no_start_record") return WithLog<NoStartRecord>();
  if (name == "position_outside_transaction") return WithLog<PositionOutsideTransaction>();
  if (name == "doubt_taken_as_failure") return WithLog<DoubtTakenAsFailure>();
  if (name == "trust_stale_cache") return WithDisk<TrustStaleCache>();
  return std::nullopt;
}

}  // namespace piste::simulator
