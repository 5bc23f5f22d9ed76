#pragma once

#include <absl/status/statusor.h>

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engine/task/feed.h"
#include "engine/views/key_witness.h"
#include "engine/views/view_copy.h"
#include "engine/world.h"

namespace piste::engine {

// Keeps a view's copy up with its topic: one partition of it, or all for a global view. Nothing is
// stored, as a copy of the topic could miss its tombstones.
class ViewLoader {
 public:
  // A global view has no `owner`.
  ViewLoader(const World& world, const ViewPlan& view, ViewCopy& copy, PartitionId owner = {});
  ViewLoader(const ViewLoader&) = delete;
  ViewLoader& operator=(const ViewLoader&) = delete;
  ~ViewLoader();

  // Takes in all that has arrived, and gives whether anything happened.
  absl::StatusOr<bool> Advance(Time now);
  // When it has something to do, if the log has no news before.
  Time advance_by() const;

 private:
  struct Part {
    TopicPartition partition;
    Feed feed;
    KeyWitness witness;
    // For the ticket that is being served.
    int64_t goal = INT64_MAX;
    Reply<absl::StatusOr<Extent>> extent;

    bool reached_goal() const { return feed.position().next_offset() >= goal; }
  };

  void Open();
  void StartOver(const absl::Status& cause, Time now);
  absl::Status Read(Part& part, bool& worked);
  absl::Status Load(Part& part, std::span<const Record> records);
  void ServeTickets(Time now);
  void Account();
  void WarnOnce(bool& warned, const std::string& message) const;
  std::string Name() const;

  const World& world_;
  const ViewPlan& view_;
  ViewCopy& copy_;
  const PartitionId owner_;

  std::shared_ptr<ViewRows> rows_;
  std::deque<Part> parts_;
  size_t accounted_bytes_ = 0;

  ViewCopy::Ticket served_ = 0;
  ViewCopy::Ticket serving_ = 0;  // 0 if no reader waits.
  Time look_again_at_;
  std::optional<Time> paused_until_;

  bool warned_of_loss_ = false;
  bool warned_of_waiting_ = false;
  bool warned_of_record_ = false;
  bool warned_of_memory_ = false;
};

}  // namespace piste::engine
