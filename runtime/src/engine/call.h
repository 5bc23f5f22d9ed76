#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <vector>

#include <piste/context.h>
#include <piste/internal/wiring.h>

#include "engine/plan.h"

namespace piste::engine {

// The Context of an instance's Process calls, and the outputs that they have published.
class Call final : public Context {
 public:
  Call(const World& world, int32_t partition);

  absl::Status Process(internal::Handler& handler, std::string_view topic, const Record& record) {
    record_ = &record;
    topic_ = topic;
    headers_.reset();
    absl::Status status = handler.Process(*this);
    return refusal_.ok() ? std::move(status) : refusal_;
  }

  const std::vector<Header>& headers() override;

  size_t output_bytes() const { return output_bytes_; }
  void TakeOutputs(Transaction& transaction);

 private:
  struct Output {
    const internal::RegisteredTopic* topic;
    const TopicFacts* facts;
    bool needs_key;
    RecordQueue records;
  };

  absl::Status Send(const internal::RegisteredTopic& topic, std::string_view key,
                    std::string_view value, const PublishOptions& options) override;
  absl::Status Refuse(const internal::RegisteredTopic& topic, const absl::Status& cause) override;
  absl::Status ApplyOptions(const PublishOptions& options, const TopicFacts& facts, Record& record);
  absl::Status CheckTimestamp(int64_t timestamp_ms, const TopicFacts& facts) const;

  const World& world_;
  std::vector<Output> outputs_;
  size_t output_bytes_ = 0;
  std::optional<std::vector<Header>> headers_;
  std::string packed_headers_;
  absl::Status refusal_;
};

}  // namespace piste::engine
