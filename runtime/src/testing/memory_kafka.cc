#include "testing/memory_kafka.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::testing {
namespace {

// About what a broker allows by default.
constexpr size_t kMaxRecordBytes = 1'044'000;

std::optional<std::string> Copy(std::string_view bytes) {
  return engine::IsNull(bytes) ? std::nullopt : std::optional<std::string>(bytes);
}

absl::Status Deleted(const TopicPartition& partition) {
  return absl::NotFoundError(fmt::format("the topic {} has been deleted", partition.topic));
}

absl::Status Fenced() { return absl::UnavailableError("another owner has fenced this writer"); }

}  // namespace

StoredRecord StoredRecord::From(const Record& record) {
  return {Copy(record.key), Copy(record.value), std::string(record.packed_headers), record.offset,
          record.timestamp_ms};
}

Record StoredRecord::view() const {
  return {key ? *key : std::string_view(), value ? *value : std::string_view(), packed_headers,
          offset, timestamp_ms};
}

absl::StatusOr<std::vector<std::string>> MemoryKafka::List() {
  std::vector<std::string> names;
  names.reserve(topics_.size());
  for (const auto& [name, topic] : topics_) names.push_back(name);
  return names;
}

absl::StatusOr<engine::Topics> MemoryKafka::Describe(const std::vector<std::string>& names) {
  engine::Topics found;
  for (const std::string& name : names) {
    if (topics_.contains(name))
      found[name] = {CountPartitions(name), kMaxRecordBytes, topics_[name].cleanup_policy};
  }
  return found;
}

absl::Status MemoryKafka::Create(const std::vector<engine::OwnTopic>& topics) {
  for (const engine::OwnTopic& topic : topics)
    CreateTopic(topic.name, topic.partitions, topic.compacted ? "compact" : "delete");
  return absl::OkStatus();
}

absl::Status MemoryKafka::Grow(const std::string& name, int32_t partitions) {
  topics_.at(name).partitions.resize(std::max(partitions, CountPartitions(name)));
  return absl::OkStatus();
}

void MemoryKafka::CreateTopic(const std::string& name, int32_t partitions,
                              const std::string& cleanup_policy) {
  topics_.try_emplace(name, Topic{cleanup_policy, std::vector<Partition>(partitions)});
}

int32_t MemoryKafka::CountPartitions(const std::string& name) const {
  const auto topic = topics_.find(name);
  return topic != topics_.end() ? static_cast<int32_t>(topic->second.partitions.size()) : 0;
}

int32_t MemoryKafka::PartitionFor(const std::string& topic, std::string_view key,
                                  kafka::Partitioner partitioner) {
  const int32_t partitions = CountPartitions(topic);
  if (partitions == 0) return 0;
  return engine::IsNull(key) ? topics_.at(topic).keyless_records++ % partitions
                             : kafka::PartitionOf(partitioner, key, partitions);
}

void MemoryKafka::InitWriter(const std::string& writer) {
  if (writers_.try_emplace(writer).second) return;
  EndTransaction(writer, false).IgnoreError();
  WriteMarkersOf(writer);
  writers_[writer].fenced = true;
}

absl::StatusOr<int64_t> MemoryKafka::Produce(const std::string& writer, const TopicPartition& to,
                                             const Record& record) {
  Partition* partition = Find(to);
  if (partition == nullptr) return Deleted(to);
  Entry entry{StoredRecord::From(record)};
  entry.record.offset = partition->extent.end;
  if (record.timestamp_ms == internal::kNoTimestamp) entry.record.timestamp_ms = now_ms;
  if (!writer.empty()) {
    Writer& state = writers_.at(writer);
    if (state.fenced) return Fenced();
    if (state.open == nullptr) {
      WriteMarkersOf(writer);
      state.open = std::make_shared<Transaction>();
    }
    state.open->partitions.insert(to);
    entry.transaction = state.open;
    entry.record.offset = partition->extent.end;
    partition->open_since.try_emplace(writer, entry.record.offset);
  }
  partition->entries.push_back(std::move(entry));
  return partition->extent.end++;
}

absl::Status MemoryKafka::EndTransaction(const std::string& writer, bool commit) {
  Writer& state = writers_.at(writer);
  if (state.fenced) return Fenced();
  if (const auto ended = std::exchange(state.open, nullptr)) {
    ended->committed = commit;
    for (const TopicPartition& partition : ended->partitions)
      markers_due_.emplace_back(writer, partition);
  }
  return absl::OkStatus();
}

