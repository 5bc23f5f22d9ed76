#include "admin/rewinding.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "admin/letters.h"
#include "admin/positions.h"
#include "engine/task/feed.h"
#include "engine/task/inputs.h"

namespace piste::admin {
namespace {

constexpr size_t kMostGapsShown = 8;

// An earlier replay that has not reached its mark leaves that as it is.
stored::Replay MarkOf(const stored::Position& position) {
  if (position.has_replay()) return position.replay();
  stored::Replay mark;
  *mark.mutable_inputs() = position.inputs();
  if (position.has_clock()) *mark.mutable_clock() = position.clock();
  return mark;
}

}  // namespace

absl::Status Rewinding::AddAll(const Positions& positions) {
  PISTE_RETURN_IF_ERROR(CheckFinishedBut(positions, ReplayCommand(app_)));
  for (const auto& [partition, position] : positions)
    PISTE_RETURN_IF_ERROR(Add(partition, position));
  return absl::OkStatus();
}

absl::Status Rewinding::Add(const PartitionId& partition, const stored::Position& position) {
  const stored::Replay mark = MarkOf(position);
  stored::Position rewound = position;
  const auto stream =
      std::ranges::find(plan_.streams, app_.GroupOf(partition.processor), &engine::Stream::group);
  PISTE_RETURN_IF_ERROR(CheckWired(*stream, position));
  for (const internal::InputWiring& wiring : stream->wiring.inputs) {
    const TopicPartition input{wiring.topic, partition.number};
    if (input.partition >= plan_.topics.at(input.topic).partitions) continue;
    const stored::InputPosition* reached = FindInput(mark, input.topic);
    int64_t& end = order_.ends[partition.processor][input];
    if (reached != nullptr) {
      PISTE_ASSIGN_OR_RETURN(const int64_t begin, FindBeginning(input, *reached));
      MoveInput(app_, input.topic, begin, stream->partitions, rewound);
      end = reached->next_offset();
    }
    if (terms_.to) {
      PISTE_ASSIGN_OR_RETURN(end, FindEnd(input, *terms_.to));
    }
  }
  if (position.format() == 0) return absl::OkStatus();

  ForgetState(app_, rewound);
  *rewound.mutable_replay() = mark;
  rewound.mutable_replay()->set_id(order_.id);
  PISTE_ASSIGN_OR_RETURN(const int64_t letters_end, AlignRedrive(app_, partition, rewound));
  rewound.mutable_replay()->set_letters_end(letters_end);
  PISTE_RETURN_IF_ERROR(CheckLetters(partition, rewound));
  positions_[partition] = std::move(rewound);
  return absl::OkStatus();
}

// No position is forgotten, or a process that has the input would publish it all again.
absl::Status Rewinding::CheckWired(const engine::Stream& stream, const stored::Position& position) {
  for (const stored::InputPosition& input : position.inputs()) {
    const std::string& topic = input.topic();
    if (stream.wiring.InputOf(topic) != nullptr) continue;
    if (!engine::IsFoundElsewhere(stream, topic))
      return engine::NoLongerAnInput(app_.app(), stream.wiring.name, topic);
    if (input.next_offset() > input.first_offset())
      gaps_.push_back(fmt::format("topic {} was processed, and is not found now", topic));
  }
  return absl::OkStatus();
}

// A replay may give a timer or a window another time, so it cannot leave one out for its letter.
absl::Status Rewinding::CheckLetters(const PartitionId& partition,
                                     const stored::Position& rewound) const {
  if (!rewound.replay().has_clock() || !rewound.has_redrive()) return absl::OkStatus();
  const auto is_due = [](const engine::Letter& letter) { return letter.due.has_value(); };
  PISTE_ASSIGN_OR_RETURN(const bool waits, HasWaitingLetter(app_, partition, rewound, is_due));
  if (!waits) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "{} has dead letters of timers or windows, which a replay would fire too. First run `piste "
      "redrive {}`, and let the app process them",
      partition.ToString(), app_.app()));
}

absl::StatusOr<int64_t> Rewinding::FindBeginning(const TopicPartition& input,
                                                 const stored::InputPosition& mark) {
  const std::string name = fmt::format("topic {} partition {}", input.topic, input.partition);
  PISTE_ASSIGN_OR_RETURN(const bool same, IsSameTopic(app_, input, mark));
  if (!same) {
    return absl::FailedPreconditionError(fmt::format(
        "{} was deleted and made again, or truncated, so it no longer holds what was processed. "
        "To build the state from what it holds now, with publishing, use `piste reset`",
        name));
  }
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app_.Measure(input));
  const int64_t first = mark.first_offset();
  const int64_t gone = std::min(extent.begin, mark.next_offset()) - first;
  if (first == engine::Feed::kInEarlierTopic) {
    gaps_.push_back(name + " has taken the place of an earlier one, whose records are gone");
  } else if (gone > 0) {
    gaps_.push_back(fmt::format("{} has lost {} of the {} offsets that were processed ({} to {})",
                                name, gone, mark.next_offset() - first, first, first + gone - 1));
  } else if (mark.next_offset() > first && plan_.topics.at(input.topic).compacted()) {
    // A hole that compaction has made looks like that of a transaction's marker.
    gaps_.push_back(name + " is compacted, so any record but a key's last may be gone");
  }
  // What is gone beyond the mark was never processed, and must still stop the partition.
  return std::min(std::max(first, extent.begin), mark.next_offset());
}

// One offset has to serve partitions of any length.
absl::StatusOr<int64_t> Rewinding::FindEnd(const TopicPartition& input, const Target& to) const {
  if (to.kind != Target::kOffset) return Locate(app_, input, to);
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app_.Measure(input));
  return std::min(to.number, extent.end);
}

absl::Status Rewinding::CheckGaps() const {
  if (gaps_.empty() || terms_.allow_gaps) return absl::OkStatus();
  const size_t shown = std::min(gaps_.size(), kMostGapsShown);
  return absl::FailedPreconditionError(fmt::format(
      "the state cannot be rebuilt, and nothing was changed: {}{}. To build it from what is left, "
      "add --allow-gaps",
      absl::StrJoin(std::span(gaps_).first(shown), "; "),
      shown < gaps_.size() ? fmt::format("; and so on for {} more", gaps_.size() - shown) : ""));
}

}  // namespace piste::admin
