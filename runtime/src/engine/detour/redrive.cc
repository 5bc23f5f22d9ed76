#include "engine/detour/redrive.h"

#include <utility>
#include <vector>

#include "errors.h"

namespace piste::engine {

Redrive::Redrive(const TaskParts& task) : task_(task), left_(task.instance.position.redrive()) {
  if (left_.letters().next_offset() < left_.end_offset())
    reader_.emplace(task.world, task.stream, task.id.number, left_);
}

absl::Status Redrive::Advance() {
  if (!reader_) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(reader_->Advance());
  // That passes over what cannot be redriven, after which the reader may have come to its end.
  if (!Peek()) PISTE_RETURN_IF_ERROR(reader_->Advance());
  if (!taken_.empty()) return absl::OkStatus();
  left_ = reader_->range();
  if (!reader_->done()) return absl::OkStatus();
  reader_.reset();
  task_.world.report(Severity::kInfo,
                     fmt::format("{}: redrove {} dead letters", task_.id.ToString(), done_));
  return absl::OkStatus();
}

std::optional<Redrive::Item> Redrive::Peek() {
  while (const Letter* letter = reader_->Peek()) {
    for (Inputs::Input& input : task_.inputs) {
      if (input.feed.partition().topic == letter->topic) return Item{letter, &input};
    }
    const state::JournaledRows* member =
        letter->due ? task_.instance.state->Named(StateOfDueTopic(letter->topic)) : nullptr;
    internal::Expiry* expiry = member != nullptr ? member->rows().timing().expiry : nullptr;
    if (expiry == nullptr) {
      reader_->PassOver("comes from an input, timers or windows that the processor no longer has");
      continue;
    }
    const internal::StateKind kind = member->rows().kind();
    const bool windows =
        kind == internal::StateKind::kWindows || kind == internal::StateKind::kSessions;
    if (windows == (letter->due->start != letter->due->end)) return Item{letter, nullptr, expiry};
    reader_->PassOver(windows ? "does not say which window it is" : "is a window, not a timer");
  }
  return std::nullopt;
}

void Redrive::Take() {
  reader_->Pop();
  taken_.push_back(reader_->range());
}

void Redrive::Finish() {
  left_ = std::move(taken_.front());
  taken_.pop_front();
  ++done_;
}

bool Redrive::HandleNext(uint64_t uncut_records) {
  const std::optional<Item> item = Peek();
  if (!item || !Call(*item, uncut_records)) return false;
  Take();
  Finish();
  return true;
}

// A letter is no news of the stream. So it moves neither the clock, nor a database's list of the
// input's records that were passed over.
bool Redrive::Call(const Item& item, uint64_t uncut_records) {
  Caller& caller = task_.caller;
  const Letter& letter = *item.letter;
  std::optional<PartitionClock> clock;
  if (task_.time != nullptr) clock = task_.time->clock();
  std::vector<int64_t> passed;
  std::vector<int64_t>* inputs_passed = caller.ListPassedIn(&passed);
  caller.call().set_muted(letter.muted);

  const bool done = item.input != nullptr ? caller.Handle(*item.input, letter.record)
                                          : caller.Refire(*item.expiry, letter);

  caller.call().set_muted(false);
  caller.ListPassedIn(inputs_passed);
  if (clock) task_.time->clock() = *clock;
  if (done && task_.database != nullptr) {
    task_.database->NoteRedriven(passed.empty() ? &letter.record : nullptr, uncut_records);
    task_.instance.state->KeepChanges();
  }
  return done;
}

}  // namespace piste::engine