void MemoryKafka::TimeOutTransactions() {
  for (const auto& [id, writer] : writers_) {
    if (writer.open != nullptr) InitWriter(id);
  }
}

void MemoryKafka::WriteMarker(size_t which) {
  const auto due = markers_due_.begin() + static_cast<ptrdiff_t>(which);
  if (Partition* partition = Find(due->second)) {
    partition->open_since.erase(due->first);
    ++partition->extent.end;
  }
  markers_due_.erase(due);
}

void MemoryKafka::WriteMarkersOf(const std::string& writer) {
  for (size_t i = markers_due_.size(); i-- > 0;) {
    if (markers_due_[i].first == writer) WriteMarker(i);
  }
}

absl::StatusOr<engine::Extent> MemoryKafka::Measure(const TopicPartition& partition) const {
  const Partition* found = Find(partition);
  if (found == nullptr) return Deleted(partition);
  return found->extent;
}

int64_t MemoryKafka::StableOffset(const TopicPartition& partition) const {
  const Partition& found = *Find(partition);
  int64_t stable = found.extent.end;
  for (const auto& [writer, since] : found.open_since) stable = std::min(stable, since);
  return stable;
}

bool MemoryKafka::Fetch(const TopicPartition& partition, size_t limit, engine::Inbox& inbox,
                        engine::Headers headers) const {
  if (!inbox.error.ok()) return false;
  const Partition* found = Find(partition);
  if (found == nullptr || inbox.next_offset < found->extent.begin ||
      inbox.next_offset > found->extent.end) {
    inbox.error = absl::UnavailableError("the offset is out of range");
    return true;
  }
  const auto before = std::pair(inbox.next_offset, inbox.unread);
  const int64_t stable = StableOffset(partition);
  auto entry = std::ranges::lower_bound(found->entries, inbox.next_offset, {},
                                        [](const Entry& e) { return e.record.offset; });
  for (; limit > 0 && entry != found->entries.end() && entry->record.offset < stable;
       ++entry, --limit) {
    engine::Record record = entry->record.view();
    if (headers == engine::Headers::kLeftOut) record.packed_headers = {};
    if (entry->visible()) inbox.records.Push(record);
    inbox.next_offset = entry->record.offset + 1;
  }
  if (limit > 0) inbox.next_offset = std::max(inbox.next_offset, stable);
  inbox.unread = limit > 0 ? 0 : found->extent.end - inbox.next_offset;
  return before != std::pair(inbox.next_offset, inbox.unread);
}

std::vector<StoredRecord> MemoryKafka::Committed(const TopicPartition& partition) const {
  std::vector<StoredRecord> records;
  const int64_t stable = StableOffset(partition);
  for (const Entry& entry : Find(partition)->entries) {
    if (entry.record.offset < stable && entry.visible()) records.push_back(entry.record);
  }
  return records;
}

void MemoryKafka::Compact(const TopicPartition& partition, int64_t end, int64_t expired_below,
                          int64_t reached) {
  end = std::min(end, StableOffset(partition));
  std::vector<Entry>& entries = Find(partition)->entries;
  std::map<std::optional<std::string>, int64_t> latest;
  for (const Entry& entry : entries) {
    if (entry.record.offset < end && entry.visible())
      latest[entry.record.key] = entry.record.offset;
  }
  std::erase_if(entries, [&](const Entry& entry) {
    const StoredRecord& record = entry.record;
    return record.offset < std::min(end, reached) &&
           (!entry.visible() || latest[record.key] != record.offset ||
            (!record.value && record.offset < expired_below));
  });
}

void MemoryKafka::DeleteRecordsBefore(const TopicPartition& partition, int64_t offset) {
  Partition& found = *Find(partition);
  found.extent.begin = offset;
  std::erase_if(found.entries, [&](const Entry& entry) { return entry.record.offset < offset; });
}

const MemoryKafka::Partition* MemoryKafka::Find(const TopicPartition& partition) const {
  const auto topic = topics_.find(partition.topic);
  if (topic == topics_.end() || partition.partition < 0 ||
      partition.partition >= std::ssize(topic->second.partitions))
    return nullptr;
  return &topic->second.partitions[partition.partition];
}

MemoryKafka::Partition* MemoryKafka::Find(const TopicPartition& partition) {
  return const_cast<Partition*>(std::as_const(*this).Find(partition));
}

}  // namespace piste::testing
