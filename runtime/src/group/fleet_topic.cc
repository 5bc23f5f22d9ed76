#include "group/fleet_topic.h"

#include <array>
#include <thread>
#include <utility>

#include "engine/own_topics.h"
#include "errors.h"

namespace piste::group {
namespace {

// The caller tries again at once.
constexpr std::chrono::milliseconds kPauseAfterError(50);

absl::Status Provide(engine::Catalog& catalog, const std::string& name) {
  PISTE_ASSIGN_OR_RETURN(engine::Topics topics, catalog.Describe({name}));
  if (topics.empty()) {
    PISTE_RETURN_IF_ERROR(catalog.Create({engine::FleetTopic(name)}));
    PISTE_ASSIGN_OR_RETURN(topics, catalog.Describe({name}));
  }
  if (topics.empty()) {
    return absl::UnavailableError(fmt::format(
        "the topic {} was created, but not all brokers know it yet. Start again", name));
  }
  if (topics.at(name).cleanup_policy == "compact") return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("the topic {} needs cleanup.policy=compact alone, and the app needs "
                  "DescribeConfigs on it to see that",
                  name));
}

}  // namespace

absl::StatusOr<std::unique_ptr<FleetTopic>> FleetTopic::Open(kafka::Site& site,
                                                             engine::Catalog& catalog,
                                                             const std::string& name, Alarm& news) {
  PISTE_RETURN_IF_ERROR(Provide(catalog, name));
  auto reader = kafka::Reader::Open(site, kafka::Reader::kWatch, [&news] { news.Ring(); });
  if (!reader.ok()) return reader.status();

  std::unique_ptr<FleetTopic> self(new FleetTopic(site, name, news));
  self->reader_ = *std::move(reader);
  // Compaction leaves the start at 0. Asking for it, before the leader is known, takes 500 ms.
  self->inbox_ = self->reader_->Read({name, 0}, 0);
  self->lane_.Post([topic = self.get()] { topic->appender_.Connect().IgnoreError(); });
  return self;
}

absl::Status FleetTopic::Poll(absl::FunctionRef<void(const engine::Record&)> visit) {
  reader_->Poll();
  std::array<engine::Record, 32> room;
  while (!inbox_->records.empty()) {
    const std::span<const engine::Record> records = inbox_->records.Peek(room);
    for (const engine::Record& record : records) visit(record);
    inbox_->records.Pop(records);
  }
  absl::Status error = inbox_->error;
  if (error.ok()) return error;
  const bool was_full = absl::IsAborted(error);
  const int64_t from = was_full ? inbox_->next_offset : RD_KAFKA_OFFSET_BEGINNING;
  inbox_.reset();
  inbox_ = reader_->Read({name_, 0}, from);
  return was_full ? absl::OkStatus() : Explain(error);
}

FleetTopic::Appended FleetTopic::Append(engine::RecordQueue records) {
  Appended reply = Appended::Pending();
  lane_.Post([this, reply, records = std::move(records)]() mutable {
    const absl::StatusOr<int64_t> offset = appender_.Append(std::move(records));
    reply.Give(offset.ok() ? offset : Explain(offset.status()));
    news_.Ring();
    if (!offset.ok()) std::this_thread::sleep_for(kPauseAfterError);
  });
  return reply;
}

absl::Status FleetTopic::Explain(const absl::Status& status) const {
  if (!absl::IsPermissionDenied(status)) return status;
  return absl::PermissionDeniedError(
      fmt::format("{}. Grant Read and Write on the topic {}", Cause(status), name_));
}

}  // namespace piste::group
