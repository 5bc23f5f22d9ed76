#include "engine/detour/detour.h"

#include <algorithm>

#include "errors.h"

namespace piste::engine {
namespace {

// An input that the order does not name is not read.
int64_t EndOf(const ReplayOrder& order, const std::string& processor, const TopicPartition& input) {
  const auto ends = order.ends.find(processor);
  return ends != order.ends.end() && ends->second.contains(input) ? ends->second.at(input) : 0;
}

}  // namespace

bool Detour::IsNeeded(const World& world, const Instance& instance) {
  return instance.position.has_redrive() || instance.position.has_replay() ||
         world.plan.policy.replay;
}

Detour::Detour(TaskParts task)
    : task_(std::move(task)),
      order_(task_.world.plan.policy.replay ? &*task_.world.plan.policy.replay : nullptr) {
  if (task_.instance.position.has_replay()) replayer_.emplace(task_);
  HoldInputs();
  Settle();
}

absl::Status Detour::Advance() {
  if (replayer_) {
    PISTE_RETURN_IF_ERROR(replayer_->Advance());
    if (replayer_->over()) replayer_.reset();
    HoldInputs();
    if (replayer_) return absl::OkStatus();
  }
  return redrives() ? redrive_.Advance() : absl::OkStatus();
}

bool Detour::blocks() const {
  return replayer_ ? !replayer_->ready() : order_ != nullptr && inputs_held();
}

bool Detour::reached_goal(bool plainly) const {
  if (order_ == nullptr) return plainly && !replayer_ && redrive_.finished();
  return inputs_held() && !(replayer_ && replayer_->inputs_at_mark());
}

void Detour::Describe(stored::Position& position) const {
  if (replayer_) *position.mutable_replay() = replayer_->mark();
  if (redrive_.left().ByteSizeLong() > 0) *position.mutable_redrive() = redrive_.left();
}

std::pair<bool, int64_t> Detour::progress() const {
  const stored::Redrive& left = redrive_.left();
  return {replayer_.has_value(), left.end_offset() - left.letters().next_offset()};
}

void Detour::HoldInputs() {
  for (Inputs::Input& input : task_.inputs) {
    const int64_t end =
        order_ != nullptr ? EndOf(*order_, task_.id.processor, input.feed.partition()) : INT64_MAX;
    input.feed.HoldAt(replayer_ ? std::min(end, replayer_->MarkOf(input)) : end);
  }
}

bool Detour::inputs_held() const {
  return std::ranges::all_of(task_.inputs, &Feed::held, &Inputs::Input::feed);
}

}  // namespace piste::engine
