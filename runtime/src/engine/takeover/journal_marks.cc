#include "engine/takeover/journal_marks.h"

#include <fmt/core.h>

#include <utility>

#include "state/journal_keys.h"

namespace piste::engine {

Write StartRecord(TopicPartition journal, const std::string& writer) {
  stored::Start start;
  start.set_format(state::kFormat);
  start.set_writer(writer);
  Write write{std::move(journal)};
  write.records.Push(
      {.key = state::EncodeKey({state::JournalKey::kStart}), .value = start.SerializeAsString()});
  return write;
}

absl::Status CheckFinished(const stored::Position& position) {
  if (!position.has_unfinished()) return absl::OkStatus();
  return absl::AbortedError(
      fmt::format("`{}` has begun to change it, and has not finished. Run that command again",
                  position.unfinished().command()));
}

absl::Status ReplacedJournal(const std::string& app, const std::string& processor) {
  return absl::DataLossError(
      fmt::format("it has been deleted or replaced since this app checkpointed to it. Bring it "
                  "back, or start afresh with `{}`",
                  StartAfreshCommand(app, processor)));
}

absl::Status NoLongerAnInput(const std::string& app, const std::string& processor,
                             const std::string& topic) {
  return absl::FailedPreconditionError(
      fmt::format("\"{1}\" was built from the topic {2}, which is no longer an input. Wire it as "
                  "before, or run `piste drop {0} --processor {1} --input {2}`",
                  app, processor, topic));
}

std::string StartAfreshCommand(const std::string& app, const std::string& processor) {
  return fmt::format("piste drop {} --processor {} --reuse", app, processor);
}

}  // namespace piste::engine
