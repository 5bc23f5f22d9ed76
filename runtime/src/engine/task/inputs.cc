#include "engine/task/inputs.h"

#include <algorithm>
#include <array>

#include <piste/internal/event_codec.h>

#include "engine/takeover/journal_marks.h"

namespace piste::engine {

bool IsFoundElsewhere(const Stream& stream, const std::string& topic) {
  const auto covers = [&](const internal::InputWiring& input) {
    return input.events != nullptr && input.events->declaration.Covers(topic);
  };
  return stream.wiring.InputOf(topic) == nullptr &&
         std::ranges::any_of(stream.wiring.inputs, covers);
}

Inputs::Inputs(const World& world, const Stream& stream, int32_t partition,
               const Instance& instance, bool start_at_latest) {
  for (const internal::InputWiring& wiring : stream.wiring.inputs) {
    if (partition >= world.plan.topics.at(wiring.topic).partitions) continue;
    stored::InputPosition position;
    position.set_topic(wiring.topic);
    position.set_next_offset(start_at_latest ? Feed::kLatest : Feed::kEarliest);
    if (const auto* stored = FindInput(instance.position, wiring.topic)) position = *stored;
    const auto& event_times = stream.wiring.event_times;
    inputs_.push_back(
        {&wiring,
         Feed(world, {stream.wiring.name, partition}, position, stream.HeadersOf(wiring.topic)),
         wiring.make_handler(*instance.processor, *wiring.registered),
         event_times.contains(wiring.topic) ? &event_times.at(wiring.topic) : nullptr,
         position.next_offset()});
  }
  for (const stored::InputPosition& stored : instance.position.inputs()) {
    if (IsFoundElsewhere(stream, stored.topic())) carried_.push_back(stored);
  }
}

absl::Status Inputs::Advance() {
  for (Input& input : inputs_) {
    absl::Status advanced = input.feed.Advance();
    if (input.settled_offset == Feed::kEarliest)
      input.settled_offset = input.feed.position().next_offset();
    if (!advanced.ok()) return advanced;
  }
  return absl::OkStatus();
}

Inputs::Input* Inputs::Next(int64_t& until_timestamp) {
  Input* oldest = nullptr;
  int64_t oldest_timestamp = until_timestamp = INT64_MAX;
  for (Input& input : inputs_) {
    std::array<Record, 1> room;
    const std::span<const Record> next = input.feed.Peek(room);
    if (next.empty()) {
      if (!input.feed.at_end()) return nullptr;
    } else if (oldest == nullptr || next[0].timestamp_ms < oldest_timestamp) {
      // A tie goes to the input that is listed first.
      if (oldest != nullptr) until_timestamp = oldest_timestamp - 1;
      oldest = &input;
      oldest_timestamp = next[0].timestamp_ms;
    } else {
      until_timestamp = std::min(until_timestamp, next[0].timestamp_ms);
    }
  }
  return oldest;
}

bool Inputs::moved() const {
  return std::ranges::any_of(inputs_, [](const Input& input) {
    return input.feed.position().next_offset() != input.settled_offset;
  });
}

void Inputs::Settle() {
  for (Input& input : inputs_) input.settled_offset = input.feed.position().next_offset();
}

bool Inputs::placed() const { return std::ranges::all_of(inputs_, &Feed::placed, &Input::feed); }

Offsets Inputs::offsets() const {
  Offsets offsets;
  for (const Input& input : inputs_) {
    if (input.feed.placed()) offsets[input.feed.partition()] = input.feed.position().next_offset();
  }
  return offsets;
}

void Inputs::Describe(stored::Position& position) const {
  for (const Input& input : inputs_) {
    if (input.feed.placed()) *position.add_inputs() = input.feed.position();
  }
  for (const stored::InputPosition& carried : carried_) *position.add_inputs() = carried;
}

bool Inputs::at_end() const { return std::ranges::all_of(inputs_, &Feed::at_end, &Input::feed); }

bool Inputs::caught_up() const {
  return std::ranges::all_of(inputs_, &Feed::caught_up, &Input::feed);
}

bool Inputs::reached_goal() const {
  return std::ranges::all_of(inputs_, &Feed::reached_goal, &Input::feed);
}

void Inputs::MoveGoal(const std::string& topic) {
  for (Input& input : inputs_) {
    if (input.feed.partition().topic == topic) input.feed.MoveGoal();
  }
}

}  // namespace piste::engine
