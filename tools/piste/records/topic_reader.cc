#include "records/topic_reader.h"

#include <algorithm>
#include <array>

#include "errors.h"

namespace piste::command {
namespace {

constexpr size_t kInboxBytes = size_t{32} << 20;
constexpr std::chrono::milliseconds kLongestWait(50);
// An app's own transactions take milliseconds.
constexpr std::chrono::seconds kTransactionPatience(2);
constexpr std::chrono::seconds kBrokerPatience(30);

}  // namespace

absl::Status TopicReader::Open(int32_t partitions) {
  PISTE_ASSIGN_OR_RETURN(
      reader_,
      kafka::Reader::Open(servers_.site(), kafka::Reader::kJournals, [this] { alarm_.Ring(); },
                          {kInboxBytes, static_cast<size_t>(partitions)}));
  return absl::OkStatus();
}

void TopicReader::Add(int32_t partition, engine::Extent span) {
  if (span.begin < span.end)
    cursors_[partition] = {reader_->Read({topic_, partition}, span.begin), span.end};
}

absl::Status TopicReader::Poll(Visit visit) {
  if (!reader_->Poll()) alarm_.Sleep(servers_.now() + kLongestWait);
  for (auto& [partition, cursor] : cursors_) {
    PISTE_RETURN_IF_ERROR(Drain(partition, cursor, visit));
    if (!cursor.inbox->error.ok()) PISTE_RETURN_IF_ERROR(Reopen(partition, cursor));
  }
  std::erase_if(cursors_, [](const auto& entry) {
    return entry.second.inbox->next_offset >= entry.second.end;
  });
  return EndIfStalled();
}

int64_t TopicReader::remaining() const {
  int64_t offsets = 0;
  for (const auto& [partition, cursor] : cursors_) {
    if (cursor.end != kNoEnd) offsets += cursor.end - cursor.inbox->next_offset;
  }
  return offsets;
}

absl::Status TopicReader::Drain(int32_t partition, Cursor& cursor, Visit visit) {
  std::array<engine::Record, 32> room;
  for (engine::RecordQueue& queue = cursor.inbox->records; !queue.empty();) {
    const std::span<const engine::Record> records = queue.Peek(room);
    for (const engine::Record& record : records) {
      if (record.offset < cursor.end) PISTE_RETURN_IF_ERROR(visit(partition, record));
    }
    queue.Pop(records);
  }
  return absl::OkStatus();
}

absl::Status TopicReader::Reopen(int32_t partition, Cursor& cursor) {
  const absl::Status& error = cursor.inbox->error;
  const int64_t next = cursor.inbox->next_offset;
  if (engine::IsTransient(error)) {
    const auto extents = servers_.catalog().Measure(topic_, {partition});
    if (!extents.ok() && !engine::IsTransient(extents.status())) return extents.status();
    if (extents.ok() &&
        (next < extents->at(partition).begin || next > extents->at(partition).end)) {
      return absl::OutOfRangeError(fmt::format(
          "offset {} of partition {} is gone: retention has passed it, or the topic was made again",
          next, partition));
    }
  } else if (!absl::IsAborted(error)) {
    return error;
  }
  cursor.inbox.reset();
  cursor.inbox = reader_->Read({topic_, partition}, next);
  return absl::OkStatus();
}

absl::Status TopicReader::EndIfStalled() {
  const int64_t left = remaining();
  if (std::exchange(last_remaining_, left) != left || left == 0) last_advance_ = servers_.now();
  const auto stalled = servers_.now() - last_advance_;
  if (stalled < kTransactionPatience) return absl::OkStatus();
  std::erase_if(cursors_, [&](const auto& entry) {
    const engine::Inbox& inbox = *entry.second.inbox;
    if (inbox.unread != 0) return false;
    console_.Note(fmt::format("An open transaction hides partition {} from offset {} on.",
                              entry.first, inbox.next_offset));
    return true;
  });
  if (stalled < kBrokerPatience || finished()) return absl::OkStatus();
  return absl::UnavailableError(fmt::format("partition {} has sent nothing for {} s. {}",
                                            cursors_.begin()->first, kBrokerPatience.count(),
                                            servers_.site().last_complaint()));
}

}  // namespace piste::command
