#include "engine/task/concurrent_calls.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/task/untimed_call.h"

namespace piste::engine {
namespace {

// How far calls may run ahead of a slow one, as a multiple of the concurrency.
constexpr size_t kLead = 16;
constexpr Duration kWindDownWithin = std::chrono::seconds(1);

Place PlaceOf(const Job& job) { return job.input->feed.PlaceOf(job.record.offset); }

}  // namespace

ConcurrentCalls::ConcurrentCalls(const World& world, const Stream& stream, Processor& processor,
                                 Inputs& inputs, Caller& caller, Failures& failures, Detour* detour)
    : world_(world),
      stream_(stream),
      processor_(processor),
      inputs_(inputs),
      caller_(caller),
      failures_(failures),
      detour_(detour),
      order_(world.counters.held_bytes) {}

size_t ConcurrentCalls::Advance(Time now, size_t output_limit, SliceOver slice_over) {
  now_ = now;
  size_t done = 0;
  while (true) {
    Collect();
    for (; Conclude(output_limit); ++done) ++world_.counters.records;
    if (halted_ || slice_over() || !world_.calls.has_room(stream_)) return done;
    Job* job = NextToCall();
    if (job == nullptr) return done;
    if (job->left_out) {
      order_.Finish(*job);
    } else {
      Start(now, *job);
    }
  }
}

void ConcurrentCalls::WindDown(Time now) { quit_by_ = quit_by_.value_or(now + kWindDownWithin); }

bool ConcurrentCalls::filling_gaps() const {
  return quit_by_ && now_ < *quit_by_ && !halted_ && order_.first_number() < called_until_;
}

Time ConcurrentCalls::advance_by() const {
  // One that is due already waits for room, and the end of a call brings that.
  const auto next = retries_.upper_bound(now_);
  return std::min({next != retries_.end() ? next->first : Time::max(),
                   settle_at_ > now_ ? settle_at_ : Time::max(),
                   filling_gaps() ? *quit_by_ : Time::max()});
}

void ConcurrentCalls::Collect() {
  std::erase_if(running_, [&](Running& running) {
    if (!running.errand->ended()) return false;
    running.desk->call.ReportTiming();
    free_desks_.push_back(std::move(running.desk));
    OnEnded(*running.job);
    return true;
  });
}

void ConcurrentCalls::OnEnded(Job& job) {
  if (!job.status.ok()) {
    const Failures::Verdict verdict = failures_.Judge(PlaceOf(job), job.record.key, job.status);
    if (verdict == Failures::kRetry) {
      failures_.Note(now_, verdict, PlaceOf(job), job.record.key, job.status);
      job.backoff = NextBackoff(job.backoff);
      retries_.emplace(now_ + job.backoff, &job);
      return;
    }
    if (verdict == Failures::kStop) barrier_ = std::min(barrier_, job.number);
  }
  order_.Finish(job);
}

// Lets the oldest record take effect, if it can.
bool ConcurrentCalls::Conclude(size_t output_limit) {
  Job* job = order_.finished_front();
  if (job == nullptr || halted_ || caller_.call().output_bytes() >= output_limit) return false;
  if (now_ < settle_at_) return false;
  if (job->status.ok()) {
    caller_.call().AddOutputs(job->outputs);
  } else if (!caller_.Settle(PlaceOf(*job), job->record, job->status)) {
    if (caller_.in_trouble()) Halt();
    settle_at_ = failures_.retry_at();
    return false;
  }
  if (job->redriven) {
    detour_->FinishLetter();
  } else {
    job->input->feed.Return(job->record);
  }
  order_.PopFront();
  return true;
}

Job* ConcurrentCalls::NextToCall() {
  if (quit_by_ && !filling_gaps()) return nullptr;
  std::erase_if(retries_, [&](const auto& retry) { return retry.second->number >= barrier_; });
  if (!retries_.empty() && retries_.begin()->first <= now_)
    return retries_.extract(retries_.begin()).mapped();
  // A record that waits for its retry keeps its place, so a service that is down gets no more load.
  if (running_.size() + retries_.size() >= stream_.concurrency) return nullptr;
  while (true) {
    if (Job* job = order_.TakeReady(call_limit())) return job;
    if (quit_by_ || barrier_ != UINT64_MAX || !TakeRecord()) return nullptr;
  }
}

// Jobs from this number on get no first call for now.
uint64_t ConcurrentCalls::call_limit() const {
  const uint64_t limit = quit_by_ ? std::min(barrier_, called_until_) : barrier_;
  // Records may fill one buffer, and their outputs another. Only the oldest job frees any of it.
  const bool full = world_.counters.held_bytes / 2 >= world_.plan.policy.buffer_bytes;
  return full ? std::min(limit, order_.first_number() + 1) : limit;
}

bool ConcurrentCalls::TakeRecord() {
  const bool full = order_.size() >= kLead * stream_.concurrency ||
                    world_.counters.held_bytes >= world_.plan.policy.buffer_bytes;
  if (full && order_.size() > 0) return false;
  if (detour_ != nullptr && detour_->blocks()) return false;
  if (detour_ != nullptr && detour_->redrive() != nullptr) return TakeLetter(*detour_->redrive());
  int64_t until_timestamp = 0;
  Inputs::Input* input = inputs_.Next(until_timestamp);
  if (input == nullptr) return false;
  std::array<Record, 1> room;
  const std::span<const Record> next = input->feed.Peek(room);
  order_.Add(*input, next[0]).left_out =
      replayer() != nullptr && replayer()->LeavesOut(*input, next[0]);
  input->feed.Lend(next[0]);
  return true;
}

// With no state, it has neither timers nor muted letters.
bool ConcurrentCalls::TakeLetter(Redrive& redrive) {
  const std::optional<Redrive::Item> item = redrive.Peek();
  if (!item) return false;
  order_.Add(*item->input, item->letter->record).redriven = true;
  redrive.Take();
  return true;
}

void ConcurrentCalls::Start(Time now, Job& job) {
  if (free_desks_.empty())
    free_desks_.push_back(std::make_unique<Desk>(world_, stream_, caller_.call().partition()));
  std::unique_ptr<Desk> desk = std::move(free_desks_.back());
  free_desks_.pop_back();
  std::unique_ptr<internal::Handler>& handler = desk->handlers[job.input];
  if (handler == nullptr) handler = job.input->MakeHandler(processor_);
  called_until_ = std::max(called_until_, job.number + 1);
  const Replayer* replay = replayer();
  desk->call.set_past_wall(replay != nullptr ? std::optional(replay->WallAt(job.record))
                                             : std::nullopt);
  if (world_.counters.timing_due()) desk->call.StartTiming();

  const auto make_call = [&job, &handler = *handler, &call = desk->call] {
    call.Enter(internal::Phase::kDecode);
    job.status = CallUntimed(call, *job.input, handler, job.record);
    call.Enter(internal::Phase::kIdle);
    if (!job.status.ok()) call.TakeBackOutputs();
    call.TakeOutputs(job.outputs);
  };
  std::unique_ptr<Errand> errand = world_.calls.Start(stream_, make_call);
  running_.push_back({&job, now, std::move(desk), std::move(errand)});
}

}  // namespace piste::engine
