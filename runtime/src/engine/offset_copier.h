#pragma once

#include <map>
#include <string>

#include "engine/plan.h"

namespace piste::engine {

// Copies committed offsets to the consumer groups, for lag dashboards. Nothing waits for it.
class OffsetCopier {
 public:
  explicit OffsetCopier(const World& world) : world_(world) {}

  void Note(const std::string& group, const Offsets& offsets);
  // Another owner has the partition, and an old offset must not overwrite its newer one.
  void Forget(const std::string& group, int32_t partition);
  // Gives when to call it again. In a `hurry` it does not wait to gather more.
  Time Advance(Time now, bool hurry);
  bool idle() const;

 private:
  struct Group {
    Offsets waiting;
    Offsets sent;
    Reply<> reply;
    Time next_copy;
    bool warned = false;
  };

  void Settle(const std::string& name, Group& group) const;

  const World& world_;
  std::map<std::string, Group> groups_;
};

}  // namespace piste::engine
