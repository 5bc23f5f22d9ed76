#include "engine/task.h"

#include <algorithm>
#include <array>
#include <utility>

#include "errors.h"
#include "state/journal_keys.h"

namespace piste::engine {
namespace {

// Readers have waited through a start or a takeover, so the first outputs go soon, even when
// behind.
constexpr Duration kFirstLinger = std::chrono::milliseconds(1);

}  // namespace

Task::Task(const World& world, const Stream& stream, Partition partition, Instance& instance,
           bool start_at_latest, Hindsight& hindsight)
    : world_(world),
      stream_(stream),
      partition_(partition),
      instance_(instance),
      hindsight_(hindsight),
      journal_id_(instance_.position.journal_id()),
      call_(world, partition.number()) {
  if (journal_id_.empty()) {
    journal_id_ = world_.unique_id();
    may_process_ = !start_at_latest;
  }
  for (const internal::InputWiring& input : stream_.wiring.inputs) {
    if (partition_.number() < world_.plan.topics.at(input.topic).partitions) {
      AddInput(input, !may_process_);
    }
  }
  const absl::Status restored = Guarded([&] { return instance_.processor->Restore(partition); });
  if (!CacheFailed() && !restored.ok())
    trouble_ = {Trouble::kDropAndStop, Within("Restore failed", restored)};
}

void Task::AddInput(const internal::InputWiring& wiring, bool start_at_latest) {
  stored::InputPosition position;
  position.set_topic(wiring.topic);
  position.set_next_offset(start_at_latest ? Feed::kLatest : Feed::kEarliest);
  for (const stored::InputPosition& stored : instance_.position.inputs()) {
    if (stored.topic() == wiring.topic) position = stored;
  }
  inputs_.push_back({Feed(world_, {stream_.wiring.name, partition_.number()}, position),
                     wiring.make_handler(*instance_.processor), position.next_offset()});
}

void Task::Run(Time now, size_t room, SliceOver slice_over) {
  const size_t limit = pending_bytes() + room;
  CacheFailed();
  for (AdvanceFeeds(); !trouble_ && may_process_; AdvanceFeeds()) {
    const size_t pending = pending_bytes();
    int64_t until_timestamp = 0;
    Input* input = pending < limit ? NextInput(until_timestamp) : nullptr;
    if (input == nullptr || slice_over()) break;
    RunBatch(*input, until_timestamp, call_.output_bytes() + limit - pending, slice_over);
  }
  CacheFailed();
  StampChanges(now);
}

void Task::AdvanceFeeds() {
  for (Input& input : inputs_) {
    if (trouble_) return;
    absl::Status advanced = input.feed.Advance();
    if (!advanced.ok()) trouble_ = {Trouble::kCommitAndStop, std::move(advanced)};
    if (input.settled_offset == Feed::kEarliest)
      input.settled_offset = input.feed.position().next_offset();
  }
}

// The input whose next record is the oldest, and the timestamp up to which it stays so.
Task::Input* Task::NextInput(int64_t& until_timestamp) {
  Input* oldest = nullptr;
  int64_t oldest_timestamp = until_timestamp = INT64_MAX;
  for (Input& input : inputs_) {
    std::array<Record, 1> room;
    const std::span<const Record> next = input.feed.Peek(room);
    if (next.empty()) {
      if (!input.feed.at_end()) return nullptr;
    } else if (oldest == nullptr || next[0].timestamp_ms < oldest_timestamp) {
      // A tie goes to the input that is listed first.
      if (oldest != nullptr) until_timestamp = oldest_timestamp - 1;
      oldest = &input;
      oldest_timestamp = next[0].timestamp_ms;
    } else {
      until_timestamp = std::min(until_timestamp, next[0].timestamp_ms);
    }
  }
  return oldest;
}

void Task::RunBatch(Input& input, int64_t until_timestamp, size_t output_limit,
                    SliceOver slice_over) {
  std::array<Record, state::kBatchSize> room;
  const std::span<const Record> batch = input.feed.Peek(room);
  instance_.state->Prefetch(batch);
  size_t done = 0;
  for (const Record& record : batch) {
    if (record.timestamp_ms > until_timestamp || !Handle(input, record)) break;
    ++done;
    ++world_.counters.records;
    if (call_.output_bytes() >= output_limit || slice_over()) break;
  }
  input.feed.Consume(batch.first(done));
  uncut_records_ += done;
}

// Gives whether the position may pass the record.
bool Task::Handle(Input& input, const Record& record) {
  if (!hindsight_.failures.empty()) [[unlikely]] {
    const auto known = hindsight_.failures.find(input.feed.PlaceOf(record.offset));
    if (known != hindsight_.failures.end()) return SkipOrStop(known->first, known->second);
  }
  bool called = false;
  const absl::Status status = Guarded([&] {
    PISTE_RETURN_IF_ERROR(input.handler->Decode(record.value));
    called = true;
    PISTE_RETURN_IF_ERROR(call_.Process(*input.handler, input.feed.position().topic(), record));
    return hindsight_.save_each_record ? instance_.state->SaveChanges(journal_) : absl::OkStatus();
  });
  if (status.ok()) [[likely]]
    return true;

  if (CacheFailed()) return false;
  const Place place = input.feed.PlaceOf(record.offset);
  if (!called) return SkipOrStop(place, status);
  hindsight_.failures[place] = status;
  trouble_ = {Trouble::kReplay, Within(place.Describe(), status)};
  return false;
}

bool Task::SkipOrStop(const Place& place, const absl::Status& cause) {
  const std::string failure = Cause(Within(place.Describe(), cause));
  if (world_.plan.policy.skips.contains(place)) {
    world_.report(Severity::kWarning, failure + ". Passing over the record, as `skip` allows");
    return true;
  }
  trouble_ = {Trouble::kCommitAndStop,
              {cause.code(), fmt::format("{}. Mend the cause and restart, or pass over the record "
                                         "with --set skip={}",
                                         failure, place.ToString())}};
  return false;
}

// User code may have caught the exception, or failed because of it.
bool Task::CacheFailed() {
  absl::Status failure = instance_.state->cache_failure();
  if (failure.ok()) return false;
  trouble_ = {Trouble::kRebuild, std::move(failure)};
  return true;
}

void Task::StampChanges(Time now) {
  const bool moved = std::ranges::any_of(inputs_, [](const Input& input) {
    return input.feed.position().next_offset() != input.settled_offset;
  });
  if (!changed_at_ && (uncut_records_ > 0 || (placed() && (moved || pending_bytes() > 0))))
    changed_at_ = now;
  if (!published_at_ && call_.output_bytes() > 0) published_at_ = now;
}

Time Task::checkpoint_due() const {
  if (!changed_at_) return Time::max();
  if (!may_process_ || trouble_ || reached_goal()) return *changed_at_;
  const Policy& policy = world_.plan.policy;
  const Time latest = *changed_at_ + policy.interval;
  if (!published_at_ || (stream_.wiring.overrides_flush && !policy.linger_with_flush))
    return latest;
  if (!has_published_)
    return std::min(latest, *published_at_ + std::min(policy.linger, kFirstLinger));
  return caught_up() ? std::min(latest, *published_at_ + policy.linger) : latest;
}

size_t Task::pending_bytes() const {
  return call_.output_bytes() + journal_.bytes() + instance_.state->changed_bytes();
}

bool Task::intact() const {
  return pending_bytes() == 0 && (!trouble_ || trouble_->remedy == Trouble::kCommitAndStop);
}

bool Task::caught_up() const {
  return std::ranges::all_of(inputs_, &Feed::caught_up, &Input::feed);
}

std::optional<stored::Anchor> Task::Cut(Transaction& transaction) {
  const absl::Status flushed = Flush();
  if (CacheFailed()) return std::nullopt;
  if (!flushed.ok()) {
    trouble_ = {Trouble::kDropAndStop, Within("Flush failed", flushed)};
    return std::nullopt;
  }
  if (absl::Status saved = instance_.state->SaveChanges(journal_); !saved.ok()) {
    const bool tried = std::exchange(hindsight_.save_each_record, true);
    trouble_ = {tried ? Trouble::kDropAndStop : Trouble::kReplay, std::move(saved)};
    return std::nullopt;
  }
  stored::Anchor position;
  position.set_journal_id(journal_id_);
  position.set_value(CurrentPosition().SerializeAsString());
  journal_.Push(
      {.key = state::EncodeKey({state::JournalKey::kPosition}), .value = position.value()});
  call_.TakeOutputs(transaction);
  transaction.push_back({{stream_.journal, partition_.number()}, std::exchange(journal_, {})});

  for (Input& input : inputs_) input.settled_offset = input.feed.position().next_offset();
  ForgetPassedFailures();
  has_published_ |= published_at_.has_value();
  uncut_records_ = 0;
  changed_at_ = published_at_ = std::nullopt;
  return position;
}

// Hindsight slows every record, so it goes once it has served. If the commit then fails, the next
// instance learns it again.
void Task::ForgetPassedFailures() {
  if (hindsight_.failures.empty()) return;
  const Offsets reached = offsets();
  const size_t passed = std::erase_if(hindsight_.failures, [&](const auto& failure) {
    const auto input = reached.find(failure.first.partition);
    return input != reached.end() && failure.first.offset < input->second;
  });
  if (passed > 0) hindsight_.save_each_record = false;
}

absl::Status Task::Flush() {
  if (uncut_records_ == 0 || !stream_.wiring.overrides_flush) return absl::OkStatus();
  Checkpoint::Offsets by_topic;
  for (const auto& [input, offset] : offsets()) by_topic[input.topic] = offset;
  return Guarded([&] { return instance_.processor->Flush({partition_, std::move(by_topic)}); });
}

stored::Position Task::CurrentPosition() const {
  stored::Position position;
  position.set_format(state::kFormat);
  position.set_journal_id(journal_id_);
  position.set_partitions(stream_.partitions);
  for (const Input& input : inputs_) {
    if (input.feed.placed()) *position.add_inputs() = input.feed.position();
  }
  instance_.state->Describe(position);
  return position;
}

bool Task::placed() const { return std::ranges::all_of(inputs_, &Feed::placed, &Input::feed); }

Offsets Task::offsets() const {
  Offsets offsets;
  for (const Input& input : inputs_) {
    const Place place = input.feed.PlaceOf(input.feed.position().next_offset());
    if (input.feed.placed()) offsets[place.partition] = place.offset;
  }
  return offsets;
}

bool Task::reached_goal() const {
  return std::ranges::all_of(inputs_, &Feed::reached_goal, &Input::feed);
}

void Task::MoveGoal(const std::string& topic) {
  for (Input& input : inputs_) {
    if (input.feed.position().topic() == topic) input.feed.MoveGoal();
  }
}

}  // namespace piste::engine
