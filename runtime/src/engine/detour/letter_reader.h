#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "engine/task/dead_letter.h"
#include "engine/task/feed.h"
#include "engine/world.h"

namespace piste::engine {

// Reads a range of a partition's own dead letters. Those that are gone must not stop the partition,
// so they cost only a warning.
class LetterReader {
 public:
  LetterReader(const World& world, const Stream& stream, int32_t partition, stored::Redrive range);

  // Takes in what the log has said.
  absl::Status Advance();
  // The next letter, if it has arrived. It is valid until Pop.
  const Letter* Peek();
  void Pop();
  // Pops it, with a warning.
  void PassOver(std::string_view reason);

  // What is left to read.
  stored::Redrive range() const;
  bool done() const { return next_offset() >= range_.end_offset(); }

 private:
  int64_t next_offset() const {
    return (feed_ ? feed_->position() : range_.letters()).next_offset();
  }
  absl::Status Open(const absl::StatusOr<Extent>& extent);
  void GiveUp(std::string_view reason);
  void Warn(const std::string& message) const;

  const World& world_;
  const PartitionId owner_;
  const TopicPartition partition_;
  stored::Redrive range_;
  Reply<absl::StatusOr<Extent>> extent_;
  std::optional<Feed> feed_;
  bool feed_failed_ = false;
  Record stored_;
  std::optional<Letter> letter_;
  uint64_t passed_over_ = 0;
};

}  // namespace piste::engine
