#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "engine/world.h"

namespace piste::engine {

// The views of one partition of one processor. They outlive its instances, and a standby keeps them
// loaded too.
class PartitionViews {
 public:
  PartitionViews(const World& world, const Stream& stream, int32_t number);
  ~PartitionViews();

  // Takes in what has arrived, and gives whether anything happened. It ends all pointers from Find.
  absl::StatusOr<bool> Advance(Time now);
  Time advance_by() const;
  // Frees the rows, until the next Advance.
  void Drop();

  // They are not ready again until they hold all that their topics do now.
  void CatchUp();
  // The same for the views of one topic.
  void CatchUp(const std::string& topic);
  // Whether user code may run.
  bool ready() const { return ready_; }
  // They have been loaded, so catching up is quick.
  bool warm() const;

  // Lets the processor's View members see these.
  void Bind(const Processor& processor) const;

 private:
  class Member;

  std::vector<std::unique_ptr<Member>> members_;
  bool ready_ = true;
};

}  // namespace piste::engine
