#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/ports/log.h"
#include "testing/memory_kafka.h"

namespace piste::testing {

// The engine's log on a MemoryKafka. A request is a series of steps on one of the lanes, and
// nothing happens until the owner says so: the test kit takes all the steps at once, and the
// simulator interleaves and breaks them.
class MemoryLog : public engine::Log {
 public:
  template <class Result = absl::Status>
  using Reply = engine::Reply<Result>;
  // What the cluster does for a request, in order, up to the first error. They outlive the log.
  using Steps = std::deque<std::function<absl::Status()>>;

  enum Lane { kCommits, kClaims, kMeasures, kOffsets, kLaneCount };

  MemoryLog(MemoryKafka& kafka, kafka::Partitioner partitioner)
      : kafka_(kafka), partitioner_(partitioner) {}

  int64_t now_ms() const { return kafka_.now_ms; }
  bool busy(Lane lane) const { return !lanes_[lane].empty(); }
  // Takes the next step of the lane's first request, or gives its reply.
  void Advance(Lane lane);
  // Fails the lane's first request. Gives the steps that it had left, which may yet be taken.
  virtual Steps Interrupt(Lane lane);
  size_t inboxes() const { return taps_.size(); }
  bool reading(const TopicPartition& partition) const;
  bool Fetch(size_t inbox, size_t limit);
  void BreakInbox(size_t inbox);
  // Ends each input's inbox, as the real adapter does when it must check the topic again.
  void InterruptInputs();
  // Answers every request, and fills every inbox. Gives whether there was anything to do.
  bool Settle();

  Reply<> OpenWriter(const std::string& writer) override;
  Reply<absl::StatusOr<engine::Receipt>> Commit(engine::Transaction transaction) override;
  Reply<> Fence(const std::string& writer) override;
  Reply<absl::StatusOr<int64_t>> Append(engine::Write write) override;
  Reply<absl::StatusOr<engine::Extent>> Measure(const TopicPartition& partition) override;
  std::unique_ptr<engine::Inbox> ReadInput(const std::string& processor,
                                           const TopicPartition& partition, int64_t from,
                                           engine::Headers headers) override;
  std::unique_ptr<engine::Inbox> ReadInternal(const TopicPartition& partition, int64_t from,
                                              engine::Headers headers) override;
  Reply<> CopyOffsets(const std::string& group, engine::Offsets offsets) override;
  Reply<absl::StatusOr<engine::Offsets>> ReadForeignOffsets(
      const std::string& group, std::vector<TopicPartition> partitions) override;

 protected:
  // The last of them ends the transaction.
  virtual Steps CommitSteps(engine::Transaction transaction,
                            const std::shared_ptr<engine::Receipt>& receipt);
  Steps& steps_left(Lane lane) { return lanes_[lane].front().steps; }

  MemoryKafka& kafka_;

 private:
  struct Tap;
  struct Request {
    Steps steps;
    std::function<void(const absl::Status&)> reply;
  };

  Reply<> Ask(Lane lane, std::function<void()> step);
  template <class T>
  Reply<absl::StatusOr<T>> Ask(Lane lane, Steps steps, const std::shared_ptr<T>& answer);
  void AddProduceSteps(const std::string& writer, engine::Write write,
                       const std::shared_ptr<int64_t>& last_offset, Steps& steps);

  kafka::Partitioner partitioner_;
  std::string writer_;
  std::array<std::deque<Request>, kLaneCount> lanes_;
  std::vector<Tap*> taps_;
};

// Empties the queue.
std::vector<StoredRecord> TakeRecords(engine::RecordQueue& queue);

}  // namespace piste::testing
