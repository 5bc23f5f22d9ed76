#include "admin/letters.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "admin/journal.h"
#include "engine/feed.h"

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

absl::StatusOr<bool> IsSameTopic(Connection& app, const TopicPartition& partition,
                                 const stored::InputPosition& position) {
  PISTE_ASSIGN_OR_RETURN(const engine::Extent extent, app.Measure(partition));
  if (position.next_offset() > extent.end) return false;
  const stored::Fingerprint& last = position.last_record();
  if (!position.has_last_record() || last.offset() < extent.begin) return true;
  bool same = true;
  const auto compare = [&](const Record& record) {
    same &= record.offset == last.offset() && engine::Fingerprint(record) == last.hash();
    return absl::OkStatus();
  };
  PISTE_RETURN_IF_ERROR(app.Read(partition, {last.offset(), position.next_offset()}, compare));
  return same;
}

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
  PISTE_RETURN_IF_ERROR(loan->CheckFinished());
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
