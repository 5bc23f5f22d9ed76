#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <piste/errors.h>

#include "monitor/outpost.h"
#include "piste_journal.pb.h"

namespace piste::monitor {

std::string_view NameOf(Error::Outcome outcome);

struct Incident {
  absl::Time at;
  Error::Outcome outcome;
  PartitionId partition;
  std::string topic;
  int64_t offset;
  // It may quote records.
  std::string message;
  uint64_t times = 1;
};

// The whole process in one second.
struct Moment {
  absl::Time at;
  double records_per_second;
  int64_t lag;
};

// All that is known of a process, for any thread to read or add to.
class Board {
 public:
  struct Processor {
    int32_t partitions;
    std::vector<stored::State> tables;
  };
  // It is replaced when an input grows.
  struct Layout {
    std::map<std::string, Processor> processors;
    std::vector<std::shared_ptr<Outpost>> outposts;
    engine::Ownership* ownership = nullptr;
  };

  explicit Board(Duration stuck_after) : stuck_after_(stuck_after) {}

  void Set(Layout layout);
  std::shared_ptr<const Layout> layout() const;
  Picture TakePicture() const;

  void NoteError(const Error& error);
  // The newest first.
  std::deque<Incident> incidents() const;

  void NoteKafka(bool reachable) { kafka_reachable_ = reachable; }
  void NoteSecond(const Moment& moment, std::map<PartitionId, int64_t> lags);
  std::deque<Moment> history() const;

 private:
  const Duration stuck_after_;
  std::atomic<bool> kafka_reachable_ = true;
  mutable std::mutex mutex_;
  std::shared_ptr<const Layout> layout_ = std::make_shared<const Layout>();
  std::deque<Incident> incidents_;
  // An instance may stop before its worker has left word of its position.
  std::map<PartitionId, engine::Offsets> stopped_at_;
  std::map<PartitionId, int64_t> lags_;
  std::deque<Moment> history_;
};

}  // namespace piste::monitor
