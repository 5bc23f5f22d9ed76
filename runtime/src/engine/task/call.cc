#include "engine/task/call.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "errors.h"

namespace piste::engine {

Call::Call(const World& world, const Stream& stream, int32_t partition)
    : Context(partition),
      world_(world),
      stream_(stream),
      instance_(fmt::format("{}/{}", stream.group, partition)) {
  const Plan& plan = world.plan;
  for (const auto& topic : plan.registered)
    outputs_.push_back({topic.get(), TopicRules(plan.topics.at(topic->name))});
}

const std::vector<Header>& Call::UnpackHeaders() {
  if (headers_) return *headers_;
  if (stream_.HeadersOf(topic_) == Headers::kLeftOut) {
    throw std::logic_error(
        "only a plug-in calls headers(), so they were left out. Call it in the main program too");
  }
  return headers_.emplace(state::UnpackHeaders(record_->packed_headers));
}

void Call::TakeBackOutputs() {
  refusal_ = absl::OkStatus();
  for (Output& output : outputs_) {
    if (output.last_call != calls_) continue;
    output_bytes_ -= output.records.bytes() - output.bytes_before;
    output.records.Truncate(output.bytes_before);
  }
}

absl::Status Call::AddDeadLetter(const Record& letter) {
  const size_t bytes = letter.key.size() + letter.value.size() + letter.packed_headers.size();
  if (bytes > world_.plan.topics.at(stream_.dead_letters).max_record_bytes) {
    return absl::InvalidArgumentError(
        fmt::format("its dead letter of {} bytes is over the max.message.bytes of {}", bytes,
                    stream_.dead_letters));
  }
  output_bytes_ -= dead_letters_.bytes();
  dead_letters_.Push(letter);
  output_bytes_ += dead_letters_.bytes();
  return absl::OkStatus();
}

void Call::TakeOutputs(Transaction& transaction) {
  if (!dead_letters_.empty())
    transaction.push_back({{stream_.dead_letters, partition()}, std::exchange(dead_letters_, {})});
  for (Output& output : outputs_) {
    if (output.records.empty()) continue;
    transaction.push_back({{output.topic->name, Write::kByKey}, std::exchange(output.records, {})});
  }
  output_bytes_ = 0;
}

void Call::AddOutputs(Transaction& outputs) {
  for (Write& write : outputs) {
    const auto is_for = [&](const Output& output) { return output.topic->name == write.to.topic; };
    RecordQueue& records = std::ranges::find_if(outputs_, is_for)->records;
    output_bytes_ += write.records.bytes();
    for (Record record; !write.records.Peek({&record, 1}).empty(); write.records.Pop({&record, 1}))
      records.Push(record);
  }
}

// What the broker would refuse is refused here, or the commit would fail after every recovery.
absl::Status Call::Send(const internal::RegisteredTopic& topic, std::string_view key,
                        std::string_view value, const PublishOptions& options) {
  Enter(internal::Phase::kPublish);
  const absl::Cleanup go_on = [&] { Enter(internal::Phase::kHandle); };
  if (topic.index >= outputs_.size() || outputs_[topic.index].topic != &topic) {
    return Refuse(topic,
                  absl::InvalidArgumentError("it was not registered with this App before Start"));
  }
  Output& output = outputs_[topic.index];
  Record record{.key = key, .value = value};
  if (options.timestamp || !options.headers.empty()) {
    if (absl::Status applied = ApplyOptions(options, output.rules, record); !applied.ok())
      return Refuse(topic, applied);
  }
  const size_t bytes = key.size() + value.size() + record.packed_headers.size();
  if (!output.rules.Allow(key, bytes)) return Refuse(topic, output.rules.Objection(bytes));
  // Only now, or a call that was skipped for its output would count in a replay.
  if (muted()) return absl::OkStatus();
  const size_t before = output.records.bytes();
  if (std::exchange(output.last_call, calls_) != calls_) output.bytes_before = before;
  output.records.Push(record);
  output_bytes_ += output.records.bytes() - before;
  return absl::OkStatus();
}

absl::Status Call::Refuse(const internal::RegisteredTopic& topic, const absl::Status& cause) {
  if (voice_ == Voice::kMutedForGood) return absl::OkStatus();
  absl::Status refusal = Within(fmt::format("cannot publish to {}", topic.name), cause);
  refusal_.Update(refusal);
  return refusal;
}

absl::Status Call::ApplyOptions(const PublishOptions& options, const TopicRules& rules,
                                Record& record) {
  if (options.timestamp && !muted()) {
    record.timestamp_ms = absl::ToUnixMillis(*options.timestamp);
    PISTE_RETURN_IF_ERROR(rules.CheckTimestamp(record.timestamp_ms, world_.wall_clock));
  }
  packed_headers_.clear();
  state::PackHeaders(options.headers, packed_headers_);
  record.packed_headers = packed_headers_;
  return absl::OkStatus();
}

}  // namespace piste::engine
