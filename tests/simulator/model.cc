#include "simulator/model.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "errors.h"
#include "simulator/ledger.h"
#include "simulator/meter.h"
#include "simulator/meter_model.h"
#include "testing/memory_process.h"

namespace piste::simulator {
namespace {

using testing::MemoryKafka;
using testing::StoredRecord;
using Rows = std::map<std::string, std::string>;

template <class... Arguments>
absl::Status Wrong(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return absl::DataLossError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

stored::Position CommittedPosition(const MemoryKafka& kafka,
                                   const engine::TopicPartition& journal) {
  stored::Position position;
  const std::string key = state::EncodeKey({state::JournalKey::kPosition});
  const std::vector<StoredRecord> records = kafka.Committed(journal);
  const auto last = std::find_if(records.rbegin(), records.rend(),
                                 [&](const StoredRecord& record) { return record.key == key; });
  if (last != records.rend())
    Codec<stored::Position>::Decode(*last->value, &position).IgnoreError();
  return position;
}

bool PartitionCaughtUp(const MemoryKafka& kafka, const engine::Stream& stream, int32_t partition) {
  std::map<std::string, int64_t> reached;
  const stored::Position position = CommittedPosition(kafka, {stream.journal, partition});
  // All of the meter's rows fall due, but its count of calls.
  if (stream.wiring.name == kMeter && position.rows() > 1) return false;
  for (const stored::InputPosition& input : position.inputs()) {
    reached[input.topic()] = input.next_offset();
  }
  return std::ranges::all_of(stream.wiring.inputs, [&](const internal::InputWiring& input) {
    return reached[input.topic] >= kafka.Measure({input.topic, partition})->end;
  });
}

absl::Status CompareState(const MemoryKafka& kafka, const engine::Stream& stream, int32_t partition,
                          const std::string& name, const Rows& expected) {
  const absl::StatusOr<Rows> restored = testing::ReadState(kafka, nullptr, stream, partition, name);
  if (!restored.ok()) return Wrong("the journal cannot be restored: {}", Cause(restored.status()));
  return *restored == expected ? absl::OkStatus() : Wrong("the restored \"{}\" differs", name);
}

struct Published {
  Entry entry;
  StoredRecord record;
};

// The entries that one partition of the ledger has published, in the order of their numbers.
absl::StatusOr<std::vector<Published>> EntriesOf(const MemoryKafka& kafka, int32_t source) {
  std::vector<Published> entries;
  for (int32_t partition = 0; partition < kafka.CountPartitions(kEntries); ++partition) {
    int64_t last = 0;
    for (StoredRecord& record : kafka.Committed({kEntries, partition})) {
      const std::optional<Entry> entry = Entry::Parse(*record.value);
      if (!entry) return Wrong("the entry \"{}\" is damaged", *record.value);
      if (entry->partition != source) continue;
      if (std::exchange(last, entry->number) >= entry->number) {
        return Wrong("the entry \"{}\" is repeated or out of order", *record.value);
      }
      entries.push_back({*entry, std::move(record)});
    }
  }
  std::ranges::stable_sort(entries, {}, [](const Published& one) { return one.entry.number; });
  return entries;
}

class LedgerModel {
 public:
  LedgerModel(const MemoryKafka& kafka, int32_t partition) : partition_(partition) {
    for (const char* topic : {kCommands, kAmounts}) {
      for (StoredRecord& record : kafka.Committed({topic, partition})) {
        if (!Fails(topic, record.value)) waiting_[topic].push_back(std::move(record));
      }
    }
  }

  absl::Status Expect(const Published& published) {
    const std::string& topic = published.entry.topic;
    std::deque<StoredRecord>& waiting = waiting_[topic];
    if (waiting.empty()) return Wrong("the entry \"{}\" has no input", *published.record.value);
    const StoredRecord& input = waiting.front();
    const std::string expected = Process(topic, input);
    if (published.record.key != input.key || published.record.value != expected) {
      return Wrong("the entry \"{}\" should be \"{}\"", *published.record.value, expected);
    }
    waiting.pop_front();
    return absl::OkStatus();
  }

  absl::Status ExpectEnd(const MemoryKafka& kafka, const engine::Stream& stream) const {
    for (const auto& [topic, waiting] : waiting_) {
      if (!waiting.empty()) return Wrong("offset {} of {} is lost", waiting.front().offset, topic);
    }
    PISTE_RETURN_IF_ERROR(CompareState(kafka, stream, partition_, "rows", rows_));
    // A Flush after nothing but records that were passed over saves a count of 0.
    if (count_ == 0) return absl::OkStatus();
    Rows count;
    PISTE_RETURN_IF_ERROR(Codec<int64_t>::Encode(count_, &count[""]));
    return CompareState(kafka, stream, partition_, "count", count);
  }

 private:
  std::string Process(const std::string& topic, const StoredRecord& input) {
    const std::string& key = *input.key;
    Entry entry{.partition = partition_,
                .number = ++count_,
                .topic = topic,
                .offset = input.offset,
                .rows = rows_.size(),
                .former_row = rows_.contains(key) ? Digest(rows_[key]) : 0};
    if (int64_t amount = 0; topic == kAmounts) {
      Codec<int64_t>::Decode(*input.value, &amount).IgnoreError();
      rows_[key] = NextRow(rows_[key], AmountCommand(amount));
    } else if (input.value) {
      if (input.value == kSurvey) entry.former_row = Digest(Survey(rows_));
      if (input.value == kWeed) std::erase_if(rows_, [](auto& row) { return IsWeed(row.second); });
      for (int number = 0; input.value == kSow && number < kSownRows; ++number) {
        const std::string sown = SownKey(key, number);
        rows_[sown] = NextRow(rows_[sown], sown);
      }
      rows_[key] = NextRow(rows_[key], *input.value);
    } else {
      rows_.erase(key);
    }
    return entry.ToString();
  }

  int32_t partition_;
  std::map<std::string, std::deque<StoredRecord>> waiting_;
  Rows rows_;
  int64_t count_ = 0;
};

absl::Status ExpectEntries(const MemoryKafka& kafka, int32_t partition, LedgerModel& model) {
  const absl::StatusOr<std::vector<Published>> entries = EntriesOf(kafka, partition);
  if (!entries.ok()) return entries.status();
  for (const Published& published : *entries) PISTE_RETURN_IF_ERROR(model.Expect(published));
  return absl::OkStatus();
}

absl::Status CompareLedger(const MemoryKafka& kafka, const engine::Stream& stream,
                           int32_t partition) {
  LedgerModel model(kafka, partition);
  PISTE_RETURN_IF_ERROR(ExpectEntries(kafka, partition, model));
  return model.ExpectEnd(kafka, stream);
}

absl::Status CompareAudit(const MemoryKafka& kafka, const engine::Stream& stream,
                          int32_t partition) {
  const std::vector<StoredRecord> entries = kafka.Committed({kEntries, partition});
  const std::vector<StoredRecord> audits = kafka.Committed({kAudits, partition});
  if (audits.size() != entries.size()) {
    return Wrong("{} entries have {} audits", entries.size(), audits.size());
  }
  Rows histories;
  for (size_t i = 0; i < entries.size(); ++i) {
    std::string& history = histories[*entries[i].key];
    history = NextRow(history, *entries[i].value);
    if (audits[i].key != entries[i].key || audits[i].value != history) {
      return Wrong("the audit at offset {} differs", audits[i].offset);
    }
  }
  return CompareState(kafka, stream, partition, "histories", histories);
}

}  // namespace

bool CaughtUp(const MemoryKafka& kafka, const engine::Plan& plan) {
  for (const auto& [topic, facts] : plan.topics) {
    for (int32_t number = 0; number < facts.partitions; ++number) {
      if (kafka.StableOffset({topic, number}) < kafka.Measure({topic, number})->end) return false;
    }
  }
  for (const engine::Stream& stream : plan.streams) {
    for (int32_t partition = 0; partition < stream.partitions; ++partition) {
      if (!PartitionCaughtUp(kafka, stream, partition)) return false;
    }
  }
  return true;
}

absl::Status CompareWithModel(const MemoryKafka& kafka, const engine::Plan& plan, Tally& tally) {
  for (const engine::Stream& stream : plan.streams) {
    if (stream.wiring.database != nullptr) continue;  // DatabasePart has its own model.
    const auto compare = [&](int32_t partition) {
      if (stream.wiring.name == kMeter) return CompareMeter(kafka, stream, partition, tally);
      return (stream.wiring.name == "ledger" ? CompareLedger : CompareAudit)(kafka, stream,
                                                                             partition);
    };
    for (int32_t partition = 0; partition < stream.partitions; ++partition) {
      PISTE_RETURN_IF_ERROR(Within(engine::PartitionId{stream.wiring.name, partition}.ToString(),
                                   compare(partition)));
    }
  }
  return absl::OkStatus();
}

absl::Status CompareEntriesSoFar(const MemoryKafka& kafka) {
  for (int32_t partition = 0; partition < kafka.CountPartitions(kCommands); ++partition) {
    LedgerModel model(kafka, partition);
    PISTE_RETURN_IF_ERROR(
        Within(fmt::format("ledger/{}", partition), ExpectEntries(kafka, partition, model)));
  }
  return absl::OkStatus();
}

}  // namespace piste::simulator
