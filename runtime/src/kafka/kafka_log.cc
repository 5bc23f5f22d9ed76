#include "kafka/kafka_log.h"

#include <algorithm>
#include <set>
#include <vector>

#include "errors.h"

namespace piste::kafka {

absl::StatusOr<std::unique_ptr<KafkaLog>> KafkaLog::Open(Site& site, Admin& admin,
                                                         const engine::Plan& plan,
                                                         std::function<void()> wake) {
  if ((rd_kafka_version() >> 8) == 0x020100) {
    return absl::FailedPreconditionError("librdkafka 2.1.0 repeats records. Use any other 2.x");
  }
  std::unique_ptr<KafkaLog> log(new KafkaLog(site, admin, plan, std::move(wake)));
  PISTE_RETURN_IF_ERROR(log->OpenReaders());
  if (plan.topics.contains(plan.claims.topic))
    log->claims_lane_.Post([log = log.get()] { log->OpenAppender().IgnoreError(); });
  return log;
}

absl::Status KafkaLog::OpenReaders() {
  const engine::Policy& policy = plan_.policy;
  size_t partitions = policy.partitions.size();
  if (partitions == 0 && !plan_.streams.empty())
    partitions = std::ranges::max(plan_.streams, {}, &engine::Stream::partitions).partitions;
  const Reader::Load load{policy.inbox_bytes, partitions / policy.workers};
  const auto open = [&](Reader::Purpose purpose, std::unique_ptr<Reader>& reader) {
    auto opened = Reader::Open(site_, purpose, wake_, load);
    if (!opened.ok()) return opened.status();
    reader = *std::move(opened);
    return absl::OkStatus();
  };
  PISTE_RETURN_IF_ERROR(open(Reader::kClaims, claims_reader_));
  claims_reader_->Expect(plan_.claims.topic);
  PISTE_RETURN_IF_ERROR(open(Reader::kJournals, journal_reader_));
  for (const engine::Stream& stream : plan_.streams) {
    journal_reader_->Expect(stream.journal);
    std::unique_ptr<Reader>& reader = input_readers_[stream.wiring.name];
    PISTE_RETURN_IF_ERROR(open(Reader::kInputs, reader));
    for (const auto& input : stream.wiring.inputs) reader->Expect(input.topic);
    for (const engine::ViewPlan& view : stream.views) {
      std::unique_ptr<Reader>& view_reader = input_readers_[view.ReaderFor(stream.wiring.name)];
      if (view_reader == nullptr) PISTE_RETURN_IF_ERROR(open(Reader::kViews, view_reader));
      view_reader->Expect(view.name());
    }
  }
  return absl::OkStatus();
}

bool KafkaLog::Poll(bool inputs_too) {
  bool any = claims_reader_->Poll();
  any |= journal_reader_->Poll();
  if (!inputs_too) return any;
  for (const auto& [processor, reader] : input_readers_) any |= reader->Poll();
  return any;
}

template <class Call>
auto KafkaLog::OnLane(Lane& lane, Call call) {
  auto reply = Reply<decltype(call())>::Pending();
  lane.Post([this, reply, call = std::move(call)]() mutable {
    reply.Give(call());
    wake_();
  });
  return reply;
}

KafkaLog::Reply<> KafkaLog::OpenWriter(const std::string& writer) {
  return OnLane(committer_, [this, writer] {
    writer_.reset();
    auto opened = Producer::Open(site_, plan_.topics, writer);
    if (!opened.ok()) return opened.status();
    writer_ = *std::move(opened);
    PISTE_RETURN_IF_ERROR(site_.Persist([&] { return writer_->LearnTopics(); }));
    return writer_->InitTransactions();
  });
}

KafkaLog::Reply<absl::StatusOr<engine::Receipt>> KafkaLog::Commit(engine::Transaction transaction) {
  return OnLane(committer_, [this, transaction = std::move(transaction)]() mutable {
    return writer_->Commit(std::move(transaction));
  });
}

KafkaLog::Reply<> KafkaLog::Fence(const std::string& writer) {
  auto reply = Reply<>::Pending();
  claims_lane_.Post([this, writer, reply] {
    const auto usurper = Producer::Open(site_, {}, writer);
    reply.Give(usurper.ok() ? (*usurper)->InitTransactions() : usurper.status());
    wake_();  // Without waiting for the producer to be destroyed.
  });
  return reply;
}

KafkaLog::Reply<absl::StatusOr<int64_t>> KafkaLog::Append(engine::Write write) {
  auto reply = Reply<absl::StatusOr<int64_t>>::Pending();
  appends_.Add({std::move(write), reply});
  claims_lane_.Post([this] { AppendGathered(); });
  return reply;
}

absl::Status KafkaLog::OpenAppender() {
  if (appender_ != nullptr) return absl::OkStatus();
  auto opened = Producer::Open(site_, {*plan_.topics.find(plan_.claims.topic)}, "");
  if (!opened.ok()) return opened.status();
  PISTE_RETURN_IF_ERROR((*opened)->PrepareToAppend());
  appender_ = *std::move(opened);
  return absl::OkStatus();
}

void KafkaLog::AppendGathered() {
  auto requests = appends_.TakeAll();
  if (requests.empty()) return;
  engine::Transaction writes;
  for (auto& [write, reply] : requests) writes.push_back(std::move(write));
  const absl::Status opened = OpenAppender();
  const absl::StatusOr<engine::Receipt> receipt =
      opened.ok() ? appender_->Append(std::move(writes)) : opened;
  for (size_t i = 0; i < requests.size(); ++i) {
    requests[i].second.Give(receipt.ok() ? absl::StatusOr<int64_t>((*receipt)[i])
                                         : receipt.status());
  }
  wake_();
  if (!receipt.ok()) appender_.reset();
}

KafkaLog::Reply<absl::StatusOr<engine::Extent>> KafkaLog::Measure(
    const engine::TopicPartition& partition) {
  auto reply = Reply<absl::StatusOr<engine::Extent>>::Pending();
  measures_.Add({partition, reply});
  measure_lane_.Post([this] { MeasureGathered(); });
  return reply;
}

void KafkaLog::MeasureGathered() {
  const auto requests = measures_.TakeAll();
  std::map<std::string, std::set<int32_t>> by_topic;
  for (const auto& [place, reply] : requests) by_topic[place.topic].insert(place.partition);
  for (const auto& [topic, partitions] : by_topic) {
    const auto extents = admin_.MeasureEach(topic, partitions);
    for (const auto& [place, reply] : requests) {
      if (place.topic == topic) reply.Give(extents.at(place.partition));
    }
    wake_();
  }
}

std::unique_ptr<engine::Inbox> KafkaLog::ReadInput(const std::string& processor,
                                                   const engine::TopicPartition& partition,
                                                   int64_t from, engine::Headers headers) {
  return input_readers_.at(processor)->Read(partition, from, headers);
}

std::unique_ptr<engine::Inbox> KafkaLog::ReadInternal(const engine::TopicPartition& partition,
                                                      int64_t from, engine::Headers headers) {
  return (partition == plan_.claims ? claims_reader_ : journal_reader_)
      ->Read(partition, from, headers);
}

KafkaLog::Reply<> KafkaLog::CopyOffsets(const std::string& group, engine::Offsets offsets) {
  return OnLane(offsets_lane_, [this, group, offsets = std::move(offsets)] {
    return groups_.try_emplace(group, site_, group).first->second.SetOffsets(offsets);
  });
}

KafkaLog::Reply<absl::StatusOr<engine::Offsets>> KafkaLog::ReadForeignOffsets(
    const std::string& group, std::vector<engine::TopicPartition> partitions) {
  return OnLane(offsets_lane_, [this, group, partitions = std::move(partitions)] {
    return groups_.try_emplace(group, site_, group).first->second.ReadForeignOffsets(partitions);
  });
}

}  // namespace piste::kafka
