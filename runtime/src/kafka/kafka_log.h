#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "engine/plan.h"
#include "engine/ports/log.h"
#include "kafka/admin.h"
#include "kafka/consumer_group.h"
#include "kafka/producer.h"
#include "kafka/reader.h"
#include "lane.h"

namespace piste::kafka {

// The engine's log on a real cluster. Blocking calls run on lanes, so that a slow commit, takeover
// or coordinator does not hold up the other two. The destructor may wait long for brokers that are
// away.
class KafkaLog final : public engine::Log {
 public:
  template <class Result = absl::Status>
  using Reply = engine::Reply<Result>;

  // `wake` is called, on another thread, when a reply is ready or there is something to Poll.
  static absl::StatusOr<std::unique_ptr<KafkaLog>> Open(Site& site, Admin& admin,
                                                        const engine::Plan& plan,
                                                        std::function<void()> wake);

  // Fills the inboxes, but those of the inputs only if asked. Gives whether anything came.
  bool Poll(bool inputs_too);

  Reply<> OpenWriter(const std::string& writer) override;
  Reply<absl::StatusOr<engine::Receipt>> Commit(engine::Transaction transaction) override;
  Reply<> Fence(const std::string& writer) override;
  Reply<absl::StatusOr<int64_t>> Append(engine::Write write) override;
  Reply<absl::StatusOr<engine::Extent>> Measure(const engine::TopicPartition& partition) override;
  std::unique_ptr<engine::Inbox> ReadInput(const std::string& processor,
                                           const engine::TopicPartition& partition, int64_t from,
                                           engine::Headers headers) override;
  std::unique_ptr<engine::Inbox> ReadInternal(const engine::TopicPartition& partition, int64_t from,
                                              engine::Headers headers) override;
  Reply<> CopyOffsets(const std::string& group, engine::Offsets offsets) override;
  Reply<absl::StatusOr<engine::Offsets>> ReadForeignOffsets(
      const std::string& group, std::vector<engine::TopicPartition> partitions) override;

 private:
  KafkaLog(Site& site, Admin& admin, const engine::Plan& plan, std::function<void()> wake)
      : site_(site), admin_(admin), plan_(plan), wake_(std::move(wake)) {}

  absl::Status OpenReaders();
  template <class Call>
  auto OnLane(Lane& lane, Call call);
  absl::Status OpenAppender();
  void AppendGathered();
  void MeasureGathered();

  Site& site_;
  Admin& admin_;
  const engine::Plan& plan_;
  const std::function<void()> wake_;

  // Apart, so that a takeover waits neither behind a restore nor for a standby's long poll.
  std::unique_ptr<Reader> claims_reader_;
  std::unique_ptr<Reader> journal_reader_;
  // One for each processor, since two may read the same partition at different offsets. The
  // same goes for their views.
  std::map<std::string, std::unique_ptr<Reader>> input_readers_;

  std::unique_ptr<Producer> writer_;
  std::unique_ptr<Producer> appender_;
  std::map<std::string, ConsumerGroup> groups_;
  Gathering<std::pair<engine::Write, Reply<absl::StatusOr<int64_t>>>> appends_;
  Gathering<std::pair<engine::TopicPartition, Reply<absl::StatusOr<engine::Extent>>>> measures_;

  Lane committer_;
  Lane claims_lane_;
  Lane measure_lane_;
  Lane offsets_lane_;
};

}  // namespace piste::kafka
