#pragma once

#include <map>
#include <set>
#include <string>

#include "engine/world.h"

namespace piste::engine {

// Copies committed offsets to the consumer groups, for lag dashboards. Nothing waits for it.
// It looks before it writes, and warns if another program has moved them.
class OffsetCopier {
 public:
  explicit OffsetCopier(const World& world) : world_(world) {}

  // A task has started at these offsets, or has ended.
  void Watch(const std::string& group, int32_t partition, const Offsets& offsets);
  void Unwatch(const std::string& group, int32_t partition);
  void Note(const std::string& group, const Offsets& offsets);
  // Another owner has the partition, and an old offset must not overwrite its newer one.
  void Forget(const std::string& group, int32_t partition);
  // Gives when to call it again. In a `hurry` it does not wait to gather more, and looks only
  // where it has not looked before.
  Time Advance(Time now, bool hurry);
  bool idle() const;

 private:
  struct Group {
    Offsets waiting;
    Offsets sent;
    Reply<> reply;
    Time next_copy;
    bool warned = false;

    // The running tasks, and where they stand.
    std::set<int32_t> running;
    Offsets watched;
    // What is no news until the next copy: a move that has been told, or where a task started,
    // since older builds did not sign their offsets.
    Offsets inherited;
    Reply<absl::StatusOr<Offsets>> look;
    std::set<TopicPartition> looked_at;
    Time next_look;
  };

  void Look(const std::string& name, Group& group, Time now) const;
  void WarnOfMoves(const std::string& name, Group& group) const;
  void Settle(const std::string& name, Group& group) const;

  const World& world_;
  std::map<std::string, Group> groups_;
};

}  // namespace piste::engine
