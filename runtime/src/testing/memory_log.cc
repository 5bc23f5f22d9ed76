#include "testing/memory_log.h"

#include <algorithm>
#include <utility>

namespace piste::testing {

struct MemoryLog::Tap final : engine::Inbox {
  Tap(MemoryLog& log, TopicPartition partition) : log(log), partition(std::move(partition)) {
    log.taps_.push_back(this);
  }
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  ~Tap() override { std::erase(log.taps_, this); }

  MemoryLog& log;
  TopicPartition partition;
  bool is_input = false;
  engine::Headers headers = engine::Headers::kRead;
};

std::vector<StoredRecord> TakeRecords(engine::RecordQueue& queue) {
  std::vector<StoredRecord> records;
  for (std::array<Record, 1> room; !queue.empty(); queue.Pop(room)) {
    records.push_back(StoredRecord::From(queue.Peek(room).front()));
  }
  return records;
}

void MemoryLog::Advance(Lane lane) {
  Request& request = lanes_[lane].front();
  absl::Status status;
  if (!request.steps.empty()) {
    status = request.steps.front()();
    request.steps.pop_front();
    if (status.ok()) return;
  }
  request.reply(status);
  lanes_[lane].pop_front();
}

MemoryLog::Steps MemoryLog::Interrupt(Lane lane) {
  Request request = std::move(lanes_[lane].front());
  lanes_[lane].pop_front();
  request.reply(absl::UnavailableError("the request timed out"));
  return std::move(request.steps);
}

bool MemoryLog::reading(const TopicPartition& partition) const {
  return std::ranges::count(taps_, partition, &Tap::partition) > 0;
}

bool MemoryLog::Fetch(size_t inbox, size_t limit) {
  return kafka_.Fetch(taps_[inbox]->partition, limit, *taps_[inbox], taps_[inbox]->headers);
}

void MemoryLog::BreakInbox(size_t inbox) {
  taps_[inbox]->error = absl::UnavailableError("the fetch failed");
}

void MemoryLog::InterruptInputs() {
  for (Tap* tap : taps_) {
    if (tap->is_input) tap->error.Update(absl::AbortedError("fetching was interrupted"));
  }
}

bool MemoryLog::Settle() {
  bool any = false;
  for (const Lane lane : {kCommits, kClaims, kMeasures, kOffsets}) {
    for (; busy(lane); any = true) Advance(lane);
  }
  for (; kafka_.markers_due() > 0; any = true) kafka_.WriteMarker(0);
  for (size_t inbox = 0; inbox < inboxes(); ++inbox) any |= Fetch(inbox, SIZE_MAX);
  return any;
}

MemoryLog::Reply<> MemoryLog::Ask(Lane lane, std::function<void()> step) {
  auto reply = Reply<>::Pending();
  const auto succeed = [step = std::move(step)] {
    step();
    return absl::OkStatus();
  };
  lanes_[lane].push_back({{succeed}, [reply](const absl::Status& status) { reply.Give(status); }});
  return reply;
}

template <class T>
MemoryLog::Reply<absl::StatusOr<T>> MemoryLog::Ask(Lane lane, Steps steps,
                                                   const std::shared_ptr<T>& answer) {
  auto reply = Reply<absl::StatusOr<T>>::Pending();
  lanes_[lane].push_back({std::move(steps), [reply, answer](const absl::Status& status) {
                            reply.Give(status.ok() ? absl::StatusOr<T>(*answer) : status);
                          }});
  return reply;
}

void MemoryLog::AddProduceSteps(const std::string& writer, engine::Write write,
                                const std::shared_ptr<int64_t>& last_offset, Steps& steps) {
  for (StoredRecord& record : TakeRecords(write.records)) {
    TopicPartition to = write.to;
    const bool by_key = to.partition == engine::Write::kByKey;
    if (by_key) to.partition = kafka_.PartitionFor(to.topic, record.view().key, partitioner_);
    steps.emplace_back(
        [&kafka = kafka_, writer, to, record = std::move(record), last_offset, by_key] {
          const absl::StatusOr<int64_t> offset = kafka.Produce(writer, to, record.view());
          if (offset.ok() && !by_key) *last_offset = *offset;
          return offset.status();
        });
  }
}

MemoryLog::Reply<> MemoryLog::OpenWriter(const std::string& writer) {
  writer_ = writer;
  return Ask(kCommits, [&kafka = kafka_, writer] { kafka.InitWriter(writer); });
}

MemoryLog::Reply<absl::StatusOr<engine::Receipt>> MemoryLog::Commit(
    engine::Transaction transaction) {
  auto receipt = std::make_shared<engine::Receipt>(transaction.size(), internal::kNoOffset);
  return Ask(kCommits, CommitSteps(std::move(transaction), receipt), receipt);
}

MemoryLog::Steps MemoryLog::CommitSteps(engine::Transaction transaction,
                                        const std::shared_ptr<engine::Receipt>& receipt) {
  Steps steps;
  for (size_t i = 0; i < transaction.size(); ++i) {
    AddProduceSteps(writer_, std::move(transaction[i]), {receipt, &(*receipt)[i]}, steps);
  }
  steps.emplace_back(
      [&kafka = kafka_, writer = writer_] { return kafka.EndTransaction(writer, true); });
  return steps;
}

MemoryLog::Reply<> MemoryLog::Fence(const std::string& writer) {
  return Ask(kClaims, [&kafka = kafka_, writer] { kafka.InitWriter(writer); });
}

MemoryLog::Reply<absl::StatusOr<int64_t>> MemoryLog::Append(engine::Write write) {
  auto offset = std::make_shared<int64_t>();
  Steps steps;
  AddProduceSteps("", std::move(write), offset, steps);
  return Ask(kClaims, std::move(steps), offset);
}

MemoryLog::Reply<absl::StatusOr<engine::Extent>> MemoryLog::Measure(
    const TopicPartition& partition) {
  auto extent = std::make_shared<engine::Extent>();
  const auto measure = [&kafka = kafka_, partition, extent] {
    const absl::StatusOr<engine::Extent> measured = kafka.Measure(partition);
    if (measured.ok()) *extent = *measured;
    return measured.status();
  };
  return Ask(kMeasures, {measure}, extent);
}

std::unique_ptr<engine::Inbox> MemoryLog::ReadInput(const std::string& /*processor*/,
                                                    const TopicPartition& partition, int64_t from,
                                                    engine::Headers headers) {
  std::unique_ptr<engine::Inbox> inbox = MemoryLog::ReadInternal(partition, from, headers);
  taps_.back()->is_input = true;
  return inbox;
}

std::unique_ptr<engine::Inbox> MemoryLog::ReadInternal(const TopicPartition& partition,
                                                       int64_t from, engine::Headers headers) {
  auto tap = std::make_unique<Tap>(*this, partition);
  tap->headers = headers;
  tap->next_offset = from;
  return tap;
}

MemoryLog::Reply<> MemoryLog::CopyOffsets(const std::string& group, engine::Offsets offsets) {
  return Ask(kOffsets, [&kafka = kafka_, group, offsets = std::move(offsets)] {
    for (const auto& [partition, offset] : offsets) {
      kafka.group_offsets[group][partition] = offset;
      kafka.foreign_offsets[group].erase(partition);
    }
  });
}

MemoryLog::Reply<absl::StatusOr<engine::Offsets>> MemoryLog::ReadForeignOffsets(
    const std::string& group, std::vector<TopicPartition> partitions) {
  auto found = std::make_shared<engine::Offsets>();
  const auto read = [&kafka = kafka_, group, partitions = std::move(partitions), found] {
    for (const auto& offset : kafka.foreign_offsets[group]) {
      if (std::ranges::count(partitions, offset.first) > 0) found->insert(offset);
    }
    return absl::OkStatus();
  };
  return Ask(kOffsets, {read}, found);
}

}  // namespace piste::testing
