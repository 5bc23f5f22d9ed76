#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <set>
#include <stop_token>
#include <thread>

#include <piste/observation.h>

#include "monitor/board.h"

namespace piste::monitor {

using MeasureTopic = std::function<std::map<int32_t, absl::StatusOr<engine::Extent>>(
    const std::string& topic, const std::set<int32_t>& partitions)>;

// Notes the lag and the throughput each second. It asks the brokers itself, on a thread of its own,
// since a partition that is stopped, stuck or far behind hears nothing of its input's end, and an
// idle one nothing of an outage.
class Chronicler {
 public:
  // `probed` is measured just to see whether Kafka answers.
  Chronicler(Board& board, const std::atomic<uint64_t>& records, MeasureTopic measure,
             engine::TopicPartition probed, std::function<void(const Observation&)> observe);

 private:
  void Run(const std::stop_token& stop);
  bool ProbeKafka() const;
  engine::Offsets MeasureEnds(const Picture& picture) const;
  std::map<PartitionId, int64_t> LagsIn(const Picture& picture, const engine::Offsets& ends) const;

  Board& board_;
  const std::atomic<uint64_t>& records_;
  const MeasureTopic measure_;
  const engine::TopicPartition probed_;
  const std::function<void(const Observation&)> observe_;
  std::jthread thread_{[this](const std::stop_token& stop) { Run(stop); }};
};

}  // namespace piste::monitor
