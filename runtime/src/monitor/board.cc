#include "monitor/board.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <utility>

#include "errors.h"

namespace piste::monitor {
namespace {

constexpr size_t kKeptIncidents = 20;
constexpr size_t kKeptMessageBytes = 2048;
constexpr size_t kKeptSeconds = 600;

}  // namespace

std::string_view NameOf(Error::Outcome outcome) {
  switch (outcome) {
    case Error::kRetried:
      return "retried";
    case Error::kDeadLettered:
      return "dead_lettered";
    case Error::kSkipped:
      return "skipped";
    case Error::kPartitionStopped:
      return "partition_stopped";
    case Error::kAppStopped:
      break;
  }
  return "app_stopped";
}

void Board::Set(Layout layout) {
  const std::lock_guard lock(mutex_);
  layout_ = std::make_shared<const Layout>(std::move(layout));
}

std::shared_ptr<const Board::Layout> Board::layout() const {
  const std::lock_guard lock(mutex_);
  return layout_;
}

Picture Board::TakePicture() const {
  Picture picture{.taken_at = std::chrono::steady_clock::now()};
  const std::shared_ptr<const Layout> known = layout();
  if (known->ownership == nullptr) return picture;
  picture.starting = false;
  picture.kafka_reachable = kafka_reachable_;
  picture.fleet = known->ownership->fleet();
  picture.leased = picture.taken_at < known->ownership->lease_end();
  for (const auto& [name, processor] : known->processors) {
    for (int32_t number = 0; number < processor.partitions; ++number)
      picture.partitions.try_emplace({name, number});
  }
  for (const auto& outpost : known->outposts) outpost->AddTo(picture, stuck_after_);

  const std::lock_guard lock(mutex_);
  for (auto& [id, status] : picture.partitions) {
    const engine::Seat* seat = picture.SeatOf(id);
    if (status.condition == Condition::kTaking && seat != nullptr && seat->tenure == 0)
      status.condition = status.share_restored == 1 ? Condition::kStandby : Condition::kWarming;
    if (status.condition == Condition::kStopped && stopped_at_.contains(id)) {
      for (const auto& [input, offset] : stopped_at_.at(id)) status.offsets[input] = offset;
    }
    if (status.owned() && lags_.contains(id)) status.lag = lags_.at(id);
  }
  return picture;
}

void Board::NoteError(const Error& error) {
  Incident incident{absl::Now(),
                    error.outcome,
                    {std::string(error.processor), error.partition},
                    std::string(error.topic),
                    error.offset,
                    Cause(error.status).substr(0, kKeptMessageBytes)};
  const std::lock_guard lock(mutex_);
  if (error.outcome == Error::kPartitionStopped) {
    engine::Offsets& offsets = stopped_at_[incident.partition] = {};
    if (!error.topic.empty() && !engine::IsDueTopic(error.topic))
      offsets[{incident.topic, error.partition}] = error.offset;
  }
  // One error that keeps coming must not push out the others.
  const auto same = std::ranges::find_if(incidents_, [&](const Incident& known) {
    return known.outcome == incident.outcome && known.partition == incident.partition &&
           known.message == incident.message;
  });
  if (same != incidents_.end()) {
    incident.times += same->times;
    incidents_.erase(same);
  }
  incidents_.push_front(std::move(incident));
  if (incidents_.size() > kKeptIncidents) incidents_.pop_back();
}

std::deque<Incident> Board::incidents() const {
  const std::lock_guard lock(mutex_);
  return incidents_;
}

void Board::NoteSecond(const Moment& moment, std::map<PartitionId, int64_t> lags) {
  const std::lock_guard lock(mutex_);
  lags_ = std::move(lags);
  history_.push_back(moment);
  if (history_.size() > kKeptSeconds) history_.pop_front();
}

std::deque<Moment> Board::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

}  // namespace piste::monitor
