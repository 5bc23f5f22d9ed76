#include "engine/task/caller.h"

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::engine {
namespace {

absl::Status Besides(const absl::Status& cause, const absl::Status& sequel) {
  if (sequel.ok()) return cause;
  return {cause.code(), fmt::format("{}, and {}", Cause(cause), Cause(sequel))};
}

// A muted letter's redrive could set a timer or open a window again, which would then publish.
absl::Status CheckMutedLetter(state::JournaledState& state) {
  const auto fires = [](const auto& member) { return member.rows().timing().expiry != nullptr; };
  if (std::ranges::none_of(state.members(), fires)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "it gets no dead letter in a replay, since its redrive could fire timers or windows twice");
}

// They fire in the order of their times, where a timer may be set in the past.
bool IsOfWindows(const state::RowStore& rows) {
  return rows.kind() == internal::StateKind::kWindows ||
         rows.kind() == internal::StateKind::kSessions;
}

}  // namespace

Caller::Caller(const World& world, const Stream& stream, int32_t partition, Instance& instance,
               Failures& failures, RecordQueue& journal, std::optional<Trouble>& trouble)
    : world_(world),
      stream_(stream),
      partition_(partition),
      state_(*instance.state),
      failures_(failures),
      journal_(journal),
      trouble_(trouble),
      call_(world, stream, partition) {}

void Caller::BeginBatch(Time now, Timekeeper* time) {
  now_ = now;
  time_ = time;
  // A row that has been saved cannot be put back.
  undo_limit_ = failures_.save_each_call ? 0 : failures_.undo_limit();
  state_.StartNoting(undo_limit_);
}

bool Caller::Handle(Inputs::Input& input, const Record& record) {
  if (world_.counters.timing_due()) [[unlikely]]
    return Timed(internal::Phase::kDecode, [&] { return Handle(input, record); });
  absl::Status status;
  if (failures_.remembers_any()) [[unlikely]]
    status = Recall({input.feed.PlaceOf(record.offset)}, record.key);
  int64_t event_time = record.timestamp_ms;
  bool called = false;
  if (status.ok()) [[likely]] {
    status = Guarded([&] {
      PISTE_RETURN_IF_ERROR(input.Decode(*input.handler, record, event_time));
      SetTimes(event_time);
      called = true;
      PISTE_RETURN_IF_ERROR(call_.Make(input.feed.partition().topic, record,
                                       [&] { return input.handler->Process(call_); }));
      return Finish();
    });
  }
  if (!status.ok()) [[unlikely]] {
    const Place place = input.feed.PlaceOf(record.offset);
    if ((called && !Undo({place}, status)) || !Settle(place, record, status)) return false;
    event_time = internal::kNoTimestamp;
    if (passed_ != nullptr) passed_->push_back(record.offset);
  }
  if (time_ == nullptr) return true;
  if (event_time >= 0 && input.TellsTime(record)) {
    time_->clock().Observe(std::min(event_time, internal::kLastTime), time_->wall());
  } else {
    time_->clock().OnRecord(time_->wall());
  }
  return true;
}

bool Caller::Fire(const Timekeeper::Due& due) {
  if (world_.counters.timing_due()) [[unlikely]]
    return Timed(internal::Phase::kHandle, [&] { return Fire(due); });
  internal::Expiry* expiry = due.rows.timing().expiry;
  const std::string_view row_key = due.entry.key;
  if (expiry == nullptr) {
    due.rows.Erase(row_key);
    if (undo_limit_ != 0) state_.KeepChanges();
    return true;
  }
  const int64_t twin = expiry->CountTwins(row_key);
  const auto occasion = [&] {
    return Occasion{{stream_.wiring.name, {DueTopic(due.rows.name()), partition_}, due.entry.time},
                    due.entry.key,
                    time_->inputs().offsets(),
                    twin};
  };
  const Record record{.key = expiry->KeyOf(row_key), .timestamp_ms = due.entry.time};
  call_.SetDueSource({due.rows.name(), row_key, &time_->inputs(), twin});
  const std::optional<absl::Status> status = CallWithDue(occasion, record, [&] {
    if (IsOfWindows(due.rows)) call_.SetClosedUpTo(due.entry.time);
    return expiry->Fire(row_key, call_);
  });
  return status && (status->ok() || SettleDue(due, occasion().place, record, *status));
}

bool Caller::Refire(internal::Expiry& expiry, const Letter& letter) {
  const Record& record = letter.record;
  const Due<std::string>& due = *letter.due;
  const Place place{stream_.wiring.name, {letter.topic, partition_}, record.offset};
  // Late windows of one key may be due at one time.
  call_.SetDueSource({letter.topic, record.value, nullptr, due.late ? letter.own_offset + 1 : 0});
  const std::optional<absl::Status> status =
      CallWithDue([&] { return Occasion{.place = place, .twin = letter.own_offset}; },
                  {.key = record.key, .timestamp_ms = record.timestamp_ms},
                  [&] { return expiry.Refire(due, call_); });
  return status && (status->ok() || Settle(place, record, *status));
}

std::optional<absl::Status> Caller::CallWithDue(absl::FunctionRef<Occasion()> occasion,
                                                const Record& shown,
                                                absl::FunctionRef<absl::Status()> process) {
  absl::Status status =
      failures_.remembers_any() ? Recall(occasion(), shown.key) : absl::OkStatus();
  if (!status.ok()) return status;
  status = Guarded([&] {
    SetTimes(shown.timestamp_ms);
    PISTE_RETURN_IF_ERROR(call_.Make("", shown, process));
    return Finish();
  });
  if (status.ok() || Undo(occasion(), status)) return status;
  return std::nullopt;
}

[[gnu::noinline]] bool Caller::Timed(internal::Phase first, absl::FunctionRef<bool()> work) {
  call_.StartTiming();
  call_.Enter(first);
  const bool done = work();
  call_.Enter(internal::Phase::kIdle);
  call_.ReportTiming();
  return done;
}

inline void Caller::SetTimes(int64_t event_time) {
  if (time_ == nullptr) return call_.SetTimes(event_time, PartitionClock::kUnset);
  const int64_t clock = time_->clock().now();
  if (event_time < 0) event_time = clock != PartitionClock::kUnset ? clock : time_->wall();
  event_time = std::min(event_time, internal::kLastTime);
  time_->BeginCall(event_time);
  call_.SetTimes(event_time, clock);
}

// The call has succeeded, unless what it changed cannot be saved.
inline absl::Status Caller::Finish() {
  if (failures_.save_each_call) PISTE_RETURN_IF_ERROR(state_.SaveChanges(journal_));
  if (undo_limit_ != 0) state_.KeepChanges();
  if (call_.late()) ++world_.plan.tallies->late_records;
  return absl::OkStatus();
}

// Gives whether the instance can go on.
bool Caller::Undo(const Occasion& occasion, const absl::Status& cause) {
  if (CacheFailed()) return false;
  failures_.OnFailedCall();
  call_.TakeBackOutputs();
  rows_sound_ = state_.UndoChanges();
  if (rows_sound_ && !stream_.may_keep_own_state()) return true;
  failures_.Remember(occasion, cause);
  trouble_ = {Trouble::kReplay, Within(occasion.place.Describe(), cause)};
  return false;
}

absl::Status Caller::Recall(const Occasion& occasion, std::string_view key) {
  absl::Status known = failures_.Recall(occasion);
  awaits_cut_ |= !known.ok() && failures_.Judge(occasion.place, key, known) != Failures::kRetry;
  return known;
}

bool Caller::Settle(const Place& place, const Record& record, const absl::Status& cause) {
  const Failures::Verdict verdict = failures_.Judge(place, record.key, cause);
  absl::Status stop = verdict == Failures::kStop ? cause : absl::OkStatus();
  absl::StatusOr<EventMeta> request = EventMeta();
  if (verdict == Failures::kDeadLetter) {
    request = call_.ReadFailedRequest(place, record);
    // The letter waits with its error event, or the sender would never be told.
    if (!request.ok()) return Settle(place, record, request.status());
    absl::Status sent = call_.muted() ? CheckMutedLetter(state_) : absl::OkStatus();
    if (sent.ok()) {
      sent = call_.AddDeadLetter(
          {record.key, record.value, DeadLetterHeaders(place, record, cause, call_.muted())});
    }
    if (!sent.ok()) stop = Besides(cause, sent);
  }
  if (!stop.ok()) {
    trouble_ = {Trouble::kCommitAndStop, failures_.Stop(place, record.key, stop)};
    return false;
  }
  const absl::Status told = call_.AddErrorEvent(place, record, *request, cause);
  failures_.Note(now_, verdict, place, record.key,
                 Besides(cause, Within("it has no error event", told)));
  return verdict != Failures::kRetry;
}

bool Caller::SettleDue(const Timekeeper::Due& due, const Place& place, Record record,
                       const absl::Status& cause) {
  const Failures::Verdict verdict = failures_.Judge(place, record.key, cause);
  if (verdict == Failures::kRetry || verdict == Failures::kStop)
    return Settle(place, record, cause);
  Due<std::string> discarded;
  const absl::Status encoded = due.rows.timing().expiry->Discard(due.entry.key, &discarded);
  state_.KeepChanges();
  if (encoded.ok()) record.value = discarded.value;
  const std::string headers = WindowHeaders(discarded);
  record.packed_headers = headers;
  if (Settle(place, record, cause)) return true;
  // The row is gone, and is in no dead letter.
  trouble_->remedy = Trouble::kDropAndStop;
  rows_sound_ = false;
  return false;
}

bool Caller::CacheFailed() {
  absl::Status failure = state_.cache_failure();
  if (failure.ok()) return false;
  trouble_ = {Trouble::kRebuild, std::move(failure)};
  rows_sound_ = false;
  return true;
}

}  // namespace piste::engine
