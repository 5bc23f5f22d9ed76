#pragma once

#include <absl/status/status.h>

#include <string_view>
#include <vector>

#include <piste/context.h>

#include "engine/inputs.h"
#include "errors.h"

namespace piste::engine {

// The Context for a record whose outputs are committed already. So Publish does nothing, and
// cannot fail.
class MutedCall final : public Context {
 public:
  MutedCall(const World& world, int32_t partition) : Context(partition), world_(world) {}

  absl::Status Process(const Inputs::Input& input, const Record& record) {
    PISTE_RETURN_IF_ERROR(input.Decode(*input.handler, record, event_ms_));
    record_ = &record;
    topic_ = input.feed.partition().topic;
    headers_ = state::UnpackHeaders(record.packed_headers);
    clock_ms_ = internal::kNoTimestamp;
    return input.handler->Process(*this);
  }

  const std::vector<Header>& headers() override { return headers_; }
  absl::Time wall_clock() const override { return absl::FromUnixMillis(world_.wall_clock()); }

 private:
  absl::Status Send(const internal::RegisteredTopic& /*topic*/, std::string_view /*key*/,
                    std::string_view /*value*/, const PublishOptions& /*options*/) override {
    return absl::OkStatus();
  }
  absl::Status Refuse(const internal::RegisteredTopic& /*topic*/,
                      const absl::Status& /*cause*/) override {
    return absl::OkStatus();
  }
  absl::Status SendEvent(const internal::RegisteredEvents& /*events*/,
                         const internal::OutgoingEvent& /*event*/,
                         const PublishOptions& /*options*/) override {
    return absl::OkStatus();
  }
  absl::Status SendReply(const internal::RegisteredEvents& /*events*/,
                         const internal::OutgoingEvent& /*event*/,
                         const PublishOptions& /*options*/) override {
    return absl::OkStatus();
  }
  void Count(Oddity /*oddity*/) override {}

  const World& world_;
  std::vector<Header> headers_;
};

}  // namespace piste::engine
