#include "admin/letters.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "admin/journal.h"
#include "admin/positions.h"
#include "admin/rewrite.h"
#include "engine/task/feed.h"

namespace piste::admin {
namespace {

TopicPartition LettersOf(const Connection& app, const PartitionId& partition) {
  return {app.DeadLettersOf(partition.processor), partition.number};
}

absl::StatusOr<Letters> SurveyOne(Connection& app, const PartitionId& partition) {
  Letters letters;
  PISTE_ASSIGN_OR_RETURN(stored::Position position, ReadPosition(app, partition));
  // A letter commits with a checkpoint, so any that are there come from an earlier journal.
  if (position.format() == 0) return letters;
  const int64_t stood_at = position.redrive().letters().next_offset();
  PISTE_ASSIGN_OR_RETURN(const int64_t end, AlignRedrive(app, partition, position));
  const stored::Redrive& redrive = position.redrive();
  const int64_t begin = redrive.letters().next_offset();
  letters.removed = std::max<int64_t>(begin - stood_at, 0);
  const std::string work = "counting the letters of " + partition.ToString();
  PISTE_RETURN_IF_ERROR(
      app.Read(LettersOf(app, partition), {begin, end}, [&](const Record& record) {
        ++(record.offset < redrive.end_offset() ? letters.under_way : letters.waiting);
        letters.end = record.offset + 1;
        app.on_progress(work, record.offset - begin, end - begin);
        return absl::OkStatus();
      }));
  return letters;
}

}  // namespace

absl::StatusOr<int64_t> AlignRedrive(Connection& app, const PartitionId& partition,
                                     stored::Position& position) {
  const TopicPartition topic = LettersOf(app, partition);
  PISTE_ASSIGN_OR_RETURN(const int32_t count, app.CountPartitions(topic.topic));
  if (partition.number >= count) {
    position.clear_redrive();
    return 0;
  }
  stored::Redrive& redrive = *position.mutable_redrive();
  PISTE_ASSIGN_OR_RETURN(const bool same, IsSameTopic(app, topic, redrive.letters()));
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(topic));
  if (!same || redrive.end_offset() > extent.end) redrive.Clear();
  stored::InputPosition& letters = *redrive.mutable_letters();
  letters.set_topic(topic.topic);
  letters.set_next_offset(std::max(letters.next_offset(), extent.begin));
  return extent.end;
}

absl::Status WriteOffLetters(Connection& app, const PartitionId& partition,
                             stored::Position& position) {
  PISTE_ASSIGN_OR_RETURN(const int64_t end, AlignRedrive(app, partition, position));
  if (!position.has_redrive()) return absl::OkStatus();
  stored::InputPosition& letters = *position.mutable_redrive()->mutable_letters();
  const engine::Extent unread{letters.next_offset(), end};
  letters.set_next_offset(end);
  return app.Read(LettersOf(app, partition), unread, [&](const Record& record) {
    letters.mutable_last_record()->set_offset(record.offset);
    letters.mutable_last_record()->set_hash(engine::Fingerprint(record));
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> HasWaitingLetter(Connection& app, const PartitionId& partition,
                                      stored::Position position,
                                      absl::FunctionRef<bool(const engine::Letter&)> matches) {
  PISTE_ASSIGN_OR_RETURN(const int64_t end, AlignRedrive(app, partition, position));
  const engine::Extent unread{position.redrive().letters().next_offset(), end};
  bool found = false;
  absl::Status read = app.Read(LettersOf(app, partition), unread, [&](const Record& record) {
    const std::optional<engine::Letter> letter = engine::OpenLetter(record);
    found = letter && matches(*letter);
    return found ? absl::CancelledError() : absl::OkStatus();
  });
  if (!found && !read.ok()) return read;
  return found;
}

// The copies get other offsets, so it pauses at each that a redrive has noted, to translate it.
absl::Status CopyLetters(Loan& loan, const PartitionId& from, const PartitionId& to) {
  Connection& app = loan.app();
  const TopicPartition source = LettersOf(app, from);
  const TopicPartition copies = LettersOf(app, to);
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(source));
  stored::Position twin = loan.positions().at(to);

  engine::RecordQueue letters;
  const auto commit = [&](int64_t copied_to) {
    twin.mutable_unfinished()->set_letters_copied_to(copied_to);
    engine::Transaction writes;
    if (!letters.empty()) writes.push_back({copies, std::exchange(letters, {})});
    return loan.Commit({{to, twin}}, std::move(writes));
  };
  const auto copy_until = [&](int64_t end) -> absl::StatusOr<int64_t> {
    const int64_t begin = std::max(extent.begin, twin.unfinished().letters_copied_to());
    PISTE_RETURN_IF_ERROR(
        app.Read(source, {begin, std::min(end, extent.end)}, [&](const Record& letter) {
          letters.Push(letter);
          app.on_progress("copying the dead letters of " + from.ToString(),
                          letter.offset - extent.begin, extent.end - extent.begin);
          return letters.bytes() >= kTransactionBytes ? commit(letter.offset + 1)
                                                      : absl::OkStatus();
        }));
    PISTE_RETURN_IF_ERROR(commit(std::max(begin, std::min(end, extent.end))));
    PISTE_ASSIGN_OR_RETURN(const engine::Extent copied, app.Measure(copies));
    return copied.end;
  };

  stored::Position original = loan.positions().at(from);
  if (original.has_redrive()) PISTE_RETURN_IF_ERROR(AlignRedrive(app, from, original).status());
  if (original.has_redrive() && !twin.has_redrive()) {
    PISTE_ASSIGN_OR_RETURN(const int64_t next,
                           copy_until(original.redrive().letters().next_offset()));
    twin.mutable_redrive()->mutable_letters()->set_topic(copies.topic);
    twin.mutable_redrive()->mutable_letters()->set_next_offset(next);
  }
  if (original.has_redrive() &&
      twin.unfinished().letters_copied_to() <= original.redrive().end_offset()) {
    PISTE_ASSIGN_OR_RETURN(const int64_t end, copy_until(original.redrive().end_offset()));
    twin.mutable_redrive()->set_end_offset(end);
  }
  return copy_until(extent.end).status();
}

absl::StatusOr<Survey> SurveyLetters(Connection& app, const std::vector<PartitionId>& partitions) {
  Survey survey;
  for (const PartitionId& partition : partitions) {
    PISTE_ASSIGN_OR_RETURN(survey[partition], SurveyOne(app, partition));
  }
  return survey;
}

absl::Status AskForRedrive(Connection& app, const Survey& survey) {
  Loan::Terms terms;
  for (const auto& [partition, letters] : survey) {
    if (letters.waiting > 0) terms.partitions.push_back(partition);
  }
  if (terms.partitions.empty()) return absl::OkStatus();
  PISTE_ASSIGN_OR_RETURN(const std::unique_ptr<Loan> loan, Loan::Take(app, terms));
  PISTE_RETURN_IF_ERROR(CheckFinishedBut(loan->positions(), ""));
  Positions positions = loan->positions();
  for (auto& [partition, position] : positions) {
    PISTE_ASSIGN_OR_RETURN(const int64_t end, AlignRedrive(app, partition, position));
    stored::Redrive& redrive = *position.mutable_redrive();
    redrive.set_end_offset(std::max(redrive.end_offset(), std::min(survey.at(partition).end, end)));
  }
  PISTE_RETURN_IF_ERROR(loan->Commit(std::move(positions)));
  return loan->GiveBack();
}

}  // namespace piste::admin
