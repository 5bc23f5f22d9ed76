#pragma once

#include <memory>
#include <string>
#include <vector>

#include <piste/internal/event_codec.h>

#include "engine/replica/instance.h"
#include "engine/task/feed.h"
#include "engine/world.h"
#include "errors.h"
#include "state/row_arena.h"

namespace piste::engine {

// The input partitions of one instance, merged by timestamp.
class Inputs {
 public:
  struct Input {
    std::unique_ptr<internal::Handler> MakeHandler(Processor& processor) const {
      return wiring->make_handler(processor, *wiring->registered);
    }
    // Has one of its handlers hold the record's message.
    absl::Status Decode(internal::Handler& holder, const Record& record,
                        int64_t& event_time) const {
      PISTE_RETURN_IF_ERROR(holder.Decode(record));
      event_time = event_time_of != nullptr && TellsTime(record)
                       ? internal::ToMillis((*event_time_of)(holder.message()))
                       : record.timestamp_ms;
      return absl::OkStatus();
    }
    // A tombstone lacks the field that EventTime names, unless that is an event's header.
    bool TellsTime(const Record& record) const {
      return event_time_of == nullptr || !IsNull(record.value) ||
             (wiring->events != nullptr &&
              wiring->events->declaration.convention.time.kind == Where::kHeader);
    }

    const internal::InputWiring* wiring;
    Feed feed;
    std::unique_ptr<internal::Handler> handler;
    const internal::EventTimeOf* event_time_of;  // Null if it is the record's timestamp.
    // The position at the last cut, or at the start if there was no need to store it.
    int64_t settled_offset;
    // Smaller while another input or what falls due ends batches early, or the same rows would be
    // prefetched again and again.
    size_t batch_size = state::kBatchSize;
  };

  Inputs(const World& world, const Stream& stream, int32_t partition, const Instance& instance,
         bool start_at_latest);

  // Takes in what the log has said. After an error the partition cannot go on.
  absl::Status Advance();
  // The input whose next record is the oldest, and the timestamp up to which it stays so. Null
  // while any has to be waited for.
  Input* Next(int64_t& until_timestamp);

  // Whether a position has moved since the last Settle.
  bool moved() const;
  void Settle();
  // Whether each position is known.
  bool placed() const;
  Offsets offsets() const;
  void Describe(stored::Position& position) const;

  // Feed explains these.
  bool at_end() const;
  bool caught_up() const;
  bool reached_goal() const;
  void MoveGoal(const std::string& topic);

  auto begin() { return inputs_.begin(); }
  auto end() { return inputs_.end(); }
  auto begin() const { return inputs_.begin(); }
  auto end() const { return inputs_.end(); }

 private:
  std::vector<Input> inputs_;
  std::vector<stored::InputPosition> carried_;
};

// Whether the topic is no input here, but may be one for a process that has found it with
// Events::AndAllOthers. Its position is then handed on as it is.
bool IsFoundElsewhere(const Stream& stream, const std::string& topic);

}  // namespace piste::engine
