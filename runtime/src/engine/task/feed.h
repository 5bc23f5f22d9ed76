#pragma once

#include <absl/status/status.h>

#include <memory>
#include <optional>
#include <span>

#include "engine/views/key_witness.h"
#include "engine/world.h"
#include "piste_journal.pb.h"

namespace piste::engine {

// Tells a record from another at its offset. It is stored, so it must not change.
uint64_t Fingerprint(const Record& record);

// One input partition of one instance: the records after its position, for as long as it is sure
// that none is missing and that the topic is still the same one.
class Feed {
 public:
  // Positions for a partition that has none yet.
  static constexpr int64_t kEarliest = -2;
  static constexpr int64_t kLatest = -1;
  // A position's first offset, once `skip` has let it into a new topic of the same name.
  static constexpr int64_t kInEarlierTopic = -1;

  Feed(const World& world, const PartitionId& owner, stored::InputPosition position,
       Headers headers);

  // Takes in what the log has said. After an error the partition cannot go on.
  absl::Status Advance();
  // The next records, if any have arrived.
  std::span<const Record> Peek(std::span<Record> room) const;
  // Moves the position past the start of what Peek showed.
  void Consume(std::span<const Record> records);
  // For a record that is processed later: Lend takes the first that Peek showed, and Return, called
  // in the same order, moves the position past a copy of it.
  void Lend(const Record& record);
  void Return(const Record& record);
  // With --until-end: more has been published, so the end must be measured again.
  void MoveGoal();
  // For a view, which goes on in spite of --until-end.
  void NeverEnd() { needs_goal_ = false; }
  // A skip of any loss is to name this offset, and not the position.
  void NameLossesBy(int64_t offset) { name_of_losses_ = offset; }
  // It gives no record from this offset on, and is then at its end.
  void HoldAt(int64_t offset) { hold_at_ = offset; }

  const stored::InputPosition& position() const { return position_; }
  const TopicPartition& partition() const { return partition_; }
  bool placed() const { return position_.next_offset() >= 0; }
  Place PlaceOf(int64_t offset) const { return {processor_, partition_, offset}; }
  // Nothing is to be expected for now, so the other inputs need not wait.
  bool at_end() const;
  // Close enough to the end that a checkpoint costs no throughput.
  bool caught_up() const;
  // With --until-end: it has passed the end as last measured, and gives no more records.
  bool reached_goal() const;
  // Every record before the offset given to HoldAt is done with.
  bool held() const { return position_.next_offset() >= hold_at_; }

 private:
  bool lending() const { return lent_.next_offset() != 0; }
  // How far records have been taken from the inbox.
  const stored::InputPosition& taken() const { return lending() ? lent_ : position_; }
  void MovePast(const Record& record);
  bool ReachesHold() const;
  absl::Status TakeExtent();
  absl::Status Open(const Extent& extent);
  void Read(bool verify);
  void Retry(const absl::Status& cause);
  absl::Status VerifyLastRecord();
  absl::Status Recreated();
  absl::Status AwaitWithdrawal();
  absl::Status StopOrSkip(const std::string& loss);

  const World& world_;
  std::string processor_;
  TopicPartition partition_;
  stored::InputPosition position_;
  Headers headers_;
  KeyWitness witness_;

  Reply<absl::StatusOr<Extent>> extent_;
  Reply<absl::StatusOr<int64_t>> withdrawal_;  // Of the skips for an earlier topic of this name.
  std::unique_ptr<Inbox> inbox_;
  stored::InputPosition lent_;  // Just past the last record that is lent. Empty if none is.
  int64_t last_bytes_ = 0;      // Of the record before the position.
  int64_t retried_at_ = 0;
  int retries_ = 0;
  bool verified_ = false;
  bool doubts_end_ = false;  // The inbox has ended before the position.
  std::optional<int64_t> name_of_losses_;
  int64_t goal_ = INT64_MAX;
  int64_t hold_at_ = INT64_MAX;
  // Merely opening the input again must not move the goal, or a live input would never end.
  bool needs_goal_ = true;
};

}  // namespace piste::engine
