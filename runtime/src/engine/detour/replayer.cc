#include "engine/detour/replayer.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/takeover/journal_marks.h"
#include "errors.h"

namespace piste::engine {
namespace {

constexpr int64_t kShowProgressEveryMs = 2000;

bool Publishes(const Policy& policy) { return policy.replay && policy.replay->publish; }

}  // namespace

Replayer::Replayer(const TaskParts& task)
    : task_(task),
      mark_(task.instance.position.replay()),
      muted_(!Publishes(task.world.plan.policy)),
      last_wall_(task.world.wall_clock()),
      show_progress_at_(last_wall_ + kShowProgressEveryMs) {
  if (mark_.has_clock()) {
    last_clock_ = PartitionClock(mark_.clock()).now();
    last_wall_ = std::max(mark_.clock().wall_ms(), mark_.clock().quiet_since_ms());
  }
  stored::Redrive waiting = task.instance.position.redrive();
  waiting.set_end_offset(mark_.letters_end());
  letters_.emplace(task.world, task.stream, task.id.number, std::move(waiting));
  task_.caller.call().set_muted(muted_);
  ShowWall(0);
}

absl::Status Replayer::Advance() {
  if (const auto& order = task_.world.plan.policy.replay; order && order->id != mark_.id())
    return absl::FailedPreconditionError("another replay has begun since this one");
  if (letters_) PISTE_RETURN_IF_ERROR(ReadLetters());
  if (letters_) return absl::OkStatus();
  if (!inputs_at_mark()) {
    // All that was due before a record had fired. So rows fire only once the next is at hand.
    int64_t until_timestamp = 0;
    const Inputs::Input* next = task_.inputs.Next(until_timestamp);
    ready_ = next != nullptr;
    if (Record record; ready_ && !next->feed.Peek({&record, 1}).empty())
      ShowWall(record.timestamp_ms);
    ShowProgress();
    return absl::OkStatus();
  }
  if (!std::exchange(closing_, true)) {
    if (task_.time != nullptr && mark_.has_clock())
      task_.time->clock() = PartitionClock(mark_.clock());
    ShowWall(last_wall_);
  }
  const std::optional<Timekeeper::Due> due =
      task_.time != nullptr ? task_.time->NextDue() : std::nullopt;
  ready_ = due && HadFired(*due);
  if (!ready_) End();
  return absl::OkStatus();
}

absl::Status Replayer::ReadLetters() {
  PISTE_RETURN_IF_ERROR(letters_->Advance());
  for (; const Letter* letter = letters_->Peek(); letters_->Pop()) {
    ++letter_count_;
    lettered_[letter->topic].push_back({letter->record.offset, Fingerprint(letter->record)});
  }
  PISTE_RETURN_IF_ERROR(letters_->Advance());
  if (!letters_->done()) return absl::OkStatus();
  letters_.reset();
  for (auto& [topic, records] : lettered_) std::ranges::sort(records, {}, &Lettered::offset);
  return absl::OkStatus();
}

bool Replayer::LeavesOut(const Inputs::Input& input, const Record& record) const {
  // With neither state nor outputs, a call could only repeat its effects elsewhere.
  if (muted_ && !task_.stream.stateful) return true;
  const auto lettered = lettered_.find(input.feed.partition().topic);
  if (lettered == lettered_.end()) return false;
  return std::ranges::any_of(
      std::ranges::equal_range(lettered->second, record.offset, {}, &Lettered::offset),
      [&](const Lettered& one) { return one.fingerprint == Fingerprint(record); });
}

bool Replayer::Handle(Inputs::Input& input, const Record& record) {
  ShowWall(record.timestamp_ms);
  if (task_.time != nullptr && task_.time->may_be_due()) return false;
  return LeavesOut(input, record) || task_.caller.Handle(input, record);
}

bool Replayer::Fire(const Timekeeper::Due& due) {
  return (!closing_ || HadFired(due)) && task_.caller.Fire(due);
}

// A record's timestamp is the best guess at what the wall clock showed when it was first processed.
void Replayer::ShowWall(int64_t wall_ms) {
  if (wall_ms < 0) return;
  wall_ms = std::min(wall_ms, last_wall_);
  task_.caller.call().set_past_wall(wall_ms);
  if (task_.time != nullptr) task_.time->HoldAt(last_clock_, wall_ms);
}

// The mark may lie in the midst of rows that were due together.
bool Replayer::HadFired(const Timekeeper::Due& due) const {
  if (!mark_.clock().has_overdue()) return true;
  const stored::DueRow& overdue = mark_.clock().overdue();
  const auto members = task_.instance.state->members();
  const auto turn_of = [&](const std::string& name) {
    return std::ranges::find(members, name,
                             [](const auto& member) { return member.rows().name(); });
  };
  return std::tuple(due.entry.time, turn_of(due.rows.name()), due.entry.key) <
         std::tuple(overdue.time_ms(), turn_of(overdue.state()), overdue.key());
}

int64_t Replayer::MarkOf(const Inputs::Input& input) const {
  // The topic has been made again since, so all its records are new.
  if (input.feed.position().first_offset() == Feed::kInEarlierTopic) return 0;
  const stored::InputPosition* position = FindInput(mark_, input.feed.partition().topic);
  return position != nullptr ? position->next_offset() : 0;
}

bool Replayer::inputs_at_mark() const {
  return std::ranges::all_of(task_.inputs, [&](const Inputs::Input& input) {
    return input.feed.position().next_offset() >= MarkOf(input);
  });
}

void Replayer::ShowProgress() {
  const int64_t wall = task_.world.wall_clock();
  if (wall < show_progress_at_) return;
  show_progress_at_ = wall + kShowProgressEveryMs;
  int64_t done = 0;
  int64_t all = 0;
  for (const Inputs::Input& input : task_.inputs) {
    const stored::InputPosition& position = input.feed.position();
    done += std::max<int64_t>(position.next_offset() - position.first_offset(), 0);
    all += std::max<int64_t>(MarkOf(input) - position.first_offset(), 0);
  }
  task_.world.report(Severity::kInfo,
                     fmt::format("{}: replaying, {}% ({} of {} offsets)", task_.id.ToString(),
                                 100 * done / std::max<int64_t>(all, 1), done, all));
}

void Replayer::End() {
  over_ = true;
  task_.caller.call().set_muted(false);
  task_.caller.call().set_past_wall(std::nullopt);
  if (task_.time != nullptr) task_.time->HoldAt(INT64_MAX, INT64_MAX);
  task_.world.report(
      Severity::kInfo,
      fmt::format("{}: replayed up to where it was{}", task_.id.ToString(),
                  letter_count_ == 0
                      ? ""
                      : fmt::format(", but for {} dead letters, which wait for `piste redrive`",
                                    letter_count_)));
}

}  // namespace piste::engine
