#include "engine/task/task.h"

#include <array>
#include <utility>

#include "errors.h"

namespace piste::engine {

Task::Task(const World& world, const Stream& stream, Partition partition, Instance& instance,
           bool start_at_latest, Failures& failures)
    : world_(world),
      stream_(stream),
      partition_(partition),
      instance_(instance),
      failures_(failures),
      may_process_(!start_at_latest || !instance.position.journal_id().empty()),
      journal_id_(instance.position.journal_id()),
      inputs_(world, stream, partition.number(), instance, !may_process_),
      caller_(world, stream, partition.number(), instance, failures, journal_, trouble_) {
  if (journal_id_.empty()) journal_id_ = world_.unique_id();
  instance_.state->StartNoting(0);
  const absl::Status restored = Guarded([&] {
    if (Timekeeper::IsNeededBy(instance))
      cut_clock_ = time_.emplace(world, instance, inputs_).clock().now();
    if (stream.wiring.database == nullptr) return instance_.processor->Restore(partition);
    database_.emplace(world, stream, partition, *instance.processor, *inputs_.begin(), failures);
    caller_.ListPassedIn(&database_->newly_passed());
    const std::string& database_id = instance.position.lineage().database_id();
    return database_->Restore(database_id.empty() ? journal_id_ : database_id);
  });
  if (!caller_.CacheFailed() && !restored.ok()) Fail(Within("Restore failed", restored));
  if (Detour::IsNeeded(world, instance)) {
    detour_.emplace(TaskParts{world,
                              stream,
                              {stream.wiring.name, partition.number()},
                              instance,
                              inputs_,
                              caller_,
                              time_ ? &*time_ : nullptr,
                              database_ ? &*database_ : nullptr});
  }
  if (stream.concurrency > 0) {
    concurrent_.emplace(world, stream, *instance.processor, inputs_, caller_, failures,
                        detour_ ? &*detour_ : nullptr);
  }
}

void Task::Fail(const absl::Status& cause) {
  const Trouble::Remedy stop = database_ ? Trouble::kProveAndStop : Trouble::kDropAndStop;
  trouble_ = {IsWorthRetrying(cause) ? Trouble::kRetryLater : stop, cause};
  if (!needs_proof()) return;
  world_.report(Severity::kInfo,
                fmt::format("{}/{}: {}. Checking for a later owner", stream_.wiring.name,
                            partition_.number(), Cause(cause)));
}

Time Task::TendDatabase(Time now, SliceOver slice_over) {
  if (!database_ || (trouble_ && trouble_->remedy != Trouble::kCommitAndStop)) return Time::max();
  const absl::Status tended = Guarded([&] { return database_->Advance(now, slice_over); });
  if (!caller_.CacheFailed() && !tended.ok()) Fail(tended);
  return trouble_ ? Time::max() : database_->advance_by();
}

void Task::Run(Time now, size_t room, SliceOver slice_over) {
  if (concurrent_) {
    concurrent_->Resume();
    return RunConcurrently(now, room, slice_over);
  }
  const size_t limit = pending_bytes() + room;
  caller_.CacheFailed();
  // Only the cache can throw here. What user code throws is caught nearer to it.
  const absl::Status ran = Guarded([&] {
    RunBatches(now, limit, slice_over);
    return absl::OkStatus();
  });
  if (!caller_.CacheFailed() && !ran.ok()) {
    trouble_ = {Trouble::kDropAndStop, ran};
    spoilt_ = true;
  }
  StampChanges(now);
  backing_off_ = now < failures_.retry_at();
  // Or the next failure would have the same records processed yet again.
  if (backing_off_ && uncut_records_ > 0 && stream_.may_keep_own_state()) caller_.AwaitCut();
  const bool timed = time_ && may_call() && !trouble_ && pending_bytes() < limit;
  run_by_ = backing_off_ ? failures_.retry_at() : timed ? now + time_->idle_for() : Time::max();
}

void Task::WindDown(Time now, size_t room, SliceOver slice_over) {
  run_by_ = Time::max();
  if (!concurrent_) return;
  concurrent_->WindDown(now);
  RunConcurrently(now, room, slice_over);
}

void Task::RunConcurrently(Time now, size_t room, SliceOver slice_over) {
  if (absl::Status advanced = trouble_ ? absl::OkStatus() : AdvanceInputs(); !advanced.ok())
    trouble_ = {Trouble::kCommitAndStop, std::move(advanced)};
  if (trouble_) concurrent_->Halt();
  caller_.BeginBatch(now, nullptr);
  if (may_process_) uncut_records_ += concurrent_->Advance(now, pending_bytes() + room, slice_over);
  StampChanges(now);
  run_by_ = concurrent_->advance_by();
}

absl::Status Task::AdvanceInputs() {
  absl::Status advanced = inputs_.Advance();
  if (database_) database_->NotePosition(uncut_records_);
  return advanced.ok() && detour_ ? detour_->Advance() : advanced;
}

// Until `limit` bytes wait for a checkpoint.
void Task::RunBatches(Time now, size_t limit, SliceOver slice_over) {
  while (!trouble_ && (!database_ || database_->level())) {
    absl::Status advanced = AdvanceInputs();
    if (!advanced.ok()) {
      trouble_ = {Trouble::kCommitAndStop, std::move(advanced)};
      break;
    }
    if (!may_call() || now < failures_.retry_at()) break;
    if (time_) time_->Advance();
    const size_t pending = pending_bytes();
    if (pending >= limit ||
        !RunBatch(now, caller_.call().output_bytes() + limit - pending, slice_over))
      break;
  }
}

// Gives whether there may be more to do.
bool Task::RunBatch(Time now, size_t output_limit, SliceOver slice_over) {
  caller_.BeginBatch(now, time_ ? &*time_ : nullptr);
  const bool firing = time_ && time_->may_be_due();
  const size_t done =
      firing ? FireDue(output_limit, slice_over) : HandleRecords(output_limit, slice_over);
  uncut_records_ += done;
  failures_.NoteCalls(done);
  return done > 0 || (firing && !time_->may_be_due());
}

size_t Task::FireDue(size_t output_limit, SliceOver slice_over) {
  size_t done = 0;
  while (done < state::kBatchSize && caller_.call().output_bytes() < output_limit &&
         !caller_.awaits_cut()) {
    const std::optional<Timekeeper::Due> due = time_->NextDue();
    if (!due || slice_over()) break;
    if (uncut_records_ + done > 0 && failures_.WantsCutBefore(due->entry.time)) caller_.AwaitCut();
    if (caller_.awaits_cut() || !(replayer() ? replayer()->Fire(*due) : caller_.Fire(*due))) break;
    ++done;
    ++world_.counters.records;
  }
  return done;
}

size_t Task::HandleRecords(size_t output_limit, SliceOver slice_over) {
  if (Redrive* redrive = detour_ ? detour_->redrive() : nullptr) {
    if (slice_over() || !redrive->HandleNext(uncut_records_)) return 0;
    ++world_.counters.records;
    return 1;
  }
  Replayer* const replay = replayer();
  int64_t until_timestamp = 0;
  Inputs::Input* input = inputs_.Next(until_timestamp);
  if (input == nullptr || slice_over()) return 0;
  std::array<Record, state::kBatchSize> room;
  const std::span<const Record> batch = input->feed.Peek(std::span(room).first(input->batch_size));
  instance_.state->Prefetch(batch);
  size_t done = 0;
  for (const Record& record : batch) {
    if (record.timestamp_ms > until_timestamp) break;
    if (!(replay ? replay->Handle(*input, record) : caller_.Handle(*input, record))) break;
    ++done;
    ++world_.counters.records;
    if (caller_.call().output_bytes() >= output_limit || slice_over()) break;
    if (caller_.awaits_cut() || (time_ && time_->may_be_due())) break;
  }
  input->batch_size =
      std::min(2 * (done < batch.size() ? done + 1 : input->batch_size), room.size());
  input->feed.Consume(batch.first(done));
  return done;
}

void Task::StampChanges(Time now) {
  const auto moved = [&] { return inputs_.moved() || (detour_ && detour_->moved()); };
  if (!changed_at_ &&
      (uncut_records_ > 0 || (inputs_.placed() && (moved() || pending_bytes() > 0))))
    changed_at_ = now;
  if (!published_at_ && caller_.call().output_bytes() > 0) published_at_ = now;
}

}  // namespace piste::engine
