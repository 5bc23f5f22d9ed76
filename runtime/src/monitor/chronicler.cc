#include "monitor/chronicler.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <future>
#include <optional>
#include <set>
#include <utility>

namespace piste::monitor {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::seconds kEvery(1);
constexpr std::chrono::milliseconds kMeasuringPatience(500);

// Gives whether to go on.
bool Sleep(const std::stop_token& stop, Time until) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, until, [] { return false; });
  return !stop.stop_requested();
}

// Then the offsets that lie beyond are only transactions' markers.
bool KnownAtEnd(const PartitionStatus& status) {
  return status.at_end && status.condition == Condition::kRunning;
}

std::optional<int64_t> LagOf(const PartitionStatus& status, const engine::Offsets& ends) {
  if (KnownAtEnd(status)) return 0;
  if (status.offsets.empty()) return std::nullopt;
  int64_t lag = 0;
  for (const auto& [input, offset] : status.offsets) {
    const auto end = ends.find(input);
    if (end == ends.end()) return status.lag;
    lag += std::max<int64_t>(0, end->second - offset);
  }
  return lag;
}

}  // namespace

Chronicler::Chronicler(Board& board, const std::atomic<uint64_t>& records, MeasureTopic measure,
                       engine::TopicPartition probed,
                       std::function<void(const Observation&)> observe)
    : board_(board),
      records_(records),
      measure_(std::move(measure)),
      probed_(std::move(probed)),
      observe_(std::move(observe)) {}

void Chronicler::Run(const std::stop_token& stop) {
  Time noted_at = steady_clock::now();
  uint64_t noted_records = records_;
  std::future<engine::Offsets> measuring;
  while (Sleep(stop, noted_at + kEvery - kWordEvery)) {
    // While the brokers are away, the last throughput must not stand as the present one.
    if (!measuring.valid())
      measuring =
          std::async(std::launch::async, &Chronicler::MeasureEnds, this, board_.TakePicture());
    const bool measured = measuring.wait_for(kMeasuringPatience) == std::future_status::ready;
    const engine::Offsets ends = measured ? measuring.get() : engine::Offsets();
    // Positions from before the measurement would show a lag that is not there.
    if (!Sleep(stop, steady_clock::now() + kWordEvery)) return;
    const Picture picture = board_.TakePicture();
    std::map<PartitionId, int64_t> lags = LagsIn(picture, ends);

    const uint64_t records = records_;
    const std::chrono::duration<double> time =
        picture.taken_at - std::exchange(noted_at, picture.taken_at);
    const auto processed = static_cast<double>(records - std::exchange(noted_records, records));
    Moment moment{absl::Now(), processed / time.count(), 0};
    for (const auto& [id, lag] : lags) moment.lag += lag;
    board_.NoteSecond(moment, std::move(lags));
  }
}

// A measurement is tried for some seconds, which rides out a change of leader.
bool Chronicler::ProbeKafka() const {
  const bool reachable = !engine::IsTransient(
      measure_(probed_.topic, {probed_.partition}).at(probed_.partition).status());
  board_.NoteKafka(reachable);
  return reachable;
}

engine::Offsets Chronicler::MeasureEnds(const Picture& picture) const {
  if (!ProbeKafka()) return {};
  std::map<std::string, std::set<int32_t>> wanted;
  for (const auto& [id, status] : picture.partitions) {
    if (KnownAtEnd(status)) continue;
    for (const auto& [input, offset] : status.offsets) wanted[input.topic].insert(input.partition);
  }
  engine::Offsets ends;
  for (const auto& [topic, partitions] : wanted) {
    for (const auto& [partition, extent] : measure_(topic, partitions)) {
      if (extent.ok()) ends[{topic, partition}] = extent->end;
    }
  }
  return ends;
}

std::map<PartitionId, int64_t> Chronicler::LagsIn(const Picture& picture,
                                                  const engine::Offsets& ends) const {
  std::map<PartitionId, int64_t> lags;
  for (const auto& [id, status] : picture.partitions) {
    const std::optional<int64_t> lag = LagOf(status, ends);
    if (!lag) continue;
    lags[id] = *lag;
    if (lag != status.lag)
      observe_({Observation::kLag, id.processor, id.number, static_cast<uint64_t>(*lag)});
  }
  return lags;
}

}  // namespace piste::monitor
